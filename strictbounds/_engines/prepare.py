"""From a model to the small, well-scaled program that both engines solve, and back."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import solve_triangular

from .._model.arrays import Array, Mask
from .._model.compression import ReducedData, column_norms, rank_revealing_qr
from .._model.linear_model import LinearModel
from .presolve import CANCELLED, Presolve, product_without_noise
from .program import Program

NO_BOUND = 1e15  # in noise units; the data cannot be resolved on this scale, so such a bound is dropped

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
    """A model as a `Program`: scaled, presolved, of full row rank, unconstrained variables projected out.

    The state is x = origin + basis·s + absorbed_basis·v. The coordinates v of the unconstrained variables
    fit their data exactly, except along the one direction that a functional weighs. If any functional weighs
    them, one last variable of the program, with a row of its own, stands for the departure in that direction.

    `cuts` are rows a whose limits on a'x arrive later, draw by draw.
    """

    def __init__(self, model: LinearModel, cuts: Array) -> None:
        R, self._rounding = model.compression.R, model.compression.rounding
        presolve, scale, row_size = _presolved(model, cuts)
        self.rank, self.scale = len(R), scale
        p, first_cut = model.p, len(presolve.rows) - len(cuts)
        slots: list[int] = []
        multiples = np.ones(len(cuts))
        for i in range(len(cuts)):
            slot, multiples[i] = presolve.slot_for(first_cut + i, slots)
            slots.append(slot)
        is_cut = np.zeros(len(presolve.lower), dtype=bool)
        is_cut[slots] = True

        basis = presolve.basis / scale[:, None]
        K, H = (product_without_noise(M, basis) if presolve.changed else M / scale for M in (R, model.H))
        size = np.abs(presolve.basis).sum(axis=0)  # K's rounding error is proportional to this
        fixed = (presolve.lower[:p] == presolve.upper[:p]) & ~is_cut[:p]
        fixed_at = np.where(fixed, presolve.lower[:p], 0.0)
        self.origin = basis @ fixed_at
        self._origin_data = K @ fixed_at
        self._origin_value, self.origin_size = (
            H @ fixed_at,
            np.abs(model.H) @ np.abs(basis) @ np.abs(fixed_at),
        )

        rows = presolve.rows[presolve.kept]
        loose = np.isinf(presolve.lower[:p]) & np.isinf(presolve.upper[:p]) & ~rows.any(axis=0) & ~is_cut[:p]
        stay, K, H, basis = self._project_out(loose, fixed, K / size, H / size, basis / size)
        norms = _borrow_scale(column_norms(K), [rows[:, stay] / size[stay], H])
        stretch = size[stay] * norms  # a variable of the program is this multiple of the presolved one
        G = rows[:, stay] / stretch
        row_norms = np.abs(G).max(axis=1, initial=0.0)
        row_norms[row_norms == 0] = 1.0

        kept = np.concatenate([stay, presolve.kept])
        gain = np.concatenate([stretch, 1 / row_norms])
        shift = np.concatenate([np.zeros(len(stretch)), rows @ fixed_at])
        self.lower, self.upper = (
            (bounds[kept] - shift) * gain for bounds in (presolve.lower, presolve.upper)
        )
        self.cut_slots = (np.cumsum(kept) - 1)[slots]
        self._cut_gain = gain[self.cut_slots] / (multiples * row_size[first_cut:])
        self._cut_shift = (shift * gain)[self.cut_slots]
        self._basis, self.costs = basis / norms, H / norms
        self.program = self._with_departure(K / norms, G / row_norms[:, None])

    def project(self, data: ReducedData) -> Projected:
        """The data as the program sees them."""
        turned, f = (data.coordinates - self._origin_data) @ self._rotation, self._gains.shape[1]
        y = np.zeros((len(turned), self.program.shape[0]))
        y[:, : self._rows] = turned[:, f : f + self._rows]
        rest = turned[:, f + self._rows :]
        return Projected(y, turned[:, :f], data.outside + np.vecdot(rest, rest))

    def baseline(self, absorbed: Array) -> Array:
        """(draws, k): the part of h'x that is not in `costs`."""
        return self._origin_value + absorbed @ self._gains.T

    def bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The program's bounds for each draw, given (draws, cuts) limits on the cuts."""
        lower, upper = (np.tile(bounds, (len(low), 1)) for bounds in (self.lower, self.upper))
        for i, slot in enumerate(self.cut_slots):
            ends = np.array([low[:, i], high[:, i]]) * self._cut_gain[i] - self._cut_shift[i]
            below, above = ends if self._cut_gain[i] > 0 else ends[::-1]
            lower[:, slot], upper[:, slot] = (
                np.maximum(lower[:, slot], below),
                np.minimum(upper[:, slot], above),
            )
        return lower, upper

    def directions(self, steps: Array, functional: int) -> Array:
        """Steps (rows, q) of the program's variables, as changes in the state."""
        own = self._basis.shape[1]
        departure = steps[:, own:].sum(axis=1, keepdims=True) * self._headings[functional]
        return steps[:, :own] @ self._basis.T + departure @ self._absorbed_basis.T

    def states(self, points: Array, absorbed: Array, functional: int) -> Array:
        """Points (rows, q) of the program, as states."""
        return self.origin + self.directions(points, functional) + absorbed @ self._absorbed_basis.T

    def weights(self, w: Array, functional: int) -> Array:
        """Weights (rows, m) on the program's data, as weights on the reduced coordinates."""
        departure = w[:, self._rows :].sum(axis=1, keepdims=True) * self._headings[functional]
        turned = np.hstack([departure, w[:, : self._rows]])
        return turned @ self._rotation[:, : turned.shape[1]].T

    def unexplained(self, data: ReducedData) -> Array:
        """The part of the reduced coordinates that no state in C's affine hull can fit."""
        rest = self._rotation[:, self._gains.shape[1] + self._rows :]
        return (data.coordinates - self._origin_data) @ rest @ rest.T

    def _project_out(
        self, loose: Mask, fixed: Mask, K: Array, H: Array, basis: Array
    ) -> tuple[Mask, Array, Array, Array]:
        """Eliminate independent unconstrained columns, then dependent rows. Returns what stays."""
        rotation, triangle, pivots = rank_revealing_qr(K[:, loose], self._rounding)
        gone, f = np.flatnonzero(loose)[pivots], len(pivots)
        stay = ~fixed
        stay[gone] = False
        turned = rotation.T @ K[:, stay] if f else K[:, stay]
        inverse = solve_triangular(triangle[:, pivots], np.eye(f), check_finite=False) if f else np.eye(0)
        self._absorbed_basis, self._gains = basis[:, gone] @ inverse, H[:, gone] @ inverse
        shared, K = turned[:f], turned[f:]
        costs = H[:, stay] - self._gains @ shared

        noise = self._rounding * (1 + np.abs(inverse @ shared).sum(axis=0))
        unseen = column_norms(K) <= np.minimum(noise, np.sqrt(self._rounding))
        K[:, unseen] = 0.0
        cost_noise = CANCELLED * np.abs(H[:, stay]) + np.outer(column_norms(self._gains.T), noise)
        costs[unseen & (np.abs(costs) <= cost_noise)] = 0.0

        self._rotation = rotation if f else np.eye(len(K))
        if not stay.all():
            second, K, _ = rank_revealing_qr(K, self._rounding)
            self._rotation = np.hstack([self._rotation[:, :f], self._rotation[:, f:] @ second])
        self._rows = len(K)
        return stay, K, costs, basis[:, stay] - self._absorbed_basis @ shared

    def _with_departure(self, K: Array, G: Array) -> Program:
        weight = column_norms(self._gains.T)
        self._headings = self._gains / np.where(weight > 0, weight, 1.0)[:, None]
        q = K.shape[1]
        if weight.any() or not q:
            K, G = np.pad(K, (0, 1)), np.pad(G, ((0, 0), (0, 1)))
            K[-1, -1] = 1.0
            self.costs = np.column_stack([self.costs, weight])
            self.lower, self.upper = np.insert(self.lower, q, -np.inf), np.insert(self.upper, q, np.inf)
            self.cut_slots = self.cut_slots + (self.cut_slots >= q)
        return Program(np.ascontiguousarray(K), np.ascontiguousarray(G))


