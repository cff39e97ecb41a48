"""Gaussian covariances, diagonal or full, held by a square root."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._support.errors import InputError
from .arrays import Array, Labels, aligned, as_vector, frozen, require_finite

ASYMMETRY_TOLERANCE = 1e-6  # in correlation units; admits matrices that were stored in float32


@dataclass(frozen=True, eq=False)
class Covariance:
    """Σ = SS' with S = diag(std) · root. `root` is the correlation's Cholesky factor, or None if diagonal.

    Every method acts on the last axis of its argument.
    """

    std: Array
    root: Array | None = None

    @classmethod
    def from_diagonal(cls, value: Any, name: str, size: int, labels: Labels, squared: bool) -> Self:
        """From variances (`squared`) or standard deviations."""
        spread = _require_positive(as_vector(value, name, size, labels, broadcast=True), name)
        return cls(frozen(np.sqrt(spread) if squared else spread))

    @classmethod
    def from_matrix(cls, value: Any, name: str, size: int, labels: Labels = None) -> Self:
        """From a full matrix, which is judged as a correlation so that units do not matter."""
        matrix = require_finite(aligned(value, name, labels, axes=(0, -1)), name)
        if matrix.shape != (size, size):
            raise InputError(f"{name} must have shape ({size}, {size}), but has shape {matrix.shape}")
        std = frozen(np.sqrt(_require_positive(matrix.diagonal(), f"the diagonal of {name}")))
        if np.count_nonzero(matrix) == size:
            return cls(std)
        correlation = matrix / std / std[:, None]
        asymmetry = correlation - correlation.T
        if asymmetry.max() > ASYMMETRY_TOLERANCE:
            i, j = sorted(divmod(int(asymmetry.argmax()), size))
            raise InputError(
                f"{name} is not a covariance: it is not symmetric, see [{i}, {j}] and [{j}, {i}]"
            )
        root, failed_at = lapack.dpotrf((correlation - asymmetry / 2).T, lower=True, overwrite_a=True)
        if failed_at:
            raise InputError(
                f"{name} is not a usable covariance: it is not positive definite "
                f"(its leading {failed_at} × {failed_at} block has an eigenvalue of zero or less)"
            )
        return cls(std, frozen(root))

    def whiten(self, values: Array, overwrite: bool = False) -> Array:
        """S⁻¹v: noise of this covariance becomes standard normal."""
        scaled = np.multiply(values, 1 / self.std, out=values if overwrite else None)
        if self.root is None:
            return scaled
        return solve_triangular(self.root, scaled.T, lower=True, check_finite=False).T

    def colour(self, values: Array) -> Array:
        """Sv: standard normal noise takes this covariance."""
        return (values if self.root is None else values @ self.root.T) * self.std

    def unwhiten_weights(self, weights: Array) -> Array:
        """S⁻ᵀw: weights on whitened data become weights on raw data."""
        if self.root is not None:
            weights = solve_triangular(self.root, weights.T, lower=True, trans="T", check_finite=False).T
        return weights / self.std

    def whiten_weights(self, weights: Array) -> Array:
        """S'w, whose norm is the standard deviation of w'v."""
        scaled = weights * self.std
        return scaled if self.root is None else scaled @ self.root

    def with_independent(self, std: float) -> Self:
        """This covariance with one more element, independent of the others."""
        spread = frozen(np.append(self.std, std))
        if self.root is None:
            return type(self)(spread)
        root = np.pad(self.root, (0, 1))
        root[-1, -1] = 1.0
        return type(self)(spread, frozen(root))

    def matrix(self) -> Array:
        """Σ in full."""
        if self.root is None:
            return np.diag(self.std**2)
        factor = self.std[:, None] * self.root
        return factor @ factor.T


def _require_positive(spread: Array, name: str) -> Array:
    if np.count_nonzero(spread <= 0):
        i = int(spread.argmin())
        raise InputError(f"{name} must be positive, but entry {i} is {spread[i]:g}")
    return spread
