"""The states that attain an interval's ends. An absurd one points to a bound that is missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, Indices
from .._model.linear_model import LinearModel
from .._solvers.planning import end_states, lengths_within, planning_state, single_functional
from .._support.table import Table, Tabular, format_number
from .ranking import PRINTED_ROWS, length_heading
from .subsets import each_left_out
from .yardstick import PLAUSIBLE, Yardstick, yardstick_for

ABSURD = 10.0  # yardsticks from the reference
NOTICEABLE = 1e-6  # a relative change in length


@dataclass(frozen=True, eq=False, repr=False)
class ExtremeStates(Tabular):
    """The two states that the ends rest on, and their absurd elements, the one most worth bounding first.

    Attributes
    ----------
    lower, upper : (p,) arrays
        NaN for an end that is not finite.
    absurd : tuple of str
    indices, lengths : (absurd,) arrays
        Their positions, and the expected length with a plausible bound on that element alone.
    length, baseline : float
        The length with all those bounds, and with none.
    """

    lower: Array
    upper: Array
    absurd: tuple[str, ...]
    indices: Indices
    lengths: Array
    length: float
    baseline: float
    reference: Array
    yardstick: Yardstick
    model: LinearModel

    def table(self) -> Table:
        """The absurd elements that matter most."""
        values = np.column_stack([self.reference, self.lower, self.upper])[self.indices]
        rows = [
            [name, *(format_number(value, 4) for value in (*row, length))]
            for name, row, length in zip(self.absurd, values, self.lengths, strict=True)
        ]
        header = [
            "element",
            "reference",
            "lower end",
            "upper end",
            f"{length_heading(self.model)} if bounded",
        ]
        return Table(
            "Absurd values in the states that the ends rest on", header, rows[:PRINTED_ROWS], self._notes()
        )

    def _notes(self) -> list[str]:
        unit = "prior σ" if self.yardstick.is_prior else "times its own size"
        far = f"more than {ABSURD:g} {unit} from the reference"
        if np.isnan(self.lower).all() and np.isnan(self.upper).all():
            return ["Neither end is attained by a state."]
        if not self.absurd:
            return [f"No end rests on an element that is {far}."]
        notes = [
            f"Each is {far}, and nothing rules that out. "
            f"Knowing them all {self.yardstick.describe(PLAUSIBLE)} takes the length "
            f"from {format_number(self.baseline, 4)} to {format_number(self.length, 4)}."
        ]
        if len(self.absurd) > PRINTED_ROWS:
            notes.append(f"The first {PRINTED_ROWS} of {len(self.absurd)}.")
        return notes


def extreme_states(
    model: LinearModel, reference: Any, alpha: float = 0.05, *, prior_cov: Any = None, functional: Any = None
) -> ExtremeStates:
    """Find the states that the ends rest on when the truth is `reference`, and their absurd elements.

    The data cannot tell these states from the reference. An element is absurd if it lies more than 10 prior
    standard deviations away, and a bound on it would shorten the interval. Without `prior_cov`, its size in
    the reference stands in for the standard deviation, and an element that is zero there is not judged.
    """
    model = single_functional(model, functional)
    state = planning_state(model, reference)
    yardstick = yardstick_for(model, state, prior_cov)
    lower, upper = end_states(model, state, alpha)
    departure = np.fmax(np.abs(lower - state), np.abs(upper - state))
    far = (departure > ABSURD * yardstick.sizes) & (yardstick.sizes > 0)

    def lengths(bounded: Any) -> Array:
        return lengths_within(model, state, alpha, np.where(bounded, PLAUSIBLE * yardstick.sizes, np.inf))

    baseline, with_all = lengths([np.zeros_like(far), far])
    alone = lengths(np.eye(model.p, dtype=bool)[far])
    with_the_others = lengths(each_left_out(far))
    # An element that neither y nor h depends on may take any value, and that means nothing.
    matters = (alone < (1 - NOTICEABLE) * baseline) | (with_all < (1 - NOTICEABLE) * with_the_others)
    if not matters.any() and with_all < (1 - NOTICEABLE) * baseline:  # they stand in for each other
        matters[:] = True
    order = np.argsort(alone[matters], kind="stable")
    indices = np.flatnonzero(far)[matters][order]
    return ExtremeStates(
        lower=lower,
        upper=upper,
        absurd=tuple(map(model.states.label, indices.tolist())),
        indices=indices,
        lengths=alone[matters][order],
        length=float(lengths([np.isin(np.arange(model.p), indices)])[0]),
        baseline=float(baseline),
        reference=state,
        yardstick=yardstick,
        model=model,
    )
