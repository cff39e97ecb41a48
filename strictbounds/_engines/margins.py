"""What an end must allow for rounding, and for whatever preparation dropped.

A draw's *margin* is two numbers that hold for every state in C that fits its data. The *blur* bounds how far
the program's data can be from the user's exact ones, in noise units. The *size* bounds the sum of the
program's |x|, over which any error in a dual point is charged. Both are infinite if no bound is found.
Several bounds are tried, cheapest first, until one is small.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import EPSILON, Array, Indices, Mask
from .._model.factorisation import column_norms
from .audit import NOISE_EXCESS
from .flat import TwinReach, twin_reach
from .kernels.bound import ROUNDING
from .projection import Projection
from .reach import BLUR, SIZE, Reach, Ruler, System, reach_of
from .statement import Statement
from .variables import Limits, Variables, limits_for

NEGLIGIBLE = 1e-5  # a doubt that is not worth another try
NOTICEABLE = 1e-2  # one that is worth a note, and a margin for each end
DOUBT_WEIGHTS = np.array([1.0, 8 * EPSILON])  # about the noise units that each part of a margin costs an end
FAR_BOUNDS = (1e3, 1e7, 1e11, math.inf)  # in working units; the data may limit a state better than these
MOST_ROWS = 1000  # of C that help to bound a state


class Query(NamedTuple):
    """Reduced coordinates, and the largest radius that the method will use: a number, or a column."""

    coordinates: Array
    radius: Any
    limits: Limits | None

    def take(self, draws: Any) -> "Query":
        """Some of the draws."""
        limits = limits_for(self.limits, draws)
        radius = self.radius[draws] if np.ndim(self.radius) == 2 else self.radius
        return Query(self.coordinates[draws], radius, limits)


def doubt(margins: Array) -> Array:
    """About how many noise units each margin costs an end."""
    return margins @ DOUBT_WEIGHTS


class Margins:
    """Finds the margins of one prepared problem. `units` are the program's, for the variables that stay."""

    def __init__(
        self, statement: Statement, variables: Variables, projection: Projection, units: Array
    ) -> None:
        self._statement = statement
        self._variables = variables
        self._projection = projection
        self._noise_radius = math.sqrt(len(variables.K)) + NOISE_EXCESS
        self._weights = np.zeros((2, len(projection.stay)))
        self._weights[BLUR] = projection.column_errors
        self._weights[SIZE, projection.stay] = units * ~self._idle()
        self._reaches: dict[tuple[object, ...], Reach | TwinReach | None] = {}

    def shared(self, query: Query) -> tuple[Array, Indices]:
        """(draws, 2): margins that serve every end; and the draws for which they are noticeable."""
        margins = self._by_own_bounds(query)
        doubtful = (doubt(margins) > NEGLIGIBLE).nonzero()[0]
        if not len(doubtful):
            return margins, doubtful
        if len(self._variables.rows) or query.limits is not None:
            some = query.take(doubtful)
            by_rows = self._by_any_pattern(some, *self._bounds(some.limits), "rows", self._row_system)
            margins[doubtful] = np.fmin(margins[doubtful], by_rows)
        return margins, doubtful[doubt(margins[doubtful]) > NOTICEABLE]

    def for_cost(self, cost: int | None, caps: Array, query: Query) -> Array:
        """(draws, 2): margins for the states whose cost is below `caps`, which alone matter to that end.

        With no cost, they serve only to show that no state fits.
        """
        H = self._statement.H
        functionals = [] if cost is None else [cost % len(H)]
        sign = 1.0 if cost is None or cost < len(H) else -1.0
        system, top = self._capped_system(functionals, sign, caps)
        lower, upper = self._bounds(query.limits)
        lower = np.hstack([np.broadcast_to(lower, (len(caps), lower.shape[1])), np.full(top.shape, -np.inf)])
        upper = np.hstack([np.broadcast_to(upper, (len(caps), upper.shape[1])), top])
        margins = self._by_any_pattern(query, lower, upper, ("cap", cost), system)
        if (doubt(margins) <= NEGLIGIBLE).all() or len(self._variables.rows) > MOST_ROWS:
            return margins
        exactly = partial(self._twins, system, self._statement.H[functionals])
        return np.minimum(margins, self._by_pattern(query, lower, upper, math.inf, ("twins", cost), exactly))

    def _idle(self) -> Mask:
        """The program's variables that only a cost of certain sign involves. They are never loose."""
        projection = self._projection
        unseen = projection.column_errors[projection.stay] == 0
        if not np.count_nonzero(unseen):
            return unseen
        in_rows = (np.abs(self._variables.rows) + self._variables.errors.rows)[:, projection.stay].any(axis=0)
        certain = (2 * projection.cost_errors <= np.abs(projection.costs)).all(axis=0)
        tilted = (np.abs(projection.costs) + projection.cost_errors)[len(self._statement.H) :].any(axis=0)
        return unseen & ~in_rows & ~tilted & certain

    @cached_property
    def _plain_system(self) -> System:
        variables = self._variables
        return System(variables.K, self._weights, variables.errors.data, variables.origin_data)

    @cached_property
    def _own_rulers(self) -> list[Ruler]:
        """By the bounds of the variables alone, which no draw changes. There is at least one."""
        rank, q = self._variables.K.shape
        lower, upper = self._variables.lower[None, :q], self._variables.upper[None, :q]
        finite = np.count_nonzero(np.isfinite(lower)) + np.count_nonzero(np.isfinite(upper))
        rulers = []
        previous = -1
        for far in FAR_BOUNDS:
            has_lower, has_upper = _near_bounds(lower[0], upper[0], far)
            count = int(np.count_nonzero(has_lower) + np.count_nonzero(has_upper))
            if count > previous:
                with np.errstate(all="ignore"):
                    reach = reach_of(self._plain_system, has_lower, has_upper, self._projection.elimination)
                rulers += [reach.ruler(lower, upper)] if reach else []
            if (previous := count) == finite:
                break
        return rulers or [Ruler.infinite(rank)]

    def _by_own_bounds(self, query: Query) -> Array:
        return reduce(np.minimum, [self._measured(ruler, query) for ruler in self._own_rulers])

    def _measured(self, ruler: Ruler, query: Query) -> Array:
        return ruler.measure(query.coordinates, self._noise_radius + query.radius)

    def _by_any_pattern(
        self, query: Query, lower: Array, upper: Array, name: object, system: System
    ) -> Array:
        """The least margins, as more and more of the far bounds are used."""
        margins = np.full((len(query.coordinates), 2), np.inf)
        for far in FAR_BOUNDS:
            found = self._by_pattern(query, lower, upper, far, name, partial(reach_of, system))
            margins = np.minimum(margins, found)
            if not (doubt(margins) > NEGLIGIBLE).any():
                break
        return margins

    def _by_pattern(
        self,
        query: Query,
        lower: Array,
        upper: Array,
        far: float,
        name: object,
        find: Callable[[Mask, Mask], Reach | TwinReach | None],
    ) -> Array:
        """Measure each group of draws whose bounds are present in the same slots."""
        margins = np.full((len(query.coordinates), 2), np.inf)
        patterns = np.hstack(_near_bounds(lower, upper, far))
        left = np.ones(len(lower), dtype=bool)
        while left.any():
            pattern = patterns[left.argmax()]
            group = left & (patterns == pattern).all(axis=1)
            left &= ~group
            draws = group if len(lower) > 1 else slice(None)
            key = (name, pattern.tobytes())
            with np.errstate(all="ignore"):
                if key not in self._reaches:
                    self._reaches[key] = find(*np.split(pattern, 2))
                if reach := self._reaches[key]:
                    margins[draws] = self._measured(
                        reach.ruler(lower[group], upper[group]), query.take(draws)
                    )
        return np.where(np.isnan(margins), np.inf, margins)

    def _twins(self, system: System, H: Array, has_lower: Mask, has_upper: Mask) -> TwinReach | None:
        return twin_reach(system, has_lower, has_upper, self._statement, self._variables, H)

    @cached_property
    def _used_rows(self) -> Mask:
        """Every row, or an even sample of very many with the cuts among them."""
        count, q = self._variables.rows.shape
        used = np.zeros(q + count, dtype=bool)
        used[q :: max(math.ceil(count / MOST_ROWS), 1)] = used[self._variables.cuts.slots] = True
        return used[q:]

    def _bounds(self, limits: Limits | None) -> tuple[Array, Array]:
        """The bounds of the variables and of the used rows."""
        variables = self._variables
        lower, upper = variables.lower[None], variables.upper[None]
        if limits is not None:
            lower, upper = variables.cuts.applied(variables.lower, variables.upper, limits)
        slots = np.concatenate([np.ones(variables.K.shape[1], dtype=bool), self._used_rows])
        return lower[:, slots], upper[:, slots]

    @cached_property
    def _row_system(self) -> System:
        variables = self._variables
        used = self._used_rows
        return _with_rows(self._plain_system, variables.rows[used], variables.errors.rows[used])

    def _capped_system(self, functionals: list[int], sign: float, caps: Array) -> tuple[System, Array]:
        """The system with a last row for the cost, and (draws, 1) upper bounds on that row."""
        variables = self._variables
        costs = sign * variables.H[functionals]
        errors = variables.errors.costs[functionals]
        size = np.abs(costs).max(initial=0.0) or 1.0
        origin = sign * variables.origin_value[functionals] - variables.errors.values[functionals]
        return _with_rows(self._row_system, costs / size, errors / size), (caps[:, None] - origin) / size


def _with_rows(system: System, rows: Array, errors: Array) -> System:
    """Each row on the variables gets a slot for its value, and an equation that ties the two."""
    count, q = rows.shape
    matrix = np.pad(system.matrix, ((0, count), (0, count)))
    weights = np.pad(system.weights, ((0, 0), (0, count)))
    if count:
        matrix[-count:, :q] = rows
        matrix[-count:, -count:] = -np.eye(count)
        weights[BLUR, :q] += column_norms(errors + ROUNDING * np.abs(rows))
        weights[BLUR, -count:] = ROUNDING
    return system._replace(matrix=matrix, weights=weights)


def _near_bounds(lower: Array, upper: Array, far: float) -> tuple[Mask, Mask]:
    """The bounds that are less than `far` from zero, or from each other."""
    narrow = upper - lower < far
    return narrow | (np.abs(lower) < far), narrow | (np.abs(upper) < far)
