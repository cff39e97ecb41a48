"""The interval for a mean of soundings, which says which soundings those are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .._support.table import Table, format_ends, format_level
from .fit import more_than_chance
from .record import Record
from .results import IntervalResult, Status

MAX_REASONS = 6
NAMED = 5
TESTS_OF_FIT = 2  # for each sounding: of its residual, and of its whole fit
INDEPENDENCE = (
    "optimal-estimation: σ/√N takes the soundings' errors to be independent. Where their states are alike "
    "they share a bias, and coverage is far lower."
)


class LeftOut(NamedTuple):
    """A sounding that is not in the mean. Its status is "failed" or "rejected"."""

    position: int
    id: str
    status: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanResult(IntervalResult):
    """An `IntervalResult` for the weighted mean of θ over the soundings that were kept.

    Its goodness of fit is that of all those soundings together.

    Attributes
    ----------
    count : int
        How many soundings are in the mean: those with a positive weight that were not left out.
    weight : float
        Their share of the whole weight.
    left_out : tuple
        The `position`, `id`, `status` ("failed" or "rejected") and `reason` of each bad sounding.
    optimal_estimation : IntervalResult or None
        The same mean of the posterior means, ± zσ/√N, if every kept sounding has a prior. Not guaranteed.
    """

    count: int
    weight: float = 0.0
    left_out: tuple[LeftOut, ...] = ()
    optimal_estimation: IntervalResult | None = None

    def records(self, id: str = "") -> list[Record]:
        """A row for each functional, each followed by that of optimal estimation."""
        results = filter(None, [self, self.optimal_estimation])
        return [row for rows in zip(*(result.rows(id) for result in results), strict=True) for row in rows]

    def table(self) -> Table:
        """The intervals, and which soundings they are for."""
        header = ["functional", "method", "lower", "upper", "length", "status", "guarantee"]
        rows = [
            [row.functional, row.method, *format_ends(row.lower, row.upper), row.status, row.guarantee]
            for row in self.records()
        ]
        units = f" in {self.units}" if self.units else ""
        title = f"{format_level(self.alpha)} intervals{units} for the mean of {self.count:,} sounding(s)"
        if self.left_out:
            title += f" out of {self.count + len(self.left_out):,}, with {self.weight:.1%} of the weight"
        notes = [*left_out_notes(self.left_out), *self.notes]
        notes += [INDEPENDENCE] * (self.optimal_estimation is not None)
        verdicts = [rejection_verdict([self]), self.fit.verdict()]
        return Table(title, header, rows, [*notes, *filter(None, verdicts)])


def left_out_notes(left_out: Iterable[LeftOut]) -> list[str]:
    """A line for each of the first few reasons."""
    by_reason = defaultdict(list)
    for sounding in left_out:
        by_reason[sounding.reason].append(sounding.id)
    notes = []
    for reason, ids in list(by_reason.items())[:MAX_REASONS]:
        more = f" and {len(ids) - NAMED:,} more" if len(ids) > NAMED else ""
        notes.append(f"Left out {', '.join(ids[:NAMED])}{more}: {reason}.")
    if others := sum(map(len, list(by_reason.values())[MAX_REASONS:])):
        notes.append(f"Left out {others:,} more, for other reasons.")
    return notes


def rejection_verdict(results: Iterable[MeanResult]) -> str:
    """A plain statement if more soundings were rejected than chance explains, else nothing."""
    rejected = kept = 0
    for result in results:
        rejected += sum(sounding.status == Status.REJECTED for sounding in result.left_out)
        kept += result.count
    if not more_than_chance(rejected, TESTS_OF_FIT * (kept + rejected)):
        return ""
    return (
        f"The data reject the model for {rejected:,} of {kept + rejected:,} soundings, which is more than "
        "chance explains. They were left out. A mean covers only if the model is right for all of the rest."
    )
