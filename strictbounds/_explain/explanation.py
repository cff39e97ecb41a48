"""All the explanations of one interval, together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .._model.results import IntervalResult
from .._solvers.noiseless import noiseless_data
from .._solvers.planning import best_fitting_state, planning_state, pratt_bound, single_functional
from .._solvers.route import interval
from .._solvers.strict_bounds import OneAtATime
from .._support.errors import InputError
from .._support.table import Table, format_number
from .extremes import ExtremeStates, extreme_states
from .facts import FactsNeeded, facts_needed
from .ranking import ElementRanking, HoldingConstraints, holding_constraints, length_heading, rank_elements
from .sweeps import Sweep, sweep_measurement, sweep_range

SWEPT_SHARES = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1.0])  # of how far the data let the element move


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `explain` found. It prints as a series of tables."""

    result: IntervalResult | None
    bound: float
    ranking: ElementRanking
    holding: HoldingConstraints
    ranges: Sweep
    measurements: Sweep
    where: str
    extremes: ExtremeStates | None = None
    needed: FactsNeeded | None = None

    def tables(self) -> list[Table]:
        """The interval, the room for improvement, and then each part that was found."""
        length = self.ranking.baseline
        rows = [["prior-optimized for this state", format_number(length, 4)]]
        rows += [["Pratt's bound for any method", format_number(self.bound, 4)]]
        notes = []
        if 0 < length < np.inf:
            notes = [f"No valid interval can be more than {1 - self.bound / length:.0%} shorter here."]
        room = Table(
            f"Expected length if the truth is {self.where}",
            ["", length_heading(self.ranking.model)],
            rows,
            notes,
        )
        first = [] if self.result is None else [self.result.table()]
        parts = [self.ranking, self.holding, self.extremes, self.ranges, self.measurements, self.needed]
        return [*first, room, *(part.table() for part in parts if part is not None)]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables())


def explain(
    model: LinearModel,
    y: Any = None,
    alpha: float = 0.05,
    reference: Any = None,
    *,
    functional: Any = None,
    sweep: Any = None,
    values: Any = None,
    prior_cov: Any = None,
    target: float | None = None,
    facts: Mapping[Any, float] | None = None,
) -> Explanation:
    """Explain the default interval's length, and show what would shorten it.

    Parameters
    ----------
    model : LinearModel
    y : (n,) array, optional
        Of a batch, the first row is used.
    alpha : float
    reference : (p,) array, optional
        The state at which lengths are planned. Without one, it is the state that best fits `y`.
    functional : int or str, optional
    sweep : int or str, optional
        The element or pattern whose bound and side measurement are swept. By default, the top-ranked one.
    values : array, optional
        The half-widths and standard deviations. By default, fractions of how far the element can move.
    prior_cov : (p, p) array, optional
        It says which values are absurd, and which bounds are believable.
    target, facts : optional
        A length to reach, and the facts to choose from, as for `facts_needed`.
    """
    if facts is not None and target is None:
        raise InputError("facts are chosen to reach a length; give it with --target (target= in Python)")
    model = single_functional(model, functional)
    data = None if y is None else model.as_data(np.atleast_2d(model.as_data(y))[0])
    if reference is not None:
        state, where = planning_state(model, reference), "the reference state"
    elif data is not None:
        state, where = best_fitting_state(model, data), "the state that best fits y"
    else:
        raise InputError("an explanation needs y or a reference state (a file's prior_mean)")
    needed = None
    if target is not None:
        needed = facts_needed(model, state, target, alpha, prior_cov=prior_cov, facts=facts)
    # A best fit may be absurd itself, so only a reference can show what is.
    extremes = None if reference is None else extreme_states(model, state, alpha, prior_cov=prior_cov)
    ranking = rank_elements(model, state, alpha)
    element = int(ranking.indices[0]) if sweep is None else sweep
    spreads = _spreads(model, state, element, alpha) if values is None else values
    return Explanation(
        None if data is None else interval(model, data, alpha, reference),
        float(pratt_bound(model, state, alpha)),
        ranking,
        holding_constraints(model, data if reference is None else None, alpha, reference=reference),
        sweep_range(model, state, element, spreads, alpha),
        sweep_measurement(model, state, element, spreads, alpha),
        where,
        extremes,
        needed,
    )


def _spreads(model: LinearModel, state: Array, element: Any, alpha: float) -> Array:
    """Round numbers up to about the half-length of the element's own interval; for a pattern, the median."""
    rows = model.states.rows(element, "sweep")
    own = model.replace(h=rows)
    reach = np.median(OneAtATime(own, alpha).solve_reduced(noiseless_data(own, state)).length) / 2
    if not 0 < reach < np.inf:
        reach = np.median(np.abs(rows @ state)) or 1.0
    return np.array([float(f"{value:.1g}") for value in SWEPT_SHARES * reach])
