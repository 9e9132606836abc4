"""Whether a run can be on a GPU. If it cannot, it stops: it never falls back to the CPU."""

import importlib.util

from islands.core.errors import InputError, RunError
from islands.evaluation.global_random import may_draw
from islands.island import Blueprint
from islands.problem import Problem
from islands.searches import AUTO
from islands.searches.de import is_linear

ADVICE = "run without use_gpu"
#: These allocate nothing, and keep no logic outside their steps but `restart`.
SEARCHES = ("ga", "de", "annealing", "memetic")


def heap_bytes(problem: Problem) -> int:
    """Return the room that a thread has for the arrays that users' code holds at one time."""
    return max(16 * 1024, 8 * problem.genome.size * problem.genome.wide.itemsize)


def can_run(search: str, problem: Problem) -> bool:
    return search in SEARCHES and (search != "de" or is_linear(problem.genome))


def require_scorable(problem: Problem, isolated: bool) -> None:
    """Refuse a fitness that a GPU cannot call. It is `isolated` if calls may time out or fail."""
    refused = {
        "a batch fitness": problem.batch,
        "a noisy fitness, or one that draws random numbers": problem.noisy or may_draw(problem),
        "evaluation.timeout or on_error: skip": isolated,
    }
    for what, applies in refused.items():
        if applies:
            raise InputError(f"a run on a GPU cannot have {what}; {ADVICE}")


def require_searches(blueprint: Blueprint, search: str) -> None:
    """Refuse the searches that a GPU cannot run. `search` is the config's own type."""
    for settings, _ in blueprint.searches:
        if not can_run(settings.type, blueprint.problem):
            what = "takes only a Real genome without log" if settings.type == "de" else "cannot run"
            raise InputError(
                f"search.type: {settings.type} {what} on a GPU; use auto or ga, or {ADVICE}"
            )
    if search == AUTO and len(blueprint.searches) > 1:
        raise InputError(
            "search.per_island: on a GPU, auto cannot hand islands from one search to another; "
            f"list the searches without type: auto, or {ADVICE}"
        )


def require_compiled(interpreted: dict[str, str]) -> None:
    """Refuse the functions that a `CompileCheck` left to Python, other than a local search."""
    roles = [role for role in interpreted if role != "local_search"]
    if roles:
        role = max(roles, key=lambda role: bool(interpreted[role]))
        reason = interpreted[role] or "compile is false"
        raise InputError(f"the {role} runs only as plain Python ({reason}), so not on a GPU")


def require_gpus(count: int) -> None:
    """Raise a RunError unless this machine has the software and `count` GPUs."""
    extra = 'install the gpu extra: pip install "gaisland[gpu]"'
    if importlib.util.find_spec("numba_cuda") is None:
        raise RunError(f"use_gpu needs numba-cuda; {extra}")
    try:
        from numba import cuda
    except ImportError as error:  # NVIDIA's packages must be of versions that suit each other.
        raise RunError(f"use_gpu cannot load numba-cuda: {error}") from None

    if not cuda.is_available():
        if cause := cuda.cuda_error():
            cause = cause.strip().splitlines()[0]
            raise RunError(f"use_gpu needs an NVIDIA GPU and its driver, and found none: {cause}")
        raise RunError(f"use_gpu needs CUDA's compiler library, NVVM; {extra}")
    if len(cuda.gpus) < count:
        raise RunError(f"{count} workers need a GPU each, and this machine has {len(cuda.gpus)}")
