"""Arguments that several commands share: which problem, and which methods."""

import argparse
import io
import sys
from typing import Any, TextIO

from .. import files
from .._model.problem import Problem
from .._support.errors import InputError
from ..files._settings import Settings


def add_problem_arguments(
    parser: argparse.ArgumentParser, optional: bool = False, one_sounding: bool = True
) -> None:
    """FILE, and how to read it. With `optional`, FILE may be left out. `one_sounding` adds --sounding."""
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?" if optional else None,
        help="an .npz, MATLAB, HDF5 or netCDF file, JPL retrieval output, or a folder of CSV files",
    )
    group = parser.add_argument_group("reading the file")
    parser.set_defaults(sounding=None)
    if one_sounding:
        group.add_argument("--sounding", metavar="ID", help="one sounding, by identifier or position")
    group.add_argument(
        "--map",
        metavar="OURS=THEIRS",
        action="append",
        default=[],
        help="the file's name for one of our arrays, as in K=jacobian; repeat for each",
    )
    group.add_argument(
        "--transpose", metavar="OURS", action="append", default=[], help="an array stored with reversed axes"
    )
    group.add_argument(
        "--axes",
        metavar="OURS=AXES",
        action="append",
        default=[],
        help="what an array's axes are, where its shape leaves that open, as in h=sounding,state",
    )
    group.add_argument(
        "--drop-channels",
        metavar="CHANNELS",
        action="append",
        help="channels to leave out, by label or position from 0, as in 3,7,100-120",
    )
    for side in ("lower", "upper"):
        group.add_argument(
            f"--{side}",
            metavar="[STATE=]VALUE",
            action="append",
            default=[],
            help=f"the {side} bound of a state (a name, a pattern such as 'co2_*' or a position) or of all; "
            "'none' lifts it; repeat for each",
        )
    add_dialect_arguments(group)
    group.add_argument(
        "--column",
        metavar="OURS=COLUMN",
        action="append",
        default=[],
        help="the column of a CSV file that holds an array, by heading or position from 0, as in y=value",
    )
    group.add_argument("--config", metavar="TOML", help="a file of these settings; arguments override it")
    _add_assumptions(parser.add_argument_group("assuming more about the true state"))


class _OptionalSize(argparse.Action):
    """Stores a size that may be left out, and notices when FILE has been taken for it."""

    def __call__(self, parser: Any, arguments: Any, size: Any, option: str | None = None) -> None:
        if arguments.file is None and size is not True:
            try:
                float(size.strip().removesuffix("%"))
            except ValueError:
                parser.error(
                    f"{option} took {size!r} as its size, which is a radius or a share such as 99%. "
                    f"If that is FILE, put it before {option}"
                )
        setattr(arguments, self.dest, size)


def _add_assumptions(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--prior-ellipsoid",
        metavar="SIZE",
        nargs="?",
        const=True,
        action=_OptionalSize,
        help="it lies in an ellipsoid of the file's own prior: of this radius, as in 5, or holding this "
        "share of the prior, as in 99%%; by default 99.9%%",
    )
    for option, what in (
        ("--smooth", "its second differences have a Euclidean norm of at most BOUND"),
        ("--total-variation", "its absolute steps add up to at most BOUND"),
    ):
        group.add_argument(
            option,
            metavar="[PATTERN=]BOUND",
            action="append",
            default=[],
            help=f"{what}, over the states of a pattern such as 'co2_*', or over all; repeat for each",
        )


def add_dialect_arguments(group: argparse._ActionsContainer) -> None:
    """--separator and --decimal, for CSV files that can be read in two ways."""
    group.add_argument("--separator", metavar="MARK", help="between a CSV file's cells: , ; | tab or space")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a CSV file's decimal mark")


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """--method (a list of names, or None for the defaults), --alpha and --engine."""
    group = parser.add_argument_group("methods")
    group.add_argument(
        "--method",
        metavar="NAME[,NAME...]",
        action="extend",
        type=_method_names,
        help="default, oe, simultaneous, simultaneous-reduced, one-at-a-time (empirical, not guaranteed), "
        "prior-optimized or conditional; without it, the guaranteed default, beside oe if there is a prior",
    )
    add_level_arguments(group)


def add_level_arguments(group: argparse._ActionsContainer) -> None:
    """--alpha and --engine."""
    group.add_argument("--alpha", type=float, default=0.05, help="0.05, the default, gives 95%% intervals")
    group.add_argument("--engine", choices=["auto", "path", "conic"], default="auto", help="the optimiser")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `files.load`."""
    return {
        "sounding": arguments.sounding,
        "variables": _pairs(arguments.map, "--map takes OURS=THEIRS, as in K=jacobian"),
        "axes": _pairs(arguments.axes, "--axes takes OURS=AXES, as in h=sounding,state"),
        "transpose": arguments.transpose,
        "drop_channels": arguments.drop_channels,
        "lower": _bounds(arguments.lower, "--lower", "-inf"),
        "upper": _bounds(arguments.upper, "--upper", "inf"),
        "separator": arguments.separator,
        "decimal": arguments.decimal,
        "columns": _pairs(arguments.column, "--column takes OURS=COLUMN, as in y=value"),
        "prior_ellipsoid": arguments.prior_ellipsoid,
        "smooth": _bounds(arguments.smooth, "--smooth", "none"),
        "total_variation": _bounds(arguments.total_variation, "--total-variation", "none"),
        "config": arguments.config,
    }


def load_problem(arguments: argparse.Namespace) -> Problem:
    """The problem that the arguments of `add_problem_arguments` name."""
    return files.load(arguments.file, **reading_options(arguments))


def assumptions(arguments: argparse.Namespace) -> list[str]:
    """A statement of the sets that the arguments add to the file's constraints, if they add any."""
    options = reading_options(arguments)
    del options["sounding"]
    return Settings.of(**options).assumed.notes


def data_stdout() -> TextIO:
    """Standard output for CSV or JSON, which are UTF-8 in any locale and bring their own line ends."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return sys.stdout


def _pairs(entries: list[str], usage: str) -> dict[str, str]:
    if unpaired := [entry for entry in entries if "=" not in entry]:
        raise InputError(f"{usage}; got {unpaired[0]!r}")
    return {ours.strip(): value.strip() for ours, _, value in (entry.partition("=") for entry in entries)}


def _method_names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",")]


def _bounds(entries: list[str], option: str, absent: str) -> dict[str | None, float]:
    bounds: dict[str | None, float] = {}
    for entry in entries:
        state, _, value = (part.strip() for part in entry.rpartition("="))
        bounds.pop(state or None, None)  # the last word on a state wins, so keep the order given
        try:
            bounds[state or None] = float(absent if value.lower() == "none" else value)
        except ValueError:
            raise InputError(f"{option} takes STATE=NUMBER or a number; got {entry!r}") from None
    return bounds
