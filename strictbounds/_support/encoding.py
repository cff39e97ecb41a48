"""Missing values and packing: the one place where HDF5, netCDF and xarray attributes are applied.

Each library applies a different part of the CF conventions, so none is left to do it.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import InputError

# What netCDF stores for a value that was never written, unless the variable has a _FillValue.
NETCDF_FILLS = {
    "i1": -127,
    "i2": -32767,
    "i4": -2147483647,
    "i8": -9223372036854775806,
    "u1": 255,
    "u2": 65535,
    "u4": 4294967295,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
# Products pack with these too, but one multiplies where another divides, or adds where another subtracts.
_OTHER_SCALES = ("scale", "scalingfactor", "factor", "slope")
_OTHER_SHIFTS = ("offset", "intercept")


@dataclass(frozen=True)
class Encoding:
    """How stored numbers stand for values: value = stored · scale + shift, unless it is missing."""

    dtype: np.dtype[Any]  # of the stored numbers, once their sign is as _Unsigned says
    fills: frozenset[float] = frozenset()
    low: float | None = None  # the valid range of the stored numbers
    high: float | None = None
    scale: float = 1.0
    shift: float = 0.0
    changes_sign: bool = False

    @classmethod
    def of(cls, name: str, dtype: Any, attributes: Mapping[Any, Any], unwritten: Any = None) -> "Encoding":
        """From an array's attributes. `unwritten` is what its file holds where nothing was written."""
        stored = np.dtype(dtype).newbyteorder("=")
        if stored.kind not in "fiu":
            return cls(stored)
        given = _Attributes(name, attributes)
        meant = _with_stated_sign(stored, given.text("unsigned"))
        scale, shift = _packing(given, stored)

        fills = [*given.numbers("fillvalue"), *given.numbers("missingvalue")]
        fill_is_ordinary = meant != stored and stored.itemsize == 1  # it would be 129, of 0 to 255
        if unwritten is not None and not fill_is_ordinary:
            fills.append(unwritten)
        forms = {_as_stored(form, stored, meant) for fill in fills for form in _written_forms(fill)}

        limits = _valid_range(given)
        is_fractional = any(limit is not None and np.isfinite(limit) and limit % 1 for limit in limits)
        if is_fractional and stored.kind != "f":  # so they are limits on the unpacked values
            low, high = (None if limit is None else (float(limit) - shift) / scale for limit in limits)
            if scale < 0:
                low, high = high, low
        else:
            low, high = (None if limit is None else _as_stored(limit, stored, meant) for limit in limits)
        comparable = frozenset(fill for fill in forms if not math.isnan(fill))
        return cls(meant, comparable, low, high, scale, shift, changes_sign=meant != stored)

    @property
    def is_packed(self) -> bool:
        """Whether the stored numbers differ from the values."""
        return (self.scale, self.shift) != (1, 0)

    def decode(self, stored: Any) -> Any:
        """The values, masked where they are missing. Whole numbers stay so unless they are packed."""
        if self.dtype.kind not in "fiu":
            return stored
        stored = np.asarray(stored)
        if stored.dtype.kind in "iu":
            stored = stored.astype(self.dtype, copy=False)
        values = stored.astype(np.float64) * self.scale + self.shift if self.is_packed else stored
        return _masked(values, self._missing(stored))

    def mask_unpacked(self, values: Any) -> Any:
        """For values that another library has unpacked, without masking all that is missing."""
        if not self.is_packed:
            return _masked(values, self._missing(values))
        stored = (values.astype(np.float64) - self.shift) / self.scale
        if self.dtype.kind != "f":
            return _masked(values, self._missing(np.rint(stored)))
        near_fills = [np.isclose(stored, fill, rtol=1e-6, atol=0) for fill in self.fills]
        return _masked(values, self._missing(stored) + near_fills)

    def _missing(self, stored: Any) -> list[Any]:
        """A mask for each way of being missing."""
        masks = [stored == fill for fill in self.fills]
        if self.low is not None:
            masks.append(stored < self.low)
        if self.high is not None:
            masks.append(stored > self.high)
        return masks


def netcdf_fill(dtype: Any, attributes: Mapping[Any, Any]) -> float | None:
    """What a netCDF variable holds where nothing was written, if it does not say so itself."""
    return None if "_FillValue" in attributes else NETCDF_FILLS.get(np.dtype(dtype).str[1:])


def is_xarray(value: Any) -> bool:
    """Whether `value` is a DataArray or one of xarray's variables. This does not import xarray."""
    return type(value).__module__.startswith("xarray") and hasattr(value, "dtype")


