"""Finding state elements by position, name or pattern."""

import difflib
import fnmatch
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, as_vector


def as_names(names: Any, argument: str, size: int) -> tuple[str, ...]:
    """`size` distinct strings."""
    listed = [names] if isinstance(names, str) else list(names)
    texts = tuple(name.decode() if isinstance(name, bytes) else str(name) for name in listed)
    if len(texts) != size:
        raise InputError(f"{argument} must have {size} entries, but has {len(texts)}")
    if len(set(texts)) != size:
        raise InputError(f"{argument} must be distinct, but {Counter(texts).most_common(1)[0][0]!r} repeats")
    return texts


@dataclass(frozen=True)
class States:
    """The elements of x: how many, and their names if they have any."""

    size: int
    names: tuple[str, ...] | None = None
    noun: str = "state"  # for messages; functionals are found in the same way

    def label(self, index: int) -> str:
        """The name of an element, or ``x[i]``."""
        return f"x[{index}]" if self.names is None else self.names[index]

    def select(self, key: Any, argument: str) -> list[int]:
        """Positions for an index, a name, a pattern such as ``"co2_*"``, a slice, or a list of those.

        Text that is an element's name is never read as a pattern.
        """
        if key is None or isinstance(key, slice):
            return list(range(self.size))[key or slice(None)]
        if isinstance(key, str):
            return self._named(key, argument)
        if isinstance(key, Iterable):
            return [index for part in key for index in self.select(part, argument)]
        if isinstance(key, bool) or not isinstance(key, Integral) or not -self.size <= int(key) < self.size:
            raise InputError(
                f"{argument}: {key!r} is not a name or a position among {self.size} {self.noun}s"
            )
        return [int(key) % self.size]

    def one(self, key: Any, argument: str) -> int:
        """As `select`, where exactly one is wanted."""
        found = self.select(key, argument)
        if len(found) != 1:
            first = [self.label(index) for index in found[:5]]
            raise InputError(
                f"{argument}: {key!r} matches {len(found)} {self.noun}s, such as {first}; choose one"
            )
        return found[0]

    def each(self, target: Any, argument: str) -> list[Any]:
        """A pattern stands for each element that it matches, by name. Any other target stands for itself."""
        if isinstance(target, str):
            return [self.label(index) for index in self._named(target, argument)]
        return [target]

    def rows(self, target: Any, argument: str) -> Array:
        """(rows, p): the `weights` of `each` target."""
        return np.array([self.weights(one, argument) for one in self.each(target, argument)])

    def weights(self, target: Any, argument: str) -> Array:
        """The vector a of a'x, from one element, a mapping of elements to weights, or the vector itself."""
        if isinstance(target, str | Integral):
            target = {self.one(target, argument): 1.0}
        return self.vector(target, argument, default=0.0)

    def vector(self, value: Any, argument: str, default: float, bound: bool = False) -> Array:
        """One number for each element. A mapping leaves the rest at `default`; a `bound` may be infinite."""
        if isinstance(value, Mapping):
            filled = np.full(self.size, default)
            for key, number in value.items():
                entry = as_vector(number, f"{argument}[{key!r}]", 1, infinite=bound)
                filled[self.select(key, argument)] = entry
            return filled
        return as_vector(value, argument, self.size, self.names, broadcast=bound, infinite=bound)

    def _named(self, name: str, argument: str) -> list[int]:
        labels = [self.label(i) for i in range(self.size)]
        if name in labels:
            return [labels.index(name)]
        if self.names is None:
            raise InputError(f"{argument}: cannot find {name!r}, because the model has no state names")
        found = [i for i, label in enumerate(labels) if fnmatch.fnmatchcase(label, name)]
        if not found:
            close = difflib.get_close_matches(name, labels, cutoff=0.3) or labels[:5]
            raise InputError(f"{argument}: unknown {self.noun} name {name!r}; the nearest are {close}")
        return found
