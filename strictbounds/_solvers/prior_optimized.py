"""A guaranteed interval that is affine in the data, and shortest near a reference state."""

from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from .._engines.dispatch import EngineChoice
from .._engines.distances import weighed_with_margin
from .._engines.floors import Floors, margins_below, range_floors
from .._engines.margins import Query
from .._engines.search import Ball, Limits
from .._model.arrays import Array, Mask, as_vector, frozen
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee
from .._support.errors import InputError
from .affine import AffineDesign, on_channels
from .bias_aware import bias_aware_plan
from .constrained import CONTRADICTION, ConstrainedSolver
from .designing import Plan, plan_by_draw, plan_on_all
from .intervals import MISSING_DATA, Intervals
from .noiseless import within_constraints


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
    bias_aware : bool, optional
        Use one w for both ends, with the bias-aware critical value, where that is shorter at `reference`. It
        needs limits on both sides, as a box or an ellipsoid has. By default, if C is no polyhedron.

    Notes
    -----
    A batch costs one matrix product, and has no goodness of fit unless it is solved with ``check_fit=True``.
    One y, and `strictbounds.interval`, always have one. Ends that cross are swapped, and a note says so.
    """

    method = "prior-optimized"
    guarantee = Guarantee.FINITE_SAMPLE

    def __init__(
        self,
        model: LinearModel,
        reference: Any,
        alpha: float = 0.05,
        engine: str = "auto",
        *,
        bias_aware: bool | None = None,
    ) -> None:
        super().__init__(model, alpha, EngineChoice(engine))
        self.bias_aware = bool(model.constraints.curved) if bias_aware is None else bias_aware
        if reference is None:
            raise InputError(
                "reference: the prior-optimized interval needs a reference state, such as prior_mean"
            )
        self.reference = frozen(as_vector(reference, "reference", model.p, model.names))

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Self:
        """With the problem's reference state."""
        return cls(problem.model, problem.reference, alpha, engine)

    @cached_property
    def design(self) -> AffineDesign:
        """The weights on y, and the bound on their bias."""
        return on_channels(self._plan.design, self.model)

    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Unlabelled ends. A cut solver needs `limits`, and `noise_scale` multiplies each draw's noise."""
        scale = 1.0 if noise_scale is None else noise_scale
        contradictory = np.zeros(len(data.outside), bool)
        if limits is None:
            plan = self._plan
            within = self._range
            fallbacks = plan.ends.fallbacks
        else:
            assert self._cuts is not None
            planned = self._cuts.placed_at(self._state, limits)
            plan = plan_by_draw(self._search, self.model, self._state, self.alpha, planned, limits)
            ranges = self._search.ranges(limits)
            within = range_floors(self._search.prepared, ranges, limits)
            contradictory = ranges.contradictory
            fallbacks = plan.ends.fallbacks + ranges.fallbacks
        affine = plan.floors(plan.design, data.coordinates, scale)
        missing = self._missing(data, limits)
        affine.values[reduce(np.logical_or, missing.values(), contradictory)] = np.nan
        query = Query(data.coordinates, self._z * np.asarray(scale)[..., None], limits)
        caps = affine.values if within is None else np.maximum(affine.values, within.values)
        margins, caveats = margins_below(self._search.prepared, caps, query)
        lower, upper, crossed = clipped(affine.charged(margins), self._floors(within, margins))
        return Intervals(
            lower,
            upper,
            partial(self.find_fit, data, limits),
            empty={CONTRADICTION: contradictory},
            failed=missing,
            crossed=crossed,
            fallbacks=fallbacks,
            notes=self._notes(plan.ends.caveats | caveats),
        )

    def _typical_ball(self, alpha: Array) -> Ball:
        return Ball(self.model.noise.quantile(alpha) ** 2)

    @cached_property
    def _state(self) -> Array:
        return within_constraints(self.model, self.reference)

    @cached_property
    def _plan(self) -> Plan:
        planner = bias_aware_plan if self.bias_aware else plan_on_all
        return planner(self._search, self.model, self._state, self.alpha)

    @cached_property
    def _z(self) -> float:
        return self.model.noise.quantile(self.alpha)

    @cached_property
    def _range(self) -> Floors | None:
        """What C says of each cost, unless it is a box."""
        if not (self.model.constraints.general_rows or self.model.constraints.curved):
            return None
        return range_floors(self._search.prepared, self._search.ranges(), None)

    def _without_reducing(self, y: Array) -> Intervals | None:
        design = self.design
        weights = design.weights.reshape(-1, self.model.n)
        with np.errstate(invalid="ignore", over="ignore"):
            weighed = weighed_with_margin(self._search.prepared, self.model, y, weights, self._z)
        if weighed is None:
            return None
        products, margin = weighed
        products[np.isinf(products)] = np.nan
        products += self._at_zero.charged(margin[:, None]).T
        lower, upper, crossed = clipped(products.T, self._floors(self._range, margin[:, None]))
        missing = np.isnan(lower[:, 0])
        missing[missing] = ~np.isfinite(y[missing]).all(axis=1)
        ends = self._plan.ends
        return Intervals(
            lower,
            upper,
            None,
            failed={MISSING_DATA: missing},
            crossed=crossed,
            fallbacks=ends.fallbacks,
            notes=self._notes(ends.caveats),
        )

    @cached_property
    def _at_zero(self) -> Floors:
        return self._plan.floors(self.design, np.zeros((1, self.model.n)))

    def _floors(self, within: Floors | None, margins: Array) -> Array:
        """Each cost's floor on C, with rounding allowed for."""
        floors = self._search.prepared.box_floors.T
        return floors if within is None else np.fmax(floors, within.charged(margins))


def clipped(bounds: Array, floors: Array) -> tuple[Array, Array, Mask | None]:
    """Ends from `bounds` on the 2k costs, within their `floors` on C; and which crossed, if any did.

    Crossed ends cover nothing, so swapping them only widens.
    """
    k = bounds.shape[1] // 2
    lower = bounds[:, :k]
    upper = 0.0 - bounds[:, k:]
    least = floors[:, :k]
    greatest = 0.0 - floors[:, k:]
    lower = np.maximum(lower, least)
    upper = np.minimum(upper, greatest)
    crossed = lower > upper
    if not np.count_nonzero(crossed):
        return lower, upper, None
    swapped_lower = np.maximum(np.minimum(lower, upper), least)
    swapped_upper = np.minimum(np.maximum(lower, upper), greatest)
    return swapped_lower, swapped_upper, crossed
