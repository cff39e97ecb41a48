"""joblib's workers, set up so that they end with the run that started them."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pickle import PicklingError
from typing import Any

import psutil
from joblib import Parallel
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

from .errors import InputError, StrictBoundsError

WATCH_SECONDS = 0.25


@contextmanager
def worker_pool(n_jobs: int | None, prefer: str) -> Iterator[Parallel]:
    """A pool on the active backend, which hands results over in order. Its faults get plain messages."""
    try:
        with Parallel(n_jobs, prefer=prefer, batch_size=1, **_options(prefer)) as pool:
            yield pool
    except PicklingError as error:
        raise InputError(
            "a solver or function cannot be sent to worker processes, as it holds something like a lock or "
            "an open file. Use n_jobs=1 or, if it is thread-safe, joblib.parallel_config(backend='threading')"
        ) from error
    except TerminatedWorkerError as error:
        raise StrictBoundsError(
            "a worker process crashed or was killed, perhaps for lack of memory; run again with fewer workers"
        ) from error


def _options(prefer: str) -> dict[str, Any]:
    backend, _ = get_active_backend(prefer=prefer)
    if type(backend) not in (LokyBackend, MultiprocessingBackend):  # threads, or a cluster's own workers
        return {"return_as": "generator" if backend.supports_return_generator else "list"}
    theirs = backend.backend_kwargs
    options = {
        "return_as": "generator",
        "initializer": _start_worker,
        "initargs": (os.getpid(), theirs.get("initializer"), theirs.get("initargs", ())),
    }
    if type(backend) is MultiprocessingBackend:
        # Its forked workers would share our open files, and it cannot hand results over as they come.
        options["backend"] = "loky"
    return options


def _start_worker(parent: int, users_initializer: Callable[..., Any] | None, arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to all; the parent acts on it
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if users_initializer:
        users_initializer(*arguments)


def _end_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)
