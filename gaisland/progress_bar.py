"""The progress bar that `solve` can show, in a terminal or a notebook."""

import contextlib
from collections.abc import Callable, Iterator

from tqdm import tqdm

from gaisland.results import Progress
from gaisland.terminal import standing
from migration.policies.settings import Stop

WITH_BUDGET = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
WITHOUT_BUDGET = "{desc} [{elapsed}]"


class _Bar(tqdm):
    """Its description is made only when it is drawn, since an epoch may take microseconds."""

    monitor_interval = 0  # The monitor's thread would outlive the run.
    progress: Progress | None = None

    @property
    def format_dict(self) -> dict:
        words = "starting"
        if now := self.progress:
            best = f"{now.front_size:,} on the front" if now.front_size else standing(now)
            words = f"{now.evaluations:,} evaluations, {best}"
        return super().format_dict | {"prefix": words}


@contextlib.contextmanager
def progress_bar(stop: Stop) -> Iterator[Callable[[Progress], None]]:
    """Yield what to call with each step. The bar follows the budget that is nearest its end."""
    limits = {"evaluations": stop.evaluations, "generation": stop.generations}
    budgets = {name: most for name, most in (limits | {"seconds": stop.seconds}).items() if most}
    form = WITH_BUDGET if budgets else WITHOUT_BUDGET
    with _Bar(total=1 if budgets else None, bar_format=form, miniters=0, smoothing=0) as bar:

        def show(progress: Progress) -> None:
            shares = (getattr(progress, name) / most for name, most in budgets.items())
            done = progress.result and progress.result.stopped_by != "interrupted"
            bar.progress = progress
            bar.update((1 if done else min(1, max(shares, default=0))) - bar.n)

        yield show
