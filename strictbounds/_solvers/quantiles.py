"""The two quantiles that set every radius."""

from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri


def normal_quantile(alpha: Any) -> Any:
    """z, the 1 − α/2 quantile of the standard normal."""
    return -ndtri(alpha / 2)


def chi2_quantile(dof: Any, alpha: Any) -> Any:
    """χ²_dof, the 1 − α quantile; zero for no degrees of freedom."""
    return np.where(dof > 0, chdtri(np.maximum(dof, 1), alpha), 0.0)
