"""Cutting one sounding's arrays down to the channels and states that it really has."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._model.arrays import Array, Indices, Labels, Mask, aligned, labels_of, require_finite
from .._model.channels import channel_mask
from .._support.errors import InputError
from ..files._jpl import RECORD_AXES
from ..files._settings import ROLES
from .field import Field

AXES = ROLES | RECORD_AXES


def without_padding(arrays: dict[str, Any]) -> dict[str, Any]:
    """Drop what a stack adds to make its soundings one size."""
    n, p = arrays["K"].shape
    if "num_channels" in arrays:
        arrays = _keeping(arrays, "n", n, _leading(arrays, "num_channels", n))
    else:
        arrays = _keeping(arrays, "n", n, _channels_with_content(arrays))
    if "num_states" in arrays:
        arrays = _keeping(arrays, "p", p, _leading(arrays, "num_states", p))
    return arrays


def channels_to_drop(given: Any, K: Field) -> Mask | None:
    """Which of the stored channels the user's `drop_channels` means."""
    if given is None:
        return None
    n = K.shape[0]
    stored_labels = K.variable.labels[int(K.transposed)] if K.variable.labels else None
    if isinstance(given, slice) or np.asarray(given).dtype == bool:
        return channel_mask(given, n, stored_labels)
    entries = np.ravel(np.array(given, dtype=object))
    keys = [key for entry in entries for key in _channel_keys(str(entry), stored_labels or (), n)]
    return channel_mask(keys, n, [_number_or_text(label) for label in stored_labels or ()])


def with_flags(arrays: dict[str, Any], dropped: Mask) -> dict[str, Any]:
    """The arrays with the `dropped` channels flagged, beside any that the file flags."""
    own = _flags(arrays) if "bad_channels" in arrays else 0.0
    return arrays | {"bad_channels": np.where(dropped, 1.0, own)}


def without_bad_channels(arrays: dict[str, Any]) -> dict[str, Any]:
    """Drop each channel whose flag is not zero. No model is built first, since its values may be missing."""
    good = np.flatnonzero(require_finite(_flags(arrays), "bad_channels") == 0)
    if not len(good):
        raise InputError("every channel is flagged or dropped; keep at least one")
    return _keeping(arrays, "n", len(arrays["K"]), good)


def channel_labels(arrays: Mapping[str, Any]) -> Labels:
    """The labels of K's rows, unless some repeat and so cannot align anything."""
    labels = labels_of(arrays["K"], 0)
    return labels if labels and len(set(labels)) == len(labels) else None


def state_labels(arrays: Mapping[str, Any]) -> Labels:
    """The names of the state elements, from wherever the file has them."""
    return arrays.get("names") or labels_of(arrays["K"], -1) or labels_of(arrays["h"], -1)


def _channel_keys(text: str, labels: Sequence[str], n: int) -> Iterator[int | str]:
    """The labels and positions in a text such as "3,7,100-120". A range includes its end."""
    for word in [text] if text in labels else map(str.strip, text.split(",")):
        ends = re.fullmatch(r"(\d+)-(\d+)", word)
        if word in labels or not ends:
            yield _number_or_text(word)
            continue
        first, last = map(int, ends.groups())
        if not 0 <= last - first < n:
            raise InputError(f"{word} is not a rising range among {n:,} channels")
        yield from range(first, last + 1)


def _number_or_text(word: str) -> int | str:
    return int(word) if word.removeprefix("-").isdecimal() else word


def _flags(arrays: dict[str, Any]) -> Array:
    n = len(arrays["K"])
    flags = np.atleast_1d(aligned(arrays["bad_channels"], "bad_channels", channel_labels(arrays)))
    if flags.shape != (n,):
        raise InputError(
            f"bad_channels has shape {flags.shape}, but needs a flag for each of the {n} channels: "
            "0 to keep it and 1 to drop it"
        )
    return flags


def _leading(arrays: dict[str, Any], role: str, size: int) -> slice | None:
    """The first entries, as many as the array `role` counts; None for all of them."""
    count = np.asarray(arrays[role], dtype=float).ravel()
    if count.shape != (1,) or not 1 <= count[0] <= size or count[0] % 1:
        raise InputError(f"{role} must be a whole number from 1 to {size}, but is {arrays[role]}")
    return None if count[0] == size else slice(int(count[0]))


def _channels_with_content(arrays: dict[str, Any]) -> Indices | None:
    """All but the channels that have neither data nor a row of K; None if there are no such channels."""
    n = len(arrays["K"])
    y = arrays.get("y", ())
    if np.shape(y) != (n,) or not np.count_nonzero(missing := np.isnan(y)):
        return None
    without_data = np.flatnonzero(missing)
    has_row = np.nan_to_num(np.asarray(arrays["K"])[without_data]).any(axis=1)
    padding = without_data[~has_row]
    if len(padding) == n:
        raise InputError("K and y hold only fill values")
    return np.delete(np.arange(n), padding) if len(padding) else None


def _keeping(arrays: dict[str, Any], letter: str, size: int, kept: slice | Indices | None) -> dict[str, Any]:
    """Every array with only the `kept` of the `size` channels (`letter` n) or states (p)."""
    if kept is None:
        return arrays
    labels = channel_labels(arrays) if letter == "n" else state_labels(arrays)
    trimmed = {}
    for role, value in arrays.items():
        if isinstance(value, list):  # text
            value = value[kept] if AXES[role] == letter and isinstance(kept, slice) else value
        else:
            for axis in _axes_over(letter, size, role, value):
                value = _take(value, axis, kept, labels)
        trimmed[role] = value
    return trimmed


def _axes_over(letter: str, size: int, role: str, value: Any) -> list[int]:
    """Counted from the end, because draws and functionals come first. One number for all has none."""
    letters = AXES[role]
    axes = [i - len(letters) for i, own in enumerate(letters) if own == letter]
    return [axis for axis in axes if np.ndim(value) >= -axis and value.shape[axis] == size]


def _take(value: Any, axis: int, kept: slice | Indices, labels: Labels) -> Any:
    """The `kept` entries along an axis. A table's are found by label, since its order may not be K's."""
    if not hasattr(value, "iloc"):
        return value[..., kept] if axis == -1 else value[..., kept, :]
    own = labels_of(value, axis)
    axis += value.ndim
    if own and labels:
        dropped = np.delete(np.array(labels, dtype=str), kept)
        return value.take(np.flatnonzero(~np.isin(np.array(own, dtype=str), dropped)), axis=axis)
    taken = value.take(np.arange(value.shape[axis])[kept], axis=axis)
    return taken if own else taken.set_axis(range(taken.shape[axis]), axis=axis)
