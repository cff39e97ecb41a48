"""The output of JPL's Level 2 retrieval for OCO-2, OCO-3 and GOSAT: one sounding, or an aggregate."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask
from .._support.errors import InputError
from ._jpl_step import DAMPING, last_step

FILL_VALUE = -999999.0  # used whether or not a variable declares it
PPM = 1e6
# Where each array may be, in order of preference.
PLACES = {
    "K": ("Jacobian", "RetrievalResults/jacobian"),
    "h": ("RetrievalResults/xco2_pressure_weighting_function",),
    "y": ("SpectralParameters/measured_radiance",),
    "noise_std": ("SpectralParameters/measured_radiance_uncert",),
    "x0": ("RetrievedStateVector/state_vector_result",),
    "y0": ("Forward_Model_Errors/Unperturbed/modeled_radiance", "SpectralParameters/modeled_radiance"),
    "names": ("RetrievedStateVector/state_vector_names",),
    "prior_mean": ("RetrievedStateVector/state_vector_apriori",),
    "prior_cov": ("RetrievalResults/apriori_covariance_matrix",),
    "id": ("RetrievalHeader/sounding_id", "RetrievalHeader/sounding_id_reference"),
    "num_channels": ("SpectralParameters/num_colors",),
    "num_states": ("RetrievalResults/num_state_vector_elements",),
}
REQUIRED = ("K", "h", "y", "noise_std", "x0", "y0", "names")
# The solver's own record, read whatever the user maps to our names. The axes are as in ROLES.
RECORD_AXES = {"outcome": "", "damping": "", "fitted_y": "n", "fitted_std": "n", "x_a": "p", "S_a": "pp"}
_OUTCOME = "RetrievalResults/outcome_flag"
_STEP_PLACES = {
    "damping": DAMPING,
    "fitted_y": PLACES["y"][0],
    "fitted_std": PLACES["noise_std"][0],
    "x_a": PLACES["prior_mean"][0],
    "S_a": PLACES["prior_cov"][0],
}
_CONVERGED = (1, 2)  # 2: some band fits badly, which the goodness-of-fit test judges for itself
_NOT_CONVERGED = {3: "ran out of iterations", 4: "diverged"}
_FROM_Y = re.compile("albedo|brdf", re.IGNORECASE)
_NEEDED = (
    "and strict bounds cannot be computed without one. Use the retrieval's own output, written with "
    "write_jacobian; if the file does hold a Jacobian, name it with --map K=NAME"
)


def is_retrieval_output(names: Collection[str]) -> bool:
    """Whether these are the variables of a Level 2 file."""
    return PLACES["h"][0] in names or PLACES["x0"][0] in names


def explain_missing_jacobian(label: str, names: Collection[str]) -> None:
    """Raise if the file is one of the public products, which all lack K."""
    if "xco2" in names and not {"xco2_quality_flag", "xco2_averaging_kernel", "sounding_id"}.isdisjoint(
        names
    ):
        raise InputError(f"{label} looks like a Lite file. It has no Jacobian, {_NEEDED}")
    if is_retrieval_output(names) or "RetrievalResults/xco2" in names:
        raise InputError(f"{label} is a Level 2 file, but it has no Jacobian, {_NEEDED}")


def record_places(found: Mapping[str, str], names: Collection[str], own_x0: bool) -> dict[str, str]:
    """Where the file says how the retrieval ended and, if it must be undone, how it took its last step."""
    places = {"outcome": _OUTCOME} if _OUTCOME in names else {}
    state_is_ahead = found["y0"] == PLACES["y0"][1] and not own_x0
    if not state_is_ahead:
        return places
    if absent := [name for name in _STEP_PLACES.values() if name not in names]:
        raise InputError(
            f"JPL's retrieved state is one step past its Jacobian, and undoing that step needs {absent[0]}, "
            "which the file lacks. Use the retrieval's whole output, or name the state at which the Jacobian "
            "was evaluated with --map x0=NAME"
        )
    return places | _STEP_PLACES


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
