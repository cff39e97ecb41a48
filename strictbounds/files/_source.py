"""What every format offers: named arrays whose shapes are known before they are read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.errors import InputError
from .._model.limits import check_size


@dataclass(frozen=True, eq=False)
class Variable:
    """An array in a file. ``fetch(index)`` takes one slice for each axis, and masks what is missing."""

    name: str
    shape: tuple[int, ...]
    fetch: Callable[[tuple[slice, ...]], Any]
    dims: tuple[str, ...] | None = None  # the names of the axes
    chunks: tuple[int, ...] | None = None  # the pieces that are stored, and so best read, together
    units: str = ""

    def read(self, axis: int | None = None, rows: slice = slice(None)) -> Any:
        """Everything, or some `rows` along one axis. Past the size limit nothing is read."""
        index = tuple(rows if i == axis else slice(None) for i in range(len(self.shape)))
        check_size(self.name, tuple(len(range(n)[part]) for n, part in zip(self.shape, index, strict=True)))
        with readable(self.name):
            return self.fetch(index)

    def reversed(self) -> "Variable":
        """The same array with its axes in the opposite order."""
        dims, chunks, fetch = self.dims and self.dims[::-1], self.chunks and self.chunks[::-1], self.fetch
        return Variable(self.name, self.shape[::-1], lambda at: fetch(at[::-1]).T, dims, chunks, self.units)


def contiguous_chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Unchunked data is read in runs along its last axis, which are slow if they are short."""
    return (*[1] * (len(shape) - 1), *(min(size, 256) for size in shape[-1:]))


class Source:
    """A set of variables. This base class serves a mapping or an xarray Dataset."""

    random_access = False  # whether workers can open it themselves and read any sounding cheaply
    ignores_case = False
    pages_last = False  # whether a stack of matrices may be (n, p, soundings), as in MATLAB

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays

    def names(self) -> Iterable[str]:
        """Every variable, with ``/`` between groups."""
        return map(str, getattr(self._arrays, "variables", self._arrays))

    def variable(self, name: str) -> Variable:
        """One of `names`."""
        return in_memory(name, self._arrays[name])

    def text_variable(self, name: str) -> Variable:
        """One of `names` that holds text or identifiers."""
        return self.variable(name)

    def close(self) -> None:
        """Release the file."""


def in_memory(name: str, value: Any) -> Variable:
    """A list, array, sparse matrix, or pandas or xarray object. Read whole, it keeps its labels."""
    if not hasattr(value, "shape"):
        value = np.asarray(value)

    def fetch(index: tuple[slice, ...]) -> Any:
        if hasattr(value, "toarray"):
            return value.toarray()[index]
        if hasattr(value, "iloc") and all(part == slice(None) for part in index):
            return value
        return np.asanyarray(value[index] if hasattr(value, "dims") else np.asanyarray(value)[index])

    units = getattr(value, "attrs", {}).get("units", "")
    return Variable(name, tuple(value.shape), fetch, getattr(value, "dims", None), units=units)


@contextmanager
def readable(what: object) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one clear error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise a dozen unrelated types
        raise InputError(f"cannot read {what}; is it truncated or damaged? ({error})") from None
