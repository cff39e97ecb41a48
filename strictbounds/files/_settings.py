"""How to read a file: the user's names for our arrays, and bounds that override the file's."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.states import States
from .._support.errors import InputError
from ._assumed_sets import NORMS, AssumedSets

# The axes of each array: n channels, p states, m rows of A, e rows of A_eq, k functionals
# and r errors that all soundings share.
ROLES = {
    **{"K": "np", "h": "p", "y": "n", "noise_var": "n", "noise_std": "n", "noise_cov": "nn"},
    **{"offset": "n", "x0": "p", "y0": "n", "prior_mean": "p", "prior_cov": "pp", "truth": "p"},
    **{"lower": "p", "upper": "p", "A": "mp", "b": "m", "A_eq": "ep", "b_eq": "e", "bad_channels": "n"},
    **{"names": "p", "functional_names": "k", "units": "", "id": "", "num_channels": "", "num_states": ""},
    **{"shared_jacobian": "nr", "shared_cov": "rr"},
}
TEXT_ROLES = ("names", "functional_names", "units", "id", "group")
NOISE_ROLES = ("noise_var", "noise_std", "noise_cov")
SEVERAL = {"y": "draw", "truth": "draw", "h": "functional"}  # what the rows are, where a vector has several
AXIS_LETTERS = {"sounding": "s", "channel": "n", "state": "p", "draw": "k", "functional": "k"}
AXIS_LETTERS |= {"row": "m", "error": "r"}
_BLANKS = {"tab": "\t", "\\t": "\t", "space": " "}
NO_BOUND = {"lower": -np.inf, "upper": np.inf}
_TOML_TYPES: dict[str, Any] = {"variables": dict, "transpose": list, "axes": dict, "columns": dict}
_TOML_TYPES |= {"separator": str, "decimal": str}
_TOML_TYPES |= dict.fromkeys(NO_BOUND, dict | list | int | float)
_TOML_TYPES |= {"drop_channels": list | str | int, "prior_ellipsoid": bool | str | int | float}
_TOML_TYPES |= dict.fromkeys(NORMS, dict | int | float)


@dataclass(frozen=True)
class Dialect:
    """The separator and the decimal mark of text files. None leaves it to the file."""

    separator: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, separator: str | None, decimal: str | None) -> "Dialect":
        """From the user's words."""
        if separator not in (None, *",;|\t ", *_BLANKS):
            raise InputError(f"separator must be ',', ';', '|', 'tab' or 'space', got {separator!r}")
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
        return cls(separator and _BLANKS.get(separator, separator), decimal)


@dataclass(frozen=True, eq=False)
class Settings:
    """The keyword arguments of `load`, merged with its TOML file."""

    variables: Mapping[str, str] = field(default_factory=dict)
    transpose: tuple[str, ...] = ()
    bounds: tuple[tuple[str, Any, Any], ...] = ()  # (side, which states, value), applied in order
    dialect: Dialect = field(default_factory=Dialect)
    columns: Mapping[str, str | int] = field(default_factory=dict)  # of a text file, by heading or position
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    drop_channels: Any = None
    assumed: AssumedSets = field(default_factory=AssumedSets)

    @classmethod
    def of(
        cls,
        config: str | os.PathLike[str] | None = None,
        variables: Mapping[str, str] | None = None,
        transpose: str | Sequence[str] = (),
        lower: Any = None,
        upper: Any = None,
        decimal: str | None = None,
        axes: Mapping[str, str | Sequence[str]] | None = None,
        drop_channels: Any = None,
        separator: str | None = None,
        columns: Mapping[str, str | int] | None = None,
        prior_ellipsoid: Any = None,
        smooth: Any = None,
        total_variation: Any = None,
    ) -> "Settings":
        """Arguments override the file `config`."""
        stored = {} if config is None else _read_toml(Path(config))
        if not all(isinstance(given or {}, Mapping) for given in (variables, axes, columns)):
            raise InputError('variables, axes and columns are mappings from our names, as in {"K": "jac"}')
        mapped = {**stored.get("variables", {}), **(variables or {})}
        turned = (*stored.get("transpose", ()), *([transpose] if isinstance(transpose, str) else transpose))
        stated = {**stored.get("axes", {}), **(axes or {})}
        chosen = {**stored.get("columns", {}), **(columns or {})}
        for role in (*mapped, *turned, *stated, *chosen):
            if not isinstance(role, str) or role not in ROLES:
                raise InputError(f"{role!r} is not one of our array names, which are: {', '.join(ROLES)}")
        if not all(isinstance(name, str) for name in mapped.values()):
            raise InputError(f"variables maps our names to names in the file, which are text; got {mapped}")
        layers = [*((side, stored.get(side)) for side in NO_BOUND), ("lower", lower), ("upper", upper)]
        bounds = tuple(entry for side, layer in layers for entry in _entries(side, layer))
        if both := stated.keys() & turned:
            raise InputError(f"give the axes of {both.pop()} or transpose it, not both")
        words = {role: _axis_words(role, value) for role, value in stated.items()}
        dropped = stored.get("drop_channels") if drop_channels is None else drop_channels
        dialect = Dialect.of(separator or stored.get("separator"), decimal or stored.get("decimal"))
        assumed = AssumedSets.of(stored, prior_ellipsoid, smooth=smooth, total_variation=total_variation)
        return cls(mapped, turned, bounds, dialect, chosen, words, dropped, assumed)

    def bound(self, side: str, stored: Any, states: States, skip_unknown: bool) -> Any:
        """The file's `stored` bound, with the user's entries put over it."""
        entries = [(key, value) for own, key, value in self.bounds if own == side]
        if not entries:
            return stored
        merged: Array = states.vector({} if stored is None else stored, side, NO_BOUND[side], bound=True)
        for key, value in entries:
            if skip_unknown and not selects(key, states):
                continue
            given = value if key is None else {_position_or_name(key, states): value}
            given = states.vector(given, side, np.nan, bound=True)
            merged = np.where(np.isnan(given), merged, given)
        return merged


def selects(key: Any, states: States) -> bool:
    """Whether a bound's key finds any of these states."""
    try:
        return bool(states.select(_position_or_name(key, states), "bound"))
    except InputError:
        return False


def _position_or_name(key: Any, states: States) -> Any:
    """Keys from TOML and the command line are always text."""
    return int(key) if isinstance(key, str) and key.isdecimal() and key not in (states.names or ()) else key


def _axis_words(role: str, given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, list | tuple) else str(given).split(",")
    words = tuple(str(word).strip().lower().removesuffix("s") for word in listed)
    own = [word for word, letter in AXIS_LETTERS.items() if letter in ROLES[role].replace("e", "m")]
    allowed = ["sounding", *own, *filter(None, [SEVERAL.get(role)])]
    complete = (words == ("sounding",) and len(own) < 2) or set(own) <= set(words)
    if len(set(words)) < len(words) or not set(words) <= set(allowed) or not complete:
        raise InputError(f"name each axis of {role} once, in order, from {', '.join(allowed)}; got {given!r}")
    return words


def _entries(side: str, layer: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(layer, Mapping):
        yield from ((side, key, value) for key, value in layer.items())
    elif layer is not None:
        yield side, None, layer


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
    for key, value in stored.items():
        if key not in _TOML_TYPES:
            raise InputError(f"{path}: unknown setting {key!r}; the settings are {', '.join(_TOML_TYPES)}")
        if not isinstance(value, _TOML_TYPES[key]):
            raise InputError(f"{path}: {key} cannot be a {type(value).__name__}")
    return stored
