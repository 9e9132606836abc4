"""`auto` on discrete genomes: what it runs, how it shares the work, and what is learned."""

import numpy as np
import pytest
from shared_cases import onemax, ones, traps, zigzag
from test_policies import coordinator, restarting, run_epoch

import gaisland
from gaisland import Binary, InputError, Integer, Permutation, Problem, Subset, solve
from gaisland.analysis.summary import Summary
from gaisland.config.model import resolve
from islands.compiling.compiler import Compiler
from islands.evaluation.hooks import HookBuilder
from islands.island import Island
from islands.searches.linkage import DENSE
from islands.tasks import UNLIMITED

PRICES = np.random.default_rng(0).random(1000)
PAIR = {"type": "auto", "per_island": [{"type": "mixing"}, {"type": "memetic"}]}


def resolved(problem, cpus=2, **config):
    return resolve({"seed": 1} | config, problem, cpus, compiled=True)


def after(evaluations, problem, **search):
    """Return a search that has run alone for some evaluations."""
    blueprint = resolved(problem, search=search, stop={"evaluations": evaluations}).blueprint
    running = Island(blueprint, HookBuilder(problem, Compiler()), 0).search
    running.restart()
    running.evolve(10 * evaluations, evaluations, np.nan)
    return running


@pytest.mark.parametrize(
    ("problem", "search", "expected"),
    [
        (onemax(), {}, ["mixing", "annealing"]),
        (onemax(batch=True), {}, ["annealing", "memetic"]),
        (Problem(Subset(9, 3), ones), {}, ["annealing", "memetic"]),
        (onemax(), {"horizon": 500}, ["annealing"]),
        (onemax(), {"tournament": 3}, ["ga"]),
        (onemax(mutation=lambda x, rng: None), {}, ["ga"]),
        (onemax(local_search=lambda x, rng: None), {}, ["ga"]),
        (gaisland.queens(8), {}, ["ga"]),
    ],
)
def test_which_searches_run(problem, search, expected):
    assert resolved(problem, search=search).config.searches == expected


def test_more_cpus_change_nothing_under_a_budget():
    few, many = (resolved(onemax(), cpus, stop={"evaluations": 10**6}) for cpus in (4, 64))
    for key in "islands", "population", "search", "migration":
        assert getattr(few.config, key) == getattr(many.config, key)
    assert resolved(onemax(), 64).config.islands == 64


def test_the_defaults_are_valid_for_a_tiny_budget_and_for_a_huge_batch():
    thin = resolved(onemax(), islands=8, stop={"evaluations": 5}, search={"type": "annealing"})
    assert thin.config.search["cold_by"] == 1
    wide = resolved(onemax(batch=True), population=20_000)
    assert {entry["width"] for entry in wide.config.search["per_island"]} == {10_000}


@pytest.mark.parametrize("kind", ["annealing", "memetic", "mixing"])
def test_a_plain_fitness_is_spared_repeats_without_changing_the_search(kind, tmp_path):
    def run(generations=60, out=None, **keys):
        config = {"search": {"type": kind} | keys, "stop": {"generations": generations}}
        return solve(problem, seed=1, islands=1, executor="threads", out=out, **config)

    problem = Problem(Binary(14), ones, compile=False)
    forgetful, cached = run(cache=0), run(out=tmp_path / "whole")
    assert len(cached.trials) == cached.evaluations < 0.8 * forgetful.evaluations
    distinct = {x.tobytes() for x in cached.trials.solution}
    assert cached.evaluations - len(distinct) <= 8  # the first members are not in the cache
    assert np.array_equal(cached.population, forgetful.population)
    run(25, out=tmp_path / "parts")
    resumed = gaisland.resume(tmp_path / "parts", problem, stop={"generations": 60})
    assert resumed.evaluations == cached.evaluations


def test_a_restart_forgets_how_often_the_old_members_were_scored():
    search = after(2000, onemax(noisy=True), type="ga")
    assert search.memory["samples"].any()
    search.restart()
    assert not search.memory["samples"].any()


def test_a_search_refuses_a_genome_that_it_cannot_move():
    for genome, kind in (gaisland.Real(2, 0, 1), "annealing"), (Permutation(5), "mixing"):
        with pytest.raises(InputError, match=f"{kind} needs"):
            resolved(Problem(genome, ones), search={"type": kind})


