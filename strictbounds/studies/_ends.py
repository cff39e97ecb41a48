"""What any solver returned, in the one form that a study counts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask
from .._solvers.stated_ends import StatedEnds
from .._support.errors import describe_error

RAISED = "the solver raised "


@dataclass(frozen=True, eq=False)
class CountedEnds:
    """Intervals of shape (draws, k). Empty and failed ones are NaN."""

    lower: Array
    upper: Array
    estimate: Array  # the midpoint, for a solver that has no estimate
    empty: Mask
    rejected: Mask
    reasons: Counter[str] = field(default_factory=Counter)  # draws without an interval, by cause

    @classmethod
    def failure(cls, width: int, error: Exception) -> "CountedEnds":
        """One draw on which the solver raised."""
        missing = np.full((1, width), np.nan)
        neither = np.zeros((1, width), bool)
        reason = f"the solver {describe_error(error)}"
        return cls(missing, missing, missing, neither, neither, Counter([reason]))

    @classmethod
    def joined(cls, parts: list["CountedEnds"]) -> "CountedEnds":
        """The parts, one after another."""
        lower, upper, estimate, empty, rejected = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("lower", "upper", "estimate", "empty", "rejected")
        )
        reasons = Counter(reason for part in parts for reason in part.reasons.elements())
        return cls(lower, upper, estimate, empty, rejected, reasons)

    @property
    def all_raised(self) -> bool:
        """Whether the solver raised on every draw."""
        return sum(n for reason, n in self.reasons.items() if reason.startswith(RAISED)) == len(self.lower)


def as_ends(result: Any, count: int, width: int) -> CountedEnds:
    """From a result with `lower` and `upper`, or the pair of them."""
    ends = StatedEnds.of(result, count, width)
    estimate = ends.estimate
    if estimate is None:
        with np.errstate(invalid="ignore"):
            estimate = (ends.lower + ends.upper) / 2
    reasons = Counter(ends.reasons.values())
    return CountedEnds(ends.lower, ends.upper, estimate, ends.empty, ends.rejected, reasons)
