"""netCDF files. The library only reads them: `Encoding` applies missing values and packing."""

import math
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from .._support.encoding import Encoding, netcdf_fill
from .._support.errors import InputError
from ._source import Source, Variable, contiguous_chunks

LIBRARY_LOCK = threading.RLock()  # the C library is not thread-safe, and Dask workers have threads


class NetcdfSource(Source):
    """Variables in any group, with the names of their dimensions."""

    random_access = True

    def __init__(self, path: Path) -> None:
        with LIBRARY_LOCK:
            self._file = netCDF4.Dataset(path.resolve())
            self._variables = dict(_walk(self._file, ""))
            # The library reads the missing end of a classic file as zeros, and says nothing.
            if self._file.disk_format == "NETCDF3" and path.stat().st_size < _classic_size(self._file):
                self.close()
                raise InputError(f"{path} is truncated: it is shorter than its header declares")

    def names(self) -> Iterable[str]:
        return self._variables

    def variable(self, name: str) -> Variable:
        stored = self._variables[name]

        def fetch(index: tuple[slice, ...]) -> Any:
            with LIBRARY_LOCK:
                values = stored[index or ...]
            if letters:
                return netCDF4.chartostring(values)
            return encoding.decode(np.asarray(values))

        with LIBRARY_LOCK:
            letters = stored.dtype == "S1" and stored.ndim > 0  # text, with one more axis for its letters
            stored.set_auto_chartostring(False)
            stored.set_auto_maskandscale(False)
            attributes = {key: stored.getncattr(key) for key in stored.ncattrs()}
            encoding = Encoding.of(name, stored.dtype, attributes, netcdf_fill(stored.dtype, attributes))
            axes = slice(stored.ndim - letters)
            shape = stored.shape[axes]
            chunking = stored.chunking()
            chunks = tuple(chunking[axes]) if isinstance(chunking, list) else contiguous_chunks(shape)
            units = str(attributes.get("units", ""))
            return Variable(name, shape, fetch, stored.dimensions[axes], chunks, units)

    def close(self) -> None:
        with LIBRARY_LOCK:
            if self._file.isopen():
                self._file.close()


def _walk(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    yield from ((prefix + name, variable) for name, variable in group.variables.items())
    for name, child in group.groups.items():
        yield from _walk(child, f"{prefix}{name}/")


def _classic_size(file: Any) -> int:
    """The fewest bytes that a classic file with this header can have, from the format's specification."""
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8

    def item(value: Any) -> int:
        size = len(value.encode()) if isinstance(value, str) else np.asarray(value).nbytes
        return count + 4 * math.ceil(size / 4)

    def attributes(owner: Any) -> int:
        return 4 + count + sum(item(name) + 4 + item(owner.getncattr(name)) for name in owner.ncattrs())

    size = 12 + 3 * count + sum(item(name) + count for name in file.dimensions) + attributes(file)
    for name, variable in file.variables.items():
        size += item(name) + count * (2 + variable.ndim) + attributes(variable) + 4 + offset
        size += math.prod(variable.shape) * variable.dtype.itemsize
    return size
