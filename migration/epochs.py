"""The epoch loop."""

from collections.abc import Iterator
from typing import NamedTuple

from migration.clock import Clock
from migration.coordinator import Coordinator, Epoch
from migration.hosting import HostedIslands

AHEAD_FROM = 8  # From this epoch on, a run is too long to notice that a stop waits for such work.


class Pause(NamedTuple):
    """A moment at which every worker is idle, so that the run can be saved, moved or ended."""

    epoch: Epoch
    ends_epoch: bool
    reason_to_stop: str | None


def run_epochs(
    coordinator: Coordinator, islands: HostedIslands, clock: Clock, snapshots: bool, ahead: bool
) -> Iterator[Pause]:
    """Search, migrate and restart, yielding at each pause, until the caller stops asking.

    With `snapshots`, reports hold the members of the epochs that the policy keeps. With `ahead`,
    a worker that is done early may start on its next task.
    """
    while True:
        number = coordinator.ledger.epoch
        tasks = coordinator.tasks(
            snapshots and coordinator.policy.snapshots.keeps_population(number),
            ahead and number >= AHEAD_FROM,
        )
        done = islands.carry_out(tasks)  # The clock or the cluster may call for a pause first.
        epoch = coordinator.assess(islands.reports)

        # Paused islands finish their tasks before they are judged, unless the run ends anyway.
        reason = clock.reason_to_stop(epoch.evaluations > 0)
        if done or reason:
            reason = coordinator.reason_to_stop(epoch) or reason
        yield Pause(epoch, done and epoch.complete, reason)

        if done:
            coordinator.plan_next(epoch)  # It routes migrants, restarts, and shares the budget.
