"""Verified fits and ends: the first engine proposes, verification judges, and failures go down the line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._model.arrays import Array
from .._model.errors import InputError
from .kernels.candidates import Candidates
from .kernels.jit import COMPILED
from .kernels.verify import verify_batch
from .path import PathRun
from .program import Batch, Program


class Run(Protocol):
    """An engine at work on one batch."""

    def fit(self) -> Candidates: ...

    def ends(self, costs: Array, radius2: Array, misfit: Array, centres: Array) -> Candidates: ...


@dataclass(frozen=True)
class EngineChoice:
    """Which engine goes first, and what runs under cvxpy."""

    engine: str = "auto"
    backend: str = "clarabel"
    fit_backend: str | None = None

    def __post_init__(self) -> None:
        allowed = {
            "engine": ("auto", "path", "conic"),
            "backend": ("clarabel", "ecos"),
            "fit_backend": (None, "clarabel", "ecos", "osqp"),
        }
        for name, options in allowed.items():
            if getattr(self, name) not in options:
                raise InputError(f"{name} must be one of {options}, got {getattr(self, name)!r}")

    def runs(self, program: Program, batch: Batch) -> Iterator[Run]:
        """The engines in the order in which they are tried. cvxpy is imported only if it is reached."""
        if self.engine == "path" or (self.engine == "auto" and COMPILED):
            yield PathRun(program, batch)
        from . import conic

        for backend in filter(None, (self.backend, self.fit_backend)):
            conic.require_installed(backend)
        yield conic.ConicRun(program, batch, self.backend, self.fit_backend or self.backend)
        for backend in conic.installed_backends():
            if (backend, backend) != (self.backend, self.fit_backend or self.backend):
                yield conic.ConicRun(program, batch, backend, backend)


@dataclass(frozen=True, eq=False)
class Verified:
    """Certified values, NaN where every engine failed, with the candidates behind them."""

    values: Array  # (costs × draws,)
    found: Candidates


class Session:
    """One batch of one program. `fit` holds each draw's least misfit.

    `fallbacks` counts the fits and ends that the first attempt did not settle.
    """

    def __init__(self, program: Program, batch: Batch, choice: EngineChoice) -> None:
        self.program, self.batch, self._choice = program, batch, choice
        self._first = next(choice.runs(program, batch))
        self.fallbacks = 0
        self.fit = self._fit()

    def _fit(self) -> Verified:
        no_cost, found = np.zeros((1, self.program.shape[1])), self._first.fit()
        result = Verified(self._verify(self.batch, no_cost, found.x, found), found)

        def retry(run: Run, one: Batch, row: int) -> Verified:
            again = run.fit()
            return Verified(self._verify(one, no_cost, again.x, again), again)

        return self._mend(result, retry)

    def ends(self, costs: Array, radius2: Array) -> Verified:
        """A certified lower bound on each cost for each draw. `radius2` must exceed the least misfit."""
        centres = self.fit.found.x
        found = self._first.ends(costs, radius2, self.fit.values, centres)
        result = Verified(self._verify(self.batch, costs, centres, found), found)
        return self._mend(result, lambda run, one, row: self._retry_end(run, one, row, costs, radius2))

    def walk(self, costs: Array, radius2: Array, limits: Array) -> Verified:
        """As `ends`, but out to the last point of the path whose misfit is within its own face's limit.

        A walk counts only if that point and the one where it stopped both verify. Otherwise the answer is
        the end at the largest limit, which lies further out.
        """
        widest = np.maximum(radius2, limits[-1])

        def walked(run: Run, batch: Batch, costs: Array, draws: slice) -> Verified:
            assert isinstance(run, PathRun)
            centres = self.fit.found.x[draws]
            found, furthest = run.walk(costs, radius2[draws], self.fit.values[draws], limits)
            values = self._verify(batch, costs, centres, found)
            values[np.isnan(self._verify(batch, costs, centres, furthest))] = np.nan
            return Verified(values, found)

        def retry(run: Run, one: Batch, row: int) -> Verified:
            cost, draw = divmod(row, len(self.batch))
            if isinstance(run, PathRun):
                again = walked(run, one, costs[cost : cost + 1], slice(draw, draw + 1))
                if not np.isnan(again.values[0]):
                    return again
            return self._retry_end(run, one, row, costs, widest)

        return self._mend(walked(self._first, self.batch, costs, slice(None)), retry)

    def _retry_end(self, run: Run, one: Batch, row: int, costs: Array, radius2: Array) -> Verified:
        cost, draw = divmod(row, len(self.batch))
        own_cost, centre = costs[[cost]], np.nan_to_num(self.fit.found.x[[draw]])
        again = run.ends(own_cost, radius2[[draw]], self.fit.values[[draw]], centre)
        return Verified(self._verify(one, own_cost, centre, again), again)

    def _mend(self, result: Verified, retry: Callable[[Run, Batch, int], Verified]) -> Verified:
        """Solve each failed row on its own, with one engine after another."""
        for row in np.flatnonzero(np.isnan(result.values)).tolist():
            draw = row % len(self.batch)
            self.fallbacks += 1
            one = self.batch[[draw]]
            for run in self._choice.runs(self.program, one):
                again = retry(run, one, row)
                if not np.isnan(again.values[0]):
                    for table, mended in zip(
                        (result.values, *result.found), (again.values, *again.found), strict=True
                    ):
                        table[row] = mended[0]
                    break
        return result

    def _verify(self, batch: Batch, costs: Array, centres: Array, found: Candidates) -> Array:
        program, values = self.program, np.empty(len(found.x))
        problem = program.K, program.G, program.tied, batch.y, batch.lower, batch.upper
        verify_batch(*problem, costs, centres, found, np.empty(program.shape[1]), values)
        return values
