"""Seeds for simulations, and the Monte Carlo error of what they count."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from .errors import InputError


def seed_from(rng: Any) -> tuple[int, ...]:
    """Entropy for all the streams of one run."""
    try:
        return tuple(np.random.default_rng(rng).integers(2**63, size=2).tolist())
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed of 0 or more, or a NumPy Generator; got {rng!r}") from None


def binomial_limits(successes: Any, trials: int, confidence: float = 0.95) -> tuple[Any, Any]:
    """The exact (Clopper–Pearson) limits of a proportion."""
    tail, failures = (1 - confidence) / 2, trials - successes
    lower = np.where(successes > 0, betaincinv(successes, failures + 1, tail), 0.0)
    return lower, np.where(failures > 0, betaincinv(successes + 1, failures, 1 - tail), 1.0)
