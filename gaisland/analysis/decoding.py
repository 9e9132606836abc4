"""Stored genes as users see them, from a description of the genome alone."""

from typing import Any

import numpy as np
import pandas as pd


def decoded(genome: dict[str, Any], genes: np.ndarray) -> np.ndarray | pd.DataFrame:
    """Return rows of stored genes as users see them, given the genome's description."""
    genes = genes.reshape(-1, genome["size"])
    if "options" in genome:
        return pd.Series(genome["options"]).to_numpy()[genes]
    # They are widened, since arithmetic on stored int8 would overflow.
    if "parameters" not in genome:
        return genes.astype(np.float64 if genes.dtype.kind == "f" else np.int64, copy=False)
    edges = np.cumsum([part.get("size", 1) for part in genome["parameters"].values()])
    pairs = zip(genome["parameters"].items(), np.hsplit(genes, edges[:-1]), strict=True)
    return pd.DataFrame({name: _column(kind, values) for (name, kind), values in pairs})


def _column(parameter: dict[str, Any], genes: np.ndarray) -> Any:
    if "size" in parameter:  # A whole genome has an array in each cell.
        rows = genes if parameter["type"] in ("real", "shares") else genes.astype(np.int64)
        return list(np.array(parameter["options"])[rows] if "options" in parameter else rows)
    (genes,) = genes.T
    if parameter["type"] == "float":
        return genes
    whole = genes.astype(np.int64)
    if parameter["type"] == "int":
        return whole
    options = pd.Index(parameter["options"], object)
    if options.is_unique and not options.hasnans:
        return pd.Categorical.from_codes(whole, options.infer_objects())
    return pd.Series(options.to_numpy()[whole], dtype=object)  # None is an option, and not a gap.
