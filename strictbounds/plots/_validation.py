"""Figures of a validation against reference values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._support.table import format_level
from ..mixture import Validation
from ._style import BELOW, GREY, REFERENCE_LINE, axes, legend, name_rows, series

LINE_STYLES = ("-", "--", ":", "-.")


def coverage_by_site(validation: Validation, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Each method's coverage at each site, with 95% limits that allow for shared reference values."""
    ax = axes(ax, "Coverage", "", f"{format_level(1 - level)} intervals against the reference")
    sites, entries = list(validation.site_rows), {}
    for i, method in enumerate(validation.bias):
        share, *limits = np.transpose([validation.coverage(method, level, site) for site in sites])
        places = np.arange(len(sites)) + 0.5 * ((i + 0.5) / len(validation.bias) - 0.5)
        entries[method] = ax.errorbar(
            share, places, xerr=np.abs(limits - share), linestyle="none", **series(i)
        )
    name_rows(ax, sites)
    ax.set_xlim(-0.02, 1.02)
    legend(ax, entries | {"nominal": ax.axvline(level, **REFERENCE_LINE)}, **BELOW)
    return ax


def centrality(validation: Validation, ax: Axes | None = None) -> Axes:
    """Where the references fall in each method's distributions. A calibrated method gives a flat line."""
    ax = axes(ax, "Probability below the reference value", "Density", "Centrality")
    entries = _histograms(ax, validation.centrality, np.linspace(0, 1, 11))
    legend(ax, entries | {"calibrated": ax.axhline(1, color=GREY, linewidth=1, zorder=0)}, **BELOW)
    return ax


def validation_bias(validation: Validation, ax: Axes | None = None) -> Axes:
    """Each method's mean less the reference value."""
    ax = axes(ax, "Mean less the reference value", "Density", "Bias")
    bins = np.histogram_bin_edges(np.concatenate(list(validation.bias.values())), "sturges")
    legend(ax, _histograms(ax, validation.bias, bins), **BELOW)
    ax.axvline(0, color=GREY, linewidth=1, zorder=0)
    return ax


def _histograms(ax: Axes, values: Any, bins: Any) -> dict[str, Any]:
    return {
        method: ax.stairs(
            np.histogram(own, bins, density=True)[0],
            bins,
            color=series(i)["color"],
            linestyle=LINE_STYLES[i % len(LINE_STYLES)],
            linewidth=1.6,
        )
        for i, (method, own) in enumerate(values.items())
    }
