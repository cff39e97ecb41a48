"""Running numbered chunks of work: in parallel, in order, with progress and a checkpoint."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing
from functools import cache
from numbers import Integral
from pickle import PicklingError
from typing import Any, Literal

from .checkpoint import Checkpoint, Chunk
from .errors import InputError
from .progress import progress_bar, showing_progress

__all__ = ["Checkpoint", "Chunk", "one_blas_thread", "run_chunks"]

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
    done, total = 0, count if total is None else total
    for chunk in checkpoint.finished() if checkpoint else ():
        done += 1
        yield chunk
    if done == count:
        return
    bar = progress_bar(progress, label, unit, total, done * total // count)
    try:
        with bar, closing(_computed(work, range(done, count), n_jobs, prefer)) as chunks:
            for number, chunk in enumerate(chunks, done + 1):
                if checkpoint:
                    checkpoint.add(chunk)
                bar.update(number * total // count - bar.n)
                yield chunk
    except PicklingError as error:
        raise InputError(
            "a solver or function cannot be sent to worker processes, as it holds something like a lock or "
            "an open file. Use n_jobs=1 or, if it is thread-safe, joblib.parallel_config(backend='threading')"
        ) from error
    finally:
        if checkpoint:
            checkpoint.flush()


def _computed(
    work: Callable[[int], Chunk], indices: range, n_jobs: int | None, prefer: str
) -> Generator[Chunk, None, None]:
    from joblib import Parallel, delayed, effective_n_jobs

    window = CHUNKS_PER_WORKER * effective_n_jobs(n_jobs)
    with one_blas_thread(), Parallel(n_jobs, prefer=prefer, return_as="generator", batch_size=1) as parallel:
        for start in range(0, len(indices), window):
            yield from parallel(delayed(_run_one)(work, index) for index in indices[start : start + window])


def _run_one(work: Callable[[int], Chunk], index: int) -> Chunk:
    with one_blas_thread(), showing_progress(False):  # a worker process does not inherit the limit
        return work(index)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread within a ``with`` block: its rounding depends on the number of threads."""
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
