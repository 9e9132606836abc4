"""Which worker hosts which islands, so that the slowest does not set the pace."""

import collections
import heapq
import statistics

from islands.tasks import Report

MEMORY_SECONDS = 1.0  # Speeds and costs are averaged over this much of a worker's time.
ALIKE = 1.2  # Speeds within this factor of the median count as equal.
GOOD_ENOUGH = 1.08  # A deal may take this many times as long as perfect sharing would.
PARTNERS = 8  # The busiest worker may trade with this many of the least busy.

Deal = dict[int, list[int]]  # It lists each worker's islands.


class Speeds:
    """Learns how fast each node is, and what an evaluation costs each search, from busy time."""

    def __init__(self) -> None:
        self._speeds: dict[str, float] = {}
        self._costs: dict[str, float] = {}

    def observe(self, node: str, before: list[Report], after: list[Report], seconds: float) -> None:
        done = collections.Counter[str]()
        for old, new in zip(before, after, strict=True):
            done[new.search] += new.evaluations - old.evaluations
        if not (done := +done) or seconds <= 0:
            return
        if node not in self._speeds:
            self._speeds[node] = statistics.median(self._speeds.values() or [1.0])
        speed = self._speeds[node]
        # A new search is taken to cost what the others do. Were its cost fitted at once, it would
        # hide a slow node for as long as it ran there alone.
        usual = statistics.median(self._costs.values() or [seconds * speed / done.total()])
        for search in done:
            self._costs.setdefault(search, usual)
        work = {search: count * self._costs[search] for search, count in done.items()}
        surprise = seconds * speed / sum(work.values())
        weight = min(0.5, seconds / MEMORY_SECONDS)
        self._speeds[node] /= surprise**weight
        for search, part in work.items():  # Every node has a say in these.
            share = part / sum(work.values()) / len(self._speeds)
            self._costs[search] *= surprise ** (weight * share)

    def of_workers(self, nodes: dict[int, str]) -> dict[int, float]:
        known = [self._speeds[node] for node in nodes.values() if node in self._speeds]
        usual = statistics.median_high(known or [1.0])
        speeds = {worker: self._speeds.get(node, usual) for worker, node in nodes.items()}
        return {w: usual if 1 / ALIKE < s / usual < ALIKE else s for w, s in speeds.items()}

    def work(self, report: Report, evaluations: float) -> float:
        """Return the seconds that these evaluations would take an island at speed 1."""
        return evaluations * self._costs.get(report.search, 1e-6)


def shortest_finish(work: list[float], speeds: dict[int, float]) -> float:
    """Return the time that the work would take if islands could move freely, at no cost."""
    fastest = sorted(speeds.values(), reverse=True)[: len(work)]
    return max(sum(work) / sum(fastest), max(work) / fastest[0])


def finish(deal: Deal, work: list[float], speeds: dict[int, float]) -> float:
    return max(sum(work[i] for i in islands) / speeds[worker] for worker, islands in deal.items())


def redeal(deal: Deal, work: list[float], speeds: dict[int, float], least_gain: float) -> Deal:
    """Place the islands that have no worker, and then relieve the busiest worker while that pays.

    Starting from the present deal keeps moves few. A move must gain `least_gain` seconds.
    """
    deal = {worker: list(deal.get(worker, ())) for worker in speeds}
    loads = {worker: sum(work[i] for i in islands) for worker, islands in deal.items()}
    unplaced = set(range(len(work))).difference(*deal.values())
    # Idle workers come first, the fastest for the most work.
    queue = [(bool(deal[w]), loads[w] / speed, -speed, w) for w, speed in speeds.items()]
    heapq.heapify(queue)
    for island in sorted(unplaced, key=lambda i: (-work[i], i)):
        worker = queue[0][-1]
        deal[worker].append(island)
        loads[worker] += work[island]
        heapq.heapreplace(queue, (True, loads[worker] / speeds[worker], -speeds[worker], worker))

    goal = GOOD_ENOUGH * shortest_finish(work, speeds)
    for _ in work:
        order = sorted(speeds, key=lambda w: (loads[w] / speeds[w], -speeds[w]))
        busiest = order.pop()
        if (now := loads[busiest] / speeds[busiest]) <= goal:
            break
        mine = sorted(deal[busiest], key=work.__getitem__)
        trades = []
        for other in order[:PARTNERS]:
            theirs = [min(deal[other], key=work.__getitem__)] if deal[other] else []
            for given, taken in (mine[0], []), (mine[-1], []), (mine[-1], theirs):
                moved = work[given] - sum(work[i] for i in taken)
                then = max(now - moved / speeds[busiest], (loads[other] + moved) / speeds[other])
                trades.append((then, other, given, taken, moved))
        if not trades:
            break
        then, other, given, taken, moved = min(trades)
        if now - then <= max(least_gain, 0.1 * work[given] / speeds[busiest]):
            break
        deal[busiest] = [i for i in deal[busiest] if i != given] + taken
        deal[other] = [i for i in deal[other] if i not in taken] + [given]
        loads[busiest], loads[other] = loads[busiest] - moved, loads[other] + moved
    return {worker: sorted(islands) for worker, islands in deal.items()}


class Balancer:
    """Deals the islands. Where no one deal is even, they take turns on the better places.

    That is the level algorithm in a few steps: the islands with the most work left get the
    fastest workers (Horvath, Lam and Sethi, Preemptive scheduling, 1977).
    """

    def __init__(self, islands: int) -> None:
        self.speeds = Speeds()
        self._islands = islands
        self._move_seconds = 0.02  # It takes this long to move islands, and every worker waits.
        self._start = self._goal = 0  # The epoch lies between these generations.

    def aim_at(self, goal: int) -> None:
        if goal != self._goal:
            self._start, self._goal = self._goal, goal

    def note_move(self, seconds: float) -> None:
        self._move_seconds *= min(max(seconds / self._move_seconds, 0.25), 4) ** 0.3

    def plan(self, deal: Deal, nodes: dict[int, str], reports: list[Report]) -> tuple[Deal, float]:
        """Return a deal among these workers, and the seconds after which to plan again."""
        speeds, move = self.speeds.of_workers(nodes), self._move_seconds
        turn, steady = 5 * move, max(1.0, 50 * move, 0.1 * len(nodes))
        if not reports or not all(report.seeded for report in reports):
            return redeal(deal, [1.0] * self._islands, speeds, 0.0), steady
        each = [self.speeds.work(r, r.evaluations / (r.generation + 1)) for r in reports]
        if (self._goal - self._start) * shortest_finish(each, speeds) < 2 * turn:
            return redeal(deal, each, speeds, 0.0), steady  # It holds for many short epochs.
        left = [w * max(0, self._goal - r.generation) for w, r in zip(each, reports, strict=True)]
        deal, best = redeal(deal, left, speeds, move), shortest_finish(left, speeds)
        uneven = finish(deal, left, speeds) > GOOD_ENOUGH * best + 2 * move
        return deal, max(best / 2, turn) if uneven else steady
