"""Text files that list names, units or identifiers."""

from itertools import zip_longest
from pathlib import Path

import numpy as np

from .._support.errors import InputError
from ._cells import SEPARATORS, find_separator, read_text, split_rows
from ._csv_layout import HEADINGS, loose
from ._settings import Dialect
from ._source import require_whole_ids


def read_names(path: Path, role: str, column: str | int | None, stated: Dialect) -> list[str]:
    """Texts along one row, or down the column that is headed for them, or the only one but a count."""
    text = read_text(path)
    separator = stated.separator or find_separator(text, SEPARATORS.strip(" "))
    found = list(split_rows(text, separator if separator != " " else "", path))
    headings = [role, path.stem] if column is None else [str(column)]
    own = {loose(heading).removesuffix("s") for heading in headings}
    gaps = np.flatnonzero(np.diff([row.line for row in found]) > 1) + 1
    start = gaps[0] if len(gaps) == 1 and 2 * gaps[0] <= len(found) else 0  # empty rows set off a title
    if start and _is_header(found[0].cells, own):
        start = 0
    rows = [row.cells for row in found[start:] if not row.is_comment]
    position = int(column) if column is not None and str(column).isdecimal() else None
    for i, row in enumerate(rows[:-1]):
        headed = [j for j, cell in enumerate(row) if loose(cell).removesuffix("s") in own]
        if headed or loose(row[-1]) in HEADINGS - {""}:
            position = headed[0] if headed else position
            rows = rows[i + 1 :]
            break
    if position is None and column is not None:
        raise InputError(f"{path} has no column {column!r}")
    if position is not None:
        lists = [["".join(row[position : position + 1]) for row in rows]]
    elif len(rows) == 1:
        lists = [list(filter(None, rows[0]))]
    else:
        lists = [list(cells) for cells in zip_longest(*rows, fillvalue="") if any(cells)]
        lists = lists[1:] if len(lists) > 1 and all(map(str.isdecimal, lists[0])) else lists
    if not lists:
        raise InputError(f"{path} is empty; fill it or delete it")
    if len(lists) > 1:
        raise InputError(f"{path} has {len(lists)} columns of text; choose with --column {role}=POSITION")
    cells = [cell.replace("\u00a0", " ") for cell in lists[0]]
    require_whole_ids(path, cells)
    return cells


def _is_header(cells: list[str], own: set[str]) -> bool:
    """A title fills one cell. A header fills several, and one of them is ours."""
    return sum(map(bool, cells)) > 1 and any(loose(cell).removesuffix("s") in own for cell in cells)
