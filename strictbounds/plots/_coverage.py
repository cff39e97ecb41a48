"""Figures of a coverage study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._model.arrays import Array
from .._support.errors import InputError
from .._support.table import format_level
from ..studies import CoverageStudy
from ._choice import Functional, chosen_solver
from ._style import (
    BELOW,
    BLUE,
    GREY,
    PLAIN,
    REFERENCE_LINE,
    VERMILION,
    WIDE_INCHES,
    axes,
    legend,
    name_rows,
    plain_log_axis,
    series,
    with_units,
)

BINS = 50


def coverage_against_length(
    study: CoverageStudy, ax: Axes | None = None, *, functional: int | str = 0
) -> Axes:
    """One point for each solver and truth. A good method lies on or above the nominal line, and far left."""
    pick = Functional(study, functional)
    title = f"One point for each truth, {study.draws:,} draws{pick.suffix}"
    ax = axes(ax, with_units("Mean length", study.units), "Coverage", title, WIDE_INCHES)
    entries: dict[str, Any] = {}
    for i, name in enumerate(study.records):
        length, coverage = pick(study.mean_length[name]), pick(study.coverage[name])
        shown, label = np.isfinite(length) & (length > 0), f"{name} ({study.guarantee[name]})"
        if not shown.all():
            label += f"; {np.count_nonzero(~shown)} off the scale"
        label = "; ".join([label, *_irregular(name, pick, study)])
        (entries[label],) = ax.plot(length[shown], coverage[shown], **_open_markers(i))
        if not shown.all():  # an infinite, zero or missing length still has a coverage: put it at the edge
            edge = np.where(length[~shown] == 0, 0.0, 1.0)
            ax.plot(
                edge, coverage[~shown], transform=ax.get_yaxis_transform(), clip_on=False, **_open_markers(i)
            )
    if ax.dataLim.x1 > 0:
        ax.set_xscale("log")
        low, high = ax.get_xlim()
        ax.set_xlim(low / 1.5, high * 1.5)
        plain_log_axis(ax.xaxis)
    entries["simulation error (95%)"] = _chance_bands(study, ax.axhspan)
    legend(ax, entries | _nominal_lines(study, ax.axhline), loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def coverage_by_truth(study: CoverageStudy, ax: Axes | None = None, *, functional: int | str = 0) -> Axes:
    """Each solver's coverage at each truth, with 95% binomial limits, beside any analytic value."""
    pick, rows = Functional(study, functional), np.arange(len(study.theta))
    ax = axes(ax, "True state (row)", "Coverage", f"{study.draws:,} draws, with 95% limits{pick.suffix}")
    entries: dict[str, Any] = {}
    for i, (name, limits) in enumerate(study.coverage_limits().items()):
        coverage = pick(study.coverage[name])
        places = rows + 0.5 * ((i + 0.5) / len(study.records) - 0.5)
        label = "; ".join([name, *_irregular(name, pick, study)])
        entries[label] = ax.errorbar(places, coverage, np.abs(pick(limits) - coverage), **_open_markers(i))
        if name in study.analytic_coverage:
            exact = pick(study.analytic_coverage[name])
            (entries[f"{name}, analytic"],) = ax.plot(places, exact, "_", color=GREY, markersize=14, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    legend(ax, entries | _nominal_lines(study, ax.axhline), **BELOW)
    return ax


def coverage_distribution(
    study: CoverageStudy, ax: Axes | None = None, *, solver: str | None = None, functional: int | str = 0
) -> Axes:
    """A histogram of one solver's coverage over the truths: analytic if it has a formula, else simulated."""
    name, pick = chosen_solver(study, solver), Functional(study, functional)
    coverage, nominal = pick((study.coverage | study.analytic_coverage)[name]), study.nominal[name]
    below = f"{np.count_nonzero(coverage < nominal):,} of {len(coverage):,} below nominal"
    title = f"{name}{pick.suffix}\nlowest {coverage.min():.3f}; {below}"
    ax = _histogram(axes(ax, "Coverage", "Number of true states", title), coverage)
    ax.set_yscale("log")  # the thin lower tail is what matters
    ax.set_ylim(bottom=0.7)
    plain_log_axis(ax.yaxis)
    legend(ax, {f"nominal {format_level(1 - nominal)}": ax.axvline(nominal, **REFERENCE_LINE)})
    return ax


def bias_distribution(
    study: CoverageStudy, ax: Axes | None = None, *, solver: str | None = None, functional: int | str = 0
) -> Axes:
    """A histogram of one solver's bias over the truths: analytic if it has a formula, else simulated."""
    name, pick = chosen_solver(study, solver), Functional(study, functional)
    ax = axes(ax, with_units(f"Bias in {pick.name}", study.units), "Number of true states", name)
    _histogram(ax, pick((study.bias | study.analytic_bias)[name])).axvline(0, **REFERENCE_LINE)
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
    label = f"Coverage (draws: {fixed.draws:,} at each state, {averaged.draws:,} averaged)"
    ax, pick, lengths = axes(ax, label, "", title), Functional(fixed, functional), []
    for row, name in enumerate(fixed.records):
        each = pick(fixed.coverage[name])
        (ticks,) = ax.plot(each, np.full(len(each), row), "|", color=VERMILION, markersize=13)
        (mean,) = ax.plot(pick(averaged.coverage[name]).mean(), row, "o", color=BLUE, markersize=5.5)
        length = pick(averaged.mean_length[name]).mean()
        text = "none" if np.isnan(length) else f"{length:.3g}"
        lengths.append("; ".join([text, *_irregular(name, pick, fixed, averaged)]))
    name_rows(ax, list(fixed.records))
    side = ax.secondary_yaxis("right")
    side.set_ticks(range(len(lengths)), lengths, fontsize="small", **PLAIN)
    side.set_ylabel(with_units("Mean length", fixed.units), **PLAIN)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    ax.set_xlim(-0.02, 1.02)
    entries = {"at a fixed state": ticks, "averaged over states": mean}
    entries["simulation error at a state (95%)"] = _chance_bands(fixed, ax.axvspan)
    legend(ax, entries | _nominal_lines(fixed, ax.axvline))
    return ax


def _histogram(ax: Axes, values: Array) -> Axes:
    finite = values[np.isfinite(values)]
    span = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    constant = np.isclose(span[0], span[1], rtol=1e-9, atol=0)
    margin = 1e-3 * np.abs(span).max() if constant else 0.0  # room for the bins
    ax.hist(
        finite, BINS, range=(span[0] - margin, span[1] + margin), color=BLUE, edgecolor="white", linewidth=0.3
    )
    if len(finite) < len(values):
        legend(ax, {f"{len(values) - len(finite):,} with no finite interval": ax.plot([], [], " ")[0]})
    return ax


def _open_markers(index: int) -> dict[str, Any]:
    return series(index) | {
        "linestyle": "none",
        "markerfacecolor": "none",
        "markersize": 5.5,
        "markeredgewidth": 1.1,
    }


def _nominal_lines(study: CoverageStudy, draw: Any) -> dict[str, Any]:
    levels = sorted(set(study.nominal.values()))
    lines = [draw(level, zorder=1, **REFERENCE_LINE) for level in levels]
    return {"nominal " + ", ".join(format_level(1 - level) for level in levels): lines[0]}


def _chance_bands(study: CoverageStudy, draw: Any) -> Any:
    bands = [draw(*ends, color=GREY, alpha=0.18, linewidth=0) for ends in set(study.chance_range.values())]
    return bands[0]


def _irregular(name: str, pick: Functional, *studies: CoverageStudy) -> list[str]:
    """Phrases such as "2.4% empty", since a mean length or a coverage alone hides those results."""
    draws = sum(study.draws * len(study.theta) for study in studies)
    counts = {
        kind: sum(pick(getattr(study, kind)[name]).sum() for study in studies)
        for kind in ("empty", "unbounded", "failed", "rejected")
    }
    shares = {kind: 100 * count / draws for kind, count in counts.items() if count}
    return [f"{share:.{2 if share < 10 else 3}g}% {kind}" for kind, share in shares.items()]
