"""From a file to its intervals: one problem, or a day of soundings."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .._model.arrays import as_level
from .._solvers.registry import METHODS, Method, as_method
from .._solvers.rejection import warn_of_misfit
from .._support.checkpoint import Checkpoint
from .._support.errors import InputError
from .._support.progress import showing_progress
from .._support.storage import require_writable, reserved
from ..files._formats import is_path
from ..files._output import require_format, write_records
from ..files._records import MAX_KEPT_ROWS, Record, Summary, records_of
from .attempt import Methods, notes_of
from .job import StackJob, chunk_size, portable_source, rehearse, unpack
from .results import Results, stack_verdict
from .soundings import Soundings, open_soundings

MAX_HASHED_BYTES = 1 << 26  # a larger file is known by its size and times, since hashing would double the run
SHARED_UNUSED = "These intervals leave out the errors in shared_jacobian, which only means allow for."

_log = logging.getLogger("strictbounds")


def solve(
    source: Any,
    methods: Any = None,
    *,
    alpha: float = 0.05,
    engine: str = "auto",
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
    sounding: str | int | None = None,
    **options: Any,
) -> Results:
    """Intervals for every problem in a file. In a stack, a bad sounding fails alone, with its reason.

    Parameters
    ----------
    source : path, mapping or xarray.Dataset
        As for `load`.
    methods : names or subclasses of Solver, optional
        Names are as for ``strictbounds solve --method``. By default the guaranteed default, and optimal
        estimation if there is a prior.
    alpha : float
    engine : "auto", "path" or "conic"
    output : path, optional
        A .csv, .json or .nc file for the results. Until a stack is finished its chunks are kept in the folder
        ``<output>.partial``, and the same call resumes from there.
    overwrite : bool
    n_jobs : int, optional
        Workers for a stack, as in joblib. Under ``joblib.parallel_config(backend="dask")`` they are Dask's.
    progress : bool, optional
        Whether to show a bar. By default, in a terminal or a notebook.
    sounding : str or int, optional
        Solve only this one.
    **options
        How to read the file, as for `load`: `variables`, `axes`, `lower`, `config` and the rest.

    Returns
    -------
    Results
    """
    asked = Methods(_as_methods(methods), as_level(alpha), engine)
    target = None if output is None else _target(output, overwrite, source)
    with reserved(target), showing_progress(progress), open_soundings(source, **options) as soundings:
        soundings.require("y")
        if sounding is not None or len(soundings) == 1:
            index = 0 if sounding is None else soundings.find(sounding)
            results = _solve_one(soundings, index, asked, target, overwrite)
        else:
            results = _solve_stack(soundings, asked, target, overwrite, n_jobs, progress)
    warn_of_misfit(results.verdict)
    return results


def _as_methods(given: Any) -> tuple[Method, ...]:
    if isinstance(given, str):
        given = given.split(",")
    elif not isinstance(given, Iterable):
        given = [] if given is None else [given]
    methods = tuple(dict.fromkeys(map(as_method, given)))
    names = [method.name for method in methods]
    if len(set(names)) < len(names):
        raise InputError(f"methods must have distinct names, got {names}; set `method` in your own class")
    return methods


def _target(output: str | os.PathLike[str], overwrite: bool, source: Any) -> Path:
    require_format(output)
    require_not_input(Path(output), source)
    return require_writable(output, overwrite)


def require_not_input(target: Path, source: Any) -> None:
    """Refuse to write over the file that is being read."""
    if is_path(source) and target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"{target} is the input; choose another name for the results")


def _input_notes(soundings: Soundings) -> list[str]:
    return (
        soundings.settings.assumed.notes
        + soundings.notes
        + [SHARED_UNUSED] * soundings.has("shared_jacobian")
    )


def _solve_one(
    soundings: Soundings, index: int, asked: Methods, target: Path | None, overwrite: bool
) -> Results:
    """One problem needs no chunks, and a fault in it is an error rather than a failed row."""
    inquiry = asked.inquiry(soundings, index)  # y is read, checked and reduced here
    problem = inquiry.problem
    if not inquiry.draws:
        raise InputError("y has no rows")
    solvers = asked.for_problem(problem).solvers(inquiry)
    results = {name: inquiry.answer(solver) for name, solver in solvers.items()}

    records = partial(records_of, problem.id, results)  # each call makes the rows afresh, so none are held
    rows_per_draw = len(results) * len(problem.model.H)
    summary = Summary(keep=max(MAX_KEPT_ROWS, rows_per_draw))
    summary.add(records(), [*_input_notes(soundings), *notes_of(results)])
    assumed = soundings.settings.assumed.statement
    if target:
        write_records(target, records(), summary.statuses.total(), overwrite, assumed)
    fit = next(iter(results.values())).fit  # every method has the same one
    return Results(1, inquiry.draws, target, fit.verdict(), assumed, summary, records)


def _solve_stack(
    soundings: Soundings,
    asked: Methods,
    target: Path | None,
    overwrite: bool,
    n_jobs: int | None,
    progress: bool | None,
) -> Results:
    """Chunks of rows wait in a checkpoint if there is a `target` file, and otherwise in memory."""
    methods, sample = rehearse(soundings, asked)
    job = StackJob(portable_source(soundings), soundings.settings, chunk_size(soundings), methods, sample)
    checkpoint = _checkpoint_beside(job, soundings, target) if target else None
    summary = Summary(notes=dict.fromkeys(_input_notes(soundings)))
    in_memory = []
    with job.running(soundings, n_jobs, progress, checkpoint) as chunks:
        for chunk in chunks:
            rows, notes = unpack(chunk)
            summary.add(rows, notes)
            if checkpoint is None:
                in_memory.append(chunk)

    def records() -> Iterator[Record]:
        for chunk in checkpoint.finished() if checkpoint else in_memory:
            rows, _ = unpack(chunk)
            yield from rows

    assumed = soundings.settings.assumed.statement
    if target and checkpoint:
        _require_unchanged(checkpoint, _inputs(job, soundings, target))
        write_records(target, records(), summary.statuses.total(), overwrite, assumed)
        checkpoint.discard()
    draws = job.sample[-1].draw + 1
    verdict = stack_verdict(summary, draws)
    return Results(len(soundings), draws, target, verdict, assumed, summary, None if target else records)


def _checkpoint_beside(job: StackJob, soundings: Soundings, target: Path) -> Checkpoint:
    folder = target.with_name(f"{target.name}.partial")
    resuming = folder.exists()
    checkpoint = Checkpoint(folder, _inputs(job, soundings, target))
    if resuming:
        _log.info("Resuming from %s", folder)
    return checkpoint


def _require_unchanged(checkpoint: Checkpoint, inputs: dict[str, Any]) -> None:
    """Opening a checkpoint compares its inputs, so this refuses a file that changed under the run."""
    Checkpoint(checkpoint.folder, inputs)


def _inputs(job: StackJob, soundings: Soundings, target: Path) -> dict[str, Any]:
    """Everything that the rows depend on, by the names that a refusal to resume will use."""
    import joblib

    return {
        "the input": _identity(job.source, target) if is_path(job.source) else joblib.hash(dict(job.source)),
        "the files that the input links to": [_identity(path, target) for path in soundings.linked_files],
        "the reading options or bounds": joblib.hash(job.settings),
        "the methods": job.methods.names,
        "alpha": job.methods.alpha,
        "the engine": job.methods.engine,
        "the size of a chunk": job.size,
        # Answers stand for a user's code. Few digits, since another machine may round differently.
        "the answers of your solver": [
            f"{row.lower:.4g} {row.upper:.4g}" for row in job.sample if row.method not in METHODS
        ],
    }


def _identity(source: Path, target: Path) -> Any:
    if source.is_dir():
        from ..files._folder import tables_in

        return {path.name: _identity(path, target) for path in tables_in(source) if path != target.resolve()}
    status = source.stat()
    if status.st_size > MAX_HASHED_BYTES:
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    with source.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
