"""Stopping a run in every way, and going on exactly."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from analysis_folders import FROZEN
from conftest import ROOT
from shared_cases import BUSY, assert_same_run, onemax

import gaisland
from gaisland import Binary, InputError, Problem, resume, solve
from gaisland.config.reading import to_yaml

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@posix
def test_ctrl_c_sigterm_and_kill_then_resume_equal_a_straight_run(command, tmp_path):
    config = BUSY | {
        "problem": {"type": "queens", "size": 60},
        "snapshots": None,
        "migration": {"every": 50},
    }
    (tmp_path / "c.yaml").write_bytes(
        to_yaml(config | {"stop": {"target": None, "generations": 10**9}})
    )
    run, arguments = tmp_path / "run", ("run", "c.yaml", "--out", "run")
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
        process = command(*arguments, "--json", wait=False)
        while "generation" not in (line := process.stderr.readline()):
            assert line
        if number == signal.SIGKILL:
            with pytest.raises(InputError, match="another process"):
                resume(run)
            files = len(list(run.glob("history/*.arrow")))
            wait_for(lambda files=files: len(list(run.glob("history/*.arrow"))) > files, process)
            assert len(gaisland.load(run).history) > 0
        process.send_signal(number)
        output, _ = process.communicate()
        if number != signal.SIGKILL:
            assert (process.returncode, json.loads(output)["stopped_by"]) == (130, "interrupted")
        arguments = "resume", "run"
    stop = {"generations": int(gaisland.load(run).history.generation.max()) + 2000}
    stop["generations"] *= 2  # surely past the last checkpoint
    resume(run, stop=stop)
    solve(tmp_path / "c.yaml", stop=stop, out=tmp_path / "straight")
    assert_same_run(run, tmp_path / "straight")


@posix
def test_ctrl_c_does_not_wait_for_a_long_call():
    calls = []

    def fitness(x):
        calls.append(x.sum())
        if len(calls) == 30:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(1000)
        return x.sum()

    result = solve(Problem(Binary(30), fitness), population=4, executor="threads", workers=1)
    assert result.stopped_by == "interrupted"
    assert min(calls) <= result.best <= min(calls[:16])


def test_leaving_evolve_saves_a_run_that_resumes_from_a_moved_folder(tmp_path):
    config = BUSY | {"stop": {"generations": 40}}
    for progress in gaisland.evolve(onemax(), out=tmp_path / "run", **config):
        if progress.epoch == 3:
            break
    assert gaisland.load(tmp_path / "run").result["generations"] == 12
    shutil.move(tmp_path / "run", tmp_path / "moved")
    resume(tmp_path / "moved", onemax())
    solve(onemax(), out=tmp_path / "straight", **config)
    assert_same_run(tmp_path / "moved", tmp_path / "straight")


def test_a_folder_of_format_1_resumes(tmp_path):
    before, run = gaisland.load(FROZEN), shutil.copytree(FROZEN, tmp_path / "run")
    assert len(resume(run, stop={"solutions": 9, "generations": 4000}).solutions) == 9
    history, kept = gaisland.load(run).history, before.history.query("epoch < epoch.max()")
    assert history[: len(kept)].equals(kept)
    assert (history.groupby("island").epoch.diff().dropna() == 1).all()


def test_a_checkpoint_that_does_not_fit_an_edited_config_is_refused(tmp_path):
    config = shutil.copytree(FROZEN, tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("population: 6", "population: 9"))
    with pytest.raises(InputError, match="does not fit"):
        resume(config.parent)


def test_more_solutions_can_be_asked_for(tmp_path):
    first = solve(gaisland.queens(10), stop={"solutions": 3}, out=tmp_path / "r", **BUSY)
    more = resume(tmp_path / "r", gaisland.queens(10), stop={"solutions": 9})
    assert (
        len(gaisland.load(tmp_path / "r").solutions)
        == len({x.tobytes() for x in more.solutions})
        == 9
    )
    assert len(first.solutions) == 3


def test_a_changed_problem_or_search_is_refused_and_nothing_is_touched(tmp_path):
    def weighted(factor=1, weights=(1, 2, 3)):
        return Problem(Binary(3), lambda x, w: (x * w).sum() * factor, np.array(weights))

    run = solve(weighted(), stop={"generations": 3}, seed=1, out=tmp_path / "r").run_dir
    before = {file: file.read_bytes() for file in run.rglob("*.*")}
    for problem in weighted(factor=2), weighted(weights=(1, 2, 4)), onemax(3):
        with pytest.raises(InputError, match="has changed"):
            resume(run, problem)
    with pytest.raises(InputError, match="seed: cannot change"):
        resume(run, weighted(), seed=2)
    with pytest.raises(InputError, match="started from Python"):
        resume(run)
    assert before == {file: file.read_bytes() for file in run.rglob("*.*")}
    assert resume(run, weighted(), stop={"generations": 5}).generations == 5


def test_a_project_can_move_with_its_runs_but_its_code_cannot_change(tmp_path):
    source = (
        "import gaisland\nproblem = gaisland.Problem(gaisland.Binary(9), lambda x: x.sum() + 1)"
    )
    (old := tmp_path / "old").mkdir()
    (old / "mine.py").write_text(source)
    (old / "c.yaml").write_text("problem: {type: python, file: mine.py}\nstop: {generations: 2}")
    solve(old / "c.yaml", out=old / "run")
    new = old.rename(tmp_path / "new")
    assert resume(new / "run", stop={"generations": 4}).generations == 4
    (new / "mine.py").write_text(source.replace("+ 1", "+ 2"))
    with pytest.raises(InputError, match="has changed"):
        resume(new / "run")


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b.replace(b"\1\0\1", b"\1\1\1", 9), lambda b: b""],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, caplog, damage):
    solve(onemax(), stop={"generations": 10}, out=tmp_path / "run", **BUSY)
    resume(tmp_path / "run", onemax(), stop={"generations": 22})
    last = max((tmp_path / "run" / "checkpoints").iterdir())
    last.write_bytes(damage(last.read_bytes()))
    resume(tmp_path / "run", onemax(), stop={"generations": 30})
    assert "damaged" in caplog.text
    solve(onemax(), stop={"generations": 30}, out=tmp_path / "straight", **BUSY)
    assert_same_run(tmp_path / "run", tmp_path / "straight")


def test_a_full_disk_stops_the_run_and_what_was_saved_resumes(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    config = BUSY | {"stop": {"generations": 40}}
    with pytest.raises(gaisland.RunError, match="No space left"), monkeypatch.context() as disk:
        for _ in gaisland.evolve(onemax(), out=tmp_path / "run", **config):
            disk.setattr("os.fsync", full)
    assert not list(tmp_path.rglob("*.tmp"))
    assert gaisland.load(tmp_path / "run").result is None
    resume(tmp_path / "run", onemax())
    solve(onemax(), out=tmp_path / "straight", **config)
    assert_same_run(tmp_path / "run", tmp_path / "straight")


def test_a_script_may_end_in_the_middle_of_evolve():
    script = "import gaisland as g; run = g.evolve(g.queens(9), stop={'target': None}); next(run)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=100
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)
