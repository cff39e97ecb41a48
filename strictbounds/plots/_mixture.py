"""Figures of the mixture approach, its validation, and its comparison with other methods."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._model.errors import InputError
from .._model.table import format_level
from ..mixture._conditional import ConditionalMixture
from ..mixture._regression import MixtureRegression
from ..studies._study import CoverageStudy
from ..studies._validation import Validation
from ._choice import Functional
from ._style import BLUE, GREY, INK, PLAIN, REFERENCE_LINE, VERMILION, axes, legend, series

LINE_STYLES = ("-", "--", ":", "-.")


def mixture_components(
    fit: MixtureRegression, ax: Axes | None = None, *, truth: Any = None, retrieved: Any = None
) -> Axes:
    """Each component's two-sigma ellipse, for the first predictor and truth, over the samples if given."""
    pair = [len(fit.truth_names), 0]
    ax = axes(ax, fit.predictor_names[0], fit.truth_names[0], f"{len(fit.joint.weights)} fitted components")
    entries: dict[str, Any] = {}
    if truth is not None and retrieved is not None:
        x, y = (np.reshape(values, (len(values), -1))[:, 0] for values in (retrieved, truth))
        entries["samples"] = ax.scatter(x, y, s=3, color=GREY, alpha=0.5, linewidths=0, rasterized=True)
    turn = np.linspace(0, 2 * np.pi, 200)
    for mean, cov in zip(fit.joint.means, fit.joint.covariances, strict=True):
        outline = 2 * np.linalg.cholesky(cov[np.ix_(pair, pair)]) @ [np.cos(turn), np.sin(turn)]
        (entries["two standard deviations"],) = ax.plot(
            *(mean[pair, None] + outline), color=BLUE, linewidth=1.2
        )
    legend(ax, entries)
    return ax


def conditional_density(
    given: ConditionalMixture, ax: Axes | None = None, *, kde: Any = None, exact: Any = None
) -> Axes:
    """The density of a scalar truth for one retrieval, with its 95% interval.

    `kde` and `exact` are functions from a grid to a density, such as ``given.kde``, to draw beside it.
    """
    if np.prod(given.shape) != 1:
        raise InputError(f"this draws one scalar distribution, not {given.shape}; choose one, as in given[0]")
    if given.status == "missing":
        raise InputError("the retrieval is missing, so there is no density to draw")
    values = ", ".join(f"{value:g}" for value in given.retrieved[0])
    title = f"Given a retrieval of {values}" + (" (extrapolated)" if given.extrapolated else "")
    ax = axes(ax, given.truth_names[0], "Density", title)

    def curve(*levels: float) -> tuple[Any, Any]:
        low, high = given.quantile(levels).ravel()
        grid = np.linspace(low, high, 300)
        return grid, given.pdf(grid.reshape(-1, *given.shape)).ravel()

    grid, density = curve(1e-4, 1 - 1e-4)
    entries: dict[str, Any] = {"mixture": ax.plot(grid, density, color=BLUE)[0]}
    entries["95% interval"] = ax.fill_between(*curve(0.025, 0.975), color=BLUE, alpha=0.15, linewidth=0)
    for label, function, colour, dashes in (
        ("kernel estimate", kde, VERMILION, ":"),
        ("exact", exact, INK, "--"),
    ):
        if function is not None:
            (entries[label],) = ax.plot(grid, np.ravel(function(grid)), dashes, color=colour)
    ax.set_ylim(bottom=0)
    legend(ax, entries, loc="upper left")
    return ax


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
    _name_rows(ax, sites)
    ax.set_xlim(-0.02, 1.02)
    legend(ax, entries | {"nominal": ax.axvline(level, **REFERENCE_LINE)})
    return ax


def centrality(validation: Validation, ax: Axes | None = None) -> Axes:
    """Where the references fall in each method's distributions. A calibrated method gives a flat line."""
    ax = axes(ax, "Probability below the reference value", "Density", "Centrality")
    entries = _histograms(ax, validation.centrality, np.linspace(0, 1, 11))
    legend(ax, entries | {"calibrated": ax.axhline(1, color=GREY, linewidth=1, zorder=0)}, loc="upper center")
    return ax


def validation_bias(validation: Validation, ax: Axes | None = None) -> Axes:
    """Each method's mean less the reference value."""
    ax = axes(ax, "Mean less the reference value", "Density", "Bias")
    bins = np.histogram_bin_edges(np.concatenate(list(validation.bias.values())), 30)
    legend(ax, _histograms(ax, validation.bias, bins))
    ax.axvline(0, color=GREY, linewidth=1, zorder=0)
    return ax


def head_to_head(
    fixed: CoverageStudy,
    averaged: CoverageStudy,
    ax: Axes | None = None,
    *,
    title: str = "",
    functional: int | str = 0,
) -> Axes:
    """For each solver: coverage at each fixed state, coverage averaged over states, and mean length.

    The studies have the same solvers; `averaged` is over a distribution of truths.
    """
    if list(fixed.records) != list(averaged.records):
        raise InputError("the two studies must have the same solvers")
    ax, pick, lengths = axes(ax, "Coverage", "", title), Functional(fixed, functional), []
    for row, name in enumerate(fixed.records):
        each = pick(fixed.coverage[name])
        (ticks,) = ax.plot(each, np.full(len(each), row), "|", color=VERMILION, markersize=13)
        (mean,) = ax.plot(pick(averaged.coverage[name]).mean(), row, "o", color=BLUE, markersize=5.5)
        length = pick(averaged.mean_length[name]).mean()
        lengths.append("none" if np.isnan(length) else f"{length:.3g} {fixed.units}")
    _name_rows(ax, list(fixed.records))
    side = ax.secondary_yaxis("right")
    side.set_ticks(range(len(lengths)), lengths, fontsize="small", **PLAIN)
    side.set_ylabel("Mean length")
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    ax.set_xlim(-0.02, 1.02)
    nominal = [ax.axvline(level, zorder=1, **REFERENCE_LINE) for level in set(fixed.nominal.values())]
    legend(ax, {"at a fixed state": ticks, "averaged over states": mean, "nominal": nominal[0]})
    return ax


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)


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
