"""The built-in types of problem, and all that the rest of gaisland needs to know of each."""

import inspect
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_type_hints

from pydantic import create_model

from gaisland.config.messages import one_of, prefixed, validated
from islands.compiling.source import is_built_in
from islands.core.errors import InputError
from islands.core.settings import Settings
from islands.problem import Problem
from migration.store import files

if TYPE_CHECKING:
    from gaisland.results import Result


class ProblemType(NamedTuple):
    """Functions are named by where they are, so that only the one in use is imported."""

    build: str  # It returns the Problem, and its parameters are the keys of the config's section.
    draw: str = ""  # It returns a solution as text, or None to have its genes listed.
    plots: tuple[str, ...] = ()  # These kinds of plot show a solution.
    # Each is a name, and what turns a Result into its bytes.
    files: tuple[tuple[str, str], ...] = ()
    remarks: str = ""  # It returns lines to print under the solution of a Result.
    symmetric: bool = False  # It is set if one solution has many genomes, as a tour has.


_BOARD = "islands.problems.queens:draw", ("board", "attacks", "heatmap")
PROBLEMS = {
    "queens": ProblemType("islands.problems.queens:queens", *_BOARD),
    "magic_square": ProblemType(
        "gaisland.formats.assignments:read_magic_square",
        "islands.problems.magic_square:draw",
        ("square",),
    ),
    "weighted_queens": ProblemType("gaisland.formats.assignments:read_weighted_queens", *_BOARD),
    "qap": ProblemType("gaisland.formats.assignments:read_qap"),
    "trap": ProblemType("islands.problems.trap:trap"),
    "tsp": ProblemType(
        "gaisland.formats.tours:read_tsp",
        plots=("tour",),
        files=(
            ("best.tour", "gaisland.formats.routes:tour_file"),
            ("route.csv", "gaisland.formats.routes:route_file"),
        ),
        remarks="gaisland.formats.routes:remarks",
        symmetric=True,
    ),
    "python": ProblemType("gaisland.formats.python_file:read_problem"),
}
OWN = "python"


def type_of(problem: Problem) -> str:
    """A name alone proves nothing, since users choose theirs."""
    return problem.name if problem.name in PROBLEMS and is_built_in(problem.fitness) else OWN


def result_files(result: "Result") -> dict[str, bytes]:
    """Return, by name, the files that a problem of this type adds to its run folder."""
    if result.problem.several:
        return {files.FRONT: result.front_csv()}
    makers = PROBLEMS[type_of(result.problem)].files if result.solution is not None else ()
    return {name: pkgutil.resolve_name(make)(result) for name, make in makers}


def remarks(result: "Result") -> list[str]:
    """Return what a problem of this type has to say about a solution."""
    remark = PROBLEMS[type_of(result.problem)].remarks
    return pkgutil.resolve_name(remark)(result) if remark else []


def drawing(kind: str, solution: Any) -> str | None:
    """Return a solution as a problem of this type draws it, if it does."""
    draw = PROBLEMS[kind].draw
    return pkgutil.resolve_name(draw)(solution) if draw else None


def build(section: Any, folder: Path) -> tuple[Problem, dict[str, Any]]:
    """Return the problem, and its section with defaults filled in and paths made absolute."""
    if not isinstance(section, dict) or "type" not in section:
        raise InputError("problem: needs a type, as in problem: {type: queens, size: 100}")
    keys = dict(section)
    kind = one_of("problem.type", keys.pop("type"), PROBLEMS)
    builder = pkgutil.resolve_name(PROBLEMS[kind].build)
    hints = get_type_hints(builder, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(builder).parameters.items()
    }
    model = create_model(kind, __base__=Settings, **fields)
    arguments = dict(validated(model, keys, "problem"))
    for name, value in arguments.items():
        if isinstance(value, Path):
            arguments[name] = file = Path(os.path.realpath(folder / os.path.expanduser(value)))
            if not os.path.isfile(file):
                raise InputError(f"problem.{name}: there is no file {file}")
    with prefixed("problem", keys=fields):
        problem = builder(**arguments)
    return problem, {"type": kind, **model(**arguments).model_dump(mode="json")}
