"""The normal quantile, for what is Gaussian whatever the noise in y: priors and side measurements."""

from typing import Any

from scipy.special import ndtri


def normal_quantile(alpha: Any) -> Any:
    """z, the 1 − α/2 quantile of the standard normal."""
    return -ndtri(alpha / 2)
