"""NumPy's .npz files. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._support.errors import InputError
from .._support.limits import MAX_ENTRIES, check_size
from ._source import Source, Variable


class NpzSource(Source):
    """Shapes come from the headers, and a stack is read a few rows at a time."""

    has_rows = True

    def __init__(self, path: Path) -> None:
        self._archive = zipfile.ZipFile(path)

    def names(self) -> Iterable[str]:
        return [name.removesuffix(".npy") for name in self._archive.namelist() if name.endswith(".npy")]

    def variable(self, name: str) -> Variable:
        member = self._archive.getinfo(f"{name}.npy")
        stream = self._archive.open(member)
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, fortran_order, dtype = read_header(stream)
        start = stream.tell()
        if dtype.hasobject:
            raise InputError(
                f"{name} holds pickled Python objects, which could run code and are never read; "
                "save it as numbers or as text, with .astype(float) or .astype(str)"
            )
        if fortran_order or len(shape) < 3:
            check_size(name, shape)
        if start + math.prod(shape) * dtype.itemsize > member.file_size:
            check_size(name, shape)
            raise InputError(f"{name} declares shape {shape} but holds less: the file is truncated")
        if dtype.itemsize * math.prod(shape[1:] if len(shape) > 2 else shape) > 8 * MAX_ENTRIES:
            raise InputError(f"{name} is past the limit of {8 * MAX_ENTRIES:,} bytes")
        whole: list[Any] = []

        def fetch(index: tuple[slice, ...]) -> Any:
            if len(shape) > 1 and not fortran_order and index[0] != slice(None):
                rows, row_bytes = range(shape[0])[index[0]], math.prod(shape[1:]) * dtype.itemsize
                stream.seek(start + rows.start * row_bytes)
                return np.frombuffer(stream.read(len(rows) * row_bytes), dtype).reshape(-1, *shape[1:])
            if not whole:
                check_size(name, shape)
                stream.seek(0)
                whole.append(npy.read_array(stream, allow_pickle=False))
            return whole[0][index]

        return Variable(name, shape, fetch)

    def close(self) -> None:
        self._archive.close()
