"""QR factorisations, straight from LAPACK: SciPy's wrappers take longer than a small matrix does."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from .arrays import Array, Indices, Mask

BLOCK = 64  # LAPACK's largest block size


class Householder:
    """matrix = Q·`triangle`, with the square Q kept as reflections. It may overwrite `matrix`."""

    def __init__(self, matrix: Array) -> None:
        size = min(matrix.shape)
        packed, self._factors, *_ = lapack.dgeqrf(matrix, BLOCK * matrix.shape[1], overwrite_a=True)
        self._reflectors, self.triangle = packed[:, :size], _upper(packed[:size])
        np.fill_diagonal(self._reflectors, 1.0)  # LAPACK would swap this in and out, which threads would see

    def expand(self, leading: Array) -> Array:
        """Q times each row, of which only the `leading` entries are not zero."""
        rows = np.zeros((len(leading), len(self._reflectors)))
        rows[:, : leading.shape[1]] = leading
        return self._reflect(rows, "N")

    def rotate(self, rows: Array) -> Array:
        """Q' times each row. It may overwrite `rows`."""
        return self._reflect(rows, "T")

    def _reflect(self, rows: Array, transpose: str) -> Array:
        if not (count := len(rows)):
            return rows
        space = count if count < 4 else BLOCK * (count + 2 * BLOCK)  # few rows go faster unblocked
        return lapack.dormqr("L", transpose, self._reflectors, self._factors, rows.T, space, True)[0].T


def rank_revealing_qr(matrix: Array, noise: float) -> tuple[Array, Array, Indices]:
    """Orthogonal Q, the rows of Q'·matrix above `noise`, and the columns on which those are triangular."""
    if not matrix.size:
        return np.eye(len(matrix)), np.zeros((0, matrix.shape[1])), np.zeros(0, np.intp)
    m, p = matrix.shape
    packed, order, factors, *_ = lapack.dgeqp3(matrix, BLOCK * (p + 1))
    order = np.subtract(order, 1, dtype=np.intp)
    rank = np.count_nonzero(np.abs(packed.diagonal()) > noise)
    rows, square = np.empty((rank, p)), np.zeros((m, m), order="F")
    rows[:, order], square[:, :p] = _upper(packed[:rank]), packed[:, :m]
    return lapack.dorgqr(square, factors, BLOCK * m, True)[0], rows, order[:rank]


def column_norms(matrix: Array) -> Array:
    """The Euclidean norm of each column."""
    return np.sqrt(np.vecdot(matrix.T, matrix.T))


def _upper(matrix: Array) -> Array:
    return np.where(_below_diagonal(*matrix.shape), 0.0, matrix)


@lru_cache(maxsize=4)
def _below_diagonal(rows: int, columns: int) -> Mask:
    return np.asfortranarray(np.tri(rows, columns, -1, dtype=bool))
