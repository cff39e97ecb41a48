"""The first step of preparation: variables in noise units, presolved, with the fixed ones removed."""

from dataclasses import dataclass

import numpy as np

from .._model.arrays import Array, Indices
from .._model.factorisation import column_norms
from .._model.linear_model import LinearModel
from .presolve import Presolve, product_without_noise
from .scaling import largest_entries, variable_scale

NO_BOUND = 1e15  # in noise units; data cannot be resolved on this scale, so such a bound is dropped
LARGEST_ROUNDED_LIMIT = 1e3  # in noise units; see `_limit_size`


@dataclass(frozen=True, eq=False)
class CutMap:
    """Limits on cut i become bounds on `slots[i]`: gain·limit − shift."""

    slots: Indices
    gain: Array
    shift: Array


NO_CUTS = CutMap(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Variables:
    """x = origin + basis·s, where lower <= (s, rows·s) <= upper. K, of columns <= 1, and H act on s."""

    K: Array
    H: Array
    rows: Array
    lower: Array
    upper: Array
    cuts: CutMap
    origin: Array
    basis: Array
    scale: Array  # (p,): noise units in one unit of each state element
    rounded: Array  # (k,): the size of the terms whose rounding has shifted h'x


def change_variables(model: LinearModel, cuts: Array) -> Variables:
    """`cuts` are rows a whose limits on a'x arrive later, draw by draw."""
    C, R = model.constraints, model.compression.R
    rows, norms, lower, upper = np.concatenate([C.A, C.A_eq, cuts]), column_norms(R), C.lower, C.upper
    if len(rows):
        no_limit = np.full(len(rows), np.inf)
        lower = np.concatenate([lower, -no_limit[: len(C.b)], C.b_eq, -no_limit[: len(cuts)]])
        upper = np.concatenate([upper, C.b, C.b_eq, no_limit[: len(cuts)]])
    gain = scale = variable_scale(norms, rows, lower, upper, model.H)
    in_noise_units, row_size = norms > 0, scale[:0]
    if len(rows):
        row_size = largest_entries(rows := rows / scale)
        in_noise_units = np.concatenate([in_noise_units, rows[:, in_noise_units].any(axis=1)])
        rows, gain = rows / row_size[:, None], np.concatenate([scale, 1 / row_size])
    lower, upper = lower * gain, upper * gain
    lower[in_noise_units & (lower < -NO_BOUND)] = -np.inf
    upper[in_noise_units & (upper > NO_BOUND)] = np.inf
    if len(rows) or np.count_nonzero(lower >= upper):
        return _presolved(model, Presolve(rows, lower, upper), scale, row_size[len(rows) - len(cuts) :])
    origin, basis, rounded = np.zeros(model.p), np.diag(1 / scale), np.zeros(len(model.H))
    return Variables(R / scale, model.H / scale, rows, lower, upper, NO_CUTS, origin, basis, scale, rounded)


def _presolved(model: LinearModel, presolve: Presolve, scale: Array, cut_size: Array) -> Variables:
    """`presolve` holds the rows in working units. The last are the cuts, each divided by its `cut_size`."""
    R, p, first_cut = model.compression.R, model.p, len(presolve.rows) - len(cut_size)
    presolve.simplify(np.arange(first_cut))
    slots, multiples = presolve.place_cuts(range(first_cut, len(presolve.rows)))
    kept = np.concatenate([presolve.lower[:p] < presolve.upper[:p], presolve.kept])
    kept[slots] = True
    moving, rows = kept[:p], presolve.rows[presolve.kept]
    fixed_at = np.where(moving, 0.0, presolve.lower[:p])

    # K's rounding error grows with the number of columns that presolve summed, so divide by that.
    size = np.abs(presolve.basis[:, moving]).sum(axis=0)
    basis = presolve.basis / scale[:, None]
    origin = basis @ fixed_at
    rounded = np.abs(model.H) @ (_limit_size(model, scale) + np.abs(basis) @ np.abs(fixed_at))
    basis = basis[:, moving] / size
    K, H = (
        product_without_noise(M, basis) if presolve.changed else (M / scale)[:, moving] for M in (R, model.H)
    )
    gain = np.concatenate([size, np.ones(len(rows))])
    shift = np.concatenate([np.zeros(len(size)), rows @ fixed_at])
    slots = (np.cumsum(kept) - 1)[slots]
    cut_map = CutMap(slots, gain[slots] / (multiples * cut_size), shift[slots])
    lower, upper = presolve.lower[kept] * gain - shift, presolve.upper[kept] * gain - shift
    return Variables(K, H, rows[:, moving] / size, lower, upper, cut_map, origin, basis, scale, rounded)


def _limit_size(model: LinearModel, scale: Array) -> Array:
    """How large each element may be in the sums that set it from the limits of its rows.

    A corner at zero may be a difference of such limits. Larger limits mostly stand for infinity.
    """
    C = model.constraints
    rows, limits = np.abs(np.concatenate([C.A, C.A_eq])), np.abs(np.concatenate([C.b, C.b_eq]))[:, None]
    alone = np.divide(limits, rows, out=np.zeros_like(rows), where=(rows > 0) & np.isfinite(limits))
    largest = np.minimum(alone.max(axis=0, initial=0.0), LARGEST_ROUNDED_LIMIT / scale)
    return np.minimum(largest, np.maximum(-C.lower, C.upper))
