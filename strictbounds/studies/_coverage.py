"""Coverage studies."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, frozen
from .._model.linear_model import LinearModel
from .._support.errors import InputError
from .._support.limits import check_size
from .._support.runner import open_checkpoint
from .._support.sampling import seed_from
from ._draws import DrawPlan, Sampler, as_process
from ._ends import RAISED
from ._entrant import as_entrants
from ._experiment import Experiment
from ._study import CoverageStudy


def coverage_study(
    model: LinearModel,
    solvers: Any,
    truths: Any,
    draws: int = 10_000,
    rng: Any = 0,
    n_jobs: int | None = 1,
    *,
    data_from: Any = None,
    alpha: float = 0.05,
    keep_intervals: bool = False,
    allow_outside: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    chunk_size: int | None = None,
) -> CoverageStudy:
    """Count how often each solver's interval holds the true θ. All solvers see the same data.

    Parameters
    ----------
    model : LinearModel
        Defines θ and, unless `data_from` is given, the data.
    solvers : mapping of names to solvers
        Built-in solvers, objects with ``solve(y)``, or functions of y. A user's own returns the pair
        ``(lower, upper)`` or an object with those attributes. Draws on which it raises count as failed.
    truths : (p,) or (rows, p) array, or a distribution
        A distribution gives each draw a new truth, and the study one row, of average coverage. It is a
        function ``(count, rng) -> (count, p)``, an object with such a ``sample`` method, or a frozen
        SciPy distribution.
    draws : int
        For each row of truths.
    rng : seed or numpy.random.Generator
    n_jobs : int
        Workers, as in joblib. The results are identical for any number.
    data_from : optional
        The process that really makes the data: an object with ``simulate(x, draws, rng)``, such as another
        `LinearModel`, or a forward model, such as a function from one state to its noise-free y,
        to which the model's noise is added.
    alpha : float
        The nominal level of solvers that have no ``alpha`` of their own.
    keep_intervals : bool
        Keep every interval. Otherwise memory does not grow with `draws`.
    allow_outside : bool
        Accept fixed truths that break the constraints, where no guarantee applies.
    checkpoint : folder, optional
        Finished work is kept there, and the same call resumes from it.
    progress : bool, optional
        By default, long runs show a bar in a terminal or a notebook.
    chunk_size : int, optional
        The draws in one piece of work: by default, 1,000 at most. Lower it to share a slow solver's work
        more finely. Like `rng`, it changes the draws.

    Returns
    -------
    CoverageStudy
    """
    entrants, draws = as_entrants(solvers, model, alpha), as_count(draws, "draws")
    states = _as_truths(truths, model)
    breach = "" if callable(states) else model.constraints.report_outside(states, model.states, "truth")
    if breach and not allow_outside:
        raise InputError(f"{breach}. No guarantee applies there; pass allow_outside=True to study it anyway")
    process = as_process(data_from, model)
    if keep_intervals:
        check_size(
            "the array of kept intervals", (1 if callable(states) else len(states), draws, len(model.H))
        )
    plan = DrawPlan(model, states, process, seed_from(rng))
    size = None if chunk_size is None else as_count(chunk_size, "chunk_size")
    experiment = Experiment(plan, entrants, draws, bool(keep_intervals), size)
    with open_checkpoint(checkpoint, experiment.inputs) as kept:
        study = experiment.run(n_jobs, kept, progress)

    notes = [f"{breach}. No guarantee applies there."] if breach else []
    if study.outside:
        notes.append(
            f"{study.outside:,} of the {draws:,} drawn truths are outside the constraints. "
            "No guarantee applies there."
        )
        if not allow_outside:
            warnings.warn(notes[-1], RuntimeWarning, stacklevel=2)
    if process is not None:
        notes.append("The data come from another process than the assumed model, so no guarantee applies.")
    for name, reasons in study.reasons.items():
        if first := next((reason for reason in reasons if reason.startswith(RAISED)), None):
            warnings.warn(f"{name}: {first}. Such draws count as failed", RuntimeWarning, stacklevel=2)
    return replace(study, notes=tuple(notes))


def _as_truths(truths: Any, model: LinearModel) -> Array | Sampler:
    if hasattr(truths, "rvs"):
        return partial(_scipy_sample, truths.rvs)
    if not hasattr(truths, "__array__") and callable(sampler := getattr(truths, "sample", truths)):
        return sampler
    states = np.atleast_2d(model.as_states(truths, "truths"))
    if not len(states):
        raise InputError("truths has no rows")
    return frozen(states.copy())


def _scipy_sample(rvs: Callable[..., Any], count: int, rng: np.random.Generator) -> Array:
    return np.reshape(rvs(size=count, random_state=rng), (count, -1))
