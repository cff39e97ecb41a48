"""Reading what a solver returned: a result, any object with `lower` and `upper`, or the pair of them."""

from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Mask, as_floats
from .._model.results import Status
from .._support.errors import InputError

NO_ENDS = "the solver gave NaN or crossed ends"
FOUND_EMPTY = "the solver found the interval empty"


class StatedEnds(NamedTuple):
    """Arrays of shape (draws, k), which share no memory with the solver's. Absent ends are NaN."""

    lower: Array
    upper: Array
    estimate: Array | None
    empty: Mask
    rejected: Mask
    reasons: dict[int, str]  # for each draw that lacks an interval

    @classmethod
    def of(cls, returned: Any, draws: int, k: int) -> "StatedEnds":
        """From what `solve` returned."""
        lower, upper = _pair(returned, k)
        estimate = getattr(returned, "estimate", None)
        status = getattr(returned, "status", Status.OK)
        return cls.checked(lower, upper, estimate, draws, k, status, getattr(returned, "reasons", {}))

    @classmethod
    def checked(
        cls,
        lower: Any,
        upper: Any,
        estimate: Any,
        draws: int,
        k: int,
        status: Any = Status.OK,
        reasons: Any = None,
    ) -> "StatedEnds":
        """From the parts, whose shapes are checked."""
        lower = _shaped(lower, "its lower end", draws, k)
        upper = _shaped(upper, "its upper end", draws, k)
        if estimate is not None:
            estimate = _shaped(estimate, "its estimate", draws, k)
        with np.errstate(invalid="ignore"):
            absent = ~(upper - lower >= 0)
        empty, rejected = np.zeros((2, draws, k), bool)
        status = np.asarray(status, dtype=str).reshape(-1, k if np.ndim(status) else 1)
        if (status != Status.OK).any():
            empty |= status == Status.EMPTY
            rejected |= status == Status.REJECTED
            absent |= empty | (status == Status.FAILED)
        if not absent.any():
            return cls(lower, upper, estimate, empty, rejected, {})
        lower[absent] = upper[absent] = np.nan
        why = {
            draw: (reasons or {}).get(draw, FOUND_EMPTY if empty[draw].any() else NO_ENDS)
            for draw in np.flatnonzero(absent.any(axis=1)).tolist()
        }
        return cls(lower, upper, estimate, empty, rejected, why)


def _pair(returned: Any, k: int) -> Any:
    if hasattr(returned, "lower"):
        return returned.lower, returned.upper
    if not isinstance(returned, np.ndarray):
        return returned
    if k == 2:
        raise InputError("with two functionals, one array of ends is ambiguous; return (lower, upper)")
    return tuple(np.moveaxis(returned, -1, 0))  # the ends are on the last axis


def _shaped(value: Any, name: str, draws: int, k: int) -> Array:
    array = as_floats(value, name)
    if array.squeeze().shape != tuple(size for size in (draws, k) if size != 1):
        raise InputError(f"{name} has shape {array.shape}, for {draws} draw(s) and {k} functional(s)")
    return array.reshape(draws, k).copy()
