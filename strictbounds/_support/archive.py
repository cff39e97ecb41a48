"""The stored format: a NumPy .npz of named arrays, with a JSON header that gives their kind and version."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray

from .errors import InputError
from .limits import check_size
from .storage import atomic_path

HEADER = "strictbounds.json"


class _Members(dict[str, Any]):
    """A dict whose missing keys are a fault of the file."""

    def __init__(self, path: str | os.PathLike[str], members: Mapping[str, Any]) -> None:
        super().__init__(members)
        self._path = path

    def __missing__(self, name: str) -> Any:
        raise InputError(f"{self._path} is damaged: it lacks {name!r}")


@dataclass(frozen=True, eq=False)
class Archive:
    """What `load_archive` read. Asking for an absent array or metadata key raises `InputError`."""

    version: int
    arrays: dict[str, NDArray[Any]]
    metadata: dict[str, Any]


def save_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    arrays: Mapping[str, Any],
    metadata: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write arrays of numbers or text, and metadata that JSON can hold, atomically to exactly `path`."""
    header = json.dumps({"kind": kind, "version": version, "metadata": dict(metadata or {})})
    with atomic_path(path, overwrite) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(HEADER, header)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, np.asarray(array), allow_pickle=False)


def load_archive(path: str | os.PathLike[str], kind: str, version: int) -> Archive:
    """Read an archive of this `kind`, such as "coverage study", written at `version` or any earlier one."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                check_size(f"{member.filename} in {path}", (member.file_size // 8,))
            header = json.loads(archive.read(HEADER))
            if header["kind"] != kind:
                raise InputError(f"{path} holds a {header['kind']}, not a {kind}")
            if header["version"] > version:
                raise InputError(
                    f"{path} has format version {header['version']}, and this release reads up to {version}; "
                    "upgrade strictbounds"
                )
            arrays = {
                name.removesuffix(".npy"): read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name != HEADER
            }
            return Archive(header["version"], _Members(path, arrays), _Members(path, header["metadata"]))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a {kind} saved by strictbounds, or is damaged: {error}") from None
