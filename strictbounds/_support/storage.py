"""Writing files so that a reader never sees half of one, and two runs never share one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError, WriteError


def require_writable(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """Refuse a path that cannot, or may not, be written. Call it before long work as well."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: the folder {target.parent} does not exist")
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists; choose another name, or ask to overwrite it")
    return target


@contextmanager
def reserved(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Keep other runs from `path`, if there is one. The system frees the lock of a run that is killed."""
    if path is None:
        yield
        return
    from filelock import FileLock, Timeout

    target = require_writable(path, overwrite=True)
    marker = target.with_name(f".{target.name}.lock")
    lock = FileLock(marker, blocking=False)
    with _naming_failure(target):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"another run is writing {target}; wait for it to end, or choose another name"
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file
            marker.unlink()  # while it is held, or it might be the next run's lock
        lock.release()


@contextmanager
def atomic_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    target = require_writable(path, overwrite)
    scratch = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}{target.suffix}")
    with _naming_failure(target):
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(require_writable(target, overwrite))
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def _naming_failure(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"cannot write {target}: {error.strerror or error}. "
            "Check the free space and the permissions there, and run again"
        ) from error
