"""A folder with one CSV file for each array: K.csv, h.csv, y.csv and so on."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._support.errors import InputError
from ._csv import CsvTable, read_table
from ._csv_layout import HEADINGS, counts_up, is_datum, loose
from ._name_lists import read_names
from ._naming import role_named
from ._numbers import is_value
from ._settings import TEXT_ROLES, Settings
from ._source import Source, Variable, in_memory, require_whole_ids

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", "")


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
            entries = self._respelled(read_names(path, role, column, self._settings.dialect))
            return in_memory(name, self._with_ids(path, entries) if role == "group" else entries)
        # K is read first, with nothing else to go by.
        has_columns = role == "K" or column is not None or len(self._settings.axes.get(role, ())) > 1
        table = read_table(path, self._settings.dialect, mark="." if has_columns else self._mark)
        self._mark = self._mark or table.decimal or ("." if table.separator == "," else None)
        self._refuse_counting_headers(table)
        return in_memory(name, self._labelled(table, column))

    def _with_ids(self, path: Path, groups: list[str]) -> Any:
        """Labelled by the table's identifiers, if it has them, so that their order is checked."""
        import pandas as pd

        for heading in ("sounding_id", "id"):
            with suppress(InputError):
                ids = read_names(path, "id", heading, self._settings.dialect)
                return pd.Series(groups, self._respelled(ids)) if len(ids) == len(groups) else groups
        return groups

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

    def _labelled(self, table: CsvTable, column: str | int | None) -> Any:
        """Columns of text are no part of the array, and one of them may label its rows."""
        cells = [table.texts(i) for i in range(len(table.rows[0]))]
        headed = [i for i, name in enumerate(table.header) if loose(name) in HEADINGS and (name or not i)][:1]
        worded = [i for i, texts in enumerate(cells) if any(texts) and not any(map(is_datum, texts))]
        numeric = [i for i in range(len(cells)) if i not in headed + worded] or list(range(len(cells)))
        if not table.header and not table.stated.separator and column is None:
            for i in worded:
                _require_no_hidden_numbers(table, i)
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


def _require_no_hidden_numbers(table: CsvTable, column: int) -> None:
    """An unheaded column of text is left out, so it must not be the cells of another separator, or values."""
    words = [cell.split() or [""] for cell in table.texts(column)]
    ends_in_number = all(is_value(cell[-1]) for cell in words)
    if column > 0:
        hides = all(is_value(cell[0]) for cell in words)  # 40 # a note
    elif table.separator == "\t":
        hides = ends_in_number and not all(cell[-1].isdecimal() for cell in words)  # a 1.5<TAB>2.5
    else:
        is_fraction = table.separator == "," and all("".join(row[1:2]).isdecimal() for row in table.rows)
        hides = ends_in_number and is_fraction and table.decimal != "."  # a 1,5
    if hides:
        raise InputError(
            f"{table.path}, line {table.lines[0]}: {table.rows[0][column]!r} may be a label or hold a value; "
            "give the table a header, or state --separator"
        )


def _position(table: CsvTable, column: str) -> int:
    """Of a column given by its heading, or else by its position from 0."""
    if column in table.header or not column.isdecimal():
        return table.index(column)
    if int(column) >= len(table.rows[0]):
        raise InputError(f"{table.path} has no column {column}; its {len(table.rows[0])} are counted from 0")
    return int(column)
