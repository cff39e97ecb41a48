"""The simulation approach from end to end: template, synthetic truths, retrievals, mixture."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, as_rows
from .._support.errors import InputError
from .._support.runner import one_blas_thread
from .._support.sampling import seed_from
from ._discrepancy import Discrepancy
from ._gaussians import GaussianMixture
from ._pipeline_result import MixturePipeline, Stratum, predictors_of
from ._pipeline_system import ObservingSystem, Simulation
from ._regression import MixtureRegression
from ._samples import MIN_SAMPLES, require_labelled, require_same_rows, rows_by_label

ONLY_STRATUM = "all"


def mixture_pipeline(
    system: ObservingSystem,
    retrieved: Any,
    strata: Any = None,
    draws: int = 5_000,
    rng: Any = 0,
    n_jobs: int | None = 1,
    *,
    residuals: Any = None,
    pilot_draws: int = 500,
    predictors: Callable[[Array], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> MixturePipeline:
    """For each stratum: fit a template to its retrieved states, simulate from it, and fit θ given retrieval.

    Parameters
    ----------
    system : ObservingSystem
    retrieved : (soundings, p) array
        States retrieved from real spectra. Rows with a missing value are left out and counted.
    strata : (soundings,) labels, or (soundings, columns) such as region and week, optional
    draws : int
        Synthetic truths for each stratum. Those whose retrieval fails are left out and counted.
    rng, n_jobs, checkpoint, progress
        As in `coverage_study`.
    residuals : (soundings, n) array, optional
        The real spectra, less the forward model at `retrieved`. With them, each stratum's discrepancy is
        estimated with the help of `pilot_draws` simulations that have none, and is added to the `draws`.
    predictors : callable, optional
        From retrieved states (rows, p) to what θ is regressed on, (rows, m). By default, h'x.
        The rows of failed retrievals reach it as NaN.
    """
    if not isinstance(system, ObservingSystem):
        raise InputError(f"system must be an ObservingSystem, got {type(system).__name__}")
    if min(as_count(draws, "draws"), as_count(pilot_draws, "pilot_draws")) < MIN_SAMPLES:
        raise InputError(f"too few samples: draws and pilot_draws must be at least {MIN_SAMPLES}")
    require_same_rows(retrieved=retrieved, strata=strata, residuals=residuals)
    states = np.atleast_2d(as_rows(retrieved, "retrieved", system.h.shape[-1], finite=False))
    if residuals is not None:
        residuals = _as_residuals(residuals, system, states)
        states = np.where(np.isfinite(residuals).all(axis=1, keepdims=True), states, np.nan)
    predictors_of(system, predictors, states)  # so that a mistake shows before the long run
    members = rows_by_label(
        np.full(len(states), ONLY_STRATUM) if strata is None else require_labelled(strata, "strata")
    )
    generators = np.random.default_rng(seed_from(rng)).spawn(len(members))
    templates = [_template(*item, states, one) for item, one in zip(members.items(), generators, strict=True)]

    found = {}
    for i, ((name, rows), template, generator) in enumerate(
        zip(members.items(), templates, generators, strict=True)
    ):
        folder = None if checkpoint is None else Path(checkpoint) / f"stratum-{i}"
        options: dict[str, Any] = {"rng": generator, "n_jobs": n_jobs, "progress": progress}
        with one_blas_thread():  # a checkpoint must meet the same truths again, to the last bit
            trials, truths = template.sample(pilot_draws, generator), template.sample(draws, generator)
        own, pilot = system, None
        if residuals is not None:
            pilot = system.simulate(
                trials,
                keep_spectra=True,
                checkpoint=folder and folder / "pilot",
                label=f"{name}, pilot",
                **options,
            )
            actual = residuals[rows][np.isfinite(states[rows]).all(axis=1)]
            own = replace(system, discrepancy=_discrepancy(name, system, actual, pilot))
            pilot = replace(pilot, clean=None, measured=None, fitted=None)
        simulation = own.simulate(truths, checkpoint=folder and folder / "draws", label=name, **options)
        found[name] = _fitted(Stratum(template, simulation, own.discrepancy, pilot), system, predictors)

    failures = "; ".join(f"stratum {name!r}: {one.failure}" for name, one in found.items() if one.failure)
    if not any(one.fit for one in found.values()):
        raise InputError(f"no mixture could be fitted. {failures or 'retrieved has no rows'}")
    if failures:
        warnings.warn(f"some strata have no fit. {failures}", RuntimeWarning, stacklevel=2)
    return MixturePipeline(system, found, predictors)


def _as_residuals(value: Any, system: ObservingSystem, states: Array) -> Array:
    if system.discrepancy is not None:
        raise InputError("the system has a discrepancy already; give that or residuals, not both")
    complete = states[np.isfinite(states).all(axis=1)]
    return as_rows(value, "residuals", system.channels(complete), finite=False)


def _template(name: str, rows: Any, states: Array, rng: Any) -> GaussianMixture:
    try:
        with one_blas_thread():
            return GaussianMixture.fit(states[rows], drop_missing=True, rng=rng)
    except InputError as error:
        raise InputError(f"the template of stratum {name!r}: {error}") from None


def _discrepancy(name: str, system: ObservingSystem, actual: Array, pilot: Simulation) -> Discrepancy:
    clean, fitted = pilot.clean[pilot.converged], pilot.fitted[pilot.converged]
    if len(clean) < 2:
        raise InputError(f"the pilot of stratum {name!r} failed: {next(iter(pilot.counts()))}")
    std = system.noise_std
    if callable(std):
        std = np.sqrt(np.mean([np.square(std(spectrum)) for spectrum in clean], axis=0))
    with one_blas_thread():
        return Discrepancy.from_residuals(actual, clean - fitted, noise_std=std, noise_cov=system.noise_cov)


def _fitted(stratum: Stratum, system: ObservingSystem, predictors: Callable[[Array], Any] | None) -> Stratum:
    simulation = stratum.simulation
    try:
        retrieved = predictors_of(system, predictors, simulation.states)
        return replace(stratum, fit=MixtureRegression.fit(simulation.theta, retrieved, drop_missing=True))
    except InputError as error:
        outcome, count = next(iter(simulation.counts().items()))
        return replace(stratum, failure=f"{error}. Of its retrievals, {count:,} {outcome}")
