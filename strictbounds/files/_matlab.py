"""MATLAB files: up to version 7 through SciPy, and version 7.3, which is HDF5 with reversed axes."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.sparse import csc_array, issparse

from .._model.errors import InputError
from .._model.limits import check_size
from ._hdf5 import Hdf5Source
from ._source import Source, Variable, in_memory

_OBJECT = "{} is a MATLAB object, which is never read; save numbers, or text made with cellstr"


class MatlabSource(Source):
    """The fields of a struct are named ``struct/field``."""

    pages_last = True

    def __init__(self, path: Path) -> None:
        _require_whole(path)
        self._load = cache(lambda name: loadmat(path, appendmat=False, variable_names=[name])[name])
        self._declared = {name: (shape, kind) for name, shape, kind in whosmat(path, appendmat=False)}
        self._fields: dict[str, Any] = {}
        for name, (shape, kind) in self._declared.items():
            if kind == "struct" and shape == (1, 1) and "K" not in self._declared:
                record = self._load(name)
                self._fields |= {f"{name}/{key}": record[key].item() for key in record.dtype.names or ()}

    def names(self) -> Iterable[str]:
        return [*self._declared, *self._fields]

    def variable(self, name: str) -> Variable:
        if name in self._declared:
            check_size(name, self._declared[name][0])
        value = self._fields[name] if name in self._fields else self._load(name)
        if issparse(value):
            value.check_format()
        elif value.dtype.names:
            raise InputError(_OBJECT.format(name))
        elif value.dtype == object:  # a cell array of text
            value = np.reshape(["".join(map(str, np.ravel(cell))) for cell in value.flat], value.shape)
        return in_memory(name, value)


class Matlab73Source(Hdf5Source):
    """Sparse matrices are groups, text is UTF-16 codes, and cells are references."""

    pages_last = True

    def names(self) -> Iterable[str]:
        found: dict[str, None] = {}
        for name in super().names():
            group = name.rpartition("/")[0]
            if not name.startswith("#"):
                found[group if group and "MATLAB_sparse" in self.file[group].attrs else name] = None
        return found

    def variable(self, name: str) -> Variable:
        node = self.file[name]
        if "MATLAB_sparse" in node.attrs:
            return in_memory(name, _sparse(name, node))
        if "MATLAB_object_decode" in node.attrs:
            raise InputError(_OBJECT.format(name))
        if node.attrs.get("MATLAB_empty"):
            return in_memory(name, np.zeros((0, 0)))
        stored = super().variable(name).reversed()
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return in_memory(name, [_text(row) for row in stored.read()])
        if h5py.check_ref_dtype(node.dtype):
            cells = [self.variable(self.file[cell].name).read() for cell in stored.read().flat]
            return in_memory(name, np.reshape(["".join(map(str, cell.flat)) for cell in cells], stored.shape))
        return stored


def _require_whole(path: Path) -> None:
    """SciPy lists what is left of a truncated file and says nothing. Each variable begins with its length."""
    with path.open("rb") as stream:
        order: Any = {b"IM": "little", b"MI": "big"}.get(stream.read(128)[126:])  # version 4 has no header
        while order and len(tag := stream.read(8)) == 8:
            stream.seek(int.from_bytes(tag[4:], order), os.SEEK_CUR)
        if order and (tag or stream.tell() > path.stat().st_size):
            raise InputError(f"{path} is truncated: it ends inside a variable")


def _text(codes: Any) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le")


def _sparse(name: str, group: Any) -> Any:
    shape = int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1
    for declared in (shape, *(part.shape for part in group.values())):
        check_size(name, declared)
    if "data" not in group:  # all zeros
        return csc_array(shape)
    matrix = csc_array((group["data"][()], group["ir"][()], group["jc"][()]), shape=shape)
    matrix.check_format()
    return matrix
