"""Compiling kernels, with a disk cache where one is possible."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numpy as np

from ..._support.interrupts import interruptibly

try:
    import numba
    from numba.core import event
    from numba.core.caching import FunctionCache
except ImportError:
    COMPILED = False
else:
    COMPILED = True
    _njit: Any = numba.njit  # its published signature omits some options

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise; the flags that would break inf and NaN stay off.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_FOLDER = Path(__file__).parent
_SOURCES = [*sorted(_FOLDER.glob("*.py")), _FOLDER.parent / "program.py"]  # the last defines their arguments
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function, forceinline: bool = False) -> Function:
    """Compile a function that only other kernels call."""
    if not COMPILED:
        return function
    return _njit(
        function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=forceinline, **_OPTIONS
    )


def inlined(function: Function) -> Function:
    """As `kernel`, for a short function in a hot loop, where the call would cost as much as the work."""
    return kernel(function, forceinline=True)


def spliced(function: Function) -> Function:
    """Paste a function into its caller. Then it may return views, and its callees are not optimised again."""
    return _njit(function, inline="always", **_OPTIONS) if COMPILED else function


def uncompiled(function: Function) -> Function:
    """The plain Python behind a kernel."""
    return getattr(function, "py_func", function)


def entry_point(function: Function) -> Function:
    """Compile and cache a function that Python calls. It releases the GIL."""
    quiet: Any = np.errstate(all="ignore")(function)  # as compiled code is about inf and NaN
    if not COMPILED:
        return quiet
    # The cache watches one file only, so its name must change when a callee in another file does.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = _njit(function, nogil=True, **_OPTIONS)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set
        return quiet
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)
    dispatcher.compile = partial(interruptibly, math.inf, dispatcher.compile)  # LLVM ignores Ctrl-C
    return dispatcher


if COMPILED:

    class _ForgivingCache(FunctionCache):
        """A damaged cache or a full disk costs a compilation, and nothing else."""

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            try:
                return super().load_overload(sig, target_context)
            except Exception:  # unpickling a damaged file can raise anything
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, sig: Any, data: Any) -> None:
            with suppress(OSError, EOFError, UnpicklingError):
                super().save_overload(sig, data)

    class _Announcer(event.Listener):
        """Says once that compiling has begun. Loading from the cache raises no such event."""

        announced = False

        def on_start(self, started: Any) -> None:
            if not self.announced and _DIGEST in started.data["dispatcher"].py_func.__qualname__:
                self.announced = True
                logging.getLogger("strictbounds").info("Compiling the path engine; this happens once ...")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", _Announcer())
