"""From one sounding's raw arrays to a checked `Problem`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.arrays import aligned, as_floats, as_vector, labels_of
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.states import States, as_names
from .._support.errors import InputError
from ..files import _jpl
from ..files._settings import NO_BOUND, NOISE_ROLES, ROLES, TEXT_ROLES, Settings
from ..files._source import is_vector, texts

NOT_MODEL = {"y", "id", "prior_mean", "prior_cov", "truth"}


@dataclass(eq=False)
class Builder:
    """Builds a file's problems. A model or a noise covariance that soundings share is factorised once."""

    settings: Settings
    jpl: bool
    own_jacobians: bool  # each sounding has its own K, which may be padded
    names_vary: bool
    labelled: bool  # some array is a table with labels
    units: str
    model_type: type[LinearModel] = LinearModel
    _last_raw: dict[str, Any] = field(default_factory=dict)
    _last_model: LinearModel | None = None

    def __call__(self, raw: dict[str, Any]) -> Problem:
        n, p = raw["K"].shape
        arrays = {role: _converted(role, value, n, p) for role, value in raw.items()}
        if self.own_jacobians or "num_channels" in arrays or "num_states" in arrays:
            arrays = self._unpadded(arrays, n, p)
        if self.jpl:
            arrays = _jpl.adapt(arrays, own_h="h" in self.settings.variables)
        model = self._shared_or_new_model(raw, arrays)
        if self.labelled:
            _require_one_order(arrays, model)
        y, mean, cov, truth = (arrays.get(role) for role in ("y", "prior_mean", "prior_cov", "truth"))
        return Problem(
            model,
            None if y is None else model.as_data(y),
            None if mean is None else as_vector(mean, "prior_mean", model.p, model.names),
            None
            if cov is None
            else np.atleast_2d(aligned(cov, "prior_cov", model.names, axes=(0, -1))).copy(),
            None if truth is None else model.as_states(truth, "truth"),
            arrays.get("id", ""),
        )

    def _shared_or_new_model(self, raw: dict[str, Any], arrays: dict[str, Any]) -> LinearModel:
        same = {role for role, value in raw.items() if value is self._last_raw.get(role)}
        last = self._last_model
        if last and raw.keys() <= same | NOT_MODEL:
            return last
        if last and "noise_cov" in same and last.n == len(arrays["K"]) == len(raw["noise_cov"]):
            model = self._model(arrays | {"noise_cov": last.noise})
        else:
            model = self._model(arrays)
        self._last_raw, self._last_model = raw, model
        return model

    def _model(self, arrays: dict[str, Any]) -> LinearModel:
        K, h = arrays["K"], arrays["h"]
        if (
            "y" in arrays
            and np.shape(arrays["y"])[-1:] == K.shape[1:] != K.shape[:1]
            and len(K) in np.shape(h)
        ):
            raise InputError(f"K has shape {K.shape}, but y and h fit its transpose; use --transpose K")
        names = arrays.get("names") or labels_of(K, -1) or labels_of(h, -1)
        states = States(K.shape[1], None if names is None else as_names(names, "names", K.shape[1]))
        bounds = [self.settings.bound(side, arrays.get(side), states, self.names_vary) for side in NO_BOUND]
        title = getattr(h, "name", None)  # the label of a lone row or column
        return self.model_type(
            K,
            h,
            **{role: arrays[role] for role in (*NOISE_ROLES, "offset") if role in arrays},
            constraints=Constraints(*bounds, *map(arrays.get, ("A", "b", "A_eq", "b_eq"))),
            linearised_at=(arrays["x0"], arrays["y0"]) if "x0" in arrays else None,
            names=states.names,
            functional_names=arrays.get("functional_names", title if isinstance(title, str) else None),
            units=arrays.get("units", self.units),
        )

    def _unpadded(self, arrays: dict[str, Any], n: int, p: int) -> dict[str, Any]:
        """Cut each array to the sounding's own channels and states."""
        if "num_states" not in arrays and self.jpl:
            arrays["num_states"] = sum(map(bool, arrays["names"]))
        kept: dict[str, Any] = {
            "n": _leading(arrays, "num_channels", n),
            "p": _leading(arrays, "num_states", p),
        }
        y = arrays.get("y", ())
        if "num_channels" not in arrays and np.shape(y) == (n,) and np.count_nonzero(missing := np.isnan(y)):
            blank = np.flatnonzero(missing)  # padding has neither data nor a row of K
            padding = blank[~np.nan_to_num(np.asarray(arrays["K"])[blank]).any(axis=1)]
            if len(padding) == n:
                raise InputError("K and y hold only fill values")
            if len(padding):
                kept["n"] = np.delete(np.arange(n), padding)
        for letter, size in (("n", n), ("p", p)):
            if kept[letter] is not None:
                arrays = {
                    role: _cut(value, ROLES[role], letter, size, kept[letter])
                    for role, value in arrays.items()
                }
        return arrays


