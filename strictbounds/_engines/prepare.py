"""From a model to the small, well-scaled program that both engines solve, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._model.arrays import EPSILON, Array
from .._model.compression import ReducedData
from .._model.factorisation import column_norms
from .._model.linear_model import LinearModel
from .feasibility import feasible_batch
from .margins import Margins
from .program import Program
from .projection import project_out
from .scaling import largest_entries, variable_scale
from .statement import statement_of
from .variables import NO_CUTS, CutMap, Limits, change_variables

WIDEST_PAIR = 1e9  # noise units; limits that are further apart stand for none

LARGEST_STATE = 1e300

_PREPARED: "WeakKeyDictionary[LinearModel, Prepared]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Projected:
    """Data for a program: misfit = ‖y − Kx‖² + outside, once the unconstrained variables fit `absorbed`."""

    y: Array  # (draws, m)
    absorbed: Array  # (draws, f)
    outside: Array  # (draws,)


class Costs(NamedTuple):
    """Each h, then each −h. A cost is its constant + `gains`·(the absorbed data) + `on_program`·x."""

    on_program: Array
    errors: Array  # in `on_program`
    gains: Array
    constants: Array  # a column, less its own error
    leaks: Array | None  # a column: the error through the absorbed variables, for each unit of blur

    def take(self, chosen: slice) -> "Costs":
        """Some of the costs."""
        if chosen.stop is None:
            return self
        leaks = None if self.leaks is None else self.leaks[chosen]
        return Costs(
            self.on_program[chosen], self.errors[chosen], self.gains[chosen], self.constants[chosen], leaks
        )


def prepare(model: LinearModel, cuts: Array | None = None) -> "Prepared":
    """The prepared form of a model. Without `cuts`, it is shared by all solvers on that model."""
    if cuts is not None:
        return Prepared(model, cuts)
    if model not in _PREPARED:
        _PREPARED[model] = Prepared(model, np.zeros((0, model.p)))
    return _PREPARED[model]


class Prepared:
    """A model as a `Program` of full row rank, with its `costs` (k, q) and its `lower` and `upper` bounds.

    h'x is `origin_value`, plus `gains` times the absorbed data, plus `costs` times the program's variables.

    Unconstrained variables fit their share of the data exactly, except along the one direction that a
    functional weighs. If any functional weighs them, the program gets one last variable, with a row of its
    own, for the departure in that direction.
    """

    def __init__(self, model: LinearModel, cuts: Array) -> None:
        self.compression = model.compression
        self._statement = statement_of(model, cuts)
        self._variables = change_variables(model, self._statement)
        self._projection = project_out(self._variables, model.compression.rounding)
        self.rank = model.rank
        self.scale = self._variables.scale
        self.curved = model.constraints.curved
        k = len(model.H)
        self.origin_value = self._variables.origin_value[:k]
        self.gains = self._projection.gains[:k]
        self._rows, self.own = self._projection.K.shape
        self._absorbed = self.gains.shape[1]
        self.misfit_dof = model.n - self._absorbed

        self._slots = np.concatenate([self._projection.stay, np.ones(len(self._variables.rows), dtype=bool)])
        self._departure_costs = column_norms(self.gains.T)[:, None]
        self._departures = int(np.count_nonzero(self._departure_costs) > 0 or not self.own)
        self._units = self._working_units()
        self.program, slot_units = self._program()
        self.signed = self._signed_costs(slice(k), self._departure_costs)
        self.costs = self.signed.on_program[:k]
        self.lower = self._with_departure(self._variables.lower[self._slots] * slot_units, -np.inf)
        self.upper = self._with_departure(self._variables.upper[self._slots] * slot_units, np.inf)
        self.cuts = self._cut_map(slot_units) if len(cuts) else NO_CUTS
        self.start, _ = feasible_batch(self.program, np.zeros(0), self.lower[None], self.upper[None])

    @cached_property
    def margins(self) -> Margins:
        """What rounding, and whatever preparation dropped, can cost an end."""
        return Margins(self._statement, self._variables, self._projection, self._units)

    @cached_property
    def box_floors(self) -> Array:
        """(2k, 1): the least of each cost over the bounds on single elements."""
        return self._statement.box_floors()[:, None]

    @cached_property
    def curved_rows(self) -> Costs:
        """Each row of the curved sets as a cost, then minus each."""
        return self._signed_costs(slice(len(self.costs), None), 0.0)

    def tilted(self, tilts: Array, signed: Costs | None = None) -> Costs:
        """For tilts u, (2k, count, rows): the 2k·count costs h + A'u, each less the greatest u'Ax over C.

        `signed` may take the place of the 2k costs h.
        """
        count = tilts.shape[1]
        tilts = tilts.reshape(-1, tilts.shape[2])
        shares = np.hstack([np.maximum(tilts, 0.0), np.maximum(-tilts, 0.0)])
        rounding = (tilts.shape[1] + 16) * EPSILON

        def summed(own: Array, of_rows: Array) -> Array:
            return own.repeat(count, axis=0) + shares @ of_rows

        def error(own: Array, of_rows: Array) -> Array:
            return rounding * summed(np.abs(own), np.abs(of_rows))

        signed = signed or self.signed
        rows = self.curved_rows
        split = np.split(tilts, np.cumsum([len(part.rows) for part in self.curved[:-1]], dtype=int), axis=1)
        greatest = np.array([part.greatest(own) for part, own in zip(self.curved, split, strict=True)])
        constants = summed(signed.constants, rows.constants) - error(signed.constants, rows.constants)
        constants -= (greatest + rounding * np.abs(greatest)).sum(axis=0)[:, None]
        return Costs(
            summed(signed.on_program, rows.on_program),
            summed(signed.errors, rows.errors) + error(signed.on_program, rows.on_program),
            summed(signed.gains, rows.gains),
            constants,
            None if signed.leaks is None or rows.leaks is None else summed(signed.leaks, rows.leaks),
        )

    def middle(self, state: Array) -> Array | None:
        """The nearest state at the centre of each curved set, and midway between each other pair of limits.

        None if C has neither.
        """
        statement = self._statement
        rows = np.vstack([np.eye(len(state)), statement.rows])
        with np.errstate(over="ignore"):
            paired = statement.upper - statement.lower < WIDEST_PAIR * largest_entries(rows / self.scale)
        paired &= ~rows[:, statement.curved_rows.any(axis=0)].any(axis=1)
        rows = np.vstack([rows[paired], statement.curved_rows])
        if not len(rows):
            return None
        midpoints = (statement.lower[paired] + statement.upper[paired]) / 2
        gaps = np.concatenate([midpoints, *(part.centre for part in self.curved)]) - rows @ state
        sizes = largest_entries(rows / self.scale)
        return state + np.linalg.lstsq(rows / self.scale / sizes[:, None], gaps / sizes)[0] / self.scale

    def project(self, data: ReducedData) -> Projected:
        """The data as the program sees them."""
        turned = (data.coordinates - self._variables.origin_data) @ self._projection.rotation
        f = self._absorbed
        y = np.zeros((len(turned), self.program.shape[0]))
        y[:, : self._rows] = turned[:, f : f + self._rows]
        rest = turned[:, f + self._rows :]
        return Projected(y, turned[:, :f], data.outside + np.vecdot(rest, rest))

    def bounds(self, limits: Limits | None) -> tuple[Array, Array]:
        """The program's bounds: one row, or with limits on the cuts a row for each draw."""
        if limits is None:
            return self.lower[None], self.upper[None]
        return self.cuts.applied(self.lower, self.upper, limits)

    def directions(self, steps: Array, functional: int) -> Array:
        """Steps (rows, q) of the program's variables, as changes in the state."""
        return self._as_states(self._changes(steps, functional))

    def states(self, points: Array, absorbed: Array, functional: int) -> Array:
        """Points (rows, q) of the program, as states."""
        fitted = self._variables.origin + absorbed @ self._projection.absorbed_basis.T
        return self._as_states(fitted + self._changes(points, functional))

    def weights(self, w: Array, gains: Array) -> Array:
        """Weights (..., m) on the program's data and `gains` on the absorbed, as weights on reduced data."""
        gains = np.broadcast_to(gains, (*w.shape[:-1], self._absorbed))
        turned = np.concatenate([gains, w[..., : self._rows]], axis=-1)
        return turned @ self._projection.rotation[:, : turned.shape[-1]].T

    def unexplained(self, data: ReducedData) -> Array:
        """The part of the reduced coordinates that no state in C's affine hull can fit."""
        rest = self._projection.rotation[:, self._absorbed + self._rows :]
        return (data.coordinates - self._variables.origin_data) @ rest @ rest.T

    def _working_units(self) -> Array:
        """The program's units in one unit of each variable that stays."""
        variables, projection = self._variables, self._projection
        rows = variables.rows[:, projection.stay]
        bounds = variables.lower[self._slots], variables.upper[self._slots]
        scale = variable_scale(column_norms(projection.K), rows, *bounds, projection.costs)
        return np.minimum(scale, 1.0)  # a range that presolve has left at rounding size must not be magnified

    def _program(self) -> tuple[Program, Array]:
        """The program, and its units in one unit of each slot."""
        stay = self._projection.stay
        K = np.zeros((self._rows + self._departures, self.own + self._departures))
        K[: self._rows, : self.own] = self._projection.K / self._units
        K[self._rows :, self.own :] = 1.0
        if not len(self._variables.rows):
            return Program.without_rows(K), self._units
        rows = self._variables.rows[:, stay] / self._units
        row_size = largest_entries(rows)[:, None]
        G = self._widened(rows / row_size, 0.0)
        G_errors = self._widened(self._variables.errors.rows[:, stay] / self._units / row_size, 0.0)
        return Program(K, G, G_errors), np.concatenate([self._units, 1 / row_size[:, 0]])

    @np.errstate(over="ignore")  # such a cost fails in the engines
    def _signed_costs(self, chosen: slice, departure_costs: Array | float) -> Costs:
        errors = self._variables.errors
        costs = self._widened(self._projection.costs[chosen] / self._units, departure_costs)
        cost_errors = self._widened(self._projection.cost_errors[chosen] / self._units, 0.0)
        gains = self._projection.gains[chosen]
        values = self._variables.origin_value[chosen]
        constants = np.concatenate([values - errors.values[chosen], -values - errors.values[chosen]])
        leaks = None
        if np.count_nonzero(errors.costs) and len(gone := self._projection.elimination.gone):
            per_blur = (errors.costs[chosen, gone] / self._projection.column_errors[gone]).max(axis=1)
            leaks = np.concatenate([per_blur, per_blur])[:, None]
        return Costs(
            np.concatenate([costs, -costs]),
            np.concatenate([cost_errors, cost_errors]),
            np.concatenate([gains, -gains]),
            constants[:, None],
            leaks,
        )

    def _widened(self, matrix: Array, departure: Array | float) -> Array:
        """`matrix` with a column for the departure, if there is one."""
        wider = np.empty((len(matrix), self.own + self._departures))
        wider[:, : self.own] = matrix
        wider[:, self.own :] = departure
        return wider

    def _with_departure(self, bounds: Array, absent: float) -> Array:
        return np.concatenate([bounds[: self.own], [absent] * self._departures, bounds[self.own :]])

    def _cut_map(self, slot_units: Array) -> CutMap:
        cuts = self._variables.cuts
        slots = (np.cumsum(self._slots) - 1)[cuts.slots]
        units = slot_units[slots]
        past_departure = slots + self._departures * (slots >= self.own)
        return CutMap(past_departure, cuts.gain * units, cuts.shift * units, cuts.slack * units)

    def _changes(self, steps: Array, functional: int) -> Array:
        heading = self.gains[functional] / (self._departure_costs[functional, 0] or 1.0)
        departure = steps[:, self.own :].sum(axis=1, keepdims=True) * heading
        with np.errstate(over="ignore", invalid="ignore"):  # for an element that the data all but miss
            own = steps[:, : self.own] / self._units
            changes = own @ self._projection.basis.T + departure @ self._projection.absorbed_basis.T
        return np.nan_to_num(changes.clip(-LARGEST_STATE, LARGEST_STATE))

    def _as_states(self, restated: Array) -> Array:
        basis = self._statement.basis
        return restated if basis is None else basis.states(restated.T).T
