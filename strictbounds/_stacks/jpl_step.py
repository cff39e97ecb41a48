"""Recovering the last Levenberg-Marquardt step of JPL's retrieval.

K and F are evaluated at xᵢ, but the file stores x = xᵢ + dx. The retrieval found dx from

    ((1 + γ) S_a⁻¹ + K'Σ⁻¹K) dx = K'Σ⁻¹(y − F) + S_a⁻¹(x_a − xᵢ),

and putting xᵢ = x − dx leaves only what the file holds:

    (γ S_a⁻¹ + K'Σ⁻¹K) dx = K'Σ⁻¹(y − F) + S_a⁻¹(x_a − x).
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._model.arrays import Array, Mask, as_vector, require_finite
from .._model.covariance import Covariance
from .._support.errors import InputError
from ..files._jpl import DAMPING

SMALLEST_PIVOT = 1e-6  # of the equations scaled to a unit diagonal; below it, rounding would decide the step


def last_step(arrays: dict[str, Any], seen: Mask) -> Array:
    """dx, from one sounding's arrays. Only the `seen` elements, whose columns of K are not zero, moved."""
    n, p = arrays["K"].shape
    damping = arrays["damping"].item()
    if not 0 <= damping < np.inf:
        raise InputError(f"{DAMPING} is missing or negative, so the retrieval's last step cannot be undone")
    noise = Covariance.from_diagonal(arrays["fitted_std"], "noise_std", n, None, squared=False)
    residual = as_vector(arrays["fitted_y"], "y", n) - as_vector(arrays["y0"], "y0", n)
    to_prior = require_finite((arrays["x_a"] - arrays["x0"])[seen], "the prior mean less the retrieved state")

    white_K = noise.whiten(arrays["K"].T)  # (p, n)
    information = (white_K @ white_K.T)[np.ix_(seen, seen)]
    if not np.isfinite(information).all():
        require_finite(arrays["K"], "K")
    prior_precision = _solved(arrays["S_a"][np.ix_(seen, seen)], np.eye(len(to_prior)))
    gradient = (white_K @ noise.whiten(residual))[seen] + prior_precision @ to_prior

    step = np.zeros(p)
    step[seen] = _solved(damping * prior_precision + information, gradient[:, None])[:, 0]
    return step


def _solved(matrix: Array, columns: Array) -> Array:
    """matrix⁻¹ columns, for a positive definite matrix whose elements have very different units."""
    if (matrix.diagonal() > 0).all():
        scale = np.sqrt(matrix.diagonal())[:, None]
        root, solution, failed = lapack.dposv(matrix / scale / scale.T, columns / scale)
        if not failed and root.diagonal().min() > SMALLEST_PIVOT:
            return np.asarray(solution / scale)
    raise InputError(
        "the retrieval's last step cannot be undone: its prior covariance is missing or singular, or the "
        "step was not damped; name the state at which the Jacobian was evaluated with --map x0=NAME"
    )
