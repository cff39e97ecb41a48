"""Vector operations. `np.linalg` and slice assignment would add seconds of compiling."""

import math
from typing import Any

import numpy as np

from ..._model.arrays import Array
from .jit import inlined, kernel

LANES = 4  # floats in a vector register


def aligned_zeros(size: int) -> Array:
    """Room for a kernel that begins on the boundary of a vector register."""
    spare = np.zeros(size + LANES)
    first = -spare.ctypes.data // 8 % LANES
    return spare[first : first + size]


@inlined
def dot(a: Array, b: Array) -> float:
    """a'b, over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def norm(a: Array) -> float:
    """‖a‖; or Σ|a|, which is no smaller, where the squares may have underflowed."""
    squares = dot(a, a)
    if squares > 1e-280:
        return math.sqrt(squares)
    total = 0.0
    for i in range(len(a)):
        total += abs(a[i])
    return total


@kernel
def absolute_dot(a: Array, b: Array) -> float:
    """|a|'|b|, which scales the rounding error of a'b."""
    total = 0.0
    for i in range(len(a)):
        total += abs(a[i] * b[i])
    return total


@inlined
def add_multiple(target: Array, factor: float, source: Array) -> None:
    """target += factor · source, over the length of `target`."""
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def combine_rows(target: Array, matrix: Array, column: int, first: int, stop: int) -> None:
    """target = Σ matrix[i, column] · matrix[i] over first <= i < stop. Four rows a pass save most stores."""
    clear(target)
    whole = stop - (stop - first) % 4
    for i in range(first, whole, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        fa, fb, fc, fd = a[column], b[column], c[column], d[column]
        for j in range(len(target)):
            target[j] += fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]
    for i in range(whole, stop):
        add_multiple(target, matrix[i, column], matrix[i])


@kernel
def assign(target: Any, source: Any) -> None:
    """target = source, over the length of `target`."""
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def clear(target: Array) -> None:
    """target = 0."""
    for i in range(len(target)):
        target[i] = 0.0
