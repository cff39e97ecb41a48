"""HDF5 files, with their links and virtual datasets."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import h5py

from .._support.encoding import Encoding
from .._support.errors import InputError
from ._source import Source, Variable, contiguous_chunks, texts


class Hdf5Source(Source):
    """Datasets in any group, under each of their names. Links are followed, to other files too."""

    random_access = True

    def __init__(self, path: Path) -> None:
        self.file = h5py.File(path.absolute(), "r")

    def names(self) -> Iterable[str]:
        """A broken link is listed too, so that it is refused if it is needed. A group is listed once."""
        found = []
        seen = set()
        pending = deque([("", self.file["/"])])
        while pending:
            prefix, group = pending.popleft()
            if group in seen:
                continue
            seen.add(group)
            for key in group:
                if not _is_group(group, key):
                    found.append(f"{prefix}{key}")
                elif isinstance(group.get(key, getlink=True), h5py.HardLink):
                    pending.appendleft((f"{prefix}{key}/", group[key]))
                else:  # last, so that a group goes by its own name and not by an alias
                    pending.append((f"{prefix}{key}/", group[key]))
        return sorted(found)

    def variable(self, name: str) -> Variable:
        dataset = self.node(name)
        if not isinstance(dataset, h5py.Dataset) or dataset.shape is None or dataset.external:
            raise InputError(f"{name} has no array of data in this file")
        if dataset.file != self.file:
            self.linked_files |= {Path(dataset.file.filename)}
        if dataset.is_virtual:
            self.linked_files |= _checked_sources(name, dataset)
        encoding = _encoding(name, dataset)
        is_blank = _is_blank(dataset)

        def fetch(index: tuple[slice, ...]) -> object:
            if is_blank:
                raise InputError(f"{name} was created but never written, and would read as zeros; write it")
            return encoding.decode(dataset[index])

        scales = [axis[0].name.lstrip("/") if len(axis) else "" for axis in dataset.dims]
        return Variable(
            name,
            dataset.shape,
            fetch,
            dims=tuple(scales) if scales and all(scales) else None,
            chunks=dataset.chunks or contiguous_chunks(dataset.shape),
            units=texts(dataset.attrs.get("units", dataset.attrs.get("Units", "")))[0],
        )

    def node(self, name: str) -> h5py.HLObject:
        """The dataset or group that a name leads to."""
        try:
            return self.file[name]
        except (KeyError, RuntimeError):
            link = self.file.get(name, getlink=True)
            if not isinstance(link, h5py.SoftLink | h5py.ExternalLink):
                raise
        target = f"{link.path} in {link.filename}" if isinstance(link, h5py.ExternalLink) else link.path
        raise InputError(
            f"{name} is a link to {target}, which cannot be opened; restore it or remove the link"
        )

    def close(self) -> None:
        self.file.close()


def _is_group(parent: h5py.Group, key: str) -> bool:
    try:
        return parent.get(key, getclass=True) is h5py.Group
    except (KeyError, RuntimeError):  # a broken link
        return False


def _encoding(name: str, dataset: h5py.Dataset) -> Encoding:
    has_fill = dataset.dtype.kind in "fiu" and dataset.fillvalue != 0  # zero is HDF5's default, and is data
    return Encoding.of(name, dataset.dtype, dataset.attrs, dataset.fillvalue if has_fill else None)


def _is_blank(dataset: h5py.Dataset) -> bool:
    """Whether nothing was ever stored, and no fill value was chosen either."""
    if dataset.is_virtual or not dataset.size:
        return False
    has_fill = dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
    return not has_fill and dataset.id.get_offset() is None and not dataset.id.get_storage_size()


def _checked_sources(name: str, virtual: h5py.Dataset) -> set[Path]:
    """The files behind it. HDF5 reads an absent source as the fill value, and ignores their attributes."""
    own = _encoding(name, virtual)
    paths = set()
    mapped = 0
    for part in virtual.virtual_sources():
        where = f"{name} is a virtual dataset, and its source {part.dset_name} in {part.file_name}"
        path = _source_file(Path(virtual.file.filename), part.file_name)
        if path is None:
            raise InputError(f"{where} is absent; put that file beside this one")
        with h5py.File(path, "r") as file:
            source = file.get(part.dset_name)
            if not isinstance(source, h5py.Dataset) or _is_blank(source):
                raise InputError(f"{where} is absent or was never written; restore it")
            if source.is_virtual:
                paths |= _checked_sources(name, source)
            if not _decodes_alike(own, _encoding(name, source)):
                raise InputError(
                    f"{where} has fill values, limits or packing of its own; give {name} the same attributes"
                )
        paths.add(path)
        mapped += part.vspace.get_select_npoints()
    if mapped < virtual.size and virtual.fillvalue == 0 and 0 not in own.fills:
        raise InputError(
            f"{name} is a virtual dataset with gaps, which would read as zeros; give it a fill value of NaN"
        )
    return paths


def _source_file(holder: Path, stated: str) -> Path | None:
    """Where HDF5 will find the file, in the order in which it looks."""
    if stated == ".":
        return holder
    path = Path(stated)
    relative = Path(path.name) if path.is_absolute() else path
    places = (holder.parent / path, holder.parent / relative, relative)
    return next(filter(Path.is_file, places), None)


def _decodes_alike(virtual: Encoding, source: Encoding) -> bool:
    """Whether the virtual dataset's encoding does all that its source's asks for."""
    same_sign = virtual.changes_sign == source.changes_sign
    same_packing = not source.is_packed or (virtual.scale, virtual.shift) == (source.scale, source.shift)
    same_limits = source.low in (None, virtual.low) and source.high in (None, virtual.high)
    return same_sign and same_packing and same_limits and source.fills <= virtual.fills
