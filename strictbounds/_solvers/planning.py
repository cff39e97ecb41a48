"""Lengths that are known before any data: what a method would give, and what no method can beat."""

from typing import Any

import numpy as np

from .._engines.curved import CurvedSearch
from .._engines.search import Ball, search_for
from .._model.arrays import Array, as_level, as_vector
from .._model.linear_model import LinearModel
from .._model.states import States
from .._support.errors import InputError
from .noiseless import noiseless_data, within_constraints
from .quantiles import normal_quantile
from .strict_bounds import OneAtATime

PANELS, NODES = 32, 4  # Gauss-Legendre; the integrand has kinks, so many low-order panels
OUTSIDE = 1e-6  # a noiseless misfit above this is no rounding error
TAIL = 7.0  # standard deviations


def single_functional(model: LinearModel, functional: Any) -> LinearModel:
    """The model with only the chosen functional, as a vector h."""
    names = model.functional_names
    if functional is None and model.h.ndim == 1:
        return model
    if functional is None and len(names) > 1:
        raise InputError(f"functional: the model has {len(names)}, so choose one by position or name")
    index = States(len(names), names, "functional").one(functional or 0, "functional")
    return model.replace(h=model.H[index], functional_names=[names[index]])


def planning_state(model: LinearModel, reference: Any) -> Array:
    """The reference, checked, and moved into C if it lies outside."""
    if reference is None:
        raise InputError("reference: lengths depend on the state, so give one, such as the prior mean")
    return within_constraints(model, as_vector(reference, "reference", model.p, model.names))


def best_fitting_state(model: LinearModel, y: Array) -> Array:
    """A state in C that attains s². It depends on y, so it must never serve as a reference."""
    return within_constraints(model, search_for(model).best_fit(model.compression.reduce(y))[0])


def expected_lengths(model: LinearModel, state: Array, alpha: Any, rows: Array, reach: Array) -> Array:
    """The unclipped mean length of `PriorOptimized` at `state`, for one functional and several cases.

    In each case, `rows`·x is known to within that row of `reach`, and the level is that entry of `alpha`.
    """
    levels = np.array([as_level(level) for level in np.ravel(alpha)])
    centres, data = rows @ state, noiseless_data(model, state, len(reach))
    ends = search_for(model, cuts=rows).ends(
        data, Ball(model.noise.quantile(levels) ** 2), (centres - reach, centres + reach)
    )
    return ends.lengths()[:, 0]


def lengths_within(model: LinearModel, state: Array, alpha: float, reach: Array) -> Array:
    """`expected_lengths` when each element is known to within its entry of `reach`, which is (cases, p)."""
    if not len(reach):
        return np.zeros(0)
    bounded = np.flatnonzero(np.isfinite(reach).any(axis=0)).tolist() or [0]  # a search needs some cut
    return expected_lengths(model, state, alpha, np.eye(model.p)[bounded], reach[:, bounded])


def end_states(model: LinearModel, state: Array, alpha: float) -> tuple[Array, Array]:
    """The states that attain the two ends for noiseless data at `state`; NaN where an end is not finite."""
    if model.constraints.curved:  # a certificate's state may then lie outside C
        search = search_for(model)
        curved = CurvedSearch(search.prepared, search.choice)
        lower, upper = curved.end_states(noiseless_data(model, state), model.noise.quantile(alpha))
        return lower, upper
    result = OneAtATime(model, alpha).solve(model.predict(state), certificates=True)
    assert result.lower_certificate is not None
    assert result.upper_certificate is not None
    return result.lower_certificate.state, result.upper_certificate.state


def pratt_bound(model: LinearModel, x: Any, alpha: float = 0.05) -> Any:
    """Pratt's bound: no interval that covers throughout C has a smaller expected length at the state `x`.

    It is ∫ Φ(z − dist(Kx, K(C ∩ {h'x = μ}))) dμ, with z the 1 − α normal quantile, in the shape
    ``h.shape[:-1]``. No method attains it everywhere: at 95% the textbook interval is 1.18 times as long.
    """
    state = as_vector(x, "x", model.p, model.names)
    # The same integral by layers: ∫ (length of the noiseless interval of radius r)·φ(z − r) dr.
    z = normal_quantile(2 * as_level(alpha))
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    width = (max(z, 0.0) + TAIL) / PANELS
    radii = (width * (np.arange(PANELS)[:, None] + (nodes + 1) / 2)).ravel()
    density = np.tile(weights * width / 2, PANELS) * np.exp(-((z - radii) ** 2) / 2) / np.sqrt(2 * np.pi)
    ends = search_for(model).ends(noiseless_data(model, state, len(radii)), Ball(radii**2))
    if ends.s2[0] > OUTSIDE:
        raise InputError("x lies outside the constraints, where no interval has to cover")
    return (density @ ends.lengths()).reshape(model.h.shape[:-1])[()]
