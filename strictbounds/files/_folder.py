"""A folder with one CSV file for each array: K.csv, h.csv, y.csv and so on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._support.errors import InputError
from ._csv import CsvTable, read_cells, read_table
from ._csv_layout import counts_up, loose
from ._numbers import is_value
from ._source import Source, Variable, in_memory, require_whole_ids

SUFFIXES = (".csv", ".tsv", ".txt")
# A column under one of these headings holds labels, even if they are numbers.
HEADINGS = {"", "index", "row", "id", "soundingid", "name", "names", "statename", "statenames", "state"}
HEADINGS |= {"channel", "wavelength", "wavenumber", "draw", "sounding", "functional", "unit", "units"}


def tables_in(folder: Path) -> list[Path]:
    """The files that a folder's problem may be read from."""
    listed = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in listed if path.suffix.lower() in SUFFIXES]


class FolderSource(Source):
    """Labelled rows and columns are passed on as pandas objects, so that they are aligned by label."""

    ignores_case = True

    def __init__(self, path: Path, decimal: str | None) -> None:
        files, self._decimal = tables_in(path), decimal
        stems = [file.stem for file in files]
        self._files = {file.stem if stems.count(file.stem) == 1 else file.name: file for file in files}
        self._counts_first: dict[str, bool] = {}
        self._spellings: dict[str, str] = {}
        self._comma_separates = True

    def names(self) -> Iterable[str]:
        return self._files

    def variable(self, name: str) -> Variable:
        """K, h and y are asked for first. K's style tells whether a later ``1,5`` is one number or two."""
        table = read_table(
            self._files[name],
            decimal=self._decimal,
            header_required=False,
            comma_separates=self._comma_separates,
        )
        if not self._counts_first:
            self._comma_separates = table.separator == "," or table.decimal == "."
        self._refuse_counting_headers(name, table)
        return in_memory(name, self._labelled(table))

    def text_variable(self, name: str) -> Variable:
        """Texts along one row, or down the column that is headed for them, or else down the last."""
        rows, column = read_cells(self._files[name]), None
        own = {loose(name), loose(name).removesuffix("s")}
        for i, row in enumerate(rows[:-1]):
            if headed := [j for j, cell in enumerate(row) if loose(cell) in own and len(row) > 1]:
                column = headed[0]
            if headed or loose(row[-1]) in own | HEADINGS - {""}:
                rows = rows[i + 1 :]
                break
        if column is None:
            rows = [list(filter(None, row)) for row in rows]
            cells = rows[0] if len(rows) == 1 else [row[-1] for row in rows]
        else:
            cells = ["".join(row[column : column + 1]) for row in rows]
        require_whole_ids(self._files[name], cells)
        return in_memory(name, self._respelled(cells))

    def _labelled(self, table: CsvTable) -> Any:
        """Columns of text are no part of the array, and one of them may label its rows."""
        width = len(table.rows[0])
        cells = [table.texts(i) for i in range(width)]
        headed = [i for i, name in enumerate(table.header) if loose(name) in HEADINGS and (name or not i)]
        worded = [i for i in range(width) if any(cells[i]) and not any(map(is_value, cells[i]))]
        numeric = [i for i in range(width) if i not in {*headed[:1], *worded}] or list(range(width))
        naming = [
            i for i in (*headed[:1], *worded) if i not in numeric and len(set(cells[i])) == len(cells[i])
        ]
        if headed and headed[0] not in numeric:
            require_whole_ids(table.path, cells[headed[0]] if "id" in loose(table.header[headed[0]]) else ())
        index = self._labels(cells[naming[0]] if naming else [])
        columns = self._labels([table.header[i] for i in numeric] if table.header else [])
        values = np.column_stack([table.numbers(i) for i in numeric])
        if index is None and (columns is None or len(columns) == 1):
            return values
        import pandas as pd

        return pd.DataFrame(values, index, columns).rename_axis(
            table.header[naming[0]] if naming and table.header else None
        )

    def _labels(self, texts: list[str]) -> list[str] | None:
        return None if counts_up(texts) else self._respelled(texts)

    def _respelled(self, texts: list[str]) -> list[str]:
        """Each label as it was first spelt, unless case or spacing is all that tells some apart."""
        keys = [text if is_value(text) else loose(text) for text in texts]
        if len(set(keys)) < len(set(texts)):
            return texts
        return [self._spellings.setdefault(key, text) for key, text in zip(keys, texts, strict=True)]

    def _refuse_counting_headers(self, name: str, table: CsvTable) -> None:
        """pandas heads unnamed columns 0, 1, 2, ..., which would pass for a row of data."""
        counts = table.rows[0] == [str(i) for i in range(len(table.rows[0]))]
        self._counts_first[name] = counts and not table.header and len(table.rows) > 1
        if len(self._counts_first) == 3 and all(self._counts_first.values()):
            raise InputError(
                f"the first rows of {', '.join(self._counts_first)} in {table.path.parent} count "
                "0, 1, 2, ... and may be headers or data; save them without headers, or with names"
            )
