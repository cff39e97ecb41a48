"""Units for variables and rows in which the engines' tolerances mean the same everywhere."""

import numpy as np

from .._model.arrays import Array

DATA_REACH = 100.0  # noise units that a seen variable is taken to span, when it bounds a barely seen one
FAINT = 1e-100  # a scale that might make a cost overflow
LARGEST_COST = 1e300


def largest_entries(rows: Array) -> Array:
    """The size of each row; 1 for a row of zeros."""
    size = np.abs(rows).max(axis=1, initial=0.0)
    size[size == 0] = 1.0
    return size


def variable_scale(norms: Array, rows: Array, lower: Array, upper: Array, costs: Array) -> Array:
    """Working units in one unit of each variable, given its column's norm. Bounds are on (x, rows·x).

    The working unit is the change that moves the data by one noise unit, or the variable's whole range if
    that is smaller. Otherwise a barely seen variable would swamp every row that it shares with others.
    """
    scale = norms if np.count_nonzero(norms) == len(norms) else _borrowed(norms, [rows, costs])
    if len(scale) and scale[scale.argmin()] < FAINT:
        scale = np.maximum(scale, np.abs(costs).max(axis=0, initial=1.0) / LARGEST_COST)
    size = _implied_size(scale, rows, lower, upper)
    if not np.count_nonzero(short := size * scale < 1):
        return scale
    return np.divide(1.0, size, out=scale.copy(), where=short & (size > 0))


@np.errstate(over="ignore")
def _borrowed(norms: Array, matrices: list[Array]) -> Array:
    """`norms`, with each variable that the data do not see scaled by the rows that tie it to others."""
    scale = norms.copy()
    for rows in matrices:
        while (unknown := scale == 0).any():
            known_size = np.abs(rows[:, ~unknown] / scale[~unknown]).max(axis=1, initial=0.0)
            ties = np.abs(rows[known_size > 0][:, unknown]) / known_size[known_size > 0, None]
            if not ties.any():
                break
            scale[unknown] = ties.max(axis=0)
    scale[scale == 0] = 1.0
    return scale


def _implied_size(scale: Array, rows: Array, lower: Array, upper: Array) -> Array:
    """About how far from zero each variable can be, by its bounds and by what each row passes on."""
    p = len(scale)
    if not len(rows):
        return np.maximum(upper, -lower)
    # The positive and negative parts of each variable, and the two sides of each row, are taken apart.
    extent = np.clip(np.concatenate([upper[:p], -lower[:p]]), 0.0, np.tile(DATA_REACH / scale, 2))
    limits = np.concatenate([upper[p:], -lower[p:]])
    signed = np.block([[rows, -rows], [-rows, rows]])[np.isfinite(limits)]
    limits, relief = np.maximum(limits[np.isfinite(limits)], 0.0), np.maximum(-signed, 0.0)
    row, part = np.nonzero(signed > 0)
    for _ in range(p):
        before = extent.copy()
        with np.errstate(over="ignore"):
            np.minimum.at(extent, part, (limits + relief @ extent)[row] / signed[row, part])
        if (extent >= before / 4).all():
            break
    return np.maximum(extent[:p], extent[p:])
