"""The problems of the GPU's benchmarks."""

import families
import numpy as np
from harness import ROOT

import gaisland

CONFIG = ROOT / "configs/q100-gpu.yaml"
ON_CPU = {"use_gpu": False, "executor": "threads"}


def makespan(x, shop):
    machine, duration = shop
    step, job_ready, machine_ready = np.zeros((3, len(machine)), np.int64)
    for job in x:
        used = machine[job, step[job]]
        end = max(job_ready[job], machine_ready[used]) + duration[job, step[job]]
        job_ready[job] = machine_ready[used] = end
        step[job] += 1
    return job_ready.max()


def rastrigin(x):
    total = 0.0
    for gene in x:
        total += gene * gene - 10 * np.cos(2 * np.pi * gene) + 10
    return total


def users_problems():
    """Each is given as nothing but a fitness."""
    rng = np.random.default_rng(1)
    shop = rng.random((15, 15)).argsort(), rng.integers(1, 100, (15, 15))
    edges = np.column_stack([rng.integers(500, size=(2500, 2)), rng.choice([-1, 1], 2500)])
    return {
        "job shop, 15 x 15": gaisland.Problem(
            gaisland.Permutation(np.arange(225) % 15), makespan, shop
        ),
        "max-cut, 500 nodes": gaisland.Problem(gaisland.Binary(500), families.uncut, edges),
        "Rastrigin, 30-D": gaisland.Problem(gaisland.Real(30, -5.12, 5.12), rastrigin),
    }
