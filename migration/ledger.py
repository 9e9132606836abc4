"""The coordinator's memory, which with the islands' arrays makes a checkpoint."""

from dataclasses import dataclass, field

import numpy as np

from islands.core.population import Individuals
from islands.core.scores import Score
from islands.tasks import State
from migration.policies.allocation import Allocation
from migration.policies.frontier import Frontier
from migration.policies.restarts import NEVER
from migration.policies.settings import Policy
from migration.transfers import Transfers


@dataclass
class Ledger:
    """All that the coordinator remembers. Within an epoch, only `rations` changes."""

    given: np.ndarray  # Generation 0 starts with these genomes.
    best: Individuals
    transfers: Transfers
    allocation: Allocation
    # It holds the epoch of each island's latest restart, which may be the next.
    restarted: np.ndarray
    rations: np.ndarray  # Each island pauses at these totals of evaluations and hits.
    coming: Transfers | None = None  # These are the next epoch's, if they are known already.
    frontier: Frontier | None = None  # Only several objectives have one.
    epoch: int = 0
    start: int = 0  # The epoch began at this generation.
    goal: int = 0  # It ends at this one.
    improved: int = 0
    restarts: dict[int, Score] = field(default_factory=dict)
    solutions: list[Individuals] = field(default_factory=list)

    @staticmethod
    def new(policy: Policy, given: np.ndarray, score_width: int, objectives: int = 1) -> "Ledger":
        nobody = Individuals(given[:0], np.zeros((0, score_width)), np.zeros(0, np.int32))
        return Ledger(
            given,
            best=nobody,
            transfers=Transfers.empty(nobody),
            allocation=Allocation.even(policy.islands, len(policy.searches)),
            restarted=np.full(policy.islands, NEVER),
            rations=np.zeros((policy.islands, 2), np.int64),
            frontier=Frontier.empty(given, objectives) if objectives > 1 else None,
        )

    def save(self) -> State:
        plain = "given", "restarted", "rations", "epoch", "start", "goal", "improved"
        return {
            **{name: np.array(getattr(self, name)) for name in plain},
            **self.best.save("best"),
            **self.transfers.save(""),
            **self.allocation.save(),
            **(self.coming.save("coming_") if self.coming else {}),
            **(self.frontier.save() if self.frontier else {}),
            **Individuals.join([self.best.take([]), *self.solutions]).save("solutions"),
            "restarts": np.array([(i, *score) for i, score in self.restarts.items()]),
        }

    @staticmethod
    def restore(state: State) -> "Ledger":
        return Ledger(
            given=state["given"],
            best=Individuals.restore(state, "best"),
            transfers=Transfers.restore(state, ""),
            allocation=Allocation.restore(state),
            restarted=state["restarted"].copy(),
            rations=state["rations"].copy(),
            coming=Transfers.restore(state, "coming_") if "coming_sources" in state else None,
            frontier=Frontier.restore(state),
            **{name: int(state[name]) for name in ("epoch", "start", "goal", "improved")},
            restarts={int(i): Score(*score) for i, *score in state["restarts"].tolist()},
            solutions=[Individuals.restore(state, "solutions")],
        )
