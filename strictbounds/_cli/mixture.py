"""``strictbounds mixture fit`` and ``strictbounds mixture apply``."""

import argparse
import sys
from typing import Any

import numpy as np

from .._support.csv_writing import write_rows, write_table
from .._support.errors import InputError
from .._support.storage import require_writable, reserved
from ..files._settings import Dialect
from ..mixture._selection import FAMILIES
from ..mixture._strata import load_regression
from .main import ExitCode
from .mixture_tables import FILL_VALUES, apply_mixture_table, fit_mixture_table
from .options import add_dialect_arguments, data_stdout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The two subcommands."""
    actions = parser.add_subparsers(dest="action", required=True)
    fit = actions.add_parser("fit", help="fit the truth given the retrieval, from a table of both")
    fit.add_argument("table", metavar="CSV", help="one row for each pair of truth and retrieval")
    _add_columns(fit, "--truth", "the true values", required=True)
    _add_columns(fit, "--retrieved", "the retrieval, and any other predictors", required=True)
    _add_columns(fit, "--by", "fit each stratum apart, as by region and week")
    _add_columns(
        fit, "--group", "rows that agree here are not independent; by default, rows that share a truth"
    )
    fit.add_argument("--components", metavar="N", type=int, nargs="+", help="the sizes that BIC compares")
    fit.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES, help="of covariance")
    fit.add_argument("--max-iterations", metavar="N", type=int, default=2_000, help="of EM")
    fit.add_argument("--seed", type=int, default=0)
    fit.add_argument("-o", "--output", metavar="NPZ", required=True, help="where to save the fit")

    apply = actions.add_parser("apply", help="add a mean, a standard deviation and an interval to each row")
    apply.add_argument("fit", metavar="NPZ", help="a saved fit")
    apply.add_argument("table", metavar="CSV", help="one row for each retrieval")
    _add_columns(apply, "--retrieved", "the predictors in the fit's order, if their names have changed")
    _add_columns(apply, "--by", "the strata, if their names have changed")
    apply.add_argument("--alpha", type=float, default=0.05, help="0.05, the default, gives 95%% intervals")
    apply.add_argument("-o", "--output", metavar="CSV", help="by default, standard output")

    for command in (fit, apply):
        command.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
        add_dialect_arguments(command)
        command.add_argument(
            "--fill-values",
            metavar="NUMBER",
            type=float,
            nargs="*",
            default=FILL_VALUES,
            help="numbers that mean 'missing'; by default -999999, -99999 and -9999",
        )


def run(arguments: argparse.Namespace) -> ExitCode:
    """Run the chosen subcommand."""
    if arguments.output:
        require_writable(arguments.output, arguments.overwrite)
    reading = {name: getattr(arguments, name) for name in ("retrieved", "by", "fill_values")}
    reading["dialect"] = Dialect.of(arguments.separator, arguments.decimal)
    with reserved(arguments.output):
        return _fit(arguments, reading) if arguments.action == "fit" else _apply(arguments, reading)


def _fit(arguments: argparse.Namespace, reading: dict[str, Any]) -> ExitCode:
    if arguments.seed < 0:
        raise InputError(f"--seed must be 0 or more, got {arguments.seed}")
    options = {
        name: getattr(arguments, name) for name in ("group", "components", "families", "max_iterations")
    }
    fit = fit_mixture_table(arguments.table, arguments.truth, rng=arguments.seed, **reading, **options)
    fit.save(arguments.output, arguments.overwrite)
    print(fit)
    return ExitCode.SUCCESS


def _apply(arguments: argparse.Namespace, reading: dict[str, Any]) -> ExitCode:
    fit = load_regression(arguments.fit)
    header, rows, given = apply_mixture_table(fit, arguments.table, alpha=arguments.alpha, **reading)
    if arguments.output:
        write_table(arguments.output, header, rows, arguments.overwrite)
    else:
        write_rows(data_stdout(), header, rows)
    print(given.summary(), "The intervals are model-based, not guaranteed.", file=sys.stderr)
    return ExitCode.PARTIAL_FAILURE if np.isnan(given.mean).any() else ExitCode.SUCCESS


def _add_columns(parser: argparse.ArgumentParser, option: str, help: str, required: bool = False) -> None:
    parser.add_argument(
        option, metavar="COLUMN", action="append", default=[], required=required, help=f"{help}; repeatable"
    )
