"""What `mean_intervals` returns, and how it prints."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TextIO

from .._model.mean_result import INDEPENDENCE, MeanResult, left_out_notes, rejection_verdict
from .._model.results import Guarantee
from .._support.csv_writing import write_rows
from .._support.table import Table, Tabular, format_ends, format_level
from .results import MAX_NOTES, MEANINGS

FORMAT_VERSION = 1
MAX_PRINTED_ROWS = 40


class MeanRow(NamedTuple):
    """The columns of a table of means."""

    group: str
    functional: str
    method: str
    guarantee: str
    alpha: float
    units: str
    status: str
    lower: float
    upper: float
    estimate: float
    soundings: int  # in the mean
    left_out: int
    weight: float  # the share of the group's weight that is in the mean
    p_value: float


class Means(Tabular, Mapping[str, MeanResult]):
    """A mapping from each group's label, as text, to its `MeanResult`."""

    def __init__(
        self, results: dict[str, MeanResult], heading: str | None, notes: Sequence[str], assumed: str
    ) -> None:
        self._results = results
        self._heading = heading
        self._input_notes = notes
        self._assumed = assumed

    def __getitem__(self, group: str) -> MeanResult:
        return self._results[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def verdict(self) -> str:
        """A plain statement if too many soundings were rejected, or some mean's data reject the model."""
        verdicts = [rejection_verdict(self.values())]
        if rejected := [group for group, result in self.items() if result.rejected]:
            where = f"{len(rejected):,} mean(s), first {rejected[0]}: " if self._heading else ""
            verdicts.append(where + self[rejected[0]].fit.verdict())
        return " ".join(filter(None, verdicts))

    def rows(self) -> Iterator[MeanRow]:
        """One for each group, functional and method."""
        for group, result in self.items():
            for row in result.records():
                labels = (group, row.functional, row.method, row.guarantee, row.alpha, row.units, row.status)
                members = (result.count, len(result.left_out), result.weight)
                yield MeanRow(*labels, row.lower, row.upper, row.estimate, *members, row.p_value)

    def to_pandas(self) -> Any:
        """Every row, as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(list(self.rows()), columns=MeanRow._fields)

    def write_csv(self, stream: TextIO) -> None:
        """Every row, with the version of the format and the sets that were assumed."""
        rows = ((*row, FORMAT_VERSION, self._assumed) for row in self.rows())
        write_rows(stream, [*MeanRow._fields, "format_version", "assumed"], rows)

    def write_left_out(self, stream: TextIO) -> None:
        """As CSV, each sounding that is not in its group's mean."""
        header = ["group", "position", "id", "status", "reason", "format_version"]
        rows = ((group, *row, FORMAT_VERSION) for group, result in self.items() for row in result.left_out)
        write_rows(stream, header, rows)

    def table(self) -> Table:
        """The first rows, then notes that cover all of them."""
        rows = list(islice(self.rows(), MAX_PRINTED_ROWS + 1))
        header = [self._heading or "", "soundings", "left out", "functional", "method"]
        header += ["lower", "upper", "length", "status", "guarantee"]
        skip = int(self._heading is None)
        cells = [_cells(row)[skip:] for row in rows[:MAX_PRINTED_ROWS]]
        units = f" in {rows[0].units}" if rows[0].units else ""
        title = f"{format_level(rows[0].alpha)} intervals{units} for the mean of the soundings that were kept"
        notes = [f"The first {MAX_PRINTED_ROWS} rows, of {len(self):,} mean(s)."] * (len(rows) > len(cells))
        kinds = {result.guarantee for result in self.values()} - {Guarantee.NONE}
        notes += [f"{kind}: {MEANINGS[kind]}." for kind in sorted(kinds)]
        notes += [INDEPENDENCE] * any(result.optimal_estimation for result in self.values())
        return Table(title, header[skip:], cells, [*notes, *self.remarks()])

    def remarks(self) -> list[str]:
        """Notes on the input and the means, what was left out, and any rejection of the model."""
        notes = dict.fromkeys(note for result in self.values() for note in result.notes)
        left_out = left_out_notes(sounding for result in self.values() for sounding in result.left_out)
        return [*self._input_notes, *islice(notes, MAX_NOTES), *left_out, *filter(None, [self.verdict])]


def _cells(row: MeanRow) -> list[str]:
    labels = [row.group, f"{row.soundings:,}", f"{row.left_out:,}", row.functional, row.method]
    return [*labels, *format_ends(row.lower, row.upper), row.status, row.guarantee]
