"""strictbounds coverage: how often each method's interval holds the truth."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from .._solvers.registry import default_methods, make_solver
from .._support.checkpoint import discard_checkpoint
from .._support.csv_writing import write_rows, write_table
from .._support.errors import InputError
from .._support.storage import require_writable, reserved
from ..studies import coverage_study, plausible_truths
from ..studies._truths import NEEDS
from .main import ExitCode
from .options import add_method_arguments, add_problem_arguments, assumptions, data_stdout, load_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of the command."""
    add_problem_arguments(parser)
    add_method_arguments(parser)
    group = parser.add_argument_group("the study")
    group.add_argument(
        "--truths",
        choices=list(NEEDS),
        help="the file's array `truth`, draws from its prior, its prior mean, or the best fit to its y; "
        "by default, the first of these that the file allows",
    )
    group.add_argument(
        "--states", type=int, default=10, metavar="N", help="how many to draw from the prior (10)"
    )
    group.add_argument(
        "--allow-outside", action="store_true", help="accept truths that break the constraints"
    )
    add_run_arguments(group, draws=10_000)
    group = parser.add_argument_group("results")
    group.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        type=Path,
        help="write a .csv table or a .npz study; a run that was stopped resumes when it is started again",
    )
    group.add_argument("--figure", metavar="PATH", help="draw coverage against length: .png, .pdf or .svg")
    group.add_argument("--overwrite", action="store_true", help="replace these files if they exist")
    group.add_argument("--format", choices=["table", "csv"], default="table", help="what to print")
    parser.epilog = "Exit codes: 0 success, 1 some draws failed, 2 bad arguments or input, 130 interrupted."


def add_run_arguments(group: argparse._ActionsContainer, draws: int) -> None:
    """--draws, --seed, --jobs and --progress."""
    group.add_argument("--draws", type=int, default=draws, metavar="N", help=f"at each truth ({draws:,})")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="for the truths and the noise (0)")
    group.add_argument("-j", "--jobs", type=int, default=1, metavar="N", help="workers; -1 for every core")
    group.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a bar; by default, in a terminal"
    )


def run(arguments: argparse.Namespace) -> ExitCode:
    """Run the study, print it, and write what was asked for."""
    with reserved(arguments.output), reserved(arguments.figure):
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> ExitCode:
    output, overwrite = arguments.output, arguments.overwrite
    if output and require_writable(output, overwrite).suffix.lower() not in (".csv", ".npz"):
        raise InputError(f"--output must end with .csv or .npz, got {output}")
    if output and output.resolve() == Path(arguments.file).resolve():
        raise InputError(f"--output {output} is the problem file itself; choose another name")
    if arguments.figure:
        from .. import plots
        from ..plots._style import WIDE_INCHES, require_figure_path

        require_figure_path(arguments.figure, overwrite)
    problem = load_problem(arguments)
    truths, origin = plausible_truths(problem, arguments.states, arguments.seed, arguments.truths)
    breach = problem.model.constraints.report_outside(truths, problem.model.states, "truth")
    if breach and not arguments.allow_outside:
        raise InputError(f"{breach}. No guarantee applies there; add --allow-outside to study it anyway")
    names = arguments.method or default_methods(problem)
    checkpoint = output and output.with_name(f"{output.name}.checkpoint")
    study = coverage_study(
        problem.model,
        {name: make_solver(name, problem, arguments.alpha, arguments.engine) for name in names},
        truths,
        arguments.draws,
        arguments.seed,
        arguments.jobs,
        allow_outside=True,
        checkpoint=checkpoint,
        progress=arguments.progress,
    )
    study = replace(study, notes=(f"Truths: {origin}.", *assumptions(arguments), *study.notes))

    columns = study.columns()
    rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    if output:
        if output.suffix.lower() == ".npz":
            study.save(output, overwrite)
        else:
            write_table(output, list(columns), rows, overwrite)
        discard_checkpoint(checkpoint)
    if arguments.figure:
        ax = plots.panels(size=WIDE_INCHES)[1]
        plots.save(plots.coverage_against_length(study, ax), arguments.figure, overwrite)
    if arguments.format == "csv":
        write_rows(data_stdout(), list(columns), rows)
        print(*study.table().notes, sep="\n", file=sys.stderr)
    else:
        print(study)
    return ExitCode.PARTIAL_FAILURE if columns["failed"].any() else ExitCode.SUCCESS
