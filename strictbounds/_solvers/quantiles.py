"""The normal quantile, for what is Gaussian whatever the noise in y: priors and side measurements."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

BISECTIONS = 50


def normal_quantile(alpha: Any) -> Any:
    """z, the 1 − α/2 quantile of the standard normal."""
    return -ndtri(alpha / 2)


def quantile_with_room(alpha: float, room: Any) -> Any:
    """The least q >= 0 with Φ̄(q) + Φ̄(q + room) <= α. It falls from z to the one-sided quantile.

    It serves two ends that cannot both meet their worst bias: together they stay `room` standard deviations
    clear of it.
    """
    enough = np.full(np.shape(room), normal_quantile(alpha))
    too_small = np.zeros(np.shape(room))
    for _ in range(BISECTIONS if np.any(room) else 0):
        middle = (enough + too_small) / 2
        covers = ndtr(-middle) + ndtr(-middle - room) <= alpha
        enough = np.where(covers, middle, enough)
        too_small = np.where(covers, too_small, middle)
    return enough
