"""Tables of text, as people save them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from .._model.arrays import Array
from .._support.errors import InputError
from ._cells import SEPARATORS, Row, find_separator, read_text, split_rows
from ._csv_layout import MAX_TITLE_ROWS, loose, rectangular, split_header
from ._numbers import evident_mark, is_value, marks_that_fit, parse_number
from ._settings import Dialect

_NOT_PLAIN = re.compile(r"[^-+0-9.eE]")


@dataclass(frozen=True, eq=False)
class CsvTable:
    """The cells of a file as text, less titles, comments and empty rows."""

    path: Path
    header: list[str]  # empty if the file has none
    rows: list[list[str]]
    lines: list[int]  # of each row, counted from 1
    separator: str  # empty if there is one column
    stated: Dialect
    usual_decimal: str  # where no cell shows the mark, a number that has the other one is ambiguous

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, if it was stated or any cell shows it."""
        return self.stated.decimal or evident_mark(chain.from_iterable(self.rows))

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
        return np.array([self._number(cell, line) for cell, line in zip(cells, self.lines, strict=True)])

    def _number(self, cell: str, line: int) -> float:
        value = parse_number(cell, self.decimal or self.usual_decimal)
        if value is None and marks_that_fit(cell):
            fault = f"is not a number (the file's decimal mark is {self.decimal!r}; see --decimal)"
        elif value is None:
            fault = "is not a number"
            if re.search(r"\d[,;|\s]", cell):
                fault += "; if it is several, state their separator (--separator)"
        elif not self.decimal and {",": ".", ".": ","}[self.usual_decimal] in cell:
            fault = "is ambiguous, since its mark may group thousands; state the decimal mark (--decimal)"
        elif " " in cell and self.separator in ("", "\t") and not self.stated.separator:
            fault = "may be one number or several; state the separator (--separator)"
        else:
            return value
        raise InputError(f"{self.path}, line {line}: {cell!r} {fault}")


def read_table(path: Path, stated: Dialect, columns: Sequence[str] = (), mark: str | None = None) -> CsvTable:
    """Read a UTF-8 table.

    Parameters
    ----------
    path : Path
    stated : Dialect
        The separator and the decimal mark, if the user gave them.
    columns : sequence of str
        Names that the header is expected to hold; they tell it from a title.
    mark : "." or ",", optional
        The decimal mark of related files. It tells whether lines such as ``1,5`` are one cell or two.
    """
    text = read_text(path)
    separator = stated.separator or find_separator(text, _separators_in_header(text, columns))
    header, rows = split_header(list(split_rows(text, separator, path)), columns, path)
    if separator == "," and not stated.separator and len(header) < 2 and _may_be_one_column(rows):
        mark = stated.decimal or mark
        if mark is None:
            raise InputError(
                f"{path}, line {rows[0].line}: {','.join(rows[0].cells)!r} may be one number or two. Use "
                "--decimal , if it is one. If it is two, choose with --column, or use --separator ,"
            )
        if mark == ",":
            separator = ""
            header, rows = split_header(list(split_rows(text, separator, path)), columns, path)
    if not rows:
        raise InputError(f"{path} has no rows of numbers: it is empty, or needs --separator")
    header, cells = rectangular(header, rows, path)
    usual = "," if separator == ";" or (not separator and mark == ",") else "."
    return CsvTable(path, header, cells, [row.line for row in rows], separator, stated, usual)


def _separators_in_header(text: str, columns: Sequence[str]) -> str:
    """Those in the line that names `columns`, or all of them if no line is known to."""
    for line in text.split("\n", MAX_TITLE_ROWS)[:-1] if columns else ():
        if set(map(loose, columns)) <= set(map(loose, re.split(r'[,;\t|"]', line))):
            return "".join(mark for mark in SEPARATORS.strip(" ") if mark in line)
    return SEPARATORS


def _may_be_one_column(rows: list[Row]) -> bool:
    """Whether each row that was split at commas is also a number with a decimal comma."""
    joined = (",".join(row.cells) for row in rows)
    return any(any(row.cells[1:]) for row in rows) and all(
        line.count(",") < 2 and is_value(line) for line in joined
    )
