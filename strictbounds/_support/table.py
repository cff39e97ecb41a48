"""Tables that print in a terminal and in a notebook."""

import html
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

NOTE_WIDTH = 100


@dataclass(frozen=True)
class Table:
    """Cells that are already text, with a title above and notes below."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        columns = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            width = max(map(len, [name, *cells]))
            pad = str.rjust if all(map(_is_number, cells)) else str.ljust
            columns.append([pad(text, width) for text in (name, "-" * width, *cells)])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        notes = [textwrap.fill(note, NOTE_WIDTH) for note in self.notes]
        return "\n".join(filter(None, [self.title, *lines, *notes]))

    def _repr_html_(self) -> str:
        def wrap(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        rows = "".join(f"<tr>{wrap('td', row)}</tr>" for row in self.rows)
        head = f"{wrap('caption', [self.title])}<tr>{wrap('th', self.header)}</tr>"
        return f"<table>{head}{rows}</table>{wrap('p', self.notes)}"


class Tabular(ABC):
    """A result that shows itself as a table. Dataclasses that inherit this pass ``repr=False``."""

    @abstractmethod
    def table(self) -> Table:
        """The result as text cells."""

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def format_number(value: float, digits: int = 6) -> str:
    """`digits` significant digits, but whole numbers below a billion in full; a dash for NaN."""
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    return "-" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def format_ends(lower: float, upper: float) -> list[str]:
    """Lower end, upper end and length, with enough digits to tell the ends apart."""
    length = upper - lower
    ratio = max(abs(lower), abs(upper)) / length if 0 < length < math.inf else 1.0
    digits = min(max(6, 3 + int(math.log10(ratio))), 16)
    return [format_number(lower, digits), format_number(upper, digits), format_number(length, 4)]


def format_level(alpha: float) -> str:
    """0.05 becomes ``95%``."""
    return f"{100 * (1 - alpha):.10g}%"


def _is_number(text: str) -> bool:
    try:
        float(text.rstrip("%").replace(",", ""))
    except ValueError:
        return text in ("-", "...", "")
    return True
