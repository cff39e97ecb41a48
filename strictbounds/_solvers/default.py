"""The default method, which always has a proof."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._engines.search import Limits
from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee
from .constrained import ConstrainedSolver, Cuts, CuttableSolver, some_draws
from .intervals import Intervals
from .prior_optimized import PriorOptimized
from .strict_bounds import Conditional

REPLACED = "Where the affine ends crossed, the interval is the conditional one."


class Default(CuttableSolver):
    """`PriorOptimized` when there is a reference state, else `Conditional`.

    `Conditional` also stands in for affine ends that cross. A rejected interval widens with the noise scale.
    """

    guarantee = Guarantee.FINITE_SAMPLE

    def __init__(
        self, model: LinearModel, reference: Any = None, alpha: float = 0.05, engine: str = "auto"
    ) -> None:
        super().__init__(model, alpha)
        self._main: ConstrainedSolver
        if reference is None:
            self._main = Conditional(model, alpha, engine)
        else:
            self._main = PriorOptimized(model, reference, alpha, engine)
        self._cuts: Cuts | None = None
        self.method = self._main.method

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Self:
        """With the problem's reference state, if it has one."""
        return cls(problem.model, problem.reference, alpha, engine)

    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Crossed ends cover nothing, so whatever replaces them can only add coverage."""
        found = self._main.find_ends(data, limits, noise_scale)
        if found.crossed is None:
            return found
        draws = found.crossed.any(axis=1)
        scale = None if noise_scale is None else noise_scale[draws]
        instead = self._conditional.find_ends(*some_draws(data, limits, draws), scale)
        lower, upper = found.lower.copy(), found.upper.copy()
        lower[found.crossed] = instead.lower[found.crossed[draws]]
        upper[found.crossed] = instead.upper[found.crossed[draws]]
        fallbacks = found.fallbacks + instead.fallbacks
        notes = (*found.notes, REPLACED)
        return replace(found, lower=lower, upper=upper, crossed=None, fallbacks=fallbacks, notes=notes)

    def widened_ends(self, data: ReducedData, side: Any, noise_scale: Array) -> tuple[Array, Array]:
        """The ends for noise that is `noise_scale` times as large; NaN where that is not above 1."""
        draws = noise_scale > 1
        found = self.find_ends(*some_draws(data, side, draws), noise_scale[draws])
        lower, upper = np.full((2, len(draws), len(self.model.H)), np.nan)
        lower[draws] = found.lower
        upper[draws] = found.upper
        return lower, upper

    def cut_by(self, cuts: Cuts, alpha: float) -> Self:
        """This method at level `alpha`, on C cut by limits that come with each draw."""
        return self._copy_with(alpha=alpha, _cuts=cuts, _main=self._main.cut_by(cuts, alpha))

    def find_fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The goodness of fit alone."""
        return self._main.find_fit(data, limits)

    def typical_lengths(self, data: ReducedData, alpha: Array, limits: Limits) -> Array:
        """Those of the main method."""
        return self._main.typical_lengths(data, alpha, limits)

    @cached_property
    def _conditional(self) -> Conditional:
        solver = Conditional(self.model, self.alpha)
        return solver if self._cuts is None else solver.cut_by(self._cuts, self.alpha)
