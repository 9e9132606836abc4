"""Operators, run compiled, against plain statements of what each must do."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shared_cases import ones

from gaisland import Binary, Choice, Float, Int, Integer, Mixed, Permutation, Problem, Real, solve
from islands.compiling import kernel
from islands.compiling.packing import with_scratch
from islands.core import rng as random
from islands.core.ranking import rank
from islands.operators import arrangements
from islands.problems.magic_square import magic_square
from islands.problems.queens import queens
from islands.searches.diversity import Entropy

SEEDS, SIZES = st.integers(0, 2**63), st.integers(1, 70)
GENOMES = {
    "permutation": Permutation,
    "binary": Binary,
    "integer": lambda n: Integer(n, -3, np.arange(n) - 3),  # the first gene has low == high
    "real": lambda n: Real(n, 0.5, 0.5 + np.arange(n)),
    "mixed": lambda n: Mixed(a=Float(1e-6, 1, log=True), b=Int(1, n), c=Choice(range(n))),
}
_compiled = {}


def apply(function, genome, *genes, rng):
    _compiled.setdefault(function, kernel(function))(*genes, rng, with_scratch(genome.data))
    return genes[-1]


def drawn(genome, rng):
    return apply(type(genome).create, genome, np.zeros(genome.size, genome.dtype), rng=rng)


def crossed(name, size, seed):
    genome, rng = Permutation(size), random.seeded(seed)
    a, b = drawn(genome, rng), drawn(genome, rng)
    child = apply(genome.crossovers[name], genome, a, b, np.empty_like(a), rng=rng)
    return a.tolist(), b.tolist(), child.tolist()


def assert_valid(genome, x):
    if isinstance(genome, Permutation):
        assert sorted(x) == list(range(genome.size))
    else:
        low, high, kinds = genome.bounds_of(slice(None))
        assert ((low <= x) & (x <= high)).all()
        assert (x[kinds & 2 != 0] % 1 == 0).all()


@pytest.mark.parametrize("kind", GENOMES)
@given(SIZES, SEEDS)
def test_every_operator_gives_a_valid_genome_and_leaves_parents_alone(kind, size, seed):
    genome, rng = GENOMES[kind](size), random.seeded(seed)
    a, b = drawn(genome, rng), drawn(genome, rng)
    before = a.copy(), b.copy()
    assert_valid(genome, a)
    for cross in genome.crossovers.values():
        assert_valid(genome, apply(cross, genome, a, b, np.full_like(a, 99), rng=rng))
    for mutate in genome.mutations.values():
        assert_valid(genome, apply(mutate, genome, a.copy(), rng=rng))
    assert np.array_equal((a, b), before)


@given(st.integers(1, 20), SEEDS)
def test_order_crossover_is_the_textbook_one(size, seed):
    a, b, child = crossed("ox", size, seed)

    def textbook(start, end):
        rest = [v for v in b[end:] + b[:end] if v not in a[start:end]]
        return rest[size - end :] + a[start:end] + rest[: size - end]

    assert any(child == textbook(i, j) for i in range(size) for j in range(i + 1, size + 1))


@given(SIZES, SEEDS)
def test_cycle_crossover_keeps_every_position(size, seed):
    assert all(c in (x, y) for x, y, c in zip(*crossed("cycle", size, seed), strict=True))


@given(st.integers(2, 20), SEEDS)
def test_permutation_mutations_do_what_they_are_called(size, seed):
    genome, rng, plain = Permutation(size), random.seeded(seed), list(range(size))
    swapped, inserted, reversed_ = (
        apply(genome.mutations[name], genome, np.array(plain, genome.dtype), rng=rng).tolist()
        for name in ("swap", "insert", "reverse")
    )
    assert sum(x != y for x, y in zip(swapped, plain, strict=True)) == 2
    assert inserted != plain
    assert any([v for v in inserted if v != k] == [v for v in plain if v != k] for k in plain)
    moved = [i for i in plain if reversed_[i] != i]
    assert reversed_[moved[0] : moved[-1] + 1] == plain[moved[0] : moved[-1] + 1][::-1]


def test_both_ends_of_a_range_occur():
    rng, integers, mixed = random.seeded(1), Integer(500, -2, 2), Mixed(k=Int(1, 3))
    assert set(drawn(integers, rng)) == {-2, -1, 0, 1, 2}
    assert {drawn(mixed, rng)[0] for _ in range(60)} == {1, 2, 3}


def test_a_log_scale_spreads_over_its_decades():
    rng, genome = random.seeded(1), Mixed(rate=Float(1e-6, 1, log=True))
    assert 1e-4 < np.median([drawn(genome, rng)[0] for _ in range(300)]) < 1e-2


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 1, 2.5]), st.integers(-5, 30)), min_size=1, max_size=200
    ),
    st.data(),
)
def test_ranking_is_a_stable_sort(scores, data):
    keep, order = data.draw(st.integers(1, len(scores))), np.arange(len(scores), dtype=np.int32)
    spare = np.zeros(3 * len(scores), np.int32)
    _compiled.setdefault(rank, kernel(rank))(np.array(scores, float), order, keep, spare)
    assert sorted(order) == list(range(len(scores)))
    assert order[:keep].tolist() == sorted(range(len(scores)), key=scores.__getitem__)[:keep]


@pytest.mark.parametrize("kind", GENOMES)
def test_entropy_runs_from_alike_to_random(kind):
    genome, rng, slots = GENOMES[kind](40), random.seeded(3), np.arange(60, dtype=np.int32)
    genomes, entropy = np.array([drawn(genome, rng) for _ in slots]), Entropy(genome)
    assert entropy(genomes, slots) > 0.95
    assert 0 < entropy(genomes, np.where(slots < 30, slots, 0).astype(np.int32)) < 0.9
    assert entropy(genomes, slots * 0) == 0


def compiled_fitness(problem, x):
    fitness = _compiled.setdefault(problem.fitness, kernel(problem.fitness))
    return fitness(np.array(x, problem.genome.dtype), with_scratch(problem.data))


@given(st.integers(4, 30).flatmap(lambda n: st.permutations(range(n))))
def test_queens_counts_attacking_pairs(x):
    pairs = sum(abs(x[i] - x[j]) == i - j for i in range(len(x)) for j in range(i))
    problem = queens(len(x))
    assert compiled_fitness(problem, x) == problem.check(np.array(x)) == pairs


@given(st.integers(3, 7).flatmap(lambda n: st.permutations(range(n * n))))
def test_a_magic_square_sums_its_errors(x):
    n = round(len(x) ** 0.5)
    lines = [x[i * n : i * n + n] for i in range(n)] + [x[i::n] for i in range(n)]
    lines += [x[:: n + 1], x[n - 1 : -1 : n - 1]]
    error = sum(abs(sum(line) + n - n * (n * n + 1) // 2) for line in lines)
    assert compiled_fitness(magic_square(n), x) == error


def test_a_users_draws_are_in_range_and_the_same_compiled_or_not():
    def mutation(x, rng):
        x[0], x[1] = rng.uniform(2, 3), rng.normal(5, 0.01) + 0.01 * rng.normal()
        x[2], x[3] = rng.choice([-1, 1]), rng.choice((0.5, 0.25)) + rng.uniform()
        x[4:] = rng.permutation(3)

    config = {"search": {"mutation_rate": 1, "survival": "generational", "elites": 0}, "seed": 1}
    config |= {"stop": {"generations": 1}, "population": 20, "migration": {"every": 1}}
    compiled, plain = (
        np.array(
            solve(Problem(Real(7, -9, 9), ones, mutation=mutation, compile=c), **config).population
        )
        for c in (True, False)
    )
    assert np.allclose(compiled, plain, rtol=1e-14)
    assert 2 <= plain[:, 0].min() < 2.2 < 2.8 < plain[:, 0].max() < 3
    assert 0.005 < plain[:, 1].std() < 0.03 and abs(plain[:, 1].mean() - 5) < 0.01
    assert set(plain[:, 2]) == {-1, 1}
    assert {tuple(x) for x in plain[:, 4:]} == set(itertools.permutations(range(3)))


_number = kernel(arrangements.number)
EVEN = st.builds(lambda n, copies: [*range(-2, n)] * copies, st.integers(0, 9), st.integers(1, 4))


@given(EVEN | st.lists(st.integers(-128, 127), min_size=1, max_size=20), SEEDS, st.integers(-9, 9))
def test_each_copy_of_an_item_is_numbered_by_its_place_among_the_sorted(items, seed, stranger):
    x = np.random.default_rng(seed).permutation(np.array(items, np.int8))
    rising, (numbers, counts) = np.sort(x), np.zeros((2, len(x)), np.int32)
    assert _number(x, rising, numbers, counts)
    assert numbers.tolist() == x.argsort(kind="stable").argsort().tolist()
    x[0] = stranger
    assert _number(x, rising, numbers, counts) == (sorted(x) == sorted(items))
