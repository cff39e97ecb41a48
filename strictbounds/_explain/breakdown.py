"""How large an ellipsoid may be assumed before a conclusion about θ is lost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import as_vector
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Status
from .._solvers.planning import single_functional
from .._solvers.registry import make_solver
from .._solvers.route import Inquiry
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_ends, format_level, format_number
from .radius import within_ellipsoid

LADDER = 2.0 ** np.arange(-2, 10.5, 0.5)  # radii from 0.25 to 1,024
BISECTIONS = 9  # of one step of the ladder, which leaves under 0.1%


class Rung(NamedTuple):
    """The default interval within one radius, and whether it supports the conclusion."""

    radius: float
    lower: float
    upper: float
    status: str
    holds: bool


@dataclass(frozen=True, eq=False, repr=False)
class Breakdown(Tabular):
    """The radii at which the default interval supports a conclusion.

    Attributes
    ----------
    radius : float
        Where the conclusion breaks down. It is infinite if no ellipsoid is needed, and NaN if none will do.
    holds_from : float
        The least radius tried at which it holds. The data may reject a smaller ellipsoid.
    rungs : tuple
        The `radius`, `lower`, `upper`, `status` and `holds` of the interval at each step, the last with no
        ellipsoid.
    above, below : float
        The conclusion is that θ lies between them.
    """

    radius: float
    holds_from: float
    rungs: tuple[Rung, ...]
    above: float
    below: float
    alpha: float
    model: LinearModel

    @property
    def conclusion(self) -> str:
        """As text."""
        name = self.model.functional_names[0]
        if self.below == np.inf:
            return f"{name} > {self.above:.10g}"
        return ("" if self.above == -np.inf else f"{self.above:.10g} < ") + f"{name} < {self.below:.10g}"

    def table(self) -> Table:
        """The interval at each power of two, and with no ellipsoid."""
        rows = [
            [format_number(radius, 4), *format_ends(lower, upper)[:2], status, "yes" if holds else "no"]
            for radius, lower, upper, status, holds in (*self.rungs[:-1:2], self.rungs[-1])
        ]
        title = f"Does the {format_level(self.alpha)} interval show that {self.conclusion}?"
        return Table(title, ["radius", "lower", "upper", "status", "holds"], rows, [self.verdict])

    @property
    def verdict(self) -> str:
        """One sentence."""
        if self.radius == np.inf:
            return "The conclusion holds with no ellipsoid."
        if all(rung.status == Status.REJECTED for rung in self.rungs):
            return "The data reject the model at every radius, so they support no conclusion."
        if np.isnan(self.radius):
            return "The conclusion holds at no radius that was tried."
        if self.radius == LADDER[-1]:
            return f"The conclusion still holds at radius {self.radius:g}, but not with no ellipsoid."
        return (
            f"The conclusion holds from radius {self.holds_from:.3g}, and breaks down at {self.radius:.3g}."
        )


def breakdown_radius(
    model: LinearModel,
    y: Any,
    centre: Any,
    cov: Any,
    alpha: float = 0.05,
    *,
    above: float | None = None,
    below: float | None = None,
    elements: Any = None,
    functional: Any = None,
) -> Breakdown:
    """Find the radius of an ellipsoid at which the default interval stops showing θ > `above`, θ < `below`.

    Report it beside the radius that you can defend. A radius chosen by looking at it carries no guarantee.

    Parameters
    ----------
    y : (n,) array
    centre, cov : (p,) and (p, p) arrays
        As for `Constraints.ellipsoid`. They must not depend on y. The centre is also the reference state.
    above, below : float
        Give either, or both.
    elements : optional
        Positions, names or a pattern. The ellipsoid is on these alone, with their part of `centre` and `cov`.
    functional : int or str, optional
    """
    model = single_functional(model, functional)
    y = as_vector(y, "y", model.n, model.channel_labels)
    centre = as_vector(centre, "centre", model.p, model.names)
    low, high = _limits(above, below)

    def rung_at(radius: float) -> Rung:
        bounded = model if radius == np.inf else within_ellipsoid(model, centre, cov, radius, elements)
        if bounded is None:
            return Rung(float(radius), np.nan, np.nan, str(Status.EMPTY), holds=False)
        problem = Problem(bounded, bounded.as_data(y), prior_mean=centre)
        result = Inquiry(problem).answer(make_solver("default", problem, alpha))
        clear = (low == -np.inf or result.lower > low) and (high == np.inf or result.upper < high)
        holds = clear and result.status in (Status.OK, Status.UNBOUNDED)
        return Rung(float(radius), float(result.lower), float(result.upper), str(result.status), bool(holds))

    rungs = [rung_at(radius) for radius in (*LADDER, np.inf)]
    holding = [index for index, rung in enumerate(rungs) if rung.holds]
    holds_from = rungs[holding[0]].radius if holding else np.nan
    if not holding:
        radius = np.nan
    elif rungs[-1].holds:
        radius = np.inf
    else:
        lost = next(index for index in range(holding[0], len(rungs)) if not rungs[index].holds)
        radius = _bisected(rung_at, rungs[lost - 1].radius, rungs[lost].radius)
    return Breakdown(radius, holds_from, tuple(rungs), low, high, alpha, model)


def _limits(above: float | None, below: float | None) -> tuple[float, float]:
    if above is None and below is None:
        raise InputError("state the conclusion: give above, below or both")
    low = -np.inf if above is None else float(as_vector(above, "above", 1)[0])
    high = np.inf if below is None else float(as_vector(below, "below", 1)[0])
    if low >= high:
        raise InputError(f"nothing is both above {low:g} and below {high:g}")
    return low, high


def _bisected(rung_at: Callable[[float], Rung], holding: float, lost: float) -> float:
    """The greatest radius found to hold, between one that does and one that does not."""
    for _ in range(BISECTIONS if lost < np.inf else 0):
        middle = (holding + lost) / 2
        if rung_at(middle).holds:
            holding = middle
        else:
            lost = middle
    return holding
