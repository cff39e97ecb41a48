"""QR factorisations, straight from LAPACK: SciPy's wrappers take longer than a small matrix does."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .arrays import EPSILON, Array, Indices, Mask

BLOCK = 64  # LAPACK's largest block size
PANEL = 16  # columns that are reflected together
SUMMED_ROWS = 128  # a longer sum of equal terms would gather rounding error in proportion to its length
SAFE_NORMS = (1e-140, 1e140)  # outside these, squares may have underflowed or overflowed


class Householder:
    """matrix = Q·`triangle` for a tall matrix, with the square Q kept as reflections.

    The rows are taken in blocks, which keeps the rounding error near `summing_error`.
    """

    def __init__(self, matrix: Array) -> None:
        self._length, size = matrix.shape
        self._first = max(SUMMED_ROWS, size)
        packed, self._factors, *_ = lapack.dgeqrf(matrix[: self._first], BLOCK * size)
        self._reflectors = packed
        self.triangle = np.asfortranarray(_upper(packed[:size]))
        np.fill_diagonal(self._reflectors, 1.0)  # LAPACK would swap this in and out, which threads would see
        self._blocks = []
        step = _block_rows(self._length)
        for start in range(self._first, self._length, step):
            rows = slice(start, start + step)
            self.triangle, *reflections, _ = lapack.dtpqrt(
                0, min(PANEL, size), self.triangle, matrix[rows], 1
            )
            self._blocks.append((rows, *reflections))

    def expand(self, leading: Array) -> Array:
        """Q times each row, of which only the `leading` entries are not zero."""
        rows = np.zeros((len(leading), self._length))
        rows[:, : leading.shape[1]] = leading
        if len(rows):
            self._reflect_blocks(rows.T, self._blocks[::-1], "N")
            self._reflect_first(rows.T, "N")
        return rows

    def rotate(self, rows: Array) -> Array:
        """Q' times each row, in place."""
        if len(rows):
            self._reflect_first(rows.T, "T")
            self._reflect_blocks(rows.T, self._blocks, "T")
        return rows

    def _reflect_first(self, columns: Array, transpose: str) -> None:
        count = columns.shape[1]
        space = count if count < 4 else BLOCK * (count + 2 * BLOCK)  # few vectors go faster unblocked
        part = columns[: self._first]
        part[:] = lapack.dormqr("L", transpose, self._reflectors, self._factors, part, space)[0]

    def _reflect_blocks(self, columns: Array, blocks: list[Any], transpose: str) -> None:
        size = len(self.triangle)
        top = columns[:size]
        for rows, vectors, factors in blocks:
            top, columns[rows], _ = lapack.dtpmqrt(0, vectors, factors, top, columns[rows], "L", transpose)
        columns[:size] = top


def summing_error(rows: int, columns: int) -> float:
    """The relative error that factorising a matrix leaves in each column, plus that in a rotated vector.

    It is over twice the largest that ``benchmarks/rounding.py`` finds. Constant columns are the worst.
    """
    return EPSILON * (
        10 + math.sqrt(columns) + min(rows, SUMMED_ROWS) / 16 + math.sqrt(rows) / 8 + rows / 1e4
    )


def _block_rows(rows: int) -> int:
    return max(SUMMED_ROWS, math.isqrt(2 * rows))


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
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    if not len(norms) or (norms[norms.argmin()] > SAFE_NORMS[0] and norms[norms.argmax()] < SAFE_NORMS[1]):
        return norms
    extreme = ~((norms > SAFE_NORMS[0]) & (norms < SAFE_NORMS[1]))
    norms[extreme] = np.hypot.reduce(matrix[:, extreme], axis=0, initial=0.0)
    return norms


def _upper(matrix: Array) -> Array:
    return np.where(_below_diagonal(*matrix.shape), 0.0, matrix)


@lru_cache(maxsize=4)
def _below_diagonal(rows: int, columns: int) -> Mask:
    return np.asfortranarray(np.tri(rows, columns, -1, dtype=bool))
