"""strictbounds explain: why an interval is so wide, and what would shorten it."""

import argparse
import warnings

from .._explain.explanation import explain
from .._support.errors import ModelMisfitWarning
from .main import ExitCode
from .options import add_problem_arguments, load_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    add_problem_arguments(parser)
    parser.add_argument("--alpha", type=float, default=0.05, help="0.05, the default, gives 95%% intervals")
    parser.add_argument(
        "--functional", type=_name_or_position, help="which one, by name or position; default 0"
    )
    parser.add_argument(
        "--sweep",
        metavar="STATE",
        type=_name_or_position,
        help="the element to sweep; default the top-ranked",
    )
    parser.add_argument(
        "--values",
        metavar="V",
        type=float,
        nargs="+",
        help="the half-widths and standard deviations to sweep, in that element's units",
    )


def run(arguments: argparse.Namespace) -> ExitCode:
    """Print the explanation."""
    problem = load_problem(arguments)
    with warnings.catch_warnings(action="ignore", category=ModelMisfitWarning):  # the table says it
        explanation = explain(
            problem.model,
            problem.y,
            arguments.alpha,
            problem.reference,
            functional=arguments.functional or 0,
            sweep=arguments.sweep,
            values=arguments.values,
        )
    print(explanation)
    if len(problem.model.H) > 1 and arguments.functional is None:
        print(f"\nThis is the first of {len(problem.model.H)} functionals; choose another with --functional.")
    return ExitCode.SUCCESS


def _name_or_position(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
