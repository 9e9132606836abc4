"""One search as a GPU runs it: the layout of its arrays, and its kernels."""

import functools
from typing import Any

import numpy as np

from islands.compiling import Function, Hook, frozen
from islands.core.population import Individuals
from islands.gpu import breeding, compiler, kernels
from islands.gpu.compiler import Kernel, rebound
from islands.gpu.hooks import Bound, GpuHooks, word_for
from islands.gpu.layout import WORD, Group, Layout, Region, interpreted
from islands.gpu.state import THREADS
from islands.island import SearchSpec
from islands.operators import survival
from islands.problem import Problem
from islands.searches import search_named
from islands.searches.diversity import C_LOG_C, Entropy
from islands.searches.stepwise import Stepwise

# What a block can declare, less what sm_90 reserves and the addresses of the heaps.
SHARED_BYTES = 48 * 1024 - 1024 - THREADS * WORD
# The driver sets local memory aside for every thread that the GPU can hold, so it must be small.
LOCAL_BYTES = 16 * 1024
CHAIN_THREADS = THREADS  # They wait for each other, so they must be a whole block.
SETTLE_THREADS = 256  # An island has this many, where they share the work.
SETTLE_REGISTERS = 64  # With this many, a multiprocessor settles four islands at once.


class Program:
    def __init__(self, problem: Problem, spec: SearchSpec) -> None:
        hooks, kind = GpuHooks(problem), search_named(spec.settings.type)
        search = kind(spec.settings, hooks, spec.population, 0, 0)
        assert isinstance(search, Stepwise)
        search.restart()  # New islands are copies of it, so they need no restart of their own.
        population, plan, evaluator = search.population, search._plan, search._evaluator
        #: The pattern of every island. Its steps never run here, but it can restart.
        self.search, self.theirs = search, list(dict.fromkeys(hooks.theirs))
        self.entropy, self.word = Entropy(problem.genome), word_for(search.genomes[0])
        #: Whether each child depends on the one before, so that an island is a chain.
        self.sequential = bool(plan.learn.address or plan.begin.address)
        #: A chain has a block of threads, or just one if it can score only one child at a time.
        self.lanes = CHAIN_THREADS if self.sequential and plan.ahead > 1 else 1

        # What the host often reads comes first: the tally, FAILED, and then the individuals.
        arrays, self._steps = search.arrays(), compiler.Steps()
        individuals = [arrays[name] for name in Individuals._fields]
        island = Region([search.tally, np.zeros(1, np.int64), *individuals])
        self.individuals_words = island.words
        for array in sorted(arrays.values(), key=lambda array: -array.nbytes):
            # An array comes before its views.
            island.place(array)
        local = Region([hooks.rng.state, search.parents])
        assert local.words == breeding.LOCAL_WORDS
        words: dict[int, np.ndarray] = {id(population.raw): search.genomes.view(self.word)}
        self.layout = layout = Layout(island, local, words, self._steps)

        survive, together = plan.survive, plan.survive.address.step is survival.keep_best
        if together:
            survive = Hook(Bound(kernels.keep_best_together, survive.address.arguments))
        self.settle_threads = SETTLE_THREADS if together else 1
        genes, bins, direct = self.entropy.columns
        entropy = self.entropy.bounds, (frozen(genes), frozen(bins), direct), frozen(C_LOG_C)
        # These come before the problem's data, so that other problems can reuse their kernels.
        self.parts: dict[Function, Group] = {
            kernels.summarise: layout.describe((population, search.genomes, *entropy)),
            kernels.welcome: layout.describe((population, search._welcome)),
            kernels.settle: layout.describe((population, survive, plan.brood)),
        }
        layout.set_apart(plan.improve)  # A table of swaps relies on its padding staying 0.
        self.searching = breeding.chains if self.sequential else breeding.breed
        self.parts[self.searching] = layout.describe(breeding.Parts(population, plan, evaluator))

        # It is odd, so that neighbours use different banks.
        self.arena_words = layout.arena_words | 1
        self.arena = _place_for(self.arena_words * WORD)
        self._choose = kernels.choose_together if together else kernels.choose_alone

    def kernel(self, function: Function, *arguments: Any) -> Kernel:
        """Compile one of the kernels for arguments like these, or load it."""
        parts, registers = self.parts.get(function), None
        names: dict[str, Any] = {"open_parts": _opener(parts)}
        about = repr(parts)
        if function is kernels.settle:
            names["choose"] = self._choose
            registers = SETTLE_REGISTERS if self._choose is kernels.choose_together else None
        elif function is self.searching:
            names["own_arena"] = rebound(self.arena, ARENA_WORDS=self.arena_words)
            names["LANES"] = self.lanes
            about += f"{self.arena.__name__} {THREADS} {self.arena_words} {self.lanes}"
        stored = self._steps.exact or function is not self.searching
        return Kernel(function, arguments, names, about, stored, registers)


def _place_for(arena_bytes: int) -> Function:
    if THREADS * arena_bytes <= SHARED_BYTES:
        return breeding.in_shared_memory
    return breeding.in_local_memory if arena_bytes <= LOCAL_BYTES else breeding.in_global_memory


def _opener(parts: Any) -> Any:
    if compiler.SIMULATED:
        return functools.partial(interpreted, parts)
    from islands.gpu import placed

    return placed.opener(parts)
