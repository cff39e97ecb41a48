"""Progress bars. One run shows one bar: that of its outermost loop."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .interrupts import stop_flag

QUIET_SECONDS = 1.0  # a run shorter than this shows no bar
REFRESH_SECONDS = 0.25

_asked: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(progress: bool | None) -> Iterator[None]:
    """Show or hide the bars of the work in this block. None leaves the choice as it was."""
    token = _asked.set(_asked.get() if progress is None else progress)
    try:
        yield
    finally:
        _asked.reset(token)


def progress_bar(progress: bool | None, label: str, unit: str, total: int, done: int = 0) -> Any:
    """A tqdm bar. If `progress` is None, only a long run in a terminal or a notebook shows it."""
    from tqdm import tqdm

    progress = _asked.get() if progress is None else progress
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=total > 9999,
        disable=not _is_shown(progress),
        delay=0 if progress else QUIET_SECONDS,
        leave=bool(progress),
    )


@contextmanager
def polled_bar(count_done: Callable[[], int], label: str, unit: str, total: int) -> Iterator[None]:
    """A bar for work that cannot report, such as a kernel: a thread asks `count_done` now and then."""
    if not _is_shown(_asked.get()):
        yield
        return
    finished = threading.Event()
    stop = stop_flag()

    def refresh() -> None:
        while not finished.wait(REFRESH_SECONDS) and not stop[0]:
            bar.update(count_done() - bar.n)

    with progress_bar(None, label, unit, total) as bar:
        bar.miniters = 0  # the clock ticks even while one end takes long
        refresher = threading.Thread(target=refresh, daemon=True)
        refresher.start()
        try:
            yield
        finally:
            finished.set()
            refresher.join()
        bar.update(total - bar.n)


def _is_shown(progress: bool | None) -> bool:
    if progress is not None:
        return progress
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
