"""Solving a stack in chunks. A chunk is a function of its number, so any worker can take it."""

import json
import math
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._model.errors import InputError, StrictBoundsError
from .._model.fit import GoodnessOfFit
from .._model.problem import Problem
from .._model.results import IntervalResult
from .._solvers.registry import default_methods, make_solver
from ._records import Record, records_of
from ._settings import Settings
from ._soundings import Soundings

MAX_CHUNK = 256  # soundings
REHEARSALS = 200  # at the start of the file, and as many again spread over it
MIN_CHUNKS = 32  # so that a short stack is still shared between workers

_held = threading.local()  # .token and .soundings: the file that this thread has open


@dataclass(frozen=True)
class Methods:
    """What to compute for each problem."""

    names: tuple[str, ...]
    alpha: float
    engine: str

    def for_problem(self, problem: Problem) -> "Methods":
        """These methods, or the problem's defaults if none were named."""
        return replace(self, names=self.names or tuple(default_methods(problem)))

    def solve(self, problem: Problem, data: Any, name: str) -> IntervalResult:
        """One method's intervals, for the problem's reduced `data`."""
        return make_solver(name, problem, self.alpha, self.engine).solve_reduced(data)


def reduced(problem: Problem) -> Any:
    """The sufficient statistics of the problem's y, which every method shares."""
    return problem.model.compression.reduce(np.atleast_2d(np.asarray(problem.y)))


def shared_fit(results: Mapping[str, IntervalResult]) -> GoodnessOfFit:
    """The fit is the same for every method, so take it from one that has it already."""
    return min(results.values(), key=lambda result: callable(result.fit_source)).fit


def notes_of(results: Mapping[str, IntervalResult]) -> list[str]:
    """Each distinct note once."""
    return list(dict.fromkeys(note for result in results.values() for note in result.notes))


def chunk_size(soundings: Soundings) -> int:
    """It does not depend on the workers, so a run can resume with another number of them."""
    wanted = min(MAX_CHUNK, math.ceil(len(soundings) / MIN_CHUNKS))
    return soundings.stored_together * math.ceil(wanted / soundings.stored_together)


def rehearse(soundings: Soundings, asked: Methods) -> tuple[Methods, tuple[Record, ...]]:
    """Solve the first good sounding, for the methods to use and the rows to write for a failed one.

    Faults of the file or the options stop the run here, and the engine compiles before any worker starts.
    """
    cause, count = "", len(soundings)
    tried = sorted({*range(min(count, REHEARSALS)), *range(0, count, math.ceil(count / REHEARSALS))})
    for index in tried:
        problem = None
        try:
            problem = soundings[index]
            methods, data = asked.for_problem(problem), reduced(problem)
            results = {name: methods.solve(problem, data, name) for name in methods.names}
            rows = records_of("", results, shared_fit(results), len(data.outside))
            return methods, tuple(row._replace(**Record._field_defaults) for row in rows)
        except Exception as error:
            cause = str(error) if problem or not cause else cause
    raise InputError(f"no sounding of {soundings.label} can be solved ({len(tried):,} tried): {cause}")


@dataclass(frozen=True, eq=False)
class StackJob:
    """The work of one run. It holds the file's path and no open handle, so it travels to any worker."""

    source: Any
    settings: Settings
    size: int
    methods: Methods
    blanks: tuple[Record, ...]  # the rows of a sounding that failed, less its identifier and reason
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, number: int) -> dict[str, Any]:
        records: list[Record] = []
        notes: dict[str, None] = {}
        with self._opened() as soundings:
            for index in range(len(soundings))[number * self.size : (number + 1) * self.size]:
                records += self._solve(soundings, index, notes)
        return {"json": np.frombuffer(json.dumps([records, list(notes)]).encode(), np.uint8)}

    @contextmanager
    def reading(self, soundings: Soundings) -> Iterator[None]:
        """Let chunks that run in this thread use a file that is open already."""
        _held.token, _held.soundings = self.token, soundings
        try:
            yield
        finally:
            _held.token = _held.soundings = None

    @contextmanager
    def _opened(self) -> Iterator[Soundings]:
        if getattr(_held, "token", None) == self.token:
            yield _held.soundings
        elif (soundings := Soundings(self.source, self.settings)).random_access:
            with soundings:  # an idle worker must not keep HDF5's lock on the file
                yield soundings
        else:  # opening it again would mean decompressing or parsing it again
            _held.token, _held.soundings = self.token, soundings
            yield soundings

    def _solve(self, soundings: Soundings, index: int, notes: dict[str, None]) -> list[Record]:
        """Whatever goes wrong costs this sounding alone, and where possible only one method."""
        name, results, failures, rows = str(index), {}, {}, []
        try:
            name = soundings.id(index)
            problem = soundings[index]
            data = reduced(problem)
            for method in self.methods.names:
                try:
                    results[method] = self.methods.solve(problem, data, method)
                except InputError as error:
                    failures[method] = str(error)
            if results:
                rows = list(records_of(name, results, shared_fit(results), len(data.outside)))
                notes |= dict.fromkeys(notes_of(results))
        except Exception as error:
            reason = (
                str(error) if isinstance(error, StrictBoundsError) else f"{type(error).__name__}: {error}"
            )
            failures = dict.fromkeys(self.methods.names, reason)
        return rows + [
            b._replace(id=name, reason=failures[b.method]) for b in self.blanks if b.method in failures
        ]


def unpack(chunk: Mapping[str, Any]) -> tuple[list[Record], list[str]]:
    """The rows and notes of a chunk."""
    rows, notes = json.loads(chunk["json"].tobytes())
    return [Record(*row) for row in rows], notes
