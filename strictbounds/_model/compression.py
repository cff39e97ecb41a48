"""Sufficient statistics: n channels become rank(K) coordinates and one sum of squares."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._support.errors import InputError
from .._support.interrupts import interruptible
from .arrays import EPSILON, Array
from .covariance import Covariance
from .factorisation import Householder, column_norms, rank_revealing_qr, summing_error
from .restating import ExactBasis

BLAS_TILE = 4
CHUNK_ENTRIES = 1 << 18  # a chunk of y stays in the processor's cache
LARGEST_ROUNDING = 1e-2  # in noise units, for work that has no allowance for it
CANCELLATION_LIMIT = 1e5  # ‖y‖² − ‖Q'y‖² may lose at most five digits


@dataclass(frozen=True, eq=False)
class ReducedData:
    """Data without the channels: misfit(x) = ‖coordinates − Rx‖² + outside.

    Under the model, coordinates ~ N(Rx, I) and, independently, outside ~ χ² with n − rank degrees of freedom.
    A row of y with a missing value is NaN in both.
    """

    coordinates: Array  # (draws, rank)
    outside: Array  # (draws,)

    def select(self, draws: Any) -> "ReducedData":
        """The chosen draws: a slice, positions or a mask."""
        return ReducedData(self.coordinates[draws], self.outside[draws])


class Compression:
    """The whitened K as QR, where Q has `rank` orthonormal columns. Rank is judged on unit columns.

    `summed` is the number of channels whose rounding error K holds, which may be more than its rows.

    Attributes
    ----------
    R : (rank, p) array
    basis : ExactBasis or None
        The T of x = Tx', if Q was found from KT.
    working_R : (rank, p) array
        The R of KT, which the engines use.
    column_errors : (p,) array
        How far each unit of each element of x' can move the reduced data from `working_R`·x', by rounding.
    """

    def __init__(self, K: Array, noise: Covariance, offset: Array, summed: int) -> None:
        self._noise = noise
        self._offset = offset
        white = noise.whiten(K.T).T
        # Pivoting is slow on many rows, so those go first.
        self._tall = Householder(white) if len(K) > K.shape[1] + 1 else None
        short = self._tall.triangle if self._tall else white
        norms = column_norms(short)
        self.rounding = 8 * EPSILON * math.sqrt(summed * K.shape[1] + 64)  # a smaller pivot counts as zero
        unit = short / (norms + (norms == 0))
        self._rotation, rows, pivots = rank_revealing_qr(unit, self.rounding)
        self.rank = len(pivots)
        self.R: Array = rows * norms
        self.least_pivot = abs(rows[-1, pivots[-1]]) if self.rank == K.shape[1] else 0.0  # of unit columns
        self.working_R = self.R
        self.basis: ExactBasis | None = None
        self.precision = summing_error(summed, K.shape[1])
        dropped = self.rounding if self.rank < min(len(K), int(np.count_nonzero(norms))) else 0.0
        self.column_errors = (self.precision + dropped) * norms + noise.whitening_errors(white)

    def restated(self, K: Array, basis: ExactBasis) -> "Compression":
        """Having been built from KT, serve as the compression of K."""
        self.basis = basis
        self.R = (self._noise.whiten(K.T) @ self.Q).T
        return self

    def require_resolved(self, states: Array, subject: str) -> None:
        """Refuse states so large that the data which they give are lost in the rounding of Kx."""
        noise_units = EPSILON * (np.abs(states) @ column_norms(self.R)).max(initial=0.0)
        if noise_units > LARGEST_ROUNDING:
            raise InputError(
                f"{subject} too large for double precision: rounding alone moves Kx by {noise_units:.2g} "
                "times the noise. Centre and scale any axis that the columns of K are built from, or put "
                "the known part of the state in the offset"
            )

    def least_outside(self, outside: Array) -> Array:
        """The least that these sums of squares can truly be, given the digits that `reduce` may lose."""
        return outside - CANCELLATION_LIMIT * self.precision * np.maximum(outside, 1.0)

    @cached_property
    def Q(self) -> Array:
        """(n, rank)."""
        return self._padded_rows[: self.rank].T

    @cached_property
    def _padded_rows(self) -> Array:
        """Q', with rows of zeros up to a count that BLAS multiplies faster."""
        return self.expand(np.eye(self.rank + -self.rank % BLAS_TILE, self.rank))

    def expand(self, coordinates: Array) -> Array:
        """Q times each row: (rows, rank) to whitened channels (rows, n)."""
        leading = coordinates @ self._rotation[:, : self.rank].T
        return self._tall.expand(leading) if self._tall else leading

    @interruptible(lambda self, y: y.size * self.R.shape[1])
    def reduce(self, y: Array) -> ReducedData:
        """Reduce data of shape (draws, n), or one y as one draw."""
        y = y if y.ndim == 2 else y[None]
        with np.errstate(invalid="ignore", over="ignore"):
            coordinates, outside = self._by_differences(y) if len(y) > self.rank else self._exactly(y)
            present = np.isfinite(outside + np.vecdot(coordinates, coordinates))
        if np.count_nonzero(present) < len(y):
            coordinates[~present] = outside[~present] = np.nan
        return ReducedData(coordinates, outside)

    def outside_part(self, y: Array) -> Array:
        """The part of each whitened row of y − offset that is orthogonal to K."""
        part = self._noise.whiten(y - self._offset)
        for _ in range(2):  # the first pass leaves rounding error in proportion to ‖y‖
            part = part - part @ self.Q @ self.Q.T
        return part

    def _exactly(self, y: Array) -> tuple[Array, Array]:
        white, beyond = self._noise.whiten(y - self._offset, True), 0.0
        if self._tall:
            turned, size = self._tall.rotate(white), len(self._rotation)
            white, rest = turned[:, :size], turned[:, size:]
            beyond = np.vecdot(rest, rest)
        inside = white @ self._rotation
        unseen = inside[:, self.rank :]
        return inside[:, : self.rank], beyond + np.vecdot(unseen, unseen)

    def _by_differences(self, y: Array) -> tuple[Array, Array]:
        """Half the work of `_exactly`: Pythagoras, about the first row's fit so that little cancels."""
        first = np.nan_to_num(self._exactly(y[:1])[0], posinf=0.0, neginf=0.0)
        centre = self._offset + self._noise.colour(self.Q @ first[0])
        coordinates, outside = np.empty((len(y), self.rank)), np.empty(len(y))
        step = max(CHUNK_ENTRIES // len(self._offset), 16 if self._noise.root is None else 256)
        scratch = np.empty_like(y[:step], order="C")
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            white = self._noise.whiten(np.subtract(y[rows], centre, out=scratch[: len(y) - start]), True)
            inside = (self._padded_rows @ white.T)[: self.rank].T
            total = np.vecdot(white, white)
            coordinates[rows], outside[rows] = (
                inside + first,
                np.maximum(total - np.vecdot(inside, inside), 0.0),
            )
            far = start + np.flatnonzero(~(total < CANCELLATION_LIMIT * np.maximum(outside[rows], 1.0)))
            if len(far):
                coordinates[far], outside[far] = self._exactly(y[far])
        return coordinates, outside
