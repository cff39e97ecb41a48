"""Running numbered chunks of work: in parallel, in order, with progress and a checkpoint."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Literal

from .checkpoint import Checkpoint, Chunk, open_checkpoint
from .errors import InputError
from .interrupts import StopFlag, run_until, stopping_on_exit
from .progress import inside_a_step, polled_bar
from .sharing import SharedSetting

__all__ = ["Checkpoint", "Chunk", "one_blas_thread", "open_checkpoint", "run_chunks"]

CHUNKS_PER_WORKER = 32  # joblib never waits for a slow consumer, so it gets this many at a time


def run_chunks(
    work: Callable[[int], Chunk],
    count: int,
    *,
    n_jobs: int | None = 1,
    prefer: Literal["threads", "processes"] = "threads",
    checkpoint: Checkpoint | None = None,
    progress: bool | None = None,
    label: str = "",
    unit: str = "chunk",
    total: int | None = None,
) -> Generator[Chunk, None, None]:
    """Yield ``work(0)``, ..., ``work(count - 1)``, each exactly once and in order, in bounded memory.

    Parameters
    ----------
    work : callable
        Returns named arrays of numbers or text (no objects), and depends on nothing but its index.
        It runs with one BLAS thread, so results are the same for any `n_jobs`.
    count : int
    n_jobs, prefer
        As in joblib. A ``joblib.parallel_config`` that names a backend, such as "dask", overrides `prefer`.
    checkpoint : Checkpoint, optional
        The chunks it holds are yielded from disk, not computed. New ones are added to it, also when the run
        is interrupted or `work` raises.
    progress : bool, optional
        Whether to show a bar on standard error. By default, in a terminal or a notebook.
    label, unit, total
        The bar counts `total` of `unit` (by default `count` chunks), shared evenly between the chunks.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for every core; got {n_jobs!r}")
    done = 0
    total = count if total is None else total
    for chunk in checkpoint.finished() if checkpoint else ():
        done += 1
        yield chunk
    if done == count:
        return
    bar = polled_bar(lambda: done * total // count, label, unit, total, progress)
    try:
        with bar, closing(_computed(work, range(done, count), n_jobs, prefer)) as chunks:
            for chunk in chunks:
                if checkpoint:
                    checkpoint.add(chunk)
                done += 1
                yield chunk
    finally:
        if checkpoint:
            checkpoint.flush()


def _computed(
    work: Callable[[int], Chunk], indices: range, n_jobs: int | None, prefer: str
) -> Generator[Chunk, None, None]:
    from joblib import delayed, effective_n_jobs

    from .workers import worker_pool

    window = CHUNKS_PER_WORKER * effective_n_jobs(n_jobs)
    with one_blas_thread(), worker_pool(n_jobs, prefer) as pool, stopping_on_exit() as stop:
        for start in range(0, len(indices), window):
            yield from pool(delayed(_run_one)(work, index, stop) for index in indices[start : start + window])


def _run_one(work: Callable[[int], Chunk], index: int, stop: StopFlag) -> Chunk:
    """joblib can kill a process but not a thread, which `stop` ends."""
    with one_blas_thread(), inside_a_step():  # a worker process does not inherit the limit
        return run_until(stop, work, index)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within a ``with`` block: its rounding depends on the number of threads."""
    with _PROCESS_LIMIT, _blas().limit(limits=1):  # some builds keep a limit for each thread
        yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_PROCESS_LIMIT = SharedSetting(lambda: _blas().limit(limits=1))
