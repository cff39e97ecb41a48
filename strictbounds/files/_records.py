"""The rows of a run, and their running summary."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from .._model.record import Record as Record
from .._model.results import IntervalResult

MAX_KEPT_ROWS = 60
MAX_REASONS = 8


def records_of(name: str, results: Mapping[str, IntervalResult]) -> Iterator[Record]:
    """The rows of one problem, by draw, then functional, then method."""
    by_method = [result.rows(name, method) for method, result in results.items()]
    return chain.from_iterable(zip(*by_method, strict=True))


@dataclass
class Summary:
    """What the printed table needs, gathered in memory that does not grow with the run."""

    keep: int = MAX_KEPT_ROWS
    first: list[Record] = field(default_factory=list)
    statuses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by method and status
    guarantees: set[str] = field(default_factory=set)
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Record] = field(default_factory=dict)  # the first row with each reason
    notes: dict[str, None] = field(default_factory=dict)
    tested: int = 0  # each y that has a goodness of fit
    rejected: int = 0

    def add(self, records: Iterable[Record], notes: Sequence[str]) -> None:
        """Count the rows of whole problems. Only the first few distinct reasons and notes are kept."""
        opening = None  # the first tested row of the current y, whose rows are adjacent
        for record in records:
            if len(self.first) < self.keep:
                self.first.append(record)
            self.statuses[record.method, record.status] += 1
            self.guarantees.add(record.guarantee)
            if record.status in ("failed", "empty"):
                self._add_reason(record)
            if not math.isnan(record.s2) and _opens_another(record, opening):
                opening = record
                self.tested += 1
                self.rejected += record.rejected
        self.notes |= dict.fromkeys(notes[: max(self.keep - len(self.notes), 0)])

    def _add_reason(self, record: Record) -> None:
        if record.reason in self.reasons or len(self.reasons) < MAX_REASONS:
            self.reasons[record.reason] += 1
            self.examples.setdefault(record.reason, record)


def _opens_another(record: Record, opening: Record | None) -> bool:
    """Whether `record` is of another y than `opening`. Two soundings may share an identifier."""
    if opening is None or record.id != opening.id or record.draw != opening.draw:
        return True
    return record.functional == opening.functional and record.method == opening.method
