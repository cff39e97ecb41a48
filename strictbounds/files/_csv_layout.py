"""Telling a table's titles and header from its data. A row that may be data is never taken for a title."""

import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from .._support.errors import InputError
from ._cells import Row
from ._numbers import is_value

MAX_TITLE_ROWS = 200
# A column under one of these headings holds labels, even if they are numbers.
HEADINGS = {"", "index", "row", "id", "soundingid", "name", "names", "statename", "statenames", "state"}
HEADINGS |= {"channel", "wavelength", "wavenumber", "draw", "sounding", "functional", "unit", "units"}
_FAILED_FORMULA = re.compile(r"#[A-Z/0]+[!?]")
_BESIDE_NUMBERS = re.compile(r"[\s,;|%$€£()\[\]<>±≈*~?'\"]+|about|approx\.?")


def loose(name: str) -> str:
    """A name without what people vary freely: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_datum(cell: str) -> bool:
    """Whether a cell is a number, or a spoilt one such as ``<0.1`` or ``3 4``, which is no label or title."""
    if is_value(cell) or _FAILED_FORMULA.fullmatch(cell):
        return True
    words = list(filter(None, _BESIDE_NUMBERS.split(normalize("NFKC", cell))))
    return bool(words) and all(map(is_value, words))


def counts_up(labels: list[str]) -> bool:
    """Whether labels only count, as pandas and R write them for rows and columns that have no names."""
    counters = (("", 0), ("", 1), ("V", 1))
    return any(labels == [f"{prefix}{start + i}" for i in range(len(labels))] for prefix, start in counters)


def split_header(rows: list[Row], columns: Sequence[str], path: Path) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the rows of data. A row that names all `columns` is the header."""
    bottom = [row.filled for row in rows[len(rows) // 2 :][-20:] if not row.is_comment]
    width = max(map(len, bottom), default=0)
    labels = max((_words(cells) for cells in bottom if any(map(is_datum, cells))), default=0)
    top = [_uncommented(row, width) for row in rows[:MAX_TITLE_ROWS]]
    wanted = set(map(loose, columns))
    named = next((i for i, row in enumerate(top) if wanted and wanted <= set(map(loose, row.cells))), None)
    header: list[str] = []
    start = 0
    for i, row in enumerate(top):
        commented = rows[i].is_comment
        if i == named or (named is None and _is_header(row, rows[i + 1 :], width, header, commented)):
            header = row.cells
            start = i + 1
            if i == named:
                break
        elif not commented and _may_be_data(row, rows[i + 1 : i + 2], width, labels):
            if named is not None:
                raise InputError(f"{path}, line {row.line}: numbers above the header; begin a title with #")
            break
        elif not header:
            start = i + 1
    return header, [row for row in rows[start:] if not row.is_comment]


def _words(cells: list[str]) -> int:
    return sum(not is_datum(cell) for cell in cells)


def _uncommented(row: Row, width: int) -> Row:
    """NumPy writes its header as a comment."""
    if not row.is_comment:
        return row
    first = row.cells[0].lstrip("# ")
    is_mark_alone = not first and 0 < width < len(row.cells)
    return Row(row.line, row.cells[1:] if is_mark_alone else [first, *row.cells[1:]])


def _is_header(row: Row, below: list[Row], width: int, earlier: list[str], commented: bool) -> bool:
    """A row of text as wide as the table. If an `earlier` one is a title, this one's cells all differ."""
    filled = row.filled
    if not filled or len(filled) < width - (not row.cells[0]):
        return False
    if earlier and (commented or len(set(filled)) < len(filled)):
        return False
    if not any(map(is_datum, filled)):
        return True
    # Numbers head the columns only beside an empty corner, above a label in every row.
    if row.cells[0] or not below or not all(lower.cells[0] for lower in below):
        return False
    return counts_up(filled) or not is_datum(below[0].cells[0])


def _may_be_data(row: Row, following: list[Row], width: int, labels: int) -> bool:
    """Mostly numbers, or shaped like the table's rows, which have `labels` cells of text."""
    words = _words(row.filled)
    numbers = len(row.filled) - words
    if not numbers or numbers > words or not following:
        return numbers > 0
    set_off = following[0].line > row.line + 1
    above_header = not any(map(is_datum, following[0].filled))
    if words <= labels:
        return not (set_off and above_header) and (len(row.filled) == width or not above_header)
    return len(row.filled) == width and not set_off and not above_header


def rectangular(header: list[str], rows: list[Row], path: Path) -> tuple[list[str], list[list[str]]]:
    """Drop empty columns at either side, and refuse rows of another length than the rest."""
    table = [row.cells for row in rows]
    first = header or table[0]
    width = max(i for i, cell in enumerate(first) if cell) + 1
    while not header and width < len(first) and any(any(cells[width:]) for cells in table):
        width += 1
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cell(s) where {width} were expected. Is the file cut "
                "short, or does a cell hold the separator without quotes? If not, state it (--separator)"
            )
    margin = next(i for i in range(width) if first[i] or any(cells[i] for cells in table))
    return header[margin:width], [cells[margin:width] for cells in table]
