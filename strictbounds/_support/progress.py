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
_inner_counts: list[Callable[[], str]] = []  # of the loops that run inside a bar's steps, in any thread
_is_inner: ContextVar[bool] = ContextVar("inside a step", default=False)


@contextmanager
def showing_progress(progress: bool | None) -> Iterator[None]:
    """Show or hide the bars of the work in this block. None leaves the choice as it was."""
    token = _asked.set(_asked.get() if progress is None else progress)
    try:
        yield
    finally:
        _asked.reset(token)


@contextmanager
def inside_a_step() -> Iterator[None]:
    """Loops in this block get no bar. Their count is shown at the end of the outer loop's."""
    token = _is_inner.set(True)
    try:
        yield
    finally:
        _is_inner.reset(token)


@contextmanager
def polled_bar(
    count_done: Callable[[], int], label: str, unit: str, total: int | None, progress: bool | None = None
) -> Iterator[None]:
    """A bar that moves while the work cannot report, as in a kernel: a thread asks `count_done`.

    If `progress` is None, only a long run in a terminal or a notebook shows it.
    """
    progress = _asked.get() if progress is None else progress
    if _is_inner.get():
        with _counted_in_outer_bar(lambda: f"{count_done():,}{f'/{total:,}' if total else ''} {unit}"):
            yield
    elif _is_shown(progress):
        with _bar(bool(progress), label, unit, total, count_done()) as bar:
            with _refreshing(bar, count_done):
                yield
            bar.set_postfix_str("", refresh=False)
            bar.update((total or count_done()) - bar.n)
    else:
        yield


def _bar(is_asked_for: bool, label: str, unit: str, total: int | None, done: int) -> Any:
    from tqdm import tqdm

    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=(total or 0) > 9999,
        delay=0 if is_asked_for else QUIET_SECONDS,
        leave=is_asked_for,
        miniters=0,  # the clock ticks even while one step takes long
        smoothing=0,
    )


@contextmanager
def _counted_in_outer_bar(describe: Callable[[], str]) -> Iterator[None]:
    _inner_counts.append(describe)
    try:
        yield
    finally:
        _inner_counts.remove(describe)


@contextmanager
def _refreshing(bar: Any, count_done: Callable[[], int]) -> Iterator[None]:
    finished = threading.Event()
    stop = stop_flag()

    def refresh() -> None:
        while not finished.wait(REFRESH_SECONDS) and not stop[0]:
            bar.set_postfix_str("".join(f"now {describe()}" for describe in _inner_counts[:1]), refresh=False)
            bar.update(count_done() - bar.n)

    refresher = threading.Thread(target=refresh, daemon=True)
    refresher.start()
    try:
        yield
    finally:
        finished.set()
        refresher.join()


def _is_shown(progress: bool | None) -> bool:
    if progress is not None:
        return progress
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
