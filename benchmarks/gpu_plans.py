"""What can be measured of the GPU path without a GPU: its kernels' needs, and its sizes."""

import sys

import families
from gpu_problems import CONFIG, ON_CPU, users_problems
from harness import median, numbered, run_sections, table

import gaisland
from gaisland import request
from gaisland.config import model
from islands.problems.magic_square import magic_square


def resolved(source, **keys):
    asked = request.to_start(source, None, {"use_gpu": True, **keys})
    return model.resolve(asked.given, asked.problem, cpus=1, compiled=True)


def limits():
    """What each kernel needs at its default launch shape, as NVIDIA's assembler reports it."""
    from islands.gpu.assembly import needs_of, without_device
    from islands.gpu.device import DeviceIslands

    annealed = {"search": {"local_search": {"type": "annealing"}}}
    runs = {name: (problem, {}) for name, problem in users_problems().items()}
    runs |= {"100-Queens": (CONFIG, {}), "magic square, 8 x 8": (magic_square(8), annealed)}
    rows = []
    for name, (source, keys) in runs.items():
        config, blueprint = resolved(source, **keys)
        with without_device():
            islands = DeviceIslands(blueprint, blueprint.searches[0], [*range(config.islands)])
            for function, kernel in islands.kernels.items():
                blocks, threads = islands.grids[function]
                for capability in (8, 0), (9, 0):
                    needs = needs_of(kernel, capability)
                    row = {
                        "run": name,
                        "kernel": function.__name__,
                        "sm": "{}{}".format(*capability),
                    }
                    row |= {"launch": f"{blocks:,} x {threads}", **needs._asdict()}
                    rows.append(row | {"exceeds": ", ".join(needs.excesses(threads)) or "nothing"})
    table(rows, "Bytes, except for registers")
    if any(row["exceeds"] != "nothing" for row in rows):
        sys.exit("A kernel does not fit.")


def widths(seeds=3, evaluations=25_000_000):
    """A warp for each chain, against a thread. The CPU makes the run that a GPU would."""
    problems, rows = dict(list(users_problems().items())[:2]), []
    for family in families.tardiness, families.vans, families.frequencies, families.set_cover:
        problems[family.__name__] = families.build(family)
    for name, problem in problems.items():
        row = {"problem": name}
        for width in 1, 32:
            search = {"type": "annealing", "width": width}
            config = resolved(problem, search=search, stop={"seconds": 3}).config
            keys = config.model_dump(exclude={"problem", "initial", "seed"}) | ON_CPU
            keys["stop"] = {"generations": evaluations // (config.islands * config.population)}
            bests = (gaisland.solve(problem, seed=seed, **keys).best for seed in numbered(seeds))
            row[f"{config.islands:,} chains of width {width}"] = f"{median(bests):.10g}"
        rows.append(row)
    table(rows, f"The best of {evaluations:,} evaluations, median of {seeds} seeds")


if __name__ == "__main__":
    run_sections(limits, widths)
