"""Distribution functions of many scalar Gaussian mixtures at once.

Components lie on the first axis: `weights` and `means` are (components, rows), and `stds` is (components, 1).
"""

import numpy as np
from scipy.special import ndtr, ndtri

from .._model.arrays import EPSILON, Array

ROOT_TWO_PI = np.sqrt(2 * np.pi)
TOLERANCE = 1e-7  # on the last Newton step, in standard deviations; the error left is about its square
NEWTON_STEPS = 12  # after these, only bisection, which always ends


def mixture_cdf(weights: Array, means: Array, stds: Array, w: Array) -> Array:
    """P(W <= w) for each row."""
    return np.minimum(np.einsum("kr,kr->r", weights, ndtr((w - means) / stds)), 1.0)


def mixture_pdf(weights: Array, means: Array, stds: Array, w: Array) -> Array:
    """The density at w for each row."""
    return np.einsum("kr,kr->r", weights / (ROOT_TWO_PI * stds), np.exp(-0.5 * np.square((w - means) / stds)))


def mixture_moments(weights: Array, means: Array, stds: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of each row."""
    mean = np.einsum("kr,kr->r", weights, means)
    return mean, np.sqrt(np.einsum("kr,kr->r", weights, stds**2 + np.square(means - mean)))


def mixture_quantile(weights: Array, means: Array, stds: Array, q: float) -> Array:
    """The root of CDF(w) = q for each row, by Newton's method inside a shrinking bracket.

    Newton works on Φ⁻¹(CDF), which is linear in w for one Gaussian and nearly so for most mixtures.
    """
    if q > 0.5:  # by symmetry, so that the tail in use never rounds to 1
        return -mixture_quantile(weights, -means, stds, 1 - q)
    mean, std = mixture_moments(weights, means, stds)
    if q == 0:
        return mean - np.inf
    z, scale = ndtri(q), stds.min()
    found, rows = np.full(len(mean), np.nan), np.flatnonzero(np.isfinite(std))
    weights, means = weights[:, rows], means[:, rows] - mean[rows]
    own = means + z * stds  # the mixture's quantile lies among those of its components
    low, high = own.min(axis=0), own.max(axis=0)
    w, steps = np.clip(z * std[rows], low, high), 0
    while len(rows):
        score = ndtri(mixture_cdf(weights, means, stds, w))
        low, high = np.where(score < z, w, low), np.where(score < z, high, w)
        with np.errstate(all="ignore"):
            step = (
                (z - score) * np.exp(-0.5 * score**2) / (ROOT_TWO_PI * mixture_pdf(weights, means, stds, w))
            )
        settled, steps = np.abs(step) <= TOLERANCE * scale, steps + 1
        newton = settled | ((low < w + step) & (w + step < high) & (steps <= NEWTON_STEPS))
        w = np.where(newton, w + step, (low + high) / 2)
        going = ~settled & (high - low > 4 * EPSILON * (np.abs(w) + scale))
        if not going.all():
            found[rows] = w
            rows, w, low, high = rows[going], w[going], low[going], high[going]
            weights, means = weights[:, going], means[:, going]
    return mean + found
