"""The entry point. A command's module is imported only when that command runs, so help is instant.

Each module has ``add_arguments(parser)`` and ``run(arguments) -> ExitCode``.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import NoReturn

from .._support.errors import StrictBoundsError

COMMANDS = {
    "solve": "intervals for a problem file, or for a stack of soundings",
    "mean": "intervals for the means of a stack's soundings, all together or in groups",
    "explain": "why an interval is so wide, and what would shorten it",
    "coverage": "how often each method's interval holds the truth",
    "mixture": "fit or apply a Gaussian-mixture model of truth given retrieval",
    "demo": "a small coverage study on a synthetic OCO-2 scene",
}
LESS_MEMORY = "Split the input into smaller files, or use fewer draws or workers"


class ExitCode(IntEnum):
    """What the shell sees."""

    SUCCESS = 0
    PARTIAL_FAILURE = 1  # the run finished, but some results failed
    BAD_USAGE = 2  # bad arguments or unusable input
    INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        return _run(_parsed(argv))
    except KeyboardInterrupt:
        print("strictbounds: interrupted", file=sys.stderr)
        return ExitCode.INTERRUPTED


def program() -> NoReturn:
    """Run the command line as a process of its own."""
    code = main()
    if code == ExitCode.INTERRUPTED:
        from .._support.interrupts import is_work_abandoned

        if is_work_abandoned():  # an orderly exit would wait for BLAS, or free memory that it still uses
            os._exit(code)
    sys.exit(code)


def _parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="strictbounds",
        description="Honest confidence intervals for constrained linear inverse problems.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(f".{name}", __package__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    if arguments.version:
        arguments.run = _print_version
    if "run" not in arguments:
        parser.error("choose a command: " + ", ".join(COMMANDS))
    return arguments


def _print_version(arguments: argparse.Namespace) -> ExitCode:
    from importlib.metadata import version

    print(version("strictbounds"))
    return ExitCode.SUCCESS


def _run(arguments: argparse.Namespace) -> int:
    logger, handler = logging.getLogger("strictbounds"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        code = arguments.run(arguments)
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as under `| head`
        return ExitCode.SUCCESS
    except (StrictBoundsError, OSError) as error:
        print(f"strictbounds: error: {error}", file=sys.stderr)
        return ExitCode.BAD_USAGE
    except MemoryError as error:
        print(
            f"strictbounds: error: out of memory ({str(error) or 'no details'}). {LESS_MEMORY}",
            file=sys.stderr,
        )
        return ExitCode.BAD_USAGE
    finally:
        logger.removeHandler(handler)
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Otherwise Python tries again at exit, and reports the fault a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
