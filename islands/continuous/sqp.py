"""Sequential quadratic programming (Powell, 1978): steps on a model of the cost and constraints.

Without constraints this is the BFGS quasi-Newton method within bounds. The inverse Hessian is kept
as `model.T @ model` (Brodlie, Gourlay and Greenstadt, 1973), so it stays positive definite. With
the model's rows as a basis, each step is the nearest feasible point to the negative gradient.
"""

import math

from islands.continuous import descent, lbfgs
from islands.continuous.algebra import add_rows, dot, fill, length, mix, set_diagonal
from islands.continuous.batch import AMOUNTS, Batch, Method
from islands.continuous.descent_memory import Memory
from islands.continuous.quadratic_program import Program, project
from islands.core.scores import COST, VIOLATION

MOST_WITH_CONSTRAINTS = 400  # It counts variables. Only a full model can steer by each constraint.
MARGIN = 1e-10  # Steps aim this far inside a constraint, so that rounding leaves them feasible.
# Conflicting constraints are relaxed this often, before a step asks nothing of them.
RELAXATIONS = 8
DAMPING = 0.2  # After Powell, an update uses at least this share of the expected curvature.
RETREAT_EVERY = 4  # It counts iterations.


def method(batch: Batch) -> Method:
    size, constraints = batch.space.reals, batch.scores.shape[1] - AMOUNTS
    if size > max(batch.full_matrix, MOST_WITH_CONSTRAINTS * (constraints > 1)):
        return lbfgs.method(batch)
    program = Program.new(size, 2 * size + constraints)
    return Method(descent.step_with(_update, _plan), Memory.new(batch, size, size), (program,))


def _update(batch: Batch, memory: Memory) -> None:
    """The BFGS update, with Powell's damping where the curvature is too small or negative."""
    state, basis, step = memory.state[0], memory.model, memory.step
    columns = batch.status[0].columns
    if not state.iteration:
        state.curvature = length(memory.gradients[COST])
        set_diagonal(basis, 1 / math.sqrt(state.curvature) if state.curvature else 1.0)
    if not state.iteration * state.best:
        return
    change, seen = memory.previous, memory.work
    mix(change, -1.0, change, 0.0)
    add_rows(change, memory.gradients, memory.multipliers, columns)
    state.curvature = max(state.curvature / 2, length(change) / length(memory.direction))
    for k in range(len(basis)):
        seen[k] = dot(basis[k], change)
    expected, found = dot(step, step), dot(step, seen)
    if found < DAMPING * expected:
        share = (1 - DAMPING) * expected / (expected - found)
        mix(seen, share, step, 1 - share)
        found = DAMPING * expected
    # BFGS soon corrects steps that are too long, but not those that are too short (Al-Baali, 1998).
    growth = math.sqrt(max(expected / found, 1.0)) if columns == AMOUNTS else 1.0
    growth *= 30.0 if state.iteration == 1 else 1.0
    for k in range(len(basis)):
        weight = step[k] / math.sqrt(found * expected) - growth * seen[k] / found
        mix(basis[k], growth, memory.direction, weight)


def _linearise(batch: Batch, memory: Memory, program: Program) -> int:
    """Write the bounds, and then the constraints, in the basis. Return how many there are."""
    basis, box, normals, limits = memory.model, batch.space.box, program.normals, program.limits
    size, count = len(basis), 2 * len(basis) + batch.status[0].columns - AMOUNTS
    for i in range(size):
        limits[2 * i] = box.high[i] - memory.point[i]
        limits[2 * i + 1] = memory.point[i] - box.low[i]
        for k in range(size):
            normals[2 * i, k], normals[2 * i + 1, k] = basis[k, i], -basis[k, i]
    for row in range(2 * size, count):
        j = row - 2 * size + AMOUNTS
        limits[row] = -memory.score[j] - min(MARGIN * length(memory.gradients[j]), batch.room[j])
        for k in range(size):
            normals[row, k] = dot(basis[k], memory.gradients[j])
    for row in range(count):
        scale = program.scales[row] = 1 / max(length(normals[row]), 1e-150)
        mix(normals[row], scale, normals[row], 0.0)
        limits[row] *= scale
    return count


def _solve(memory: Memory, program: Program, count: int) -> bool:
    """If the constraints conflict, ask less and less of each broken one, and at last nothing."""
    for left in range(RELAXATIONS, -1, -1):
        for k in range(len(memory.step)):
            memory.step[k] = -dot(memory.model[k], memory.gradients[COST])
        if project(memory.step, program, count):
            return True
        for row in range(count):
            program.limits[row] = max(program.limits[row], program.limits[row] * 0.4 * (left > 1))
    return False


def _plan_retreat(batch: Batch, memory: Memory, program: Program) -> None:
    """Now and then, find the nearest point that is as far inside each constraint as this is out.

    The steps approach a boundary from outside, and along a kink they may never reach it.
    """
    size = len(memory.step)
    fill(memory.retreat, 0.0)
    if (memory.score[VIOLATION] == 0) | ((memory.state[0].iteration + 1) % RETREAT_EVERY > 0):
        return
    count = _linearise(batch, memory, program)
    for row in range(2 * size, count):
        j = row - 2 * size + AMOUNTS
        program.limits[row] -= min(max(memory.score[j], 0.0), batch.room[j]) * program.scales[row]
    fill(memory.step, 0.0)
    if project(memory.step, program, count):
        add_rows(memory.retreat, memory.model, memory.step, size)


def _plan(batch: Batch, memory: Memory, program: Program) -> bool:
    """Solve for the step, and raise the penalties until the merit falls along it."""
    state, score, direction = memory.state[0], memory.score, memory.direction
    state.slope, columns = 0.0, batch.status[0].columns
    _plan_retreat(batch, memory, program)
    fill(direction, 0.0)
    if not _solve(memory, program, _linearise(batch, memory, program)):
        return False
    add_rows(direction, memory.model, memory.step, len(direction))
    state.slope, memory.multipliers[COST] = dot(memory.gradients[COST], direction), 1.0
    for j in range(AMOUNTS, columns):
        row = 2 * len(direction) + j - AMOUNTS
        multiplier = memory.multipliers[j] = program.multipliers[row] * program.scales[row]
        memory.penalties[j] = max(1.1 * multiplier, (memory.penalties[j] + multiplier) / 2)
        after = score[j] + dot(memory.gradients[j], direction)
        state.slope += memory.penalties[j] * (max(after, 0.0) - max(score[j], 0.0))
    fill(memory.previous, 0.0)
    add_rows(memory.previous, memory.gradients, memory.multipliers, columns)
    return length(direction) > 0
