"""What every format offers: named arrays whose shapes are known before they are read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._model.arrays import as_floats, labels_of
from .._support.encoding import is_xarray, xarray_values
from .._support.errors import InputError
from .._support.limits import check_size
from ._settings import TEXT_ROLES

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")  # what a spreadsheet makes of a long whole number


@dataclass(frozen=True, eq=False)
class Variable:
    """An array in a file. ``fetch(index)`` takes one slice for each axis, and masks what is missing."""

    name: str
    shape: tuple[int, ...]
    fetch: Callable[[tuple[slice, ...]], Any]
    dims: tuple[str, ...] | None = None  # the names of the axes
    chunks: tuple[int, ...] | None = None  # the pieces that are stored, and so best read, together
    units: str = ""
    labels: tuple[list[str] | None, ...] = ()  # along each axis of a table
    struct_array: str = ""  # the MATLAB struct array whose elements the first axis runs over

    def read(self, axis: int | None = None, rows: slice = slice(None)) -> Any:
        """Everything, or some `rows` along one axis. Past the size limit nothing is read."""
        index = tuple(rows if i == axis else slice(None) for i in range(len(self.shape)))
        check_size(self.name, tuple(len(range(n)[part]) for n, part in zip(self.shape, index, strict=True)))
        with readable(self.name):
            return self.fetch(index)

    def reversed(self) -> "Variable":
        """The same array with its axes in the opposite order."""
        return Variable(
            self.name,
            self.shape[::-1],
            fetch=lambda index: self.fetch(index[::-1]).T,
            dims=self.dims and self.dims[::-1],
            chunks=self.chunks and self.chunks[::-1],
            units=self.units,
            labels=self.labels[::-1],
        )


def is_vector(shape: tuple[int, ...]) -> bool:
    """Whether at most one axis is longer than 1."""
    return len(shape) - shape.count(1) <= 1


def contiguous_chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Unchunked data is read in runs along its last axis, which are slow if they are short."""
    return (*[1] * (len(shape) - 1), *(min(size, 256) for size in shape[-1:]))


class Source(ABC):
    """A set of variables. Each format has a subclass."""

    random_access = False  # whether workers can open it themselves and read any sounding cheaply
    ignores_case = False
    is_text = False  # whether its arrays are tables, which may hold an axis or errors beside the values
    has_rows = False  # whether several y or h are rows by the format's own definition
    pages_last = False  # whether a stack of matrices may be (n, p, soundings), as in MATLAB
    linked_files: frozenset[Path] = frozenset()  # other files that hold variables asked for so far

    @abstractmethod
    def names(self) -> Iterable[str]:
        """Every variable, with ``/`` between groups."""

    @abstractmethod
    def variable(self, name: str) -> Variable:
        """One of `names`."""

    def text_variable(self, name: str) -> Variable:
        """One of `names` that holds text or identifiers."""
        return self.variable(name)

    def variable_for(self, role: str, name: str) -> Variable:
        """One of `names`, to serve as our array `role`."""
        return self.text_variable(name) if role in TEXT_ROLES else self.variable(name)

    def close(self) -> None:  # noqa: B027
        """Release the file."""


def in_memory(name: str, value: Any) -> Variable:
    """A list, array, sparse matrix, or pandas or xarray object. A pandas object keeps its labels."""
    if not hasattr(value, "shape"):
        nested = (
            isinstance(value, list | tuple)
            and bool(value)
            and all(getattr(part, "shape", ()) for part in value)
        )
        value = stacked(name, value) if nested else _from_lists(name, value)
    table = hasattr(value, "iloc")

    def fetch(index: tuple[slice, ...]) -> Any:
        if table:
            return value.iloc[index]
        if hasattr(value, "toarray"):
            return value.toarray()[index]
        if is_xarray(value):
            return xarray_values(name, value[index])
        return np.asanyarray(np.asanyarray(value)[index])

    labels = [labels_of(value, axis) for axis in range(value.ndim)] if table else []
    return Variable(
        name,
        tuple(value.shape),
        fetch,
        None if table else getattr(value, "dims", None),
        units=getattr(value, "attrs", {}).get("units", ""),
        labels=tuple(own and list(map(str, own)) for own in labels),  # type: ignore[misc]
    )


def _from_lists(name: str, value: Any) -> Any:
    try:
        return np.asarray(value)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length; give a stack as a list of arrays") from None


def stacked(name: str, parts: Sequence[Any]) -> Any:
    """One array for each sounding, as one array. Those with fewer channels are padded with NaN."""
    if len({len(part.shape) for part in parts}) > 1:
        raise InputError(f"the arrays in {name} differ in their number of axes")
    if any(labels_of(part, axis) for part in parts for axis in range(part.ndim)):
        raise InputError(f"the labels of the arrays in {name} would be lost; join them with pandas or xarray")
    if np.dtype(getattr(parts[0], "dtype", float)).kind in "SU":
        return _from_lists(name, parts)
    shape = (len(parts), *np.max([part.shape for part in parts], axis=0).tolist())
    check_size(name, shape)
    whole = np.full(shape, np.nan)
    for padded, part in zip(whole, parts, strict=True):
        padded[tuple(map(slice, part.shape))] = as_floats(part, name)
    return whole


def texts(value: Any) -> list[str]:
    """Names or identifiers as text. Whole numbers keep every digit, and masked entries are empty."""
    if isinstance(value, np.integer):
        return [str(value)]
    array = np.ma.ravel(value) if np.ma.isMaskedArray(value) else np.ravel(value)
    if array.dtype.kind == "f" and (np.abs(array) > 2.0 ** (np.finfo(array.dtype).nmant + 1)).any():
        raise InputError(
            f"identifiers stored as {array.dtype} have lost digits; store them as int64 or as text"
        )
    return [_text(item) for item in array.tolist()]


def require_whole_ids(where: object, ids: Iterable[str]) -> None:
    """Refuse identifiers that a spreadsheet has rounded, since different ones may now be the same."""
    if rounded := next(filter(_ROUNDED_ID.fullmatch, ids), None):
        raise InputError(f"{where}: the identifier {rounded} has lost digits; format its column as text")


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="replace").strip()
    if isinstance(item, float) and item.is_integer():
        return str(int(item))
    return "" if item is None else str(item).strip()


@contextmanager
def readable(what: object) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one clear error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise a dozen unrelated types
        raise InputError(f"cannot read {what}; is it truncated or damaged? ({error})") from None
