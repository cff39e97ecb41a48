"""A guaranteed interval that is affine in the data, and shortest near a reference state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._engines.dispatch import EngineChoice
from .._engines.search import Ball, Ends, Limits
from .._model.arrays import Array, as_vector
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Guarantee, IntervalResult
from .._support.errors import InputError, StrictBoundsError
from .base import MISSING_DATA, Intervals
from .constrained import CONTRADICTION, ConstrainedSolver
from .noiseless import noiseless_data, within_constraints
from .quantiles import normal_quantile


@dataclass(frozen=True, eq=False)
class _Design:
    """For each cost (h, then −h) and design: cost'x >= constant + weights'(coordinates − the reference's)."""

    constant: Array  # (2k, designs)
    weights: Array  # (2k, designs, rank)
    ends: Ends


class PriorOptimized(ConstrainedSolver):
    """Ends of the form w'y − z‖w‖ − b'c, with (w, c) fixed before y is seen.

    Each functional's interval covers with probability at least 1 − α at every x in C. The pair (w, c) gives
    the least expected length at `reference`. A poor reference costs length, never coverage.

    Parameters
    ----------
    model : LinearModel
    reference : (p,) array
        A guess at the state that **does not depend on y**: a prior mean will do, a retrieved state will not.
    alpha : float
    engine : {"auto", "path", "conic"}

    Notes
    -----
    A batch costs one matrix product. Its goodness of fit is computed when it is printed or asked for, so it
    raises no `ModelMisfitWarning`. One y, and `strictbounds.interval`, always check the fit.
    """

    method = "prior-optimized"
    guarantee = Guarantee.FINITE_SAMPLE

    def __init__(self, model: LinearModel, reference: Any, alpha: float = 0.05, engine: str = "auto") -> None:
        super().__init__(model, alpha, EngineChoice(engine))
        if reference is None:
            raise InputError(
                "reference: the prior-optimized interval needs a reference state, such as prior_mean"
            )
        self.reference = as_vector(reference, "reference", model.p, model.names)

    def solve(self, y: Any, check_fit: bool = False) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). `check_fit` checks a batch against the model at once."""
        checked = self.model.as_data(y)
        if check_fit or checked.ndim == 1:
            data = self._reduce(checked)
            found = self._from_values(self._values(data), self._search.fit(data), data.outside)
        else:
            values = self._values_from_channels(checked)
            found = self._from_values(values, partial(self._later_fit, checked, values), values[-1])
        return self._checked(self._result(found, checked.shape[:-1]))

    def _typical_ball(self, alpha: Array) -> Ball:
        return Ball(normal_quantile(alpha) ** 2)

    @cached_property
    def _state(self) -> Array:
        return within_constraints(self.model, self.reference)

    @cached_property
    def _design(self) -> _Design:
        return self._design_for(self._state, None)

    @cached_property
    def _range(self) -> Array:
        return self._search.floors()

    @cached_property
    def _channel_form(self) -> tuple[Array, Array]:
        """Weights (2k + 1, n) on y, and constants. The last row is a probe that any missing value spoils."""
        model, design = self.model, self._design
        weights = model.noise.unwhiten_weights(model.compression.expand(design.weights[:, 0]))
        constant = design.constant[:, 0] - weights @ model.predict(self._state)
        return np.vstack([weights, 1 / model.noise.std]), np.append(constant, 0.0)[:, None]

    def _design_for(self, state: Array, limits: Limits | None) -> _Design:
        """The best (w, c) for `state` is the certificate of its noiseless data at radius z."""
        z, k = normal_quantile(self.alpha), len(self.model.H)
        data = noiseless_data(self.model, state, 1 if limits is None else len(limits[0]))
        ends = self._search.ends(data, Ball(z**2), limits, keep=True)
        finite, found = np.isfinite(ends.values), ends.found
        w = np.where(finite[..., None], found.w, 0.0)
        weights = self._search.prepared.weights(w, np.arange(2 * k)[:, None] % k)
        # Where s² > 0 the radius was above z, and the pair stays valid at z.
        surplus = np.sqrt(np.where(finite, found.radius2, 0.0)) - z
        return _Design(ends.values + surplus * np.sqrt(np.vecdot(w, w)), weights, ends)

    def _values(self, data: ReducedData) -> Array:
        departure = data.coordinates - self.model.compression.R @ self._state
        return self._design.constant + self._design.weights[:, 0] @ departure.T

    def _values_from_channels(self, y: Array) -> Array:
        weights, constant = self._channel_form
        with np.errstate(invalid="ignore", over="ignore"):
            return weights @ y.T + constant

    def _later_fit(self, y: Array, values: Array) -> GoodnessOfFit:
        if not np.allclose(self._values_from_channels(y)[-1], values[-1], rtol=1e-12, equal_nan=True):
            raise StrictBoundsError("y was changed after it was solved; use solve(y, check_fit=True)")
        return self._search.fit(self._reduce(y))

    def _from_values(
        self, values: Array, fit: GoodnessOfFit | Callable[[], GoodnessOfFit], probe: Array
    ) -> Intervals:
        missing, ends = ~np.isfinite(probe), self._design.ends
        lower, upper = _clipped(values, self._range)
        lower[missing] = np.nan
        notes = self._unbounded_notes(ends)
        return Intervals(
            lower, upper, fit, failed={MISSING_DATA: missing}, fallbacks=ends.fallbacks, notes=notes
        )

    def _intervals(self, data: ReducedData, limits: Limits | None = None) -> Intervals:
        if limits is None:
            return self._from_values(self._values(data), partial(self._search.fit, data), data.outside)
        state = self._state
        planned, which = _distinct(self._planned_limits(state, limits))
        design, ranges = self._design_for(state, planned), self._search.ranges(limits)
        departure = data.coordinates - self.model.compression.R @ state
        values = design.constant[:, which] + np.vecdot(design.weights[:, which], departure)
        values += self._search.bound_shift(design.ends, planned, which, limits)
        lower, upper = _clipped(values, ranges.values)
        missing = self._missing(data, limits)
        lower[np.any([ranges.contradictory, *missing.values()], axis=0)] = np.nan
        return Intervals(
            lower,
            upper,
            partial(self._search.fit, data, limits),
            empty={CONTRADICTION: ranges.contradictory},
            failed=missing,
            fallbacks=design.ends.fallbacks + ranges.fallbacks,
            notes=self._unbounded_notes(design.ends),
        )

    def _planned_limits(self, state: Array, limits: Limits) -> Limits:
        """The limits to design for: as given where they hold `state`, else moved onto it. They ignore y."""
        assert self._cuts is not None
        (low, high), at_state = limits, self._cuts.rows @ state
        reach, outside = self._cuts.reach, np.fmax(low - at_state, 0.0) - np.fmax(at_state - high, 0.0)
        with np.errstate(invalid="ignore"):
            # A range slides until the state lies as far inside it as it lay outside, or in its middle.
            slide = outside + np.sign(outside) * np.fmin(np.abs(outside), (high - low) / 2)
            low, high = np.fmin(low - slide, at_state), np.fmax(high - slide, at_state)
        is_range = np.isnan(reach)
        return np.where(is_range, low, at_state - reach), np.where(is_range, high, at_state + reach)


def _distinct(limits: Limits) -> tuple[Limits, Any]:
    """The distinct rows of limits, and an index that gives each draw its row, or broadcasts the only one."""
    both = np.hstack(limits)
    if (both == both[:1]).all():
        return (limits[0][:1], limits[1][:1]), slice(None)
    rows, which = np.unique(both, axis=0, return_inverse=True)
    low, high = np.hsplit(rows, 2)
    return (low, high), which.ravel()


def _clipped(values: Array, floors: Array) -> tuple[Array, Array]:
    """Lower and upper ends, within the range that the costs' `floors` on C give; one of NaN clips nothing.

    Crossed ends cover nothing, so swapping them only widens.
    """
    k, floors = len(floors) // 2, np.fmax(floors, -np.inf)
    lower, upper, least, greatest = values[:k], 0.0 - values[k : 2 * k], floors[:k], 0.0 - floors[k:]
    lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    return lower.clip(least, greatest).T, upper.clip(least, greatest).T
