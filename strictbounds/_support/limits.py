"""The largest problems accepted. Everything is dense, so these bound memory."""

import math

from .errors import InputError

MAX_STATES = 5_000
MAX_ENTRIES = 200_000_000  # of any one array: 1.6 GB


def check_size(name: str, shape: tuple[int, ...]) -> None:
    """Refuse an array from its declared shape, before it is read or made dense."""
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"{name} has shape {tuple(shape)}, past the limit of {MAX_ENTRIES:,} entries")
