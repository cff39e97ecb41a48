"""Splitting a text file into cells. CleverCSV finds the separator, unless the user states it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._support.errors import InputError
from ._numbers import is_value

MAX_CSV_BYTES = 200_000_000
SEPARATORS = ",;\t| "
_NO_SEPARATOR = "\x1f"
_COMMENT = re.compile(r"#(\s|#|$)|sep=")  # Excel may begin a file with "sep=;"
_HASH_AND_WORDS = re.compile(r"#(?!\d|N/A|[A-Z/0]+[!?])")  # "#1" is a label, and "#REF!" a failed formula
_LONG_TAIL = re.compile(r"^(.{500}.*?\d)[,;\t| ].*")  # a long line is cut after a number


class Row(NamedTuple):
    """The cells of one row, less the spaces around them, and its line counted from 1."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return list(filter(None, self.cells))

    @property
    def is_comment(self) -> bool:
        """Whether it begins with ``#``, other than as the label of some numbers."""
        if _COMMENT.match(self.cells[0]):
            return True
        return bool(_HASH_AND_WORDS.match(self.cells[0])) and not any(map(is_value, self.cells))


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_CSV_BYTES // 10**6} MB for a CSV file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it as 'CSV UTF-8'") from None


def find_separator(text: str, offered: str = SEPARATORS) -> str:
    """The separator of the last lines, where no title is. It is empty if there is one column."""
    import clevercsv

    lines = [line.strip(" ") for line in text.rsplit("\n", 200)[-200:] if not _COMMENT.match(line.lstrip())]
    lines = [line for line in lines if re.search(r"\w", line)]
    sample = "\n".join(_LONG_TAIL.sub(r"\1", line) for line in lines[len(lines) // 2 :][-20:])
    sample = re.sub(r'[^\w\s,;|".+-]', "", sample)  # nothing else may pass for a quote or an escape
    sample = re.sub(r" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", sample))  # padding separates nothing
    if " " in offered and _is_numbers_among_blanks(sample):
        sample = sample.replace("\t", " ")
        offered = " "
    elif re.search(r"[;\t|]", sample):
        offered = offered.replace(" ", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=offered)
    return (dialect and dialect.delimiter) or ""


def _is_numbers_among_blanks(sample: str) -> bool:
    """Then any commas are decimal marks, and a stray tab is one more blank."""
    cells = re.split(r"[\t\n]", sample)
    spaced = [cell for cell in cells if " " in cell and not ("\t" in sample and is_value(cell))]
    return bool(spaced) and all(map(is_value, sample.split()))


def split_rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    """The rows that are not empty."""
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif not separator:  # a spreadsheet pads one column to the width of its title
        lines = (line.rstrip(",;|\t\n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator or _NO_SEPARATOR, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _holds_rows(cells, separator):
                raise csv.Error('a quotation mark (") is not closed')
            stripped = [cell.strip() for cell in cells]
            if any(cell.strip(",;|") for cell in stripped):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Whether the later lines of a quoted cell are rows of numbers, which a stray quote has swallowed."""
    later = (line.split(separator or None) for cell in cells for line in cell.split("\n")[1:])
    return any(len(parts) >= len(cells) and any(is_value(part.strip()) for part in parts) for parts in later)
