"""A front in words and as CSV. A run writes both, so neither needs pandas."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gaisland.formats.spreadsheet import quoted
from islands.core.objectives import Objectives


def figures_of(
    objectives: Objectives, costs: np.ndarray, reference: np.ndarray, hypervolume: float
) -> dict[str, Any]:
    """Return a front's size, hypervolume and extremes, as result.json has them."""
    if not len(costs):
        return {"size": 0, "hypervolume": 0.0, "reference": {}, "best": {}, "worst": {}}
    return {
        "size": len(costs),
        "hypervolume": hypervolume,
        "reference": objectives.named(reference),
        "best": objectives.named(costs.min(axis=0)),
        "worst": objectives.named(costs.max(axis=0)),
    }


def listed(values: Mapping[str, float | None]) -> str:
    """Return "cost 3.5; weight 12". JSON has None for what is not finite."""
    return "; ".join(f"{name} {short(value)}" for name, value in values.items())


def short(value: float | None) -> str:
    if value is None:
        return "not finite"
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.6g}"


def headline(figures: Mapping[str, Any]) -> str:
    size = figures["size"]
    return (
        f"a front of {size:,} point{'s' * (size != 1)}, hypervolume {figures['hypervolume']:,.7g}"
    )


def ranges(figures: Mapping[str, Any]) -> list[str]:
    """Return each objective's extremes, the best first."""
    best, worst = figures["best"], figures["worst"]
    return [f"{name} {short(best[name])} to {short(worst[name])}" for name in best]


def introduction(figures: Mapping[str, Any] | None, knee: Any) -> list[str]:
    """Return the lines that come before the knee's solution, if there is a front."""
    if not figures or not figures["size"]:
        return []
    return [
        f"From best to worst: {'; '.join(ranges(figures))}",
        f"The hypervolume's reference point: {listed(figures['reference'])}",
        f"The knee has {listed(knee)}:",
    ]


def flat_rows(columns: Mapping[str, Sequence[Any]]) -> list[list[Any]]:
    """Return a heading and rows, in which `solution` has become a cell for each gene."""
    others = [name for name in columns if name != "solution"]
    genes = [_cells(solution) for solution in columns.get("solution", ())]
    names = [f"solution.{name}" if name in others else name for name in (genes[0] if genes else ())]
    rows = [[*row] for row in zip(*(columns[name] for name in others), strict=True)]
    rows = rows or [[] for _ in genes]
    for row, cells in zip(rows, genes, strict=False):
        row += cells.values()
    return [[_as_text(cell) for cell in row] for row in ([*others, *names], *rows)]


def to_csv(columns: Mapping[str, Sequence[Any]]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(flat_rows(columns))
    return stream.getvalue().encode(errors="replace")


def _cells(solution: Any) -> dict[str, Any]:
    if not isinstance(solution, dict):
        return {f"x{i}": gene for i, gene in enumerate(solution.tolist())}
    cells: dict[str, Any] = {}
    for name, value in solution.items():
        whole = isinstance(value, np.ndarray) and value.ndim == 1
        cells |= (
            {f"{name}[{i}]": v for i, v in enumerate(value.tolist())} if whole else {name: value}
        )
    return cells


def _as_text(cell: Any) -> Any:
    return cell if isinstance(cell, int | float | np.number | None) else quoted(str(cell))