def test_the_work_follows_the_gains_and_adds_up():
    boss, worked = coordinator(2, search=PAIR | {"busy": 1}), []
    for epoch in range(30):
        costs = (100 - epoch, 100) if epoch < 10 else (91, 100 - epoch)
        tasks = run_epoch(boss, costs)
        worked.append([min(t.rest_from, t.generation) - boss.ledger.start for t in tasks])
    assert worked[8][0] >= 9 <= worked[-1][1]
    assert sum(first for first, _ in worked[20:]) > 0
    assert np.sum(worked) == pytest.approx(300, abs=1)


def test_islands_are_handed_to_the_search_that_gains_and_start_from_the_best():
    boss, handed = coordinator(8, search=PAIR), []
    for epoch in range(6):
        tasks = run_epoch(boss, [50, 40 - epoch, 70, 60, 80, 60, 60, 60])
        handed += [(i, tasks[i].search, tasks[i].given.item()) for i in restarting(tasks)]
    assert handed == [(2, 1, 1), (4, 1, 1), (6, 1, 1)]
    assert {task.rest_from for task in tasks} == {UNLIMITED}


def test_annealing_learns_a_route_s_neighbours():
    partners = after(30_000, Problem(Permutation(60), zigzag), type="annealing").state.partners
    assert np.median(abs(partners.targets - np.arange(60)[:, None])) <= 5  # 17 at random


def test_probes_find_the_blocks_and_no_false_link():
    problem = traps(60)
    linkage = after(10_000, problem, type="mixing").linkage
    block = problem.data.ravel().argsort() // 5
    for gene, degree in enumerate(linkage.degrees):
        assert degree and (block[linkage.links[gene, :degree]] == block[gene]).all()


def test_blocks_are_found_even_where_every_gene_interacts():
    plain = traps(40)
    inner = plain.fitness
    problem = Problem(Binary(40), lambda x, data: inner(x, data) ** 3, plain.data, maximize=True)
    search = after(30_000, problem, type="mixing")
    assert search.linkage.counts[DENSE]
    assert search.population.scores[-1, 1] == -(40**3)


def test_ten_of_a_thousand_as_a_subset_and_as_constrained_bits():
    def price(x):
        return np.sum(x * PRICES)

    stop, least = {"evaluations": 20_000}, np.sort(PRICES)[:10].sum()
    subset = solve(Problem(Subset(1000, 10), lambda x: PRICES[x].sum()), seed=1, stop=stop)
    assert subset.best == pytest.approx(least)
    bits = solve(
        Problem(Binary(1000), price, constraint=lambda x: abs(x.sum() - 10)), seed=1, stop=stop
    )
    assert bits.feasible and bits.best < 10 * least


@pytest.mark.parametrize(
    "genome",
    [
        Permutation(1),
        Permutation([3, 3, 1, 2, 2, 7]),
        Subset(3, 3),
        Subset(12, 4),
        Integer(5, [-3, 0, 4, 0, -(2**40)], [3, 1, 4, 50, 2**40]),
    ],
    ids=repr,
)
def test_the_fitness_sees_only_valid_genomes_and_may_fail(genome):
    def fitness(rows):
        for x in rows:
            assert np.array_equal(genome.encode(x), x)
        values = rows @ np.arange(genome.size) * 1.0
        return np.where(values % 5 == 1, np.nan, np.where(values % 5 == 2, np.inf, values))

    search = {"type": "memetic", "first_cycle": 1, "width": 8}
    result = solve(
        Problem(genome, fitness, batch=True),
        search=search,
        population=8,
        seed=1,
        stop={"evaluations": 1500},
    )
    assert result.best == fitness(result.solution[None])


def test_a_wide_round_takes_several_moves():
    problem = Problem(Binary(600), lambda rows: rows.sum(axis=1), batch=True)
    assert solve(problem, seed=1, stop={"evaluations": 4000}).best <= 20  # one a round leaves 175


def test_a_run_with_no_budget_ends_and_says_which_search_won(tmp_path):
    result = solve(traps(60), seed=1, islands=2, out=tmp_path / "run")
    assert (result.best, result.stopped_by) == (60, "stall")
    summary = Summary(gaisland.load(tmp_path / "run"))
    assert summary.searches.search.tolist() == ["mixing", "annealing"]
    assert summary.searches.evaluations.sum() == result.evaluations < 600_000
    assert "The best was found by mixing" in summary.to_text()
