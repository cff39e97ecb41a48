"""Version 3: narrowing C with information from other sources."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._engines.search import Limits
from .._model.arrays import Array, as_level, as_vector, frozen, require_finite
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._support.errors import InputError
from .adaptive import Adaptive
from .budgets import split_budget
from .constrained import Cuts, CuttableSolver
from .intervals import Intervals
from .noiseless import noiseless_data, spread_of_states, within_constraints
from .quantiles import normal_quantile
from .reduced_solver import ReducedSolver
from .side_items import Range, SideItem, as_side_items, as_side_table

NEVER = 1e-9  # the chance that a measurement misses its limits in the goodness-of-fit test


class SideInformation(ReducedSolver):
    """The base solver at level γ, on C cut by side ranges that fail with chances α_i, where γ + Σα_i <= α.

    It has the base solver's guarantee, if the side information is independent of y and as good as stated.

    In ``solve(y, side)``, `side` is an array of shape (columns,) or (draws, columns), with one column for
    each item and two for a range. It may also be a list with one entry for each item, or a mapping from
    targets to entries. A draw whose side values contradict C is empty; one with a missing value fails.

    Parameters
    ----------
    model : LinearModel
    items : list of Measurement, Exact or Range
    alpha : float
    reference : (p,) array, optional
        A guess at the state that does not depend on y.
    base : solver class, optional
        By default `Adaptive`, the method of `interval`. `PriorOptimized`, `Conditional`, `OneAtATime` and
        `Simultaneous` work too, and `functools.partial` sets a base's options.
    gamma : float, optional
        The inner level. This and the measurements' alphas, where not set, are chosen to minimise the length
        for noiseless data at the reference, or at a spread of states if there is none.

    Attributes
    ----------
    gamma : float
    budgets : (items,) array
        Each α_i.
    """

    def __init__(
        self,
        model: LinearModel,
        items: Sequence[SideItem] | SideItem,
        alpha: float = 0.05,
        reference: Any = None,
        base: Callable[..., CuttableSolver] | None = None,
        gamma: float | None = None,
    ) -> None:
        super().__init__(model, alpha)
        self.items = as_side_items(items, model.states)
        self.reference = (
            None if reference is None else frozen(as_vector(reference, "reference", model.p, model.names))
        )
        self._rows = np.array([model.states.weights(item.target, "target") for item in self.items])
        self._is_range = np.array([isinstance(item, Range) for item in self.items])
        self._std = np.array([float(item.std) for item in self.items])
        planner = self._make_base(base).cut_by(Cuts(self._rows, np.full(len(self._rows), np.nan)), self.alpha)
        inner = None if gamma is None else as_level(gamma, "gamma")
        given = [item.alpha for item in self.items]
        self.gamma, self.budgets = split_budget(self.alpha, inner, given, partial(self._score, planner))
        frozen(self.budgets)
        reach = np.where(self._is_range, np.nan, self._reach(self.budgets))
        self._base = planner.cut_by(Cuts(self._rows, reach), self.gamma)
        self.method = f"side-information ({self._base.method})"
        self.guarantee = self._base.constrained_guarantee()

    def simulate_side(self, x: Any, draws: int, rng: Any = None) -> Array:
        """(draws, columns): synthetic side values when the true state is `x`, (p,) or (draws, p).

        A range needs its `half_width`. If it always holds it is centred on the truth; otherwise its centre
        has the Gaussian error that makes it miss with chance `alpha`.
        """
        truth = self.model.as_states(x) @ self._rows.T
        errors = np.random.default_rng(rng).standard_normal((draws, len(self.items)))
        columns = []
        for i, item in enumerate(self.items):
            if not isinstance(item, Range):
                columns.append(truth[..., i] + item.std * errors[:, i])
            elif item.half_width is None:
                raise InputError(f"items[{i}]: a Range needs a half_width to be simulated")
            else:
                centre = truth[..., i] + item.half_width / normal_quantile(item.alpha) * errors[:, i]
                columns += [centre - item.half_width, centre + item.half_width]
        return np.column_stack(columns)

    def find_ends(self, data: ReducedData, table: Any = None, /) -> Intervals:
        """The base's ends, within the limits that a checked table of side values gives."""
        found = self._base.find_ends(data, self._limits(table, self._reach(self.budgets)))
        return replace(found, fit=partial(self._fit, data, table.copy()))

    def widened_ends(self, data: ReducedData, side: Any, noise_scale: Array) -> tuple[Array, Array] | None:
        """Those of the base, for a checked table of side values."""
        return self._base.widened_ends(data, self._limits(side, self._reach(self.budgets)), noise_scale)

    def _checked_side(self, side: Any, batch: tuple[int, ...]) -> Array:
        table = as_side_table(side, self.items, batch[0] if batch else 1)
        if not batch:
            require_finite(table[0], "side", allow_infinite=True)
        return table

    def _fit(self, data: ReducedData, table: Array) -> GoodnessOfFit:
        """A budgeted range may miss though nothing is wrong, so the fit uses limits that all but never do."""
        reach = np.where(self._is_range & (self.budgets > 0), np.inf, self._reach(np.full(1, NEVER)))
        return self._base.find_fit(data, self._limits(table, reach))

    def _limits(self, table: Array, reach: Array) -> Limits:
        last = np.cumsum([item.columns for item in self.items]) - 1
        low, high = table[:, last - self._is_range], table[:, last]
        unusable = (low == np.inf) | (high == -np.inf)
        return np.where(unusable, np.nan, low) - reach, np.where(unusable, np.nan, high) + reach

    def _reach(self, budgets: Array) -> Array:
        """z·std for each measurement, and zero for the other items."""
        return normal_quantile(np.where(self._std > 0, budgets, 1.0)) * self._std

    def _make_base(self, base: Callable[..., CuttableSolver] | None) -> CuttableSolver:
        if base is None:
            return Adaptive(self.model, self.reference, self.alpha)
        if not hasattr(getattr(base, "func", base), "cut_by") or not callable(base):
            raise InputError(
                "base must be one of the classes Adaptive, PriorOptimized, Conditional, OneAtATime and "
                f"Simultaneous, got {base!r}"
            )
        takes_reference = "reference" in inspect.signature(base).parameters
        needs = {"reference": self.reference} if takes_reference else {}
        return base(self.model, alpha=self.alpha, **needs)

    def _score(self, planner: CuttableSolver, candidates: Array) -> Array:
        """The mean log length for each row (γ, α_1, ...), on noiseless data and error-free side values."""
        model = self.model
        states = (
            spread_of_states(model)
            if self.reference is None
            else within_constraints(model, self.reference)[None]
        )
        levels = np.tile(candidates, (len(states), 1))
        planned = [getattr(item, "half_width", 0.0) for item in self.items]
        reach = self._reach(levels[:, 1:]) + [np.inf if width is None else width for width in planned]
        centres = np.repeat(states @ self._rows.T, len(candidates), axis=0)
        limits: Limits = centres - reach, centres + reach
        lengths = planner.typical_lengths(
            noiseless_data(model, states, len(candidates)), levels[:, 0], limits
        )
        by_candidate = (
            lengths.reshape(len(states), len(candidates), -1).swapaxes(0, 1).reshape(len(candidates), -1)
        )
        informative = (np.isfinite(by_candidate) & (by_candidate > 0)).all(axis=0)
        return np.log(by_candidate[:, informative]).sum(axis=1)
