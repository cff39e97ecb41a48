"""Solving one sounding of a stack, in stages, so that a fault costs that sounding alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._model.fit import GoodnessOfFit
from .._model.problem import Problem
from .._model.results import IntervalResult
from .._solvers.reduction import prepare_solvers
from .._solvers.registry import default_methods, make_solver
from .._support.errors import InputError, StrictBoundsError
from ..files._records import Record, records_of
from .soundings import Soundings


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


def shared_fit(results: Mapping[str, IntervalResult]) -> GoodnessOfFit:
    """The fit is the same for every method, so take it from one that has it already."""
    return min(results.values(), key=lambda result: callable(result.fit_source)).fit


def notes_of(results: Mapping[str, IntervalResult]) -> list[str]:
    """Each distinct note once."""
    return list(dict.fromkeys(note for result in results.values() for note in result.notes))


class Attempt:
    """A sounding on its way from the file to its rows. It is read and reduced at once."""

    def __init__(self, soundings: Soundings, index: int) -> None:
        self.id, self.entries = str(index), 0
        self.results: dict[str, IntervalResult] = {}
        self._rows: list[Record] = []
        self._refusals: dict[str, str] = {}  # by method
        self._fault: str | None = None
        self.run(self._read, soundings, index)

    def run(self, stage: Callable[..., None], *arguments: Any) -> None:
        """Take one stage, unless an earlier one failed."""
        try:
            if self._fault is None:
                stage(*arguments)
        except Exception as error:
            named = "" if isinstance(error, StrictBoundsError) else f"{type(error).__name__}: "
            self._fault, self.results = f"{named}{error}", {}

    def prepare(self) -> None:
        """The stage that every method shares."""
        prepare_solvers(self._problem)

    def solve(self, methods: Methods, name: str) -> None:
        """The stage of one method. Input that only it refuses does not cost the others."""
        try:
            self.results[name] = methods.solve(self._problem, self._data, name)
        except InputError as error:
            self._refusals[name] = str(error)

    def tabulate(self) -> None:
        """The last stage."""
        if results := self.results:
            self._rows = list(records_of(self.id, results, shared_fit(results), len(self._data.outside)))

    def records(self, blanks: Sequence[Record]) -> list[Record]:
        """Its rows, with these `blanks` and a reason for each method that gave none."""
        lacking = (blank for blank in blanks if blank.method not in self.results)
        return self._rows + [
            blank._replace(id=self.id, reason=self._refusals.get(blank.method, self._fault or ""))
            for blank in lacking
        ]

    def _read(self, soundings: Soundings, index: int) -> None:
        self.id = soundings.id(index)
        self._problem, self._data = soundings._reduced(index)
        model = self._problem.model
        size = sum(model.K.shape) + model.constraints.general_rows + len(model.H)
        self.entries = size * (size + len(self._data.outside))  # about the most that solving it holds
