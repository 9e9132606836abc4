"""Real Ray on this machine: the same results, users' code reaching workers, and a quiet start."""

import contextlib
import http.server
import ipaddress
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import ROOT
from shared_cases import BUSY, assert_same_run, bowl

import gaisland
from gaisland import Binary, Problem, solve
from islands.island import Blueprint
from migration.executors import actor, ray_start, serialization

Q8 = ROOT / "configs" / "q8.yaml"
ENDLESS = "--set", "stop={target: null, generations: 1e12}"


def still_alive(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 2
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(alive, processes))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
class TestLocalStart:
    @pytest.fixture(scope="class")
    @classmethod
    def seen(cls, tmp_path_factory):
        """Watch the q100 command from start to Ctrl-C, in a folder with clashing module names."""
        folder, requests = tmp_path_factory.mktemp("local"), []

        class Proxy(http.server.BaseHTTPRequestHandler):
            def parse_request(self):
                requests.append(self.raw_requestline)

        proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        (folder / "migration").mkdir()
        for name in "cli.py", "islands.py", "migration/__init__.py":
            (folder / name).write_text("raise SystemExit('the wrong module')")
        (home := folder / "home").mkdir()
        env = {
            k: v for k, v in os.environ.items() if not k.upper().startswith(("RAY_", "NO_PROXY"))
        }
        env |= dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{proxy.server_port}")
        from islands.compiling import cache

        env |= {
            "HOME": str(home),
            "RAY_TMPDIR": str(scratch := Path(tempfile.mkdtemp())),  # short, for sockets
            "PYTHONPATH": str(ROOT),
            "NUMBA_CACHE_DIR": str(cache.folder().parent),
        }
        line = [
            sys.executable,
            "-m",
            "gaisland",
            "run",
            ROOT / "configs" / "q100.yaml",
            *ENDLESS,
            "--set",
            "snapshots.every=null",
        ]
        process = subprocess.Popen(
            line,
            cwd=folder,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        family, addresses, listening = set(), set(), {}
        made = set()
        driver, intruder = psutil.Process(process.pid), None
        while process.poll() is None and not (intruder and intruder.poll() is not None):
            made |= {*scratch.iterdir()}
            try:
                family |= {driver, *driver.children(recursive=True)}
                for member in filter(psutil.Process.is_running, family):
                    for connection in member.net_connections():
                        addresses |= {end.ip for end in (connection.laddr, connection.raddr) if end}
                        if connection.status == psutil.CONN_LISTEN:
                            listening[member.name()] = connection.laddr.port
            except psutil.Error:
                pass
            if not intruder and (folder / "runs" / "q100" / "run.json").exists():
                joining = [
                    *line[:5],
                    "--address",
                    f"127.0.0.1:{listening['gcs_server']}",
                    "--out",
                    "other",
                ]
                intruder = subprocess.Popen(
                    joining,
                    cwd=folder,
                    env=env | {"RAY_AUTH_TOKEN": "wrong", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
                    text=True,
                    stderr=subprocess.PIPE,
                )
            time.sleep(0.05)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        output, errors = process.communicate()
        proxy.shutdown()
        assert process.returncode == 130, errors
        yield locals()
        shutil.rmtree(scratch)

    def test_it_listens_and_talks_on_loopback_only(self, seen):
        assert "raylet" in seen["listening"]
        addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in seen["addresses"]]
        assert all(address.is_loopback for address in addresses), addresses

    def test_it_asks_no_other_host_for_anything(self, seen):
        assert seen["requests"] == []

    def test_it_turns_away_a_client_without_the_token(self, seen):
        errors = seen["intruder"].communicate()[1]
        assert seen["intruder"].returncode == 1
        assert "needs its token" in errors.splitlines()[-1]  # Ray's core logs a line first
        assert "Traceback" not in errors

    def test_it_prints_only_our_own_lines_and_leaves_home_alone(self, seen):
        lines = seen["errors"].splitlines()
        assert [
            line
            for line in lines
            if not ("generation" in line or line.startswith(("Compiling", "Continue")))
        ] == []
        assert "on ray" in seen["output"]
        assert not list(seen["home"].iterdir())

    def test_it_leaves_no_process_behind_and_no_folder(self, seen):
        assert [list(seen["scratch"].iterdir()), len(seen["made"])] == [[], 1]
        assert len(seen["family"]) > 4
        assert still_alive(seen["family"]) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_while_ray_starts_leaves_no_agent(command, name):
    process, family = command("run", Q8, "--executor", "ray", wait=False), {}
    while not any("agent.py" in line for line in family.values()):
        assert process.poll() is None
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
            family |= {child: " ".join(child.cmdline()[:3]) for child in children}
        time.sleep(0.02)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1]
    assert still_alive(family) == []


