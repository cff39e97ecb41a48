"""Turning what users pass into checked float64 arrays."""

from collections.abc import Hashable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.encoding import is_xarray, xarray_values
from .._support.errors import InputError
from .._support.limits import check_size

Array = NDArray[np.float64]
Mask = NDArray[np.bool_] | Any  # NumPy types a reduction over one axis as possibly scalar
Indices = NDArray[np.intp]
Labels = Sequence[Hashable] | None

EPSILON = float(np.finfo(np.float64).eps)


def as_floats(value: Any, name: str) -> Array:
    """A float64 array from a list, array, pandas, xarray or sparse object. Masked entries become NaN."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if hasattr(value, "toarray"):
        check_size(name, value.shape)
        value = value.toarray()
    elif is_xarray(value):
        value = xarray_values(name, value)
    try:
        array = np.ma.asarray(value)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype} values")
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None


def require_finite(array: Array, name: str, allow_infinite: bool = False) -> Array:
    """Refuse missing values, naming the first."""
    good = ~np.isnan(array) if allow_infinite else np.isfinite(array)
    if np.count_nonzero(good) < array.size:
        where = np.argwhere(~good)[0].tolist()
        kind = "NaN or masked" if np.isnan(array[tuple(where)]) else "infinite"
        raise InputError(f"{name}{where or ''} is {kind} ({np.count_nonzero(~good)} such value(s) in all)")
    return array


def labels_of(value: Any, axis: int) -> Labels:
    """The labels that a pandas or xarray object has on an axis, unless they only count 0, 1, 2, ..."""
    if hasattr(value, "dims") and value.ndim:
        index = value.indexes.get(value.dims[axis])
    else:
        index = value.axes[axis] if hasattr(value, "iloc") else None
    if index is None or list(index) == list(range(len(index))):
        return None
    return list(index)


def aligned(value: Any, name: str, labels: Labels, axes: Sequence[int] = (-1,)) -> Array:
    """`value` as floats, with its labelled `axes` put in the order of `labels`."""
    array = as_floats(value, name)
    for axis in axes:
        own = labels_of(value, axis) if labels is not None else None
        if own is None or labels is None:
            continue
        position = {str(label): i for i, label in enumerate(own)}
        if len(own) != len(labels) or position.keys() != set(map(str, labels)):
            odd = sorted(position.keys() ^ set(map(str, labels)))[:5] or "some are repeated"
            raise InputError(f"the labels of {name} do not match the model's: {odd}")
        array = array.take([position[str(label)] for label in labels], axis=axis)
    return array


def as_vector(
    value: Any,
    name: str,
    size: int,
    labels: Labels = None,
    *,
    broadcast: bool = False,
    infinite: bool = False,
) -> Array:
    """A new, checked vector of `size` entries. With `broadcast`, one number stands for all."""
    array = require_finite(aligned(value, name, labels), name, infinite)
    if array.ndim == 0 and (broadcast or size == 1):
        return np.full(size, array)
    if array.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), but has shape {array.shape}")
    return array.copy()


def as_rows(value: Any, name: str, width: int, labels: Labels = None, finite: bool = True) -> Array:
    """One row of `width` entries, or a stack of them."""
    array = np.atleast_1d(aligned(value, name, labels))
    if array.ndim > 2 or array.shape[-1] != width:
        raise InputError(f"{name} must have shape ({width},) or (rows, {width}), but has shape {array.shape}")
    return require_finite(array, name) if finite else array


def in_shape(array: Any, shape: tuple[int, ...]) -> Any:
    """`array` reshaped; a scalar if the shape is ()."""
    return array.reshape(shape) if shape else array.flat[0]


def as_level(value: Any, name: str = "alpha") -> float:
    """A probability strictly between 0 and 1."""
    if not isinstance(value, (float, Real)) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1 (0.05 for a 95% interval), got {value!r}")
    return float(value)


def as_count(value: Any, name: str) -> int:
    """A whole number of at least 1."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, got {value!r}")
    return int(value)


def as_positive(value: Any, name: str) -> float:
    """One finite number above zero."""
    (number,) = as_vector(value, name, 1)
    if number <= 0:
        raise InputError(f"{name} must be positive, got {number:g}")
    return float(number)


def frozen(array: Array) -> Array:
    """Make an array that we own read-only, since factorisations of it are cached."""
    array.flags.writeable = False
    return array
