"""Timetable exams so that no student has two at once, with a local search made from moves.

x[exam] is the exam's time slot, and a move puts one exam in another slot. A table of counters gives
a move's effect in two look-ups, where the fitness has to visit every pair of exams.
"""

import numpy as np

import gaisland

EXAMS, SLOTS = 200, 8

# shared[a, b] students sit both exams. A hidden timetable has no clash, so 0 can be reached.
random = np.random.default_rng(0)
hidden = random.integers(SLOTS, size=EXAMS)
shared = np.triu(random.integers(1, 9, (EXAMS, EXAMS)) * (random.random((EXAMS, EXAMS)) < 0.3))
shared = (shared + shared.T) * (hidden[:, None] != hidden)


def clashes(x, data):
    total = 0
    for a in range(EXAMS):
        for b in range(a):
            total += data["shared"][a, b] * (x[a] == x[b])
    return total


def start(x, data):
    """Fill load[exam, slot]: the clashes that the exam would have in that slot."""
    load = data["load"]
    load[:] = 0
    for a in range(EXAMS):
        load[:, x[a]] += data["shared"][a]
    return clashes(x, data)


def propose(x, rng, data):
    exam = rng.integers(EXAMS)
    return exam, (x[exam] + rng.integers(1, SLOTS)) % SLOTS


def delta(x, move, data):
    exam, slot = move
    return data["load"][exam, slot] - data["load"][exam, x[exam]]


def apply(x, move, data):
    exam, slot = move
    for other in range(EXAMS):
        data["load"][other, x[exam]] -= data["shared"][exam, other]
        data["load"][other, slot] += data["shared"][exam, other]
    x[exam] = slot


problem = gaisland.Problem(
    gaisland.Integer(EXAMS, 0, SLOTS - 1),
    clashes,
    data={"shared": shared, "load": gaisland.Scratch((EXAMS, SLOTS))},
    local_search=gaisland.Moves(propose, delta, apply, start=start, bound=0),
    target=0,
)

if __name__ == "__main__":
    for method in "annealing", "tabu", "descent", None:
        search = {"local_search": {"type": method} if method else False}
        result = gaisland.solve(problem, seed=1, search=search, stop={"seconds": 1})
        print(
            f"{method or 'plain GA':10} {result.best:4.0f} clashes in {result.search_seconds:.3f} s"
        )
