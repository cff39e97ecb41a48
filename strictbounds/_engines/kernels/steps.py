"""One move on the current face, for the objective ½‖y − Kx‖² + λ·cost'x.

With K_F = QR on the k free coordinates and u = R⁻ᵀcost_F, the minimiser on the face has the rotated residual
(λu, tail). Its misfit is λ²‖u‖² + ‖tail‖², and the gradient there is λ·slope − pull.
"""

import math

import numpy as np

from .jit import inlined, kernel
from .tableau import CANCELLED, Tableau
from .vectors import absolute_dot, add_multiple, assign, combine_rows, dot

CANCELLATION = 1e-4  # of the largest ‖u‖² since it was last solved for
GRADIENT_NOISE = 2e-12  # above DEPENDENT, so that misfit alone never releases a dependent column


@inlined
def current_u2(t: Tableau) -> float:
    """‖u‖². Active-set changes update `u` and `slope`; here they are renewed if they have lost digits."""
    total = dot(t.u[: t.order[-1]], t.u)
    if total < CANCELLATION * t.u[-1]:
        total = t.u[-1] = _solve_cost(t)
    t.u[-1] = max(t.u[-1], total)
    return total


@kernel
def _solve_cost(t: Tableau) -> float:
    """Fill `u` and `slope` by forward substitution. Returns ‖u‖²."""
    assign(t.slope, t.T[-1])
    total = 0.0
    for i in range(t.order[-1]):
        j = t.order[i]
        t.u[i] = t.slope[j] * (1.0 / t.W[i, j])
        if t.u[i] != 0.0:
            add_multiple(t.slope, -t.u[i], t.W[i])
            total += t.u[i] ** 2
    for i in range(t.order[-1]):
        t.slope[t.order[i]] = 0.0
    return total


@kernel
def weight_for(spare: float, u2: float) -> float:
    """The λ at which the face's misfit exceeds its least value by `spare`."""
    return math.sqrt(max(spare, 0.0) / u2) if u2 > 0.0 else math.inf


@inlined
def solve_pull(t: Tableau) -> None:
    """Fill `pull`. It is zero on the free coordinates."""
    combine_rows(t.pull, t.W, len(t.pull), t.order[-1], len(t.W) - 1)


@inlined
def solve_step(t: Tableau, rows: int) -> None:
    """Complete `step` so that it lowers the first `rows` of the rotated residual by `work`."""
    W, order, step, q = t.W, t.order, t.step, len(t.slope)
    for i in range(rows - 1, -1, -1):
        # Substitution by columns: the updates do not wait on each other.
        j = np.uintp(order[i])
        speed = t.work[i] * (1.0 / W[i, j])
        step[j] = speed
        for above in range(i):
            t.work[above] -= speed * W[above, j]
    for i in range(len(t.T) - 1):
        total = dot(t.T[i], step)
        step[q + i] = total if abs(total) > CANCELLED * absolute_dot(t.T[i], step) else 0.0


@inlined
def first_block(t: Tableau, longest: float, by_label: bool) -> tuple[int, float]:
    """The slot that first reaches a bound along `step`, and how far that is; (−1, `longest`) if none does.

    Ties go to the fastest slot, or to the lowest label, which prevents cycling.
    """
    q, k = len(t.slope), t.order[-1]
    blocker, length = -1, longest
    for i in range(k + len(t.T) - 1):
        index = t.order[i] if i < k else q + i - k
        slot = np.uintp(index)  # unsigned, which spares a test for negative positions
        if t.step[slot] == 0.0:
            continue
        slowness, value = 1.0 / t.step[slot], t.value[slot]
        reach = max(max((t.upper[slot] - value) * slowness, (t.lower[slot] - value) * slowness), 0.0)
        if reach > length or reach == math.inf:
            continue
        if blocker >= 0 and reach == length:
            faster = abs(t.step[slot]) > abs(t.step[blocker])
            if not (t.label[slot] < t.label[blocker] if by_label else faster):
                continue
        blocker, length = index, reach
    return blocker, length


@inlined
def move(t: Tableau, length: float, blocker: int) -> None:
    """Go `length` along `step`, and land the blocker, if there is one, exactly on its bound."""
    add_multiple(t.value, length, t.step)
    if blocker >= 0:
        t.value[blocker] = t.upper[blocker] if t.step[blocker] > 0.0 else t.lower[blocker]
