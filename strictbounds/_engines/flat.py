"""Directions in which a state can go on for ever, while neither the data nor h'x changes.

No size bounds such states. But if the directions are flat exactly, in the user's own numbers, then each state
has a twin of bounded size with the same data and the same h'x, and an end that holds the twins holds them
all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import EPSILON, Array, Indices, Mask
from .._model.exact import as_objects, exact, from_objects, is_affordable, null_vectors, rounded
from .._model.factorisation import column_norms, rank_revealing_qr
from .projection import eliminate
from .reach import (
    BLUR,
    Reach,
    Ruler,
    System,
    common_direction,
    counted_slots,
    nearest_blend,
    reach_of,
    unit_columns,
)
from .statement import Statement
from .variables import Variables

NEARLY_FLAT = 1e-9  # of a unit column: what is tried exactly
UNRESOLVED = 100.0  # times its error: a shorter column may be zero


@dataclass(frozen=True, eq=False)
class TwinReach:
    """The reach of the twins.

    A state first slides until its `pinned` slots are zero, which may break the bounds of the `escaping`
    slots. It then goes along one direction that leaves all those bounds behind, until it meets them again.
    """

    slid: Reach
    pinned: Indices
    escaping: Mask
    return_gains: Array  # (escaping, 2): what the way back adds to the margin, per unit of a broken bound

    def ruler(self, lower: Array, upper: Array) -> Ruler:
        """As `Reach.ruler`."""
        bounds = np.where(np.isfinite(lower), lower, upper)[:, self.escaping]
        lower, upper = lower.copy(), upper.copy()
        lower[:, self.pinned] = upper[:, self.pinned] = 0.0
        ruler = self.slid.ruler(lower, upper)
        return ruler._replace(constant=ruler.constant + np.abs(bounds) @ self.return_gains)


def twin_reach(
    system: System, has_lower: Mask, has_upper: Mask, statement: Statement, variables: Variables, H: Array
) -> TwinReach | None:
    """None unless exact arithmetic confirms the directions. `H` holds the functionals that must not change.

    The system's slots are those of `variables`, then one for each row of `H`.
    """
    slots = len(variables.labels)
    escaping = _escaping_slots(system, has_lower, has_upper)
    if escaping[slots:].any():
        return None
    still = ((has_lower | has_upper) & ~escaping) | ~counted_slots(system)
    directions = _exact_directions(statement, variables, H, still[:slots])
    if directions is None:
        return None
    directions = unit_columns(np.pad(directions, ((0, len(H)), (0, 0))))
    pinned = rank_revealing_qr(directions.T, NEARLY_FLAT)[2]

    inward = directions[escaping] * np.where(has_lower[escaping], 1.0, -1.0)[:, None]
    blend = common_direction(inward.T)
    speeds = inward @ blend
    if not (speeds > 1e3 * EPSILON * (np.abs(inward) @ np.abs(blend))).all():
        return None
    return_gains = 2 * np.outer(1 / speeds, system.weights @ (np.abs(directions) @ np.abs(blend)))
    weights = system.weights.copy()
    weights[:, escaping] += return_gains.T
    has_lower, has_upper = has_lower & ~escaping, has_upper & ~escaping
    has_lower[pinned] = has_upper[pinned] = True
    slid = reach_of(system._replace(weights=weights), has_lower, has_upper)
    return None if slid is None else TwinReach(slid, pinned, escaping, return_gains)


def _escaping_slots(system: System, has_lower: Mask, has_upper: Mask) -> Mask:
    """The one-sided slots that seem able to leave their bounds for ever. Each round frees those it finds."""
    counted = counted_slots(system)
    resolved = column_norms(system.matrix) > UNRESOLVED * system.weights[BLUR]
    signed = unit_columns(system.matrix * resolved) * np.where(has_lower, 1.0, -1.0)
    escaping = np.zeros(len(counted), dtype=bool)
    while True:
        free = counted & (escaping | ~(has_lower | has_upper))
        others = np.flatnonzero(counted & (has_lower != has_upper) & ~escaping)
        elimination = eliminate(signed, free, NEARLY_FLAT)
        rest = elimination.rotation[:, len(elimination.gone) :].T @ signed[:, others]
        found = column_norms(rest) <= NEARLY_FLAT
        if len(others) and not found.any():
            unit = unit_columns(rest)
            shares = nearest_blend(unit)
            found = (shares > NEARLY_FLAT) & (np.linalg.norm(unit @ shares) <= NEARLY_FLAT)
        if not found.any():
            return escaping
        escaping[others[found]] = True


def _exact_directions(statement: Statement, variables: Variables, H: Array, still: Mask) -> Array | None:
    """(slots, directions): the exact null space of K, H and the `still` slots, rounded once."""
    p = statement.K.shape[1]
    held = np.concatenate([variables.labels[still], variables.fixed_labels])
    moving = np.setdiff1d(np.arange(p), held)
    conditions = np.vstack([statement.K, H, statement.rows[held[held >= p] - p]])
    if not len(moving) or not is_affordable(len(conditions), len(moving)):
        return None
    vectors, dependent = null_vectors(from_objects(_restated_exactly(statement, conditions, moving)))
    if not len(dependent):
        return None
    on_rows = from_objects(_restated_exactly(statement, statement.rows, moving)) * from_objects(vectors)
    by_label = np.zeros((len(statement.lower), len(dependent)))
    try:
        by_label[moving] = rounded(from_objects(vectors))
        by_label[p:] = rounded(on_rows)
    except OverflowError:
        return None
    return variables.gains[:, None] * by_label[variables.labels]


def _restated_exactly(statement: Statement, matrix: Array, columns: Indices) -> Any:
    if statement.basis is None:
        return as_objects(exact(matrix[:, columns]))
    return statement.basis.exact_product(matrix)[:, columns]
