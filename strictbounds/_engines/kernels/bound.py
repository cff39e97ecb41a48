"""The lower bound that a dual point proves, whether or not it is near the optimum.

For any w and multipliers, let c = cost − K'w − G'multipliers. Every x with ‖y − Kx‖ <= r has

    cost'x >= w'y − r‖w‖ + c'x + multipliers'Gx.

A term whose sign is certain is *held*: it is at least its value at the bound that the sign selects. The other
terms of c'x are *loose*, and together are at least −rate·Σ|x|. Rounding in K'w and in w'y is part of the
blur, which the caller has added to r.
"""

from ..._model.arrays import EPSILON, Array
from .jit import inlined, kernel, spliced
from .points import Instance
from .vectors import add_multiple, assign, dot

ROUNDING = 16 * EPSILON  # in each cost and each entry of a row
OUTWARD_MARGIN = 128 * EPSILON  # so that rounding cannot exclude a truth that sits exactly on a corner
C, ROW_TERMS, ERRORS = 0, 1, 2  # the rows of `work`


@spliced
def reduce_cost(problem: Instance, w: Array, multipliers: Array, work: Array) -> None:
    """Put in `work`: c, the size of the rows' terms in it, and the most that each entry can be wrong."""
    q = len(problem.cost)
    c, row_terms, errors = work[C, :q], work[ROW_TERMS, :q], work[ERRORS, :q]
    assign(c, problem.cost)
    for j in range(q):
        row_terms[j] = 0.0
        errors[j] = problem.cost_errors[j] + ROUNDING * abs(c[j])
    for i in range(len(w)):
        add_multiple(c, -w[i], problem.K[i])
    for i in range(len(multipliers)):
        if multipliers[i] != 0.0:
            _subtract_row(problem.G[i], problem.G_errors[i], multipliers[i], c, row_terms, errors)


@kernel
def _subtract_row(
    row: Array, row_errors: Array, multiplier: float, c: Array, row_terms: Array, errors: Array
) -> None:
    for j in range(len(c)):
        c[j] -= multiplier * row[j]
        row_terms[j] += abs(multiplier * row[j])
        errors[j] += abs(multiplier) * (row_errors[j] + ROUNDING * abs(row[j]))


@spliced
def dual_bound(problem: Instance, x: Array, w: Array, multipliers: Array, work: Array) -> tuple[float, float]:
    """w'y plus the held terms, and the rate of the loose ones. `reduce_cost` has filled `work`.

    A bound is not held if it is further from `x` than the states can be, since that would cost more.
    """
    q = len(x)
    bound = dot(w, problem.y)
    rate = 0.0
    for j in range(q):  # without branches, since the signs of rounding errors cannot be predicted
        c, error = work[C, j], work[ERRORS, j]
        low, high = problem.lower[j], problem.upper[j]
        limit = low if c > 0.0 else high
        near = abs(x[j] - limit) < problem.size + abs(x[j]) + 1.0
        is_held = (abs(c) > error) & (near | (problem.tied[j] == 0.0))
        held, loose = _held(c, error, limit), abs(c) + error
        bound += held if is_held else 0.0 * loose  # zero, unless it is not a number
        rate = max(rate, 0.0 if is_held else loose)
    for i in range(len(multipliers)):
        if multipliers[i] != 0.0:
            limit = problem.lower[q + i] if multipliers[i] > 0.0 else problem.upper[q + i]
            bound += _held(multipliers[i], 0.0, limit)
    return bound, rate


@inlined
def _held(multiplier: float, error: float, limit: float) -> float:
    """The least that a term can be, when its multiplier selects this limit; −inf if there is none."""
    return multiplier * limit - (error + OUTWARD_MARGIN * abs(multiplier)) * abs(limit)
