"""What the benchmarks share. Each is a script that prints Markdown tables."""

import contextlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
COMMAND = str(Path(sys.executable).with_name("gaisland"))
median = statistics.median


def table(rows, title=""):
    """Print dicts with the same keys as a table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_cell, row.values()) for row in rows)]
    print(f"\n{title}\n" if title else "")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


@contextlib.contextmanager
def pinned(cores):
    """Confine this thread, and the threads and processes it starts, to `cores` CPUs."""
    process = psutil.Process()
    before = process.cpu_affinity()
    process.cpu_affinity(before[:cores])
    try:
        yield
    finally:
        process.cpu_affinity(before)


def wall_seconds(*command, **options):
    """Time a whole command, which must succeed."""
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - started


def run_sections(*sections):
    """Run the sections named on the command line, or all of them."""
    known = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or known:
        if name not in known:
            sys.exit(f"sections: {', '.join(known)}")
        known[name]()
