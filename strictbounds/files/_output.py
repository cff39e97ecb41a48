"""Results as CSV, JSON or netCDF. Rows are streamed, so memory does not grow with their number."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TextIO

import numpy as np

from .._support.csv_writing import unguarded, write_rows
from .._support.errors import InputError
from .._support.progress import polled_bar
from .._support.storage import atomic_path
from ._cells import find_separator
from ._csv_layout import loose
from ._numbers import parse_number
from ._records import Record
from ._source import readable

FORMAT_VERSION = 1
SUFFIXES = (".csv", ".json", ".nc")
ROWS_AT_ONCE = 2048
MANY_ROWS = 20_000  # fewer are written too quickly for a progress bar
_TYPES: dict[str, Any] = dict(Record.__annotations__)
_FLOATS = [name for name, kind in _TYPES.items() if kind is float]
_SPELT = {loose(name): name for name in (*_TYPES, "format_version")}
_NETCDF_TYPES: dict[type, Any] = {str: str, int: "i8", float: "f8", bool: "i1"}


def require_format(path: str | os.PathLike[str]) -> str:
    """The suffix of a results file."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"the name of a results file must end in {', '.join(SUFFIXES)}; got {path}")
    return suffix


def write_records(path: Path, records: Iterable[Record], rows: int, overwrite: bool, assumed: str) -> None:
    """Write in the format that the suffix names. The file gets its name only if it holds `rows` rows."""
    suffix = require_format(path)
    with atomic_path(path, overwrite) as scratch, _with_progress(records, rows) as counted:
        if suffix == ".nc":
            _write_netcdf(scratch, counted, assumed)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as stream:
                (write_csv if suffix == ".csv" else write_json)(stream, counted, assumed)
        if (written := _count_rows(scratch, suffix)) != rows:
            raise OSError(f"it would hold {written:,} rows in place of {rows:,}")


def write_csv(stream: TextIO, records: Iterable[Record], assumed: str) -> None:
    """One line for each row, with what holds for the whole run."""
    of_run = _of_run(assumed)
    write_rows(stream, [*Record._fields, *of_run], ((*record, *of_run.values()) for record in records))


def write_json(stream: TextIO, records: Iterable[Record], assumed: str) -> None:
    """Strict JSON, which has no NaN or infinity: they become null and the texts "±Infinity"."""
    stream.write(json.dumps(_of_run(assumed))[:-1] + ', "results": [')
    for i, record in enumerate(records):
        row = dict(zip(Record._fields, map(_json_value, record), strict=True))
        stream.write(f"{',' if i else ''}\n{json.dumps(row)}")
    stream.write("\n]}\n")


def read_results(path: str | os.PathLike[str]) -> Any:
    """A results file as a DataFrame, with identifiers as text and every digit of each number."""
    return to_frame(read_records(Path(path)))


def read_records(path: Path) -> Iterator[Record]:
    """The rows of a results file of this or any earlier format version."""
    reader = {".csv": _csv_rows, ".json": _json_rows, ".nc": _netcdf_rows}[require_format(path)]
    with readable(f"{path} as results of strictbounds"):
        for row in reader(path):
            if int(row["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {row['format_version']}; upgrade strictbounds")
            yield Record(*(_typed(row[name], kind) for name, kind in _TYPES.items()))


def to_frame(records: Iterator[Record]) -> Any:
    """Rows as a DataFrame."""
    import pandas as pd

    return pd.DataFrame(list(records), columns=Record._fields)


@contextmanager
def _with_progress(records: Iterable[Record], rows: int) -> Iterator[Iterator[Record]]:
    taken = 0

    def counted() -> Iterator[Record]:
        nonlocal taken
        for record in records:
            taken += 1
            yield record

    with polled_bar(lambda: taken, "writing", "rows", rows, None if rows >= MANY_ROWS else False):
        yield counted()


def _count_rows(path: Path, suffix: str) -> int:
    """The rows that are really on disk."""
    if suffix == ".nc":
        with _netcdf_file(path, "r") as file:
            return len(file.dimensions["row"])
    with path.open(encoding="utf-8", newline="") as stream:
        if suffix == ".csv":
            return sum(1 for _ in csv.reader(stream)) - 1  # less the header
        return sum(1 for _ in stream) - 2  # less the lines that open and close the list


def _of_run(assumed: str) -> dict[str, Any]:
    from importlib.metadata import version

    return {
        "strictbounds_version": version("strictbounds"),
        "format_version": FORMAT_VERSION,
        "assumed": assumed,
    }


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value


def _typed(value: Any, kind: Any) -> Any:
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}[str(value).strip().lower()]
    return math.nan if kind is float and value in (None, "") else kind(value)


@contextmanager
def _netcdf_file(path: Path, mode: Literal["r", "w"]) -> Iterator[Any]:
    from ._netcdf import LIBRARY_LOCK, netCDF4

    try:
        with LIBRARY_LOCK, netCDF4.Dataset(path.resolve(), mode) as file:
            yield file
    except RuntimeError as error:  # how the library reports a fault of the disk
        raise OSError(str(error)) from error


def _write_netcdf(path: Path, records: Iterator[Record], assumed: str) -> None:
    with _netcdf_file(path, "w") as file:
        file.setncatts({"title": "Confidence intervals from strictbounds", **_of_run(assumed)})
        file.createDimension("row", None)
        batch, start = list(islice(records, ROWS_AT_ONCE)), 0
        for name, kind in _TYPES.items():
            variable = file.createVariable(name, _NETCDF_TYPES[kind], "row", chunksizes=[len(batch)])
            variable.set_var_chunk_cache(size=1 << 16)
            if name in ("lower", "upper", "estimate") and batch[0].units:
                variable.units = batch[0].units
        while batch:
            for (name, kind), column in zip(_TYPES.items(), zip(*batch, strict=True), strict=True):
                file[name][start : start + len(batch)] = np.array(column, object if kind is str else kind)
            batch, start = list(islice(records, ROWS_AT_ONCE)), start + len(batch)


def _csv_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    """As written, or as a spreadsheet saves them again."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        header = next((line for line in stream if "formatversion" in loose(line)), None)
        if header is None:
            raise InputError(f"{path} has no column format_version, so it holds no results of strictbounds")
        separator = find_separator(header, ",;\t|") or ","
        padded = f"{separator} " in header
        reader = csv.reader(chain([header], stream), delimiter=separator, skipinitialspace=padded)
        names = [_SPELT.get(loose(name), name) for name in next(reader)]
        if absent := [name for name in _TYPES if name not in names]:
            raise InputError(f"{path} has lost the columns {absent}")
        for cells in (cells for cells in reader if any(map(str.strip, cells))):
            if len(cells) != len(names):
                raise InputError(f"{path}: the row of {cells[0]!r} has {len(cells)} cells, not {len(names)}")
            row: dict[str, Any] = dict(zip(names, map(unguarded, cells), strict=True))
            mark = "," if "," in row["alpha"] else "."  # alpha always has a fraction
            for name in _FLOATS:
                number = parse_number(row[name].strip(), mark)
                if number is None:
                    raise InputError(f"{path}: {name} {row[name]!r} is no number with the mark {mark!r}")
                row[name] = number
            yield row


def _json_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    document = json.loads(path.read_text(encoding="utf-8"))
    return (row | {"format_version": document["format_version"]} for row in document["results"])


def _netcdf_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    with _netcdf_file(path, "r") as file:
        file.set_auto_mask(False)
        columns, version = [file[name][:].tolist() for name in _TYPES], file.format_version
    return (dict(zip(_TYPES, row, strict=True), format_version=version) for row in zip(*columns, strict=True))
