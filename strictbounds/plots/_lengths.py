"""Figures of what makes an interval wide."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._explain.ranking import ElementRanking
from .._explain.sweeps import Sweep
from .._model.arrays import as_count, as_floats
from .._support.errors import InputError
from .._support.table import format_level
from ._style import BLUE, GREY, INK, PLAIN, REFERENCE_LINE, axes, legend, plain_log_axis, series, with_units


def singular_values(values: Any, ax: Axes | None = None, *, label: str = "Singular value") -> Axes:
    """Singular values on a logarithmic scale. Exact zeros are crosses on the bottom edge."""
    sizes = np.sort(as_floats(values, "values").ravel())[::-1]
    index, zero = np.arange(1, len(sizes) + 1), sizes <= 0
    ax = axes(ax, "Index", label)
    ax.semilogy(index[~zero], sizes[~zero], markersize=4, linewidth=0.8, **series(0))
    if zero.any():
        marks = ax.plot(
            index[zero], 0 * index[zero], "x", color=INK, transform=ax.get_xaxis_transform(), clip_on=False
        )
        legend(ax, {"zero": marks[0]})
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    return ax


def element_ranking(ranking: ElementRanking, ax: Axes | None = None, *, count: int = 15) -> Axes:
    """The expected length with each of the best `count` elements known. Hatched bars are infinite."""
    names, lengths = ranking.names[: as_count(count, "count")], ranking.lengths[:count]
    part = f" (best {len(names)} of {len(ranking.names)})" if len(names) < len(ranking.names) else ""
    ax = axes(ax, _length_label(ranking), "", f"One element known exactly{part}")
    every = np.append(lengths, ranking.baseline)
    edge, endless = 1.15 * (every[np.isfinite(every)].max(initial=0.0) or 1.0), np.isinf(every)
    places = np.roll(np.arange(len(every)), -1)  # the baseline comes first
    bars = ax.barh(
        places,
        np.minimum(every, edge),
        color=[BLUE] * len(names) + [GREY],
        hatch=np.where(endless, "//", "").tolist(),
    )
    ax.bar_label(bars, [f"{length:.4g}" for length in every], padding=3, fontsize="x-small")
    ax.set_yticks(places, [*names, "(nothing)"], **PLAIN)
    ax.set(xlim=(0, edge), ylim=(len(every) - 0.4, -0.6))
    return ax


def length_sweep(sweeps: Sweep | dict[str, Sweep], ax: Axes | None = None, *, units: str = "") -> Axes:
    """Length against the tightness of side information, or against the part of α spent on it.

    Parameters
    ----------
    sweeps
        A result of `sweep_range`, `sweep_measurement` or `sweep_budget`, or several of one kind by name.
    units : str
        Those of the side information.
    """
    named = sweeps if isinstance(sweeps, dict) else {"with side information": sweeps}
    if len({sweep.parameter for sweep in named.values()}) != 1:
        raise InputError("sweeps must be one or more of the same kind")
    first = next(iter(named.values()))
    budget = first.parameter == "side alpha"
    x_label = with_units(f"{first.parameter.capitalize()} for {first.target}", units)
    if budget:
        x_label = f"αᵢ spent on {first.target}; γ = {first.alpha:g} − αᵢ"
    ax = axes(ax, x_label, _length_label(first), _gain(named.values(), first.baseline))
    entries: dict[str, Any] = {}
    for i, (name, sweep) in enumerate(named.items()):
        order, endless = np.argsort(sweep.values), np.count_nonzero(~np.isfinite(sweep.lengths))
        label = f"{name} ({endless} unbounded)" if endless else name
        (entries[label],) = ax.plot(
            sweep.values[order], sweep.lengths[order], markersize=3.5, linewidth=1.2, **series(i)
        )
        if budget:
            best = sweep.lengths.argmin()
            (shortest,) = ax.plot(
                sweep.values[best], sweep.lengths[best], "o", markersize=10, fillstyle="none", color=INK
            )
    if budget:
        entries["shortest"] = shortest
    if np.isfinite(first.baseline):
        entries["no side information"] = ax.axhline(first.baseline, **REFERENCE_LINE)
    values = np.concatenate([sweep.values for sweep in named.values()])
    if values.max() > 30 * values.min() > 0:
        ax.set_xscale("log")
        plain_log_axis(ax.xaxis)
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, entries)
    return ax


def _length_label(result: ElementRanking | Sweep) -> str:
    return with_units(f"Expected length of the {format_level(result.alpha)} interval", result.model.units)


def _gain(sweeps: Iterable[Sweep], baseline: float) -> str:
    """In words, since the axis makes any gain fill the panel."""
    if not 0 < baseline < np.inf:
        return ""
    gain = 100 * (1 - min(np.fmin.reduce(sweep.lengths) for sweep in sweeps) / baseline)
    return f"At best {gain:.1f}% shorter" if gain >= 0.05 else "No shorter than without it"
