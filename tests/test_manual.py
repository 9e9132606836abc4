"""The manual's code runs as printed and gives the right answers, and its links lead somewhere."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from pytest import approx
from scipy import optimize

import gaisland


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Run the Python of a page, or of one of its sections, and return the names that it defines."""
    monkeypatch.chdir(tmp_path)

    def run_page(page, section=None):
        text, scope = (ROOT / page).read_text("utf-8"), {"__name__": "__main__"}
        if section:
            text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
        for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(block, scope)
        assert "plain Python" not in caplog.text
        return scope

    return run_page


@pytest.fixture
def recipe(run):
    return lambda title: run("docs/recipes.md", title)


def test_the_readme(run):
    queens = gaisland.solve(ROOT / "configs" / "q100.yaml", executor="threads", out="runs/q100")
    printed = f"after {queens.generations} generations and {queens.evaluations:,} evaluations"
    assert queens.solved and printed in (ROOT / "README.md").read_text("utf-8")
    page = run("README.md")
    result, lateness = page["result"], page["lateness"]
    assert result.best == lateness(result.solution) < lateness(np.argsort(page["due"]))


def test_your_own_problem(run):
    page = run("docs/python.md")
    result = page["result"]
    assert result.best == page["walking"](result.solution, page["problem"].data)


def test_the_box_has_a_square_base_and_touches_the_shelf(run):
    result = run("docs/reals.md")["result"]
    side = (4000 / 8) ** 0.5
    assert result.feasible and all(constraint.binds for constraint in result.constraints)
    assert result.solution == approx({"length": side, "width": side, "height": 8}, abs=0.005)


def test_the_unreliable_fitness(run):
    result = run("docs/simulations.md")["result"]
    assert result.best < 0.01 and set(result.trials.status) == {"ok", "error"}


def test_the_least_metal_is_in_a_can_as_high_as_it_is_wide(run):
    front = run("docs/objectives.md")["front"]
    assert len(pd.read_csv("front.csv")) == len(front) > 100
    least = 6 * np.pi * (330 / (2 * np.pi)) ** (2 / 3)
    assert front[front.volume >= 330].metal.min() == approx(least, rel=0.02)


def test_ask_and_tell(run):
    result = run("docs/optimizer.md")["result"]
    assert result.solution == approx({"degrees": 190, "minutes": 35}, abs=1)
    assert gaisland.Optimizer.load("baking.saved").result.best == 8


def test_the_moves_find_the_best_assignment(run):
    page = run("docs/local-search.md")
    costs = page["costs"]
    assert page["result"].best == costs[optimize.linear_sum_assignment(costs)].sum()


def test_the_fitted_model_is_the_least_squares_fit(recipe):
    page = recipe("Fit a model")

    def model(t, height, decay, frequency, phase):
        return height * np.exp(-decay * t) * np.cos(frequency * t + phase)

    fit, _ = optimize.curve_fit(model, page["times"], page["measured"], p0=[3, 0.4, 7, 1])
    assert list(page["result"].solution.values()) == approx(fit, rel=1e-3)


def test_the_vessel_is_the_cheapest_known(recipe):
    page = recipe("Size a design under constraints")
    result = page["result"]
    assert max(page["limits"](result.solution)) <= 0
    assert page["cost"](result.solution) == approx(6059.71, abs=0.01)
    assert [limit.binds for limit in result.constraints] == [True, False, True]


def test_the_tuned_model_beats_the_default(recipe):
    page = recipe("Tune a model")
    result, accuracy = page["result"], page["accuracy"]
    assert result.best == accuracy(result.solution) > accuracy({}) + 0.01
    islands = list(result.trials.island)
    assert islands == sorted(islands, reverse=True) and -1 in islands  # Repeats come last.


def test_the_schedule_is_optimal(recipe):
    page = recipe("Schedule jobs")
    assert page["makespan"](page["result"].solution, page["problem"].data) == 55


def test_no_three_depots_are_better(recipe):
    page = recipe("Choose k of n")
    every = np.array(list(itertools.combinations(range(40), 3)))
    travel = page["km"][:, every].min(axis=2).sum(axis=0)
    assert list(page["result"].solution) == list(every[travel.argmin()])


def test_the_stock_policy_costs_what_is_reported_and_beats_its_neighbours(recipe):
    page = recipe("Optimise a noisy simulation")
    result = page["result"]

    def mean_cost(**changes):
        np.random.seed(0)
        policy = {name: value + changes.get(name, 0) for name, value in result.solution.items()}
        return np.mean([page["daily_cost"](policy) for _ in range(100)])

    assert result.best == approx(mean_cost(), abs=0.06) and 0 < result.best_error < 0.03
    for sign in -1, 1:
        assert mean_cost() < min(mean_cost(reorder_at=6 * sign), mean_cost(quantity=20 * sign))


def test_the_external_program_is_optimised_despite_its_failures(recipe):
    result = recipe("Drive an external program")["result"]
    assert result.solution == approx({"angle": 4, "camber": 2}, abs=0.1)
    assert list(result.trials.status == "error") == list(result.trials.angle > 12)
    assert result.nan_evaluations > 0


def test_the_chosen_portfolio_is_efficient(recipe):
    page = recipe("Explore a trade-off")
    mean, covariance, weights = page["mean"], page["covariance"], page["choice"].solution
    limits = [
        {"type": "ineq", "fun": lambda w: 10**2 - w @ covariance @ w},
        {"type": "eq", "fun": lambda w: w.sum() - 1},
    ]
    exact = optimize.minimize(
        lambda w: -w @ mean, np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=limits
    )
    assert weights @ covariance @ weights <= 10**2
    assert weights @ mean == approx(-exact.fun, rel=0.01)


def prose(page):
    """Leave out code blocks, where a comment looks like a heading and an index like a link."""
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_links_lead_to_files_and_headings():
    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken
