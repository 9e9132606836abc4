"""Plan a staff roster and print it: python examples/roster/main.py [INSTANCE] [--seconds 10]

instance.py reads the file, arrays.py turns it into arrays, model.py states the problem and its
moves, planning.py plans one person's row, and rules.py checks the answer.
"""

import argparse
import sys
from pathlib import Path

import rules
from instance import Instance, read_instance
from model import decode, roster_problem

import gaisland


def as_table(instance: Instance, roster: rules.Roster) -> str:
    """A line for each person, and one for each shift with its people over (+) or short (-)."""
    days = range(instance.days)
    lines = [("", [str(day) for day in days]), ("", ["MTWTFSS"[day % 7] for day in days])]
    lines += [(name, [shift or "." for shift in row]) for name, row in roster.items()]
    for shift in instance.minutes:
        cells = []
        for day in days:
            present = sum(row[day] == shift for row in roster.values())
            wanted = instance.cover.get((day, shift), [present])[0]
            cells.append("" if present == wanted else f"{present - wanted:+}")
        lines.append((f"cover {shift}", cells))
    margin = max(len(label) for label, _ in lines)
    width = max(len(cell) for _, cells in lines for cell in cells)
    text = []
    for label, cells in lines:
        weeks = (" ".join(cell.rjust(width) for cell in cells[day : day + 7]) for day in days[::7])
        text.append(" | ".join([label.ljust(margin), *weeks]).rstrip())
    return "\n".join(text)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Plan a staff roster and print it.")
    parser.add_argument("instance", nargs="?", default=Path(__file__).with_name("ward.txt"))
    parser.add_argument("--seconds", type=float, default=10, help="of search (default: 10)")
    parser.add_argument("--target", type=int, help="stop at this cost")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args(arguments)
    try:
        instance = read_instance(options.instance)
        stop = {"seconds": options.seconds, "target": options.target}
        result = gaisland.solve(roster_problem(instance), seed=options.seed, stop=stop)
    except gaisland.InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    roster = decode(instance, result.solution)
    faults = rules.broken_rules(instance, roster)
    print(as_table(instance, roster))
    print(f"\nCost {rules.cost(instance, roster)} after {result.search_seconds:.1f} s of search.")
    print("No roster that keeps every rule was found:" if faults else "Every rule is kept.")
    for fault in faults:
        print(f"  {fault}")
    return 3 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
