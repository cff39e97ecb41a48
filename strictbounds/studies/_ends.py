"""What any solver returned, in the one form that a study counts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, as_floats
from .._model.results import Status
from .._support.errors import InputError, describe_error

NO_ENDS = "the solver gave NaN or crossed ends"
RAISED = "the solver raised "


@dataclass(frozen=True, eq=False)
class CountedEnds:
    """Intervals of shape (draws, k). Empty and failed ones are NaN."""

    lower: Array
    upper: Array
    estimate: Array  # the midpoint, for a solver that has no estimate
    empty: Mask
    reasons: Counter[str] = field(default_factory=Counter)  # draws without an interval, by cause

    @classmethod
    def failure(cls, width: int, error: Exception) -> "CountedEnds":
        """One draw on which the solver raised."""
        missing, reason = np.full((1, width), np.nan), f"the solver {describe_error(error)}"
        return cls(missing, missing, missing, np.zeros((1, width), bool), Counter([reason]))

    @classmethod
    def joined(cls, parts: list["CountedEnds"]) -> "CountedEnds":
        """The parts, one after another."""
        lower, upper, estimate, empty = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("lower", "upper", "estimate", "empty")
        )
        return cls(
            lower, upper, estimate, empty, Counter(r for part in parts for r in part.reasons.elements())
        )

    @property
    def all_raised(self) -> bool:
        """Whether the solver raised on every draw."""
        return sum(n for reason, n in self.reasons.items() if reason.startswith(RAISED)) == len(self.lower)


def as_ends(result: Any, count: int, width: int) -> CountedEnds:
    """From a result with `lower` and `upper`, or the pair of them."""

    def shaped(value: Any, name: str) -> Array:
        array = as_floats(value, name)
        if array.squeeze().shape != tuple(size for size in (count, width) if size != 1):
            raise InputError(f"{name} has shape {array.shape}, for {count} draw(s) and {width} functional(s)")
        return array.reshape(count, width)

    if hasattr(result, "lower"):
        pair = result.lower, result.upper
    elif isinstance(result, np.ndarray):  # the ends are on the last axis
        if width == 2:
            raise InputError("with two functionals, one array of ends is ambiguous; return (lower, upper)")
        pair = tuple(np.moveaxis(result, -1, 0))
    else:
        pair = result
    first, second = pair
    lower, upper = shaped(first, "its lower end"), shaped(second, "its upper end")
    with np.errstate(invalid="ignore"):
        absent, estimate = ~(upper - lower >= 0), (lower + upper) / 2
    if getattr(result, "estimate", None) is not None:
        estimate = shaped(result.estimate, "its estimate")
    empty = np.zeros_like(absent)
    if hasattr(result, "status"):
        status = np.asarray(result.status, dtype=str).reshape(-1, width if np.ndim(result.status) else 1)
        if (status != Status.OK).any():
            empty |= status == Status.EMPTY
            absent |= empty | (status == Status.FAILED)
    if not absent.any():
        return CountedEnds(lower, upper, estimate, empty)
    stated = getattr(result, "reasons", {})
    reasons = Counter(
        stated.get(i, "the solver found the interval empty" if empty[i].any() else NO_ENDS)
        for i in np.flatnonzero(absent.any(axis=1)).tolist()
    )
    return CountedEnds(
        np.where(absent, np.nan, lower), np.where(absent, np.nan, upper), estimate, empty, reasons
    )
