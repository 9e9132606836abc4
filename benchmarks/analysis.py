"""Reading a 1 GB run folder, the report's time, and what tracing migrants costs the search.

The large run is made once, in runs/benchmark-1gb. It needs Linux, to empty the page cache.
"""

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import COMMAND, ROOT, median, medians, pinned, run_sections, table, wall_seconds

import gaisland

LARGE = ROOT / "runs" / "benchmark-1gb"
Q100 = ROOT / "configs" / "q100.yaml"

LOAD = """
import re, sys, time
started = time.perf_counter()
from gaisland import load
peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1000
path, before, imported = sys.argv[1], peak(), time.perf_counter()
frame = eval(sys.argv[2])
print(imported - started, time.perf_counter() - imported, peak() - before, len(frame))
"""
LOADS = [
    "load(path).history",
    "load(path).populations(epoch=5000)",
    "load(path).populations(epoch=-1)",
    "load(path).genomes(epoch=5000, island=3)",
    "load(path).populations(epoch=range(1000))",
    "load(path).populations(island=3)",
]

SEARCH = """
import pathlib, sys, time, gaisland, islands
from gaisland.config.reading import read_config
assert pathlib.Path(islands.__file__).parents[1].samefile(".")
config = read_config(pathlib.Path(sys.argv[1]))
for line in sys.stdin:
    config["problem"]["size"] = int(line)
    stop = {"target": None, "generations": 100}
    started = time.process_time()
    result = gaisland.solve(config, stop=stop, executor="threads", workers=1)
    print(result.evaluations, time.process_time() - started, flush=True)
"""
#: The engine's statements that store an origin or an acceptance.
RECORDING = re.compile(r"^( +)(origins|accepted)\[\w+\] = .*$", re.MULTILINE)


def large_run():
    if not (LARGE / "result.json").exists():
        shutil.rmtree(LARGE, ignore_errors=True)
        gaisland.solve(
            gaisland.queens(72),
            out=LARGE,
            islands=64,
            population=8,
            seed=1,
            workers=1,
            search={"type": "ga", "local_search": False},
            migration={"every": 1},
            stop={"target": None, "generations": 10_000},
            snapshots={"every": 1},
        )
    return list(LARGE.glob("*/*.arrow"))


def loading():
    files, rows = large_run(), []

    def measure(expression):
        output = subprocess.check_output([sys.executable, "-c", LOAD, LARGE, expression])
        return list(map(float, output.split()))

    for expression in LOADS:
        for file in files:
            with file.open("rb") as stream:
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cold, *warm = (measure(expression) for _ in range(3))
        imports, seconds, memory, count = medians(warm)
        figures = {"s": seconds, "s, from disk": cold[1], "MB more": memory, "s to import": imports}
        rows.append({"call": f"`{expression}`", "rows": int(count)} | figures)
    size = sum(file.stat().st_size for file in files) / 1e9
    table(rows, f"A run of {size:.2f} GB: 64 islands, 10,000 epochs")


def report():
    large_run()
    with tempfile.TemporaryDirectory() as folder:
        q100, rows = Path(folder, "q100"), []
        gaisland.solve(Q100, out=q100, executor="threads")
        for run, repeats in (q100, 3), (LARGE, 1):
            rows.append({"run": run.name})
            for name, *options in ["show"], ["report", "-o", f"{folder}/report.html"]:
                seconds = [wall_seconds(COMMAND, name, run, *options) for _ in range(repeats)]
                rows[-1][f"{name}, s"] = median(seconds)
    table(rows, "Whole commands")


def recording():
    """Run the engine, and a copy that records nothing, in turns on the same seed."""
    folder = ROOT / "runs" / "benchmark-untraced"  # a fixed place, for Numba's cache
    shutil.rmtree(folder, ignore_errors=True)
    with pinned(1):
        shutil.copytree(ROOT / "islands", folder / "islands")
        removed = 0
        for file in folder.rglob("*.py"):
            source, count = RECORDING.subn(r"\1pass", file.read_text())
            file.write_text(source)
            removed += count
        assert removed, "the engine records in some other way now"
        rows = []
        for size in 8, 100:
            # A process's layout in memory is worth a percent or so; hence several pairs.
            ratios = [ratio for _ in range(2) for ratio in _time_ratios(folder, size)]
            low, middle, high = (100 * (q - 1) for q in statistics.quantiles(ratios))
            rows.append(
                {"queens": size, "cost, %": middle, "quartiles": f"{low:.1f} to {high:.1f}"}
            )
    table(rows, f"CPU time of the q100 search with origins and acceptances ({removed} statements)")


def _time_ratios(stripped, size, turns=14):
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-c", SEARCH, Q100]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [
            stack.enter_context(subprocess.Popen(command, cwd=home, **pipes))
            for home in (ROOT, stripped)
        ]
        for turn in range(-1, turns):  # the first compiles
            results = {}
            for worker in workers[:: 1 if turn % 2 else -1]:
                print(size, file=worker.stdin, flush=True)
                results[worker] = worker.stdout.readline().split()
            (work, seconds), (same_work, without) = map(results.get, workers)
            assert work == same_work
            if turn >= 0:
                yield float(seconds) / float(without)


if __name__ == "__main__":
    run_sections(loading, report, recording)
