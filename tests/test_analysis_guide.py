import glob
import re
import shlex
import shutil

from analysis_folders import FROZEN, ROOT
from click.testing import CliRunner
from matplotlib import pyplot

import cli
import gaisland
from migration.store.tables import COLUMNS

PAGES = [ROOT / "docs" / name for name in ("analysis.md", "run-folder.md")]


def test_the_guides_code_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    monkeypatch.setattr("signal.signal", lambda *_: None)  # `run` would take pytest's SIGTERM
    names = {}
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            words = [name for word in shlex.split(line) for name in glob.glob(word) or [word]]
            result = CliRunner().invoke(cli.main, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
    pyplot.close("all")
    made = {
        "study.png",
        "q100.png",
        "q100.html",
        "ancestry.svg",
        "attacks.png",
        "before-and-after.png",
    }
    assert made <= {file.name for file in tmp_path.iterdir()}


def test_the_reference_names_every_column_and_key():
    reference, run = PAGES[1].read_text("utf-8"), gaisland.load(FROZEN)
    assert all(f"| {columns.replace(' ', ', ')} |" in reference for columns in COLUMNS.values())
    assert [key for key in run.result | run.manifest if f"`{key}`" not in reference] == []
