"""Islands with one search in a GPU's memory: their arrays, the launches, and what crosses over."""

from typing import Any

import numpy as np
from numba import cuda

from islands.compiling import Function
from islands.compiling.packing import map_leaves
from islands.core.errors import InputError, RunError
from islands.core.population import CURSOR, GENERATION, HITS, KEY, MADE, NUMBER, SENT, Individuals
from islands.evaluation.notices import why_not_compiled
from islands.gpu import breeding, kernels
from islands.gpu.compiler import SIMULATED, Kernel
from islands.gpu.kernels import EMIGRANTS, Arrivals, Summary
from islands.gpu.layout import WORD
from islands.gpu.program import Program
from islands.gpu.state import FAILED, LAST_GENERATION, LAST_HIT, THREADS, Progress, group_of
from islands.gpu.support import ADVICE, heap_bytes
from islands.island import Blueprint, SearchSpec
from islands.searches.diversity import SAMPLE
from islands.tasks import State

SUMMARY_THREADS, SUMMARY_BLOCKS = 32, 1056
TRANSFER_THREADS = 128
# They apply where threads need global memory of their own.
MOST_THREADS, MOST_THREAD_BYTES = 65_536, 2**30
HITS_KEPT = 16  # An island with this many pauses until the host has collected them.
SPARE_BYTES = 2**27  # These are left for the kernels' code, and for migrants on their way.


