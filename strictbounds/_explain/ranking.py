"""Why an interval is as wide as it is: which unknowns cost most, and which constraints hold its ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, as_vector
from .._model.intersection import Intersection
from .._model.linear_model import LinearModel
from .._model.results import Certificate
from .._solvers.planning import expected_lengths, planning_state, single_functional
from .._solvers.strict_bounds import OneAtATime
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_level, format_number

PRINTED_ROWS = 10
NEGLIGIBLE = 1e-9  # a multiplier, beside the largest in noise units
NEGLIGIBLE_CURVE = 1e-6  # a curved set's, beside the length; it comes from a cone solver


def length_heading(model: LinearModel) -> str:
    """The heading of a column of lengths."""
    return f"length ({model.units})" if model.units else "length"


@dataclass(frozen=True, eq=False, repr=False)
class ElementRanking(Tabular):
    """The expected length with each state element known exactly, shortest first.

    Attributes
    ----------
    names : tuple of str
    indices : (elements,) array
        Positions in the state.
    lengths : (elements,) array
    baseline : float
        The length with nothing known.
    """

    names: tuple[str, ...]
    indices: Any
    lengths: Array
    baseline: float
    alpha: float
    model: LinearModel

    def table(self) -> Table:
        """The elements that matter most."""
        with np.errstate(invalid="ignore"):
            savings = np.where(self.lengths == self.baseline, 0.0, 1 - self.lengths / self.baseline)
        rows = [["(nothing)", format_number(self.baseline, 4), ""]]
        for name, length, saving in list(zip(self.names, self.lengths, savings, strict=True))[:PRINTED_ROWS]:
            rows.append([name, format_number(length, 4), f"{max(saving, 0):.1%}"])
        title = f"Expected {format_level(self.alpha)} length if one element were known exactly"
        notes = [f"The first {PRINTED_ROWS} of {len(self.names)}."] if len(self.names) > PRINTED_ROWS else []
        return Table(title, ["known", length_heading(self.model), "shorter by"], rows, notes)


def rank_elements(
    model: LinearModel, reference: Any, alpha: float = 0.05, *, functional: Any = None, elements: Any = None
) -> ElementRanking:
    """Rank state elements by how much knowing each would shorten the guaranteed interval.

    Lengths are the expected ones of `PriorOptimized`, before clipping, when the truth is `reference`.

    Parameters
    ----------
    functional : int or str, optional
        Which one, if the model has several.
    elements : optional
        Positions, names or a pattern. By default, all.
    """
    model = single_functional(model, functional)
    state, chosen = planning_state(model, reference), np.array(model.states.select(elements, "elements"))
    # Each case frees every cut but one, and the last case frees them all.
    reach = np.where(np.eye(len(chosen) + 1, len(chosen)), 0.0, np.inf)
    lengths = expected_lengths(model, state, alpha, np.eye(model.p)[chosen], reach)
    order = np.argsort(lengths[:-1], kind="stable")
    names = tuple(map(model.states.label, chosen[order].tolist()))
    return ElementRanking(names, chosen[order], lengths[order], float(lengths[-1]), alpha, model)


@dataclass(frozen=True, eq=False, repr=False)
class HoldingConstraints(Tabular):
    """The constraints that hold each end, with their multipliers.

    A multiplier is how far the end moves outward for each unit that the constraint is relaxed.
    `lower` and `upper` map a constraint's text to it, strongest in noise units first. Curved sets come before
    those, and their unit is their own size: if one grows by 1%, the end moves by 1% of its multiplier.
    """

    lower: dict[str, float]
    upper: dict[str, float]
    notes: tuple[str, ...]

    def table(self) -> Table:
        """The strongest constraints at each end."""
        rows, notes = [], list(self.notes)
        for end, holding in (("lower", self.lower), ("upper", self.upper)):
            rows += [[end, text, format_number(value, 4)] for text, value in holding.items()][:PRINTED_ROWS]
            if not holding:
                notes.append(f"No constraint holds the {end} end.")
            elif len(holding) > PRINTED_ROWS:
                notes.append(f"{len(holding) - PRINTED_ROWS} more hold the {end} end.")
        if rows:
            notes.append(
                "A multiplier is how far the end moves for each unit that its constraint is relaxed."
            )
        return Table(
            "Constraints that hold each end, strongest beside the noise first",
            ["end", "constraint", "multiplier"],
            rows,
            notes,
        )


def holding_constraints(
    model: LinearModel, y: Any = None, alpha: float = 0.05, *, reference: Any = None, functional: Any = None
) -> HoldingConstraints:
    """List the constraints that hold each end.

    With `reference`, these are the constraints that `PriorOptimized` leans on for every y.
    With `y`, they are those of its version-2 interval.
    """
    if (y is None) == (reference is None):
        raise InputError("give exactly one of y and reference")
    model = single_functional(model, functional)
    if y is None:
        y = model.predict(as_vector(reference, "reference", model.p, model.names))
    result = OneAtATime(model, alpha).solve(
        as_vector(y, "y", model.n, model.channel_labels), certificates=True
    )
    allowed = model.constraints
    texts = allowed.describe(model.states)
    norms = np.linalg.norm(model.compression.R, axis=0)
    row_size = np.abs(allowed.normals(1 / np.where(norms > 0, norms, 1.0))).max(axis=1)
    size = result.length if np.isfinite(result.length) else 0.0

    def holding(certificate: Certificate | None) -> dict[str, float]:
        assert certificate is not None
        c = certificate.c
        found = {}
        if isinstance(allowed, Intersection) and certificate.tilt is not None:
            c, of_sizes = allowed.split_multipliers(c, certificate.tilt)
            for part, multiplier in zip(allowed.curved, of_sizes.tolist(), strict=True):
                if multiplier > NEGLIGIBLE_CURVE * size:
                    found[f"{part.statement(model.states)}, as a factor"] = multiplier
        strength = np.nan_to_num(c) * row_size
        strong = np.flatnonzero(strength > NEGLIGIBLE * strength.max(initial=size))
        return found | {texts[i]: float(c[i]) for i in strong[np.argsort(-strength[strong])]}

    notes = (*result.notes, *result.reasons.values())
    return HoldingConstraints(holding(result.lower_certificate), holding(result.upper_certificate), notes)
