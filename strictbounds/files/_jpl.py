"""The output of JPL's Level 2 retrieval for OCO-2, OCO-3 and GOSAT: one sounding, or an aggregate."""

from collections.abc import Collection, Mapping

from .._support.errors import InputError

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
DAMPING = "RetrievalResults/last_step_levenberg_marquardt_parameter"
_OUTCOME = "RetrievalResults/outcome_flag"
_STEP_PLACES = {
    "damping": DAMPING,
    "fitted_y": PLACES["y"][0],
    "fitted_std": PLACES["noise_std"][0],
    "x_a": PLACES["prior_mean"][0],
    "S_a": PLACES["prior_cov"][0],
}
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
