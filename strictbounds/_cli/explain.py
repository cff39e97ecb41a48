"""strictbounds explain: why an interval is so wide, and what would shorten it."""

import argparse
import sys
import warnings
from contextlib import suppress

from .._explain.explanation import explain
from .._explain.yardstick import prior_stds
from .._model.arrays import Array
from .._model.problem import Problem
from .._support.errors import InputError, ModelMisfitWarning
from .main import ExitCode
from .options import add_problem_arguments, load_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    add_problem_arguments(parser)
    parser.add_argument("--alpha", type=float, default=0.05, help="0.05, the default, gives 95%% intervals")
    parser.add_argument(
        "--functional", type=_name_or_position, help="which one, by name, pattern or position; default 0"
    )
    parser.add_argument(
        "--sweep",
        metavar="STATE",
        type=_name_or_position,
        help="the element to sweep, or a pattern such as 'co2_*'; default the top-ranked",
    )
    parser.add_argument(
        "--values",
        metavar="V",
        type=float,
        nargs="+",
        help="the half-widths and standard deviations to sweep, in that element's units",
    )
    group = parser.add_argument_group("reaching a length")
    group.add_argument(
        "--target", metavar="LENGTH", type=float, help="find a few facts that together reach it"
    )
    group.add_argument(
        "--fact",
        metavar="STATE=HALF_WIDTH",
        type=_fact,
        action="append",
        help="a fact to choose from, as in 'co2_*=1e-5'; repeat for each; by default they come from the "
        "states' names and the prior",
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
            prior_cov=_usable_prior_cov(problem),
            target=arguments.target,
            facts=dict(arguments.fact) if arguments.fact else None,
        )
    print(explanation)
    if len(problem.model.H) > 1 and arguments.functional is None:
        print(f"\nThis is the first of {len(problem.model.H)} functionals; choose another with --functional.")
    return ExitCode.SUCCESS


def _usable_prior_cov(problem: Problem) -> Array | None:
    """A bad prior costs only what needs one."""
    if problem.prior_cov is not None:
        try:
            prior_stds(problem.model, problem.prior_cov)
        except InputError as error:
            print(f"The prior is not used: {error}.", file=sys.stderr)
            return None
    return problem.prior_cov


def _fact(text: str) -> tuple[int | str, float]:
    state, _, half_width = text.rpartition("=")
    with suppress(ValueError):
        if state.strip():
            return _name_or_position(state.strip()), float(half_width)
    raise argparse.ArgumentTypeError(f"expected STATE=HALF_WIDTH, as in 'co2_*=1e-5'; got {text!r}")


def _name_or_position(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
