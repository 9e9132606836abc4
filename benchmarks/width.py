"""Every problem, operator, search, executor, reader, plot and command, small and ten times larger.

All inputs are made here from a seed; none was used to choose a default.
"""

import functools
import json
import logging
import os
import subprocess
import sys
import tempfile
import time

import psutil
import width_problems
from harness import COMMAND, median, run_sections, table, wall_seconds
from width_inputs import Inputs
from width_problems import FEATURES

import gaisland
from gaisland import Binary, Choice, Float, Int, Integer, Mixed, Permutation, Problem, Real
from gaisland.config.reading import read_config, to_yaml
from gaisland.formats.excellon import parse_board
from gaisland.formats.grid import read_grid
from gaisland.formats.points import read_points
from gaisland.formats.qaplib import read_qaplib
from gaisland.formats.text import read_text
from gaisland.formats.tsplib import read_tsplib

SCALES = 1, 10


def with_inputs(section):
    @functools.wraps(section)
    def run():
        with tempfile.TemporaryDirectory() as folder:
            section(Inputs(folder))

    del run.__wrapped__  # it has no options
    return run


def seconds_of(job, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return median(times)


def command(*arguments, **options):
    """Return the wall seconds, the peak MB and the output of a command, solved or not."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        line = [COMMAND, *map(str, arguments)]
        job = psutil.Popen(line, stdout=output, stderr=subprocess.DEVNULL, **options)
        while job.poll() is None:
            peak = max(peak, job.memory_info().rss)
            time.sleep(0.005)
        assert job.returncode in (0, 3), line
        output.seek(0)
        return time.perf_counter() - started, peak // 10**6, output.read()


def _timings(inputs, small, large):
    """Return the seconds that two configs take besides their search, and those of the search."""
    row, cache = {}, tempfile.mkdtemp(dir=inputs.folder)
    for label, config in ("cold", small), ("warm", small), ("10x", large):
        file = inputs.write("run.yaml", [to_yaml(config | {"seed": 1}).decode()])
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        seconds, peak, output = command("run", file, "--json", cwd=inputs.folder, env=env)
        row[f"command, {label}"] = seconds - json.loads(output)["search_seconds"]
        if label != "cold":
            gaisland.solve(file, stop={"seconds": 0.01})
            started = time.perf_counter()
            searched = gaisland.solve(file).search_seconds
            row[f"Python again, {label}"] = time.perf_counter() - started - searched
            row[f"search, {label}"] = searched
    return row | {"MB, 10x": peak}


@with_inputs
def problems(inputs):
    """The built-in problems, with default settings, for a second at most."""
    small, large = map(inputs.problems, SCALES)
    rows = []
    for name in small:
        configs = ({"problem": sized[name], "stop": {"seconds": 1}} for sized in (small, large))
        rows.append({"problem": name} | _timings(inputs, *configs))
    table(rows, "Seconds")


@with_inputs
def features(inputs):
    """Users' problems, with default settings and a budget of evaluations."""
    logging.disable(logging.WARNING)
    rows = [
        {"feature": feature.__name__}
        | _timings(inputs, *(inputs.own(feature, scale) for scale in SCALES))
        for feature in FEATURES
    ]
    table(rows, "Seconds")


def optimizer():
    """Microseconds for each trial that is asked for and told, one at a time."""
    rows = []
    for feature in width_problems.permutation, width_problems.reals, width_problems.mixed:
        rows.append({"genome": feature.__name__})
        for scale, trials in (1, 20), (1, 300), (10, 300), (1, 3000):
            problem, own = feature(scale)[0], 0.0
            asker = gaisland.Optimizer(problem.genome, seed=1)
            for _ in range(trials):
                started = time.perf_counter()
                (trial,) = asker.ask()
                paused = time.perf_counter()
                value = problem.fitness(trial.x, problem.data)
                resumed = time.perf_counter()
                asker.tell(trial, value)
                own += paused - started + time.perf_counter() - resumed
            if trials > 20:  # The first few only load the compiled code.
                rows[-1][f"{scale}x genes, {trials} trials"] = 1e6 * own / trials
    table(rows, "Microseconds per trial")


def first_and_last(x):
    return x[0] - x[-1]


def first_parameter(x):
    return x["p0"]


def _mixed(size):
    kinds = Float(1e-3, 1, log=True), Int(0, 99), Choice(["a", "b", "c"]), Float(0, 1)
    return Mixed({f"p{i}": kinds[i % 4] for i in range(size)})


def _nanoseconds(problem, **search):
    """Per child, on one core, with a fitness that costs nothing and a population kept diverse."""
    config = {"islands": 1, "workers": 1, "population": 100, "migration": {"every": 10**6}}
    result = gaisland.solve(problem, search=search, seed=1, stop={"seconds": 0.15}, **config)
    return 1e9 * result.search_seconds / (100 * result.generations)


def operators():
    genomes = Permutation, Binary, lambda n: Integer(n, 0, 999), lambda n: Real(n, 0, 1), _mixed
    rows = []
    for genome in genomes:
        fitness = first_parameter if genome is _mixed else first_and_last
        small, large = (Problem(genome(100 * scale), fitness) for scale in SCALES)
        drifting = {"type": "ga", "survival": "generational", "tournament": 1}
        searches = {
            **{
                f"{c} + {small.genome.default_mutation}": drifting | {"crossover": c}
                for c in small.genome.crossovers
            },
            **{
                f"{m} alone": drifting | {"crossover": "none", "mutation": m, "mutation_rate": 1}
                for m in small.genome.mutations
            },
            **{f"survival {s}": drifting | {"survival": s} for s in ("best", "crowding")},
            **({"de": {"type": "de"}} if isinstance(small.genome, Real) else {}),
        }
        for name, search in searches.items():
            times = {f"{p.genome.size} genes": _nanoseconds(p, **search) for p in (small, large)}
            rows.append({"genome": type(small.genome).__name__, "search": name} | times)
    table(rows, "Nanoseconds per child")


@with_inputs
def executors(inputs):
    rows = []
    configs = {
        "queens": lambda scale: {"problem": inputs.problems(scale)["queens"]},
        "tsp": lambda scale: {"problem": inputs.problems(scale)["tsp"]},
        "permutation": functools.partial(inputs.own, width_problems.permutation),
        "uncompiled": functools.partial(inputs.own, width_problems.uncompiled),
    }
    for name, sized in configs.items():
        rows.append({"problem": name})
        for executor in "threads", "ray":
            for scale in SCALES:
                config = sized(scale) | {"stop": {"seconds": 0.5}}
                file = inputs.write("run.yaml", [to_yaml(config | {"executor": executor}).decode()])
                gaisland.solve(config, stop={"seconds": 0.01})
                seconds, _, output = command("run", file, "--json", cwd=inputs.folder)
                rows[-1][f"{executor}, {scale}x"] = seconds - json.loads(output)["search_seconds"]
    table(rows, "Seconds of the whole command, less the search")


@with_inputs
def readers(inputs):
    cases = {
        "CSV points": (inputs.points, 10_000, read_points),
        "CSV grid": (inputs.grid, 40_000, read_grid),
        "TSPLIB": (inputs.tsplib, 10_000, read_tsplib),
        "QAPLIB": (inputs.qaplib, 40_000, read_qaplib),
        "Excellon": (inputs.excellon, 10_000, lambda path: parse_board(read_text(path))),
        "YAML": (inputs.initial, 1_000, read_config),
    }
    rows = []
    for name, (write, count, read) in cases.items():
        rows.append({"reader": name, "items": count})
        for scale in SCALES:
            file = write(count * scale)
            rows[-1][f"{scale}x, s"] = seconds = seconds_of(functools.partial(read, file))
        rows[-1]["MB/s"] = file.stat().st_size / seconds / 1e6
    table(rows)


def _runs(inputs, scale):
    """Ten times the size is ten times the genes, and for the queens the epochs too."""
    config = {"seed": 1, "islands": 8, "migration": {"every": 2}}
    stop, plain = {"target": None, "generations": 200 * scale}, {"local_search": False}
    problems, runs = inputs.problems(scale), {}
    for name, problem, keys in [
        ("queens", {"type": "queens", "size": 60 * scale}, {"search": plain, "stop": stop}),
        ("square", {"type": "magic_square", "size": round((64 * scale) ** 0.5)}, {}),
        ("tour", problems["tsp"], {"stop": {"generations": 6}}),
    ]:
        runs[name] = inputs.folder / f"{name}{scale}"
        gaisland.solve(problem, out=runs[name], **config | keys)
    for name, feature in [
        ("own", width_problems.constrained),
        ("unreliable", width_problems.unreliable),
        ("front", width_problems.two_objectives),
    ]:
        runs[name] = inputs.folder / f"{name}{scale}"
        gaisland.solve(inputs.own(feature, scale), seed=1, out=runs[name])
    return runs


@with_inputs
def commands(inputs):
    """The last two columns leave out imports."""
    from gaisland.analysis.plots.kinds import KINDS, OF_FRONTS, OF_PROBLEMS

    logging.disable(logging.WARNING)
    rows = {}
    drawn_of = dict.fromkeys(OF_PROBLEMS, "own") | dict.fromkeys(OF_FRONTS, "front")
    drawn_of["failures"] = "unreliable"

    def measure(name, scale, arguments, job):
        row = rows.setdefault(name, {"command": name})
        row[f"command, {scale}x"] = command(*arguments)[0]
        row[f"Python, {scale}x"] = seconds_of(job, 1)

    for scale in SCALES:
        runs, out = _runs(inputs, scale), inputs.folder / "out"
        queens = runs["queens"]
        gaisland.report(queens, out.with_suffix(".html"))
        for name in "queens", "own", "front":
            run, page = runs[name], out.with_suffix(".html")
            measure(
                f"show, {name}", scale, ["show", run], functools.partial(gaisland.findings, run)
            )
            write = functools.partial(gaisland.report, run, page)
            measure(f"report, {name}", scale, ["report", run, "-o", page], write)
        for kind in "overview", *KINDS:
            run, file = runs.get(drawn_of.get(kind, kind), queens), out.with_suffix(".png")
            draw = functools.partial(gaisland.save_plot, run, kind, file)
            measure(f"plot {kind}", scale, ["plot", run, "--kind", kind, "-o", file], draw)
        knee = ["front", runs["front"], "--knee"]
        measure("front --knee", scale, knee, lambda run=knee[1]: gaisland.load(run).front.knee())
        measure(
            "resume, with nothing left",
            scale,
            ["resume", queens],
            functools.partial(gaisland.resume, queens),
        )
        board = inputs.excellon(400 * scale)
        drill = functools.partial(gaisland.drill, board, out, overwrite=True, seed=1)
        drill()
        measure("drill", scale, ["drill", board, "-o", out, "--overwrite", "--seed", 1], drill)
    table(list(rows.values()), "Seconds")
    quick = {
        "--help": [COMMAND, "--help"],
        "samples": [COMMAND, "samples", inputs.folder / "samples"],
        "import gaisland": [sys.executable, "-c", "import gaisland"],
    }
    table([{name: wall_seconds(*line) for name, line in quick.items()}])


if __name__ == "__main__":
    run_sections(problems, features, optimizer, operators, executors, readers, commands)
