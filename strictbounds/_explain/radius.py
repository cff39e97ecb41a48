"""Length against the radius of an ellipsoid, beside the worst that optimal estimation does within it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri

from .._model.arrays import Array, as_floats, as_vector, require_finite
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._solvers.optimal_estimation import OptimalEstimation
from .._solvers.planning import planning_state, single_functional
from .._solvers.quantiles import normal_quantile
from .._solvers.route import interval
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_level, format_number
from .ranking import length_heading
from .yardstick import as_prior_cov

RADII = (0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100)
PRIOR_SHARE = 0.999


def within_ellipsoid(
    model: LinearModel, centre: Array, cov: Any, radius: float, elements: Any
) -> LinearModel | None:
    """The model with the ellipsoid added to its own constraints; None if they have no state in common."""
    if elements is not None:
        elements = model.states.select(elements, "elements")
        centre = centre[elements]
        cov = as_prior_cov(model, cov)[np.ix_(elements, elements)]
    ellipsoid = Constraints.ellipsoid(centre, cov, radius, elements)
    ellipsoid.resolve(model.states)  # a fault in the ellipsoid itself is an error
    try:
        return model.replace(constraints=ellipsoid & model.constraints)
    except InputError:
        return None


@dataclass(frozen=True, eq=False, repr=False)
class RadiusSweep(Tabular):
    """What each radius of an ellipsoid buys, and what it does to optimal estimation with that prior.

    Attributes
    ----------
    radii, lengths : (cases,) arrays
        Lengths are those of the default for noiseless data at the centre, and NaN where the ellipsoid
        misses the other constraints.
    baseline : float
        The length with no ellipsoid.
    oe_coverage : (cases,) array
        Optimal estimation's least coverage over the ellipsoid on all elements, whatever the constraints.
    oe_length : float
    prior_radius : float
        The radius that holds 99.9% of the Gaussian prior.
    """

    radii: Array
    lengths: Array
    baseline: float
    oe_coverage: Array
    oe_length: float
    prior_radius: float
    alpha: float
    model: LinearModel

    def table(self) -> Table:
        """One row for each radius."""
        rows = [
            [format_number(radius, 4), format_number(length, 4), f"{coverage:.3f}"]
            for radius, length, coverage in zip(self.radii, self.lengths, self.oe_coverage, strict=True)
        ]
        notes = [
            f"With no ellipsoid the length is {format_number(self.baseline, 4)}. Optimal estimation's is "
            f"{format_number(self.oe_length, 4)} at every radius.",
            f"A radius of {self.prior_radius:.3g} holds {PRIOR_SHARE:.1%} of the prior.",
        ]
        if np.isnan(self.lengths).any():
            notes.append(
                "A dash marks an ellipsoid that misses the other constraints, or a search that failed."
            )
        title = f"Guaranteed {format_level(self.alpha)} length against the radius of the prior's ellipsoid"
        header = ["radius", length_heading(self.model), "optimal estimation's worst coverage"]
        return Table(title, header, rows, notes)


def sweep_radius(
    model: LinearModel,
    centre: Any,
    cov: Any,
    radii: Any = None,
    alpha: float = 0.05,
    *,
    elements: Any = None,
    functional: Any = None,
) -> RadiusSweep:
    """Length when (x − centre)' cov⁻¹ (x − centre) <= radius², besides the model's own constraints.

    Parameters
    ----------
    centre, cov : (p,) and (p, p) arrays
        They are also optimal estimation's prior.
    radii : array, optional
        By default from 0.5 to 100.
    elements : optional
        Positions, names or a pattern. The ellipsoid is on these alone, with their part of `centre` and `cov`.
    functional : int or str, optional
    """
    model = single_functional(model, functional)
    centre = as_vector(centre, "centre", model.p, model.names)
    radii = require_finite(as_floats(RADII if radii is None else radii, "radii"), "radii").ravel()
    if not len(radii) or (radii <= 0).any():
        raise InputError("radii must hold one or more numbers, all of them positive")
    oe = OptimalEstimation(model, centre, cov, alpha)
    lengths = [
        _length(within_ellipsoid(model, centre, cov, radius, elements), centre, alpha) for radius in radii
    ]
    count = len(model.states.select(elements, "elements"))
    return RadiusSweep(
        radii=radii,
        lengths=np.array(lengths),
        baseline=_length(model, centre, alpha),
        oe_coverage=oe.worst_coverage(radii),
        oe_length=float(2 * normal_quantile(alpha) * oe.posterior_std),
        prior_radius=float(np.sqrt(chdtri(count, 1 - PRIOR_SHARE))),
        alpha=alpha,
        model=model,
    )


def _length(model: LinearModel | None, centre: Array, alpha: float) -> float:
    if model is None:
        return np.nan
    state = planning_state(model, centre)
    return float(interval(model, model.predict(state), alpha, state).length)
