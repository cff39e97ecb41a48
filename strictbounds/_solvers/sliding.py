"""Ends for a reference state that slides with the strength of the signal."""

import operator
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from .._engines.dispatch import EngineChoice
from .._engines.ends import Caveats
from .._engines.floors import Floors, margins_below
from .._engines.inward import InwardPath
from .._engines.margins import Query
from .._engines.search import Ball, Limits, search_for
from .._engines.variables import limits_for
from .._model.arrays import Array, Indices, Mask
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from . import ladder
from .constrained import ConstrainedSolver
from .designing import Plan, plan_by_draw, plan_on_all
from .intervals import Intervals
from .noiseless import within_constraints
from .prior_optimized import clipped
from .remembering import remembered


def inward_path(model: LinearModel) -> InwardPath:
    """The states along which the reference slides."""
    return remembered(model, InwardPath, lambda: InwardPath(search_for(model).prepared))


class Stretch(NamedTuple):
    """The segment that holds a draw's S, and the first and the last that lie within 2R of it."""

    first: int
    own: int
    last: int


class Blend(NamedTuple):
    """All that the ends in a stretch need, apart from y."""

    below: Plan
    above: Plan
    products: tuple[Array, Array, Array]  # of their weights u and v: u'u, u'v and v'v
    q: Array
    caveats: Caveats  # of every rung in the stretch, as are the fallbacks
    fallbacks: int

    def floors(self, y: Array, share: Array, noise_scale: Array) -> Floors:
        """The ends w'y − q‖w‖ − bias, at this `share` of the way up. Rounding is yet to be charged."""
        below, above = (plan.floors(plan.design, y, noise_scale=0.0) for plan in (self.below, self.above))
        rest = 1 - share
        with np.errstate(invalid="ignore"):  # an end that either rung lacks is NaN or infinite
            mixed = Floors(*(rest * low + share * high for low, high in zip(below, above, strict=True)))
        return mixed._replace(values=mixed.values - self.q * noise_scale * self._std(share))

    def _std(self, share: Array) -> Array:
        """‖(1 − share)·u + share·v‖. Where its terms could cancel, it is a bound on that."""
        start, overlap, finish = self.products
        rest = 1 - share
        return np.sqrt(rest**2 * start + 2 * rest * share * np.maximum(overlap, 0.0) + share**2 * finish)


class SlidingReference(ConstrainedSolver):
    """Mixes the affine designs of the two rungs around each draw's S. It is a part of `Adaptive`.

    A rung's design depends on the model and the side limits alone, so it can wait until a draw needs it.
    """

    def __init__(self, model: LinearModel, alpha: float, engine: str = "auto") -> None:
        super().__init__(model, alpha, EngineChoice(engine))

    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Unlabelled ends. A cut solver needs `limits`, and `noise_scale` multiplies each draw's noise."""
        prepared = self._search.prepared
        missing = self._missing(data, limits)
        usable = ~reduce(np.logical_or, missing.values())
        scale = np.ones(len(usable)) if noise_scale is None else noise_scale
        table = np.full((len(Floors._fields), len(usable), 2 * len(self.model.H)), np.nan)
        caveats = Caveats()
        fallbacks = 0
        progress = self._path.progress(data)
        for stretch, draws in self._stretches(progress, usable):
            blend = self._blend(stretch, limits_for(limits, draws))
            share = ladder.shares_at(progress[draws, None], stretch.own)
            table[:, draws] = blend.floors(data.coordinates[draws], share, scale[draws, None])
            caveats |= blend.caveats
            fallbacks += blend.fallbacks

        floors = Floors(*table)
        query = Query(data.coordinates, ladder.greatest_critical_value(self.alpha) * scale[:, None], limits)
        margins, of_margins = margins_below(prepared, floors.values, query)
        lower, upper, crossed = clipped(floors.charged(margins), prepared.box_floors.T)
        return Intervals(
            lower,
            upper,
            partial(self.find_fit, data, limits),
            failed=missing,
            crossed=crossed,
            fallbacks=fallbacks,
            notes=self._notes(caveats | of_margins),
        )

    def _typical_ball(self, alpha: Array) -> Ball:
        return Ball(self.model.noise.quantile(alpha) ** 2)

    @cached_property
    def _path(self) -> InwardPath:
        """On all of C, whatever the cuts."""
        return inward_path(self.model)

    def _stretches(self, progress: Array, usable: Mask) -> list[tuple[Stretch, Indices]]:
        """The usable draws, in groups that need the same rungs."""
        window = 2 * ladder.noise_radius(self.alpha)
        segments = ladder.segments_at(progress[:, None] + [-window, 0.0, window])
        codes = np.where(usable, segments.sum(axis=1), -1)  # each term grows with S, so the sum fixes all
        groups = [np.flatnonzero(codes == code) for code in sorted(set(codes.tolist()) - {-1})]
        return [(Stretch(*segments[draws[0]].tolist()), draws) for draws in groups]

    def _state(self, rung: int) -> Array:
        """The path knows only the polyhedron around a curved C, and a state outside C designs poorly."""
        state = self._path.state_at(ladder.RUNGS[rung])
        return within_constraints(self.model, state) if self.model.constraints.curved else state

    def _plan(self, rung: int, limits: Limits | None) -> Plan:
        model = self.model
        state = remembered(model, (InwardPath, rung), partial(self._state, rung))
        if limits is None:
            return plan_on_all(self._search, model, state, self.alpha)
        assert self._cuts is not None
        return plan_by_draw(
            self._search, model, state, self.alpha, self._cuts.placed_at(state, limits), limits
        )

    def _blend(self, stretch: Stretch, limits: Limits | None) -> Blend:
        make = partial(self._new_blend, stretch, limits)
        return remembered(self.model, (stretch, self.alpha, self._choice), make) if limits is None else make()

    def _new_blend(self, stretch: Stretch, limits: Limits | None) -> Blend:
        plans = {rung: self._plan(rung, limits) for rung in range(stretch.first, stretch.last + 2)}
        weights = {rung: self._weights(plan) for rung, plan in plans.items()}
        rates = [
            ladder.turning_rate(weights[segment], weights[segment + 1], self._path.heading, segment)
            for segment in range(stretch.first, stretch.last + 1)
        ]
        start = weights[stretch.own]
        finish = weights[stretch.own + 1]
        return Blend(
            below=plans[stretch.own],
            above=plans[stretch.own + 1],
            products=(np.vecdot(start, start), np.vecdot(start, finish), np.vecdot(finish, finish)),
            q=ladder.critical_value(self.model.noise, self.alpha, reduce(np.maximum, rates)),
            caveats=reduce(operator.or_, (plan.ends.caveats for plan in plans.values())),
            fallbacks=sum(plan.ends.fallbacks for plan in plans.values()),
        )

    def _weights(self, plan: Plan) -> Array:
        """(draws or 1, 2k, rank)."""
        weights = plan.design.weights
        draws = len(weights) if weights.ndim == 4 else 1
        return weights.reshape(draws, 2 * len(self.model.H), self.model.rank)
