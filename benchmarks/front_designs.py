"""Problems with two objectives whose variables are coupled, most of them modelled on practice.

Each function `(x, data)` returns two costs, and then by how much the constraints are broken.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from gaisland import Permutation, Real, Shares


@njit(cache=True)
def bowls(x, data):
    turns, centres = data
    first, second = turns[0] @ (x - centres[0]), turns[1] @ (x - centres[1])
    return (first * first).sum(), (second * second).sum(), 0.0


@njit(cache=True)
def winding(x, _):
    """UF1 of the 2009 competition, whose best points lie on a curve through all variables."""
    sums = np.zeros(2)
    for j in range(1, len(x)):
        sums[j % 2] += (x[j] - math.sin(6 * math.pi * x[0] + (j + 1) * math.pi / len(x))) ** 2
    return x[0] + 4 * sums[0] / len(x), 1 - math.sqrt(x[0]) + 4 * sums[1] / len(x), 0.0


@njit(cache=True)
def tours(x, distances):
    first = second = 0.0
    for i in range(len(x)):
        first, second = first + distances[0, x[i - 1], x[i]], second + distances[1, x[i - 1], x[i]]
    return first, second, 0.0


@njit(cache=True)
def wind_farm(x, winds):
    """Power after wakes, against the shortest tree of cable. Turbines stand 300 m apart."""
    count, crowding = len(x) // 2, 0.0
    apart, wakes = np.zeros((count, count)), np.zeros((len(winds), count))
    for i in range(count):
        for j in range(i):
            east, north = x[2 * i] - x[2 * j], x[2 * i + 1] - x[2 * j + 1]
            apart[i, j] = apart[j, i] = math.sqrt(east * east + north * north)
            crowding += max(0.0, 300 - apart[i, j])
            for w in range(len(winds)):
                along = east * winds[w, 0] + north * winds[w, 1]
                across, width = north * winds[w, 0] - east * winds[w, 1], 50 + 0.075 * abs(along)
                if abs(across) < 3 * width:
                    deficit = 0.55 * (50 / width) ** 2 * math.exp(-((across / width) ** 2))
                    wakes[w, i if along > 0 else j] += deficit * deficit
    power = 0.0
    for w in range(len(winds)):
        for i in range(count):
            power += 2 * winds[w, 2] * (1 - math.sqrt(wakes[w, i])) ** 3
    reach, cable, last = np.full(count, 1e9), 0.0, 0
    for _ in range(count - 1):
        reach[last] = math.inf
        for i in range(count):
            reach[i] = min(reach[i], apart[last, i]) if reach[i] < math.inf else math.inf
        last = reach.argmin()
        cable += reach[last]
    return -power, cable / 1000, crowding


@njit(cache=True)
def sensors(x, targets):
    """The targets that are missed, against the cost of the sensors' ranges."""
    missed, cost = np.ones(targets.shape[1]), 0.0
    for i in range(0, len(x), 3):
        area = (0.02 + 0.25 * x[i + 2]) ** 2
        cost += area
        for t in range(len(missed)):
            far = (((targets[0, t] - x[i]) ** 2 + (targets[1, t] - x[i + 1]) ** 2) / area) ** 4
            missed[t] *= far / (1 + far)
    return missed.mean(), cost, 0.0


@njit(cache=True)
def flow_shop(x, data):
    """When the last job ends, against the total lateness."""
    times, due = data
    ends, late = np.zeros(times.shape[1]), 0.0
    for job in x:
        ready = 0.0
        for machine in range(len(ends)):
            ready = ends[machine] = max(ready, ends[machine]) + times[job, machine]
        late += max(0.0, ready - due[job])
    return ends[-1], late, 0.0


