"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TextIO

import numpy as np

from .storage import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = re.compile(r"[-+]([.,]?\d[\d.,]*([ed][-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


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
        is_formula = value.lstrip(" ").startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(value)
        return f"'{value}" if is_formula else value
    return "" if isinstance(value, float | np.floating) and math.isnan(value) else value


def unguarded(cell: str) -> str:
    """A cell from `write_rows`, without the apostrophe that kept it from running as a formula."""
    return cell[1:] if cell == _safe_cell(cell[1:]) != "" else cell
