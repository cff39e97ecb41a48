"""A few facts about the state that together bring the interval down to a target length."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, as_positive, as_vector
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._solvers.planning import lengths_within, planning_state, single_functional
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_level, format_number
from .families import families
from .ranking import length_heading
from .subsets import each_left_out, fewest
from .yardstick import PLAUSIBLE, Yardstick, yardstick_for

# Half-widths in yardsticks, for the elements that h weighs and for the others. The most believable are first.
OFFERS_WITH_PRIOR = ((PLAUSIBLE, PLAUSIBLE), (PLAUSIBLE, 0.0), (2.0, 0.0), (1.0, 0.0))
OFFERS_WITHOUT_PRIOR = ((np.inf, 0.0),)
ROUND_MULTIPLES = (0, 1e-5, 1e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, PLAUSIBLE)
MAX_CASES = 20_000  # sets that are tried in full
MAX_OPERATIONS = 2e9  # in those; a case takes about p³


@dataclass(frozen=True, eq=False)
class Fact:
    """Each of `elements` lies within its entry of `half_widths` of the reference state."""

    name: str
    elements: list[int]
    half_widths: Array
    precision: str  # in words


@dataclass(frozen=True, eq=False, repr=False)
class FactsNeeded(Tabular):
    """Facts that together reach a target length or, if none do, all that were tried.

    Attributes
    ----------
    facts : tuple
        Each has a `name`, the positions of its `elements`, and their `half_widths`.
    length, target, baseline : float
        The expected length with these facts, the one asked for, and the one with none.
    lengths_without : (facts,) array
        The length with all the facts but that one.
    is_smallest : bool
        Whether every smaller set was tried, and fell short.
    """

    facts: tuple[Fact, ...]
    length: float
    target: float
    baseline: float
    lengths_without: Array
    is_smallest: bool
    reference: Array
    alpha: float
    model: LinearModel

    @property
    def reached(self) -> bool:
        """Whether the length is at most the target."""
        return self.length <= self.target

    @property
    def constraints(self) -> Constraints:
        """The facts as bounds about the reference. An interval that uses them holds only if they are true."""
        reach = _half_widths(self.facts, self.model.p).min(axis=0, initial=np.inf)
        return Constraints(self.reference - reach, self.reference + reach)

    def table(self) -> Table:
        """One row for each fact."""
        rows = [
            [fact.name, str(len(fact.elements)), fact.precision, _span(fact), format_number(without, 4)]
            for fact, without in zip(self.facts, self.lengths_without, strict=True)
        ]
        header = ["know", "elements", "how well", "half-widths", f"{length_heading(self.model)} without it"]
        verb = "reach" if self.reached else "fall short of"
        title = f"Facts that together {verb} an expected {format_level(self.alpha)} length of {self.target:g}"
        return Table(title, header, rows, self._notes())

    def _notes(self) -> list[str]:
        baseline = format_number(self.baseline, 4)
        if not self.facts:
            return [f"None is needed: the length is {baseline} already."]
        outcome = f"With all of them the length is {format_number(self.length, 4)}, and with none {baseline}."
        if not self.reached:
            return [
                outcome,
                "No facts that were tried reach the target. It takes less noise, or tighter bounds on the "
                "elements that h weighs: offer your own with --fact (facts= in Python).",
            ]
        size = "No smaller set would do." if self.is_smallest else "Each is needed, but fewer others may do."
        return [f"{outcome} {size}", "Each fact is an assumption, to be justified without looking at y."]


def facts_needed(
    model: LinearModel,
    reference: Any,
    target: float,
    alpha: float = 0.05,
    *,
    prior_cov: Any = None,
    facts: Mapping[Any, float] | None = None,
    functional: Any = None,
) -> FactsNeeded:
    """Find a few facts that together bring the guaranteed interval's expected length down to `target`.

    A fact bounds an element, or a family such as ``"co2_*"``, about the reference. Lengths are those of
    `rank_elements`.

    Parameters
    ----------
    reference : (p,) array
    target : float
        The length wanted.
    prior_cov : (p, p) array, optional
        Its diagonal says which bounds are believable. Without it, no bound is offered on an element that h
        weighs.
    facts : mapping, optional
        The facts to choose from, as elements, patterns or tuples of those, to half-widths. By default they
        come from the names.
    functional : int or str, optional
    """
    model = single_functional(model, functional)
    search = _FactSearch(model, planning_state(model, reference), as_positive(target, "target"), alpha)
    yardstick = yardstick_for(model, search.state, prior_cov)
    offers = list(_offers(model, yardstick)) if facts is None else [_own_facts(model, facts)]
    if search.reaches([]):
        return search.result([], is_smallest=True)
    if not offers[-1]:
        raise InputError(
            "there are no facts to choose from; give a prior_cov, or your own with --fact (facts= in Python)"
        )
    for offered in offers:
        if search.reaches(offered):
            chosen, is_smallest = search.fewest_of(offered)
            if facts is None:
                chosen = search.loosened(chosen, yardstick)
            return search.result(chosen, is_smallest)
    return search.result(offers[-1], is_smallest=False)


@dataclass(frozen=True, eq=False)
class _FactSearch:
    model: LinearModel
    state: Array
    target: float
    alpha: float

    def lengths(self, facts: list[Fact], used: Mask) -> Array:
        """The length for each row of `used`, which is (cases, facts)."""
        half_widths = _half_widths(facts, self.model.p)
        reach = np.array([half_widths[row].min(axis=0, initial=np.inf) for row in used])
        return lengths_within(self.model, self.state, self.alpha, reach)

    def length(self, facts: list[Fact]) -> float:
        return float(self.lengths(facts, np.ones((1, len(facts)), bool))[0])

    def reaches(self, facts: list[Fact]) -> bool:
        return self.length(facts) <= self.target

    def fewest_of(self, offered: list[Fact]) -> tuple[list[Fact], bool]:
        max_cases = int(min(MAX_CASES, MAX_OPERATIONS / self.model.p**3))
        used, is_smallest = fewest(
            lambda cases: self.lengths(offered, cases), len(offered), self.target, max_cases
        )
        return [offered[index] for index in np.flatnonzero(used)], is_smallest

    def loosened(self, facts: list[Fact], yardstick: Yardstick) -> list[Fact]:
        """Nothing is known exactly, so widen those facts while the target holds: together, then in turn."""
        exact = [index for index, fact in enumerate(facts) if not fact.half_widths.any()]
        for group in [exact, *([index] for index in exact)]:
            trials = [_with_multiple(facts, group, multiple, yardstick) for multiple in ROUND_MULTIPLES]
            reach = np.array([_half_widths(trial, self.model.p).min(axis=0) for trial in trials])
            enough = np.flatnonzero(lengths_within(self.model, self.state, self.alpha, reach) <= self.target)
            if len(enough):
                facts = trials[enough[-1]]
        return facts

    def result(self, facts: list[Fact], is_smallest: bool) -> FactsNeeded:
        """With the fact that would be missed most first."""
        without = self.lengths(facts, each_left_out(np.ones(len(facts), bool))) if facts else np.zeros(0)
        order = np.argsort(-without, kind="stable")
        return FactsNeeded(
            facts=tuple(facts[index] for index in order),
            length=self.length(facts),
            target=self.target,
            baseline=self.length([]),
            lengths_without=without[order],
            is_smallest=is_smallest,
            reference=self.state,
            alpha=self.alpha,
            model=self.model,
        )


def _offers(model: LinearModel, yardstick: Yardstick) -> Iterator[list[Fact]]:
    """Lists with a fact for each family. To know what h weighs exactly would be to know the answer."""
    weighed = model.h != 0
    members = families(model.states, weighed)
    for if_weighed, otherwise in OFFERS_WITH_PRIOR if yardstick.is_prior else OFFERS_WITHOUT_PRIOR:
        offered = []
        for name, elements in members.items():
            multiple = if_weighed if weighed[elements[0]] else otherwise
            if multiple < np.inf:
                offered.append(_fact(name, elements, multiple, yardstick))
        yield offered


def _own_facts(model: LinearModel, facts: Any) -> list[Fact]:
    if not isinstance(facts, Mapping):
        raise InputError("facts must map elements or patterns to half-widths, as in {'co2_*': 1e-5}")
    own = []
    for key, value in facts.items():
        elements = model.states.select(key, "facts")
        half_width = as_vector(value, f"facts[{key!r}]", 1)[0]
        if half_width < 0:
            raise InputError(f"facts[{key!r}] is a half-width, so it must not be negative")
        parts = key if isinstance(key, tuple) else [key]
        name = ", ".join(model.states.label(part) if isinstance(part, int) else str(part) for part in parts)
        own.append(Fact(name, elements, np.full(len(elements), half_width), "as offered"))
    return own


def _fact(name: str, elements: list[int], multiple: float, yardstick: Yardstick) -> Fact:
    half_widths = multiple * yardstick.sizes[elements]
    return Fact(name, elements, half_widths, yardstick.describe(multiple if half_widths.any() else 0))


def _with_multiple(facts: list[Fact], group: list[int], multiple: float, yardstick: Yardstick) -> list[Fact]:
    return [
        _fact(fact.name, fact.elements, multiple, yardstick) if index in group else fact
        for index, fact in enumerate(facts)
    ]


def _half_widths(facts: list[Fact] | tuple[Fact, ...], p: int) -> Array:
    """(facts, p), infinite where a fact says nothing."""
    table = np.full((len(facts), p), np.inf)
    for row, fact in zip(table, facts, strict=True):
        row[fact.elements] = fact.half_widths
    return table


def _span(fact: Fact) -> str:
    extremes = (format_number(value, 2) for value in (fact.half_widths.min(), fact.half_widths.max()))
    return " to ".join(dict.fromkeys(extremes))
