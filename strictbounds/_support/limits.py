"""The largest problems accepted. Everything is dense, so these bound memory."""

import math

from .errors import InputError

MAX_STATES = 5_000
MAX_ENTRIES = 200_000_000  # of any one array: 1.6 GB
SMALL_BYTES = 1 << 28  # any computer has this much


def check_size(name: str, shape: tuple[int, ...]) -> None:
    """Refuse an array from its declared shape, before it is read or made dense."""
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"{name} has shape {tuple(shape)}, past the limit of {MAX_ENTRIES:,} entries")


def check_batch(draws: int, numbers_per_draw: int) -> None:
    """Refuse a batch that cannot fit in memory. Left to try, it might be killed without a word."""
    needed = 8 * draws * numbers_per_draw
    if needed < SMALL_BYTES:
        return
    import psutil

    memory = psutil.virtual_memory().total + psutil.swap_memory().total
    if needed > memory:
        raise InputError(
            f"y has {draws:,} draws, which need at least {needed / 1e9:,.1f} GB of memory, and this computer "
            f"has {memory / 1e9:,.1f} GB. Solve them in parts"
        )
