"""What the mixture pipeline made, and applying it to new retrievals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._model.arrays import Array, as_floats, as_level, as_rows
from .._model.results import Guarantee, IntervalResult, Status
from .._support.errors import InputError
from .._support.table import Table, Tabular
from ._discrepancy import Discrepancy
from ._distributions import NO_MODEL
from ._gaussians import GaussianMixture
from ._pipeline_system import CONVERGED, NOT_CONVERGED, ObservingSystem, Simulation
from ._regression import MixtureRegression
from ._strata import StratifiedDistributions, StratifiedRegression


@dataclass(frozen=True, eq=False)
class Stratum:
    """What the pipeline made for one stratum. Without a `fit`, `failure` says why."""

    template: GaussianMixture
    simulation: Simulation
    discrepancy: Discrepancy | None = None
    pilot: Simulation | None = None
    fit: MixtureRegression | None = None
    failure: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class MixturePipeline(Tabular):
    """The result of `mixture_pipeline`.

    Attributes
    ----------
    strata : mapping of names to Stratum
        Each has `template`, `simulation`, `discrepancy`, `pilot` and `fit`. A lone one is named "all".
    """

    system: ObservingSystem
    strata: Mapping[str, Stratum]
    predictors: Callable[[Array], Any] | None = None

    @cached_property
    def regression(self) -> StratifiedRegression:
        """The fits alone, which can be saved."""
        return StratifiedRegression({name: one.fit for name, one in self.strata.items() if one.fit})

    def apply(self, retrieved: Any, strata: Any = None) -> StratifiedDistributions:
        """The distribution of θ for new retrieved states, (rows, p), each in its stratum."""
        states = np.atleast_2d(as_rows(retrieved, "retrieved", self.system.h.shape[-1], finite=False))
        if strata is None and len(self.strata) > 1:
            raise InputError(f"give each retrieval's stratum, one of {list(self.strata)}")
        if np.ndim(strata) == 0:
            strata = [next(iter(self.strata)) if strata is None else strata] * len(states)
        return self.regression.condition(predictors_of(self.system, self.predictors, states), strata)

    def solver(self, stratum: Any = None, alpha: float = 0.05) -> "PipelineSolver":
        """Retrieval and mixture together, from a spectrum to an interval, for `coverage_study`."""
        if NO_MODEL in self.apply(np.full(self.system.h.shape[-1], np.nan), stratum).status:
            raise InputError(
                f"there is no fit for stratum {stratum!r}, only for {list(self.regression.fits)}"
            )
        return PipelineSolver(self, stratum, as_level(alpha))

    def table(self) -> Table:
        """One row for each stratum, with every retrieval accounted for."""
        rows, notes = [], []
        for name, one in self.strata.items():
            counts, chosen = one.simulation.counts(), one.template.selection
            assert chosen is not None
            draws, good, stalled = (
                sum(counts.values()),
                counts.pop(CONVERGED, 0),
                counts.pop(NOT_CONVERGED, 0),
            )
            numbers = chosen.samples, chosen.excluded, len(one.template.weights), draws, stalled
            size = str(len(one.fit.joint.weights)) if one.fit else "-"
            rows.append([name, *(f"{n:,}" for n in (*numbers, draws - good - stalled)), size])
            notes += [f"{name}: {count:,} {outcome}" for outcome, count in list(counts.items())[:3]]
            if one.pilot is not None:
                used = f"{np.count_nonzero(one.pilot.converged):,} converged of {len(one.pilot.outcome):,}"
                notes.append(f"{name}: the discrepancy was estimated with {used} pilot retrievals.")
            if one.failure:
                notes.append(f"{name} has no fit: {one.failure}")
        header = ["stratum", "states", "missing", "template", "draws", "not converged", "raised", "fit"]
        return Table("Mixture pipeline; template and fit are in components", header, rows, notes)


@dataclass(frozen=True, eq=False)
class PipelineSolver:
    """One stratum's model-based interval. A retrieval that does not converge gives a failed interval."""

    pipeline: MixturePipeline
    stratum: Any
    alpha: float
    method = "Gaussian mixture"
    guarantee = Guarantee.MODEL_BASED

    def solve(self, y: Any) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n)."""
        data, system = as_floats(y, "y"), self.pipeline.system
        states = np.full((len(np.atleast_2d(data)), system.h.shape[-1]), np.nan)
        for i, spectrum in enumerate(np.atleast_2d(data)):
            if np.isfinite(spectrum).all():
                states[i] = system.retrieved(spectrum)[0]
        given, shape = self.pipeline.apply(states, self.stratum), data.shape[:-1] + system.h.shape[:-1]
        lower, upper, mean = (a.reshape(shape)[()] for a in (*given.interval(self.alpha), given.mean))
        reason = "y has a missing value, or its retrieval did not converge"
        return IntervalResult(
            lower=lower,
            upper=upper,
            estimate=mean,
            status=np.where(np.isnan(lower), Status.FAILED, Status.OK)[()],
            guarantee=self.guarantee,
            method=self.method,
            alpha=self.alpha,
            functional_names=given.truth_names,
            reasons=dict.fromkeys(np.flatnonzero(np.isnan(states[:, 0])).tolist(), reason),
            notes=(given.summary(),),
        )


def predictors_of(system: ObservingSystem, function: Callable[[Array], Any] | None, states: Array) -> Array:
    """What θ is regressed on, for retrieved states (rows, p)."""
    values = as_floats(states @ system.h.T if function is None else function(states.copy()), "the predictors")
    if values.shape[:1] != (len(states),):
        raise InputError(f"predictors must give one row for each state, but gave shape {values.shape}")
    return values
