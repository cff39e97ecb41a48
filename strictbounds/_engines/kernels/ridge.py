"""The ridge parameter of an end, or of the fit, within the unit ball and for a diagonal K.

For any μ > 0, the states with ‖y − Kv‖² <= r² and ‖v‖ <= 1 lie in the one ellipsoid
‖y − Kv‖² + μ‖v‖² <= r² + μ, whose least cost has a closed form. The best μ puts that minimiser on the sphere.
"""

import math

from ..._model.arrays import Array
from .jit import entry_point, kernel

LEAST_RIDGE = 1e-14  # here the unit ball no longer matters
GREATEST_RIDGE = 1e22  # and here the data no longer do
BISECTIONS = 44


@entry_point
def find_ridges(
    singular: Array, y: Array, allowed: Array, costs: Array, free_costs: Array, ridges: Array, steps: Array
) -> None:
    """Fill `ridges` and `steps`, each (costs, draws), with μ and λ. A cost of zero gives the fit.

    The minimiser is (singular·y − λ·cost)/(singular² + μ). `free_costs` are those of one more variable, which
    the ball does not limit and whose datum is zero.
    """
    for i in range(len(costs)):
        for draw in range(len(y)):
            low = LEAST_RIDGE
            high = GREATEST_RIDGE
            for _ in range(BISECTIONS):
                ridge = math.sqrt(low * high)
                step = _step(singular, y[draw], allowed[draw], costs[i], free_costs[i], ridge)
                if _squared_size(singular, y[draw], costs[i], ridge, step) > 1.0:
                    low = ridge
                else:
                    high = ridge
            ridges[i, draw] = high
            steps[i, draw] = _step(singular, y[draw], allowed[draw], costs[i], free_costs[i], high)


@kernel
def _step(singular: Array, y: Array, allowed: float, cost: Array, free_cost: float, ridge: float) -> float:
    """The λ that takes the minimiser to the edge of the combined ellipsoid."""
    room = allowed + ridge
    variance = free_cost**2
    for j in range(len(y)):
        precision = singular[j] ** 2 + ridge
        room -= ridge * y[j] ** 2 / precision
        variance += cost[j] ** 2 / precision
    return math.sqrt(room / variance) if room > 0.0 and variance > 0.0 else 0.0


@kernel
def _squared_size(singular: Array, y: Array, cost: Array, ridge: float, step: float) -> float:
    total = 0.0
    for j in range(len(y)):
        total += ((singular[j] * y[j] - step * cost[j]) / (singular[j] ** 2 + ridge)) ** 2
    return total
