"""Small engineering simulations: kinked by `max` and `abs`, badly scaled, and apt to blow up.

Each takes a point of the unit box, and returns a positive cost and then its constraints' amounts.
"""

import numpy as np
from numba import njit
from real_suites import Task

GAPS = np.geomspace(
    1e3, 1e-4, 281
)  # the targets, as shares of the least cost by which to exceed it


@njit
def _between(share, low, high):
    return low * (high / low) ** share


@njit
def _integrate(rates, start, times, p):
    """Heun's method with steps that adapt, which makes the result jitter as `p` changes."""
    states = np.full((len(times), len(start)), np.nan)
    z, t, h, row = start, 0.0, times[0] / 4, 0
    for _ in range(2000):
        step, slope = min(h, times[row] - t), rates(z, t, p)
        bend = step / 2 * (rates(z + step * slope, t + step, p) - slope)
        error = np.max(np.abs(bend) / (1e-4 + 3e-3 * np.abs(z))) + 1e-9
        h = step * min(3.0, max(0.2, 0.9 / np.sqrt(error)))
        if error < 1:
            z, t = z + step * slope + bend, t + step
            if t >= times[row] - 1e-12:
                states[row], row = z, row + 1
                if row == len(times):
                    break
    return states


@njit
def low_pass(x):
    """The worst error of a recursive filter with two sections. A pole makes it infinite."""
    w = np.concatenate((np.linspace(0, 0.3, 30), np.linspace(0.42, 1, 50)))
    z, gain = np.exp(-1j * np.pi * w), np.full(80, _between(x[6], 1e-3, 1))
    for a, b, c in (x[0], x[1], x[2]), (x[3], x[4], x[5]):
        gain *= np.abs(1 + (4 * a - 2) * z + z * z) / np.abs(1 + (4 * b - 2) * z + c * z * z)
    return np.array([np.abs(gain - (w < 0.35)).max()])


@njit
def absorbers(x):
    """The peak response of a mass with two tuned absorbers, whose strokes and mass are limited."""
    s = 1j * np.linspace(0.5, 1.5, 101)
    stiffness, strokes, mass = s * s + 0.01 * s + 1, np.empty((2, 101)), 0.0
    for i in range(2):
        m, w = _between(x[3 * i], 1e-3, 0.2), _between(x[3 * i + 1], 0.3, 3)
        link = w * w + 2 * _between(x[3 * i + 2], 1e-3, 1) * w * s
        stiffness += m * s * s * link / (s * s + link)
        strokes[i], mass = np.abs(s * s / (s * s + link)), mass + m
    response = 1 / np.abs(stiffness)
    return np.array([response.max(), (strokes * response).max() - 22, mass - 0.05])


@njit
def _predation(z, t, p):
    eaten = p[1] * z[0] * z[1] / (1 + p[2] * z[0])
    return np.array([p[0] * z[0] - eaten, p[3] * eaten - p[4] * z[1]])


@njit
def census(x):
    """The absolute error of a model of predators and prey, on counts with errors of their own."""
    times = np.linspace(0.5, 6, 12)
    states = _integrate(_predation, np.array([2.0, 1.0]), times, _between(x, 0.02, 5))
    prey = np.array([2.4, 2.1, 1.6, 1.0, 0.7, 0.6, 0.5, 0.7, 0.8, 1.2, 1.5, 2.1])
    predators = np.array([1.3, 1.9, 2.3, 2.6, 2.1, 1.8, 1.3, 1.1, 0.8, 0.8, 0.9, 0.9])
    return np.array([np.abs(states[:, 0] - prey).sum() + np.abs(states[:, 1] - predators).sum()])


@njit
def crane(x):
    """Feedback that moves a crane's load, within limits on its swing and on the motor's force."""
    gains = _between(x[:4], 0.05, 100) * np.array([1.0, 1.0, -1.0, -1.0])
    ramp, lag = _between(x[4], 0.1, 10), _between(x[5], 0.05, 2)
    place = speed = angle = spin = force = aim = error = swing = peak = 0.0
    for step in range(600):
        aim += 0.025 * (min(1.0, step * 0.025 / ramp) - aim) / lag
        wanted = gains[0] * (aim - place) - gains[1] * speed - gains[2] * angle - gains[3] * spin
        force += 0.125 * (wanted - force)
        speed += 0.025 * (force + 4 * angle)
        spin -= 0.025 * (force + 13.8 * angle) / 2
        place, angle = place + 0.025 * speed, angle + 0.025 * spin
        error += 0.025 * 0.025 * step * abs(place + 2 * angle - 1)
        swing, peak = max(swing, abs(angle)), max(peak, abs(force))
    return np.array([error, swing - 0.06, peak - 1])


@njit
def _reaction(z, t, p):
    """The state is the reactant, the product and the temperature; `p` is the jacket's schedule."""
    jacket = np.interp(t, np.linspace(0, 1, len(p)), p)
    made, lost = 2 * z[0] * np.exp(z[2]), 0.2 * z[1] * np.exp(2 * z[2])
    return np.array([-made, made - lost, 4 * made + 6 * lost - 8 * (z[2] - jacket)])


@njit
def reactor(x):
    """What a batch reactor wastes, with limits on its heat and its cooling. It can run away."""
    jacket = 4 * x - 2.5
    states = _integrate(_reaction, np.array([1.0, 0, 0]), np.linspace(0.05, 1, 20), jacket)
    change = np.abs(np.diff(jacket)).max()
    return np.array([1 - states[-1, 1], states[:, 2].max() - 0.4, change - 0.5])


@njit
def antenna(x):
    """The highest side lobe of a symmetric array, from its five gaps and five currents."""
    places, currents = np.cumsum(0.25 + 0.75 * x[:5]), _between(x[5:], 0.05, 1)
    places -= places[0] / 2
    pattern = np.zeros(90)
    for k in range(5):
        pattern += currents[k] * np.cos(2 * np.pi * places[k] * np.linspace(0.2, 1, 90))
    return np.array([np.abs(pattern).max() / currents.sum()])


# Each with its variables, the least cost that any solver has found, and for the peer that needs
# them, a penalty's weight for each constraint.
SIMULATIONS = {
    "low_pass": (low_pass, 7, 0.0180892, ()),
    "absorbers": (absorbers, 6, 5.95896, (1, 300)),
    "census": (census, 5, 1.3159, ()),
    "crane": (crane, 6, 2.20543, (100, 5)),
    "reactor": (reactor, 6, 0.236344, (1, 1)),
    "antenna": (antenna, 10, 0.0142238, ()),
}


def simulations(budget):
    for name, (rows, size, least, weights) in SIMULATIONS.items():
        model = rows if weights else lambda x, rows=rows: rows(x)[0]
        box, goals = (np.zeros(size), np.ones(size)), least * (1 + GAPS)
        task = Task(name, model, *box, goals, budget, constraints=(0, len(weights)))
        task.weights = weights
        yield task
