"""The base of the built-in solvers, which see y only through its sufficient statistics."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.results import IntervalResult
from .._support.errors import InputError
from .base import Solver
from .intervals import Intervals, labelled
from .rejection import judged, warn_of_misfit


class ReducedSolver(Solver):
    """It checks, reduces and labels, so that a method supplies only `find_ends`."""

    _defers_fit: ClassVar[bool] = False  # true if the fit costs far more than the ends

    def solve(
        self, y: Any, side: Any = None, *, certificates: bool = False, check_fit: bool = False
    ) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). In a batch, a row with a missing value fails alone.

        Parameters
        ----------
        side : optional
            The side values, for `SideInformation`.
        certificates : bool
            For `Simultaneous` and `OneAtATime`: also return each end's extreme state and its proof.
        check_fit : bool
            Test the fit at once, and give the status "rejected" where the data reject the model.
        """
        checked = self.model.as_data(y)
        batch = checked.shape[:-1]
        side = self._checked_side(side, batch)
        if batch and not (certificates or check_fit) and (found := self._without_reducing(checked)):
            return labelled(self, found, batch, None)
        data = self.model.compression.reduce(checked)
        found = self._certified(checked, data) if certificates else self.find_ends(data, side)
        fit = found.fit
        if callable(fit) and (check_fit or not self._defers_fit):
            fit = fit()
        result = labelled(self, found, batch, fit)
        if check_fit:
            result = judged(result, result.fit, partial(self.widened_ends, data, side))
        if not callable(fit):
            warn_of_misfit(result.fit.verdict())
        return result

    def solve_reduced(self, data: ReducedData, side: Any = None) -> IntervalResult:
        """Intervals for a batch of sufficient statistics, as coverage studies draw them. It never warns."""
        batch = data.outside.shape
        found = self.find_ends(data, self._checked_side(side, batch))
        return labelled(self, found, batch, found.fit)

    @abstractmethod
    def find_ends(self, data: ReducedData, side: Any = None, /) -> Intervals:
        """The method itself: unlabelled ends for a batch, given its checked side values if it takes any."""

    def _checked_side(self, side: Any, batch: tuple[int, ...]) -> Any:
        if side is not None:
            raise InputError(
                f"side: {self.method} takes no side values; use SideInformation for those, "
                "and give certificates and check_fit by name"
            )
        return None

    def _certified(self, y: Array, data: ReducedData) -> Intervals:
        raise InputError(f"certificates: {self.method} has none; use OneAtATime or Simultaneous")

    def _without_reducing(self, y: Array) -> Intervals | None:
        """The ends for a batch, if there is a way to them that is quicker than reducing it."""
        return None
