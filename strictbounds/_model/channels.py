"""Finding channels by position, label or mask."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Labels, Mask, aligned


def channel_mask(channels: Any, count: int, labels: Labels) -> Mask:
    """Which of `count` channels are meant by a mask, a slice, or one or more positions or labels."""
    if isinstance(channels, slice):
        return np.isin(np.arange(count), np.arange(count)[channels])
    if np.asarray(channels).dtype == bool:
        flags = aligned(channels, "channels", labels)
        if flags.shape != (count,):
            raise InputError(f"a mask of channels must have shape ({count},), but has shape {flags.shape}")
        return flags != 0
    by_label = {label: i for i, label in enumerate(labels or ())}
    mask = np.zeros(count, dtype=bool)
    for key in np.ravel(np.array(channels, dtype=object)):
        position = _position(key, count, by_label)
        if mask[position]:
            raise InputError(f"channel {key} is listed twice; to give flags of 0 and 1, pass flags != 0")
        mask[position] = True
    return mask


def _position(key: Any, count: int, by_label: dict[Hashable, int]) -> int:
    is_position = isinstance(key, Integral) and -count <= int(key) < count
    if key not in by_label:
        if not is_position:
            raise InputError(f"{key!r} is not a label or a position among {count:,} channels")
        return int(key)
    if is_position and by_label[key] != int(key) % count:
        raise InputError(f"{key} is one channel's label and another's position; pass a boolean mask instead")
    return by_label[key]
