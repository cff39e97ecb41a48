"""Figures against the radius of an assumed ellipsoid."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._explain.breakdown import Breakdown
from .._explain.radius import PRIOR_SHARE, RadiusSweep
from .._model.results import Status
from .._support.table import format_level
from ._style import (
    BELOW,
    BLUE,
    GREY,
    INK,
    REFERENCE_LINE,
    SKY,
    VERMILION,
    axes,
    legend,
    plain_log_axis,
    series,
    with_units,
)

RADIUS_LABEL = "Radius of the ellipsoid"
INCHES = (6.2, 4.6)  # with room for a legend below


def length_against_radius(sweep: RadiusSweep, ax: Axes | None = None) -> Axes:
    """The guaranteed length on the left axis, and optimal estimation's worst coverage on the right."""
    label = with_units(f"Length of the {format_level(sweep.alpha)} interval", sweep.model.units)
    ax = axes(ax, RADIUS_LABEL, label, "What an ellipsoid buys", INCHES)
    order = np.argsort(sweep.radii)
    radii = sweep.radii[order]
    entries: dict[str, Any] = {}
    (entries["guaranteed length"],) = ax.plot(radii, sweep.lengths[order], markersize=3.5, **series(0))
    if np.isfinite(sweep.baseline):
        entries["with no ellipsoid"] = ax.axhline(sweep.baseline, color=BLUE, linestyle="--", linewidth=1.0)
    entries["optimal estimation's length"] = ax.axhline(
        sweep.oe_length, color=INK, linestyle="-.", linewidth=1.0
    )

    right = ax.twinx()
    right.set_ylabel("Optimal estimation's worst coverage", color=VERMILION)
    right.set_ylim(0, 1.03)
    right.tick_params(labelsize="small", colors=VERMILION)
    right.spines["top"].set_visible(False)
    (entries["optimal estimation's worst coverage"],) = right.plot(
        radii, sweep.oe_coverage[order], markersize=3.5, clip_on=False, **series(1)
    )
    entries[f"holds {PRIOR_SHARE:.1%} of the prior"] = ax.axvline(
        sweep.prior_radius, color=GREY, linestyle=":"
    )
    ax.set_xscale("log")
    plain_log_axis(ax.xaxis)
    ax.set_ylim(bottom=0)
    legend(ax, entries, **BELOW)
    return ax


def ends_against_radius(breakdown: Breakdown, ax: Axes | None = None) -> Axes:
    """The interval at each radius, beside the conclusion. Crosses mark radii with no usable interval."""
    model = breakdown.model
    label = with_units(model.functional_names[0], model.units)
    ax = axes(ax, RADIUS_LABEL, label, breakdown.verdict, INCHES)
    rungs = breakdown.rungs[:-1]
    radii = np.array([rung.radius for rung in rungs])
    usable = np.array([rung.status == Status.OK for rung in rungs])
    lower, upper = np.where(usable, np.transpose([(rung.lower, rung.upper) for rung in rungs]), np.nan)
    entries: dict[str, Any] = {}
    entries[f"{format_level(breakdown.alpha)} interval"] = ax.fill_between(
        radii, lower, upper, color=SKY, alpha=0.4
    )
    ax.plot(radii, lower, radii, upper, color=BLUE, linewidth=1.0)
    for limit in filter(np.isfinite, (breakdown.above, breakdown.below)):
        entries[breakdown.conclusion] = ax.axhline(limit, **REFERENCE_LINE)
    if breakdown.radius < radii[-1]:
        entries["breaks down"] = ax.axvline(breakdown.radius, color=VERMILION, linestyle=":")
    if not usable.all():
        statuses = " or ".join(sorted({rung.status for rung in rungs} - {Status.OK}))
        on_the_edge: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        (entries[statuses],) = ax.plot(radii[~usable], 0 * radii[~usable], "x", color=INK, **on_the_edge)
    ax.set_xscale("log")
    ax.set_xlim(radii[0] / 1.2, radii[-1] * 1.2)
    plain_log_axis(ax.xaxis)
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, entries, **BELOW)
    return ax
