"""Find a 3x3 magic square with a classic genetic algorithm, and print each generation's best.

This shows how to set the search's keys yourself, and how to start from a population of your own.
"""

import numpy as np

import gaisland


def fitness(x):
    """Return 0 if every row, column and diagonal sums to 15, and otherwise less."""
    square = x.reshape(3, 3) + 1
    lines = [square[0, 0] + square[1, 1] + square[2, 2], square[0, 2] + square[1, 1] + square[2, 0]]
    for i in range(3):
        lines += [square[i].sum(), square[:, i].sum()]
    return -np.abs(np.array(lines) - 15).sum()


problem = gaisland.Problem(gaisland.Permutation(9), fitness, maximize=True)
rng = np.random.default_rng(1)
for progress in gaisland.evolve(
    problem,
    initial=[rng.permutation(9) for _ in range(1600)],
    islands=1,
    population=1600,
    search={"parents": 128, "mutation": None},
    migration={"every": 1},
    stop={"target": 0},
    seed=1,
):
    print(f"generation {progress.generation}: best {progress.best:g}")
print(progress.solution.reshape(3, 3) + 1)
