"""Maps of a grid study."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.ticker import MaxNLocator

from .._model.arrays import Array
from ..studies import GridStudy
from ._choice import Functional, chosen_solver
from ._style import GREY, INK, PLAIN, axes, legend, with_units


def coverage_map(
    grid: GridStudy,
    ax: Axes | None = None,
    *,
    solver: str | None = None,
    functional: int | str = 0,
    limits: tuple[float, float] | None = None,
) -> Axes:
    """Coverage at each sounding, with a dot where it is clearly below nominal.

    `limits` are the ends of the colour scale; give the same to maps that will be compared.
    """
    name, pick = chosen_solver(grid.study, solver), Functional(grid.study, functional)
    coverage, nominal = pick(grid.coverage[name]), grid.study.nominal[name]
    limits = limits or (min(coverage.min(), max(2 * nominal - 1, 0.0)), 1.0)
    ax, bar = _map(
        grid, ax, coverage, _title(grid, name) + pick.suffix, "Coverage (line: nominal)", "cividis", limits
    )
    bar.ax.axhline(nominal, color=INK, linewidth=1.2)
    chance = "" if name in grid.study.analytic_coverage else "; 2.5% by chance"
    label = f"clearly below nominal ({pick(grid.share_clearly_below[name]):.0%}{chance})"
    _mark(grid, ax, pick(grid.clearly_below[name]), label, "o")
    return ax


def bias_map(
    grid: GridStudy,
    ax: Axes | None = None,
    *,
    solver: str | None = None,
    functional: int | str = 0,
    limits: tuple[float, float] | None = None,
) -> Axes:
    """The bias of the estimate, or else of the interval's midpoint, with a triangle where it is negative."""
    name, pick = chosen_solver(grid.study, solver), Functional(grid.study, functional)
    bias = pick(grid.bias[name])
    reach = np.abs(bias[np.isfinite(bias)]).max(initial=0.0) or 1.0
    label = with_units(f"Bias in {pick.name}", grid.study.units)
    ax, _ = _map(grid, ax, bias, _title(grid, name), label, "PuOr_r", limits or (-reach, reach))
    _mark(grid, ax, bias < 0, "negative", "v")
    return ax


def _title(grid: GridStudy, name: str) -> str:
    """A simulated map has noise that could be taken for a pattern."""
    how = "by formula" if name in grid.study.analytic_coverage else f"{grid.study.draws:,} draws each"
    return f"{name} ({how})"


def _map(
    grid: GridStudy, ax: Axes | None, values: Array, title: str, label: str, palette: str, limits: Any
) -> tuple[Axes, Colorbar]:
    units = grid.distance_units or ("grid steps" if grid.spacing == 1 else "")
    ax = axes(ax, with_units("Across", units), with_units("Along", units), title)
    along, across = (grid.spacing * (np.arange(size + 1) - 0.5) for size in grid.shape)
    colours = colormaps[palette].with_extremes(bad=GREY)
    cells = ax.pcolormesh(across, along, values, cmap=colours, vmin=limits[0], vmax=limits[1])
    ax.set_aspect("equal" if max(grid.shape) <= 4 * min(grid.shape) else "auto")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=grid.spacing == 1, min_n_ticks=1))
    bar = ax.figure.colorbar(cells, cax=ax.inset_axes((1.04, 0.0, 0.05, 1.0)))
    bar.set_label(label, **PLAIN)
    bar.ax.tick_params(labelsize="small")
    return ax, bar


def _mark(grid: GridStudy, ax: Axes, where: Any, label: str, marker: str) -> None:
    """Marks say what a reader could otherwise tell only from hue."""
    along, across = grid.spacing * np.argwhere(where).T
    size = min(5.0, 90 / max(grid.shape))
    (marks,) = ax.plot(
        across, along, marker, color="white", markeredgecolor=INK, markersize=size, markeredgewidth=size / 7
    )
    legend(
        ax,
        {label: marks},
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
        markerscale=5 / size,
        handletextpad=0,
    )
