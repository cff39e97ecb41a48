"""What `solve` returns, and how it prints."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._model.fit import REJECTION_LEVEL, more_than_chance
from .._model.results import Guarantee, Status
from .._support.table import Table, Tabular, format_ends, format_level, format_number
from ..files._output import read_records, to_frame
from ..files._records import Record, Summary

MAX_NOTES = 6
MEANINGS = {
    Guarantee.FINITE_SAMPLE: "coverage is proved for every state that the constraints allow",
    Guarantee.APPROXIMATE: "the proof needs a linear model, and this one is a tangent at a fitted state",
    Guarantee.EMPIRICAL: "not guaranteed; coverage is often near nominal, but can be far lower",
    Guarantee.BAYESIAN: "holds on average over the prior; at the true state coverage can be far lower",
}


@dataclass(frozen=True, eq=False, repr=False)
class Results(Tabular):
    """The intervals of a file: one row for each sounding, draw, functional and method.

    Iterate over it for the rows, or use `to_pandas`.

    Attributes
    ----------
    soundings, draws : int
    output : Path or None
        Where the rows were written. They are then read back from there, not held in memory.
    verdict : str
        A plain statement if the data reject the model, else empty.
    assumed : str
        The sets that options such as `prior_ellipsoid` added to the file's constraints, else empty.
    """

    soundings: int
    draws: int
    output: Path | None
    verdict: str
    assumed: str
    _summary: Summary
    _records: Callable[[], Iterator[Record]] | None

    def __iter__(self) -> Iterator[Record]:
        return self._records() if self._records else read_records(Path(self.output or ""))

    def __len__(self) -> int:
        return self._summary.statuses.total()

    def counts(self, method: str | None = None) -> dict[str, int]:
        """How many intervals, of one method or of all, have each status."""
        counts = dict.fromkeys(map(str, Status), 0)
        for (own, status), count in self._summary.statuses.items():
            counts[status] += count if method in (None, own) else 0
        return counts

    @property
    def rejected_beyond_chance(self) -> bool:
        """Whether the data reject the model for more soundings or draws than chance explains."""
        return more_than_chance(self._summary.rejected, self._summary.tested)

    def to_pandas(self) -> Any:
        """Every row, as a DataFrame."""
        return to_frame(iter(self))

    def table(self) -> Table:
        """The first rows, then counts and notes that cover all of them."""
        rows, many = self._summary.first, self.soundings * self.draws > 1
        if len(rows) < len(self):
            rows = rows[: max(len(self._methods) * (20 // len(self._methods)), 1)]
        header = [
            "sounding",
            "draw",
            "functional",
            "method",
            "lower",
            "upper",
            "length",
            "status",
            "guarantee",
        ]
        header += ["s²", "p-value"]
        hidden = {
            "sounding": self.soundings == 1,
            "draw": self.draws == 1,
            "s²": not many,
            "p-value": not many,
        }
        shown = [i for i, name in enumerate(header) if not hidden.get(name)]
        cells = [[line[i] for i in shown] for line in map(_cells, rows)]
        first = rows[0]
        title = f"{format_level(first.alpha)} intervals" + (f" in {first.units}" if first.units else "")
        if self.soundings > 1 or first.id:
            title += (
                f" for {self.soundings:,} soundings" if self.soundings > 1 else f" for sounding {first.id}"
            )
        return Table(title, [header[i] for i in shown], cells, self._notes(len(rows), many))

    def remarks(self) -> list[str]:
        """Notes on the input and the methods, why intervals are missing, and any rejection of the model."""
        summary = self._summary
        remarks = list(summary.notes)[: MAX_NOTES if self.soundings * self.draws > 1 else None]
        for reason, count in summary.reasons.items():
            example = summary.examples[reason]
            where = f"sounding {example.id}" if self.soundings > 1 else f"draw {example.draw}"
            subject = f"{count:,} {example.status}, first at {where}"
            if self.soundings * self.draws == 1:
                subject = f"{example.method} is {example.status}".replace("is failed", "failed")
            remarks.append(f"{subject}: {reason}.")
        counts = self.counts()
        if others := counts["failed"] + counts["empty"] - summary.reasons.total():
            remarks.append(f"{others:,} more have other reasons; see the reason column of the results.")
        return [*remarks, *filter(None, [self.verdict])]

    @property
    def _methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _ in self._summary.statuses))

    def _notes(self, shown: int, many: bool) -> list[str]:
        first, notes = self._summary.first[0], []
        if shown < len(self):
            notes.append(f"The first {shown} of {len(self):,} intervals.")
        if many:
            for method in self._methods:
                counts = (f"{count:,} {status}" for status, count in self.counts(method).items() if count)
                notes.append(f"{method}: {', '.join(counts)}.")
        elif not self.verdict and not math.isnan(first.s2):
            notes.append(
                f"Goodness of fit: s² = {format_number(first.s2)} on {first.dof:,} degrees of freedom "
                f"(p = {first.p_value:.2g})."
            )
        kinds = self._summary.guarantees
        notes += [f"{kind}: {meaning}." for kind, meaning in MEANINGS.items() if kind in kinds]
        return [*notes, *self.remarks()]


def stack_verdict(summary: Summary, draws: int) -> str:
    """A plain statement if any sounding's data reject the model. Each sounding has this many `draws`."""
    if not summary.rejected:
        return ""
    unit = "soundings" if draws == 1 else "draws"
    chance = "more than" if more_than_chance(summary.rejected, summary.tested) else "no more than"
    return (
        f"The data reject the model for {summary.rejected:,} of {summary.tested:,} {unit} (p < "
        f"{REJECTION_LEVEL:g}), which is {chance} chance explains. Their intervals cannot be trusted; "
        "the column 'rejected' marks them."
    )


def _cells(record: Record) -> list[str]:
    method = f"default ({record.solver})" if record.method == "default" and record.solver else record.method
    labels = [record.id, str(record.draw), record.functional, method]
    outcome = [*format_ends(record.lower, record.upper), record.status, record.guarantee]
    return [*labels, *outcome, format_number(record.s2), format_number(record.p_value, 2)]
