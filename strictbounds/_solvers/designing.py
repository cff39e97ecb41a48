"""The affine design that is shortest at a state: the certificate of that state's noiseless data."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._engines.floors import Floors, affine_floors
from .._engines.search import Ball, Ends, Limits, Search
from .._model.arrays import Array, Indices
from .._model.linear_model import LinearModel
from .affine import AffineDesign
from .noiseless import noiseless_data
from .remembering import remembered


class Plan(NamedTuple):
    """A design for reduced data, with what its rounding costs and the search that found it."""

    design: AffineDesign
    at_zero: Floors
    ends: Ends

    def floors(self, design: AffineDesign, y: Array, noise_scale: Array | float = 1.0) -> Floors:
        """What this design, or its form for raw y, gives for a batch. Rounding is yet to be charged."""
        values = design.floors(y, noise_scale).reshape(len(y), len(self.ends.values))
        return self.at_zero._replace(values=values)


def plan_on_all(
    search: Search, model: LinearModel, state: Array, alpha: float, radius: float | None = None
) -> Plan:
    """The design on all of C, flat or curved, with the least bias + `radius`·std at `state`.

    The radius is by default the quantile of `alpha`. It shapes the weights, and any radius is valid.
    """
    radius = model.noise.quantile(alpha) if radius is None else radius
    key = (Plan, state.tobytes(), alpha, radius, search.choice)
    return remembered(model, key, partial(_plan_on_all, search, model, state, alpha, radius))


def _plan_on_all(search: Search, model: LinearModel, state: Array, alpha: float, radius: Any) -> Plan:
    ends = search.ends(noiseless_data(model, state), Ball(radius**2), keep=True)
    weights, floors = affine_floors(search.prepared, ends, np.zeros(1, np.intp), None)
    return Plan(design_of(model, alpha, weights[0], floors.values[0]), floors, ends)


def plan_by_draw(
    search: Search, model: LinearModel, state: Array, alpha: float, planned: Limits, actual: Limits
) -> Plan:
    """The same with a leading axis of draws: weights for the `planned` limits, and bias for the `actual`."""
    distinct, which = _distinct(planned)
    data = noiseless_data(model, state, len(distinct[0]))
    ends = search.ends(data, Ball(model.noise.quantile(alpha) ** 2), distinct, keep=True)
    weights, floors = affine_floors(search.prepared, ends, which, actual)
    weights = weights[which] if len(weights) > 1 else weights
    return Plan(design_of(model, alpha, weights, floors.values), floors, ends)


def design_of(model: LinearModel, alpha: float, weights: Array, at_zero: Array) -> AffineDesign:
    """From arrays with an axis of 2k costs."""
    sides = (2, len(model.H))
    weights = weights.reshape(*weights.shape[:-2], *sides, model.rank)
    std = np.sqrt(np.vecdot(weights, weights))
    bias = 0.0 - at_zero.reshape(*at_zero.shape[:-1], *sides)
    return AffineDesign(weights, std, bias, model.noise.quantile(alpha), np.zeros(model.rank))


def _distinct(limits: Limits) -> tuple[Limits, Indices]:
    """The distinct rows of limits, and each draw's position among them."""
    both = np.hstack(limits)
    if (both == both[:1]).all():
        return (limits[0][:1], limits[1][:1]), np.zeros(len(both), np.intp)
    rows, which = np.unique(both, axis=0, return_inverse=True)
    low, high = np.hsplit(rows, 2)
    return (low, high), which.ravel()
