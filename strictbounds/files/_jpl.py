"""The output of JPL's Level 2 retrieval for OCO-2, OCO-3 and GOSAT: one sounding, or an aggregate."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from .._support.errors import InputError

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


def adapt(arrays: dict[str, Any], own_h: bool) -> dict[str, Any]:
    """Spread the pressure weights over the state, in ppm, and keep CO2 and surface pressure non-negative."""
    arrays = {role: _without_fill(value) for role, value in arrays.items()}
    names = _distinct(arrays["names"])
    co2 = np.array([name.startswith("CO2 VMR") for name in names], dtype=bool)
    positive = co2 | [name.startswith("Surface Pressure") for name in names]
    defaults: dict[str, Any] = {"lower": np.where(positive, 0.0, -np.inf)}
    if not own_h:
        weights, levels = np.ravel(arrays["h"]), int(co2.sum())
        if len(weights) < levels or np.nan_to_num(weights[levels:]).any() or not levels:
            raise InputError(f"the state has {levels} 'CO2 VMR' levels for {len(weights)} pressure weights")
        arrays["h"] = np.zeros(len(names))
        arrays["h"][co2] = PPM * weights[:levels]
        defaults |= {"functional_names": ["XCO2"], "units": "ppm"}
    return defaults | arrays | {"names": names}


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
