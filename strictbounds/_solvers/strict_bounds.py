"""Intervals that are the least and greatest h'x over the states in C that fit the data."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._engines.certificates import certificates as restated
from .._engines.dispatch import EngineChoice
from .._engines.search import Ball, Ends, Limits
from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee
from .._support.errors import InputError
from .constrained import CONTRADICTION, ConstrainedSolver, some_draws
from .intervals import Intervals
from .rejection import goodness_of_fit
from .remembering import remembered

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

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto", **options: Any) -> Self:
        """The solver for a file's problem."""
        return cls(problem.model, alpha, engine, **options)

    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Unlabelled ends. A cut solver needs `limits`, and `noise_scale` multiplies each draw's noise."""
        if noise_scale is not None:
            return self._with_scaled_noise(data, limits, noise_scale)
        return self._described(self._search.ends(data, self._ball, limits), data, limits)

    @property
    @abstractmethod
    def _ball(self) -> Ball: ...

    def _certified(self, y: Array, data: ReducedData) -> Intervals:
        ends = self._search.ends(data, self._ball, keep=True)
        proofs = restated(self.model, self._search.prepared, np.atleast_2d(y), data, ends)
        return replace(self._described(ends, data, None), certificates=proofs)

    def _with_scaled_noise(self, data: ReducedData, limits: Limits | None, noise_scale: Array) -> Intervals:
        """One draw at a time, since a batch shares its face limits."""
        lower, upper = np.empty((2, len(noise_scale), len(self.model.H)))
        ball = self._ball
        for draw, variance in enumerate(noise_scale**2):
            scaled = ball._replace(
                allowance=variance * ball.allowance, face_limits=variance * ball.face_limits
            )
            own_data, own_limits = some_draws(data, limits, [draw])
            lower[draw], upper[draw] = self._search.ends(own_data, scaled, own_limits).split()
        return Intervals(lower, upper, None)

    def _described(self, ends: Ends, data: ReducedData, limits: Limits | None) -> Intervals:
        return Intervals(
            *ends.split(),
            goodness_of_fit(self.model, data, ends.s2, self._search.prepared.misfit_dof),
            empty={NO_FIT: ends.s2 > ends.radius2, CONTRADICTION: ends.contradictory},
            failed=self._missing(data, limits),
            radius=np.sqrt(ends.radius2) if not len(self._ball.face_limits) else None,
            fallbacks=ends.fallbacks,
            notes=self._notes(ends.caveats),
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

    method = "simultaneous"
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
        if reduced:
            self.method = "simultaneous-reduced"

    @cached_property
    def _ball(self) -> Ball:
        dof = self.model.rank if self.reduced else self.model.n
        return Ball(self.model.noise.squared_radius(dof, self.alpha), above_fit=self.reduced)

    def _typical_ball(self, alpha: Array) -> Ball:
        dof = self.model.rank if self.reduced else self.model.n
        return Ball(np.maximum(self.model.noise.squared_radius(dof, alpha) - (dof - self.model.rank), 1.0))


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
        return Ball(self.model.noise.quantile(self.alpha) ** 2)

    def _typical_ball(self, alpha: Array) -> Ball:
        return Ball(self.model.noise.quantile(alpha) ** 2)


class Conditional(StrictBounds):
    """The values of h'x that a conditional chi-square test accepts, joined with the version-2 interval.

    Each functional's interval covers with probability at least 1 − α at every x in C. It needs no reference
    state, is never empty, and is the textbook interval when no constraint is near. Of an ellipsoid or a norm
    ball it uses only a polyhedron around it.

    Parameters
    ----------
    model : LinearModel
    alpha : float
    engine : {"auto", "path"}
        The test is read from the path, so there is no conic form. Without numba it runs as plain Python.
    """

    method = "conditional"
    guarantee = Guarantee.FINITE_SAMPLE
    needs_exact_covariance = True

    def __init__(self, model: LinearModel, alpha: float = 0.05, engine: str = "auto") -> None:
        if engine == "conic":
            raise InputError(
                "engine: the conditional interval is read from the path, so it has no conic form"
            )
        super().__init__(model, alpha, "path" if engine == "auto" else engine)

    def _described(self, ends: Ends, data: ReducedData, limits: Limits | None) -> Intervals:
        """The ends' s² is that of the polyhedron around C, so a curved C is fitted on demand."""
        found = super()._described(ends, data, limits)
        return (
            replace(found, fit=partial(self.find_fit, data, limits))
            if self.model.constraints.curved
            else found
        )

    def find_ends_within(
        self, lower: Array, upper: Array, data: ReducedData, limits: Limits | None = None
    ) -> Intervals:
        """As `find_ends`, but quicker: of an end beyond `lower` or `upper`, only that is sure to be shown."""
        ball = self._ball._replace(enough=np.hstack([lower, -upper]))
        return self._described(self._search.ends(data, ball, limits), data, limits)

    def _certified(self, y: Array, data: ReducedData) -> Intervals:
        raise InputError(
            "certificates: each conditional end has its own radius; use OneAtATime or Simultaneous"
        )

    @cached_property
    def _ball(self) -> Ball:
        dimensions = self._search.prepared.program.shape[0]
        return remembered(self.model, (Ball, self.alpha, dimensions), partial(self._ball_in, dimensions))

    def _ball_in(self, dimensions: int) -> Ball:
        noise = self.model.noise
        face_limits = noise.squared_radius(np.arange(dimensions + 1), self.alpha)
        return Ball(noise.quantile(self.alpha) ** 2, face_limits=face_limits)

    def _typical_ball(self, alpha: Array) -> Ball:
        half = self._search.prepared.program.shape[0] // 2
        return Ball(self.model.noise.squared_radius(half + 1, alpha) - half / 2)
