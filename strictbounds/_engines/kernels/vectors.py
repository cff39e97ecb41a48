"""Vector operations. `np.linalg` and slice assignment would add seconds of compiling."""

from typing import Any

from ..._model.arrays import Array
from .jit import kernel


@kernel
def dot(a: Array, b: Array) -> float:
    """a'b, over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def absolute_dot(a: Array, b: Array) -> float:
    """|a|'|b|, which scales the rounding error of a'b."""
    total = 0.0
    for i in range(len(a)):
        total += abs(a[i] * b[i])
    return total


@kernel
def add_multiple(target: Array, factor: float, source: Array) -> None:
    """target += factor · source, over the length of `target`."""
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def assign(target: Any, source: Any) -> None:
    """target = source, over the length of `target`."""
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def clear(target: Array) -> None:
    """target = 0."""
    for i in range(len(target)):
        target[i] = 0.0
