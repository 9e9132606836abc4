"""The races with a peer on the plain GA, the built-in problems and the tours.

It needs the `peers` extra. `--seeds`, `--peer-seeds` and `--cap`, the seconds that a run may take,
replace the defaults of every section that has them.
"""

from engine import rate
from hard_problems import magic, queens, solutions, weighted
from harness import run_sections
from own_problems import onemax, real_valued, uncompiled
from rostering import rosters
from tours import tours

if __name__ == "__main__":
    run_sections(
        rate, onemax, uncompiled, real_valued, rosters, queens, solutions, magic, weighted, tours
    )
