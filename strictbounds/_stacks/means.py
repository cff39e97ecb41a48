"""From problems, or a file of soundings, to the intervals for their means."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import aligned, as_level
from .._model.mean_result import MeanResult, rejection_verdict
from .._model.problem import Problem
from .._solvers.mean_sums import Mean, Weights
from .._solvers.mean_terms import Designer, Share, Term, reduced_sounding
from .._solvers.rejection import warn_of_misfit
from .._support.errors import InputError
from .._support.progress import showing_progress
from ..files._formats import is_path
from .job import chunk_size, first_success, portable_source
from .mean_job import Grouping, MeanAttempt, MeanJob, Member, outcomes_in, outcomes_of
from .mean_results import Means
from .soundings import Soundings, open_soundings

NO_WEIGHT = "a mean needs at least one sounding with a positive weight"


def mean_interval(
    problems: Any,
    weights: Any = None,
    alpha: float = 0.05,
    *,
    engine: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> MeanResult:
    """An interval for the weighted mean of θ over many soundings, each with its own K, noise and constraints.

    It covers with probability at least 1 − α whatever the true states are, even if all share one bias. Noise
    is independent between soundings, except for the errors that each problem's `shared_jacobian` describes.
    A sounding that cannot be solved, or whose data reject its model, is left out and reported. The interval
    is then for the mean of the rest.

    Parameters
    ----------
    problems : Problem objects, or a stack
        A stack is a path, a mapping or an xarray.Dataset as for `load`, or what `files.open_soundings` gives.
        It is streamed. Each sounding's `prior_mean` is its reference state.
    weights : (soundings,) array, or the name of a stack's variable, optional
        Not negative, and not computed from y. They are divided by their sum. By default they are equal.
    alpha : float
    engine : "auto", "path" or "conic"
    n_jobs, progress, **options
        For a stack, as in `files.solve`.

    Warns
    -----
    ModelMisfitWarning
        If the kept soundings together reject the model, or more are rejected than chance explains.
    """
    if is_path(problems) or isinstance(problems, Mapping | Soundings):
        (result,) = _of_stack(problems, None, weights, alpha, engine, n_jobs, progress, options).values()
    elif options:
        raise InputError(f"{', '.join(options)}: options for reading a file do not apply to Problem objects")
    else:
        result = _of_problems(problems, weights, as_level(alpha), engine)
    warn_of_misfit(result.fit.verdict() or rejection_verdict([result]))
    return result


def mean_intervals(
    source: str | os.PathLike[str] | Any,
    by: Any = None,
    weights: Any = None,
    alpha: float = 0.05,
    *,
    engine: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Means:
    """A `mean_interval` for each group of a stack's soundings, in one pass. Each covers on its own.

    Parameters
    ----------
    source : path, mapping or xarray.Dataset
    by : the name of a variable, or a (soundings,) array, optional
        Soundings with the same value form a group. It must not be computed from y. By default there is one.
    weights, alpha, engine, n_jobs, progress, **options
        As for `mean_interval`.
    """
    means = _of_stack(source, by, weights, alpha, engine, n_jobs, progress, options)
    warn_of_misfit(means.verdict)
    return means


def _of_problems(given: Any, weights: Any, alpha: float, engine: str) -> MeanResult:
    problems = list(given) if isinstance(given, Iterable) else [given]
    if strangers := [problem for problem in problems if not isinstance(problem, Problem)]:
        raise InputError(f"problems must be sb.Problem objects or a stack, got {type(strangers[0]).__name__}")
    members = [Member(i, "", weight) for i, weight in enumerate(_as_weights(weights, problems)) if weight]
    total = Weights()
    for member in members:
        total.add(member.weight, member.position)
    if not total.count:
        raise InputError(NO_WEIGHT)

    def attempt_at(member: Member) -> MeanAttempt:
        attempt = MeanAttempt(member, total)
        attempt.run(attempt.reduce, problems[member.position])
        return attempt

    outcomes = list(outcomes_of(map(attempt_at, members), Designer(alpha, engine)))
    terms = [outcome.term for outcome in outcomes if isinstance(outcome.term, Term)]
    if not terms:
        raise InputError(f"no problem can be solved; the first, {outcomes[0].id}: {outcomes[0].term}")
    mean = Mean(total, terms[0].target, alpha)
    for outcome in outcomes:
        outcome.add_to(mean)
    return mean.result()


def _as_weights(given: Any, problems: list[Problem]) -> list[float]:
    if given is None:
        return [1.0] * len(problems)
    ids = [problem.id for problem in problems]
    weights = aligned(given, "weights", ids if all(ids) else None)
    if weights.shape != (len(problems),):
        raise InputError(
            f"weights has shape {weights.shape}, but needs one value for each of {len(problems):,} soundings"
        )
    return np.asarray(weights).tolist()


def _of_stack(
    source: Any,
    by: Any,
    weights: Any,
    alpha: float,
    engine: str,
    n_jobs: int | None,
    progress: bool | None,
    options: dict[str, Any],
) -> Means:
    run = partial(_streamed, grouping=Grouping(by, weights), alpha=as_level(alpha), engine=engine)
    with showing_progress(progress):
        if not isinstance(source, Soundings):
            with open_soundings(source, **options) as soundings:
                return run(soundings, n_jobs=n_jobs, progress=progress)
        if options:
            raise InputError(f"{', '.join(options)}: the stack is open already; give these to open_soundings")
        return run(source, n_jobs=n_jobs, progress=progress)


def _streamed(
    soundings: Soundings,
    grouping: Grouping,
    alpha: float,
    engine: str,
    n_jobs: int | None,
    progress: bool | None,
) -> Means:
    soundings.require("y")
    totals = grouping.totals(soundings)
    if not any(total.count for total in totals.values()):
        raise InputError(NO_WEIGHT)
    source = portable_source(soundings)
    job = MeanJob(source, soundings.settings, chunk_size(soundings), grouping, totals, alpha, engine)
    designer = Designer(alpha, engine)

    def rehearsal(sounding: tuple[Problem, bool]) -> Term:
        inquiry = reduced_sounding(*sounding)
        return designer.design(inquiry, Share(1.0, 1.0)).term(inquiry)

    target = first_success(soundings, soundings._to_solve, rehearsal).target
    means = {group: Mean(total, target, alpha) for group, total in totals.items()}
    with job.running(soundings, n_jobs, progress) as chunks:
        for chunk in chunks:
            for outcome in outcomes_in(chunk):
                outcome.add_to(means[outcome.member.group])
    heading = grouping.by if isinstance(grouping.by, str) else "group"
    assumed = soundings.settings.assumed
    results = {group: mean.result(assumed.notes) for group, mean in means.items()}
    return Means(results, None if grouping.by is None else heading, soundings.notes, assumed.statement)
