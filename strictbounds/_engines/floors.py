"""Lower bounds on the costs that serve many data, and what each draw must then allow for rounding.

A dual point gives a bound that is affine in the data. It is exact for the program, and for the user's own
problem it holds once `per_blur` and `per_size` are charged against the draw's margin.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.compression import ReducedData
from .._model.factorisation import SAFE_NORMS
from .ends import Caveats, Ends
from .kernels.pricing import price_points
from .margins import NOTICEABLE, Query, doubt
from .prepare import Costs, Prepared
from .program import Batch, Task
from .reach import BLUR, SIZE
from .variables import Limits, limits_for


class Floors(NamedTuple):
    """Each array is (draws or 1, 2k), with the costs in the order of `Ends`."""

    values: Array
    per_blur: Array
    per_size: Array

    def charged(self, margins: Array) -> Array:
        """The values, less their charge for margins (draws, 1 or 2k, 2)."""
        values = self.values
        for rate, part in ((self.per_blur, BLUR), (self.per_size, SIZE)):
            if np.count_nonzero(rate) == rate.size:
                values = values - rate * margins[..., part]
            elif np.count_nonzero(rate):  # what has no error is not charged, even for an infinite margin
                values = values - rate * np.where(rate > 0, margins[..., part], 0.0)
        return values


def affine_floors(
    prepared: Prepared, ends: Ends, which: Indices, limits: Limits | None
) -> tuple[Array, Floors]:
    """Weights (rows, 2k, rank) from the points in `ends`, and the floors that they give for zero data.

    Draw i has the weights of row ``which[i]``, and its own `limits`. Its cost is at least the floor, plus the
    weights times its noiseless reduced data.
    """
    if ends.tilts is None:
        return _priced(prepared, prepared.signed, ends, which, limits)
    if limits is None:
        weights, floors = _tilted_at_once(prepared, ends, ends.tilts)
        return weights, Floors(*(part[which] for part in floors))
    costs, rows = ends.values.shape
    weights = np.zeros((rows, costs, prepared.rank))
    table = np.empty((len(Floors._fields), len(which), costs))
    for row in np.unique(which):
        draws = np.flatnonzero(which == row)
        own = replace(ends, values=ends.values[:, [row]], points=ends.points[:, [row]])
        tilted = prepared.tilted(ends.tilts[:, [row]])
        own_limits = limits_for(limits, draws)
        weights[row], table[:, draws] = _priced(prepared, tilted, own, np.zeros_like(draws), own_limits)
    return weights, Floors(*table)


def _tilted_at_once(prepared: Prepared, ends: Ends, tilts: Array) -> tuple[Array, Floors]:
    """Without limits the rows differ only in their costs, so they can be priced as more costs of one row."""
    costs, rows, width = ends.points.shape
    flat = replace(ends, values=ends.values.reshape(-1, 1), points=ends.points.reshape(-1, 1, width))
    weights, floors = _priced(prepared, prepared.tilted(tilts), flat, np.zeros(1, np.intp), None)
    weights = weights.reshape(costs, rows, prepared.rank).swapaxes(0, 1)
    return weights, Floors(*(part.reshape(costs, rows).T for part in floors))


def _priced(
    prepared: Prepared, signed: Costs, ends: Ends, which: Indices, limits: Limits | None
) -> tuple[Array, Floors]:
    m, q, _ = ends.program.shape
    found = np.isfinite(ends.values) & _can_be_squared(signed.gains)[:, None]
    found &= _can_be_squared(ends.points[..., q : q + m]) & np.isfinite(ends.points[..., :-1]).all(axis=2)
    absent = np.where(np.isnan(ends.values), np.nan, -np.inf)
    points = np.where(found[..., None], ends.points, 0.0)
    w = np.zeros((*found.shape, prepared.program.shape[0]))
    w[..., :m] = points[..., q : q + m]
    weights = prepared.weights(w, signed.gains[:, None] * found[..., None])

    zero = prepared.project(ReducedData(np.zeros((1, prepared.rank)), np.zeros(1)))
    lower, upper = prepared.bounds(limits)
    batch = Batch(zero.y[:, :m], lower, upper, lower)
    task = Task(signed.on_program, zero.outside, cost_errors=signed.errors)
    values, rates = np.empty((2, len(points), len(which)))
    price_points(
        (ends.program.matrices[:], batch[:], task[:]), points, which, np.empty((3, q)), values, rates
    )
    values += signed.constants + signed.gains @ zero.absorbed.T
    values = np.where(found[:, which], values, absent[:, which])
    per_blur = np.sqrt(np.vecdot(weights, weights))[:, which]
    if signed.leaks is not None:
        per_blur += signed.leaks
    return weights.swapaxes(0, 1), Floors(values.T, per_blur.T, np.where(found[:, which], rates, 0.0).T)


def _can_be_squared(weights: Array) -> Mask:
    """Along the last axis. Other weights give no end, since their norm would be lost."""
    largest = np.abs(weights).max(axis=-1, initial=0.0)
    return (largest == 0) | ((SAFE_NORMS[0] < largest) & (largest < SAFE_NORMS[1]))


def range_floors(prepared: Prepared, ranges: Ends, limits: Limits | None) -> Floors:
    """The floors that the constraints alone give, from a search's `ranges`."""
    weights, floors = affine_floors(prepared, ranges, np.arange(ranges.values.shape[1]), limits)
    usable = ~weights.any(axis=2) & ~np.isnan(floors.values)
    return floors._replace(values=np.where(usable, floors.values, -np.inf))


def margins_below(prepared: Prepared, caps: Array, query: Query) -> tuple[Array, Caveats]:
    """(draws, 1 or 2k, 2): margins for ends that will be no higher than `caps`, (draws, 2k)."""
    shared, doubtful = prepared.margins.shared(query)
    caveats = Caveats()
    if not len(doubtful):
        return shared[:, None], caveats
    margins = np.repeat(shared[:, None], caps.shape[1], axis=1)
    for cost in range(caps.shape[1]):
        draws = doubtful[np.isfinite(caps[doubtful, cost])]
        if not len(draws):
            continue
        own = np.fmin(prepared.margins.for_cost(cost, caps[draws, cost], query.take(draws)), shared[draws])
        margins[draws, cost] = own
        if np.isinf(own).any():
            caveats.uncertified.add(cost)
        elif (doubt(own) > NOTICEABLE).any():
            caveats.widened.add(cost)
    return margins, caveats
