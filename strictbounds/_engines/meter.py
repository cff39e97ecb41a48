"""The progress of a batch, read from its answers as they fill, so that no engine has to report."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from .._model.arrays import Array
from .._support.interrupts import LONG_WORK
from .._support.progress import polled_bar
from .program import Program

_UNMETERED = nullcontext()


class Meter:
    """Counts the fits and ends that have been found."""

    def __init__(self) -> None:
        self._state = (0, np.zeros(0))  # one attribute, since another thread reads it

    def follow(self, values: Array) -> None:
        """Go on to the next chunk, whose `values` are NaN until they are found."""
        earlier, finished = self._state
        self._state = (earlier + finished.size, values)

    def count(self) -> int:
        """How many are done."""
        earlier, values = self._state
        return earlier + int(np.count_nonzero(~np.isnan(values)))


def metered(program: Program, optima: int, is_compiled: bool) -> AbstractContextManager[Meter | None]:
    """A meter with a bar, for this many fits and ends; none if they are sure to be quick."""
    if is_compiled and program.operations * optima < LONG_WORK:
        return _UNMETERED
    return _with_bar(optima)


@contextmanager
def _with_bar(optima: int) -> Iterator[Meter]:
    meter = Meter()
    with polled_bar(meter.count, "solving", "optima", optima):
        yield meter
