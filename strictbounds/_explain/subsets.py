"""Choosing few facts that together reach a length. Adding a fact never lengthens the interval."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from .._model.arrays import Array, Mask

Lengths = Callable[[Mask], Array]  # from (cases, facts), True where a fact is used, to each case's length
DROPPED_AT_ONCE = 0.25  # of the facts still kept


def fewest(lengths: Lengths, count: int, target: float, max_cases: int) -> tuple[Mask, bool]:
    """Which of `count` facts to use, and whether no smaller set would do. All of them must reach `target`.

    Facts may be worth nothing until they are combined, so the search starts from all and takes some away.
    Smaller sets are then tried in full, while that takes no more than `max_cases`.
    """
    kept = _without_the_needless(lengths, count, target)
    for size in range(1, kept.sum() + 1):
        max_cases -= math.comb(count, size)
        if max_cases < 0:
            return kept, bool(size == kept.sum())
        cases = np.zeros((math.comb(count, size), count), bool)
        np.put_along_axis(cases, np.array(list(combinations(range(count), size))), True, axis=1)
        found = lengths(cases)
        if (found <= target).any():
            return cases[np.nanargmin(found)], True
    return kept, True


def each_left_out(kept: Mask) -> Mask:
    """One case for each fact that is kept, with that fact dropped."""
    return kept & ~np.eye(len(kept), dtype=bool)[kept]


def _without_the_needless(lengths: Lengths, count: int, target: float) -> Mask:
    """Drop the facts that are missed least, until each of the rest is needed."""
    kept = np.ones(count, bool)
    while kept.any():
        cases = each_left_out(kept)
        least_missed = np.argsort(lengths(cases), kind="stable")[: math.ceil(DROPPED_AT_ONCE * kept.sum())]
        ever_fewer = np.logical_and.accumulate(cases[least_missed])
        enough = ever_fewer[lengths(ever_fewer) <= target]
        if not len(enough):
            break
        kept = enough[-1]
    return kept
