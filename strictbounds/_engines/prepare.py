"""From a model to the small, well-scaled program that both engines solve, and back."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from .._model.arrays import Array, Indices
from .._model.compression import ReducedData
from .._model.factorisation import column_norms
from .._model.linear_model import LinearModel
from .feasibility import feasible_batch
from .program import Program
from .projection import project_out
from .scaling import largest_entries, variable_scale
from .variables import CutMap, change_variables

_PREPARED: "WeakKeyDictionary[LinearModel, Prepared]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Projected:
    """Data for a program: misfit = ‖y − Kx‖² + outside, once the unconstrained variables fit `absorbed`."""

    y: Array  # (draws, m)
    absorbed: Array  # (draws, f)
    outside: Array  # (draws,)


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
        variables = change_variables(model, cuts)
        self._projection = projection = project_out(variables, model.compression.rounding)
        self.rank, self.scale, self.rounded = model.rank, variables.scale, variables.rounded
        self._origin, self.gains = variables.origin, projection.gains
        self._origin_data, self.origin_value = model.compression.R @ self._origin, model.H @ self._origin
        self._rows, self._absorbed = len(projection.K), projection.gains.shape[1]
        self.misfit_dof = model.n - self._absorbed

        rows, own = variables.rows[:, projection.stay], projection.K.shape[1]
        kept = np.concatenate([projection.stay, np.ones(len(rows), dtype=bool)])
        lower, upper = variables.lower[kept], variables.upper[kept]
        # Units only grow here: a range that presolve has left at rounding size must not be magnified.
        norms = variable_scale(column_norms(projection.K), rows, lower, upper, projection.costs)
        self._norms = gain = norms = np.minimum(norms, 1.0)
        weight = column_norms(projection.gains.T)[:, None]
        self._headings = projection.gains / (weight + (weight == 0))
        extra = int(np.count_nonzero(weight) > 0 or not own)
        K, G = np.zeros((self._rows + extra, own + extra)), np.zeros((len(rows), own + extra))
        K[: self._rows, :own], K[self._rows :, own:] = projection.K / norms, 1.0
        if len(rows):
            row_size = largest_entries(rows := rows / norms)
            G[:, :own], gain = rows / row_size[:, None], np.concatenate([norms, 1 / row_size])
        self.program = Program(K, G)
        self.costs = np.zeros((len(weight), own + extra))
        self.costs[:, :own], self.costs[:, own:] = projection.costs / norms, weight

        lower, upper = lower * gain, upper * gain
        self.lower = np.concatenate([lower[:own], [-np.inf] * extra, lower[own:]])
        self.upper = np.concatenate([upper[:own], [np.inf] * extra, upper[own:]])
        self.start, _ = feasible_batch(self.program, np.zeros(0), self.lower[None], self.upper[None])
        self.cuts = old = variables.cuts
        if len(cuts):
            slots = (np.cumsum(kept) - 1)[old.slots]
            self.cuts = CutMap(
                slots + extra * (slots >= own), old.gain * gain[slots], old.shift * gain[slots]
            )

    def project(self, data: ReducedData) -> Projected:
        """The data as the program sees them."""
        turned, f = (data.coordinates - self._origin_data) @ self._projection.rotation, self._absorbed
        y = np.zeros((len(turned), self.program.shape[0]))
        y[:, : self._rows] = turned[:, f : f + self._rows]
        rest = turned[:, f + self._rows :]
        return Projected(y, turned[:, :f], data.outside + np.vecdot(rest, rest))

    def bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The program's bounds for each draw, given (draws, cuts) limits on the cuts."""
        lower, upper = (np.tile(bounds, (len(low), 1)) for bounds in (self.lower, self.upper))
        for i, slot in enumerate(self.cuts.slots):
            ends = np.array([low[:, i], high[:, i]]) * self.cuts.gain[i] - self.cuts.shift[i]
            below, above = ends if self.cuts.gain[i] > 0 else ends[::-1]
            lower[:, slot] = np.maximum(lower[:, slot], below)
            upper[:, slot] = np.minimum(upper[:, slot], above)
        return lower, upper

    def directions(self, steps: Array, functional: int) -> Array:
        """Steps (rows, q) of the program's variables, as changes in the state."""
        own, projection = len(self._norms), self._projection
        departure = steps[:, own:].sum(axis=1, keepdims=True) * self._headings[functional]
        return steps[:, :own] / self._norms @ projection.basis.T + departure @ projection.absorbed_basis.T

    def states(self, points: Array, absorbed: Array, functional: int) -> Array:
        """Points (rows, q) of the program, as states."""
        return (
            self._origin + self.directions(points, functional) + absorbed @ self._projection.absorbed_basis.T
        )

    def weights(self, w: Array, functional: int | Indices) -> Array:
        """Weights (..., m) on the program's data, as weights on the reduced coordinates."""
        departure = w[..., self._rows :].sum(axis=-1, keepdims=True) * self._headings[functional]
        turned = np.concatenate([departure, w[..., : self._rows]], axis=-1)
        return turned @ self._projection.rotation[:, : turned.shape[-1]].T

    def unexplained(self, data: ReducedData) -> Array:
        """The part of the reduced coordinates that no state in C's affine hull can fit."""
        rest = self._projection.rotation[:, self._absorbed + self._rows :]
        return (data.coordinates - self._origin_data) @ rest @ rest.T
