"""Pack the most value into a knapsack. x[i] is 1 if item i is taken, and 0 if it is not.

Run this file with Python, or give knapsack.yaml, which names it, to the gaisland command.
"""

import numpy as np

import gaisland


def value(x, items):
    return (x * items["value"]).sum()


def excess_weight(x, items):
    """A constraint is met when it returns 0 or less."""
    return (x * items["weight"]).sum() - items["capacity"]


rng = np.random.default_rng(7)
items = {"value": rng.integers(10, 100, 40), "weight": rng.integers(5, 50, 40), "capacity": 300}
problem = gaisland.Problem(
    gaisland.Binary(40), value, items, maximize=True, constraint=excess_weight
)

if __name__ == "__main__":
    result = gaisland.solve(problem, seed=1)
    print(f"take items {np.flatnonzero(result.solution).tolist()}")
    print(f"value {result.best:g}, weight {result.solution @ items['weight']} of 300")