def xarray_values(name: str, array: Any) -> Any:
    """The decoded values of an xarray object. xarray moves what it has applied from attrs to encoding."""
    values = np.asarray(array)
    if values.dtype.kind not in "fiu":
        return values
    from_file = "dtype" in array.encoding
    dtype = np.dtype(array.encoding.get("dtype", values.dtype))
    attributes = {**array.encoding, **array.attrs}
    unwritten = netcdf_fill(dtype, attributes) if from_file or dtype.kind == "f" else None
    encoding = Encoding.of(name, dtype, attributes, unwritten)
    if array.encoding.keys() & {"scale_factor", "add_offset"}:
        return encoding.mask_unpacked(values)
    if encoding.is_packed and values.dtype.kind == "f" and not from_file:
        raise InputError(  # arithmetic keeps the attributes, so unpacking by hand leaves them there
            f"{name} has packing attributes, but may have been unpacked already. If so, remove them with "
            ".drop_attrs(); if not, use xarray.decode_cf"
        )
    return encoding.decode(values)


class _Attributes:
    """An array's attributes, found whatever their letter case and underscores: ScaleFactor is scalefactor."""

    def __init__(self, array_name: str, attributes: Mapping[Any, Any]) -> None:
        self.array_name = array_name
        self._attributes = attributes
        self._spellings: dict[str, list[Any]] = {}
        for key in attributes:
            self._spellings.setdefault(re.sub(r"[\W_]", "", str(key)).lower(), []).append(key)

    def spelling(self, key: str) -> str:
        return str(self._spellings[key][0])

    def text(self, key: str) -> str:
        return "".join(map(str, self._items(key))).lower()

    def numbers(self, key: str) -> list[Any]:
        """Numbers keep their type. They may be written as text, and other text is left out."""
        found: list[Any] = []
        for item in self._items(key):
            if isinstance(item, np.number):
                found.append(item)
            elif isinstance(item, str):
                found += _numbers_in(item)
        return found

    def number(self, key: str, default: Any) -> Any:
        if not self._items(key):
            return default
        numbers = self.numbers(key)
        if len(set(numbers)) != 1 or np.isnan(numbers[0]):
            raise self.error(key, "must be one number; correct it, or store the values unpacked")
        return numbers[0]

    def error(self, key: str, complaint: str) -> InputError:
        return InputError(f"the attribute {self.spelling(key)} of {self.array_name} {complaint}")

    def _items(self, key: str) -> list[Any]:
        items = [item for own in self._spellings.get(key, ()) for item in np.ravel(self._attributes[own])]
        return [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]


def _numbers_in(text: str) -> list[float]:
    try:
        return [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        return []


def _with_stated_sign(stored: np.dtype[Any], unsigned: str) -> np.dtype[Any]:
    kind = {"true": "u", "false": "i"}.get(unsigned)
    return np.dtype(f"{kind}{stored.itemsize}") if kind and stored.kind != "f" else stored


def _packing(given: _Attributes, stored: np.dtype[Any]) -> tuple[float, float]:
    """The scale and the shift. Packing whose formula the attributes do not settle is refused."""
    scale = float(given.number("scalefactor", 1))
    shift = float(given.number("addoffset", 0))
    if not scale:
        raise given.error("scalefactor", "is zero; correct it, or store the values unpacked")
    may_be_packed = stored.kind != "f" or given.numbers("scalefactor")
    for keys, neutral in ((_OTHER_SCALES, 1), (_OTHER_SHIFTS, 0)):
        for key in keys:
            if may_be_packed and any(number != neutral for number in given.numbers(key)):
                raise given.error(
                    key,
                    "suggests packing, but products differ in its formula. Store the values unpacked, or "
                    "replace it so that value = stored * scale_factor + add_offset",
                )
    return scale, shift


def _valid_range(given: _Attributes) -> tuple[Any, Any]:
    both = given.numbers("validrange") or [None, None]
    if len(both) != 2:
        raise given.error("validrange", "must be two numbers; correct it or remove it")
    return given.number("validmin", both[0]), given.number("validmax", both[1])


def _written_forms(fill: Any) -> list[Any]:
    """A float32 −999.9 may stand in float64 data with its own rounding, or with that of float64."""
    return [fill, float(str(fill))] if isinstance(fill, np.float32) else [fill]


def _as_stored(number: Any, stored: np.dtype[Any], meant: np.dtype[Any]) -> Any:
    """An attribute's number as the data would hold it: rounded to their precision, and with their sign."""
    number = np.asarray(number).item()
    if stored.kind == "f":
        return stored.type(number).item() if abs(number) <= np.finfo(stored).max.item() else number
    if meant != stored and np.iinfo(stored).min <= number <= np.iinfo(stored).max:
        return np.array(number, stored).astype(meant).item()
    return number


def _masked(values: Any, masks: list[Any]) -> Any:
    hits = [mask for mask in masks if mask.any()]
    return np.ma.masked_array(values, np.logical_or.reduce(hits)) if hits else values
