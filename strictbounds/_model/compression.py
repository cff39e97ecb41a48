"""Sufficient statistics: n channels become rank(K) coordinates and one sum of squares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .arrays import EPSILON, Array, Indices
from .covariance import Covariance

CHUNK_ENTRIES = 1 << 18  # a chunk of y stays in the processor's cache
BLOCK = 64  # LAPACK's largest block size
CANCELLATION_LIMIT = 1e5  # ‖y‖² − ‖Q'y‖² may lose at most five digits


@dataclass(frozen=True, eq=False)
class ReducedData:
    """Data without the channels: misfit(x) = ‖coordinates − Rx‖² + outside.

    Under the model, coordinates ~ N(Rx, I) and, independently, outside ~ χ² with n − rank degrees of freedom.
    A row of y with a missing value is NaN in both.
    """

    coordinates: Array  # (draws, rank)
    outside: Array  # (draws,)


def rank_revealing_qr(matrix: Array, noise: float) -> tuple[Array, Array, Indices]:
    """Orthogonal Q, the rows of Q'·matrix above `noise`, and the columns on which those are triangular."""
    if not matrix.size:
        return np.eye(len(matrix)), np.zeros((0, matrix.shape[1])), np.zeros(0, np.intp)
    # LAPACK directly: SciPy's wrapper takes longer than the factorisation of a small matrix.
    m, p = matrix.shape
    packed, order, factors, *_ = lapack.dgeqp3(matrix, BLOCK * (p + 1))
    order -= 1
    rank = np.count_nonzero(np.abs(packed.diagonal()) > noise)
    rows, square = np.empty((rank, p)), np.zeros((m, m), order="F")
    rows[:, order], square[:, :p] = _upper(packed[:rank]), packed[:, :m]
    return lapack.dorgqr(square, factors, BLOCK * m, True)[0], rows, order[:rank]


def _upper(matrix: Array) -> Array:
    return matrix * (np.arange(len(matrix))[:, None] <= np.arange(matrix.shape[1]))


def column_norms(matrix: Array) -> Array:
    """The Euclidean norm of each column."""
    return np.sqrt(np.vecdot(matrix.T, matrix.T))


class Compression:
    """The whitened K as QR, where Q has `rank` orthonormal columns. Rank is judged on unit columns."""

    def __init__(self, K: Array, noise: Covariance, offset: Array) -> None:
        self._noise, self._offset = noise, offset
        self._channels, self._size = len(K), min(K.shape)
        white = np.asfortranarray(noise.whiten(K.T).T)
        reflectors, self._factors, *_ = lapack.dgeqrf(white, BLOCK * K.shape[1], overwrite_a=True)
        self._reflectors, triangle = reflectors[:, : self._size], _upper(reflectors[: self._size])
        np.fill_diagonal(self._reflectors, 1.0)  # LAPACK would swap this in and out, which threads would see
        norms = column_norms(triangle)
        self.rounding = 8 * EPSILON * np.sqrt(K.size + 64)  # the error in a unit column
        unit = triangle / np.where(norms > 0, norms, 1.0)
        self._rotation, rows, pivots = rank_revealing_qr(unit, self.rounding)
        self.rank = len(pivots)
        self.R: Array = rows * norms

    @cached_property
    def Q(self) -> Array:
        """(n, rank)."""
        return self.expand(np.eye(self.rank)).T

    def expand(self, coordinates: Array) -> Array:
        """Q times each row: (rows, rank) to whitened channels (rows, n)."""
        padded = np.zeros((len(coordinates), self._channels))
        padded[:, : self._size] = coordinates @ self._rotation[:, : self.rank].T
        return self._reflect(padded, "N")

    def reduce(self, y: Array) -> ReducedData:
        """Reduce data of shape (draws, n)."""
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

    def _reflect(self, rows: Array, transpose: str) -> Array:
        if not len(rows):
            return rows
        space = (
            len(rows) if len(rows) < 4 else BLOCK * (len(rows) + 2 * BLOCK)
        )  # few rows go faster unblocked
        return lapack.dormqr("L", transpose, self._reflectors, self._factors, rows.T, space, True)[0].T

    def _exactly(self, y: Array) -> tuple[Array, Array]:
        turned = self._reflect(self._noise.whiten(y - self._offset, True), "T")
        inside, beyond = turned[:, : self._size] @ self._rotation, turned[:, self._size :]
        unseen = inside[:, self.rank :]
        return inside[:, : self.rank], np.vecdot(beyond, beyond) + np.vecdot(unseen, unseen)

    def _by_differences(self, y: Array) -> tuple[Array, Array]:
        """Half the work of `_exactly`: Pythagoras, about the first row's fit so that little cancels."""
        first = np.nan_to_num(self._exactly(y[:1])[0], posinf=0.0, neginf=0.0)
        centre = self._offset + self._noise.colour(self.Q @ first[0])
        coordinates, outside = np.empty((len(y), self.rank)), np.empty(len(y))
        step = max(CHUNK_ENTRIES // self._channels, 16 if self._noise.root is None else 256)
        scratch = np.empty_like(y[:step], order="C")
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            white = self._noise.whiten(np.subtract(y[rows], centre, out=scratch[: len(y) - start]), True)
            inside, total = white @ self.Q, np.vecdot(white, white)
            coordinates[rows], outside[rows] = (
                inside + first,
                np.maximum(total - np.vecdot(inside, inside), 0.0),
            )
            far = start + np.flatnonzero(~(total < CANCELLATION_LIMIT * np.maximum(outside[rows], 1.0)))
            if len(far):
                coordinates[far], outside[far] = self._exactly(y[far])
        return coordinates, outside
