"""Rational arithmetic on the user's numbers, for the few decisions that rounding would leave in doubt."""

from typing import Any

import numpy as np

from .arrays import Array, Indices

Rational = Any  # a flint.fmpq_mat; the library loads only when it is needed

MOST_COLUMNS = 400  # these three limits keep exact work to seconds
MOST_ENTRIES = 2_000_000
MOST_DEPENDENT_WORK = 2e8  # rank³ times the number of dependent columns


def is_affordable(rows: int, columns: int) -> bool:
    """Whether the dependences among this many columns can be found exactly."""
    surplus = max(columns - rows, 0)
    small = columns <= MOST_COLUMNS and rows * columns <= MOST_ENTRIES
    return small and rows**3 * surplus <= MOST_DEPENDENT_WORK


def _from_entries(shape: tuple[int, ...], entries: list[Any]) -> Rational:
    from flint import fmpq_mat

    return fmpq_mat(shape[0], shape[1], entries)


def exact(matrix: Array) -> Rational:
    """The same numbers, as fractions."""
    from flint import fmpq

    return _from_entries(matrix.shape, [fmpq(*value.as_integer_ratio()) for value in matrix.ravel().tolist()])


def rounded(matrix: Rational) -> Array:
    """The nearest doubles. Raises OverflowError if there are none."""
    values = [int(entry.p) / int(entry.q) for entry in matrix.entries()]
    return np.array(values, dtype=float).reshape(matrix.nrows(), matrix.ncols())


def as_objects(matrix: Rational) -> Any:
    """The entries as a NumPy array, which can be sliced and pickled."""
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def from_objects(entries: Any) -> Rational:
    """The inverse of `as_objects`."""
    return _from_entries(entries.shape, entries.ravel().tolist())


def null_vectors(matrix: Rational) -> tuple[Any, Indices]:
    """A basis of the null space, as columns of objects, and the columns that depend on earlier ones.

    Vector i has a 1 at dependent column i, and otherwise only entries at independent columns before it.
    """
    echelon, rank = matrix.rref()
    size = matrix.ncols()
    rows = np.array([[echelon[i, j] for j in range(size)] for i in range(rank)], dtype=object)
    rows = rows.reshape(rank, size)
    independent = (rows != 0).argmax(axis=1) if rank else np.zeros(0, np.intp)
    dependent = np.setdiff1d(np.arange(size), independent)
    vectors = np.zeros((size, len(dependent)), dtype=object)
    vectors[independent] = -rows[:, dependent]
    vectors[dependent, np.arange(len(dependent))] = 1
    return vectors, dependent