def test_a_slow_fitness_spreads_in_generation_0_and_an_error_ends_every_process(tmp_path):
    log, before = tmp_path / "calls", set(psutil.Process().children(recursive=True))

    def fitness(x):
        time.sleep(0.05)
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return x.sum() / (len(log.read_text().split()) < 40 or {}["too many"])

    with pytest.raises(
        gaisland.FitnessError, match=r"(?s)test_ray.py.*too many.*KeyError"
    ) as caught:
        solve(Problem(Binary(30), fitness), workers=2, population=50, stop={"evaluations": 5000})
    workers = set(map(int, log.read_text().split())) - {os.getpid()}
    assert (len(workers), caught.value.result.generations) == (2, 0)
    assert still_alive(set(psutil.Process().children(recursive=True)) - before) == []


def test_a_script_with_no_main_guard_and_a_sibling_module_runs_twice(tmp_path):
    (tmp_path / "prices.py").write_text("TAX = 1\ndef price(x):\n    return int(x.sum()) * TAX\n")
    (tmp_path / "script.py").write_text(
        "import gaisland, prices\n"
        "prices.TAX = 3\n"
        "fitness = lambda x: print('hello') or prices.price(x)\n"
        "problem = gaisland.Problem(gaisland.Binary(4), fitness, maximize=True)\n"
        "for _ in range(2):\n"
        "    print(gaisland.solve(problem, executor='ray', seed=1, stop={'target': 12}).best)\n"
    )
    # The mode is for some cluster of the user's; our own Ray has a token all the same.
    env = os.environ | {"PYTHONPATH": str(ROOT), "RAY_AUTH_MODE": "disabled"}
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "script.py"], env=env, text=True
    ).split()
    assert printed.count("12.0") == 2
    assert "hello" in printed


