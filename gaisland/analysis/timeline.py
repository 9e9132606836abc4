"""The course of a run: the measures that findings and plots share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gaisland.analysis.run import Run
from islands.core.errors import InputError
from islands.core.scores import precedes

CLOCKS = "epoch", "evaluations", "seconds"
ROUNDING = 1e-12  # A gain of a smaller share is no progress.
#: This is the engine's own order of individuals, which serves for arrays too.
beats: Callable[..., Any] = precedes


class Timeline:
    """The history as it stands now, in grids with a row per epoch and a column per island."""

    def __init__(self, run: Run) -> None:
        self.run, self.history = run, run.history
        epochs, islands = self.history.epoch.to_numpy(), self.history.island.to_numpy()
        self.epochs = np.unique(epochs)
        if not (
            np.array_equal(epochs, self.epochs.repeat(run.islands))
            and np.array_equal(islands, np.arange(len(islands)) % run.islands)
        ):
            raise InputError(
                f"{run.path / 'history'} is damaged or from another run: "
                f"it should have {run.islands:,} rows per epoch, one for each island"
            )
        self.best, self.violation = self.grid("best"), self.grid("violation")
        self.cost = run.sign * self.best

    def grid(self, column: str) -> np.ndarray:
        return self.history[column].to_numpy().reshape(-1, self.run.islands)

    def clock(self, name: str, epochs: np.ndarray | None = None) -> np.ndarray:
        """Return the run's total on one of `CLOCKS` at the end of each epoch, or of these."""
        times = self.grid(name).sum(axis=1) if name == "evaluations" else self.grid(name)[:, 0]
        return times if epochs is None else times[self.epochs.searchsorted(epochs, "right") - 1]

    @functools.cached_property
    def records(self) -> pd.DataFrame:
        """The rows of the history that were better than all before them."""
        leaders = self.run.ranking(self.violation, self.best)[:, 0]
        rows = self.history.iloc[np.arange(len(leaders)) * self.run.islands + leaders]
        ranks = self.run.ranking(rows.violation, rows.best).argsort()
        return rows[(ranks == np.minimum.accumulate(ranks)) & rows.best.notna()]

    @functools.cached_property
    def last_gain(self) -> Any:
        """The first record that equals the best but for rounding, as a named tuple."""
        scores = self.records[["violation", "best"]].to_numpy()
        level = np.isclose(scores, scores[-1], rtol=ROUNDING, atol=0).all(axis=1)
        return next(self.records[level].itertuples())

    @functools.cached_property
    def searches(self) -> pd.DataFrame:
        """A row per search that ran: its work, how many records it set, and the last of those."""
        spent = np.diff(self.grid("evaluations"), axis=0, prepend=0).ravel()
        work = pd.Series(spent, self.history.index).groupby(self.history.search).sum()
        records = self.records.groupby("search")
        table = pd.DataFrame({"evaluations": work, "share": work / max(1, work.sum())})
        table["records"] = records.size().reindex(table.index, fill_value=0)
        table = table.join(records[["best", "violation", "epoch"]].last())
        return table.sort_values("epoch", ascending=False).reset_index()

    @functools.cached_property
    def restarts(self) -> pd.DataFrame:
        return self.run.restarts

    @functools.cached_property
    def migrants(self) -> pd.DataFrame:
        """The migrations, and in `helped`, whether each came in as its new island's best.

        That is NaN where a thinned history lacks the epoch before.
        """
        migrants = self.run.migrations
        if self.run.objectives:  # Where no one is best, to be kept is to help.
            return migrants.assign(helped=migrants.accepted.astype(float))
        if not len(self.epochs):
            return migrants.assign(helped=np.nan)
        before, cost = migrants.epoch.to_numpy() - 1, self.run.sign * migrants.fitness.to_numpy()
        row = self.epochs.searchsorted(before).clip(max=len(self.epochs) - 1)
        home, away = (row, migrants.source.to_numpy()), (row, migrants.target.to_numpy())
        # A migrant's violation is not recorded, but one that costs less than its own island's
        # best must break the constraint by more.
        violation = np.where(cost < self.cost[home], np.inf, self.violation[home])
        helped = beats(violation, cost, self.violation[away], self.cost[away]) & migrants.accepted
        return migrants.assign(helped=np.where(self.epochs[row] == before, helped, np.nan))


def spread(count: int, most: int, logarithmic: bool = False) -> np.ndarray:
    """Return up to `most` of `count` positions, the first and the last among them."""
    if count <= most:
        return np.arange(count)
    places = np.geomspace(1, count, most) - 1 if logarithmic else np.linspace(0, count - 1, most)
    return np.unique(places.round().astype(np.int64))
