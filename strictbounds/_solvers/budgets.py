"""Splitting α between the inner interval and the side information, without looking at any data."""

from collections.abc import Callable

import numpy as np

from .._model.arrays import Array
from .._support.errors import InputError

ROUNDING = 1e-12
SHARES = 1 / (1 + np.exp(-np.arange(-12.0, 3.1, 0.25)))  # of a pair's budget: 6e-6 to 0.95
SWEEPS = 3


def split_budget(
    alpha: float, gamma: float | None, given: list[float | None], score: Callable[[Array], Array]
) -> tuple[float, Array]:
    """γ and each α_i, with γ + Σα_i <= α. Those that are None are chosen to minimise `score`.

    `score` maps candidate rows (γ, α_1, α_2, ...) to a measure of length.
    """
    levels = np.array([gamma, *given], dtype=float)
    open_levels = np.flatnonzero(np.isnan(levels))
    spare = alpha - np.nansum(levels)
    if spare < -ROUNDING * alpha or (len(open_levels) and spare <= ROUNDING * alpha):
        raise InputError(
            f"the budgets exceed alpha = {alpha:g}: gamma and the items' alphas that are set add up to "
            f"{alpha - spare:g}" + (", which leaves nothing for the rest" if len(open_levels) else "")
        )
    if len(open_levels):
        levels[open_levels] = spare / len(open_levels)
    # Trade budget between the first open level and each of the others in turn.
    for other in np.tile(open_levels[1:], SWEEPS if len(open_levels) > 2 else 1):
        first = open_levels[0]
        candidates = np.tile(levels, (len(SHARES) + 1, 1))
        candidates[1:, other] = SHARES * (levels[first] + levels[other])
        candidates[1:, first] = levels[first] + levels[other] - candidates[1:, other]
        levels = candidates[np.argmin(np.nan_to_num(score(candidates), nan=np.inf, posinf=np.inf))]
    return float(levels[0]), levels[1:]
