"""A user's problem for each feature, at any scale. None was used to choose a default.

Each function takes the scale, and returns a problem with the config keys that it is run with.
"""

import time

import numpy as np

from gaisland import (
    Binary,
    Choice,
    Float,
    Int,
    Integer,
    Mixed,
    Outcome,
    Permutation,
    Problem,
    Real,
    Shares,
    Subset,
)


def _draws(*shape):
    return np.random.default_rng(27).random(shape)


def _budget(evaluations, **keys):
    return {"stop": {"evaluations": evaluations}, **keys}


def changeovers(x, at):
    total = 0.0
    for i in range(1, len(x)):
        total += abs(at[x[i]] - at[x[i - 1]] - 0.1)
    return total


def misfit(x, at):
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i] + 0.5 * x[i - 1] - at[i]) ** 1.5
    return total


def over_budget(x, at):
    return (x * at).sum() - 0.1 * len(x), x[0] + x[1] - 0.1


def noisy_misfit(x, at):
    return misfit(x, at) + np.random.normal()


def two_misfits(x, at):
    return misfit(x, at), misfit(x, 1 - at)


def design(x, at):
    value = np.log10(x["rate"]) ** 2 + abs(x["depth"] - 7) + (x["kind"] != "b")
    return value + misfit(x["weights"], at) + at[x["picks"]].sum()


def simulation(x, at):
    """It waits for 2 ms, as if for a program, and fails in one corner."""
    time.sleep(0.002)
    if x[0] > 0.9:
        raise RuntimeError("diverged")
    return Outcome(misfit(x, at), constraint=x[1] - 0.5)


def in_batches(rows, at):
    return (np.abs(rows + 0.5 * np.roll(rows, 1, axis=1) - at) ** 1.5).sum(axis=1)


def permutation(scale):
    return Problem(Permutation(60 * scale), changeovers, _draws(60 * scale)), _budget(200_000)


def repeated_items(scale):
    genome = Permutation(list(range(10 * scale)) * 6)
    return Problem(genome, changeovers, _draws(10 * scale)), _budget(200_000)


def subset(scale):
    genome = Subset(200 * scale, 20 * scale)
    return Problem(genome, changeovers, _draws(200 * scale)), _budget(200_000)


def bits(scale):
    return Problem(Binary(100 * scale), misfit, _draws(100 * scale)), _budget(200_000)


def integers(scale):
    return Problem(Integer(20 * scale, 0, 99), misfit, 99 * _draws(20 * scale)), _budget(200_000)


def reals(scale):
    return Problem(Real(20 * scale, -1, 1), misfit, _draws(20 * scale)), _budget(50_000)


def shares(scale):
    return Problem(Shares(10 * scale), misfit, _draws(10 * scale) / 10), _budget(50_000)


def mixed(scale):
    genome = Mixed(
        rate=Float(1e-4, 10, log=True),
        depth=Int(1, 20),
        kind=Choice(["a", "b", "c"]),
        weights=Shares(5 * scale),
        picks=Subset(20 * scale, 3 * scale),
    )
    return Problem(genome, design, _draws(20 * scale)), _budget(50_000)


def constrained(scale):
    problem = Problem(Real(10 * scale, 0, 1), misfit, _draws(10 * scale), constraint=over_budget)
    return problem, _budget(20_000)


def noisy(scale):
    return Problem(Real(5 * scale, -1, 1), noisy_misfit, _draws(5 * scale)), _budget(20_000)


def two_objectives(scale):
    objectives = {"near": "min", "far": "min"}
    genome = Real(10 * scale, -1, 1)
    return Problem(genome, two_misfits, _draws(10 * scale), objectives=objectives), _budget(25_000)


def batch(scale):
    problem = Problem(Real(20 * scale, -1, 1), in_batches, _draws(20 * scale), batch=True)
    return problem, _budget(50_000)


def uncompiled(scale):
    problem = Problem(Integer(20 * scale, 0, 9), misfit, 9 * _draws(20 * scale), compile=False)
    return problem, _budget(2_000)


def surrogate(scale):
    """Here the scale is that of the budget, since a model's cost grows with its trials."""
    return Problem(Real(8, -1, 1), misfit, _draws(8), compile=False), _budget(100 * scale)


def unreliable(scale):
    evaluation = {"parallel": 8, "timeout": 5, "on_error": "skip"}
    problem = Problem(Real(5 * scale, 0, 1), simulation, _draws(5 * scale))
    return problem, _budget(400, evaluation=evaluation)


FEATURES = (
    *(permutation, repeated_items, subset, bits, integers, reals, shares, mixed, constrained),
    *(noisy, two_objectives, batch, uncompiled, surrogate, unreliable),
)