def _converted(role: str, value: Any, n: int, p: int) -> Any:
    """Text or float64, with a lone row or column as a vector. A pandas object keeps its labels."""
    if role in TEXT_ROLES:
        listed = texts(value)
        if role in ("id", "units") and len(set(listed)) > 1:
            raise InputError(f"a problem has one text for {role}, but this one has {listed[:5]}")
        return listed if ROLES[role] else "".join(listed[:1])
    if type(value) is np.ndarray and value.dtype.kind in "fiu":
        value = value.astype(np.float64, copy=False)
    elif not hasattr(value, "iloc"):
        value = as_floats(value, role)
    if value.ndim < 2 or len(ROLES[role]) != 1 or not is_vector(value.shape):
        return value
    several = role in ("y", "h") and value.size > (n if role == "y" else p) == 1
    return value if several else value.squeeze()


def _leading(arrays: dict[str, Any], role: str, size: int) -> slice | None:
    if role not in arrays:
        return None
    count = np.asarray(arrays[role], dtype=float).ravel()
    if count.shape != (1,) or not 1 <= count[0] <= size or count[0] % 1:
        raise InputError(f"{role} must be a whole number from 1 to {size}, but is {arrays[role]}")
    return None if count[0] == size else slice(int(count[0]))


def _cut(value: Any, letters: str, letter: str, size: int, kept: Any) -> Any:
    if isinstance(value, list):
        return value[kept] if letters == letter else value
    for axis, own in enumerate(reversed(letters), start=1):
        if own == letter and np.ndim(value) >= axis and value.shape[-axis] == size:
            value = np.asarray(value)[(..., kept, *[slice(None)] * (axis - 1))]
    return value


def _require_one_order(arrays: dict[str, Any], model: LinearModel) -> None:
    """Where labels cannot align the arrays, they must not disagree about the order."""
    for letter, known in (("n", model.channel_labels), ("p", model.names)):
        labelled = {
            role: labels_of(value, ROLES[role].index(letter) - len(ROLES[role]))
            for role, value in arrays.items()
            if letter in ROLES[role] and role not in TEXT_ROLES and np.size(value) > 1
        }
        orders = {role: tuple(map(str, labels)) for role, labels in labelled.items() if labels}
        if known is None and len(set(orders.values())) > len(set(map(frozenset, orders.values()))):
            raise InputError(f"{' and '.join(orders)} have their labels in different orders; label K as well")
        for role, order in orders.items():
            if len(orders) < len(labelled) and _is_shuffled_count(order):
                raise InputError(f"{role} is numbered out of order ({', '.join(order[:4])}, ...); sort it")


def _is_shuffled_count(labels: tuple[str, ...]) -> bool:
    """Labels that count in order are dropped on reading, so these cannot be aligned with them."""
    counts = [tuple(str(start + i) for i in range(len(labels))) for start in (0, 1)]
    return any(labels != count and set(labels) == set(count) for count in counts)