@njit(cache=True)
def truss(x, bars):
    """A cantilever's volume against its tip's sag, by its joints' heights and its bars' areas."""
    joints = len(x) - len(bars)  # that are free; two more are on the wall
    strains, lengths, areas = np.zeros((len(bars), 2 * joints)), np.zeros(len(bars)), x[joints:]
    for bar in range(len(bars)):
        a, b = bars[bar]
        rise = b % 2 - a % 2 + 0.9 * (x[b] - (x[a] if a >= 0 else 0.5))
        run = b // 2 - a // 2
        lengths[bar] = math.hypot(run, rise)
        for joint, sign in (a, -1), (b, 1):
            if joint >= 0:
                strains[bar, 2 * joint] = sign * run / lengths[bar] ** 2
                strains[bar, 2 * joint + 1] = sign * rise / lengths[bar] ** 2
    volumes, load = (0.02 + areas) * lengths, np.zeros(2 * joints)
    load[1::4] = 1.0
    moves = np.linalg.solve((strains.T * volumes) @ strains, load)
    return volumes.sum(), moves[-3], np.maximum(np.abs(strains @ moves) - 20, 0).sum()


@njit(cache=True)
def antenna(x, sines):
    """A line of radiators, by their gaps and currents: its highest side lobe against its length."""
    half, place, field = len(x) // 2, 0.0, np.zeros(len(sines))
    currents = 0.1 + x[half:]
    for i in range(half):
        place += (0.25 + x[i]) * (1.0 if i else 0.5)
        for s in range(len(sines)):
            field[s] += currents[i] * math.cos(2 * math.pi * place * sines[s])
    return 20 * math.log10(np.abs(field).max() / currents.sum()), 2 * place, 0.0


@njit(cache=True)
def portfolio(x, returns):
    """The mean return, against the mean loss in the worst tenth of the scenarios."""
    outcomes = np.sort(returns @ x) / max(x.sum(), 1e-12)
    return -outcomes.mean(), -outcomes[: len(outcomes) // 10].mean(), 0.0


class Design(NamedTuple):
    genome: Any
    costs: Callable
    data: Any
    constrained: bool = False


def _designs():
    rng = np.random.default_rng(0)
    turns, centres = np.linalg.qr(rng.normal(size=(2, 10, 10)))[0], rng.uniform(-3, 3, (2, 10))
    stretched, places = np.geomspace(1, 30, 10)[:, None] * turns, rng.random((2, 50, 2))
    distances = np.linalg.norm(places[:, :, None] - places[:, None], axis=3)
    angles, days = np.radians(np.arange(0, 360, 30)), [2, 2, 3, 4, 5, 6, 9, 16, 22, 16, 10, 5]
    winds = np.column_stack([np.cos(angles), np.sin(angles), np.divide(days, 100)])
    targets = rng.uniform(0.1, 0.9, (2, 15)).repeat(8, axis=1) + rng.normal(0, 0.05, (2, 120))
    jobs = rng.uniform(1, 99, (30, 10)), rng.uniform(500, 2000, 30)
    bays = (-2, 0), (-1, 1), (-2, 1), (-1, 0), (0, 1)
    bars = np.concatenate([np.add(bays, 2 * bay) for bay in range(4)])
    risks = rng.uniform(0.02, 0.2, 40)
    shocks = rng.standard_t(4, (100, 4)) @ rng.normal(0.3, 0.4, (4, 40)) + rng.normal(
        size=(100, 40)
    )
    returns = risks * (shocks + 0.3)
    return {
        "Two spheres, 10-D": Design(Real(10, -5, 5), bowls, (turns.copy(), centres)),
        "Two rotated ellipsoids, 10-D": Design(Real(10, -5, 5), bowls, (stretched, centres)),
        "UF1, 30-D": Design(Real(30, [0] + [-1] * 29, 1), winding, 0),
        "Two tours of 50 points": Design(Permutation(50), tours, distances),
        "Wind farm of 16 turbines": Design(Real(32, 0, 2000), wind_farm, winds, True),
        "Coverage by 10 sensors": Design(Real(30, 0, 1), sensors, targets),
        "Flow shop of 30 jobs": Design(Permutation(30), flow_shop, jobs),
        "Truss of 20 bars": Design(Real(28, 0, 1), truss, bars, True),
        "Antenna of 20 radiators": Design(Real(20, 0, 1), antenna, np.linspace(0.1, 1, 60)),
        "Portfolio of 40 shares": Design(Shares(40), portfolio, returns),
    }


DESIGNS = _designs()
