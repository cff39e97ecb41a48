"""Results as CSV, JSON or netCDF. Rows are streamed, so memory does not grow with their number."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from .._support.errors import InputError
from .._support.storage import atomic_path
from ._csv import unguarded, write_rows
from ._records import Record
from ._source import readable

FORMAT_VERSION = 1
SUFFIXES = (".csv", ".json", ".nc")
ROWS_AT_ONCE = 2048
_TYPES: dict[str, Any] = dict(Record.__annotations__)
_NETCDF_TYPES: dict[type, Any] = {str: str, int: "i8", float: "f8", bool: "i1"}


def require_format(path: str | os.PathLike[str]) -> str:
    """The suffix of a results file."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"the name of a results file must end in {', '.join(SUFFIXES)}; got {path}")
    return suffix


def write_records(path: Path, records: Iterable[Record], overwrite: bool) -> None:
    """Write atomically, in the format that the suffix names."""
    suffix = require_format(path)
    with atomic_path(path, overwrite) as scratch:
        if suffix == ".nc":
            _write_netcdf(scratch, iter(records))
        else:
            with scratch.open("w", encoding="utf-8", newline="") as stream:
                (write_csv if suffix == ".csv" else write_json)(stream, records)


def write_csv(stream: TextIO, records: Iterable[Record]) -> None:
    """One line for each row, the versions included."""
    versions = _versions()
    write_rows(stream, [*Record._fields, *versions], ((*record, *versions.values()) for record in records))


def write_json(stream: TextIO, records: Iterable[Record]) -> None:
    """Strict JSON, which has no NaN or infinity: they become null and the texts "±Infinity"."""
    stream.write(json.dumps(_versions())[:-1] + ', "results": [')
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


def _versions() -> dict[str, Any]:
    from importlib.metadata import version

    return {"strictbounds_version": version("strictbounds"), "format_version": FORMAT_VERSION}


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value


def _typed(value: Any, kind: Any) -> Any:
    if kind is bool:
        return value in (1, "True")
    return math.nan if kind is float and value in (None, "") else kind(value)


def _write_netcdf(path: Path, records: Iterator[Record]) -> None:
    from ._netcdf import LIBRARY_LOCK, netCDF4

    with LIBRARY_LOCK, netCDF4.Dataset(path, "w") as file:
        file.setncatts({"title": "Confidence intervals from strictbounds", **_versions()})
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
    with path.open(encoding="utf-8-sig", newline="") as stream:
        for row in csv.DictReader(stream):
            yield {name: unguarded(cell) for name, cell in row.items()}


def _json_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    document = json.loads(path.read_text(encoding="utf-8"))
    return (row | {"format_version": document["format_version"]} for row in document["results"])


def _netcdf_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    from ._netcdf import LIBRARY_LOCK, netCDF4

    with LIBRARY_LOCK, netCDF4.Dataset(path.resolve()) as file:
        file.set_auto_mask(False)
        columns, version = [file[name][:].tolist() for name in _TYPES], file.format_version
    return (dict(zip(_TYPES, row, strict=True), format_version=version) for row in zip(*columns, strict=True))
