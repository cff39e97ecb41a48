"""Elements that belong together, going by their names."""

import re
from collections import defaultdict

from .._model.arrays import Mask
from .._model.states import States

STEM = re.compile(r"[^\W_]+[_.\- ]|[^\W\d_]+(?=\d+$)")  # "co2_" of "co2_7", and "bin" of "bin7"


def families(states: States, weighed: Mask) -> dict[str, list[int]]:
    """Every element once, under a pattern such as ``"co2_*"`` or else under its own name.

    No family mixes elements that the functional has `weighed` with others.
    """
    by_stem = defaultdict(list)
    for index in range(states.size):
        match = STEM.match(states.label(index))
        by_stem[match[0] if match else ""].append(index)
    found = {}
    for stem, members in by_stem.items():
        pattern = f"{stem}*"
        is_family = stem and len(members) > 1 and len(set(weighed[members])) == 1
        if is_family and states.select(pattern, "family") == members:
            found[pattern] = members
        else:
            found |= {states.label(index): [index] for index in members}
    return found
