"""The mixture's interval as a solver, so that it can stand beside the others in a coverage study."""

from functools import partial
from typing import Any

import numpy as np

from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .._model.results import Guarantee
from .._solvers.intervals import MISSING_DATA, Intervals
from .._solvers.optimal_estimation import OptimalEstimation
from .._solvers.reduced_solver import ReducedSolver
from .._support.errors import InputError
from ._regression import MixtureRegression


class MixtureInterval(ReducedSolver):
    """The equal-tailed interval of θ given optimal estimation's estimate of it.

    Coverage is 1 − α on average over the states that `fit` was trained on, if their simulation was right.
    Nothing is promised at a fixed state.

    Parameters
    ----------
    retrieval : OptimalEstimation
        Its estimates, one for each row of h, are the predictors.
    fit : MixtureRegression
        Of the true θ on those estimates.
    alpha : float
    """

    method = "Gaussian mixture"
    guarantee = Guarantee.MODEL_BASED
    _defers_fit = True

    def __init__(self, retrieval: OptimalEstimation, fit: MixtureRegression, alpha: float = 0.05) -> None:
        super().__init__(_model_of(retrieval), alpha)
        k = len(self.model.H)
        if not isinstance(fit, MixtureRegression) or {len(fit.truth_names), len(fit.predictor_names)} != {k}:
            raise InputError(f"fit must be a MixtureRegression of {k} truth(s) on {k} estimate(s), as h has")
        self.retrieval, self.fit = retrieval, fit

    @classmethod
    def train(
        cls, retrieval: OptimalEstimation, states: Any, y: Any = None, alpha: float = 0.05, rng: Any = 0
    ) -> "MixtureInterval":
        """Fit on `states`, (samples, p), and their data `y`: by default, drawn from the retrieval's model."""
        model, generator = _model_of(retrieval), np.random.default_rng(rng)
        truths = np.atleast_2d(model.as_states(states, "states"))
        if y is None:
            seen = truths @ model.compression.R.T
            # A stream of its own: if the user drew `states` from this seed, the noise would repeat them.
            noise = generator.spawn(1)[0].standard_normal(seen.shape)
            data = ReducedData(seen + noise, np.zeros(len(seen)))
            estimates = retrieval.solve_reduced(data).estimate
        else:
            estimates = retrieval.estimate(y)
        return cls(retrieval, MixtureRegression.fit(truths @ model.h.T, estimates, rng=generator), alpha)

    def find_ends(self, data: ReducedData, side: Any = None, /) -> Intervals:
        """The equal-tailed intervals, unlabelled."""
        retrieved, shape = self.retrieval.solve_reduced(data), (len(data.outside), len(self.model.H))
        given = self.fit.condition(retrieved.estimate.reshape(shape))
        lower, upper = given.interval(self.alpha)
        far = np.count_nonzero(given.extrapolated)
        return Intervals(
            lower.reshape(shape),
            upper.reshape(shape),
            partial(getattr, retrieved, "fit"),
            failed={MISSING_DATA: np.isnan(data.outside)},
            estimate=given.mean.reshape(shape),
            notes=(f"{far:,} estimate(s) are far from the training data: extrapolated.",) if far else (),
        )


def _model_of(retrieval: Any) -> LinearModel:
    if not isinstance(retrieval, OptimalEstimation):
        raise InputError(
            f"retrieval must be an OptimalEstimation, got {type(retrieval).__name__}; "
            "for a retrieval of your own, use the solver of studies.mixture_pipeline"
        )
    return retrieval.model
