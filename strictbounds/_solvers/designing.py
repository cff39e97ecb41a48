"""The affine design that is shortest at a state: the certificate of that state's noiseless data."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._engines.search import Ball, Ends, Limits, Search
from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .affine import AffineDesign
from .noiseless import noiseless_data


def design_on_all(
    search: Search, model: LinearModel, state: Array, alpha: float
) -> tuple[AffineDesign, Ends]:
    """The design for reduced data on all of C, and the ends that it was read from."""
    designs, ends = _designs(search, model, state, alpha, None)
    return _chosen(designs, 0), ends


def design_by_draw(
    search: Search, model: LinearModel, state: Array, alpha: float, planned: Limits, actual: Limits
) -> tuple[AffineDesign, Ends]:
    """The same with a leading axis of draws: weights for the `planned` limits, and bias for the `actual`."""
    distinct, which = _distinct(planned)
    designs, ends = _designs(search, model, state, alpha, distinct)
    design = _chosen(designs, which)
    shift = search.bound_shift(ends, distinct, which, actual)
    return replace(design, bias=design.bias - _by_draw(shift)), ends


def _designs(
    search: Search, model: LinearModel, state: Array, alpha: float, limits: Limits | None
) -> tuple[AffineDesign, Ends]:
    """One design for each row of limits."""
    z = model.noise.quantile(alpha)
    k = len(model.H)
    data = noiseless_data(model, state, 1 if limits is None else len(limits[0]))
    ends = search.ends(data, Ball(z**2), limits, keep=True)
    finite = np.isfinite(ends.values)
    w = np.where(finite[..., None], ends.found.w, 0.0)
    weights = search.prepared.weights(w, np.arange(2 * k)[:, None] % k)
    std = np.sqrt(np.vecdot(w, w))
    radius = np.sqrt(np.where(finite, ends.found.radius2, 0.0))
    # The certified value is w'y − radius·‖w‖ − bias, at the noiseless y.
    bias = np.vecdot(weights, data.coordinates) - radius * std - ends.values
    return AffineDesign(_by_draw(weights), _by_draw(std), _by_draw(bias), z, np.zeros(model.rank)), ends


def _distinct(limits: Limits) -> tuple[Limits, Any]:
    """The distinct rows of limits, and an index that gives each draw its row, or broadcasts the only one."""
    both = np.hstack(limits)
    if (both == both[:1]).all():
        return (limits[0][:1], limits[1][:1]), slice(None)
    rows, which = np.unique(both, axis=0, return_inverse=True)
    low, high = np.hsplit(rows, 2)
    return (low, high), which.ravel()


def _by_draw(by_cost: Array) -> Array:
    """From the search's axes (2k, draws, ...) to a design's (draws, 2, k, ...)."""
    costs, draws, *rest = by_cost.shape
    return by_cost.swapaxes(0, 1).reshape(draws, 2, costs // 2, *rest)


def _chosen(designs: AffineDesign, which: Any) -> AffineDesign:
    return replace(designs, weights=designs.weights[which], std=designs.std[which], bias=designs.bias[which])
