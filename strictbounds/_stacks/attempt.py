"""The methods asked for, and one sounding's attempt at them, in stages so that it can fail alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._model.problem import Problem
from .._model.results import IntervalResult
from .._solvers.base import Solver
from .._solvers.registry import Method, as_method, default_methods
from .._solvers.route import Inquiry
from ..files._records import Record, records_of
from .soundings import Soundings
from .staging import Staged, described, entries_of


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


class Attempt(Staged):
    """A sounding on its way from the file to its rows. It is read and reduced at once."""

    def __init__(self, soundings: Soundings, index: int, methods: Methods) -> None:
        super().__init__(index)
        self._methods = methods
        self._results: dict[str, IntervalResult] = {}
        self._rows: list[Record] = []
        self._refusals: dict[str, str] = {}  # by method
        self.run(self._read, soundings, index)

    @property
    def results(self) -> dict[str, IntervalResult]:
        """By method; none after a fault."""
        return self._results if self.fault is None else {}

    def prepare(self) -> None:
        """The stage that every method shares."""
        self._inquiry.prepare()

    def solve(self, method: Method) -> None:
        """The stage of one method. A fault in it does not cost the others their intervals."""
        try:
            self._results[method.name] = self._inquiry.answer(self._methods.solver(method, self._inquiry))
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
            blank._replace(id=self.id, reason=self._refusals.get(blank.method, self.fault or ""))
            for blank in blanks
            if blank.method not in self.results
        ]
        place = {(blank.draw, blank.functional, blank.method): i for i, blank in enumerate(blanks)}
        return sorted(rows, key=lambda row: place.get((row.draw, row.functional, row.method), len(place)))

    def _read(self, soundings: Soundings, index: int) -> None:
        self.id = soundings.id(index)
        self._inquiry = self._methods.inquiry(soundings, index)
        self.entries = entries_of(self._inquiry)
