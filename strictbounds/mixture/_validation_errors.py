"""Error bars for soundings that come in groups, each of which shares one reference value."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from .._model.arrays import Array
from .._support.sampling import binomial_limits


def mean_limits(values: Array, groups: Any, confidence: float) -> tuple[float, float, float]:
    """The mean and its limits, from Student's t on the groups. One group alone gives no limits."""
    variance, sizes = _variance_of_mean(values, groups)
    mean = float(values.mean())
    reach = stdtrit(_effective_count(sizes) - 1, (1 + confidence) / 2) * np.sqrt(variance)
    return mean, mean - reach, mean + reach


def share_limits(hits: Any, groups: Any, confidence: float) -> tuple[float, float, float]:
    """A proportion and its limits: Clopper–Pearson's at an effective sample size (Korn and Graubard, 1998).

    Where the groups cannot show how alike their members are, each group counts as one sounding.
    """
    variance, sizes = _variance_of_mean(hits.astype(float), groups)
    share, least, level = float(hits.mean()), _effective_count(sizes), (1 + confidence) / 2
    count = least
    if variance > 0 and least > 1:
        few_groups = (stdtrit(len(hits) - 1, level) / stdtrit(least - 1, level)) ** 2
        count = np.clip(share * (1 - share) / variance * few_groups, least, len(hits))
    lower, upper = binomial_limits(share * count, count, confidence)  # type: ignore[arg-type]
    return share, float(lower), float(upper)


def _variance_of_mean(values: Array, groups: Any) -> tuple[float, Any]:
    """The cluster-robust variance with Bell and McCaffrey's correction, and the groups' sizes."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.nan, sizes
    totals = np.bincount(codes, values - values.mean())
    return float(np.sum(totals**2 / (1 - sizes / len(values)))) / len(values) ** 2, sizes


def _effective_count(sizes: Array) -> float:
    """How many groups of equal size carry as much information, when members of a group are identical."""
    return float(sizes.sum() ** 2 / np.square(sizes).sum())
