"""Where the commands that stream a stack do their work."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from .._support.errors import InputError


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    """--jobs, --scheduler and --progress."""
    group = parser.add_argument_group("stacks of soundings")
    group.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="workers: one by default, -1 for every core"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of this Dask cluster")
    group.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a bar; by default, in a terminal"
    )


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask cluster at `address`, if there is one."""
    if not address:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'strictbounds[dask]'") from None
    try:
        client = Client(address)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
