"""strictbounds explain: why an interval is so wide, and what would shorten it."""

import argparse
import sys
import warnings
from contextlib import suppress

import numpy as np

from .._explain.breakdown import Breakdown, breakdown_radius
from .._explain.explanation import explain
from .._explain.radius import RadiusSweep, sweep_radius
from .._explain.yardstick import prior_stds
from .._model.arrays import Array
from .._model.ellipsoid import Ellipsoid
from .._model.problem import Problem
from .._solvers.planning import single_functional
from .._support.errors import InputError, ModelMisfitWarning
from .._support.storage import reserved
from .main import ExitCode
from .options import add_problem_arguments, assumptions, load_problem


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
    group = parser.add_argument_group("assuming the prior's ellipsoid")
    group.add_argument(
        "--radii",
        metavar="R",
        type=float,
        nargs="*",
        help="show the length, and optimal estimation's worst coverage, at these radii (0.5 to 100)",
    )
    for side, sign in (("above", ">"), ("below", "<")):
        group.add_argument(
            f"--{side}",
            metavar="VALUE",
            type=float,
            help=f"find the radius at which the conclusion h'x {sign} VALUE breaks down",
        )
    group.add_argument("--figure", metavar="PATH", help="draw these against the radius: .png, .pdf or .svg")
    group.add_argument("--overwrite", action="store_true", help="replace the figure if it exists")


def run(arguments: argparse.Namespace) -> ExitCode:
    """Print the explanation."""
    with reserved(arguments.figure):
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> ExitCode:
    if arguments.figure:
        from ..plots._style import require_figure_path

        require_figure_path(arguments.figure, arguments.overwrite)
    problem = load_problem(arguments)
    with warnings.catch_warnings(action="ignore", category=ModelMisfitWarning):  # the table says it
        by_radius, breakdown = _against_radius(problem, arguments)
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
    print(*filter(None, [*assumptions(arguments), explanation, by_radius, breakdown]), sep="\n\n")
    if by_radius and arguments.figure:
        _draw(by_radius, breakdown, arguments)
    if len(problem.model.H) > 1 and arguments.functional is None:
        print(f"\nThis is the first of {len(problem.model.H)} functionals; choose another with --functional.")
    return ExitCode.SUCCESS


def _against_radius(
    problem: Problem, arguments: argparse.Namespace
) -> tuple[RadiusSweep | None, Breakdown | None]:
    """Each is None unless it was asked for."""
    has_conclusion = arguments.above is not None or arguments.below is not None
    if arguments.radii is None and not has_conclusion and not arguments.figure:
        return None, None
    if problem.reference is None or problem.prior_cov is None:
        raise InputError(
            "--radii, --above, --below and --figure need a prior_cov, and a prior_mean independent of y"
        )
    model = single_functional(problem.model, arguments.functional or 0)
    if any(isinstance(part, Ellipsoid) for part in model.constraints.curved):
        raise InputError("--prior-ellipsoid fixes the radius, so leave it out to see other radii")
    prior = problem.reference, problem.prior_cov
    elements = [index for index in range(model.p) if index not in problem.elements_from_y]
    by_radius = sweep_radius(model, *prior, arguments.radii or None, arguments.alpha, elements=elements)
    if not has_conclusion:
        return by_radius, None
    if problem.y is None:
        raise InputError("--above and --below need data, but the file has no y")
    y = np.atleast_2d(problem.y)[0]
    return by_radius, breakdown_radius(
        model, y, *prior, arguments.alpha, above=arguments.above, below=arguments.below, elements=elements
    )


def _draw(by_radius: RadiusSweep, breakdown: Breakdown | None, arguments: argparse.Namespace) -> None:
    from .. import plots
    from ..plots._radius import INCHES

    figure, panels = plots.panels(1, 2 if breakdown else 1, INCHES, squeeze=False)
    plots.length_against_radius(by_radius, panels[0, 0])
    if breakdown:
        plots.ends_against_radius(breakdown, panels[0, 1])
    plots.save(figure, arguments.figure, arguments.overwrite)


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
