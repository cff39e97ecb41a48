"""strictbounds solve: intervals for a problem file, or for a stack of soundings."""

import argparse
import sys
import warnings

from .. import files
from .._support.errors import ModelMisfitWarning
from .main import ExitCode
from .options import add_method_arguments, add_problem_arguments, data_stdout, reading_options
from .workers import add_worker_arguments, on_cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    add_problem_arguments(parser)
    add_method_arguments(parser)
    group = parser.add_argument_group("results")
    group.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="write every interval to a .csv, .json or .nc file; a stack that was stopped resumes when the "
        "same command is run again",
    )
    group.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    group.add_argument(
        "--format",
        choices=["table", "csv", "json"],
        default="table",
        help="what to print: a table for reading (the default), or every row as CSV or JSON",
    )
    add_worker_arguments(parser)
    parser.epilog = (
        "Exit codes: 0 success; 1 some intervals failed, or the data reject the model more often than chance "
        "explains; 2 bad arguments or input; 130 interrupted."
    )


def run(arguments: argparse.Namespace) -> ExitCode:
    """Solve, print, and say whether any interval failed or too many were rejected."""
    quiet = warnings.catch_warnings(action="ignore", category=ModelMisfitWarning)  # the results say it
    with quiet, on_cluster(arguments.scheduler):
        results = files.solve(  # defined in _stacks/solving.py
            arguments.file,
            arguments.method,
            alpha=arguments.alpha,
            engine=arguments.engine,
            output=arguments.output,
            overwrite=arguments.overwrite,
            n_jobs=arguments.jobs,
            progress=arguments.progress,
            **reading_options(arguments),
        )
    _print_results(results, arguments.format)
    if results.counts()["failed"] or results.rejected_beyond_chance:
        return ExitCode.PARTIAL_FAILURE
    return ExitCode.SUCCESS


def _print_results(results: "files.Results", form: str) -> None:
    if form == "table":
        table = results.table()
        print(table)
        if results.output:
            print(f"Wrote {len(results):,} interval(s) to {results.output}.")
        elif len(table.rows) < len(results):
            print("For every row, use --output FILE or --format csv.")
    else:
        from ..files._output import write_csv, write_json

        write = write_csv if form == "csv" else write_json
        write(data_stdout(), results, results.assumed)
        for remark in results.remarks():
            print(remark, file=sys.stderr)
