"""Kinds of side information, and their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._model.arrays import Array, as_floats, as_level, as_vector
from .._model.states import States
from .._support.errors import InputError


@dataclass(frozen=True, eq=False)
class Measurement:
    """An unbiased Gaussian measurement of a'x, independent of y. Its side value is the measured number.

    Parameters
    ----------
    target : int, str, mapping or (p,) array
        A state element, a mapping of elements to weights, or the vector a. A pattern such as ``"co2_*"``
        stands for one such item for each element that it matches.
    std : float
    alpha : float, optional
        The chance allowed that value ± z·std misses a'x. By default it is chosen to shorten the interval.
    """

    target: Any
    std: float
    alpha: float | None = None
    columns: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if as_vector(self.std, "std", 1)[0] <= 0:
            raise InputError(f"std must be positive, got {self.std!r}; for a value without error use Exact")
        if self.alpha is not None:
            as_level(self.alpha, "the alpha of a Measurement")


@dataclass(frozen=True, eq=False)
class Exact:
    """a'x is known without error. Its side value is that number. `target` is as for `Measurement`."""

    target: Any
    std: ClassVar[float] = 0.0
    alpha: ClassVar[float] = 0.0
    columns: ClassVar[int] = 1


@dataclass(frozen=True, eq=False)
class Range:
    """A ready-made range for a'x, independent of y. Its side value is (low, high); an end may be infinite.

    Parameters
    ----------
    target
        As for `Measurement`.
    alpha : float
        The chance, at most, that the range misses a'x. The default, 0, is a range that always holds.
    half_width : float, optional
        How far the ends typically lie from a'x. It serves only to plan budgets and to simulate values.
    """

    target: Any
    alpha: float = 0.0
    half_width: float | None = None
    std: ClassVar[float] = 0.0
    columns: ClassVar[int] = 2

    def __post_init__(self) -> None:
        if self.alpha != 0:
            as_level(self.alpha, "the alpha of a Range")
        if self.half_width is not None and as_vector(self.half_width, "half_width", 1)[0] < 0:
            raise InputError(f"half_width must not be negative, got {self.half_width!r}")


SideItem = Measurement | Exact | Range


def as_side_items(items: Any, states: States) -> tuple[SideItem, ...]:
    """One item or several. An item whose target is a pattern becomes one for each element that it matches."""
    listed = items if isinstance(items, Sequence) else [items]
    if not listed or not all(isinstance(item, SideItem) for item in listed):
        raise InputError("items must be a list of one or more Measurement, Exact or Range objects")
    return tuple(replace(item, target=one) for item in listed for one in states.each(item.target, "target"))


def as_side_table(side: Any, items: Sequence[SideItem], draws: int) -> Array:
    """Side values as (draws, columns): one column for each item, and two for a range."""
    columns = sum(item.columns for item in items)
    if side is None:
        raise InputError(f"side: give the side values, {columns} number(s) for each draw")
    if isinstance(side, Mapping):
        side = _by_target(side, items)
    elif isinstance(side, list | tuple) and len(side) == len(items):
        if draws == len(items) == columns > 1 and all(isinstance(entry, list | tuple) for entry in side):
            raise InputError(
                "side: these nested lists could be by draw or by item; pass a (draws, items) array"
            )
    else:
        return _as_columns(side, "side", draws, columns)
    parts = [_as_columns(side[i], f"side[{i}]", draws, item.columns) for i, item in enumerate(items)]
    return np.hstack(parts)


def _by_target(side: Mapping[Any, Any], items: Sequence[SideItem]) -> list[Any]:
    targets = [item.target for item in items]
    if not all(isinstance(target, str | int) for target in targets) or sorted(map(str, targets)) != sorted(
        map(str, side)
    ):
        raise InputError(f"side: the keys {list(side)} are not the items' targets {targets}")
    return [side[target] for target in targets]


def _as_columns(value: Any, name: str, draws: int, columns: int) -> Array:
    table = as_floats(value, name)
    if columns == 1 and table.ndim < 2:
        table = table.reshape(-1, 1)
    if table.shape not in ((columns,), (1, columns), (draws, columns)):
        raise InputError(
            f"{name} must have shape ({columns},) or ({draws}, {columns}), but has shape {np.shape(value)}"
        )
    return np.broadcast_to(table, (draws, columns))
