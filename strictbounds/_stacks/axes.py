"""What the user, a file's dimension names and a table's labels say about the axes of its arrays.

Axes go by letter: s soundings, n channels, p states, and k the rows of a y or h that has several.
"""

import re
from collections.abc import Mapping

from .._support.errors import InputError
from ..files._settings import AXIS_LETTERS, NOISE_ROLES, ROLES
from ..files._source import Variable

SOUNDING = re.compile("sounding|retrieval|exposure", re.IGNORECASE)
CHANNEL = re.compile("chan|wave|freq|colou?r|spectral", re.IGNORECASE)
_STATE = re.compile("state", re.IGNORECASE)
_MADE_UP = re.compile(r"(phony_)?dim_?\d+")


def ambiguous(role: str, variable: Variable, *readings: str) -> InputError:
    """The error for an array that can be read in several ways, each given as a value of ``--axes``."""
    options = " or ".join(f"--axes {role}={reading}" for reading in readings)
    return InputError(
        f"{role} ({variable.name}) has shape {variable.shape}, and nothing shows what its axes are; "
        f"say so with {options} (axes= in Python)"
    )


def declared_axes(role: str, variable: Variable, words: tuple[str, ...]) -> dict[str, int]:
    """The position of each axis that the user named. Axes of length 1 need no name."""
    positions = [i for i, size in enumerate(variable.shape) if size > 1 or len(words) == len(variable.shape)]
    if len(positions) != len(words):
        raise InputError(f"the axes {','.join(words)} do not fit {role}, which has shape {variable.shape}")
    return {AXIS_LETTERS[word]: i for word, i in zip(words, positions, strict=True)}


def named_dimensions(variables: Mapping[str, Variable], of_K: Mapping[str, int] | None) -> dict[str, str]:
    """The dimension for each of K's axes, where the user (`of_K`) or the file's names show them."""
    K = variables["K"]
    dims = K.dims or ()
    if not dims or len(set(dims)) < len(dims) or any(_MADE_UP.fullmatch(str(dim)) for dim in dims):
        return {}
    if of_K:
        return {letter: dims[i] for letter, i in of_K.items()}
    of_data = {dim for role in ("y", *NOISE_ROLES) if role in variables for dim in variables[role].dims or ()}
    states = [dim for dim in dims if dim not in of_data]
    if len(states) > 1:
        of_h = variables["h"].dims
        states = [dim for dim in states if (dim in of_h if of_h else _STATE.search(str(dim)))]
    if len(states) != 1:
        return {}
    others = [dim for dim in dims if dim != states[0]]
    if len(others) == 1:
        return {"p": states[0], "n": others[0]}
    unchannelled = {
        dim for role, own in variables.items() if "n" not in ROLES[role] for dim in own.dims or ()
    }
    evidence = {
        dim: (dim in unchannelled, bool(SOUNDING.search(str(dim))), not CHANNEL.search(str(dim)))
        for dim in others
    }
    if len(set(evidence.values())) == 1 and dims[-1] != states[0]:
        orders = ({states[0]: "state", s: "sounding", n: "channel"} for s, n in (others, others[::-1]))
        raise ambiguous("K", K, *(",".join(words[dim] for dim in dims) for words in orders))
    others.sort(key=evidence.__getitem__, reverse=True)
    return {"p": states[0], "s": others[0], "n": others[1]}


def own_axis(variable: Variable, dimension: str | None, labels: list[str] | None) -> int | None:
    """The one axis that has this dimension name, or these labels."""
    found = [i for i, dim in enumerate(variable.dims or ()) if dim == dimension]
    found = found or [i for i, own in enumerate(variable.labels) if own and set(own) == set(labels or ())]
    return found[0] if len(found) == 1 else None
