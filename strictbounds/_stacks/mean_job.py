"""Taking a stack's soundings to the terms of their means, a chunk at a time."""

import pickle
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import as_floats
from .._model.problem import Problem
from .._solvers.mean_sums import Mean, Weights
from .._solvers.mean_terms import Designer, Term, reduced_sounding
from .._support.errors import InputError
from ..files._source import texts
from .job import ChunkedJob
from .soundings import Soundings
from .staging import Staged, entries_of, in_groups

MISSING_GROUP = "(missing)"


class Member(NamedTuple):
    """A sounding's place among the means."""

    position: int
    group: str
    weight: float


class Outcome(NamedTuple):
    """A sounding with its term, or with the reason why it has none."""

    member: Member
    id: str
    term: Term | str

    def add_to(self, mean: Mean) -> None:
        """Put it in its mean, or among those that are left out."""
        if isinstance(self.term, str):
            mean.leave_out(self.member.position, self.id, self.term)
        else:
            mean.add(self.member.position, self.id, self.member.weight, self.term)


class MeanAttempt(Staged):
    """A sounding on its way to its term."""

    def __init__(self, member: Member, weights: Weights) -> None:
        super().__init__(member.position)
        self._member = member
        self._weights = weights

    def read(self, soundings: Soundings) -> None:
        """The first stage, for a sounding of a stack."""
        self.id = soundings.id(self._member.position) or self.id
        self.reduce(*soundings._to_solve(self._member.position))

    def reduce(self, problem: Problem, single_use: bool = False) -> None:
        """The first stage, for a problem."""
        self.id = problem.id or self.id
        self._share = self._weights.share(self._member.weight)
        self._inquiry = reduced_sounding(problem, single_use)
        self.entries = entries_of(self._inquiry)

    def prepare(self) -> None:
        """With shared errors the design is on another model, which it prepares itself."""
        if self._inquiry.problem.shared_jacobian is None:
            self._inquiry.prepare()

    def design(self, designer: Designer) -> None:
        """The stage that does not look at y."""
        self._design = designer.design(self._inquiry, self._share)

    def weigh(self) -> None:
        """The last stage."""
        self._term = self._design.term(self._inquiry)

    def outcome(self) -> Outcome:
        """After the last stage."""
        return Outcome(self._member, self.id, self._term if self.fault is None else self.fault)


def outcomes_of(attempts: Iterable[MeanAttempt], designer: Designer) -> Iterator[Outcome]:
    """Take attempts that are past their first stage through the others."""
    for group in in_groups(attempts):
        for attempt in group:
            attempt.run(attempt.prepare)
        for attempt in group:
            attempt.run(attempt.design, designer)
        for attempt in group:
            attempt.run(attempt.weigh)
        yield from (attempt.outcome() for attempt in group)


@dataclass(frozen=True, eq=False)
class Grouping:
    """Which mean each sounding joins, and with what weight: a variable's name, an array, or None."""

    by: Any
    weights: Any

    def members(self, soundings: Soundings, positions: range) -> Iterator[Member]:
        """Those with a weight of zero belong to no mean."""
        groups = None if self.by is None else soundings.column("group", self.by)
        weights = None if self.weights is None else soundings.column("weights", self.weights)
        for position in positions:
            weight = 1.0 if weights is None else as_floats(weights.at(position), "weights").item()
            if weight != 0:
                yield Member(position, "" if groups is None else _label(groups.at(position)), weight)

    def totals(self, soundings: Soundings) -> dict[str, Weights]:
        """The weights of each mean, in the order of their first soundings."""
        totals: dict[str, Weights] = defaultdict(Weights)
        for member in self.members(soundings, range(len(soundings))):
            totals[member.group].add(member.weight, member.position)
        _require_distinct(totals)
        return dict(totals)


@dataclass(frozen=True, eq=False)
class MeanJob(ChunkedJob):
    """The terms of one run."""

    grouping: Grouping
    totals: Mapping[str, Weights]
    alpha: float
    engine: str

    def __call__(self, number: int) -> dict[str, Any]:
        with self._opened() as soundings:
            attempts = self._attempts(soundings, self._positions(soundings, number))
            outcomes = list(outcomes_of(attempts, Designer(self.alpha, self.engine)))
        return {"pickle": np.frombuffer(pickle.dumps(outcomes), np.uint8)}

    def _attempts(self, soundings: Soundings, positions: range) -> Iterator[MeanAttempt]:
        for member in self.grouping.members(soundings, positions):
            attempt = MeanAttempt(member, self.totals[member.group])
            attempt.run(attempt.read, soundings)
            yield attempt


def outcomes_in(chunk: Mapping[str, Any]) -> list[Outcome]:
    """Those of a chunk that one of this run's workers made. Such chunks are never stored."""
    return pickle.loads(chunk["pickle"].tobytes())


def _require_distinct(groups: Iterable[str]) -> None:
    """Labels that differ only as typing does may be one group or two."""
    spellings: dict[str, str] = {}
    for group in groups:
        key = unicodedata.normalize("NFKC", group).casefold().removesuffix(".")
        if (first := spellings.setdefault(key, group)) != group:
            raise InputError(
                f"the groups {first!r} and {group!r} differ only in case or spelling; "
                "spell them alike if they are one group, and otherwise rename one"
            )


def _label(value: Any) -> str:
    text = "".join(texts(value))
    return MISSING_GROUP if text in ("", "nan") else text
