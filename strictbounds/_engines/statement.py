"""The user's problem as rows with two limits each. Every step here is exact, or rounds a number only once."""

from dataclasses import dataclass

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.linear_model import LinearModel
from .._model.polyhedron import Polyhedron
from .._model.restating import ExactBasis
from .kernels.bound import OUTWARD_MARGIN


@dataclass(frozen=True, eq=False)
class Statement:
    """lower <= (x, rows·x) <= upper. A *label* numbers these: j for element j, and p + i for row i.

    K, H and `rows` are the user's own. The engines work on x', where x = Tx' for the T in `basis`.
    """

    K: Array
    H: Array
    curved_rows: Array  # those of C's curved parts; the limits below are of a polyhedron around C
    rows: Array
    lower: Array
    upper: Array
    basis: ExactBasis | None
    first_cut: int  # the rows from here on are cuts, which have no limits yet
    cut_labels: Indices  # cut i is `cut_multiples[i]` times what this labels
    cut_multiples: Array

    def restated(self, matrix: Array) -> Array:
        """Rows that act on x, as rows that act on x'."""
        return matrix if self.basis is None else self.basis.product(matrix)

    def box_floors(self) -> Array:
        """The least of each h'x, then of each −h'x, over the bounds on single elements."""
        costs = np.concatenate([self.H, -self.H])
        p = costs.shape[1]
        terms = costs * np.where(costs > 0, self.lower[:p], np.where(costs < 0, self.upper[:p], 0.0))
        return (terms - OUTWARD_MARGIN * np.abs(terms)).sum(axis=1)


def statement_of(model: LinearModel, cuts: Array) -> Statement:
    """`cuts` are rows a whose limits on a'x arrive later, draw by draw."""
    basis = model.compression.basis
    rows, lower, upper = _merged(model.constraints.outer)
    first_cut = len(rows)
    labels = np.zeros(len(cuts), np.intp)
    multiples = np.ones(len(cuts))
    if len(cuts):
        on_element = (np.count_nonzero(cuts, axis=1) == 1) & ~moved_by(basis, cuts)
        labels[on_element] = cuts[on_element].nonzero()[1]
        multiples[on_element] = cuts[on_element].sum(axis=1)
        no_limit = np.full(np.count_nonzero(~on_element), np.inf)
        labels[~on_element] = len(lower) + np.arange(len(no_limit))
        rows = np.concatenate([rows, cuts[~on_element]])
        lower = np.concatenate([lower, -no_limit])
        upper = np.concatenate([upper, no_limit])
    K = (model._folded_from or model).K
    curved_rows = np.vstack([model.H[:0], *(part.rows for part in model.constraints.curved)])
    return Statement(K, model.H, curved_rows, rows, lower, upper, basis, first_cut, labels, multiples)


def moved_by(basis: ExactBasis | None, rows: Array) -> Mask:
    """The rows that T changes, so that their restated form is rounded."""
    if basis is None:
        return np.zeros(len(rows), dtype=bool)
    return rows[:, basis.moved].any(axis=1)


def _merged(C: Polyhedron) -> tuple[Array, Array, Array]:
    """Rows and all limits. A row on one element becomes its bound, and exactly parallel rows become one."""
    if not C.general_rows:
        return C.A, C.lower, C.upper
    rows = np.concatenate([C.A, C.A_eq])
    limits = np.column_stack([np.append(np.full(len(C.b), -np.inf), C.b_eq), np.append(C.b, C.b_eq)])
    used = rows.any(axis=1)
    rows, limits = rows[used], limits[used]

    element = (rows != 0).argmax(axis=1)
    leading = rows[np.arange(len(rows)), element]
    alone = np.count_nonzero(rows, axis=1) == 1
    divisor = np.where(alone, leading, np.copysign(np.ldexp(0.5, np.frexp(leading)[1]), leading))
    rows = rows / divisor[:, None] + 0.0  # adding zero clears the sign of −0
    with np.errstate(over="ignore"):
        limits = np.sort(limits / divisor[:, None], axis=1)

    p = len(C.lower)
    places: dict[bytes, int] = {}
    labels = element.copy()
    labels[~alone] = [p + places.setdefault(row.tobytes(), len(places)) for row in rows[~alone]]
    distinct = np.empty((len(places), p))
    distinct[labels[~alone] - p] = rows[~alone]
    lower = np.append(C.lower, np.full(len(places), -np.inf))
    upper = np.append(C.upper, np.full(len(places), np.inf))
    np.maximum.at(lower, labels, limits[:, 0])
    np.minimum.at(upper, labels, limits[:, 1])
    return distinct, np.minimum(lower, upper), np.maximum(lower, upper)  # they cross only by rounding
