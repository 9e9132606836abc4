"""Reading a 1 GB run folder, and the time that `show` and `report` take.

The large run is made once, in runs/benchmark-1gb. It needs Linux, to empty the page cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import COMMAND, ROOT, median, medians, run_sections, table, wall_seconds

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


if __name__ == "__main__":
    run_sections(loading, report)
