"""The first step of preparation: variables in noise units, presolved, with the fixed ones removed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.factorisation import column_norms
from .._model.linear_model import LinearModel
from .audit import Audit, constant_error
from .kernels.bound import OUTWARD_MARGIN, ROUNDING
from .presolve import Presolve, product_without_noise
from .scaling import largest_entries, variable_scale
from .statement import Statement, moved_by

NO_BOUND = 1e15  # in noise units; data cannot be resolved on this scale, so such a bound is dropped

Limits = tuple[Array, Array]  # the low and high limits of the cuts, each (draws, cuts)


def limits_for(limits: Limits | None, draws: Any) -> Limits | None:
    """The limits of some of the draws, if there are any limits."""
    return None if limits is None else (limits[0][draws], limits[1][draws])


@dataclass(frozen=True, eq=False)
class CutMap:
    """Limits on cut i become bounds on `slots[i]`: gain·limit − shift, moved outward by `slack`."""

    slots: Indices
    gain: Array
    shift: Array
    slack: Array

    def applied(self, lower: Array, upper: Array, limits: Limits) -> tuple[Array, Array]:
        """These bounds for each draw, tightened by its limits."""
        low, high = limits
        lower = np.tile(lower, (len(low), 1))
        upper = np.tile(upper, (len(low), 1))
        for i, slot in enumerate(self.slots):
            ends = np.array([low[:, i], high[:, i]]) * self.gain[i] - self.shift[i]
            below, above = ends if self.gain[i] > 0 else ends[::-1]
            lower[:, slot] = np.maximum(lower[:, slot], below - self.slack[i])
            upper[:, slot] = np.minimum(upper[:, slot], above + self.slack[i])
        return lower, upper


NO_CUTS = CutMap(np.zeros(0, np.intp), np.zeros(0), np.zeros(0), np.zeros(0))


class Errors(NamedTuple):
    """How far the user's exact problem can be from `Variables`, beyond a few roundings of each entry."""

    data: float  # the reduced data move by at most this, plus `columns`·|s|
    columns: Array
    values: Array  # (k,): h'x moves by at most this, plus `costs`·|s|
    costs: Array
    rows: Array  # rows·s moves by at most this times |s|


@dataclass(frozen=True, eq=False)
class Variables:
    """x' = origin + basis·s, where lower <= (s, rows·s) <= upper. K, of columns <= 1, and H act on s.

    A *slot* is an entry of (s, rows·s). It changes by `gains` times what `labels` names in the `Statement`.
    H holds the functionals, and then the rows of the curved sets.
    """

    K: Array
    H: Array
    rows: Array
    lower: Array
    upper: Array
    cuts: CutMap
    errors: Errors
    origin: Array
    origin_data: Array
    origin_value: Array
    basis: Array
    scale: Array  # (p,): noise units in one unit of each element of x'
    labels: Indices
    gains: Array
    fixed_labels: Indices


def change_variables(model: LinearModel, statement: Statement) -> Variables:
    """Scale, and presolve if there are rows, cuts or fixed elements."""
    scaled = _scaled(model, statement)
    if len(scaled.rows) or len(statement.cut_labels) or np.count_nonzero(scaled.lower >= scaled.upper):
        return _presolved(scaled, statement)
    return scaled


def _scaled(model: LinearModel, statement: Statement) -> Variables:
    """The statement in working units, with a slot for each label."""
    R = model.compression.working_R
    H = statement.restated(np.vstack([statement.H, statement.curved_rows]))
    rows = statement.restated(statement.rows)
    norms = column_norms(R)
    gains = scale = variable_scale(norms, rows, statement.lower, statement.upper, H)
    in_noise_units = norms > 0
    if len(rows):
        row_size = largest_entries(rows := rows / scale)
        in_noise_units = np.concatenate([in_noise_units, rows[:, in_noise_units].any(axis=1)])
        rows = rows / row_size[:, None]
        gains = np.concatenate([scale, 1 / row_size])
    lower = statement.lower * gains
    upper = statement.upper * gains
    lower[in_noise_units & (lower < -NO_BOUND)] = -np.inf
    upper[in_noise_units & (upper > NO_BOUND)] = np.inf
    no_value = np.zeros(len(H))
    column_errors = model.compression.column_errors / scale
    errors = Errors(constant_error(model), column_errors, no_value, np.zeros(H.shape), np.zeros(rows.shape))
    labels = np.arange(len(gains))
    return Variables(
        K=R / scale,
        H=H / scale,
        rows=rows,
        lower=lower,
        upper=upper,
        cuts=NO_CUTS,
        errors=errors,
        origin=np.zeros(model.p),
        origin_data=np.zeros(len(R)),
        origin_value=no_value,
        basis=np.diag(1 / scale),
        scale=scale,
        labels=labels,
        gains=gains,
        fixed_labels=labels[:0],
    )


