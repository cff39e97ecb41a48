"""Intervals that are the least and greatest h'x over the states in C that fit the data."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._engines.certificates import certificates as restated
from .._engines.dispatch import EngineChoice
from .._engines.search import Ball, Ends, Limits
from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Guarantee, IntervalResult
from .._support.errors import InputError
from .base import Intervals
from .constrained import CONTRADICTION, ConstrainedSolver
from .quantiles import chi2_quantile, normal_quantile

NO_FIT = "s² exceeds the squared radius, so no allowed state fits the data at this level"


class StrictBounds(ConstrainedSolver):
    """Ends that are optima over C within a ball around the data."""

    def __init__(
        self,
        model: LinearModel,
        alpha: float = 0.05,
        engine: str = "auto",
        *,
        backend: str = "clarabel",
        fit_backend: str | None = None,
    ) -> None:
        super().__init__(model, alpha, EngineChoice(engine, backend, fit_backend))

    def solve(self, y: Any, certificates: bool = False) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). In a batch, a row with a missing value fails alone.

        With `certificates`, the result also holds each end's extreme state and its proof.
        """
        checked = self.model.as_data(y)
        data = self._reduce(checked)
        ends = self._search.ends(data, self._ball, keep=certificates)
        found = self._labelled(ends, data, None)
        if certificates:
            proofs = restated(self.model, self._search.prepared, np.atleast_2d(checked), data, ends)
            found = replace(found, certificates=proofs)
        return self._checked(self._result(found, checked.shape[:-1]))

    @property
    @abstractmethod
    def _ball(self) -> Ball: ...

    def _intervals(self, data: ReducedData, limits: Limits | None = None) -> Intervals:
        return self._labelled(self._search.ends(data, self._ball, limits), data, limits)

    def _labelled(self, ends: Ends, data: ReducedData, limits: Limits | None) -> Intervals:
        return Intervals(
            *ends.split(),
            GoodnessOfFit(ends.s2, self._search.prepared.misfit_dof),
            empty={NO_FIT: ends.s2 > ends.radius2, CONTRADICTION: ends.contradictory},
            failed=self._missing(data, limits),
            radius=np.sqrt(ends.radius2) if not len(self._ball.face_limits) else None,
            fallbacks=ends.fallbacks,
            notes=self._unbounded_notes(ends),
        )


class Simultaneous(StrictBounds):
    """Version 1: the range of h'x over the states in C with ‖y − Kx‖² <= χ²_n.

    With probability at least 1 − α, at every x in C, the intervals of all functionals cover at once.
    The interval is empty if no state fits that well.

    Parameters
    ----------
    model : LinearModel
    alpha : float
    engine : {"auto", "path", "conic"}
        "auto" is the path engine where numba is installed, else the conic one.
    reduced : bool
        Use ‖y − Kx‖² <= s² + χ²_rank(K) instead. It has the same guarantee, is never empty, and is
        usually shorter when n is much larger than the rank.
    backend : {"clarabel", "ecos"}
        What the conic engine runs under cvxpy.
    fit_backend : {"clarabel", "ecos", "osqp"}, optional
        The same for s²; by default, `backend`.
    """

    guarantee = Guarantee.FINITE_SAMPLE

    def __init__(
        self,
        model: LinearModel,
        alpha: float = 0.05,
        engine: str = "auto",
        *,
        reduced: bool = False,
        backend: str = "clarabel",
        fit_backend: str | None = None,
    ) -> None:
        super().__init__(model, alpha, engine, backend=backend, fit_backend=fit_backend)
        self.reduced = reduced
        self.method = "simultaneous-reduced" if reduced else "simultaneous"

    @cached_property
    def _ball(self) -> Ball:
        dof = self.model.rank if self.reduced else self.model.n
        return Ball(chi2_quantile(dof, self.alpha), above_fit=self.reduced)

    def _typical_ball(self, alpha: Array) -> Ball:
        dof = self.model.rank if self.reduced else self.model.n
        return Ball(np.maximum(chi2_quantile(dof, alpha) - (dof - self.model.rank), 1.0))


class OneAtATime(StrictBounds):
    """Version 2: the range of h'x over the states in C with ‖y − Kx‖² <= s² + z².

    It is short and often covers at about 1 − α, but it has **no guarantee**: at 95% it covers 54% on one
    12-variable problem. Check it with a coverage study, or use `strictbounds.interval`.
    The parameters are those of `Simultaneous`, without `reduced`.
    """

    method = "one-at-a-time"
    guarantee = Guarantee.EMPIRICAL

    @cached_property
    def _ball(self) -> Ball:
        return Ball(normal_quantile(self.alpha) ** 2)

    def _typical_ball(self, alpha: Array) -> Ball:
        return Ball(normal_quantile(alpha) ** 2)


class Conditional(StrictBounds):
    """The values of h'x that a conditional chi-square test accepts, joined with the version-2 interval.

    Each functional's interval covers with probability at least 1 − α at every x in C. It needs no reference
    state, is never empty, and is the textbook interval when no constraint is near.

    Parameters
    ----------
    model : LinearModel
    alpha : float
    engine : {"auto", "path"}
        The test is read from the path, so there is no conic form. Without numba it runs as plain Python.
    """

    method = "conditional"
    guarantee = Guarantee.FINITE_SAMPLE

    def __init__(self, model: LinearModel, alpha: float = 0.05, engine: str = "auto") -> None:
        if engine == "conic":
            raise InputError(
                "engine: the conditional interval is read from the path, so it has no conic form"
            )
        super().__init__(model, alpha, "path" if engine == "auto" else engine)

    def solve(self, y: Any, certificates: bool = False) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). Each end has its own radius, so none has a certificate."""
        if certificates:
            raise InputError(
                "certificates: each conditional end has its own radius; use OneAtATime or Simultaneous"
            )
        return super().solve(y)

    @cached_property
    def _ball(self) -> Ball:
        dimensions = np.arange(self._search.prepared.program.shape[0] + 1)
        return Ball(normal_quantile(self.alpha) ** 2, face_limits=chi2_quantile(dimensions, self.alpha))

    def _typical_ball(self, alpha: Array) -> Ball:
        half = self._search.prepared.program.shape[0] // 2
        return Ball(chi2_quantile(half + 1, alpha) - half / 2)
