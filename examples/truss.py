"""Design a truss that is both light and stiff, without overloading either of its bars.

Two bars, from supports 4 m and 1 m to either side, meet below them and carry 100 kN.
"""

import math

import gaisland

LOAD, YOUNG, STRONGEST = 100e3, 210e9, 160e6  # N, Pa, Pa
DENSITY = 7850  # kg per cubic metre


def analyse(x):
    """One calculation gives the objectives and the constraints, so an Outcome returns both."""
    drop, left, right = x["drop"], x["left"] * 1e-4, x["right"] * 1e-4
    long, short = math.hypot(4, drop), math.hypot(1, drop)
    pulls = 0.2 * LOAD * long / drop, 0.8 * LOAD * short / drop
    stresses = pulls[0] / left, pulls[1] / right
    mass = DENSITY * (left * long + right * short)
    sag = (pulls[0] * stresses[0] * long + pulls[1] * stresses[1] * short) / (YOUNG * LOAD)
    overloads = stresses[0] / STRONGEST - 1, stresses[1] / STRONGEST - 1
    return gaisland.Outcome((mass, LOAD / sag / 1e6), constraint=overloads)


area = gaisland.Float(1, 40)  # square centimetres
problem = gaisland.Problem(
    gaisland.Mixed(drop=gaisland.Float(1, 3), left=area, right=area),
    analyse,
    objectives={"mass": "min", "stiffness": "max"},
)

if __name__ == "__main__":
    front = gaisland.solve(problem, seed=1, stop={"evaluations": 20_000}).front
    choices = {
        "lightest": front.by_weights({"mass": 1}),
        "knee": front.knee(),
        "stiffest under 80 kg": front[front.mass < 80].by_weights({"stiffness": 1}),
    }
    for name, point in choices.items():
        design = ", ".join(f"{key} {value:.2f}" for key, value in point.solution.items())
        print(f"{name}: {point.mass:.1f} kg, {point.stiffness:.0f} kN/mm, with {design}")
