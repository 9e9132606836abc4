import re
import shlex
import shutil

from analysis_folders import FROZEN, ROOT
from click.testing import CliRunner

import cli
import gaisland
from migration.store.tables import COLUMNS

PAGES = [ROOT / "docs" / name for name in ("analysis.md", "run-folder.md")]


def test_the_guides_code_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # `run` would take pytest's SIGTERM
    names = {}
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            result = CliRunner().invoke(cli.main, shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
    made = {"q100.png", "q100.html", "ancestry.svg", "attacks.png", "before-and-after.png"}
    assert made <= {file.name for file in tmp_path.iterdir()}


def test_the_reference_names_every_column_and_key():
    reference, run = PAGES[1].read_text("utf-8"), gaisland.load(FROZEN)
    assert all(f"| {columns.replace(' ', ', ')} |" in reference for columns in COLUMNS.values())
    assert [key for key in run.result | run.manifest if f"`{key}`" not in reference] == []
