"""The contract that every solver keeps, built in or a user's own."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from .._model.arrays import Array, as_level
from .._model.compression import ReducedData
from .._model.immutable import Immutable
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee, IntervalResult
from .._support.errors import InputError
from .intervals import Intervals, labelled
from .stated_ends import NO_ENDS, StatedEnds


class Solver(Immutable):
    """A statistical method bound to a model and a level. Build it once, then solve for any data.

    A subclass needs only `solve`, and then works in studies, in `files.solve` and in plots. A solver cannot
    be changed: set attributes in ``__init__``, or with `functools.cached_property`.

    Attributes
    ----------
    method : str
        Its name in results. By default, the name of the class.
    guarantee : Guarantee
        By default "unstated". "finite-sample" becomes "approximate" if the model is approximate.
    needs_channels : bool
        True unless `solve_reduced` is defined with `solve` or after it. If it is false, studies and stacks
        call `solve_reduced`, and studies do so from several threads.
    """

    method: str = ""
    _named: ClassVar[bool] = False  # whether this class or one of its bases has set `method`
    guarantee: Guarantee = Guarantee.UNSTATED
    needs_channels: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._named = cls._named or "method" in vars(cls)
        if not cls._named:
            cls.method = cls.__name__
        # An inherited `solve_reduced` would bypass what a newer `solve` adds.
        newest = next(vars(c) for c in cls.__mro__ if vars(c).keys() & {"solve", "solve_reduced"})
        cls.needs_channels = "solve_reduced" not in newest

    def __init__(self, model: LinearModel, alpha: float = 0.05) -> None:
        if not isinstance(model, LinearModel):
            raise InputError(f"model must be a strictbounds.LinearModel, got {type(model).__name__}")
        self.model = model
        self.alpha = as_level(alpha)
        if model.approximate and self.guarantee == Guarantee.FINITE_SAMPLE:
            self.guarantee = Guarantee.APPROXIMATE

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Self:
        """The solver for a file's problem. Override this to use the problem's prior, or the engine."""
        return cls(problem.model, alpha=alpha)

    @abstractmethod
    def solve(
        self, y: Any, side: Any = None, *, certificates: bool = False, check_fit: bool = False
    ) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). A subclass may leave out every parameter but `y`."""

    def solve_reduced(self, data: ReducedData, side: Any = None) -> IntervalResult:
        """Intervals for a batch of sufficient statistics, as coverage studies draw them. It never warns."""
        raise InputError(f"{self.method} needs y itself, and not its sufficient statistics: call solve")

    def result(self, lower: Any, upper: Any, estimate: Any = None) -> IntervalResult:
        """Label ends of the shape ``y.shape[:-1] + h.shape[:-1]``. NaN or crossed ends count as failed."""
        batch = np.shape(lower)[: np.ndim(lower) - self.model.h.ndim + 1]
        ends = StatedEnds.checked(lower, upper, estimate, int(np.prod(batch)), len(self.model.H))
        failed = {NO_ENDS: np.isnan(ends.lower).any(axis=1)}
        found = Intervals(ends.lower, ends.upper, None, failed=failed, estimate=ends.estimate)
        return labelled(self, found, batch, None)

    def widened_ends(self, data: ReducedData, side: Any, noise_scale: Array) -> tuple[Array, Array] | None:
        """Ends (draws, k) for noise that is `noise_scale` (draws,) times as large, if the method has them.

        A rejected interval widens to these. Draws whose scale is not above 1 are ignored.
        """
        return None

    def exact_performance(self, states: Array) -> tuple[Array, Array] | None:
        """The coverage and the bias at each of `states`, (rows, p), if a formula gives them."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r}, alpha={self.alpha:g})"
