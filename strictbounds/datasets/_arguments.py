"""Checks of the arguments that describe a scene."""

from collections.abc import Mapping
from typing import Any, TypeVar

from .._model.arrays import as_vector
from .._support.errors import InputError

T = TypeVar("T")


def as_between(value: Any, name: str, low: float, high: float, units: str = "") -> float:
    """One number from `low` to `high`."""
    number = float(as_vector(value, name, 1)[0])
    if not low <= number <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}{units and ' '}{units}, got {number:g}")
    return number


def choose(key: Any, name: str, options: Mapping[str, T]) -> T:
    """The option that `key` names."""
    if not isinstance(key, str) or key not in options:
        raise InputError(f"{name} must be one of {list(options)}, got {key!r}")
    return options[key]
