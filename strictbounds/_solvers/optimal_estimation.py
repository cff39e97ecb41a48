"""The operational Bayesian retrieval, and its frequentist properties."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

from .._model.arrays import Array, as_floats, as_vector, frozen, require_finite
from .._model.compression import ReducedData
from .._model.covariance import Covariance
from .._model.factorisation import Householder, column_norms
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee
from .._support.errors import InputError
from .._support.interrupts import interruptibly
from .._support.table import Table, Tabular, format_number
from .intervals import MISSING_DATA, Intervals
from .quantiles import normal_quantile
from .reduced_solver import ReducedSolver
from .rejection import fit_on_all


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBudget(Tabular):
    """The posterior standard deviation by source, as standard deviations.

    total² = noise² + smoothing² + interference², unless the prior correlates the target with other elements.
    """

    noise: Any
    smoothing: Any
    interference: Any
    total: Any
    functional_names: tuple[str, ...]

    def table(self) -> Table:
        """One row for each functional."""
        parts = np.column_stack([self.noise, self.smoothing, self.interference, self.total])
        rows = [
            [name, *map(format_number, row)] for name, row in zip(self.functional_names, parts, strict=True)
        ]
        return Table("Error budget", ["functional", "noise", "smoothing", "interference", "total"], rows)


class OptimalEstimation(ReducedSolver):
    """The posterior mean ± z posterior standard deviations, under a Gaussian prior. Constraints are ignored.

    Coverage is 1 − α on average over the prior. At a fixed state it can be far lower: see `coverage`.
    Quantities that describe θ have the shape ``h.shape[:-1]``.

    Parameters
    ----------
    model : LinearModel
    prior_mean : (p,) array
    prior_cov : (p, p) array
    alpha : float
    """

    method = "optimal-estimation"
    guarantee = Guarantee.BAYESIAN
    _defers_fit = True

    def __init__(self, model: LinearModel, prior_mean: Any, prior_cov: Any, alpha: float = 0.05) -> None:
        super().__init__(model, alpha)
        if prior_mean is None or prior_cov is None:
            raise InputError("optimal estimation needs both prior_mean and prior_cov")
        self.prior_mean = frozen(as_vector(prior_mean, "prior_mean", model.p, model.names))
        self._prior = Covariance.from_matrix(prior_cov, "prior_cov", model.p, model.names)
        if model.compression.basis is not None:  # these formulas see only the rounded, unrestated K
            plausible = np.abs(self.prior_mean) + self._prior.std
            model.compression.require_resolved(plausible, "optimal estimation: the prior's states are")
        # With Σa = SS' and [RS; I] = QT, the posterior covariance is (ST⁻¹)(ST⁻¹)'. No K'K is formed.
        self._qr = interruptibly(5 * model.p**3, _stacked_qr, self._prior, model.compression.R)
        self._root_of_H = self._root(model.H)
        self._gain_of_H = self._gain(self._root_of_H)

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Self:
        """With the problem's prior."""
        return cls(problem.model, problem.prior_mean, problem.prior_cov, alpha)

    @cached_property
    def posterior_cov(self) -> Array:
        """(p, p)."""
        root = self._root(np.eye(self.model.p))
        return root @ root.T

    @cached_property
    def posterior_std(self) -> Any:
        """The posterior standard deviation of θ, which sets the interval's length."""
        return self._like_theta(column_norms(self._root_of_H.T))

    @cached_property
    def standard_error(self) -> Any:
        """The standard deviation of the estimate over repeated noise."""
        return self._like_theta(column_norms(self._gain_of_H.T))

    @cached_property
    def gain(self) -> Array:
        """(p, n): the change in the retrieved state for a change in y. ``h @ gain`` is the gain of θ."""
        return self.model.noise.unwhiten_weights(self.model.compression.expand(self._reduced_gain))

    @cached_property
    def averaging_kernel(self) -> Array:
        """(p, p): the change in the retrieved state for a change in the true one."""
        return self._reduced_gain @ self.model.compression.R

    @property
    def degrees_of_freedom(self) -> float:
        """The degrees of freedom for signal: the trace of the averaging kernel."""
        return float(np.trace(self.averaging_kernel))

    @cached_property
    def bias_weights(self) -> Array:
        """m = (A − I)'h, shaped like h, so that the bias is m'(x − prior_mean)."""
        # I − A = (posterior covariance) Σa⁻¹, which avoids the subtraction.
        white = lapack.dtrtrs(self._qr.triangle, self._root_of_H.T)[0].T
        return -self._prior.unwhiten_weights(white).reshape(self.model.h.shape)

    def retrieve(self, y: Any) -> Array:
        """The posterior mean of the whole state, of shape ``y.shape[:-1] + (p,)``."""
        data = self.model.as_data(y)
        innovation = self._innovation(self.model.compression.reduce(data))
        states = self.prior_mean + innovation @ self._reduced_gain.T
        return states.reshape(*data.shape[:-1], self.model.p)

    def estimate(self, y: Any) -> Any:
        """The posterior mean of θ."""
        return self.retrieve(y) @ self.model.h.T

    def bias(self, x: Any) -> Any:
        """The expected estimate less θ, when the true state is `x`: (p,) or (rows, p)."""
        return (self.model.as_states(x) - self.prior_mean) @ self.bias_weights.T

    def bias_contributions(self, x: Any) -> Array:
        """Each state element's share of `bias`, on a last axis of length p."""
        departure = self.model.as_states(x) - self.prior_mean
        return (departure if self.model.h.ndim == 1 else departure[..., None, :]) * self.bias_weights

    def coverage(self, x: Any) -> Any:
        """The exact probability that the interval holds θ when the true state is `x`."""
        return self.coverage_at(self.bias(x), self.standard_error, self.posterior_std, self.alpha)

    def worst_coverage(self, radius: Any) -> Any:
        """The least `coverage` over the prior's ellipsoid of this radius, whatever the constraints.

        The bias there is at most radius·sqrt(m' prior_cov m), for the `bias_weights` m.
        """
        radii = require_finite(as_floats(radius, "radius"), "radius")
        if (radii < 0).any():
            raise InputError("radius must not be negative")
        bias_per_radius = np.linalg.norm(self._prior.whiten_weights(self.bias_weights), axis=-1)
        bias = np.multiply.outer(radii, bias_per_radius)
        return self.coverage_at(bias, self.standard_error, self.posterior_std, self.alpha)

    @staticmethod
    def coverage_at(bias: Any, standard_error: Any, posterior_std: Any, alpha: float = 0.05) -> Any:
        """The coverage of estimate ± z·posterior_std, for a Gaussian estimate with this bias and error."""
        reach, shift = normal_quantile(alpha) * np.asarray(posterior_std), np.abs(bias)
        with np.errstate(divide="ignore", invalid="ignore"):
            chance = ndtr((reach - shift) / standard_error) - ndtr((-reach - shift) / standard_error)
        return np.where(np.equal(standard_error, 0), shift <= reach, chance)[()]

    def error_budget(self, target: Any = None) -> ErrorBudget:
        """Split the posterior error into noise, smoothing and interference.

        Smoothing comes from the prior spread of the `target` elements (by default, those that any functional
        weighs), and interference from that of the others.
        """
        chosen = self.model.H.any(axis=0)
        if target is not None:
            chosen = np.isin(np.arange(self.model.p), self.model.states.select(target, "target"))
        smoothing, interference = (
            np.linalg.norm(self._prior.whiten_weights(self.bias_weights * part), axis=-1)
            for part in (chosen, ~chosen)
        )
        names = self.model.functional_names
        return ErrorBudget(self.standard_error, smoothing, interference, self.posterior_std, names)

    def exact_performance(self, states: Array) -> tuple[Array, Array]:
        """`coverage` and `bias` at each of `states`."""
        return self.coverage(states), self.bias(states)

    def find_ends(self, data: ReducedData, side: Any = None, /) -> Intervals:
        """The credible intervals, unlabelled."""
        estimate = self.model.H @ self.prior_mean + self._innovation(data) @ self._gain_of_H.T
        missing = np.isnan(data.outside)
        estimate[missing] = np.nan
        reach = normal_quantile(self.alpha) * self.posterior_std
        return Intervals(
            estimate - reach,
            estimate + reach,
            partial(fit_on_all, self.model, data),
            failed={MISSING_DATA: missing},
            estimate=estimate,
        )

    @cached_property
    def _reduced_gain(self) -> Array:
        return self._gain(self._root(np.eye(self.model.p)))

    def _root(self, rows: Array) -> Array:
        """rows·ST⁻¹, whose products are the posterior covariances of rows·x."""
        return lapack.dtrtrs(self._qr.triangle, self._prior.whiten_weights(rows).T, trans=1)[0].T

    def _gain(self, root: Array) -> Array:
        """The weights on the reduced data, for the rows that have this `_root`."""
        return self._qr.expand(root)[:, : self.model.rank]

    def _like_theta(self, values: Array) -> Any:
        return values.reshape(self.model.h.shape[:-1])[()]

    def _innovation(self, data: ReducedData) -> Array:
        return data.coordinates - self.model.compression.R @ self.prior_mean


def _stacked_qr(prior: Covariance, R: Array) -> Householder:
    return Householder(np.concatenate([prior.whiten_weights(R), np.eye(R.shape[1])]))
