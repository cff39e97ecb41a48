"""The methods asked for, and one sounding's attempt at them, in stages so that it can fail alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._model.problem import Problem
from .._model.results import IntervalResult
from .._solvers.base import Solver
from .._solvers.registry import Method, as_method, default_methods
from .._solvers.route import Inquiry
from .._support.errors import StrictBoundsError
from ..files._records import Record, records_of
from .soundings import Soundings


@dataclass(frozen=True)
class Methods:
    """What to compute for each problem. `chosen` is empty until `for_problem`, if the user named none."""

    chosen: tuple[Method, ...]
    alpha: float
    engine: str

    @property
    def names(self) -> tuple[str, ...]:
        """As they appear in the rows."""
        return tuple(method.name for method in self.chosen)

    def for_problem(self, problem: Problem) -> "Methods":
        """These methods, or the problem's defaults if none were chosen."""
        return replace(self, chosen=self.chosen or tuple(map(as_method, default_methods(problem))))

    def inquiry(self, soundings: Soundings, index: int) -> Inquiry:
        """One sounding, read and reduced as far as these methods allow."""
        problem, single_use = soundings._to_solve(index)
        needs_channels = any(method.needs_channels for method in self.chosen)
        return Inquiry(problem, fold=single_use and not needs_channels)

    def solver(self, method: Method, inquiry: Inquiry) -> Solver:
        """One method, built for this problem."""
        return method.build(inquiry.problem, self.alpha, self.engine)

    def solvers(self, inquiry: Inquiry) -> dict[str, Solver]:
        """Every method, by name."""
        return {method.name: self.solver(method, inquiry) for method in self.chosen}


def notes_of(results: Mapping[str, IntervalResult]) -> list[str]:
    """Each distinct note once."""
    return list(dict.fromkeys(note for result in results.values() for note in result.notes))


def described(error: Exception) -> str:
    """A fault as the reason in a result."""
    return str(error) if isinstance(error, StrictBoundsError) else f"{type(error).__name__}: {error}"


class Attempt:
    """A sounding on its way from the file to its rows. It is read and reduced at once."""

    def __init__(self, soundings: Soundings, index: int, methods: Methods) -> None:
        self.id = str(index)
        self.entries = 0
        self._methods = methods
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
            self._fault = described(error)
            self.results = {}

    def prepare(self) -> None:
        """The stage that every method shares."""
        self._inquiry.prepare()

    def solve(self, method: Method) -> None:
        """The stage of one method. A fault in it does not cost the others their intervals."""
        try:
            self.results[method.name] = self._inquiry.answer(self._methods.solver(method, self._inquiry))
        except Exception as error:
            self._refusals[method.name] = described(error)

    def tabulate(self) -> None:
        """The last stage."""
        self._rows = list(records_of(self.id, self.results))

    def records(self, blanks: Sequence[Record]) -> list[Record]:
        """Its rows, with these `blanks` and a reason for each method that gave none."""
        if len(self.results) == len(self._methods.chosen):
            return self._rows
        rows = self._rows + [
            blank._replace(id=self.id, reason=self._refusals.get(blank.method, self._fault or ""))
            for blank in blanks
            if blank.method not in self.results
        ]
        place = {(blank.draw, blank.functional, blank.method): i for i, blank in enumerate(blanks)}
        return sorted(rows, key=lambda row: place.get((row.draw, row.functional, row.method), len(place)))

    def _read(self, soundings: Soundings, index: int) -> None:
        self.id = soundings.id(index)
        self._inquiry = self._methods.inquiry(soundings, index)
        model = self._inquiry.problem.model
        size = sum(model.K.shape) + model.constraints.general_rows + len(model.H)
        self.entries = size * (size + self._inquiry.draws)  # about the most that solving it holds
