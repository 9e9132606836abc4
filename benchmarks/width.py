"""Every problem, operator, search, executor, reader, plot and command, small and ten times larger.

All inputs are made here from a seed; none was used to choose a default.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from harness import COMMAND, median, run_sections, table, wall_seconds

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
OWN = """
import numpy as np, gaisland
def spread(x, at):
    return np.abs(x - at).sum()
genome, at = gaisland.{genome}, np.random.default_rng(0).integers(9, size={size})
problem = gaisland.Problem(genome, spread, at, compile={compile})
"""


class Inputs:
    """Each method writes a file with about `count` items, and returns its path."""

    def __init__(self, folder):
        self.folder, self.rng = Path(folder), np.random.default_rng(27)

    def write(self, name, lines):
        (path := self.folder / name).write_text("\n".join(lines) + "\n")
        return path

    def _rows(self, side, separator):
        return [
            separator.join(map(str, row)) for row in self.rng.integers(1, 99, size=(side, side))
        ]

    def _points(self, count):
        return self.rng.uniform(0, 300, (count, 2)).tolist()

    def points(self, count):
        rows = (f"P{i},{x:.4f},{y:.4f}" for i, (x, y) in enumerate(self._points(count)))
        return self.write(f"points{count}.csv", ["name,x,y", *rows])

    def grid(self, count):
        return self.write(f"grid{count}.csv", self._rows(round(count**0.5), ","))

    def tsplib(self, count):
        head = f"TYPE: TSP\nDIMENSION: {count}\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION"
        rows = (
            f"{i} {x * 1e3:.1f} {y * 1e3:.1f}" for i, (x, y) in enumerate(self._points(count), 1)
        )
        return self.write(f"tour{count}.tsp", [head, *rows, "EOF"])

    def qaplib(self, count):
        side = round(count**0.5)
        return self.write(
            f"qap{count}.dat", [str(side), *self._rows(side, " "), *self._rows(side, " ")]
        )

    def excellon(self, count):
        lines = ["M48", "METRIC", *(f"T{tool}C0.{tool}00" for tool in range(1, 5)), "%"]
        for tool in range(1, 5):
            lines += [f"T{tool}", *(f"X{x:.3f}Y{y:.3f}" for x, y in self._points(count // 4))]
        return self.write(f"board{count}.drl", [*lines, "M30"])

    def initial(self, count):
        rows = (f"- {self.rng.permutation(50).tolist()}" for _ in range(count // 50))
        return self.write(
            f"config{count}.yaml", ["problem: {type: queens, size: 50}\ninitial:", *rows]
        )

    def own(self, genome, size, compile=None):
        source = OWN.format(genome=genome.format(size), size=size, compile=compile)
        file = self.write(f"own_{genome[:3]}{size}{compile}.py", [source])
        return {"type": "python", "file": str(file)}

    def problems(self, scale):
        """Ten times the size is ten times the genes."""
        return {
            "queens": {"type": "queens", "size": 3000 * scale},
            "magic_square": {"type": "magic_square", "size": round((900 * scale) ** 0.5)},
            "weighted_queens": {
                "type": "weighted_queens",
                "file": str(self.grid((24 * scale) ** 2)),
            },
            "qap": {"type": "qap", "file": str(self.qaplib((24 * scale) ** 2))},
            "trap": {"type": "trap", "size": 150 * scale},
            "tsp": {"type": "tsp", "file": str(self.tsplib(700 * scale))},
            "own, permutation": self.own("Permutation({})", 60 * scale),
            "own, real": self.own("Real({}, 0, 9)", 20 * scale),
            "own, uncompiled": self.own("Integer({}, 0, 9)", 20 * scale, False),
        }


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


@with_inputs
def problems(inputs):
    """Default settings, for a second at most. The figures are what comes on top of the search."""
    rows = []
    for (name, small), large in zip(
        inputs.problems(1).items(), inputs.problems(10).values(), strict=True
    ):
        row, cache = {"problem": name}, tempfile.mkdtemp(dir=inputs.folder)
        for label, problem in ("cold", small), ("warm", small), ("10x", large):
            config = {"problem": problem, "seed": 1, "stop": {"seconds": 1}}
            file = inputs.write("run.yaml", [to_yaml(config).decode()])
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds, peak, output = command("run", file, "--json", cwd=inputs.folder, env=env)
            row[f"command, {label}"] = seconds - json.loads(output)["search_seconds"]
            if label != "cold":
                gaisland.solve(config, stop={"seconds": 0.01})
                started = time.perf_counter()
                searched = gaisland.solve(config).search_seconds
                row[f"Python again, {label}"] = time.perf_counter() - started - searched
                row[f"search, {label}"] = searched
        rows.append(row | {"MB, 10x": peak})
    table(rows, "Seconds")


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
    for name in "queens", "tsp", "own, permutation", "own, uncompiled":
        rows.append({"problem": name})
        for executor in "threads", "ray":
            for scale in SCALES:
                config = {"problem": inputs.problems(scale)[name], "stop": {"seconds": 0.5}}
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
    """Ten times the size is ten times the genes and the epochs."""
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
    return runs


@with_inputs
def commands(inputs):
    """The last two columns leave out imports."""
    from gaisland.analysis.plots.kinds import KINDS

    rows = {}

    def measure(name, scale, arguments, job):
        row = rows.setdefault(name, {"command": name})
        row[f"command, {scale}x"] = command(*arguments)[0]
        row[f"Python, {scale}x"] = seconds_of(job, 1)

    for scale in SCALES:
        runs, out = _runs(inputs, scale), inputs.folder / "out"
        queens = runs["queens"]
        gaisland.report(queens, out.with_suffix(".html"))
        measure(
            "show",
            scale,
            ["show", queens],
            lambda run=queens: gaisland.findings(gaisland.load(run)),
        )
        for kind in "overview", *KINDS:
            run, file = runs.get(kind, queens), out.with_suffix(".png")
            draw = functools.partial(gaisland.save_plot, run, kind, file)
            measure(f"plot {kind}", scale, ["plot", run, "--kind", kind, "-o", file], draw)
        page = queens, out.with_suffix(".html")
        measure(
            "report",
            scale,
            ["report", page[0], "-o", page[1]],
            functools.partial(gaisland.report, *page),
        )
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
    run_sections(problems, operators, executors, readers, commands)
