"""MATLAB files: up to version 7 through SciPy, and version 7.3, which is HDF5 with reversed axes."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.sparse import csc_array, issparse

from .._support.errors import InputError
from .._support.limits import check_size
from ._hdf5 import Hdf5Source
from ._source import Source, Variable, in_memory, is_vector, stacked

HEADER_BYTES = 1 << 12  # enough of a variable to hold its name and shape, compressed or not
_OBJECT = "{} is a MATLAB object, which is never read; save numbers, or text made with cellstr"


class MatlabSource(Source):
    """The fields of a struct are named ``struct/field``, at any depth, as they are in version 7.3."""

    pages_last = True

    def __init__(self, path: Path) -> None:
        self._load = cache(lambda name: loadmat(path, appendmat=False, variable_names=[name])[name])
        self._shapes: dict[str, tuple[int, ...]] = {}  # of the variables that are loaded only if asked for
        self._fields: dict[str, Any] = {}
        self._struct_arrays: set[str] = set()
        for name, shape, kind in _contents(path):
            if kind == "struct":
                self._add_fields(name, self._load(name))
            else:
                self._shapes[name] = shape

    def names(self) -> Iterable[str]:
        return [*self._shapes, *self._fields]

    def variable(self, name: str) -> Variable:
        if name in self._fields:
            value = self._fields[name]
        else:
            check_size(name, self._shapes[name])
            value = self._load(name)
        parent = name.rpartition("/")[0]
        if parent in self._struct_arrays:
            return _field_of_struct_array(name, list(value.flat), value.shape)
        if issparse(value):
            value = csc_array(value)
            value.check_format()
        elif value.dtype.names:
            raise InputError(_OBJECT.format(name))
        elif value.dtype == object:
            value = _from_cells(name, list(value.flat), value.shape)
        return in_memory(name, value)

    def _add_fields(self, name: str, value: Any) -> None:
        is_struct = type(value) is np.ndarray and value.dtype.names  # SciPy gives objects a subclass
        if not is_struct:
            self._fields[name] = value
        elif value.size == 1:
            for key in value.dtype.names:
                self._add_fields(f"{name}/{key}", value[key].item())
        else:
            self._struct_arrays.add(name)
            self._fields |= {f"{name}/{key}": value[key] for key in value.dtype.names}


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
        node = self.node(name)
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
            in_struct = node.parent.attrs.get("MATLAB_class") in (b"struct", "struct")
            if in_struct and "MATLAB_class" not in node.attrs:  # a cell would have a class of its own
                return _field_of_struct_array(name, cells, stored.shape)
            return in_memory(name, _from_cells(name, cells, stored.shape))
        return stored


def _field_of_struct_array(name: str, cells: list[Any], shape: tuple[int, ...]) -> Variable:
    """s(i).K is read as K{i} is, with the elements of s on the first axis."""
    if all(0 in cell.shape for cell in cells):
        return in_memory(name, np.zeros((0, 0)))
    values = _from_cells(name, cells, shape)
    if values.dtype.kind == "U":
        values = values.ravel()
    return replace(in_memory(name, values), struct_array=name.rpartition("/")[0])


def _from_cells(name: str, cells: list[Any], shape: tuple[int, ...]) -> Any:
    """A cell array holds texts, single numbers, or one array for each sounding, as in K{i}."""
    if all(cell.dtype.kind == "U" or 0 in cell.shape for cell in cells):
        return np.reshape(["".join(cell.flat) for cell in cells], shape)
    if any(cell.dtype.kind not in "fiub" for cell in cells) or not is_vector(shape):
        raise InputError(
            f"the cell array {name} must hold only text, or be one row or column of numeric arrays"
        )
    if all(cell.shape == (1, 1) for cell in cells):
        return np.array([cell[0, 0] for cell in cells])
    cells = [cell.toarray() if issparse(cell) and is_vector(cell.shape) else cell for cell in cells]
    vectors = all(is_vector(cell.shape) or 0 in cell.shape for cell in cells)
    return stacked(name, [cell.ravel() for cell in cells] if vectors else cells)


def _contents(path: Path) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """SciPy's listing, a variable at a time: it overlooks a truncated end, and fails on any object."""
    with path.open("rb") as stream:
        header = stream.read(128)
        order: Any = {b"IM": "little", b"MI": "big"}.get(header[126:])
        if not order:  # version 4
            yield from whosmat(stream)
        while order and (tag := stream.read(8)):
            length = int.from_bytes(tag[4:], order)
            end = stream.tell() + length
            if len(tag) < 8 or end > path.stat().st_size:
                raise InputError(f"{path} is truncated: it ends inside a variable")
            try:
                yield from whosmat(io.BytesIO(header + tag + stream.read(min(length, HEADER_BYTES))))
            except TypeError:
                yield "a MATLAB object such as a string or table", (), "object"
            stream.seek(end)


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
