"""Finding the separator, the header and the rows of data in the text of a CSV file."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from ._numbers import is_value

MAX_CSV_BYTES = 200_000_000
MAX_TITLE_ROWS = 200
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def loose(name: str) -> str:
    """A name without what people vary freely: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_CSV_BYTES // 10**6} MB for a CSV file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it as 'CSV UTF-8'") from None


def find_separator(text: str, comma_first: bool) -> str:
    """The one that leaves the fewest digits stranded in text, judged on the last lines."""
    lines = [line for line in text[-200_000:].splitlines() if re.search(r"\d", line)]
    lines = [line for line in lines if not line.startswith("#")]
    sample = [line[:2000] for line in lines[len(lines) // 2 :][-20:]]

    def stranded(separator: str) -> int:
        cells = (cell.strip() for row in _reader(sample, separator) for cell in row)
        return sum(len(cell) for cell in cells if re.search(r"\d", cell) and not is_value(cell))

    present = [mark for mark in ";\t|" if sample and all(mark in line for line in sample)]
    candidates = [*present, *(",;" if comma_first else ";,"), "\t"]
    if not any(mark in line for mark in ",;\t|" for line in sample):
        candidates.insert(0 if any(" " in line.strip() for line in sample) else len(candidates), " ")
    return min(candidates, key=stranded)


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_rows(text: str, separator: str, path: Path) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the cells of the rows that are not empty."""
    reader, lines, rows = _reader(io.StringIO(text), separator), [], []
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if any(row):
                lines.append(reader.line_num)
                rows.append(row)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    return lines, rows


def is_comment(row: list[str]) -> bool:
    """Whether a row begins with ``#``, other than as a label such as ``#1`` or a spreadsheet's ``#N/A``."""
    if not row[0].startswith("#") or _SPREADSHEET_ERROR.fullmatch(row[0]):
        return False
    return row[0][1:2] in " #" or not any(row[1:])


def find_header(rows: list[list[str]], columns: Sequence[str]) -> tuple[list[str], int]:
    """The header, if there is one, and the position of the first row below it and below any title."""
    width = max((sum(map(bool, row)) for row in rows[len(rows) // 2 :][-20:]), default=0)
    top = [_uncommented(row, width) for row in rows[:MAX_TITLE_ROWS]]
    wanted = set(map(loose, columns))
    for i, row in enumerate(top):
        if wanted and wanted <= set(map(loose, row)):
            return row, i + 1
    header: list[str] = []
    start = None
    for i, row in enumerate(top):
        filled = [cell for cell in row if cell]
        if not any(map(_is_datum, filled)) or (not header and _heads_labelled_rows(rows, i)):
            full = len(filled) >= width - (not row[0]) and bool(filled)
            if full and not (header and (is_comment(rows[i]) or len(set(filled)) < len(filled))):
                header, start = row, i + 1
        elif not is_comment(rows[i]) and (_is_datum(filled[0]) or 2 * len(filled) > width):
            start = i if start is None else start
            if header or _is_datum(filled[0]):  # else it may yet prove to be a title such as "Year,2021"
                break
    return header, len(top) if start is None else start


def _is_datum(cell: str) -> bool:
    """A formula that failed is no heading: its row must be refused, not skipped."""
    return is_value(cell) or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def _uncommented(row: list[str], width: int) -> list[str]:
    """NumPy writes its header as a comment."""
    if not is_comment(row):
        return row
    first = row[0].lstrip("# ")
    return [first, *row[1:]] if first or not 0 < width < len(row) else row[1:]


def _heads_labelled_rows(rows: list[list[str]], i: int) -> bool:
    """Whether row `i` has an empty corner above row labels, which makes it a header even if it is numbers."""
    if rows[i][0] or i + 1 == len(rows) or not all(row[0] for row in rows[i + 1 :]):
        return False
    return counts_up(list(filter(None, rows[i]))) or not is_value(rows[i + 1][0])


def counts_up(labels: list[str]) -> bool:
    """Whether labels only count, as pandas and R write them for rows and columns that have no names."""
    counters = (("", 0), ("", 1), ("V", 1))
    return any(labels == [f"{prefix}{start + i}" for i in range(len(labels))] for prefix, start in counters)


def rectangular(
    header: list[str], rows: list[list[str]], lines: list[int], path: Path
) -> tuple[list[str], list[list[str]]]:
    """Drop empty columns at either side, and refuse rows of another length than the rest."""
    everything = [header, *rows] if header else rows
    first = everything[0]
    width = max(i for i, cell in enumerate(first) if cell) + 1
    while not header and width < len(first) and any(any(row[width:]) for row in rows):
        width += 1
    for line, row in zip(lines, rows, strict=True):
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, line {line}: {len(row)} cell(s) where {width} were expected. Is the file cut "
                "short, or does a cell hold the separator without quotes?"
            )
    margin = next(i for i in range(width) if any(row[i] for row in everything))
    return header[margin:width], [row if len(row) == width - margin else row[margin:width] for row in rows]
