"""Repeated intervals beside the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._model.arrays import as_count
from .._support.errors import InputError
from ..studies import CoverageStudy
from ._choice import Functional, chosen_solver
from ._style import INK, REFERENCE_LINE, SKY, VERMILION, axes, legend, with_units


def interval_ladder(
    study: CoverageStudy,
    ax: Axes | None = None,
    *,
    solver: str | None = None,
    truth: int = 0,
    count: int = 100,
    functional: int | str = 0,
) -> Axes:
    """The first `count` intervals at one row of truths, from a study run with ``keep_intervals=True``.

    Misses are thick and capped. An infinite end is an arrow at the edge, and a missing interval is a cross.
    A rejected one has a ring. For a distribution of truths, each interval is shown less its own θ.
    """
    name, pick = chosen_solver(study, solver), Functional(study, functional)
    if truth not in range(len(study.theta)):
        raise InputError(f"truth must be a row from 0 to {len(study.theta) - 1}, got {truth!r}")
    result, first = study.intervals[name], (truth, slice(as_count(count, "count")))
    theta = study.targets[..., pick.index][first]
    shift, quantity = (theta, f"{pick.name} less the truth") if study.truths is None else (0.0, pick.name)
    ends, level = np.array([pick(result.lower)[first], pick(result.upper)[first]]) - shift, (theta - shift)[0]
    share, low, high = pick([study.coverage[name], *study.coverage_limits()[name]])[:, truth]
    title = f"{name}\ncoverage {share:.3f} ({low:.3f}–{high:.3f}), {study.draws:,} draws"
    ax = axes(ax, "Noise draw", with_units(quantity, study.units), title)

    draw, absent = np.arange(1, ends.shape[1] + 1), np.isnan(ends[0])
    missed = (ends[0] > level) | (ends[1] < level)
    finite = np.append(ends[np.isfinite(ends)], level)
    margin = 0.05 * (np.ptp(finite) or abs(level) or 1.0)
    shown = np.clip(ends, finite.min() - margin, finite.max() + margin)
    held = ~missed & ~absent
    entries: dict[str, Any] = {
        f"covers ({held.sum()})": ax.vlines(draw[held], *shown[:, held], color=SKY, linewidth=1.0),
        f"misses ({missed.sum()})": ax.vlines(
            draw[missed], *shown[:, missed], color=VERMILION, linewidth=2.0
        ),
    }
    ax.plot(np.tile(draw[missed], 2), shown[:, missed].ravel(), "o", color=VERMILION, markersize=3)
    for end, drawn, arrow in zip(ends, shown, "v^", strict=True):
        if (endless := np.isinf(end)).any():
            (entries["unbounded"],) = ax.plot(draw[endless], drawn[endless], arrow, color=INK, markersize=3)
    if absent.any():
        (entries[f"empty or failed ({absent.sum()})"],) = ax.plot(
            draw[absent], level + 0 * draw[absent], "x", color=INK
        )
    if (rejected := pick(result.status)[first] == "rejected").any():
        (entries[f"rejected ({rejected.sum()})"],) = ax.plot(
            draw[rejected], shown[:, rejected].mean(axis=0), "o", color=INK, fillstyle="none", markersize=4
        )
    entries["truth"] = ax.axhline(level, **REFERENCE_LINE)
    ax.update_datalim([(1, shown[np.isfinite(shown)].max(initial=level) + 5 * margin)])  # room for the legend
    ax.autoscale_view()
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, entries, loc="upper center", ncols=3, columnspacing=1.2)
    return ax
