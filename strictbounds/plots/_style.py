"""The look that all figures share. No global setting is changed, and colour is never the only cue."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .._support.errors import InputError
from .._support.storage import atomic_path, require_writable

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#8A8A8A"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
MARKERS = "osD^vPX*<>"
PANEL_INCHES = (5.2, 3.8)
WIDE_INCHES = (8.0, 4.0)  # with room for a legend at the side
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a user's name is a dollar sign
BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "ncols": 2}  # for a legend
REFERENCE_LINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.0}


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = PANEL_INCHES, **options: Any
) -> tuple[Figure, Any]:
    """As ``pyplot.subplots``, but with no window. `size` is each panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def require_figure_path(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """Refuse a path that `save` would refuse. Call it before long work."""
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot tell a figure format from {path}; end it with .png, .pdf or .svg")
    return require_writable(path, overwrite)


def save(figure: Any, path: str | os.PathLike[str], overwrite: bool = False, dpi: float = 200) -> None:
    """Write a figure, or the figure of some axes, atomically. The suffix sets the format."""
    from matplotlib import rc_context

    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with (
        atomic_path(require_figure_path(path, overwrite), overwrite) as scratch,
        rc_context({"pdf.fonttype": 42}),
    ):
        figure.figure.savefig(scratch, dpi=dpi)


def axes(
    ax: Axes | None, x_label: str, y_label: str, title: str = "", size: tuple[float, float] = PANEL_INCHES
) -> Axes:
    """`ax`, or the axes of a new pyplot figure, labelled and styled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.set_xlabel(x_label, **PLAIN)
    ax.set_ylabel(y_label, **PLAIN)
    ax.set_title(title, loc="left", fontsize="medium", **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    return ax


def legend(ax: Axes, entries: Mapping[str, Any], **options: Any) -> None:
    """A legend from labels to artists. Labels are set last, or those that begin with "_" would vanish."""
    style: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85} | options
    box = ax.legend(list(entries.values()), ["-"] * len(entries), **style)
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.update({"text": label, **PLAIN})


def series(index: int) -> dict[str, Any]:
    """The colour and marker of the `index`-th series."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def with_units(quantity: str, units: str) -> str:
    """An axis label."""
    return f"{quantity} ({units})" if units else quantity


def plain_log_axis(axis: Any) -> None:
    """Label a logarithmic axis with 2, 5, 10 rather than powers of ten."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def name_rows(ax: Axes, names: list[str]) -> None:
    """One labelled row for each name, from the top down."""
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
