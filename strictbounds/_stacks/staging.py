"""Soundings go through their stages in groups, so that each stage's code stays in the processor's cache."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .._solvers.route import Inquiry
from .._support.errors import StrictBoundsError

GROUP_ENTRIES = 1 << 17  # held by the soundings that are solved together


class Staged:
    """One sounding's work. A fault in any stage costs this sounding alone."""

    def __init__(self, position: int) -> None:
        self.id = str(position)
        self.entries = 0
        self.fault: str | None = None

    def run(self, stage: Callable[..., None], *arguments: Any) -> None:
        """Take one stage, unless an earlier one failed."""
        try:
            if self.fault is None:
                stage(*arguments)
        except Exception as error:
            self.fault = described(error)


Work = TypeVar("Work", bound=Staged)


def in_groups(soundings: Iterable[Work]) -> Iterator[list[Work]]:
    """As many at a time as take little memory."""
    group = []
    entries = 0
    for sounding in soundings:
        group.append(sounding)
        entries += sounding.entries
        if entries >= GROUP_ENTRIES:
            yield group
            group = []
            entries = 0
    if group:
        yield group


def entries_of(inquiry: Inquiry) -> int:
    """About the most numbers that solving it holds."""
    model = inquiry.problem.model
    size = sum(model.K.shape) + model.constraints.general_rows + len(model.H)
    return size * (size + inquiry.draws)


def described(error: Exception) -> str:
    """A fault as the reason in a result."""
    return str(error) if isinstance(error, StrictBoundsError) else f"{type(error).__name__}: {error}"
