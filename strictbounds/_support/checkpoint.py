"""A folder that keeps the finished chunks of one run."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .archive import load_archive, save_archive
from .errors import InputError
from .storage import reserved

Chunk = Mapping[str, NDArray[Any]]

KIND, VERSION = "checkpoint", 1
MANIFEST = "checkpoint.npz"
CODE = "the code of strictbounds"
SAVE_EVERY_SECONDS = 1.0
SAVE_EVERY_BYTES = 1 << 25


class Checkpoint:
    """Finished chunks on disk, tied to the inputs and the code that made them.

    Parameters
    ----------
    folder : path
        Made if absent. Files in it that are not the checkpoint's are left alone.
    inputs : mapping
        Everything the results depend on, by a name that a user would know: see `fingerprint`.
        A folder that was started with other inputs is refused, and the message names them.
    """

    def __init__(self, folder: str | os.PathLike[str], inputs: Mapping[str, Any]) -> None:
        self.folder = Path(folder)
        self._manifest = self.folder / MANIFEST
        self._waiting: list[Chunk] = []
        self._saved, self._bytes, self._saved_at = 0, 0, time.monotonic()
        prints = {name: fingerprint(value) for name, value in inputs.items()} | {CODE: source_digest()}
        _make_folder(self.folder)
        if not self._manifest.exists():
            if self._part(0).exists():
                raise InputError(f"cannot resume from {folder}: {MANIFEST} is missing")
            save_archive(self._manifest, KIND, VERSION, {}, {"inputs": prints})
        before = load_archive(self._manifest, KIND, VERSION).metadata["inputs"]
        if before.get(CODE) != prints[CODE]:
            raise InputError(
                f"cannot resume from {folder}: another version of strictbounds began that run. "
                "Finish it with that version, or delete the folder or choose another to start afresh"
            )
        if changed := [name for name in prints | before if prints.get(name) != before.get(name)]:
            raise InputError(
                f"cannot resume from {folder}: {', '.join(changed)} changed since that run began. "
                "Restore them, or delete the folder or choose another to start afresh"
            )

    def finished(self) -> Iterator[Chunk]:
        """The saved chunks, in order. Exhaust this before calling `add`."""
        self._saved = 0
        while self._part(self._saved).exists():
            part = load_archive(self._part(self._saved), KIND, VERSION)
            for i, names in enumerate(part.metadata["names"]):
                yield {name: part.arrays[f"{i}/{name}"] for name in names}
            self._saved += len(part.metadata["names"])

    def add(self, chunk: Chunk) -> None:
        """Keep the next chunk. Quick ones are written several to a file."""
        self._waiting.append(chunk)
        self._bytes += sum(np.asarray(array).nbytes for array in chunk.values())
        if self._bytes > SAVE_EVERY_BYTES or time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write the chunks that are waiting."""
        chunks, self._waiting, self._bytes = self._waiting, [], 0
        if chunks:
            arrays = {f"{i}/{name}": chunk[name] for i, chunk in enumerate(chunks) for name in chunk}
            names = {"names": [*map(list, chunks)]}
            # A part is there already only if an earlier one was lost.
            save_archive(self._part(self._saved), KIND, VERSION, arrays, names, overwrite=True)
            self._saved += len(chunks)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Delete the checkpoint, once its results are safe elsewhere."""
        discard_checkpoint(self.folder)

    def _part(self, first: int) -> Path:
        return self.folder / f"chunks-from-{first:09d}.npz"


@contextmanager
def open_checkpoint(
    folder: str | os.PathLike[str] | None, inputs: Callable[[], Mapping[str, Any]]
) -> Iterator[Checkpoint | None]:
    """A checkpoint that no other run can use meanwhile. Without a folder, `inputs` is not even called."""
    if folder is None:
        yield None
        return
    _make_folder(Path(folder))
    with reserved(Path(folder) / MANIFEST):
        yield Checkpoint(folder, inputs())


@cache
def source_digest() -> str:
    """A digest of the package's source. A version number would miss the changes between two releases."""
    package = Path(__file__).parents[1]
    sources = {
        path.relative_to(package).as_posix(): path.read_text("utf-8") for path in package.rglob("*.py")
    }
    return fingerprint(sorted(sources.items()))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as a checkpoint folder: {error.strerror}") from None


def discard_checkpoint(folder: Path) -> None:
    """Delete a checkpoint's own files, and its folder if nothing else is there."""
    for path in [*folder.glob("*chunks-from-*.npz"), folder / MANIFEST]:
        path.unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def fingerprint(value: Any) -> str:
    """A digest of numbers, text, paths, arrays, containers of them, and objects by their public attributes.

    A function counts by its name alone, so give its output for a fixed input as well.
    """
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        digest = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        text = f"{value.dtype.str}{value.shape}{digest.hexdigest()}"
    elif isinstance(value, Mapping):
        text = repr([(str(key), fingerprint(item)) for key, item in value.items()])
    elif isinstance(value, list | tuple | np.ndarray):
        text = repr([*map(fingerprint, value)])
    elif hasattr(value, "__qualname__"):
        text = value.__qualname__
    elif hasattr(value, "__dict__") and not isinstance(value, str | os.PathLike):
        kind = type(value)
        public = {
            name: item
            for name, item in sorted(vars(value).items())
            if not name.startswith("_") and not isinstance(getattr(kind, name, None), cached_property)
        }
        text = kind.__qualname__ + fingerprint(public)
    else:
        text = repr(value)
    return hashlib.sha256(text.encode()).hexdigest()
