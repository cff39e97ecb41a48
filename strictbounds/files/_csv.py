"""CSV files as people save them, and CSV files that are safe to open in a spreadsheet."""

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from .._model.arrays import Array
from .._support.errors import InputError
from .._support.storage import atomic_path
from ._csv_layout import find_header, find_separator, is_comment, loose, read_text, rectangular, split_rows
from ._numbers import evident_mark, is_value, marks_that_fit, parse_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_NOT_PLAIN = re.compile(r"[^-+0-9.eE]")


@dataclass(frozen=True, eq=False)
class CsvTable:
    """The cells of a CSV file as text, less surrounding spaces, title rows and empty rows.

    Attributes
    ----------
    path : Path
    header : list of str
        Empty if the file has none. Otherwise it is as long as every row.
    rows : list of lists of str
    lines : list of int
        The line of the file that each row came from, counted from 1.
    separator : str
    declared_decimal : str or None
    """

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    separator: str
    declared_decimal: str | None = None

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, if it was declared or any cell shows it."""
        return self.declared_decimal or evident_mark(chain.from_iterable(self.rows))

    def index(self, column: str | int) -> int:
        """The position of a column. Letter case, spaces and underscores matter only to break a tie."""
        if isinstance(column, int):
            return column
        found = [i for i, name in enumerate(self.header) if name == column]
        found = found or [i for i, name in enumerate(self.header) if loose(name) == loose(column)]
        if len(found) != 1:
            count = len(found) or "no"
            raise InputError(f"{self.path} has {count} columns named {column!r}; it has {self.header}")
        return found[0]

    def texts(self, column: str | int) -> list[str]:
        """One column, as written."""
        position = self.index(column)
        return [row[position] for row in self.rows]

    def numbers(self, column: str | int) -> Array:
        """One column as floats. Empty cells and words such as NA are NaN; other text is an error."""
        cells = self.texts(column)
        if not _NOT_PLAIN.search("".join(cells)) and (self.decimal or self.usual_decimal) == ".":
            try:
                return np.array(cells, dtype=np.float64)
            except ValueError:
                pass  # the loop below names the cell
        mark = self.decimal or evident_mark(cells)
        return np.array(
            [self._number(cell, mark, line) for cell, line in zip(cells, self.lines, strict=True)]
        )

    @property
    def usual_decimal(self) -> str:
        """The decimal mark that goes with the separator."""
        return "," if self.separator == ";" else "."

    def _number(self, cell: str, mark: str | None, line: int) -> float:
        value = parse_number(cell, mark or self.usual_decimal)
        if value is None:
            cause = f"the file's decimal mark is {mark!r}" if marks_that_fit(cell) else "it is text"
            raise InputError(f"{self.path}, line {line}: {cell!r} is not a number ({cause})")
        if mark is None and {",": ".", ".": ","}[self.usual_decimal] in cell:
            raise InputError(
                f"{self.path}, line {line}: {cell!r} is ambiguous, since its mark may be a decimal one or "
                "may group thousands; state the decimal mark (--decimal)"
            )
        return value


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] = (),
    *,
    decimal: str | None = None,
    header_required: bool = True,
    comma_separates: bool = True,
) -> CsvTable:
    """Read a UTF-8 table separated by commas, semicolons, tabs, bars or spaces.

    Parameters
    ----------
    path : path
    columns : sequence of str
        Names that the header is expected to hold; they help to tell it from a title.
    decimal : "." or ",", optional
        By default the cells decide, and a file that could mean either is refused.
    header_required : bool
    comma_separates : bool
        Whether a file of lines such as ``1,5`` has two columns rather than one.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
    text = read_text(path)
    separator = find_separator(text, comma_separates and decimal != ",")
    lines, rows = split_rows(text, separator, path)
    header, start = find_header(rows, columns)
    if header_required and separator == "," and len(header) < 2:  # one column, perhaps with decimal commas
        single_lines, single = split_rows(text, ";", path)
        name, below = find_header(single, columns)
        if name and all(is_value(row[0]) for row in single[below:]):
            lines, rows, header, start = single_lines, single, name, below
            separator = ";" if any("," in row[0] for row in single[below:]) else ","
    if header_required and not header:
        raise InputError(f"{path} has no header: a row of column names must come before the numbers")
    kept = [i for i in range(start, len(rows)) if not is_comment(rows[i])]
    if not kept:
        raise InputError(f"{path} has no rows of data")
    lines, rows = [lines[i] for i in kept], [rows[i] for i in kept]
    if header_required and loose(next(filter(None, rows[-1]))).rstrip(":") in _SUMMARIES:
        raise InputError(f"{path}, line {lines[-1]}: this looks like a row of totals, not data; delete it")
    header, rows = rectangular(header, rows, lines, path)
    return CsvTable(path, header, rows, lines, separator, decimal)


def read_cells(path: Path) -> list[list[str]]:
    """The cells of each row of a file of text, such as a list of names, less any title."""
    text = re.sub(r"(?<![,;\t])[,;\t]+$", "", read_text(path), flags=re.MULTILINE)
    separator = max(";,\t", key=text.strip().rpartition("\n")[2].count)
    lines, rows = split_rows(text, separator, path)
    gaps = np.flatnonzero(np.diff(lines) > 1) + 1
    start = gaps[0] if len(gaps) == 1 and 2 * gaps[0] <= len(rows) else 0  # a title is set off by empty rows
    return [row for row in rows[start:] if not is_comment(row)]


def write_table(
    path: str | os.PathLike[str],
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    overwrite: bool = False,
) -> None:
    """Write a CSV file atomically. See `write_rows`."""
    with atomic_path(path, overwrite) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_rows(stream, header, rows)


def write_rows(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write comma-separated rows. Floats keep every digit, and NaN and None are left empty.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    csv.writer(stream).writerows(map(_safe_cell, row) for row in chain([header], rows))


def _safe_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) and not is_value(value) else value
    return "" if isinstance(value, float | np.floating) and math.isnan(value) else value


def unguarded(cell: str) -> str:
    """A cell from `write_rows`, without the apostrophe that kept it from running as a formula."""
    return cell[1:] if cell == _safe_cell(cell[1:]) != "" else cell
