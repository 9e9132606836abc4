"""Losses, joins and uneven speeds, by the hundred. `test_cluster.py` has them on real Ray nodes."""

import itertools
import random
import types
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shared_cases import LATE, assert_same_run, onemax
from test_searches import CASES

import gaisland
from gaisland import Binary, Problem, solve
from gaisland.config import model
from migration import balancing
from migration.evaluation.dispatcher import Dispatcher
from migration.executors.base import Answer, Executor, WorkerLost
from migration.executors.launcher import new_compiler, ready_worker
from migration.worker import Worker


class Unsteady(Executor):
    """Real workers, called in place. Any call may end with the loss of its worker."""

    name, elastic = "threads", True

    def __init__(self, blueprint, risk):
        super().__init__()
        self.blueprint, self.risk = blueprint, risk
        self.rng, self.numbers, self.compiler = random.Random(1), itertools.count(), new_compiler()
        self.residents, self.lost = {}, []

    def submit(self, worker, function, *arguments):
        resident = self.residents[worker]
        try:
            value = function(resident, *arguments)
            resident.work_ahead(lambda: self.rng.random() < 0.7)
        except gaisland.FitnessError:
            value = WorkerLost("it crashed", crashed=True)
        if self.rng.random() < self.risk:
            value = WorkerLost("its node died", crashed=False)
        self.lost += [worker] * isinstance(value, WorkerLost)
        self._answers.put(Answer(worker, value, 1e-3))

    submit_aside = submit

    def refresh(self):
        self.workers = {w: node for w, node in self.workers.items() if w not in self.lost}
        if len(self.workers) < 3 and self.rng.random() < 0.1:
            self.wait_for_workers(None)
        if self.workers and self.rng.random() < self.risk / 4:
            self.draining |= {self.rng.choice(list(self.workers.values()))}

    def wait_for_workers(self, give_up):
        worker = next(self.numbers)
        self.residents[worker] = Worker(self.blueprint, self.compiler)
        self.workers[worker] = f"node {worker}"

    def dismiss(self, worker):
        del self.workers[worker]

    def close(self):
        pass


def unsteady(monkeypatch, risk):
    made = []
    monkeypatch.setattr(
        Dispatcher, "launch", lambda _, plan, *rest: made.append(Unsteady(plan, risk)) or made[-1]
    )
    return made


@pytest.mark.parametrize("name", CASES)
def test_no_loss_join_or_drain_changes_a_run(name, tmp_path, monkeypatch):
    problem, search = CASES[name]()
    config = LATE | {
        "search": search,
        "population": 10,
        "stop": {"evaluations": 2501, "target": None},
    }
    solve(problem, out=tmp_path / "calm", **config)
    executors = unsteady(monkeypatch, risk=0.1)
    solve(problem, out=tmp_path / "rough", **config)
    assert executors[0].lost
    assert_same_run(tmp_path / "calm", tmp_path / "rough")


def test_a_loss_repeats_only_the_lost_islands_work(monkeypatch):
    calls = []
    problem = Problem(Binary(200), lambda x: calls.append(1) or x.sum(), compile=False)
    monkeypatch.setattr("migration.hosting.BACKUP_SECONDS", 0.0)
    monkeypatch.setattr("migration.hosting.BACKUP_BYTES", np.inf)
    executors = unsteady(monkeypatch, risk=0.15)
    result = solve(problem, **LATE | {"population": 10, "stop": {"generations": 100}})
    assert len(result.trials) == result.evaluations
    an_epoch_of_every_island = 5 * 10 * 4
    losses = len(executors[0].lost)
    assert 0 < len(calls) - result.evaluations < losses * an_epoch_of_every_island / 2


def test_a_crash_is_traced_to_its_genome_among_lost_nodes(monkeypatch):
    problem = Problem(Binary(30), lambda x: x.sum() + [0][int(x.sum() < 6)], compile=False)
    unsteady(monkeypatch, risk=0.02)
    with pytest.raises(gaisland.FitnessError, match="twice on genome") as caught:
        solve(problem, **LATE | {"population": 10})
    assert str(caught.value).partition("[")[2].partition("]")[0].count("1") < 6
    assert caught.value.result.best >= 6


@given(
    st.lists(st.floats(0, 10), min_size=1, max_size=30),
    st.lists(st.floats(0.1, 10), min_size=1, max_size=10),
)
def test_a_deal_places_each_island_once_and_is_never_made_worse(work, speeds):
    speeds = dict(enumerate(speeds))
    first = balancing.redeal({}, work, speeds, np.inf)
    second = balancing.redeal(first, work, speeds, 0.0)
    assert sorted(itertools.chain(*second.values())) == list(range(len(work)))
    assert balancing.finish(second, work, speeds) <= balancing.finish(first, work, speeds) + 1e-9


def test_islands_that_are_behind_take_the_faster_workers():
    speeds, deal = {0: 1.0, 1: 1.0, 2: 0.5, 3: 0.5}, {w: [w] for w in range(4)}
    assert balancing.redeal(deal, [1.0] * 4, speeds, 0.0) == deal
    swapped = balancing.redeal(deal, [1 / 3, 1 / 3, 2 / 3, 2 / 3], speeds, 0.0)
    assert sorted(swapped[0] + swapped[1]) == [2, 3]
    shares = balancing.redeal({}, [1.0] * 12, speeds, 0.0)
    assert [len(shares[w]) for w in speeds] == [4, 4, 2, 2]


def test_a_worker_frees_the_islands_that_it_gives_up():
    blueprint = model.resolve({"search": {"type": "ga"}}, onemax(), 4, compiled=True).blueprint
    worker = ready_worker(blueprint)
    scores = weakref.ref(worker._islands[0].search.population.scores)
    worker.host([1], None)
    assert scores() is None


def test_a_slow_node_shows_though_no_other_runs_its_search():
    def report(search, evaluations):
        return [types.SimpleNamespace(search=search, evaluations=evaluations)]

    speeds = balancing.Speeds()
    for _ in range(20):
        for node, search, seconds in ("a", "mixing", 0.1), ("b", "annealing", 0.2):
            speeds.observe(node, report(search, 0), report(search, 50), seconds)
    found = speeds.of_workers({0: "a", 1: "b"})
    assert found[0] > 1.4 * found[1]
