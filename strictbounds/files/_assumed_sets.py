"""Curved sets that a user adds to a file's constraints: the prior's ellipsoid, and bounds on roughness."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scipy.special import chdtri

from .._model.arrays import as_positive
from .._support.errors import InputError

DEFAULT_SHARE = "99.9%"
NORMS = {"smooth": "the roughness", "total_variation": "the total variation"}  # methods of `Constraints`
CAVEAT = "The data do not show that, and the guarantees hold only if it is so."


@dataclass(frozen=True)
class PriorEllipsoid:
    """The size of the prior's ellipsoid: a radius, or else the percentage of the prior that it holds."""

    radius: float | None = None
    percent: float = math.nan

    @classmethod
    def of(cls, given: Any) -> "PriorEllipsoid | None":
        """From True, a radius, or text such as "99.9%"."""
        if given is None or given is False:
            return None
        text = DEFAULT_SHARE if given is True else str(given).strip()
        usage = "the prior's ellipsoid takes a radius, as in 5, or a share of the prior, as in 99.9%"
        try:
            number = float(text.removesuffix("%"))
        except ValueError:
            raise InputError(f"{usage}; got {text!r}") from None
        if text.endswith("%"):
            if not 0 < number < 100:
                raise InputError(f"the share of the prior must lie strictly between 0% and 100%, got {text}")
            return cls(percent=number)
        if 0 < number < 1:  # as a radius it would give a very short interval that hardly ever covers
            raise InputError(f"{usage}. A radius is at least 1, so for a share write {100 * number:g}%")
        return cls(as_positive(number, "the radius of the prior's ellipsoid"))

    def radius_for(self, elements: int) -> float:
        """The radius, for an ellipsoid on this many elements."""
        return self.radius or math.sqrt(chdtri(elements, 1 - self.percent / 100))

    def __str__(self) -> str:
        if self.radius:
            return f"the prior's ellipsoid of radius {self.radius:g}"
        return f"the ellipsoid that holds {self.percent:g}% of the prior"


@dataclass(frozen=True)
class AssumedSets:
    """What the options add to C."""

    ellipsoid: PriorEllipsoid | None = None
    norms: tuple[tuple[str, Any, float], ...] = ()  # (a key of `NORMS`, which states, the bound)

    @classmethod
    def of(cls, stored: Mapping[str, Any], prior_ellipsoid: Any, **norms: Any) -> "AssumedSets":
        """The arguments override the `stored` settings."""
        size = stored.get("prior_ellipsoid") if prior_ellipsoid is None else prior_ellipsoid
        listed = []
        for kind, name in NORMS.items():
            bounds = _by_states(stored.get(kind)) | _by_states(norms[kind])
            listed += [
                (kind, key, as_positive(bound, f"the bound on {name}")) for key, bound in bounds.items()
            ]
        return cls(PriorEllipsoid.of(size), tuple(listed))

    @property
    def statement(self) -> str:
        """What was assumed; empty if nothing was."""
        claims = [f"the true state lies in {self.ellipsoid}"] if self.ellipsoid else []
        for kind, key, bound in self.norms:
            claims.append(f"{NORMS[kind]} of {'the state' if key is None else key} is at most {bound:g}")
        return "; ".join(claims)

    @property
    def notes(self) -> list[str]:
        """The `statement` with its caveat, if anything was assumed."""
        return [f"Assumed: {self.statement}. {CAVEAT}"] if self.statement else []


def _by_states(given: Any) -> dict[Any, Any]:
    """A lone number is for all the states."""
    if isinstance(given, Mapping):
        return dict(given)
    return {} if given is None else {None: given}