def _presolved(scaled: Variables, statement: Statement) -> Variables:
    """Pivot, then put the values of the fixed variables into the origin and the rows' bounds."""
    p = len(scaled.scale)
    presolve = Presolve(scaled.rows, scaled.lower, scaled.upper)
    presolve.simplify(np.arange(statement.first_cut))
    cut_slots = presolve.place_cuts(statement.cut_labels, ~moved_by(statement.basis, statement.rows))
    kept = np.concatenate([presolve.lower[:p] < presolve.upper[:p], presolve.kept])
    kept[cut_slots] = True
    moving = kept[:p]
    fixed_at = np.where(moving, 0.0, presolve.lower[:p])
    fixed_size = np.abs(fixed_at)
    rows = presolve.rows[kept[p:]]
    K, H, errors = _substituted(statement, scaled, presolve, kept[p:])

    # A column of K is a sum of this many unit columns, so dividing by it keeps its norm at most 1.
    size = np.abs(presolve.basis[:, moving]).sum(axis=0)
    growth = np.concatenate([size, np.ones(len(rows))])
    shift = np.concatenate([np.zeros(len(size)), rows @ fixed_at])
    slack = np.concatenate([np.zeros(len(size)), (errors.rows + ROUNDING * np.abs(rows)) @ fixed_size])
    gains = scaled.gains[presolve.labels[kept]] * growth
    slots = (np.cumsum(kept) - 1)[cut_slots]
    basis = presolve.basis / scaled.scale[:, None]
    return Variables(
        K=K[:, moving] / size,
        H=H[:, moving] / size,
        rows=rows[:, moving] / size,
        lower=presolve.lower[kept] * growth - shift - slack,
        upper=presolve.upper[kept] * growth - shift + slack,
        cuts=CutMap(slots, gains[slots] / statement.cut_multiples, shift[slots], slack[slots]),
        errors=Errors(
            data=errors.data + float(errors.columns @ fixed_size),
            columns=errors.columns[moving] / size,
            values=(errors.costs + OUTWARD_MARGIN * np.abs(H)) @ fixed_size,
            costs=errors.costs[:, moving] / size,
            rows=errors.rows[:, moving] / size,
        ),
        origin=basis @ fixed_at,
        origin_data=K @ fixed_at,
        origin_value=H @ fixed_at,
        basis=basis[:, moving] / size,
        scale=scaled.scale,
        labels=presolve.labels[kept],
        gains=gains,
        fixed_labels=presolve.labels[:p][~moving],
    )


def _substituted(
    statement: Statement, scaled: Variables, presolve: Presolve, kept: Mask
) -> tuple[Array, Array, Errors]:
    """K and H on presolve's variables, with their errors and those of its `kept` rows."""
    rows = presolve.rows[kept]
    if not presolve.changed:
        return scaled.K, scaled.H, scaled.errors._replace(rows=np.zeros(rows.shape))
    p = len(scaled.scale)
    labelled = np.vstack([np.eye(p), scaled.rows])
    chosen = presolve.labels[:p]
    stated = np.vstack([np.eye(p), statement.rows])
    audit = Audit(stated[chosen], scaled.gains[chosen], scaled.scale, presolve.basis)
    K = product_without_noise(scaled.K, presolve.basis)
    H = product_without_noise(scaled.H, presolve.basis)
    errors = scaled.errors._replace(
        columns=audit.column_errors(scaled.K, K, scaled.errors.columns),
        costs=audit.entry_errors(scaled.H, H),
        rows=audit.entry_errors(labelled[presolve.labels[p:][kept]], rows),
    )
    return K, H, errors
