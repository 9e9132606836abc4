"""An uncompiled fitness: where its calls run, how they may fail, and that each is kept."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import gaisland
from gaisland import (
    Binary,
    Choice,
    FitnessError,
    Float,
    InputError,
    Int,
    Mixed,
    Problem,
    Real,
    solve,
)

GA = {"seed": 1, "islands": 2, "population": 8, "search": {"type": "ga"}}


def plain(genome, fitness, **keywords):
    return Problem(genome, fitness, compile=False, **keywords)


def bowl(x):
    return float(x @ x)


def without_times(trials):
    return [(list(r.solution), r.value, r.status, r.island) for r in trials.fillna(-1).itertuples()]


def test_every_call_is_a_trial_with_its_parameters_by_name(tmp_path):
    calls = []

    def fitness(x):
        calls.append((x["rate"], x["status"], x["kind"], x["rate"] * x["status"]))
        return calls[-1][-1]

    genome = Mixed(rate=Float(0, 1), status=Int(1, 9), kind=Choice(["a", "b"]))
    problem = plain(genome, fitness, maximize=True)
    result = solve(problem, stop={"evaluations": 120}, out=tmp_path / "run", **GA)
    trials = result.trials
    rows = trials[["rate", "parameter_status", "kind", "value"]].itertuples(index=False, name=None)
    assert sorted(rows) == sorted(calls) and len(calls) == result.evaluations == 120
    assert set(trials.status) == {"ok"} and (trials.seconds > 0).all()
    assert trials.value.max() == result.best
    assert trials.equals(gaisland.load(tmp_path / "run").trials)


def test_only_the_first_trials_of_a_quick_fitness_are_kept(monkeypatch):
    monkeypatch.setattr("islands.evaluation.trials.MOST_QUICK", 50)
    problem, stop = plain(Real(3, -1, 1), bowl), {"evaluations": 400}
    assert len(solve(problem, stop=stop, **GA).trials) == 50
    monkeypatch.setattr("islands.evaluation.trials.SLOW_SECONDS", 0)
    assert len(solve(problem, stop=stop, **GA).trials) == 400


@pytest.mark.parametrize("batch", [False, True])
def test_uneven_calls_on_any_workers_give_one_run(batch):
    """Few bits, so that many children are twins of siblings that are still being scored."""
    at_once, lock = [0, 0], threading.Lock()

    def waiting(x):
        with lock:
            at_once[:] = at_once[0] + 1, max(at_once[0] + 1, at_once[1])
        time.sleep(0.002 + int.from_bytes(os.urandom(1)) / 30_000 + 0.03 * batch)
        with lock:
            at_once[0] -= 1
        return x @ np.arange(7)

    config = GA | {"stop": {"evaluations": 110}, "evaluation": {"parallel": 6}}
    quick = solve(plain(Binary(7), lambda x: x @ np.arange(7), batch=batch), workers=1, **config)
    slow = solve(plain(Binary(7), waiting, batch=batch), **config)
    assert without_times(slow.trials) == without_times(quick.trials)
    assert np.array_equal(slow.population, quick.population)
    assert (slow.executor, slow.workers) == ("threads", 6)
    assert at_once[1] in ((2, 3) if batch else (4, 5, 6))  # a check for noise may be one


def test_a_fitness_that_waits_gets_processes_and_keeps_the_seeds_of_its_draws(monkeypatch):
    monkeypatch.setattr("migration.evaluation.dispatcher.LEFT_UNASKED", 0)

    def drawing(pause):
        return plain(
            Real(2, -1, 1), lambda x: time.sleep(pause) or x[0] + np.random.random(), noisy=False
        )

    np.random.seed(3)
    config = GA | {"stop": {"evaluations": 40}, "workers": 4}
    quick, slow = solve(drawing(0), **config), solve(drawing(0.02), **config)
    assert (quick.executor, slow.executor) == ("threads", "processes")
    assert without_times(slow.trials) == without_times(quick.trials)
    assert np.random.random() == np.random.RandomState(3).random()


def test_calls_that_turn_quick_after_they_were_spread_go_on_where_they_are(monkeypatch):
    monkeypatch.setattr("migration.evaluation.dispatcher.LEFT_UNASKED", 0)
    monkeypatch.setattr("sys.argv", ["script.py", "7"])
    driver = os.getpid()

    def fitness(x):
        until = time.thread_time() + 0.01 * (os.getpid() == driver)
        while time.thread_time() < until:
            pass
        return bowl(x) + int(sys.argv[1])

    result = solve(plain(Real(6, -1, 1), fitness), stop={"evaluations": 500}, workers=2, seed=1)
    assert (result.executor, result.evaluations) == ("processes", 500)
    assert result.best == pytest.approx(7)


def unreliable(x, folder):
    """Where x[0] is large it fails in one of four ways, the last two with a process of its own."""
    way = int(x[1] * 1e6) % 4
    if x[0] < 0.6:
        return bowl(x)
    if way == 0:
        return None
    if way == 1:
        raise ValueError("diverged")
    child = subprocess.Popen(["sleep", "100"], start_new_session=way == 2)
    (folder / str(child.pid)).touch()
    return child.wait() if way == 2 else os.kill(os.getpid(), signal.SIGKILL)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="it starts `sleep`")
def test_failures_are_skipped_and_leave_no_process(tmp_path, caplog):
    before = set(psutil.Process().children(recursive=True))
    problem = Problem(Real(2, -1, 1), lambda x: unreliable(x, tmp_path))
    evaluation = {"timeout": 0.5, "on_error": "skip", "parallel": 8}
    result = solve(
        problem, stop={"evaluations": 300}, evaluation=evaluation, **GA | {"population": 40}
    )
    trials = result.trials
    assert set(trials.status) == {"ok", "error", "timeout", "crashed"} and len(trials) == 300
    assert [x[0] < 0.6 for x in trials.solution] == list(trials.status == "ok")
    assert trials.value.isna().sum() == result.nan_evaluations and result.best < 0.01
    assert "ValueError: diverged" in caplog.text or "not None" in caplog.text
    assert all(has_ended(int(file.name)) for file in tmp_path.iterdir())
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    "fail, status, cause",
    [
        (lambda: 1 / 0, "error", "ZeroDivisionError"),
        (lambda: os._exit(7), "crashed", "status 7"),
        (lambda: time.sleep(100), "timeout", "evaluation.timeout of 0.4 s"),
    ],
)
def test_a_failure_stops_the_run_which_resumes_with_skip(fail, status, cause, tmp_path):
    problem = Problem(Real(2, -1, 1), lambda x: fail() if x[0] > 0.8 else bowl(x))
    config = GA | {"stop": {"evaluations": 24}, "out": tmp_path / "run"}
    with pytest.raises(
        FitnessError, match=rf"(?s)(?=.*genome \[0\.[89])(?=.*{cause}).*on_error"
    ) as caught:
        solve(problem, evaluation={"timeout": 0.4}, **config)
    assert status in set(caught.value.result.trials.status)
    result = gaisland.resume(tmp_path / "run", problem, evaluation={"on_error": "skip"})
    assert len(result.trials) == result.evaluations == 24 and status in set(result.trials.status)
    with pytest.raises(InputError, match=r"evaluation\.parallel: cannot change"):
        gaisland.resume(tmp_path / "run", problem, evaluation={"parallel": 77})


def test_a_timeout_names_what_cannot_reach_a_process():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"evaluation\.timeout.*lock"):
        solve(Problem(Real(2, -1, 1), lambda x: lock.locked()), evaluation={"timeout": 1})


@pytest.mark.parametrize("hanging_call", [3, 200])
def test_a_call_that_hangs_past_the_time_limit_is_named_and_left(hanging_call, caplog, monkeypatch):
    monkeypatch.setattr("migration.evaluation.dispatcher.GRACE_SECONDS", 0.2)
    monkeypatch.setattr("migration.hosting.HANG_SECONDS", 0.2)
    seen, release = [], threading.Event()

    def fitness(x):
        seen.append(x)
        return release.wait(60) if len(seen) == hanging_call else bowl(x)

    result = solve(plain(Real(2, -1, 1), fitness, noisy=False), stop={"seconds": 0.7}, **GA)
    release.set()
    assert result.stopped_by == "seconds" and result.evaluations == hanging_call - 1
    assert result.best == min(map(bowl, seen[:-1]))
    assert f"genome {seen[-1].tolist()} was given up" in caplog.text


KILLED = """
import os, sys, time, gaisland
def fitness(x):
    time.sleep(0.002 + 0.02 * (x[1] > 0.5))
    with open("calls", "a") as file:
        if file.tell() == 45 and sys.argv[1:]:
            os._exit(9)
        file.write("x")
    return float(x @ x)
problem = gaisland.Problem(gaisland.Real(2, -1, 1), fitness, compile=False)
"""


def test_no_finished_call_is_repeated_after_a_kill(tmp_path, monkeypatch):
    config = GA | {"stop": {"evaluations": 80}}
    (tmp_path / "killed.py").write_text(
        KILLED + f"gaisland.solve(problem, out='run', workers=1, **{config})"
    )
    assert subprocess.run([sys.executable, "killed.py", "kill"], cwd=tmp_path).returncode == 9
    assert len(gaisland.load(tmp_path / "run").trials) == 45
    with (tmp_path / "run/trials.bin").open("ab") as file:
        file.write(b"half a row")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["killed.py"])
    exec(KILLED, names := {"__name__": "__main__"})
    result = gaisland.resume("run", names["problem"], executor="threads", workers=3)
    assert 80 <= len((tmp_path / "calls").read_text()) <= 80 + 3
    straight = solve(plain(Real(2, -1, 1), bowl), **config)
    assert without_times(gaisland.load("run").trials) == without_times(straight.trials)
    assert np.array_equal(result.population, straight.population)
