"""Figures of a mixture regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._support.errors import InputError
from ..mixture import ConditionalMixture, MixtureRegression
from ._style import BLUE, GREY, INK, VERMILION, axes, legend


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