def test_a_run_that_moves_to_ray_is_the_run_that_stays(tmp_path, monkeypatch):
    monkeypatch.setattr("migration.executors.launcher.LEFT_FOR_RAY", 0.1)
    monkeypatch.setattr("migration.executors.launcher.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("migration.evaluation.dispatcher.SLOW_SECONDS", 1)  # So islands move.

    def fitness(x):
        time.sleep(0.01)
        return x.sum()

    config = {"seed": 1, "islands": 2, "population": 8, "stop": {"evaluations": 200}}
    moved = solve(Problem(Binary(60), fitness), workers=2, out=tmp_path / "moved", **config)
    solve(Problem(Binary(60), np.sum, compile=False), workers=1, out=tmp_path / "stayed", **config)
    assert moved.executor == "ray"
    assert_same_run(tmp_path / "moved", tmp_path / "stayed")


def test_a_front_is_the_same_on_ray_as_on_threads():
    def fitness(x):
        return x[0], (1 - x[0]) ** 2 + (x[1:] * x[1:]).sum()

    problem = Problem(gaisland.Real(4, 0, 1), fitness, objectives={"a": "min", "b": "min"})
    config = {"seed": 1, "islands": 2, "workers": 2, "stop": {"evaluations": 5000}}
    on_ray, on_threads = (solve(problem, executor=name, **config) for name in ("ray", "threads"))
    assert on_ray.executor == "ray"
    assert on_ray.front.to_csv() == on_threads.front.to_csv()


class Rig:
    def __init__(self):
        self.guard = threading.Lock()

    def fitness(self, x):
        time.sleep(0.006)
        return x.sum()


def test_what_cannot_travel_runs_in_this_process(caplog):
    config = {"workers": 2, "stop": {"evaluations": 10**6, "target": 0}}
    assert solve(Problem(Binary(5), Rig().fitness), seed=1, **config).executor == "threads"
    assert "self.guard (a lock)" in caplog.text


def test_nodes_agree_on_the_version_whatever_their_line_ends(tmp_path, monkeypatch):
    def version():
        return actor.versions.__wrapped__()["gaisland"]

    assert actor.versions()["NumPy"] == np.__version__
    ours = version()
    for file in [*ROOT.glob("islands/**/*.py"), *ROOT.glob("migration/**/*.py")]:
        (copy := tmp_path / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(file.read_text("utf-8"), "utf-8", newline="\r\n")
    monkeypatch.setattr(actor, "__file__", tmp_path / "migration" / "executors" / "actor.py")
    assert version() == ours
    (tmp_path / "migration" / "epochs.py").write_text("")
    assert version() != ours


def test_what_cannot_travel_is_named_before_a_run_on_ray():
    lock = threading.Lock()
    with pytest.raises(gaisland.InputError, match=r"fitness uses lock \(a lock\)"):
        solve(Problem(Binary(3), lambda x: lock.locked()), executor="ray")


@pytest.mark.parametrize(
    "name", ["ray._private.node.Node.start_api_server", "ray._private.worker.listen_error_messages"]
)
def test_a_ray_that_renamed_an_internal_is_refused_before_it_starts(monkeypatch, name):
    before = set(psutil.Process().children())
    monkeypatch.delattr(name)
    with pytest.raises(gaisland.RunError, match=f"cannot use Ray .*{name.split('.')[-1]}"):
        solve(gaisland.queens(8), executor="ray")
    assert set(psutil.Process().children()) <= before


@pytest.mark.skipif(sys.platform == "win32", reason="Ray uses no socket files there")
def test_a_ray_that_cannot_start_is_said_without_a_traceback(command, tmp_path):
    too_long = {"RAY_TMPDIR": str(tmp_path / ("x" * 120))}
    done = command("run", Q8, "--executor", "ray", env=too_long)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: cannot start Ray")
    assert "Traceback" not in done.stderr


def test_ray_lasts_until_the_last_of_two_runs_ends_and_leaves_our_process_group_alone(monkeypatch):
    monkeypatch.setattr("ray._private.utils.detect_fate_sharing_support", bool)  # as on macOS
    monkeypatch.setattr(os, "setpgrp", pytest.fail, raising=False)
    with contextlib.ExitStack() as second:
        with ray_start.session(None, 1):
            second.enter_context(ray_start.session(None, 1))
        assert sys.modules["ray"].is_initialized()
    assert not sys.modules["ray"].is_initialized()


def test_a_built_in_problems_arrays_are_shared_by_a_nodes_workers():
    matrices = np.random.default_rng(0).integers(100, size=(2, 200, 200))
    packed = serialization.serialize(Blueprint(gaisland.qap(*matrices), (), 1, 1, 0.0))
    assert len(packed.code) < 200 * 200 < sum(map(len, packed.buffers))


class TestInsideTheUsersRay:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def users_ray(cls):
        with ray_start.session(None, 3):
            yield
            assert sys.modules["ray"].is_initialized()

    def test_a_signal_that_ends_the_process_is_laid_to_the_genome_that_raised_it(self):
        def cost(x):
            if x[0] == 7:
                os.kill(os.getpid(), signal.SIGSEGV)  # any thread may be the one to get it
            return x[0]

        problem = gaisland.Problem(gaisland.Integer(1, 0, 10**6), cost, compile=False)
        config = {"search": {"type": "ga"}, "islands": 1, "workers": 1, "initial": [[7]]}
        with pytest.raises(gaisland.FitnessError, match=r"crashed.*genome \[7\]"):
            gaisland.solve(problem, executor="ray", stop={"evaluations": 20}, **config)

    @pytest.mark.parametrize(("make", "workers"), [(lambda: gaisland.queens(30), 3), (bowl, 2)])
    def test_ray_and_threads_give_identical_runs(self, tmp_path, make, workers):
        config = BUSY | {"stop": {"generations": 60, "target": None}}
        solve(make(), executor="threads", workers=1, out=tmp_path / "threads", **config)
        solve(
            make(),
            executor="ray",
            workers=workers,
            out=tmp_path / "ray",
            **config | {"stop": {"generations": 21, "target": None}},
        )
        assert gaisland.load(tmp_path / "ray").result["executor"] == "ray"
        gaisland.resume(tmp_path / "ray", make(), stop=config["stop"], executor="threads")
        assert_same_run(tmp_path / "threads", tmp_path / "ray")

    def test_data_reaches_each_worker_once(self, tmp_path):
        class Counted:
            def __reduce__(self):
                return (lambda log: log.open("a").write("x")), (tmp_path / "arrivals",)

        problem = Problem(Binary(9), lambda x, data: data[0][x.sum()], (np.arange(1e6), Counted()))
        result = solve(problem, workers=2, migration={"every": 1}, stop={"generations": 30})
        assert (result.executor, result.best, (tmp_path / "arrivals").read_text()) == (
            "ray",
            0,
            "xx",
        )

    def test_a_fitness_may_write_to_an_array_of_its_own(self):
        scratch = np.zeros(4)

        def fitness(x):
            scratch[:] = x
            return scratch.sum()

        problem = Problem(Binary(4), fitness, maximize=True, compile=False)
        assert solve(problem, executor="ray", workers=1, seed=1).best == 4

    def test_a_file_imported_inside_the_fitness_needs_no_shared_disk(self, tmp_path, monkeypatch):
        (tmp_path / "outer_part.py").write_text("from inner_part import OFFSET")
        (tmp_path / "inner_part.py").write_text("OFFSET = 7")

        def fitness(x):
            import outer_part

            return x.sum() + outer_part.OFFSET

        def pack_and_hide(blueprint, pack=serialization.serialize):
            packed = pack(blueprint)
            shutil.rmtree(tmp_path)
            return packed

        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(serialization, "serialize", pack_and_hide)
        problem = Problem(Binary(3), fitness, compile=False)
        assert solve(problem, executor="ray", workers=1, seed=1).best == 7

    def test_a_run_begins_with_the_workers_that_there_is_room_for(self):
        util = sys.modules["ray"].util
        (another_job := util.placement_group([{"CPU": 1.5}])).wait()
        result = solve(gaisland.queens(8), executor="ray", workers=6)
        util.remove_placement_group(another_job)
        assert (result.workers, result.history.island.nunique()) == (1, 6)
