"""The whole `gaisland drill` command on real boards, and its default against a long search."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from harness import COMMAND, pinned, run_sections, table

SUFFIXES = {".cnc", ".drd", ".drl", ".txt", ".xln"}


def drill(board, *options):
    with tempfile.TemporaryDirectory() as folder:
        line = [COMMAND, "drill", board, "-o", Path(folder, "out"), "--json", *map(str, options)]
        started = time.perf_counter()
        result = json.loads(subprocess.run(line, check=True, capture_output=True).stdout)
    return {
        "board": board.name,
        "holes": sum(row["holes"] for row in result["drills"]),
        "unit": result["unit"],
        "before": result["before"],
        "after": result["after"],
        "saved": f"{1 - result['after'] / result['before']:.1%}",
        "seconds": time.perf_counter() - started,
    }


@pinned(2)
def drill_files(excellon, seeds=5, cap=120.0):
    boards = [f for f in sorted(excellon.iterdir()) if "".join(f.suffixes).lower() in SUFFIXES]
    rows = [drill(board, "--seed", 1) for board in boards]
    table(rows, "Default settings, seed 1")

    first = max(rows, key=lambda row: row["holes"])
    board = excellon / first["board"]
    runs = [first, *(drill(board, "--seed", seed) for seed in range(2, seeds + 1))]
    named = {f"default, seed {seed}": run for seed, run in enumerate(runs, 1)}
    long = named[f"--seconds {cap:g}"] = drill(board, "--seed", 0, "--seconds", cap)
    table(
        [
            {
                "run": name,
                "travel": f"{run['after']:,.2f}",
                "over the long run": f"{run['after'] / long['after'] - 1:.3%}",
                "seconds": run["seconds"],
            }
            for name, run in named.items()
        ],
        board.name,
    )


if __name__ == "__main__":
    run_sections(drill_files)
