"""Arrays that are in memory already: a mapping, or an xarray Dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._model.arrays import labels_of
from .._support.errors import InputError
from ._source import Source, Variable, in_memory


class ObjectSource(Source):
    """xarray objects are aligned by coordinate."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._one_order = hasattr(arrays, "data_vars")  # so that no labels are needed to align the arrays
        if self._one_order:
            self._arrays = _with_letters_joined(arrays)
            return
        if any(type(value).__module__.startswith(("h5py", "netCDF4")) for value in arrays.values()):
            raise InputError("h5py and netCDF4 objects may hide missing values; give the file's path instead")
        aligned = _aligned(arrays)
        self._arrays = {name: value for name, value in arrays.items() if value is not None} | aligned
        for name, stack in aligned.items():
            if stack.ndim > 2 and stack.indexes:
                if any(hasattr(value, "iloc") and labels_of(value, -1) for value in arrays.values()):
                    raise InputError(
                        f"pandas labels cannot be aligned with {name}; use xarray for all arrays"
                    )
                self._arrays, self._one_order = {**stack.coords, **self._arrays}, True

    def names(self) -> Iterable[str]:
        return map(str, getattr(self._arrays, "variables", self._arrays))

    def variable(self, name: str) -> Variable:
        value = self._arrays[name]
        variable = in_memory(name, value)
        if self._one_order or not getattr(value, "indexes", None):
            return variable
        table = value.copy(data=variable.read()).to_pandas()  # xarray puts NaN for what is masked
        return replace(in_memory(name, table), dims=variable.dims, units=variable.units)


def _with_letters_joined(dataset: Any) -> Any:
    """Text that was opened without decoding has one more axis, for its letters."""
    lettered = [name for name, variable in dataset.variables.items() if variable.dtype == "S1"]
    if not lettered:
        return dataset
    import xarray as xr

    decoded = xr.decode_cf(dataset, mask_and_scale=False, decode_times=False, decode_timedelta=False)
    return dataset.drop_vars(lettered).assign({name: decoded.variables[name] for name in lettered})


def _aligned(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The DataArrays among `arrays`, each dimension in the order of the first of them, or of K."""
    names = sorted((name for name in arrays if hasattr(arrays[name], "to_dataset")), key=lambda n: n != "K")
    if not names:
        return {}
    import xarray as xr

    joined = [_with_letters_joined(arrays[name].to_dataset(name="_"))["_"] for name in names]
    titled = [array.rename(arrays[name].name) for name, array in zip(names, joined, strict=True)]
    try:
        return dict(zip(names, xr.align(*titled, join="left", copy=False), strict=True))
    except ValueError as error:
        raise InputError(f"the coordinates of {', '.join(names)} do not agree: {error}") from None
