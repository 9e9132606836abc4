"""Turns operators into hooks on one island's arrays, and explains a failure in a user's."""

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.compiling import UNCOMPILED, Function, Hook, call, integers_taken, succeeds
from islands.compiling.packing import Scratch, as_words, map_leaves, pack, with_scratch
from islands.compiling.source import is_built_in
from islands.core.errors import FitnessError, InputError
from islands.core.rng import Rng
from islands.evaluation import measures, user_code
from islands.evaluation.notices import SKIP_ADVICE, account_of, subject_of, why_not_compiled
from islands.operators import Operator
from islands.problem import CONSTRAINTS, Problem

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler
    from islands.evaluation.recorder import Recorder

# An interpreted step is called by Numba's convention: result, exception, then the arguments.
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 5)
_FAILED = -3  # This is Numba's code for StopIteration, which needs no exception data.

#: Wraps an operator's function as a step `(a, b, c, arrays, data)`.
Adapter = Callable[[Function], Function]


class HookBuilder:
    """One per worker. Its islands take turns, so they share its generator and scratch space.

    Unless it `falls_back`, a failure in a user's compiled code is raised as it is. Without a
    compiler, a hook's address is a Python function.
    """

    def __init__(
        self, problem: Problem, compiler: "Compiler | None", falls_back: bool = True
    ) -> None:
        self.problem = problem
        #: What stands in for the fitness in the generation loop, if anything does.
        self.recorder: Recorder | None = None
        self.rng = Rng(with_scratch(Scratch(1, np.uint64)))
        #: Why each function that could not be compiled is interpreted instead.
        self.not_compiled: dict[str, str] = {}
        self._compiler = None if UNCOMPILED else compiler
        self._shared: dict[str, Any] = {}
        self._alive: list[Any] = []  # Hooks point into these.
        self._falls_back = falls_back
        self._failure: BaseException | None = None  # Compiled code cannot pass an exception on.

    def bind(self, step: Function, *arguments: Any, role: str = "") -> Hook:
        """Return the hook that runs `step` on `call`'s integers and then on `arguments`."""
        if not self._compiler:
            taken = integers_taken(step, len(arguments))
            return Hook(lambda *integers: step(*integers[:taken], *arguments))
        arguments = as_words(arguments)
        packed = pack(arguments)
        self._alive.append((arguments, packed))
        return Hook(self._compiler.address(step, arguments, role), packed.ctypes.data)

    def close(self) -> None:
        """Free its hooks' arrays now, which a cycle would keep. No hook may run after this."""
        self._alive.clear()

    def shared(self, name: str, make: Callable[[], Any]) -> Any:
        """Return what this worker's islands share under `name`, making it the first time."""
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]

    def private(self, name: str, data: Any) -> Any:
        """Return `data` with this worker's arrays in place of its `Scratch`."""
        return self.shared(name, lambda: with_scratch(data))

    def own(self, role: str) -> Operator | None:
        """Return the problem's function for a role, if it has one."""
        function = getattr(self.problem, role)
        return None if function is None else Operator(function, self.problem.data)

    def improver(self, setting: Any) -> Operator | None:
        """Return the problem's local search, given the config's `search.local_search`."""
        local_search = self.problem.local_search
        if hasattr(local_search, "improver") and setting:
            return local_search.improver(self.problem, setting)
        return self.own("local_search") if setting else None

    def edit(self, role: str, operator: Operator | None, genomes: np.ndarray) -> Hook:
        """Return a hook `(slot)` that edits a genome in place."""
        return self._hook(role, operator, _editing, (genomes, self.rng))

    def crossover(self, operator: Operator | None, genomes: np.ndarray) -> Hook:
        """Return a hook `(first, second, child)`."""
        return self._hook("crossover", operator, _crossing, (genomes, self.rng))

    def measure(
        self, role: str, genomes: np.ndarray, scores: np.ndarray, queue: np.ndarray
    ) -> Hook:
        """Return a hook `(slot, count)` that scores a slot, or a batch of `count` in `queue`.

        The fitness must come first. The hook for "constraint" runs the equalities too.
        """
        problem, whole = self.problem, Hook()
        for part in [role] if role == "fitness" else CONSTRAINTS:
            arrays = measures.Scoring.of(problem, part, genomes, scores, queue)
            for function in problem.functions(part):
                if is_built_in(function):
                    adapter = compiled = measures.value if part == "fitness" else measures.amount
                else:
                    adapter, compiled = (
                        measures.adapter_for(problem, part, c) for c in (False, True)
                    )
                hook = self._hook(part, Operator(function, problem.data), adapter, arrays, compiled)
                whole = self.bind(_both, whole, hook) if whole.address else hook
        return whole

    def _hook(
        self,
        role: str,
        operator: Operator | None,
        adapter: Adapter,
        arrays: Any,
        if_compiled: Adapter | None = None,
    ) -> Hook:
        if operator is None:
            return Hook()
        function, data = operator
        name = f"{role} {map_leaves(_outline, data)}"
        if is_built_in(function):
            return self.bind(
                adapter(function), arrays, self.private(name, () if data is None else data)
            )
        extra = () if data is None else (data,)
        wrapped, own = user_code.interpreted(role, function, extra, self.problem)
        step, own = adapter(wrapped), self.private(name, own)

        def interpreted(a: int, b: int, c: int) -> None:
            try:
                step(a, b, c, arrays, own)
            except BaseException as error:  # A call of sys.exit is caught too.
                subject = subject_of(self.problem, arrays[0][a])
                what = f"the {role.replace('_', ' ')} failed on {subject}"
                advice = f"\n{SKIP_ADVICE}" * (role in user_code.MEASURES)
                raise FitnessError(f"{what}\n{account_of(error)}{advice}") from None

        plain = self.callback(interpreted)
        batch = self.problem.batch and role in user_code.MEASURES
        if (
            not self._compiler
            or self.problem.compile is False
            or batch
            or role in self.not_compiled
        ):
            return plain
        problem = self.problem
        try:
            wrapped, data = user_code.compilable(
                role, function, extra, problem.genome, problem.constrained, problem.objective_count
            )
            data = self.private(f"compiled {name}", data)
            compiled = self.bind((if_compiled or adapter)(wrapped), arrays, data, role=role)
        except Exception as error:  # Numba fails on foreign code in many ways.
            reason = self.not_compiled[role] = why_not_compiled(error)
            if self.problem.compile:
                raise InputError(f"the {role} cannot be compiled: {reason}") from None
            return plain
        return self.bind(_either, compiled, plain, self.rng) if self._falls_back else compiled

    def callback(self, step: Function) -> Hook:
        """Return the hook that runs a Python function of three integers."""
        if not self._compiler:
            return Hook(step)

        def run(_result: int, _exception: int, a: int, b: int, c: int) -> int:
            try:
                step(a, b, c)
            except BaseException as error:
                self._failure = error
                return _FAILED
            return 0

        callback = _CALLBACK(run)
        self._alive.append(callback)
        # Not `ctypes.cast`, which would make the callback refer to itself.
        return Hook(ctypes.c_void_p.from_address(ctypes.addressof(callback)).value or 0)

    def explain(self, error: BaseException) -> BaseException:
        """Return what a Python step raised, if that is behind an error from compiled code."""
        cause, self._failure = self._failure, None
        return cause or error


def _either(a: int, b: int, c: int, compiled: Hook, plain: Hook, rng: Rng) -> None:
    """Where compiled code fails, Python makes the same call, and its answer or its error counts."""
    state = rng.state[0]
    if not succeeds(compiled, a, b, c):
        rng.state[0] = state
        call(plain, a, b, c)


def _both(a: int, b: int, first: Hook, second: Hook) -> None:
    call(first, a, b)
    call(second, a, b)


def _outline(leaf: Any) -> object:
    """Tell apart the data of islands whose settings differ, without reading any array."""
    return leaf if isinstance(leaf, Scratch | int | float) else id(leaf)


def _editing(edit: Function) -> Function:
    def step(slot: int, _b: int, _c: int, arrays: Any, data: Any) -> None:
        genomes, rng = arrays
        edit(genomes[slot], rng, data)

    return step


def _crossing(cross: Function) -> Function:
    def step(first: int, second: int, child: int, arrays: Any, data: Any) -> None:
        genomes, rng = arrays
        cross(genomes[first], genomes[second], genomes[child], rng, data)

    return step
