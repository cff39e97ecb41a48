"""Taking a stack's soundings to the terms of their means, a chunk at a time."""

import pickle
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import as_floats
from .._solvers.mean_sums import Mean, Weights
from .._solvers.mean_terms import Term, TermMaker
from .._support.errors import InputError
from ..files._source import texts
from .attempt import described
from .job import ChunkedJob
from .soundings import Soundings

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

    @classmethod
    def of(cls, member: Member, id: Callable[[], str], term: Callable[[], Term]) -> "Outcome":
        """A fault costs this sounding alone."""
        name = str(member.position)
        try:
            name = id() or name
            return cls(member, name, term())
        except Exception as error:
            return cls(member, name, described(error))

    def add_to(self, mean: Mean) -> None:
        """Put it in its mean, or among those that are left out."""
        if isinstance(self.term, str):
            mean.leave_out(self.member.position, self.id, self.term)
        else:
            mean.add(self.member.position, self.id, self.member.weight, self.term)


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
        maker = TermMaker(self.alpha, self.engine)
        with self._opened() as soundings:
            outcomes = [
                Outcome.of(
                    member,
                    partial(soundings.id, member.position),
                    partial(self.term, soundings, maker, member),
                )
                for member in self.grouping.members(soundings, self._positions(soundings, number))
            ]
        return {"pickle": np.frombuffer(pickle.dumps(outcomes), np.uint8)}

    def term(self, soundings: Soundings, maker: TermMaker, member: Member) -> Term:
        """One sounding's, or an error."""
        share = self.totals[member.group].share(member.weight)
        problem, single_use = soundings._to_solve(member.position)
        return maker(problem, share, single_use)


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
