"""The roster example beside CP-SAT, two cores each.

`--instances` are those of schedulingbenchmarks.org, or STAFFxWEEKSxSHIFTS, such as 60x4x10, for a
random one. A run ends early at the best known cost. CP-SAT gets `--cap` seconds, and gaisland a
quarter of that, since it also compiles.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, best_known, median, numbered, pinned, run_sections, table

import gaisland

sys.path.insert(0, str(ROOT / "examples" / "roster"))
import rules
from instance import read_instance
from model import decode, roster_problem


def with_gaisland(instance, seconds, optimum, seed):
    stop = {"seconds": seconds, "target": optimum}
    result = gaisland.solve(roster_problem(instance), seed=seed, workers=2, stop=stop)
    return decode(instance, result.solution), result.search_seconds


def with_cp_sat(instance, seconds, optimum, seed):
    from ortools.sat.python import cp_model

    model, days, shifts = cp_model.CpModel(), range(instance.days), list(instance.minutes)
    works, penalties = {}, []
    for name, person in instance.staff.items():
        x = works[name] = [{shift: model.new_bool_var("") for shift in shifts} for _ in days]
        add_rules(model, instance, person, x)
        penalties += [weight * (1 - x[day][shift]) for day, shift, weight in person.on_requests]
        penalties += [weight * x[day][shift] for day, shift, weight in person.off_requests]
    for (day, shift), (wanted, under, over) in instance.cover.items():
        short, extra = model.new_int_var(0, wanted, ""), model.new_int_var(0, len(works), "")
        model.add(sum(x[day][shift] for x in works.values()) + short - extra == wanted)
        penalties += [under * short, over * extra]
    model.minimize(sum(penalties))

    class StopAtOptimum(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            if optimum is not None and self.objective_value <= optimum:
                self.stop_search()

    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.random_seed = 2, seed
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.subsolvers.append("max_lp")  # the linear relaxation is tight on these
    if solver.solve(model, StopAtOptimum()) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, solver.wall_time
    roster = {
        name: [next((s for s in shifts if solver.value(today[s])), "") for today in x]
        for name, x in works.items()
    }
    return roster, solver.wall_time


def add_rules(model, instance, person, x):
    days, on = instance.days, [model.new_bool_var("") for _ in x]
    for day in range(days):
        model.add_exactly_one([*x[day].values(), ~on[day]])
    for day in person.days_off:
        model.add(on[day] == 0)
    for banned in dict.fromkeys(filter(None, instance.cannot_follow.values())):
        before = [shift for shift, theirs in instance.cannot_follow.items() if theirs >= banned]
        for day in range(days - 1):
            tomorrow = [x[day + 1][shift] for shift in sorted(banned)]
            model.add_at_most_one([x[day][shift] for shift in before] + tomorrow)
    for shift, most in person.most_shifts.items():
        model.add(sum(today[shift] for today in x) <= most)
    minutes = sum(length * today[s] for today in x for s, length in instance.minutes.items())
    model.add_linear_constraint(minutes, person.fewest_minutes, person.most_minutes)
    for day in range(days - person.longest_run):
        model.add_bool_or([~v for v in on[day : day + person.longest_run + 1]])
    for run, shortest in (on, person.shortest_run), ([~v for v in on], person.shortest_rest):
        for day in range(1, days):  # a run that starts on this day lasts, or reaches the end
            for later in run[day + 1 : day + shortest]:
                model.add_bool_or([run[day - 1], ~run[day], later])
    weekends = {saturday: model.new_bool_var("") for saturday in range(5, days, 7)}
    for saturday, worked in weekends.items():
        for v in on[saturday : saturday + 2]:
            model.add_implication(v, worked)
    model.add(sum(weekends.values()) <= person.most_weekends)


def made_up(staff, weeks, shifts, seed=0):
    """Return the text of a random instance, with contracts like those of the published ones."""
    rng, days = random.Random(seed), 7 * weeks
    names = [f"S{s}" for s in range(shifts)]
    lines = ["SECTION_HORIZON", str(days), "SECTION_SHIFTS"]
    for s, name in enumerate(names):
        minutes = rng.choice([480, 480, 600, 720]) if s > 1 else 480
        earlier = [n for e, n in enumerate(names) if 4 * e // shifts < 4 * s // shifts]
        lines.append(f"{name},{minutes},{'|'.join(earlier)}")
    lines.append("SECTION_STAFF")
    contracts = [(2160, 1980, "5,2,2"), (2160, 1890, "6,2,3"), (1080, 810, "5,1,2")]
    supply = 0
    for p in range(staff):
        limits = [rng.choice([0, weeks, 2 * weeks, days]) for _ in names]
        limits[rng.randrange(min(2, shifts))] = days
        most, fewest, runs = rng.choices(contracts, [3, 1, 1])[0]
        each = "|".join(f"{name}={limit}" for name, limit in zip(names, limits, strict=True))
        lines.append(f"P{p},{each},{most * weeks},{fewest * weeks},{runs},{(weeks + 1) // 2}")
        supply += most / 7 / 530
    lines.append("SECTION_DAYS_OFF")
    for p in range(staff):
        lines += [f"P{p},{day}" for day in rng.sample(range(days), weeks // 2)]
    for section, count in ("ON", 1.2), ("OFF", 0.8):
        lines.append(f"SECTION_SHIFT_{section}_REQUESTS")
        for p in range(staff):
            for day in rng.sample(range(days), round(count * weeks)):
                lines.append(f"P{p},{day},{rng.choice(names)},{rng.randint(1, 3)}")
    lines.append("SECTION_COVER")
    for day in range(days):
        for name in names:
            lines.append(f"{day},{name},{round(supply / shifts * rng.uniform(0.6, 1.3))},100,1")
    return "\n".join(lines) + "\n"


def load(name, folder):
    if not name[0].isdigit():
        return read_instance(folder / f"{name}.txt")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "instance.txt")
        path.write_text(made_up(*map(int, name.split("x"))))
        return read_instance(path)


def measure(solver, instance, seconds, optimum, seed):
    """Return the cost by the independent checker, seconds of search, and seconds in all."""
    started = time.perf_counter()
    roster, searched = solver(instance, seconds, optimum, seed)
    elapsed = time.perf_counter() - started
    legal = roster and not rules.broken_rules(instance, roster)
    return rules.cost(instance, roster) if legal else "infeasible", searched, elapsed


@pinned(2)
def rosters(rostering, instances=(), seeds=3, peer_seeds=1, cap=60.0):
    solvers = {
        "gaisland": (with_gaisland, seeds, cap / 4),
        "CP-SAT": (with_cp_sat, peer_seeds, cap),
    }
    rows, known = [], best_known(rostering)
    for name in instances or known:
        instance, optimum = load(name, rostering), known.get(name)
        rows.append({"Instance": name, "Best known": optimum})
        for label, (solver, count, seconds) in solvers.items():
            if runs := [measure(solver, instance, seconds, optimum, s) for s in numbered(count)]:
                costs, searched, elapsed = zip(*runs, strict=True)
                rows[-1] |= {
                    f"{label}, cost by seed": ", ".join(map(str, costs)),
                    f"{label}, s (cap {seconds:g})": median(searched),
                    f"{label}, s with set-up": median(elapsed),
                }
    table(rows)


if __name__ == "__main__":
    run_sections(rosters)
