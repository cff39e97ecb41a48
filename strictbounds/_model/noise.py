"""The noise in y: how it is drawn, reduced and tested, and the quantiles that set an interval's length."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri

from .._support.errors import InputError
from .arrays import Array, Labels
from .compression import Compression, ReducedData
from .covariance import Covariance

BISECTIONS = 24


class Noise(ABC):
    """What solvers and studies ask of ``model.noise``. Misfits and weights are in whitened units."""

    @abstractmethod
    def quantile(self, alpha: Any) -> Any:
        """z: for any fixed weights w, |w'ε| exceeds z‖w‖ with probability α at most."""

    def bias_aware_quantile(self, alpha: float, bias: Array) -> Array:
        """z >= 0: |w'ε + b| exceeds (bias + z)‖w‖ with probability α at most, if |b| <= bias·‖w‖."""
        return np.full(bias.shape, self.quantile(alpha))

    @abstractmethod
    def squared_radius(self, dof: Any, alpha: Any) -> Any:
        """What the squared norm of ε in `dof` fixed directions exceeds with probability α at most."""

    @abstractmethod
    def p_value(self, misfit: Any, dof: Any) -> Any:
        """The chance that the squared norm of ε in `dof` fixed directions is `misfit` or more."""

    @abstractmethod
    def reduction(self, K: Array, offset: Array, channels: int) -> Compression:
        """What turns y into sufficient statistics. K may have been folded from more `channels`."""

    @abstractmethod
    def simulate(self, mean: Array, rng: np.random.Generator) -> Array:
        """One noisy y for each noise-free y along the last axis of `mean`."""

    @abstractmethod
    def simulate_reduced(self, rank: int, draws: int, rng: np.random.Generator) -> ReducedData:
        """The sufficient statistics of noise alone, for a K of this rank, without drawing each channel."""

    @abstractmethod
    def simulate_given(self, reduced: ReducedData, Q: Array, rng: np.random.Generator) -> Array:
        """(draws, n): noise whose statistics are `reduced`, where the columns of Q span the whitened K."""


class GaussianNoise(Covariance, Noise):
    """Gaussian noise whose covariance is known."""

    def quantile(self, alpha: Any) -> Any:
        """The 1 − α/2 quantile of the standard normal."""
        return -ndtri(alpha / 2)

    def bias_aware_quantile(self, alpha: float, bias: Array) -> Array:
        """The 1 − α quantile of |N(bias, 1)|, less the bias; never below zero."""
        z = np.full(bias.shape, self.quantile(alpha))
        for halving in range(1, BISECTIONS):
            lower = z - self.quantile(alpha) / 2**halving
            z = np.where(ndtr(-lower) + ndtr(-lower - 2 * bias) <= alpha, lower, z)
        return z

    def squared_radius(self, dof: Any, alpha: Any) -> Any:
        """The 1 − α quantile of χ²; zero for no degrees of freedom."""
        return np.where(dof > 0, chdtri(np.maximum(dof, 1), alpha), 0.0)

    def p_value(self, misfit: Any, dof: Any) -> Any:
        """The upper tail of χ²; one for no degrees of freedom, and NaN for a missing misfit."""
        return chdtrc(np.maximum(dof, 1), misfit * (dof > 0))

    def reduction(self, K: Array, offset: Array, channels: int) -> Compression:
        """The QR factorisation of the whitened K."""
        return Compression(K, self, offset, channels)

    def simulate(self, mean: Array, rng: np.random.Generator) -> Array:
        """`mean` plus noise."""
        return mean + self.colour(rng.standard_normal(mean.shape))

    def simulate_reduced(self, rank: int, draws: int, rng: np.random.Generator) -> ReducedData:
        """Standard normal coordinates, and χ² outside them."""
        coordinates = rng.standard_normal((draws, rank))
        dof = len(self.std) - rank
        outside = 2 * rng.standard_gamma(dof / 2, draws)  # χ², which is 0 when dof is 0
        return ReducedData(coordinates, outside)

    def simulate_given(self, reduced: ReducedData, Q: Array, rng: np.random.Generator) -> Array:
        """Outside the range of K, whitened noise has a uniform direction, independent of its norm."""
        white = reduced.coordinates @ Q.T
        channels, rank = Q.shape
        if channels > rank:
            direction = rng.standard_normal(white.shape)
            direction -= direction @ Q @ Q.T
            direction *= np.sqrt(reduced.outside / np.vecdot(direction, direction))[:, None]
            white += direction
        return self.colour(white)


def as_noise(channels: int, labels: Labels = None, **given: Any) -> GaussianNoise:
    """From whichever of the caller's ``noise_var``, ``noise_std`` and ``noise_cov`` is not None.

    ``noise_cov`` may be another model's noise, which is then shared.
    """
    used = [name for name, value in given.items() if value is not None]
    if len(used) != 1:
        *first, last = given
        raise InputError(f"give exactly one of {', '.join(first)} and {last}; got {used or 'none'}")
    (name,) = used
    if name != "noise_cov":
        return GaussianNoise.from_diagonal(given[name], name, channels, labels, squared=name == "noise_var")
    cov = given[name]
    if not isinstance(cov, GaussianNoise):
        return GaussianNoise.from_matrix(cov, "noise_cov", channels, labels)
    if len(cov.std) != channels:
        raise InputError(f"the noise has {len(cov.std)} channels, but K has {channels} rows")
    return cov
