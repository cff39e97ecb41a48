"""One move on the current face, for the objective ½‖y − Kx‖² + λ·cost'x.

With K_F = QR on the k free coordinates and u = R⁻ᵀcost_F, the minimiser on the face has the rotated residual
(λu, tail). Its misfit is λ²‖u‖² + ‖tail‖², and the gradient there is λ·slope − pull.
"""

import math

from .jit import kernel
from .tableau import CANCELLED, Tableau
from .vectors import absolute_dot, add_multiple, assign, clear, dot

GRADIENT_NOISE = 2e-12  # above DEPENDENT, so that misfit alone never releases a dependent column


@kernel
def solve_cost(t: Tableau) -> float:
    """Fill `u` and `slope` by forward substitution. Returns ‖u‖²."""
    assign(t.slope, t.T[-1])
    total = 0.0
    for i in range(t.order[-1]):
        j = t.order[i]
        t.u[i] = t.slope[j] / t.W[i, j]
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


@kernel
def solve_pull(t: Tableau) -> None:
    """Fill `pull`. It is zero on the free coordinates."""
    clear(t.pull)
    for i in range(t.order[-1], len(t.W) - 1):
        add_multiple(t.pull, t.W[i, len(t.pull)], t.W[i])


@kernel
def solve_step(t: Tableau, rows: int) -> None:
    """Complete `step` so that it lowers the first `rows` of the rotated residual by `work`."""
    W, order, step, q = t.W, t.order, t.step, len(t.slope)
    for i in range(rows - 1, -1, -1):
        # Substitution by columns: the updates do not wait on each other.
        j = order[i]
        step[j] = t.work[i] / W[i, j]
        for above in range(i):
            t.work[above] -= step[j] * W[above, j]
    for i in range(len(t.T) - 1):
        total = dot(t.T[i], step)
        step[q + i] = total if abs(total) > CANCELLED * absolute_dot(t.T[i], step) else 0.0


@kernel
def first_block(t: Tableau, longest: float, by_label: bool) -> tuple[int, float]:
    """The slot that first reaches a bound along `step`, and how far that is; (−1, `longest`) if none does.

    Ties go to the fastest slot, or to the lowest label, which prevents cycling.
    """
    q, k = len(t.slope), t.order[-1]
    blocker, length = -1, longest
    for i in range(k + len(t.T) - 1):
        slot = t.order[i] if i < k else q + i - k
        speed = t.step[slot]
        room = max(t.upper[slot] - t.value[slot] if speed > 0.0 else t.value[slot] - t.lower[slot], 0.0)
        if speed == 0.0 or room == math.inf or room > length * abs(speed):
            continue
        reach = room / abs(speed)
        if blocker >= 0 and reach >= length:
            wins = t.label[slot] < t.label[blocker] if by_label else abs(speed) > abs(t.step[blocker])
            if not wins:
                continue
        blocker, length = slot, reach
    return blocker, length


@kernel
def move(t: Tableau, length: float, blocker: int) -> None:
    """Go `length` along `step`, and land the blocker, if there is one, exactly on its bound."""
    add_multiple(t.value, length, t.step)
    if blocker >= 0:
        t.value[blocker] = t.upper[blocker] if t.step[blocker] > 0.0 else t.lower[blocker]


@kernel
def can_move(t: Tableau, j: int, heading: float) -> bool:
    """Whether coordinate j has room in the direction of `heading`'s sign."""
    return t.value[j] < t.upper[j] if heading > 0.0 else t.value[j] > t.lower[j]
