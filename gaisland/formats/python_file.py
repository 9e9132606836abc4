"""A problem defined in the user's own Python file."""

import importlib.util
import sys
import traceback
from pathlib import Path

from islands.core.errors import InputError
from islands.problem import Problem


def read_problem(file: Path, name: str = "problem") -> Problem:
    """Run `file`, and return its `name`: a Problem, or a function that returns one."""
    spec = importlib.util.spec_from_file_location(f"problem_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise InputError(f"file: {file} should be a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        # It may import its siblings. They come last, so that they hide nothing.
        sys.path.append(str(file.parent))
    try:
        # Compiled here, since cached bytecode misses an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        found = vars(module).get(name)
        problem = found() if callable(found) else found
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        where = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"file: {where}: {type(error).__name__}: {error}") from None
    if not isinstance(problem, Problem):
        there = [key for key, value in vars(module).items() if isinstance(value, Problem)]
        hint = f"did you mean {there[0]}?" if there else "define one with gaisland.Problem(...)"
        raise InputError(f"name: {name} in {file.name} is not a Problem; {hint}")
    return problem
