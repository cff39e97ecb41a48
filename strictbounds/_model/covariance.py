"""Gaussian covariances, diagonal or full, held by a square root."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._support.errors import InputError
from .._support.interrupts import interruptible, raise_if_stopped
from .arrays import EPSILON, Array, Labels, Mask, aligned, as_vector, frozen, require_finite
from .factorisation import column_norms

SOLVING_ERROR = 8 * EPSILON  # in each entry of a triangular matrix, by which its solutions are exact
ASYMMETRY_TOLERANCE = 1e-6  # in correlation units; admits matrices that were stored in float32
STORED_ERROR = 1e-5  # in a correlation that was written with six digits
RESOLVED = 32 * EPSILON  # times the size: a smaller eigenvalue of a correlation is mostly rounding error
SMALLEST_RIDGE = 1e-8  # the length that it adds must outweigh the rounding that whitening then magnifies
OPERATIONS_AT_ONCE = 10**10  # SciPy's triangular routines hold the GIL, so Ctrl-C waits for them


@dataclass(frozen=True, eq=False)
class Covariance:
    """Σ = SS' with S = diag(std) · root. `root` is the correlation's Cholesky factor, or None if diagonal.

    A singular correlation has no such factor, so `ridge` was added to its diagonal, which only adds variance.
    Every method acts on the last axis of its argument.
    """

    std: Array
    root: Array | None = None
    ridge: float = 0.0

    @classmethod
    def from_diagonal(cls, value: Any, name: str, size: int, labels: Labels, squared: bool) -> Self:
        """From variances (`squared`) or standard deviations."""
        spread = _require_positive(as_vector(value, name, size, labels, broadcast=True), name)
        return cls(frozen(np.sqrt(spread) if squared else spread))

    @classmethod
    @interruptible(lambda cls, value, name, size, *_: size**3)
    def from_matrix(cls, value: Any, name: str, size: int, labels: Labels = None) -> Self:
        """From a full matrix, which is judged as a correlation so that units do not matter."""
        matrix = require_finite(aligned(value, name, labels, axes=(0, -1)), name)
        if size == 1 and matrix.size == 1:
            matrix = matrix.reshape(1, 1)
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
        correlation -= asymmetry / 2
        return cls._from_correlation(std, correlation, name)

    @classmethod
    def _from_correlation(cls, std: Array, correlation: Array, name: str) -> Self:
        root = _resolved_root(correlation)
        if root is not None:
            return cls(std, frozen(root))
        ridge = _ridge_for(correlation, name)
        np.fill_diagonal(correlation, correlation.diagonal() + ridge)
        return cls(std, frozen(_cholesky(correlation)), ridge)

    def whiten(self, values: Array, overwrite: bool = False) -> Array:
        """S⁻¹v: noise of this covariance becomes standard normal."""
        scaled = np.multiply(values, 1 / self.std, out=values if overwrite else None)
        if self.root is None:
            return scaled
        return _solve_rows(self.root, scaled, "N")

    @cached_property
    def gain(self) -> float:
        """At least the norm of the inverse of `root`: how far whitening can magnify rounding error."""
        return 1.0 if self.root is None else float(lapack.dpocon(self.root, 1.0, "L")[0] ** -0.5)

    @property
    def root_error(self) -> float:
        """The relative error in the size of whitened noise, from the rounding in `root`."""
        return 0.0 if self.root is None else EPSILON * len(self.root) ** 0.5 * self.gain**2

    def whitening_errors(self, white: Array) -> Any:
        """The norm of the error that undoing the correlation has left in each whitened column."""
        if self.root is None:
            return 0.0
        return SOLVING_ERROR * self.gain * (column_norms(self.root) @ np.abs(white))

    def colour(self, values: Array) -> Array:
        """Sv: standard normal noise takes this covariance."""
        return (values if self.root is None else values @ self.root.T) * self.std

    def unwhiten_weights(self, weights: Array) -> Array:
        """S⁻ᵀw: weights on whitened data become weights on raw data."""
        if self.root is not None:
            weights = _solve_rows(self.root, weights, "T")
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
        return type(self)(spread, frozen(root), self.ridge)

    @interruptible(lambda self, kept: 0 if self.root is None else len(kept) ** 3)
    def marginal(self, kept: Mask) -> Self:
        """The covariance of the `kept` elements alone."""
        std = frozen(self.std[kept])
        if self.root is None:
            return type(self)(std)
        correlation = self.root[kept] @ self.root[kept].T
        np.fill_diagonal(correlation, 1.0)  # without the ridge, which may no longer be needed
        return self._from_correlation(std, correlation, "the covariance")

    def matrix(self) -> Array:
        """Σ in full."""
        if self.root is None:
            return np.diag(self.std**2)
        factor = self.std[:, None] * self.root
        return factor @ factor.T


def _solve_rows(root: Array, rows: Array, transpose: str) -> Array:
    """root⁻¹, or its transpose, times each row."""
    step = max(OPERATIONS_AT_ONCE // root.size, 1)
    if rows.ndim == 1 or len(rows) <= step:
        return solve_triangular(root, rows.T, lower=True, trans=transpose, check_finite=False).T
    solved = np.empty(rows.shape)
    for start in range(0, len(rows), step):
        raise_if_stopped()
        solved[start : start + step] = _solve_rows(root, rows[start : start + step], transpose)
    return solved


def _cholesky(matrix: Array) -> Array:
    """The lower factor. NumPy's releases the GIL, and SciPy's is quicker on a small matrix."""
    if len(matrix) ** 3 > OPERATIONS_AT_ONCE:
        return np.asfortranarray(np.linalg.cholesky(matrix), float)
    root, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return root


def _resolved_root(correlation: Array) -> Array | None:
    """The Cholesky factor, unless rounding error could have set the smallest eigenvalue."""
    try:
        root = _cholesky(correlation)
    except np.linalg.LinAlgError:
        return None
    smallest, _ = lapack.dpocon(root, 1.0, "L")  # 1/‖inverse‖₁
    return root if smallest > RESOLVED * len(root) else None


def _ridge_for(correlation: Array, name: str) -> float:
    """What must be added to the diagonal to outweigh the rounding in a singular correlation."""
    size = len(correlation)
    smallest = np.linalg.eigvalsh(correlation)[0]
    if smallest < -STORED_ERROR * size**0.5:
        raise InputError(
            f"{name} is not a covariance: it is not positive definite or semidefinite, since its correlation "
            f"matrix has the eigenvalue {smallest:.2g}. Check its entries, and store it with all its digits"
        )
    return max(SMALLEST_RIDGE, RESOLVED * size, -2 * float(smallest))


def _require_positive(spread: Array, name: str) -> Array:
    if np.count_nonzero(spread <= 0):
        i = int(spread.argmin())
        raise InputError(f"{name} must be positive, but entry {i} is {spread[i]:g}")
    return spread
