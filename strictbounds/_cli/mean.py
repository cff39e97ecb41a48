"""strictbounds mean: intervals for the means of a stack's soundings."""

import argparse
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import numpy as np

from .. import files
from .._model.fit import more_than_chance
from .._model.mean_result import rejection_verdict
from .._model.results import Status
from .._stacks.solving import require_not_input
from .._support.errors import InputError, ModelMisfitWarning
from .._support.storage import atomic_path, require_writable, reserved
from .main import ExitCode
from .options import add_level_arguments, add_problem_arguments, data_stdout, reading_options
from .workers import add_worker_arguments, on_cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    add_problem_arguments(parser, one_sounding=False)
    group = parser.add_argument_group("means")
    group.add_argument(
        "--by", metavar="COLUMN", help="a variable with a value for each sounding: one mean for each value"
    )
    group.add_argument("--weights", metavar="COLUMN", help="a variable of weights; by default they are equal")
    add_level_arguments(group)
    group = parser.add_argument_group("results")
    group.add_argument("-o", "--output", metavar="PATH", help="write every interval to a .csv file")
    group.add_argument("--left-out", metavar="PATH", help="list the soundings left out in a .csv file")
    group.add_argument("--overwrite", action="store_true", help="replace these files if they exist")
    group.add_argument("--format", choices=["table", "csv"], default="table", help="what to print")
    add_worker_arguments(parser)
    parser.epilog = (
        "Exit codes: 0 success; 1 some soundings failed, or the data reject the model more often than chance "
        "explains; 2 bad arguments or input; 130 interrupted."
    )


def run(arguments: argparse.Namespace) -> ExitCode:
    """Find the means, print and write them, and say whether anything failed."""
    options = reading_options(arguments)
    del options["sounding"]
    with ExitStack() as held:
        for target in _targets(arguments):
            held.enter_context(reserved(target))
        quiet = warnings.catch_warnings(action="ignore", category=ModelMisfitWarning)  # the results say it
        with quiet, on_cluster(arguments.scheduler):
            means = files.mean_intervals(
                arguments.file,
                arguments.by,
                arguments.weights,
                arguments.alpha,
                engine=arguments.engine,
                n_jobs=arguments.jobs,
                progress=arguments.progress,
                **options,
            )
        _write(arguments.output, arguments.overwrite, means.write_csv)
        _write(arguments.left_out, arguments.overwrite, means.write_left_out)
    if arguments.format == "table":
        print(means.table())
    else:
        means.write_csv(data_stdout())
        for remark in means.remarks():
            print(remark, file=sys.stderr)
    return ExitCode.PARTIAL_FAILURE if _is_partial(means) else ExitCode.SUCCESS


def _targets(arguments: argparse.Namespace) -> list[Path]:
    """The files to write, checked before the long work."""
    targets = [Path(name) for name in (arguments.output, arguments.left_out) if name]
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("--output and --left-out name the same file; give each its own")
    for target in targets:
        if target.suffix.lower() != ".csv":
            raise InputError(f"means are written as CSV, so the name must end in .csv; got {target}")
        require_not_input(target, arguments.file)
        require_writable(target, arguments.overwrite)
    return targets


def _write(path: str | None, overwrite: bool, write: Callable[[TextIO], None]) -> None:
    if path:
        with (
            atomic_path(path, overwrite) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as stream,
        ):
            write(stream)


def _is_partial(means: files.Means) -> bool:
    results = list(means.values())
    unsolved = any(row.status == Status.FAILED for result in results for row in result.left_out)
    absent = any(np.isnan(result.lower).any() for result in results)
    misfit = more_than_chance(sum(bool(result.rejected) for result in results), len(results))
    return unsolved or absent or misfit or bool(rejection_verdict(results))
