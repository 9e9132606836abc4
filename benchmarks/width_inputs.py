"""The files and configs that width.py runs, each made from a seed at any size."""

from pathlib import Path

import numpy as np

OWN = """
import sys
sys.path.append({folder!r})
import width_problems
problem, _ = width_problems.{feature}({scale})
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

    def places(self, count):
        rows = (f"{48 + x / 50:.5f},{2 + y / 30:.5f}" for x, y in self._points(count))
        return self.write(f"places{count}.csv", ["latitude,longitude", *rows])

    def roads(self, stops):
        head = f"TYPE: ATSP\nDIMENSION: {stops}\nEDGE_WEIGHT_TYPE: EXPLICIT"
        lines = [head, "EDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION"]
        return self.write(f"roads{stops}.atsp", [*lines, *self._rows(stops, " "), "EOF"])

    def own(self, feature, scale):
        """Return the config that runs one of a user's problems from a file."""
        name, folder = feature.__name__, str(Path(__file__).parent)
        source = OWN.format(folder=folder, feature=name, scale=scale)
        file = self.write(f"own_{name}{scale}.py", [source])
        return {"problem": {"type": "python", "file": str(file)}} | feature(scale)[1]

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
            "tsp, degrees": {"type": "tsp", "file": str(self.places(700 * scale))},
            "tsp, one way": {"type": "tsp", "file": str(self.roads(100 * scale))},
        }
