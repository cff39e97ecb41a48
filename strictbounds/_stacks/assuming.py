"""The curved sets that the options ask for, on one sounding's states and prior."""

from typing import Any

import numpy as np

from .._model.arrays import Mask, aligned, as_vector
from .._model.constraints import Constraints
from .._model.states import States
from .._support.errors import InputError
from ..files._assumed_sets import AssumedSets, PriorEllipsoid


def with_assumptions(
    constraints: Constraints, assumed: AssumedSets, arrays: dict[str, Any], states: States, prior_from_y: Mask
) -> Constraints:
    """`constraints` and the assumed sets. `prior_from_y` marks the prior means that were computed from y."""
    for kind, elements, bound in assumed.norms:
        constraints &= getattr(Constraints, kind)(bound, elements)
    if assumed.ellipsoid:
        constraints &= _prior_ellipsoid(assumed.ellipsoid, arrays, states, prior_from_y)
    return constraints


def _prior_ellipsoid(
    size: PriorEllipsoid, arrays: dict[str, Any], states: States, from_y: Mask
) -> Constraints:
    """A set that depends on y would void the guarantees, so those elements are left out of it."""
    mean = as_vector(arrays["prior_mean"], "prior_mean", states.size, states.names)
    cov = np.atleast_2d(aligned(arrays["prior_cov"], "prior_cov", states.names, axes=(0, -1)))
    if cov.shape != (states.size, states.size):
        raise InputError(f"prior_cov must have shape {(states.size, states.size)}, but has shape {cov.shape}")
    kept = np.flatnonzero(~from_y)
    return Constraints.ellipsoid(mean[kept], cov[np.ix_(kept, kept)], size.radius_for(len(kept)), kept)
