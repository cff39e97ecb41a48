"""Work that outlives a solver, since `interval` builds a new one for each call."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .._model.linear_model import LinearModel

MOST_KEPT = 96  # for one model; enough for a whole ladder of references

T = TypeVar("T")
_ABSENT = object()
_KEPT: "WeakKeyDictionary[LinearModel, dict[Hashable, Any]]" = WeakKeyDictionary()


def remembered(model: LinearModel, key: Hashable, make: Callable[[], T]) -> T:
    """What `make` returns, kept while the model lives. It must not refer to the model, or that never ends."""
    kept = _KEPT.setdefault(model, {})
    value: T = kept.get(key, _ABSENT)
    if value is _ABSENT:
        if len(kept) >= MOST_KEPT:
            kept.clear()
        value = kept[key] = make()
    return value
