"""Data without noise, on which lengths are planned before any y is seen."""

import numpy as np

from .._engines.search import search_for
from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel


def noiseless_data(model: LinearModel, states: Array, repeats: int = 1) -> ReducedData:
    """Kx for one state or a stack, each repeated."""
    coordinates = (states.reshape(-1, model.p) @ model.compression.R.T).repeat(repeats, axis=0)
    return ReducedData(coordinates, np.zeros(len(coordinates)))


def within_constraints(model: LinearModel, state: Array) -> Array:
    """`state` if it lies in C, else a state in C that is near it or gives similar data."""
    clipped = model.constraints.clip(state)
    if model.constraints.contains(clipped):
        return clipped
    return search_for(model).best_fit(noiseless_data(model, state))[0]


def spread_of_states(model: LinearModel) -> Array:
    """States from 1 to 10,000 noise units inside the bounds, for planning when there is no reference."""
    depths = np.logspace(0, 4, 5)[:, None] / search_for(model).prepared.scale
    return np.array([within_constraints(model, x) for x in model.constraints.inside_bounds(depths)])
