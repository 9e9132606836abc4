"""What users are told about their own code: why it is not compiled, and how it failed."""

import linecache
import os
import re
import traceback
from pathlib import Path

import numpy as np

from islands.core.errors import InputError
from islands.core.rng import METHODS
from islands.problem import Problem

SKIP_ADVICE = "To count such a call as failed and go on, set evaluation.on_error to skip."
WRITES = "it writes to x or to its data"
#: Patterns in Numba's messages, and what each means for the user. The first that matches counts.
_MEANINGS = {
    # These messages are our own.
    r"(?m)^\s*((?:it|its|the options|an index|a mask|a number|a power) .*)": r"\1",
    r"NumPyRandom|RandomState|BitGenerator": "it uses a NumPy Generator",
    r"modify readonly array|setitem\(readonly|'NoneType' object has no attribute 'args'": WRITES,
    r"yield in a closure": "it has a generator expression; put that in square brackets",
    r"unsupported opcode \(IMPORT": "it has an import; move that to the top of the file",
    r"unsupported opcode \(STORE_GLOBAL": "it assigns to a global variable",
    r"DICT_MERGE|\*\*kwargs": "it calls a function with **; name each argument",
    r"(?i)unsupported (opcode|bytecode)": "it has syntax that cannot be compiled",
    r"(?:reflected )?(list|set)\b.* variable '(\w+)' in globals": (
        r"it uses the global \1 \2; pass that in data, or make it an array"
    ),
    r"global name '(\w+)'.*<class '(dict|list|set)'>": (
        r"it uses the global \2 \1; pass that in data, or make it an array"
    ),
    r"global name '(\w+)'": r"it uses \1, which cannot be compiled",
    r"name '(\w+)' is not defined": r"it uses \1, which is not defined",
    r"unsupported NumPy function '([\w.]+)'": r"it uses \1, which cannot be compiled",
    r"attribute '(\w+)' of type Module\(<module '([\w.]+)'": (
        r"it uses \2.\1, which cannot be compiled"
    ),
    r"Unknown attribute '(\w+)'": r"it uses .\1 on a value where that cannot be compiled",
    r"Cannot unify .* for '([A-Za-z_]\w*)": r"its variable \1 holds values of different types",
    r"unify return type": "it returns values of different types",
    r"Cannot infer the type of variable '([A-Za-z_]\w*)": r"the type of its variable \1 is unclear",
    r"array.astype|Function\(<class '(int|float|bool)'>\)[,)]": (
        "it has a dtype that cannot be compiled; write np.int64, np.float64 or np.bool_"
    ),
    r"gen_sum_axis": "it sums along an axis",
    r">>> (static_)?[gs]etitem\(": "it has a kind of index that cannot be compiled",
    r"Function\(<built-in function (i?(add|sub|mul|\w+div|mod|pow|matmul)|eq|ne|[lg][te])>": (
        "it applies an operator to values for which that cannot be compiled"
    ),
    r"Function\(<(?:built-in function |function |class '|ufunc ')(\w+)": (
        r"it calls \1 in a way that cannot be compiled"
    ),
}


def why_not_compiled(error: Exception) -> str:
    """Say in the user's terms what kept their code from compiling, and on which of their lines."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    # Numba quotes the source, and tells what failed within its own functions.
    message = re.sub(r'(?m)^File ".*\n(.+\n?)*|There are \d+ candidate(?s:.*)', "", text)
    matches = ((re.search(pattern, message), meaning) for pattern, meaning in _MEANINGS.items())
    meanings = (match.expand(meaning) for match, meaning in matches if match)
    reason = next(meanings, "it has code that cannot be compiled")
    for file, line in re.findall(r'File "([^"]*)", line (\d+)', text):  # The innermost comes first.
        if not _is_ours(file) and "numba" not in Path(file).parts:
            source = linecache.getline(file, int(line)).strip()
            return f"{reason} ({Path(file).name}, line {line}{f': {source:.80}' * bool(source)})"
    return reason


def subject_of(problem: Problem, genes: np.ndarray) -> str:
    """Name the genome of a call, with every digit, so that the call can be made again."""
    shown = problem.genome.decode(genes)
    text = shown.tolist() if isinstance(shown, np.ndarray) and len(shown) <= 1000 else shown
    return f"{'a batch that starts with ' * problem.batch}genome {text}"


def account_of(error: BaseException) -> str:
    """Return an error's traceback within the user's code, with a remedy if one is known."""
    if isinstance(error, InputError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_ours(frame.filename)]
    text = "".join(report.format()).rstrip()
    if "read-only" in text:
        text += "\nx and data are read-only: work on a copy, or change x in repair="
    if re.search(r"'Rng' object|\bRng\.\w+\(\)", text):
        methods = ", ".join(METHODS)
        text += f"\nrng is not NumPy's: it has {methods}, with positional arguments, no size"
    return text


def _is_ours(file: str) -> bool:
    return Path(__file__).parents[1] in Path(os.path.abspath(file)).parents
