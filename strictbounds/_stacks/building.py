"""From one sounding's arrays, as the file stores them, to a checked `Problem`.

The arrays are held in a dict by role: "K", "y", "noise_std" and the other keys of `ROLES`.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, aligned, as_floats, as_vector
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.states import States, as_names
from .._support.errors import InputError
from ..files._settings import NOISE_ROLES, TEXT_ROLES, Settings
from ..files._source import is_vector, texts
from . import jpl
from .assuming import with_assumptions
from .label_order import require_one_order_of_entries
from .trimming import AXES, state_labels, with_flags, without_bad_channels, without_padding

NOT_MODEL = {"y", "id", "prior_mean", "prior_cov", "truth", "shared_jacobian", "shared_cov"}


@dataclass(eq=False)
class Builder:
    """Builds a file's problems. A model or a noise covariance that soundings share is factorised once."""

    settings: Settings
    jpl: bool  # the file is the output of JPL's retrieval
    own_jacobians: bool  # each sounding has its own K, which may be padded
    names_vary: bool  # each sounding has its own state names
    labelled: bool  # some array is a table with labels
    units: str
    dropped: Mask | None  # the channels that the user leaves out
    _last_stored: dict[str, Any] = field(default_factory=dict)
    _last_model: LinearModel | None = None

    def __call__(self, stored: dict[str, Any]) -> Problem:
        arrays = self._tidied(stored)
        model = self._shared_or_new_model(stored, arrays)
        y = arrays.get("y")
        mean = arrays.get("prior_mean")
        cov = arrays.get("prior_cov")
        truth = arrays.get("truth")
        return Problem(
            model,
            y=None if y is None else model.as_data(y),
            prior_mean=None if mean is None else as_vector(mean, "prior_mean", model.p, model.names),
            prior_cov=None if cov is None else _prior_covariance(cov, model),
            truth=None if truth is None else model.as_states(truth, "truth"),
            id=arrays.get("id", ""),
            prior_from_y=self._prior_depends_on_y(model),
            elements_from_y=tuple(self._priors_from_y(model.states).nonzero()[0].tolist()),
            shared_jacobian=arrays.get("shared_jacobian"),
            shared_cov=arrays.get("shared_cov"),
        )

    @property
    def not_model(self) -> set[str]:
        """The roles that can change without a new model. The prior can, unless it gives an ellipsoid."""
        return NOT_MODEL - {"prior_mean", "prior_cov"} if self.settings.assumed.ellipsoid else NOT_MODEL

    def _tidied(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The arrays in our types and conventions, with only this sounding's usable channels and states."""
        arrays = {role: _converted(role, value, stored["K"].shape) for role, value in stored.items()}
        if self.labelled:
            require_one_order_of_entries(arrays)
        if self.dropped is not None:
            arrays = with_flags(arrays, self.dropped)
        if self.jpl:
            arrays = jpl.screened(arrays)
        if self.own_jacobians or "num_channels" in arrays or "num_states" in arrays:
            arrays = without_padding(arrays)
        _require_upright_jacobian(arrays)
        if self.jpl:
            arrays = jpl.adapted(arrays, own_h="h" in self.settings.variables)
        if "bad_channels" in arrays:
            arrays = without_bad_channels(arrays)
        return arrays

    def _shared_or_new_model(self, stored: dict[str, Any], arrays: dict[str, Any]) -> LinearModel:
        """An array that soundings share is the very same object each time."""
        last = self._last_model
        unchanged = {role for role, value in stored.items() if value is self._last_stored.get(role)}
        if last and stored.keys() <= unchanged | self.not_model:
            return last
        if last and "noise_cov" in unchanged and last.n == len(arrays["K"]) == len(stored["noise_cov"]):
            arrays = arrays | {"noise_cov": last.noise}  # neither sounding dropped a channel
        self._last_model = self._new_model(arrays)
        self._last_stored = stored
        return self._last_model

    def _new_model(self, arrays: dict[str, Any]) -> LinearModel:
        p = arrays["K"].shape[1]
        names = state_labels(arrays)
        states = States(p, None if names is None else as_names(names, "names", p))
        return LinearModel(
            arrays["K"],
            arrays["h"],
            **{role: arrays[role] for role in NOISE_ROLES if role in arrays},
            constraints=self._constraints(arrays, states),
            offset=arrays.get("offset"),
            linearised_at=(arrays["x0"], arrays["y0"]) if "x0" in arrays else None,
            names=states.names,
            functional_names=arrays.get("functional_names", _title(arrays["h"])),
            units=arrays.get("units", self.units),
            approximate=self.jpl,  # JPL's Jacobian is taken at a state that was retrieved from y
        )

    def _constraints(self, arrays: dict[str, Any], states: States) -> Constraints:
        """The file's constraints, with the user's bounds put over them, and the sets that were assumed."""
        lower = self.settings.bound("lower", arrays.get("lower"), states, self.names_vary)
        upper = self.settings.bound("upper", arrays.get("upper"), states, self.names_vary)
        rows = {role: arrays.get(role) for role in ("A", "b", "A_eq", "b_eq")}
        stated = Constraints(lower, upper, **rows)
        return with_assumptions(stated, self.settings.assumed, arrays, states, self._priors_from_y(states))

    def _prior_depends_on_y(self, model: LinearModel) -> bool:
        """A reference matters only through its distance to the constraints, so free elements do not count."""
        from_y = self._priors_from_y(model.states)
        return bool(from_y.any() and from_y[model.constraints.constrained_elements()].any())

    def _priors_from_y(self, states: States) -> Mask:
        if not self.jpl or "prior_mean" in self.settings.variables:
            return np.zeros(states.size, dtype=bool)
        return jpl.priors_from_y(states.names or ())


def _converted(role: str, value: Any, shape_of_K: tuple[int, int]) -> Any:
    """Text or float64, with a lone row or column as a vector. A pandas object keeps its labels."""
    if role in TEXT_ROLES:
        return _as_text(role, value)
    if type(value) is np.ndarray and value.dtype.kind in "fiu":
        value = value.astype(np.float64, copy=False)
    elif not hasattr(value, "iloc"):
        value = as_floats(value, role)
    if role == "shared_jacobian" and value.ndim == 1:  # one error, whose channels may yet be dropped
        return value.to_frame() if hasattr(value, "iloc") else value[:, None]
    if value.ndim < 2 or len(AXES[role]) != 1 or not is_vector(value.shape):
        return value
    # With only one channel or state, a longer y or h holds several draws or functionals.
    n, p = shape_of_K
    several = value.size > 1 and ((role == "y" and n == 1) or (role == "h" and p == 1))
    return value if several else value.squeeze()


def _as_text(role: str, value: Any) -> list[str] | str:
    listed = texts(value)
    if AXES[role]:
        return listed
    if len(set(listed)) > 1:
        raise InputError(f"a problem has one text for {role}, but this one has {listed[:5]}")
    return listed[0] if listed else ""


def _require_upright_jacobian(arrays: dict[str, Any]) -> None:
    rows, columns = arrays["K"].shape
    y_fits_columns = np.shape(arrays.get("y", ()))[-1:] == (columns,)
    if rows != columns and y_fits_columns and rows in np.shape(arrays["h"]):
        raise InputError(f"K has shape {(rows, columns)}, but y and h fit its transpose; use --transpose K")


def _title(h: Any) -> str | None:
    """The label of a lone row or column of a table."""
    name = getattr(h, "name", None)
    return name if isinstance(name, str) else None


def _prior_covariance(cov: Any, model: LinearModel) -> Array:
    """Aligned but unchecked: a bad one must cost only the methods that use it."""
    return np.atleast_2d(aligned(cov, "prior_cov", model.names, axes=(0, -1))).copy()
