"""HDF5 files, with the fill values and packing that h5py leaves alone."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._support.errors import InputError
from ._source import Source, Variable, contiguous_chunks


class Hdf5Source(Source):
    """Datasets in any group. Links to other files are not followed."""

    random_access = True

    def __init__(self, path: Path) -> None:
        self.file = h5py.File(path, "r")

    def names(self) -> Iterable[str]:
        found: list[str] = []

        def collect(name: bytes, info: Any) -> None:
            if info.type == h5py.h5o.TYPE_DATASET:
                found.append(name.decode(errors="replace"))

        h5py.h5o.visit(self.file.id, collect, info=True)
        return found

    def variable(self, name: str) -> Variable:
        dataset = self.file[name]
        if dataset.shape is None or dataset.external:
            raise InputError(f"{name} has no data in this file")
        attributes = {key: np.ravel(dataset.attrs[key]) for key in _CONVENTIONS if key in dataset.attrs}
        fills = [*attributes.get("_FillValue", ()), *attributes.get("missing_value", ())]
        numeric = dataset.dtype.kind in "fiu"
        if numeric and dataset.fillvalue != 0:  # zero is HDF5's default, and is data
            fills.append(dataset.fillvalue)
        scales = [axis[0].name.lstrip("/") if len(axis) else "" for axis in dataset.dims]
        units = attributes.get("units", attributes.get("Units", [""]))[0]
        return Variable(
            name,
            dataset.shape,
            lambda index: (
                _decoded(np.asarray(dataset[index]), fills, attributes) if numeric else dataset[index]
            ),
            tuple(scales) if scales and all(scales) else None,
            dataset.chunks or contiguous_chunks(dataset.shape),
            units.decode(errors="replace") if isinstance(units, bytes) else str(units),
        )

    def close(self) -> None:
        self.file.close()


_CONVENTIONS = (
    *("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"),
    *("scale_factor", "add_offset", "units", "Units"),
)


def _decoded(raw: Any, fills: list[Any], attributes: dict[str, Any]) -> Any:
    """Mask, then unpack, as the CF conventions say."""
    low, high = attributes.get("valid_range", (None, None))
    low, high = attributes.get("valid_min", [low])[0], attributes.get("valid_max", [high])[0]
    # A float64 attribute on float32 data matches only after rounding.
    tests = [raw == (raw.dtype.type(fill) if raw.dtype.kind == "f" else fill) for fill in set(fills)]
    tests += [] if low is None else [raw < low]
    tests += [] if high is None else [raw > high]
    if "scale_factor" in attributes or "add_offset" in attributes:
        scale, shift = attributes.get("scale_factor", [1.0])[0], attributes.get("add_offset", [0.0])[0]
        raw = raw.astype(np.float64) * float(scale) + float(shift)
    hits = [test for test in tests if test.any()]
    return np.ma.masked_array(raw, np.logical_or.reduce(hits)) if hits else raw
