"""A folder with one CSV file for each array: K.csv, h.csv, y.csv and so on."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._support.errors import InputError
from ._cells import SEPARATORS, find_separator, read_text, split_rows
from ._csv import CsvTable, read_table
from ._csv_layout import counts_up, is_datum, loose
from ._naming import role_named
from ._numbers import is_value
from ._settings import TEXT_ROLES, Settings
from ._source import Source, Variable, in_memory, require_whole_ids

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", "")
# A column under one of these headings holds labels, even if they are numbers.
HEADINGS = {"", "index", "row", "id", "soundingid", "name", "names", "statename", "statenames", "state"}
HEADINGS |= {"channel", "wavelength", "wavenumber", "draw", "sounding", "functional", "unit", "units"}


def tables_in(folder: Path) -> list[Path]:
    """The files that a folder's problem may be read from."""
    return [path for path in _visible(folder) if path.suffix.lower() in SUFFIXES and not path.is_dir()]


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


class FolderSource(Source):
    """Labelled rows and columns are passed on as pandas objects, so that they are aligned by label."""

    ignores_case = True
    is_text = True

    def __init__(self, path: Path, settings: Settings) -> None:
        self._settings = settings
        tables = tables_in(path)
        stems = Counter(file.stem for file in tables)
        self._tables = {file.stem if stems[file.stem] == 1 else file.name: file for file in tables}
        self._others = [file.name + "/" * file.is_dir() for file in _visible(path) if file not in tables]
        self._mark: str | None = None  # the decimal mark that the files read so far show
        self._counts_first: list[bool] = []
        self._spellings: dict[str, str] = {}
        self._require_ours_to_be_read(path)

    def names(self) -> Iterable[str]:
        """The other files are listed too, so that the results name them as not read."""
        return [*self._tables, *self._others]

    def variable(self, name: str) -> Variable:
        return self.variable_for("", name)

    def variable_for(self, role: str, name: str) -> Variable:
        if name not in self._tables:
            raise InputError(f"{name} is not a table of text; save it as CSV")
        path = self._tables[name]
        column = self._settings.columns.get(role)
        if role in TEXT_ROLES:
            return in_memory(name, self._respelled(self._texts(path, role, column)))
        # K is read first. With nothing else to go by, its commas separate cells.
        table = read_table(path, self._settings.dialect, mark="." if role == "K" else self._mark)
        self._mark = self._mark or table.decimal or ("." if table.separator == "," else None)
        self._refuse_counting_headers(table)
        return in_memory(name, self._labelled(table, column))

    def _require_ours_to_be_read(self, folder: Path) -> None:
        """A file such as offset.xlsx, or offset.csv beside offset.txt, must not be left out unnoticed."""
        mapped = self._settings.variables
        settled = {*mapped, *map(role_named, self._tables)}
        for name in self.names():
            role = role_named(name.partition(".")[0])
            if role and role not in settled and name not in mapped.values():
                raise InputError(
                    f"{folder / name} seems to hold {role}, but is not read. Save it as the one file "
                    f"{role}.csv, choose a table with --map {role}=FILE, or leave it out with --map {role}="
                )

    def _texts(self, path: Path, role: str, column: str | int | None) -> list[str]:
        """Texts along one row, or down the column that is headed for them, or else down the last."""
        text = read_text(path)
        separator = self._settings.dialect.separator or find_separator(text, SEPARATORS.strip(" "))
        found = list(split_rows(text, separator if separator != " " else "", path))
        gaps = np.flatnonzero(np.diff([row.line for row in found]) > 1) + 1
        start = gaps[0] if len(gaps) == 1 and 2 * gaps[0] <= len(found) else 0  # empty rows set off a title
        rows = [row.cells for row in found[start:] if not row.is_comment]
        headings = [role, path.stem] if column is None else [str(column)]
        own = {loose(heading).removesuffix("s") for heading in headings}
        position = int(column) if column is not None and str(column).isdecimal() else None
        for i, row in enumerate(rows[:-1]):
            headed = [j for j, cell in enumerate(row) if loose(cell).removesuffix("s") in own]
            if headed or loose(row[-1]) in HEADINGS - {""}:
                position = headed[0] if headed else position
                rows = rows[i + 1 :]
                break
        if position is not None:
            cells = ["".join(row[position : position + 1]) for row in rows]
        elif column is not None:
            raise InputError(f"{path} has no column {column!r}")
        else:
            rows = [list(filter(None, row)) for row in rows]
            cells = rows[0] if len(rows) == 1 else [row[-1] for row in rows]
        require_whole_ids(path, cells)
        return cells

    def _labelled(self, table: CsvTable, column: str | int | None) -> Any:
        """Columns of text are no part of the array, and one of them may label its rows."""
        cells = [table.texts(i) for i in range(len(table.rows[0]))]
        headed = [i for i, name in enumerate(table.header) if loose(name) in HEADINGS and (name or not i)][:1]
        worded = [i for i, texts in enumerate(cells) if any(texts) and not any(map(is_datum, texts))]
        numeric = [i for i in range(len(cells)) if i not in headed + worded] or list(range(len(cells)))
        if column is not None:
            numeric = [_position(table, str(column))]
        naming = [i for i in headed + worded if i not in numeric and len(set(cells[i])) == len(cells[i])]
        if headed and headed[0] not in numeric and "id" in loose(table.header[headed[0]]):
            require_whole_ids(table.path, cells[headed[0]])
        index = self._labels(cells[naming[0]] if naming else [])
        columns = self._labels([table.header[i] for i in numeric] if table.header else [])
        values = np.column_stack([table.numbers(i) for i in numeric])
        if index is None and (columns is None or len(columns) == 1):
            return values
        import pandas as pd

        heading = table.header[naming[0]] if naming and table.header else None
        return pd.DataFrame(values, index, columns).rename_axis(heading)

    def _labels(self, texts: list[str]) -> list[str] | None:
        return None if counts_up(texts) else self._respelled(texts)

    def _respelled(self, texts: list[str]) -> list[str]:
        """Each label as it was first spelt, unless case or spacing is all that tells some apart."""
        keys = [text if is_value(text) else loose(text) for text in texts]
        if len(set(keys)) < len(set(texts)):
            return texts
        return [self._spellings.setdefault(key, text) for key, text in zip(keys, texts, strict=True)]

    def _refuse_counting_headers(self, table: CsvTable) -> None:
        """pandas heads unnamed columns 0, 1, 2, ..., which would pass for a row of data."""
        counts = table.rows[0] == [str(i) for i in range(len(table.rows[0]))]
        self._counts_first.append(counts and not table.header and len(table.rows) > 1)
        if self._counts_first == [True] * 3:
            raise InputError(
                f"the first rows of K, h and y in {table.path.parent} count 0, 1, 2, ... and may be headers "
                "or data; save them without headers, or with names"
            )


def _position(table: CsvTable, column: str) -> int:
    """Of a column given by its heading, or else by its position from 0."""
    if column in table.header or not column.isdecimal():
        return table.index(column)
    if int(column) >= len(table.rows[0]):
        raise InputError(f"{table.path} has no column {column}; its {len(table.rows[0])} are counted from 0")
    return int(column)
