"""Noticing a noise variance that was taken from the counts themselves."""

import numpy as np

from .arrays import Array

CHANCE = 1e-12  # at most, that Gaussian data match variances which were fixed beforehand
LOOSEST_MATCH = 0.1  # in standard deviations; admits square roots that were rounded in a file

OWN_VARIANCE = (
    "the noise variance equals y. Counts cannot stand for their own variance: bins that fall low get too "
    "much weight, so intervals come out too low. Counts need a Poisson model, which strictbounds does not "
    "have. As an approximation, set noise_var to expected counts that do not come from this y, such as "
    "a simulation's"
)


def is_own_variance(y: Array, std: Array) -> bool:
    """Whether std² follows y too closely for chance. Empty bins, whose variance is made up, are left out."""
    fullest = y.argmax()
    if abs(std[fullest] - y[fullest] / std[fullest]) > LOOSEST_MATCH:
        return False
    filled = y > 0
    counts = y[filled]
    spread = std[filled]
    if len(np.unique(spread)) < 2:  # one value for all is a stated noise level
        return False
    tolerance = min(CHANCE ** (1 / len(counts)), LOOSEST_MATCH)
    return bool((np.abs(spread - counts / spread) <= tolerance).all())
