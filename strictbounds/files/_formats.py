"""Choosing the reader for a path. Each reader's library is imported only if it is needed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from ._objects import ObjectSource
from ._settings import Settings
from ._source import Source, readable

FORMATS = ".npz, MATLAB, HDF5 and netCDF files, and folders of CSV files"
MATLAB_73 = b"\x00\x02IM"  # the version and byte order that end the header; its text may say 7.0


def is_path(source: Any) -> bool:
    """Whether `source` names a file or folder, rather than holding arrays."""
    return isinstance(source, str | os.PathLike)


def open_source(source: Any, settings: Settings) -> Source:
    """A file is known by its first bytes, so that a MATLAB 7.3 file is never taken for plain HDF5."""
    if settings.columns and not (is_path(source) and Path(source).is_dir()):
        raise InputError("--column (columns= in Python) applies only to a folder of CSV files")
    if isinstance(source, Mapping):
        return ObjectSource(source)
    if not is_path(source):
        raise InputError(f"expected a path, a mapping or an xarray Dataset, got {type(source).__name__}")
    path = Path(source)
    if path.is_dir():
        from ._folder import FolderSource

        return FolderSource(path, settings)
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    with path.open("rb") as stream:
        start = stream.read(128)
    with readable(path):
        return _open_file(path, start)


def _open_file(path: Path, start: bytes) -> Source:
    suffix, hdf5 = path.suffix.lower(), start.startswith(b"\x89HDF")
    if start.startswith(b"PK"):
        from ._npz import NpzSource

        return NpzSource(path)
    if start.startswith(b"MATLAB") or (suffix == ".mat" and not hdf5):
        from ._matlab import Matlab73Source, MatlabSource

        return Matlab73Source(path) if start[124:] == MATLAB_73 else MatlabSource(path)
    if suffix == ".mat":
        raise InputError(f"{path} is HDF5 without MATLAB's header, so the order of its axes is unknown")
    if start.startswith(b"CDF") or suffix in (".nc", ".nc4", ".cdf"):
        from ._netcdf import NetcdfSource

        return NetcdfSource(path)
    if hdf5 or suffix in (".h5", ".hdf5", ".he5"):
        from ._hdf5 import Hdf5Source

        return Hdf5Source(path)
    if suffix in (".csv", ".tsv", ".txt", ".dat"):
        raise InputError(f"{path} is one table; give the folder that holds K.csv, h.csv, y.csv and the noise")
    raise InputError(f"{path} is empty, damaged or of another format; strictbounds reads {FORMATS}")
