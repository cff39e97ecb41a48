"""The solvers that optimise over C, and which side information can therefore cut."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .._engines.dispatch import EngineChoice
from .._engines.ends import Caveats
from .._engines.search import Ball, Limits, Search, search_for
from .._engines.variables import limits_for
from .._model.arrays import Array, Mask
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Guarantee
from .end_notes import end_notes
from .intervals import MISSING_DATA, Intervals
from .reduced_solver import ReducedSolver
from .rejection import goodness_of_fit

CONTRADICTION = "the side information contradicts the constraints"
MISSING_SIDE = "a side value is missing"


@dataclass(frozen=True, eq=False)
class Cuts:
    """Rows a whose limits on a'x come with each draw."""

    rows: Array  # (cuts, p)
    reach: Array  # (cuts,): half the width of the limits, where it is the same in every draw; else NaN

    def placed_at(self, state: Array, limits: Limits) -> Limits:
        """The limits to design for: as given where they hold `state`, else moved onto it. They ignore y."""
        low, high = limits
        at_state = self.rows @ state
        outside = np.fmax(low - at_state, 0.0) - np.fmax(at_state - high, 0.0)
        with np.errstate(invalid="ignore"):
            # A range slides until the state lies as far inside it as it lay outside, or in its middle.
            slide = outside + np.sign(outside) * np.fmin(np.abs(outside), (high - low) / 2)
            low = np.fmin(low - slide, at_state)
            high = np.fmax(high - slide, at_state)
        is_range = np.isnan(self.reach)
        return np.where(is_range, low, at_state - self.reach), np.where(is_range, high, at_state + self.reach)


def some_draws(data: ReducedData, limits: Limits | None, which: Any) -> tuple[ReducedData, Limits | None]:
    """The data and the limits of the chosen draws."""
    return data.select(which), limits_for(limits, which)


class CuttableSolver(ReducedSolver):
    """All that `SideInformation` asks of its base. A method that combines others subclasses this."""

    needs_exact_covariance: ClassVar[bool] = False  # true if, near constraints, less noise is not covered

    def __init__(self, model: LinearModel, alpha: float = 0.05) -> None:
        super().__init__(model, alpha)
        if model.noise.ridge and model.constraints.constrained_elements().any():
            self.guarantee = self.constrained_guarantee()

    def constrained_guarantee(self) -> Guarantee:
        """The guarantee once there are constraints or cuts. A ridge overstates a singular covariance."""
        unproved = self.needs_exact_covariance and self.model.noise.ridge
        return Guarantee.APPROXIMATE if unproved else self.guarantee

    @abstractmethod
    def cut_by(self, cuts: Cuts, alpha: float) -> Self:
        """This method at level `alpha`, on C cut by limits that come with each draw."""

    @abstractmethod
    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Unlabelled ends. A cut solver needs `limits`, and `noise_scale` multiplies each draw's noise."""

    @abstractmethod
    def find_fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The goodness of fit alone."""

    @abstractmethod
    def typical_lengths(self, data: ReducedData, alpha: Array, limits: Limits) -> Array:
        """(draws, k): about how long the interval would be, for noiseless data and a level for each draw."""


class ConstrainedSolver(CuttableSolver):
    """A solver whose ends are verified optima over C."""

    def __init__(self, model: LinearModel, alpha: float, choice: EngineChoice) -> None:
        super().__init__(model, alpha)
        self._choice = choice
        self._cuts: Cuts | None = None

    def cut_by(self, cuts: Cuts, alpha: float) -> Self:
        """This method at level `alpha`, on C cut by limits that come with each draw."""
        if self._cuts is not None and self._cuts.rows is cuts.rows:  # the search depends on the rows alone
            return self._copy_with(alpha=alpha, _cuts=cuts, _search=self._search)
        return self._copy_with(alpha=alpha, _cuts=cuts)

    def find_fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The goodness of fit alone."""
        least = self._search.fit(data, limits)
        return goodness_of_fit(self.model, data, least.s2, least.dof)

    def typical_lengths(self, data: ReducedData, alpha: Array, limits: Limits) -> Array:
        """(draws, k): about how long the interval would be, for noiseless data and a level for each draw."""
        return self._search.ends(data, self._typical_ball(alpha), limits).lengths()

    @abstractmethod
    def _typical_ball(self, alpha: Array) -> Ball:
        """For noiseless data, a ball whose interval is about as long as this method's at these levels."""

    @cached_property
    def _search(self) -> Search:
        return search_for(self.model, self._choice, None if self._cuts is None else self._cuts.rows)

    @staticmethod
    def _missing(data: ReducedData, limits: Limits | None) -> dict[str, Mask]:
        missing: dict[str, Mask] = {MISSING_DATA: np.isnan(data.outside)}
        if limits is not None:
            missing[MISSING_SIDE] = (np.isnan(limits[0]) | np.isnan(limits[1])).any(axis=1)
        return missing

    def _notes(self, caveats: Caveats) -> tuple[str, ...]:
        return end_notes(self.model, self._search.prepared.scale, caveats)
