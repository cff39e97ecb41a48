"""Putting one sounding of JPL's retrieval into our conventions. `files/_jpl.py` says where its arrays are."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask
from .._support.errors import InputError
from ..files._jpl import RECORD_AXES
from .jpl_step import last_step

FILL_VALUE = -999999.0  # used whether or not a variable declares it
PPM = 1e6
_CONVERGED = (1, 2)  # 2: some band fits badly, which the goodness-of-fit test judges for itself
_NOT_CONVERGED = {3: "ran out of iterations", 4: "diverged"}
_FROM_Y = re.compile("albedo|brdf", re.IGNORECASE)


def screened(arrays: dict[str, Any]) -> dict[str, Any]:
    """The arrays of a retrieval that converged, with NaN for JPL's fill value and a count of its states."""
    if "outcome" in arrays:
        _require_converged(arrays["outcome"].item())
    named_states = sum(map(bool, arrays["names"]))
    return {"num_states": named_states} | {role: _without_fill(value) for role, value in arrays.items()}


def adapted(arrays: dict[str, Any], own_h: bool) -> dict[str, Any]:
    """A sounding's unpadded arrays in our conventions. CO2 and surface pressure are non-negative."""
    names = _distinct(arrays["names"])
    co2 = np.char.startswith(names, "CO2 VMR")
    positive = co2 | np.char.startswith(names, "Surface Pressure")
    ours: dict[str, Any] = {"lower": np.where(positive, 0.0, -np.inf)} | arrays | {"names": names}
    if not own_h:
        _require_linear_co2(names)
        weights = _pressure_weights(arrays["h"], levels=int(co2.sum()))
        ours = {"functional_names": ["XCO2"], "units": "ppm"} | ours
        ours["h"] = np.zeros(len(names))
        ours["h"][co2] = PPM * weights
    # The retrieval does not update an element that no channel sees, such as a level below the surface.
    seen = ours["K"].any(axis=0)
    ours["x0"] = np.where(seen | np.isfinite(ours["x0"]), ours["x0"], 0.0)
    if "damping" in ours:
        ours["x0"] = ours["x0"] - last_step(ours, seen)
    return {role: value for role, value in ours.items() if role not in RECORD_AXES}


def priors_from_y(names: Sequence[str]) -> Mask:
    """The elements whose prior mean the retrieval computes from the spectrum itself."""
    return np.array([bool(_FROM_Y.search(name)) for name in names])


def _require_converged(outcome: float) -> None:
    if outcome not in _CONVERGED:
        ending = _NOT_CONVERGED.get(outcome, "does not say that it converged")  # type: ignore[call-overload]
        raise InputError(
            f"JPL's retrieval {ending} (outcome_flag {outcome:g}), so its Jacobian may be far from the true "
            "state; leave the sounding out, or retrieve it again"
        )


def _require_linear_co2(names: list[str]) -> None:
    if logarithms := [name for name in names if name.casefold().startswith("co2 log")]:
        raise InputError(
            f"CO2 is stored as a logarithm ({logarithms[0]!r}), so XCO2 is not linear in the state; retrieve "
            "the mixing ratios themselves, or give weights on the logarithms with --map h=NAME"
        )


def _pressure_weights(stored: Array, levels: int) -> Array:
    """One weight for each CO2 level, from the top down. Those below the surface hold the fill value."""
    stored = np.ravel(stored)
    if not levels or len(stored) < levels or np.nan_to_num(stored[levels:]).any():
        raise InputError(f"the state has {levels} 'CO2 VMR' levels for {len(stored)} pressure weights")
    weights = stored[:levels]
    above_surface = np.count_nonzero(~np.isnan(weights))
    if not above_surface or np.isnan(weights[:above_surface]).any():
        raise InputError("the pressure weight of a level above the surface is missing")
    return np.nan_to_num(weights)


def _without_fill(value: Any) -> Any:
    filled = isinstance(value, np.ndarray) and value == FILL_VALUE
    return np.where(filled, np.nan, value) if np.any(filled) else value


def _distinct(names: list[str]) -> list[str]:
    """Number the repeats, as when two aerosol types share a name."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered
