"""Length against the tightness of a bound or of a side measurement."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, as_floats, as_level, require_finite
from .._model.linear_model import LinearModel
from .._solvers.planning import expected_lengths, planning_state, single_functional
from .._solvers.prior_optimized import PriorOptimized
from .._solvers.quantiles import normal_quantile
from .._solvers.side_information import SideInformation
from .._solvers.side_items import Measurement
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_level, format_number
from .ranking import length_heading


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Tabular):
    """Expected lengths of the guaranteed interval, before clipping, when the truth is the reference.

    Attributes
    ----------
    target : str
    parameter : str
        What `values` are: "half-width", "standard deviation" or "side alpha".
    values, lengths, side_alphas : (cases,) arrays
        `side_alphas` is the part of α spent on the side information; γ is the rest.
    baseline : float
        The length without the side information.
    """

    target: str
    parameter: str
    values: Array
    lengths: Array
    side_alphas: Array
    baseline: float
    alpha: float
    model: LinearModel

    def table(self) -> Table:
        """One row for each case."""
        cases = zip(self.values, self.side_alphas, self.lengths, strict=True)
        rows = [
            [format_number(value, 4), format_number(spent, 2), format_number(length, 4)]
            for value, spent, length in cases
        ]
        title = f"Expected {format_level(self.alpha)} length against the {self.parameter} for {self.target}"
        note = f"Without it the length is {format_number(self.baseline, 4)}."
        return Table(title, [self.parameter, "alpha spent", length_heading(self.model)], rows, [note])


def sweep_range(
    model: LinearModel,
    reference: Any,
    target: Any,
    half_widths: Any,
    alpha: float = 0.05,
    *,
    functional: Any = None,
) -> Sweep:
    """Length when a'x is certain to lie within each of `half_widths` of its value at `reference`.

    `target` is a state element, a mapping of elements to weights, or the vector a. A pattern such as
    ``"co2_*"`` bounds each element that it matches.
    """
    widths = _as_cases(half_widths, "half_widths")
    return _sweep(
        model, functional, reference, target, "half-width", widths, widths[:, None], 0 * widths, alpha
    )


def sweep_measurement(
    model: LinearModel, reference: Any, target: Any, stds: Any, alpha: float = 0.05, *, functional: Any = None
) -> Sweep:
    """Length with a Gaussian measurement of each standard deviation in `stds`, at the best split of α."""
    spreads = _as_cases(stds, "stds")
    single = single_functional(model, functional)
    budgets = np.array(
        [
            SideInformation(single, Measurement(target, std), alpha, reference, PriorOptimized).budgets
            for std in spreads
        ]
    )
    reach = normal_quantile(budgets) * spreads[:, None]
    spent = budgets.sum(axis=1)
    return _sweep(single, None, reference, target, "standard deviation", spreads, reach, spent, alpha)


def sweep_budget(
    model: LinearModel,
    reference: Any,
    measurement: Measurement,
    side_alphas: Any,
    alpha: float = 0.05,
    *,
    functional: Any = None,
) -> Sweep:
    """Length when each of `side_alphas` is spent on `measurement`, and the rest on the inner interval.

    The elements that a pattern matches share it equally.
    """
    spent = _as_cases(side_alphas, "side_alphas")
    if not ((spent > 0) & (spent < as_level(alpha))).all():
        raise InputError(f"side_alphas must lie strictly between 0 and alpha = {alpha:g}")
    count = len(model.states.each(measurement.target, "target"))
    reach = normal_quantile(spent[:, None] / count) * measurement.std
    return _sweep(model, functional, reference, measurement.target, "side alpha", spent, reach, spent, alpha)


def _as_cases(values: Any, name: str) -> Array:
    cases = require_finite(as_floats(values, name), name).ravel()
    if not len(cases) or (cases < 0).any():
        raise InputError(f"{name} must hold one or more numbers, none of them negative")
    return cases


def _sweep(
    model: LinearModel,
    functional: Any,
    reference: Any,
    target: Any,
    parameter: str,
    values: Array,
    reach: Array,
    spent: Array,
    alpha: float,
) -> Sweep:
    """`reach` has a row for each case. A last case, with no side information, gives the baseline."""
    model = single_functional(model, functional)
    rows = model.states.rows(target, "target")
    inner = as_level(alpha) - np.append(spent, 0.0)
    reaches = np.full((len(values) + 1, len(rows)), np.inf)
    reaches[:-1] = reach
    lengths = expected_lengths(model, planning_state(model, reference), inner, rows, reaches)
    name = _name_of(model, target, rows)
    return Sweep(name, parameter, values, lengths[:-1], spent, float(lengths[-1]), alpha, model)


def _name_of(model: LinearModel, target: Any, rows: Array) -> str:
    if len(rows) > 1:
        return f"each of {target}"
    used = np.flatnonzero(rows[0]).tolist()
    return model.states.label(used[0]) if len(used) == 1 else "a'x"