class DeviceIslands:
    """Compiled when made, and on the GPU from `open` on. Each island is one block of words."""

    def __init__(self, blueprint: Blueprint, spec: SearchSpec, numbers: list[int]) -> None:
        self._blueprint, self._numbers, self.size = blueprint, numbers, spec.population
        self.program = program = Program(blueprint.problem, spec)
        self._region, self._pattern = program.layout.island, program.search.arrays()
        self._all = np.arange(len(numbers))
        #: Every island's counters, as of the last launch that changed them.
        self.tally = np.zeros((len(numbers), FAILED + 1), np.int64)
        self._planned = self._plan()
        self._arrays: dict[str, Any] = {}
        self._generation: list[Function] = []  # These queue the launches that make one.
        self.kernels = self._compile()
        self._plan_threads()

    def _plan(self) -> dict[str, Any]:
        """Return the arrays that the GPU needs. Those that are broadcast take no memory here."""
        program, count, size = self.program, len(self._all), self.size
        blocks, bins = min(count, SUMMARY_BLOCKS), program.entropy.columns[1]
        return {
            "islands": np.broadcast_to(self._region.contents(), (count, self._region.words)),
            "constants": program.layout.constants.contents(),
            "progress": Progress(
                rules=_zeros(np.int64, count, 4),
                target=float(self._blueprint.target),
                verdicts=_zeros(np.uint8, count, size),
                found=self._groups(count, HITS_KEPT),
            ),
            "arenas": _zeros(np.int64, 1, 1),
            "heaps": _zeros(np.int64, 1, 4),
            "summary": Summary(
                outbox=self._groups(count, EMIGRANTS + min(size, self._blueprint.migrants)),
                emigrants=_zeros(np.int64, count),
                means=_zeros(float, count),
                entropies=_zeros(float, count, SUMMARY_THREADS),
                members=_zeros(np.int32, count, size),
            ),
            "counts": _zeros(np.int16, blocks, SUMMARY_THREADS, bins.max()),
            "symbols": _zeros(np.uint16, blocks, SUMMARY_THREADS, min(size, SAMPLE)),
        }

    def _groups(self, *shape: int) -> Individuals:
        row, scores = self._pattern["genomes"][0].view(self.program.word), self._pattern["scores"]
        genomes, scores = _zeros(row.dtype, *shape, len(row)), _zeros(float, *shape, len(scores[0]))
        return Individuals(genomes, scores, _zeros(np.int32, *shape))

    def _arguments(self, function: Function, arrays: dict[str, Any]) -> list[Any]:
        """A kernel's parameters are named after the arrays."""
        code = function.__code__
        return [arrays[name] for name in code.co_varnames[: code.co_argcount]]

    def _compile(self) -> dict[Function, Kernel]:
        program, like = self.program, self._planned | {"arrivals": self._arrivals([None])}
        like |= {"rows": self._all, "packed": self.tally, "inward": 0, "first": 0}

        def sample(leaf: Any) -> Any:
            return np.zeros((2,) * leaf.ndim, leaf.dtype) if isinstance(leaf, np.ndarray) else leaf

        def compiled(function: Function) -> Kernel:
            return program.kernel(function, *self._arguments(function, map_leaves(sample, like)))

        try:
            made = {program.searching: compiled(program.searching)}
        except Exception as error:  # Numba fails on foreign code in many ways.
            if not program.theirs or isinstance(error, cuda.cudadrv.driver.CudaAPIError):
                raise
            without = ", set search.local_search false" * ("local search" in program.theirs)
            raise InputError(
                f"the {' or '.join(program.theirs)} cannot be compiled for a GPU: "
                f"{why_not_compiled(error)}. Write that part as a loop over numbers and arrays"
                f"{without}, or {ADVICE}"
            ) from None
        others = kernels.transfer, kernels.welcome, kernels.summarise
        others += () if program.sequential else (kernels.settle,)  # type: ignore[assignment]
        return made | {function: compiled(function) for function in others}

    def _plan_threads(self) -> None:
        """Where each thread needs much memory, a launch has fewer, and there are more launches."""
        program, count = self.program, len(self._all)
        threads = jobs = count * (program.lanes if program.sequential else self.size)
        arena = program.arena_words if program.arena is breeding.in_global_memory else 0
        # A few words more, so that the heaps do not all start in one set of the cache.
        heap = heap_bytes(self._blueprint.problem) // WORD + 20
        heap *= self.kernels[program.searching].allocates
        if arena or heap:
            threads = min(threads, MOST_THREADS, 1 + MOST_THREAD_BYTES // ((arena + heap) * WORD))
        searching = -(-threads // THREADS)
        self._firsts = range(0, jobs, searching * THREADS)
        for name, words in ("arenas", arena), ("heaps", heap):
            if words:
                self._planned[name] = _zeros(np.int64, searching * THREADS, words)
        #: The blocks and the threads in each, by kernel.
        self.grids: dict[Function, tuple[int, int]] = {
            program.searching: (searching, THREADS),
            kernels.settle: (count, program.settle_threads),
            kernels.welcome: (-(-count // THREADS), THREADS),
            kernels.summarise: (min(count, SUMMARY_BLOCKS), SUMMARY_THREADS),
            kernels.transfer: (count, TRANSFER_THREADS),
        }

    def needed_bytes(self) -> int:
        sizes = [self._planned["islands"].nbytes]  # This one is for `transfer`.
        map_leaves(lambda leaf: sizes.append(getattr(leaf, "nbytes", 0)), self._planned)
        return sum(sizes)

    def open(self, states: list[State] | None) -> None:
        """Make the arrays on the GPU, for new islands or for those of a checkpoint."""
        blocks = self._planned["islands"].copy()
        blocks[:, NUMBER] = self._numbers
        blocks[:, KEY] = [self._blueprint.key_of(number) for number in self._numbers]
        for name, array in self._views(blocks).items() if states else ():
            if any(name not in s or s[name].shape != array.shape[1:] for s in states or ()):
                raise InputError("the checkpoint does not fit the config's population or search")
            array[...] = [state[name] for state in states or ()]
        # This is what `take_back` does.
        blocks[:, SENT] = np.minimum(blocks[:, SENT], blocks[:, CURSOR])
        self.tally = blocks[:, : FAILED + 1].copy()
        unset = {name: self._planned[name] for name in ("arenas", "heaps")}  # Threads clear these.
        self._arrays = _upload(self._planned | {"islands": blocks} | dict.fromkeys(unset))
        self._arrays |= {name: cuda.device_array(a.shape, a.dtype) for name, a in unset.items()}
        self._generation = [self._launcher(self.program.searching, first=n) for n in self._firsts]
        self._generation += [] if self.program.sequential else [self._launcher(kernels.settle)]

    def close(self) -> None:
        self._arrays, self._generation = {}, []

    def _launcher(self, function: Function, blocks: int | None = None, **more: Any) -> Function:
        usual, threads = self.grids[function]
        arguments = self._arguments(function, self._arrays | more)
        return self.kernels[function].launcher(blocks or usual, threads, *arguments)

    def _launch(self, function: Function, blocks: int | None = None, **more: Any) -> None:
        self._launcher(function, blocks, **more)()

    def _read(self, rows: np.ndarray, words: int) -> np.ndarray:
        """Return the first words of these islands' blocks."""
        packed = cuda.device_array((len(rows), words), np.int64)
        self._launch(kernels.transfer, len(rows), rows=_upload(rows), packed=packed, inward=0)
        return packed.copy_to_host()

    def _views(self, blocks: np.ndarray, names: Any = None) -> State:
        """Return what `Search.arrays` does, with a row per island."""
        return {
            name: self._region.view(blocks, self._pattern[name]) for name in names or self._pattern
        }

    def restart(self, given: dict[int, np.ndarray | None]) -> None:
        """Bring these islands to the host, where the search's own `restart` sees to each."""
        rows = np.array(list(given))
        blocks = self._read(rows, self._region.words)
        pairs = list(zip(self._pattern.values(), self._views(blocks).values(), strict=True))
        for i, individuals in enumerate(given.values()):
            for array, views in pairs:
                array[...] = views[i]
            self.program.search.restart(individuals)
            for array, views in pairs:
                views[i] = array
        self._launch(
            kernels.transfer, len(rows), **_upload({"rows": rows, "packed": blocks}), inward=1
        )
        self.tally[rows] = blocks[:, : FAILED + 1]

    def admit(self, migrants: list[Individuals | None]) -> list[np.ndarray]:
        """Offer each island its migrants. Return which were accepted."""
        arrivals = self._arrivals(migrants)
        uploaded = _upload(arrivals)
        self._launch(kernels.welcome, arrivals=uploaded)
        self.tally = self._read(self._all, FAILED + 1)
        return np.split(uploaded.accepted.copy_to_host(), arrivals.edges[1:])[:-1]

    def _arrivals(self, migrants: list[Individuals | None]) -> Arrivals:
        # A last row that nobody reads, so that no array is empty.
        groups = [
            *(group for group in migrants if group is not None),
            self.program.search.take([0]),
        ]
        everyone = Individuals.join(groups)
        everyone = everyone._replace(genomes=everyone.genomes.view(self.program.word))
        edges = np.cumsum([0, *(0 if group is None else len(group.origins) for group in migrants)])
        return Arrivals(everyone, edges, np.zeros(len(everyone.origins), bool))

    def run(self, limits: np.ndarray, generations: int) -> dict[int, Individuals]:
        """Queue generations and wait for them. Return, by island, those who met the target.

        `limits` has a row per island: its last generation, evaluation and hit.
        """
        program, progress, before = self.program, self._arrays["progress"], self.tally[:, HITS]
        rules = np.column_stack([limits, before])
        rules[:, LAST_HIT] = np.minimum(rules[:, LAST_HIT], before + HITS_KEPT)
        last = self.tally[:, GENERATION] + generations
        rules[:, LAST_GENERATION] = np.minimum(rules[:, LAST_GENERATION], last)
        progress.rules.copy_to_device(np.ascontiguousarray(rules))
        # A chain goes through all its generations in one launch.
        for launch in self._generation * (1 if program.sequential else generations):
            launch()
        self.tally = self._read(self._all, FAILED + 1)
        hits = self.tally[:, HITS] - before
        if not hits.any():
            return {}
        found = self._individuals(progress.found)
        return {i: group_of(found, (i, np.arange(hits[i]))) for i in np.flatnonzero(hits).tolist()}

    def summarise(self) -> tuple[Individuals, np.ndarray, np.ndarray, np.ndarray]:
        """Return each island's outbox, count of emigrants, mean cost and summed entropy."""
        self._launch(kernels.summarise)
        outbox, *figures, _ = self._arrays["summary"]
        emigrants, means, entropies = (array.copy_to_host() for array in figures)
        return self._individuals(outbox), emigrants, means, entropies.sum(axis=1)

    def members(self) -> Individuals:
        """Return every island's members as of `summarise`, best first; any beyond them are junk."""
        slots = self._arrays["summary"].members.copy_to_host()
        blocks = self._read(self._all, self.program.individuals_words)
        everyone = Individuals(**self._views(blocks, Individuals._fields))
        return group_of(everyone, (self._all[:, None], slots))

    def save(self) -> State:
        """Return what `Search.arrays` does, with a row per island."""
        blocks = self._arrays["islands"].copy_to_host()
        if not self.program.sequential:
            blocks[:, MADE] = blocks[:, SENT] = blocks[:, CURSOR]  # Later children are made again.
        return self._views(blocks)

    def _individuals(self, arrays: Any) -> Individuals:
        words, scores, origins = (array.copy_to_host() for array in arrays)
        return Individuals(words.view(self._pattern["genomes"].dtype), scores, origins)


def _zeros(dtype: Any, *shape: int) -> np.ndarray:
    return np.broadcast_to(np.zeros((), dtype), shape)


def _upload(data: Any) -> Any:
    def upload(leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray)
        return cuda.to_device(np.require(leaf, requirements=["C", "W"])) if is_array else leaf

    return map_leaves(upload, data)


def require_memory(groups: list[DeviceIslands]) -> None:
    free_unused_memory()
    needed = SPARE_BYTES + sum(group.needed_bytes() for group in groups)
    if needed > (free := cuda.current_context().get_memory_info().free):
        raise RunError(
            f"{sum(len(group.tally) for group in groups):,} islands need {needed / 1e9:,.2f} GB on "
            f"the GPU, which has {free / 1e9:,.2f} GB free; make them fewer or smaller"
        )


def free_unused_memory() -> None:
    """numba-cuda puts off freeing until a fifth of the GPU's memory is waiting for it."""
    if not SIMULATED:
        context = cuda.current_context()
        context.memory_manager.deallocations.clear()
        context.deallocations.clear()
