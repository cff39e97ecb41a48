"""Reading one sounding's part of a variable, a block of soundings at a time."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._support.errors import InputError
from ..files._source import Variable

BLOCK_ENTRIES = 1 << 18  # read at a time, so that a block stays in the processor's cache
MAX_BLOCK_ENTRIES = 30_000_000  # when a file stores many soundings together


@dataclass(eq=False)
class Field:
    """A variable that soundings share (`axis` is None), or that has an entry for each."""

    variable: Variable
    axis: int | None
    transposed: bool = False  # whether a sounding's part is stored with its two axes the other way round
    _rows: range = range(0)
    _block: Any = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one sounding's part."""
        shape = tuple(size for i, size in enumerate(self.variable.shape) if i != self.axis)
        return shape[::-1] if self.transposed else shape

    @cached_property
    def block_size(self) -> int:
        """How many soundings to read at once: whole stored chunks, where memory allows."""
        entries = max(math.prod(self.shape), 1)
        chunk = self.variable.chunks[self.axis] if self.variable.chunks and self.axis is not None else 1
        pieces = math.ceil(chunk * entries / MAX_BLOCK_ENTRIES)
        return max(math.ceil(chunk / pieces), min(BLOCK_ENTRIES // entries, 256) // chunk * chunk, 1)

    def at(self, index: int) -> Any:
        """The part for one sounding."""
        if self.axis is None:
            if self._block is None:
                whole = self.variable.read()
                self._block = whole.T if self.transposed else whole
            return self._block
        if index not in self._rows:
            start = index - index % self.block_size
            try:
                self._read(self.axis, start, start + self.block_size)
            except InputError:  # damage to a neighbour must not cost this sounding
                self._read(self.axis, index, index + 1)
        row = index - self._rows.start
        if hasattr(self._block, "columns"):
            return self._block.iloc[row].rename(None)
        part = self._block[row]
        return part.T if self.transposed else part

    def _read(self, axis: int, start: int, stop: int) -> None:
        self._rows, self._block = range(0), None
        block = self.variable.read(axis, slice(start, stop))
        if hasattr(block, "columns"):  # a DataFrame keeps its labels, to be aligned by them
            self._block = block.T if axis else block
        else:
            self._block = np.moveaxis(np.asanyarray(block), axis, 0)
        self._rows = range(start, stop)
