"""The first step of preparation: variables in noise units, presolved, with the fixed ones removed."""

from dataclasses import dataclass

import numpy as np

from .._model.arrays import Array, Indices
from .._model.compression import column_norms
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
    C, R, p = model.constraints, model.compression.R, model.p
    rows, norms = np.concatenate([C.A, C.A_eq, cuts]), column_norms(R)
    no_limit = np.full(len(rows), np.inf)
    lower = np.concatenate([C.lower, -no_limit[: len(C.b)], C.b_eq, -no_limit[: len(cuts)]])
    upper = np.concatenate([C.upper, C.b, C.b_eq, no_limit[: len(cuts)]])
    scale = variable_scale(norms, rows, lower, upper, model.H)
    rows /= scale
    row_size = largest_entries(rows)
    for bounds in (lower, upper):
        bounds *= np.concatenate([scale, 1 / row_size])
    in_noise_units = np.concatenate([norms > 0, rows[:, norms > 0].any(axis=1)])
    lower[in_noise_units & (lower < -NO_BOUND)] = -np.inf
    upper[in_noise_units & (upper > NO_BOUND)] = np.inf
    rounded = np.abs(model.H) @ _limit_size(model, scale)

    presolve, first_cut = Presolve(rows / row_size[:, None], lower, upper), len(rows) - len(cuts)
    presolve.simplify(np.arange(first_cut))
    slots, multiples = presolve.place_cuts(range(first_cut, len(rows)))
    kept = np.concatenate([presolve.lower[:p] < presolve.upper[:p], presolve.kept])
    kept[slots] = True
    moving, rows = kept[:p], presolve.rows[presolve.kept]
    fixed_at = np.where(moving, 0.0, presolve.lower[:p])

    # K's rounding error grows with the number of columns that presolve summed, so divide by that.
    size = np.abs(presolve.basis[:, moving]).sum(axis=0)
    basis = presolve.basis / scale[:, None]
    origin, rounded = basis @ fixed_at, rounded + np.abs(model.H) @ (np.abs(basis) @ np.abs(fixed_at))
    basis = basis[:, moving] / size
    K, H = (
        product_without_noise(M, basis) if presolve.changed else (M / scale)[:, moving] for M in (R, model.H)
    )
    gain = np.concatenate([size, np.ones(len(rows))])
    shift = np.concatenate([np.zeros(len(size)), rows @ fixed_at])
    slots = (np.cumsum(kept) - 1)[slots]
    cut_map = CutMap(slots, gain[slots] / (multiples * row_size[first_cut:]), shift[slots])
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
