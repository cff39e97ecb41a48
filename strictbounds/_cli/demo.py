"""strictbounds demo: a small coverage study on the synthetic OCO-2 scene."""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

from .. import plots
from .._solvers.registry import make_solver
from .._support.storage import reserved
from ..datasets import oco2_scene
from ..plots._style import require_figure_path
from ..studies import CoverageStudy, coverage_study, plausible_truths
from .coverage import add_run_arguments
from .main import ExitCode

OPERATIONAL, DEFAULT = "optimal estimation", "default"
METHODS = {
    OPERATIONAL: "oe",
    DEFAULT: "default",
    "one-at-a-time": "one-at-a-time",
    "conditional": "conditional",
    "simultaneous": "simultaneous",
}
STATES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="the figure; by default, strictbounds-demo.png or a free name like it",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the figure if it exists")
    add_run_arguments(parser, draws=2_000)


def run(arguments: argparse.Namespace) -> ExitCode:
    """Compare the methods, and draw the comparison."""
    path = require_figure_path(arguments.output or _default_name(arguments.overwrite), arguments.overwrite)
    with reserved(path):
        return _run(arguments, path)


def _run(arguments: argparse.Namespace, path: Path) -> ExitCode:
    scene = oco2_scene()
    truths, origin = plausible_truths(scene, STATES, arguments.seed, "prior")
    study = coverage_study(
        scene.model,
        {label: make_solver(name, scene) for label, name in METHODS.items()},
        truths,
        arguments.draws,
        arguments.seed,
        arguments.jobs,
        keep_intervals=True,
        progress=arguments.progress,
    )
    notes = (
        f"The scene is synthetic, and the truths are {origin}. Optimal estimation covers about 95% on "
        "average over such truths, but not at each one. The finite-sample methods are proved to cover at "
        "every state, and pay for it in length.",
    )
    plots.save(_figure(study), path, arguments.overwrite, dpi=130)
    print(replace(study, notes=notes).summary())
    print(f"Wrote {path}")
    return ExitCode.PARTIAL_FAILURE if study.columns()["failed"].any() else ExitCode.SUCCESS


def _default_name(overwrite: bool) -> Path:
    names = (Path(f"strictbounds-demo{'' if n == 1 else f'-{n}'}.png") for n in itertools.count(1))
    return next(name for name in names if overwrite or not name.exists())


def _figure(study: CoverageStudy) -> object:
    figure, (left, middle, right) = plots.panels(1, 3, size=(4.8, 4.1))
    worst = int(study.analytic_coverage[OPERATIONAL].argmin())
    plots.interval_ladder(study, left, solver=OPERATIONAL, truth=worst, count=60)
    plots.interval_ladder(study, middle, solver=DEFAULT, truth=worst, count=60)
    plots.coverage_against_length(study, right)
    title = f"Synthetic OCO-2 scene: 95% intervals at the worst of {STATES} states for optimal estimation"
    figure.suptitle(f"{title} (note the two scales), and at all {STATES}", x=0.005, ha="left")
    return figure
