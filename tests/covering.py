"""A check that intervals cover as often as they promise."""

import numpy as np
from scipy import stats


def assert_covers(result, theta, alpha):
    """Fails by chance once in a million calls."""
    hits = result.covers(theta)
    assert result.counts()["failed"] == 0
    assert np.count_nonzero(~hits) <= stats.binom.isf(1e-6, hits.size, alpha)
