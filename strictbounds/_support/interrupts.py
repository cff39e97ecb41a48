"""Making long native calls answer Ctrl-C.

Python handles a signal only in the main thread, between two of its own steps. So long work runs in another
thread while the main one waits. When the wait is interrupted, the work's stop flag is set, which kernels and
loops poll. A call that cannot poll, such as LAPACK's, runs to its end unseen, and its result is dropped.
"""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
StopFlag = NDArray[np.bool_]  # (1,): an array, so that compiled code can read it

LONG_WORK = 1e8  # arithmetic operations: far too few to delay Ctrl-C, yet enough to hide a thread's start
WAKE_SECONDS = 0.1  # Windows does not interrupt a wait that has no time limit
EXIT_SECONDS = 1.0  # how long Python's exit waits for interrupted work

_NEVER_SET: StopFlag = np.zeros(1, bool)
_flag: ContextVar[StopFlag] = ContextVar("stop flag", default=_NEVER_SET)
_running: dict[int, StopFlag] = {}  # the flag of each piece of work under way


def stop_flag() -> StopFlag:
    """The flag that says that nobody waits for the current work any more."""
    return _flag.get()


def raise_if_stopped() -> None:
    """End work that nobody waits for."""
    if _flag.get()[0]:
        raise KeyboardInterrupt


@contextmanager
def stopping_on_exit() -> Iterator[StopFlag]:
    """A new flag, which is set when the block is left."""
    flag = np.zeros(1, bool)
    try:
        yield flag
    finally:
        flag[0] = True


def run_until(flag: StopFlag, work: Callable[..., Result], *arguments: Any) -> Result:
    """``work(*arguments)``, with `flag` as its stop flag."""
    token = _flag.set(flag)
    try:
        _running[id(token)] = flag
        return work(*arguments)
    finally:
        _running.pop(id(token), None)
        _flag.reset(token)


def interruptibly(operations: float, work: Callable[..., Result], *arguments: Any) -> Result:
    """``work(*arguments)``, which Ctrl-C ends at once. `operations` is a rough upper bound on its size."""
    if operations < LONG_WORK:
        return work(*arguments)
    if threading.current_thread() is not threading.main_thread():
        raise_if_stopped()
        return work(*arguments)
    outcome: Future[Result] = Future()

    def run(flag: StopFlag) -> None:
        try:
            outcome.set_result(run_until(flag, work, *arguments))
        except BaseException as error:
            outcome.set_exception(error)

    with stopping_on_exit() as flag:
        threading.Thread(target=copy_context().run, args=(run, flag), daemon=True).start()
        while not outcome.done():
            wait([outcome], WAKE_SECONDS)
    return outcome.result()


def interruptible(operations: Callable[..., float]) -> Callable[[Function], Function]:
    """Run a function `interruptibly`. `operations` gets its positional arguments."""

    def decorate(work: Any) -> Any:
        @wraps(work)
        def run(*arguments: Any, **options: Any) -> Any:
            size = operations(*arguments)
            if size < LONG_WORK:  # a small solve would notice the two calls that this saves
                return work(*arguments, **options)
            return interruptibly(size, partial(work, *arguments, **options))

        return run

    return decorate


def is_work_abandoned() -> bool:
    """Whether interrupted work is still running unseen."""
    return any(flag[0] for flag in list(_running.values()))


@atexit.register
def _let_abandoned_work_end() -> None:
    """Clarabel aborts the process if one of its calls returns while Python is shutting down."""
    deadline = time.monotonic() + EXIT_SECONDS
    while is_work_abandoned() and time.monotonic() < deadline:
        time.sleep(0.01)
