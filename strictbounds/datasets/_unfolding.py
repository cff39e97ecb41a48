"""Synthetic unfolding: recover a histogram of events from a smeared copy of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._model.arrays import Array, as_count
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._support.errors import InputError
from .._support.limits import MAX_STATES, check_size
from ._arguments import as_between, choose

QUADRATURE_POINTS = 2000  # at least, over the whole range
SHAPES = {"nonnegative": 1, "decreasing": 2, "convex": 3}  # how many of the nested constraints apply


@dataclass(frozen=True)
class Spectrum:
    """Unnormalised densities of the true events and of the analyst's guess, and the detector's resolution."""

    low: float
    high: float
    truth: Callable[[Array], Array]
    guess: Callable[[Array], Array]
    resolution: Callable[[Array], Array]
    events: float


def _peaks(left: float, right: float, width: float, t: Array) -> Array:
    return 0.03 + 0.3 * np.exp(-(((t - left) / width) ** 2) / 2) + np.exp(-(((t - right) / width) ** 2) / 2)


def _falling(power: float, momentum: Array) -> Array:
    """Jets by transverse momentum in GeV: a power law that ends at the beam energy."""
    return momentum**-power * (1 - momentum / 3500) ** 10


def _calorimeter(momentum: Array) -> Array:
    """Noise, sampling and constant terms, in GeV."""
    return np.sqrt(1 + momentum + (0.05 * momentum) ** 2)


SPECTRA = {
    "peaks": Spectrum(
        -7,
        7,
        partial(_peaks, -2, 2, 1),
        partial(_peaks, -1.8, 1.8, 1.2),
        partial(np.full_like, fill_value=0.4),
        1e4,
    ),
    "falling": Spectrum(400, 1000, partial(_falling, 5), partial(_falling, 5.5), _calorimeter, 1e6),
}


def unfolding(
    spectrum: str = "peaks",
    *,
    true_bins: int = 40,
    smeared_bins: int = 40,
    functionals: int = 10,
    shape: str = "nonnegative",
    events: float | None = None,
    rng: Any = 0,
) -> Problem:
    """A synthetic unfolding problem: x holds expected counts in fine bins, and h sums them into wide bins.

    K[i, j] is the chance that an event spread evenly over true bin j is seen in bin i. The noise is Gaussian
    with the variance of Poisson counts at the truth, so the model is exactly right.

    Parameters
    ----------
    spectrum : {"peaks", "falling"}
        Two smooth peaks on a flat background, or a jet spectrum that falls about 700-fold.
    true_bins, smeared_bins : int
        p and n. K is rank deficient if there are more true bins.
    functionals : int
        The number of wide bins, at most `true_bins`. They are as equal in width as the fine bins allow.
    shape : {"nonnegative", "decreasing", "convex"}
        The constraints; each includes those before it. Only "falling" obeys the last two.
    events : float, optional
        The expected number of true events: by default 10⁴ for "peaks" and 10⁶ for "falling".
    rng : seed or numpy Generator
        Sets the noise in `y`.

    Returns
    -------
    Problem
        With `model`, `y` (n,) and `truth` (p,). `prior_mean` is a plausible but wrong spectrum, and
        `prior_cov` gives each of its bins an independent error of 50%.
    """
    source, order = choose(spectrum, "spectrum", SPECTRA), choose(shape, "shape", SHAPES)
    if order > 1 and spectrum != "falling":
        raise InputError(f"the {spectrum!r} spectrum is not {shape}; use spectrum='falling' with this shape")
    as_between(as_count(true_bins, "true_bins"), "true_bins", order, MAX_STATES)
    as_between(as_count(functionals, "functionals"), "functionals", 1, true_bins, "(true_bins)")
    total = source.events if events is None else as_between(events, "events", 1, 1e15)
    edges = np.linspace(source.low, source.high, true_bins + 1)
    nodes, weights = _quadrature(edges)
    check_size("the response", (as_count(smeared_bins, "smeared_bins"), nodes.size))

    K = _response(source, smeared_bins, nodes, weights)
    truth, guess = (density(nodes) @ weights for density in (source.truth, source.guess))
    truth, guess = total * truth / truth.sum(), total * guess / guess.sum()
    groups = np.array_split(np.arange(true_bins), functionals)
    nested = [Constraints(lower=0), Constraints.decreasing(), Constraints.convex()]
    model = LinearModel(
        K,
        np.repeat(np.eye(functionals), [len(group) for group in groups], axis=1),
        noise_var=K @ truth,
        constraints=reduce(and_, nested[:order]),
        names=[f"bin_{j + 1}" for j in range(true_bins)],
        functional_names=[f"{edges[g[0]]:z.6g} to {edges[g[-1] + 1]:z.6g}" for g in groups],
        units="events",
    )
    y = model.simulate(truth, rng=rng)
    return Problem(model, y, guess, np.diag((guess / 2) ** 2), truth, f"synthetic-unfolding-{spectrum}")


def _quadrature(edges: Array) -> tuple[Array, Array]:
    """Nodes (bins, points), and weights (points,) that average over a bin, by the midpoint rule."""
    points = -(-QUADRATURE_POINTS // (len(edges) - 1))
    fractions = (np.arange(points) + 0.5) / points
    return edges[:-1, None] + np.diff(edges)[:, None] * fractions, np.full(points, 1 / points)


def _response(source: Spectrum, bins: int, nodes: Array, weights: Array) -> Array:
    """Gaussian smearing. Events that leave the range are lost."""
    spread = source.resolution(nodes)
    below = [
        ndtr((edge - nodes) / spread) @ weights for edge in np.linspace(source.low, source.high, bins + 1)
    ]
    return np.diff(below, axis=0)
