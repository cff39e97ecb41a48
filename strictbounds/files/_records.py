"""One row for each interval, and the running summary of a run's rows."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._model.fit import GoodnessOfFit
from .._model.results import IntervalResult, Status

MAX_KEPT_ROWS = 60


class Record(NamedTuple):
    """The columns of a results file. The defaults are those of an interval that failed."""

    id: str
    draw: int
    functional: str
    method: str  # as it was asked for
    solver: str  # the method that ran, which tells what "default" stood for
    guarantee: str
    alpha: float
    units: str
    status: str = Status.FAILED.value
    lower: float = math.nan
    upper: float = math.nan
    estimate: float = math.nan
    s2: float = math.nan
    dof: int = 0
    p_value: float = math.nan
    rejected: bool = False
    reason: str = ""


def records_of(
    name: str, results: Mapping[str, IntervalResult], fit: GoodnessOfFit, draws: int
) -> Iterator[Record]:
    """The rows of one problem, by draw, then functional, then method."""
    s2, p_value, rejected = map(np.asarray, (fit.s2, fit.p_value, fit.rejected))
    columns = {
        method: [np.asarray(part) for part in (r.status, r.lower, r.upper, r.estimate) if part is not None]
        for method, r in results.items()
    }
    functionals = next(iter(results.values())).functional_names
    for cell in range(draws * len(functionals)):
        draw, j = divmod(cell, len(functionals))
        of_fit = s2.item(draw), fit.dof, p_value.item(draw), rejected.item(draw)
        for method, r in results.items():
            status, lower, upper, estimate = [*(part.item(cell) for part in columns[method]), math.nan][:4]
            labels = name, draw, functionals[j], method, r.method, str(r.guarantee), r.alpha, r.units
            reason = "" if status == "ok" else " ".join(r.notes) if status == "unbounded" else r.reasons[draw]
            yield Record._make((*labels, status, lower, upper, estimate, *of_fit, reason))


@dataclass
class Summary:
    """What the printed table needs, gathered in memory that does not grow with the run."""

    keep: int = MAX_KEPT_ROWS
    first: list[Record] = field(default_factory=list)
    statuses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by method and status
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Record] = field(default_factory=dict)  # the first row with each reason
    notes: dict[str, None] = field(default_factory=dict)
    rejected: int = 0  # soundings

    def add(self, records: Iterable[Record], notes: Sequence[str]) -> None:
        """Count more rows. Only the first few distinct reasons and notes are kept."""
        rejected = set()
        for record in records:
            if len(self.first) < self.keep:
                self.first.append(record)
            self.statuses[record.method, record.status] += 1
            if record.rejected:
                rejected.add(record.id)
            if record.status in ("failed", "empty") and (
                record.reason in self.reasons or len(self.reasons) < 8
            ):
                self.reasons[record.reason] += 1
                self.examples.setdefault(record.reason, record)
        self.rejected += len(rejected)
        self.notes |= dict.fromkeys(notes[: max(self.keep - len(self.notes), 0)])
