"""Numbers as spreadsheets write them: either decimal mark, grouped digits, and words for "missing"."""

import re
from collections.abc import Iterable

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>"])

_GROUPERS = " '’\u00a0\u202f"
_PLAIN = str.maketrans("−Dd", "-ee")  # a typographic minus, and Fortran's exponent


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPERS}]\d{{3}})+)"
    finite = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[ed][-+−]?\d+)?"
    return re.compile(rf"[-+−]?(?:{finite}|inf|infinity)", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": _PLAIN | str.maketrans("", "", "," + _GROUPERS),
    ",": _PLAIN | str.maketrans(",", ".", "." + _GROUPERS),
}


def marks_that_fit(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number: both for ``12`` and ``1,234``, none for text."""
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]


def is_value(cell: str) -> bool:
    """Whether `cell` is a number, or a word for a missing one."""
    return bool(cell) and (cell.casefold() in MISSING or bool(marks_that_fit(cell)))


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    fits = (marks_that_fit(cell) for cell in cells if "." in cell or "," in cell)
    return next((marks[0] for marks in fits if len(marks) == 1), None)


def parse_number(cell: str, mark: str) -> float | None:
    """The value of `cell`: NaN if it is missing, and None if it is no number under this decimal mark."""
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return float("nan") if cell.casefold() in MISSING else None
