"""Searching a region for the state at which a solver covers least."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count
from .._model.linear_model import LinearModel
from .._support.errors import InputError
from .._support.progress import polled_bar
from .._support.sampling import seed_from
from .._support.table import Table, Tabular, format_number
from ._coverage import coverage_study
from ._draws import as_process
from ._entrant import as_entrants
from ._region import Region
from ._search import WorstCaseSearch
from ._study import CoverageStudy

MAX_LISTED_ELEMENTS = 50


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WorstCase(Tabular):
    """The worst state found. A worse one may exist: the search can show a failure, but never rule one out.

    Attributes
    ----------
    state : (p,) array
    functional : int
        The row of h that covered least in the search.
    study : CoverageStudy
        The confirmation at `state`, on draws that the search never saw.
    evaluated : int
        How many states the search tried.
    """

    state: Array
    functional: int
    study: CoverageStudy
    evaluated: int
    element_names: tuple[str, ...]

    @property
    def coverage(self) -> float:
        """The confirmed coverage, which choosing the state has not biased."""
        return self._confirmed("coverage")

    @property
    def limits(self) -> tuple[float, float]:
        """Its exact 95% binomial limits."""
        return self._confirmed("coverage_lower"), self._confirmed("coverage_upper")

    @property
    def undercovers(self) -> bool:
        """Whether both limits are below the nominal level."""
        return self.limits[1] < self._confirmed("nominal")

    def table(self) -> Table:
        """The state, under a line on its coverage."""
        ((name, nominal),) = self.study.nominal.items()
        target = f" of {self.study.functional_names[self.functional]}" if self.study.functional_shape else ""
        title = (
            f"{name}: coverage{target} at the worst of {self.evaluated:,} states is {self.coverage:.4f} "
            f"(95% limits {self.limits[0]:.4f}-{self.limits[1]:.4f}, {self.study.draws:,} fresh draws)"
        )
        rows = [[label, format_number(x)] for label, x in zip(self.element_names, self.state, strict=True)]
        if len(rows) > MAX_LISTED_ELEMENTS:
            rows[MAX_LISTED_ELEMENTS:] = [["...", "..."]]
        verdict = f"This is below the nominal {nominal:g}."
        if not self.undercovers:
            verdict = f"No coverage below the nominal {nominal:g} was confirmed, though some may exist."
        return Table(title, ["element", "value"], rows, [verdict, *self.study.remarks()])

    def _confirmed(self, column: str) -> float:
        return float(self.study.columns()[column][self.functional])


def worst_case_search(
    model: LinearModel,
    solver: Any,
    region: Any,
    draws: int = 10_000,
    rng: Any = 0,
    n_jobs: int | None = 1,
    *,
    rounds: int = 6,
    candidates: int = 100,
    search_draws: int = 200,
    data_from: Any = None,
    alpha: float = 0.05,
    progress: bool | None = None,
) -> WorstCase:
    """Find the state in a region where a solver's coverage is lowest, and confirm it on fresh draws.

    The search starts from corners, edges and inner points of the region. Each round then tries moves from the
    best state so far, all on the same noise, and takes the best move or sum of moves.

    Parameters
    ----------
    model : LinearModel
    solver : a solver of any kind that `coverage_study` takes
    region : Constraints, or a pair (lower, upper)
        Only its part inside the model's constraints is searched, and that must be bounded.
    draws : int
        For the confirmation.
    rounds, candidates, search_draws : int
        The search solves about ``2 × rounds × candidates × search_draws`` intervals.
    rng, n_jobs, data_from, alpha, progress
        As for `coverage_study`.

    Returns
    -------
    WorstCase
    """
    entrant, *others = as_entrants(solver, model, alpha)
    if others:
        raise InputError("a worst-case search takes one solver")
    draws, rounds = as_count(draws, "draws"), as_count(rounds, "rounds")
    sizes = as_count(candidates, "candidates"), as_count(search_draws, "search_draws")
    process = as_process(data_from, model)
    generator = np.random.default_rng(seed_from(rng))
    search = WorstCaseSearch(model, entrant, Region(model, region), process, generator, n_jobs, *sizes)
    finished = 0
    with polled_bar(lambda: finished, "worst case", "rounds", rounds + 1, progress):
        state, functional = search.start()
        for _ in range(rounds):
            finished += 1
            state, functional = search.improve(state)
    options = {"data_from": data_from, "alpha": alpha, "progress": progress, "allow_outside": True}
    return WorstCase(
        state=state,
        functional=functional,
        study=coverage_study(
            model, {entrant.name: entrant.solver}, state, draws, generator, n_jobs, **options
        ),
        evaluated=search.evaluated,
        element_names=tuple(map(model.states.label, range(model.p))),
    )
