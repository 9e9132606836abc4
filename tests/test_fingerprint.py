"""A problem's digest changes when the problem does, and at no other time."""

import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

import gaisland
from gaisland import Problem, Real
from gaisland.fingerprint import fingerprint

SQUARE = np.arange(25).reshape(5, 5)
#: A problem, and its digest in formats 1 and 2. If one changes, users' saved runs stop resuming.
SAVED = [
    (gaisland.queens(8), "e65de8fdd91ef60d53e17fd107353221", "208f1c72b220"),
    (gaisland.magic_square(4), "e370a4ee77a1bcaca970cac7aa22e2dd", "5946701f3b15"),
    (gaisland.qap(SQUARE, SQUARE.T), "b86cb363e48c41459ccb96d362815423", "5bae6bbd6d81"),
    (gaisland.tsp(SQUARE[:, :2] ** 2), "c59139cf974fb5e1bed6b901fed3314c", "32ae21f394c2"),
    (
        Problem(Real(2, 0, [1, 2]), np.dot, np.ones(2), maximize=True),
        "1aa0430e6804025968bc4d0a38702053",
        "f99b716e8a10",
    ),
]
PRELUDE = """
import collections, dataclasses, datetime, decimal, enum, functools, logging, os, threading, types
import gaisland, numba, numpy as np, pandas
"""
END = "\nproblem = gaisland.Problem(gaisland.Binary(6), lambda x: get() + x.sum())"
#: Sources that define `get`, with a number to be put for each "?".
EDITS = {
    "global": "W = ?\nget = lambda: W",
    "class attribute": "class C:\n w = ?\nget = lambda: C.w",
    "static method": "class C:\n @staticmethod\n def w(): return ?\nget = lambda: C.w()",
    "property": "class C:\n w = property(lambda self: ?)\nc = C()\nget = lambda: c.w",
    "inherited": "class B:\n def w(self): return ?\nclass C(B): pass\nget = C().w",
    "slots": "@dataclasses.dataclass(slots=True)\nclass C:\n w: int\nc = C(?)\nget = lambda: c.w",
    "cached helper": "@functools.lru_cache\ndef get(): return ?",
    "jitted helper": "get = numba.njit(lambda: ?)",
    "partial": "get = functools.partial(abs, ?)",
    "namespace": "c = types.SimpleNamespace(w=[?])\nget = lambda: c.w[0]",
    "date": "d = [datetime.date(2024, 1, ?)]\nget = lambda: d[0].day",
    "decimal": "d = {'a': decimal.Decimal(?)}\nget = lambda: d['a']",
    "enum": "class E(enum.Enum):\n A = ?\nget = lambda: E.A.value",
    "labels": "s = pandas.Series([1, 9], index=[?, 10 - ?])\nget = lambda: s[1]",
    "own module": "m = types.ModuleType('m')\nm.W = ?\nget = lambda: m.W",
    "set of objects": "class C:\n def __init__(s, w): s.w = w\nc = {C(?), C(0)}\nget = lambda: c",
    "text in a set": "c = dict.fromkeys({'a', 'b', 'c', '?'})\nget = lambda: c",
    "beside a lock": "c = threading.Lock(), logging.getLogger(), ?\nget = lambda: c and os.environ",
    "beside Cython": "from scipy.sparse.csgraph import dijkstra\nget = lambda: dijkstra and ?",
    "cycle": "c = [?]\nc.append(c)\nget = lambda: c",
    "beside a trap": "class C:\n def __getattribute__(s, n): 1 / 0\nc = C(), ?\nget = lambda: c",
    "beside a chain": "c = []\nfor _ in range(5000): c = [c]\nget = lambda: c and ?",
}


def digest(source, number):
    exec(PRELUDE + source.replace("?", str(number)) + END, scope := {"__name__": "__main__"})
    return fingerprint(scope["problem"], 2)


@pytest.mark.parametrize(("problem", "first", "second"), SAVED, ids=range(len(SAVED)))
def test_saved_runs_keep_their_digest(problem, first, second):
    assert (fingerprint(problem, 1), fingerprint(problem, 2)[:12]) == (first, second)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_noticed(name):
    assert digest(EDITS[name], 1) == digest("\n\n" + EDITS[name], 1) != digest(EDITS[name], 9)


def test_every_process_agrees():
    program = "import test_fingerprint as t; print(*(t.digest(s, 1) for s in t.EDITS.values()))"
    env = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}"}
    theirs = subprocess.check_output([sys.executable, "-c", program], env=env, text=True).split()
    assert theirs == [digest(source, 1) for source in EDITS.values()]


def test_a_built_in_problem_counts_by_its_inputs():
    edited = SQUARE.copy()
    edited[3, 1] += 1
    problems = [gaisland.qap(SQUARE, SQUARE), gaisland.qap(SQUARE, edited)]
    problems += [gaisland.tsp(matrix=m + m.T) for m in (SQUARE, edited)]
    assert len({fingerprint(problem, 2) for problem in problems}) == 4