def _presolved(model: LinearModel, cuts: Array) -> tuple[Presolve, Array, Array]:
    """The simplified constraints in noise units, each variable's scale, and each row's size."""
    C = model.constraints
    rows, norms = np.vstack([C.A, C.A_eq, cuts]), column_norms(model.compression.R)
    scale = _borrow_scale(norms, [rows, model.H])
    rows = rows / scale
    row_size = np.abs(rows).max(axis=1, initial=0.0)
    row_size[row_size == 0] = 1.0
    no_limit = np.full(len(rows), np.inf)
    row_lower = np.concatenate([-no_limit[: len(C.b)], C.b_eq, -no_limit[: len(cuts)]])
    row_upper = np.concatenate([C.b, C.b_eq, no_limit[: len(cuts)]])
    lower = np.concatenate([C.lower * scale, row_lower / row_size])
    upper = np.concatenate([C.upper * scale, row_upper / row_size])
    in_noise_units = np.concatenate([norms > 0, rows[:, norms > 0].any(axis=1)])
    lower[in_noise_units & (lower < -NO_BOUND)] = -np.inf
    upper[in_noise_units & (upper > NO_BOUND)] = np.inf
    presolve = Presolve(rows / row_size[:, None], lower, upper)
    presolve.simplify(np.arange(len(rows) - len(cuts)))
    return presolve, scale, row_size


def _borrow_scale(norms: Array, matrices: list[Array]) -> Array:
    """Scale each variable that the data do not see by the rows that tie it to others."""
    scale = norms.copy()
    for rows in map(np.abs, matrices):
        while (unknown := scale == 0).any():
            known_size = (rows[:, ~unknown] / scale[~unknown]).max(axis=1, initial=0.0)
            ties = rows[known_size > 0][:, unknown] / known_size[known_size > 0, None]
            if not ties.any():
                break
            scale[unknown] = ties.max(axis=0)
    scale[scale == 0] = 1.0
    return scale
