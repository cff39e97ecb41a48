"""How far each element may plausibly lie from the reference state."""

from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, aligned
from .._model.linear_model import LinearModel
from .._support.errors import InputError

PLAUSIBLE = 3.0  # yardsticks


class Yardstick(NamedTuple):
    """Each element's prior standard deviation or, without a prior, its size in the reference state."""

    sizes: Array
    is_prior: bool

    def describe(self, multiple: float) -> str:
        """A half-width of `multiple` yardsticks, in words."""
        if multiple == 0:
            return "exactly"
        return f"to ±{multiple:g} prior σ" if self.is_prior else f"to ±{100 * multiple:g}%"


def yardstick_for(model: LinearModel, state: Array, prior_cov: Any) -> Yardstick:
    """From `prior_cov` if there is one, else from `state`."""
    if prior_cov is None:
        return Yardstick(np.abs(state), is_prior=False)
    return Yardstick(prior_stds(model, prior_cov), is_prior=True)


def as_prior_cov(model: LinearModel, prior_cov: Any) -> Array:
    """Aligned with the state, and of the right shape."""
    cov = np.atleast_2d(aligned(prior_cov, "prior_cov", model.names, axes=(0, -1)))
    if cov.shape != (model.p, model.p):
        raise InputError(f"prior_cov must have shape {(model.p, model.p)}, but has shape {cov.shape}")
    return cov


def prior_stds(model: LinearModel, prior_cov: Any) -> Array:
    """The roots of the diagonal, which is all that is checked."""
    variances = np.diag(as_prior_cov(model, prior_cov))
    if not (np.isfinite(variances) & (variances >= 0)).all():
        raise InputError("prior_cov must have finite variances on its diagonal, none of them negative")
    return np.sqrt(variances)
