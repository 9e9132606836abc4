"""Reads what format 1 wrote as today's format. No file is changed."""

import re
from typing import TYPE_CHECKING

import numpy as np

from islands.core.population import COUNTERS, CURSOR, MADE, SENT
from islands.tasks import State
from migration.policies.allocation import Allocation
from migration.policies.restarts import NEVER
from migration.policies.settings import Policy

if TYPE_CHECKING:
    import pyarrow as pa

_COUNTERS = 12


def checkpoint(old: State, policy: Policy, score_width: int) -> State:
    """Its islands were all alike, no child waited for a score, and no score held amounts."""
    old = old | {
        key: np.pad(rows, [(0, 0), (0, score_width - rows.shape[1])])
        for key, rows in old.items()
        if re.fullmatch(r"(ledger|islands)/(\w+_)?scores", key)
    }
    sheltered_until = old["ledger/sheltered_until"]
    count = len(sheltered_until)
    allocation = Allocation.even(count, len(policy.searches))
    ledger = allocation.save() | {
        "restarted": np.where(sheltered_until < 0, NEVER, sheltered_until - policy.restart.shelter),
        "start": old["ledger/goal"],  # It matters only to an island that rests.
    }
    new = {key: array for key, array in old.items() if not key.startswith(("islands/", "ends/"))}
    new |= {f"ledger/{name}": array for name, array in ledger.items()}
    if "islands/tally" not in old:
        return new | {"searches": np.zeros(0, np.int64)}

    tally = np.zeros((count, COUNTERS), np.int64)
    tally[:, :_COUNTERS] = old["islands/tally"].reshape(count, _COUNTERS)
    tally[:, MADE] = tally[:, SENT] = tally[:, CURSOR]
    added = {
        "ranking": old["islands/order"],
        "tally": tally.ravel(),
        "states": np.zeros(len(old["islands/origins"]), np.int8),
        "search": allocation.searches,
    }
    for name, array in added.items():
        old = old | {
            f"islands/{name}": array,
            f"ends/{name}": np.arange(1, count + 1) * (len(array) // count),
        }
    arrays = {
        # The tour search had a "clock".
        key.replace("/clock", "/counters").replace("/", "/0/"): array
        for key, array in old.items()
        if key.startswith(("islands/", "ends/"))
    }
    return new | arrays | {"searches": np.zeros(count, np.int64)}


def history(old: "pa.RecordBatch", search: str) -> "pa.RecordBatch":
    """It did not name each island's search, since the config named the only one."""
    import pyarrow as pa  # A run without a folder need not load it.

    return old.append_column("search", pa.repeat(search, len(old)))
