"""What one sounding adds to a mean: its affine ends without their noise, and the size of that noise."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._engines.audit import NOISE_EXCESS
from .._engines.dispatch import EngineChoice
from .._engines.floors import Floors, margins_below
from .._engines.margins import Query
from .._engines.search import search_for
from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.fit import REJECTION_LEVEL
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.shared_errors import NoiseWithShared, SharedErrors, shared_errors
from .._support.errors import InputError, StrictBoundsError
from .designing import plan_on_all
from .end_notes import end_notes
from .intervals import UNVERIFIED
from .noiseless import spread_of_states, within_constraints
from .optimal_estimation import OptimalEstimation
from .rejection import goodness_of_fit
from .route import Inquiry

SMALLEST_RADIUS = 1e-3  # below it the engines' tolerance on the misfit would blur the design
SMALLEST_SHARE = 1e-12  # a design for less would inflate the shared errors until rounding hid the rest
NO_REFERENCE = (
    "A sounding has no prior_mean that is independent of y, so its weights were designed for a state well "
    "inside its constraints. That costs no coverage, but a prior_mean may shorten the interval."
)


class Share(NamedTuple):
    """A sounding's weight a among all the weights of its mean. It is known before any y is seen."""

    of_sum: float  # a / Σa
    of_norm: float  # a / √Σa²


class Target(NamedTuple):
    """What all soundings of a mean must agree on."""

    functional_names: tuple[str, ...]
    shape: tuple[int, ...]  # of the result
    units: str


class Term(NamedTuple):
    """One sounding. Each of its 2k costs is at least its entry of `floors`, less a Gaussian error."""

    target: Target
    approximate: bool
    floors: Array  # (2k,): w'y less the worst bias and the charge for rounding
    least: Array  # (2k,): the least of each cost within the bounds on single elements
    room: Array  # (k,): how far, at least, the two ends together stay clear of their worst bias
    most_room: Array  # (k,): a cap on it that does not depend on y
    variance: Array  # (2k,): of the error, from the sounding's own noise
    gains: Array  # (2k, r): of the error, on each standardised shared error
    shared_names: list[Any] | None
    shared_cov: Array | None
    misfits: Array  # s², its degrees of freedom, and the same two for the constraints' absence and rise
    bad_residual: bool  # a residual that is independent of the errors is too large
    rejected: bool  # by any test of fit
    posterior: Array | None  # (2, k): the mean and variance of optimal estimation
    notes: tuple[str, ...]


def reduced_sounding(problem: Problem, single_use: bool = False) -> Inquiry:
    """With its one y checked and reduced. With `single_use`, the model will meet no other y."""
    if problem.y is None:
        raise InputError("it has no y")
    y = problem.model.as_data(problem.y)
    if y.size != problem.model.n:
        raise InputError(
            f"y has {len(y):,} rows, and a mean takes one for each sounding. Give each row a Problem of "
            "its own; in a file, give the rows an id, or use --axes y=sounding,channel"
        )
    return Inquiry(replace(problem, y=y.ravel()), fold=single_use and problem.shared_jacobian is None)


class Designer:
    """Consecutive soundings with one model, prior and share get one design."""

    def __init__(self, alpha: float, engine: str) -> None:
        self._alpha = alpha
        self._choice = EngineChoice(engine)
        self._last: SoundingDesign | None = None

    def design(self, inquiry: Inquiry, share: Share) -> "SoundingDesign":
        """For a `reduced_sounding`. Its y is not used."""
        if self._last is None or not self._last.serves(inquiry.problem, share):
            self._last = SoundingDesign(inquiry.problem, share, self._alpha, self._choice)
        return self._last


class SoundingDesign:
    """All of a term that does not depend on y.

    Biases add and noise adds in quadrature, so the design is for the radius z·a/‖a‖. The shared errors do not
    average away, so it counts their variance Σa/a times. Both are optimal if the soundings are alike.
    """

    def __init__(self, problem: Problem, share: Share, alpha: float, choice: EngineChoice) -> None:
        self._problem = problem
        self._share = share
        self._shared = shared_errors(problem)
        self._model = model = _with_shared_errors(problem.model, self._shared, share)
        self._search = search_for(model, choice)
        radius = max(model.noise.quantile(alpha) * share.of_norm, SMALLEST_RADIUS)
        state = self._state()
        self._plan = plan_on_all(self._search, model, state, alpha, radius)
        if np.isnan(self._plan.design.bias).any():
            raise StrictBoundsError(UNVERIFIED)
        self._weights = self._plan.design.weights.reshape(2 * len(model.H), model.rank)
        self._variance, self._gains = self._error_sources()
        self._most_room = self._room(self._plan.design.floors(model.compression.R @ state, 0.0))

    def serves(self, problem: Problem, share: Share) -> bool:
        """Whether this is also the design for another sounding."""
        own = self._problem
        if problem.model is not own.model or share != self._share or problem.prior_from_y != own.prior_from_y:
            return False
        names = ("prior_mean", "prior_cov", "shared_jacobian", "shared_cov")
        return all(_same(getattr(problem, name), getattr(own, name)) for name in names)

    def term(self, inquiry: Inquiry) -> Term:
        """For a `reduced_sounding` that this design serves."""
        y = np.asarray(inquiry.problem.y)
        model = self._model
        data = inquiry.data if model is self._problem.model else model.compression.reduce(y)
        affine = self._plan.floors(self._plan.design, data.coordinates, noise_scale=0.0)
        floors, notes = self._charged(affine, data)
        with np.errstate(invalid="ignore"):
            highest = affine.values[0] + (affine.values[0] - floors)  # rounding may have gone either way
        least = self._search.fit(data)
        fit = goodness_of_fit(model, data, least.s2, least.dof)
        residual, spare_channels = self._residual(y, data)
        if np.isnan(residual):
            raise InputError("y is too large for its misfit to be computed")
        large_residual = bool(model.noise.p_value(residual, spare_channels) < REJECTION_LEVEL)
        independent = not self._problem.model.noise.ridge  # of the errors; a ridge leaves y less than white
        return Term(
            target=Target(model.functional_names, model.h.shape[:-1], model.units),
            approximate=model.approximate,
            floors=floors,
            least=self._search.prepared.box_floors[:, 0],
            room=np.minimum(self._room(highest.reshape(2, -1)), self._most_room),
            most_room=self._most_room,
            variance=self._variance,
            gains=self._gains,
            shared_names=None if self._shared is None else self._shared.names,
            shared_cov=None if self._shared is None else self._shared.cov,
            misfits=np.array([fit.s2[0], fit.dof, fit.unconstrained[0], fit.rise_dof]),
            bad_residual=large_residual and independent,
            rejected=large_residual or fit.any_rejected(),
            posterior=self._posterior(inquiry.data),
            notes=notes + (NO_REFERENCE,) * self._lacks_reference,
        )

    @property
    def _lacks_reference(self) -> bool:
        return self._problem.reference is None and bool(self._model.constraints.constrained_elements().any())

    def _state(self) -> Array:
        model = self._model
        if self._problem.reference is not None:
            return within_constraints(model, model.as_states(self._problem.reference, "prior_mean"))
        inside = spread_of_states(model)[-2]  # too deep costs little length, and too shallow much
        middle = self._search.prepared.middle(inside)
        return inside if middle is None else within_constraints(model, middle)

    def _error_sources(self) -> tuple[Array, Array]:
        noise = self._model.noise
        if isinstance(noise, NoiseWithShared):
            return noise.sources(self._model.compression.expand(self._weights))
        return np.vecdot(self._weights, self._weights), np.zeros((len(self._weights), 0))

    def _charged(self, affine: Floors, data: ReducedData) -> tuple[Array, tuple[str, ...]]:
        """A mean needs a bound at the true state whatever the noise, so margins must reach past any noise."""
        plan = self._plan
        prepared = self._search.prepared
        caps = affine.values + NOISE_EXCESS * plan.design.std.ravel()
        margins, caveats = margins_below(prepared, caps, Query(data.coordinates, np.array(0.0), None))
        return affine.charged(margins)[0], end_notes(self._model, prepared.scale, plan.ends.caveats | caveats)

    def _room(self, floors: Array) -> Array:
        """The gap between two ends, less all that noise can add to it. With mirrored weights that is none."""
        lower_weights, upper_weights = self._plan.design.weights
        unmirrored = lower_weights + upper_weights
        room = -floors[0] - floors[1] - NOISE_EXCESS * np.sqrt(np.vecdot(unmirrored, unmirrored))
        return np.where(np.isfinite(room) & (room > 0), room, 0.0)

    def _residual(self, y: Array, data: ReducedData) -> tuple[float, int]:
        """The misfit that is independent of every w'y, and its degrees of freedom."""
        model = self._model
        if not isinstance(model.noise, NoiseWithShared):
            return float(data.outside[0]), model.n - model.rank
        white = model.noise.whiten(y - model.offset)
        rest = white - self._reachable @ (white @ self._reachable)
        return float(rest @ rest), model.n - self._reachable.shape[1]

    @cached_property
    def _reachable(self) -> Array:
        """Orthonormal columns that span whatever the state and the shared errors can do to whitened data."""
        assert isinstance(self._model.noise, NoiseWithShared)
        return np.linalg.qr(np.hstack([self._model.compression.Q, self._model.noise.directions.T]))[0]

    @cached_property
    def _optimal_estimation(self) -> OptimalEstimation | None:
        """A missing or bad prior covariance costs only the comparison."""
        try:
            return OptimalEstimation.for_problem(self._problem)
        except InputError:
            return None

    def _posterior(self, data: ReducedData) -> Array | None:
        if self._optimal_estimation is None:
            return None
        estimate = np.ravel(self._optimal_estimation.find_ends(data).estimate)  # type: ignore[arg-type]
        return np.array([estimate, np.ravel(self._optimal_estimation.posterior_std) ** 2])


def _with_shared_errors(model: LinearModel, shared: SharedErrors | None, share: Share) -> LinearModel:
    if shared is None:
        return model
    multiple = 1 / max(share.of_sum, SMALLEST_SHARE)
    return model._copy_with(noise=NoiseWithShared.of(model.noise, shared.effects, multiple))


def _same(one: Any, other: Any) -> bool:
    """Of two arrays or tables, with any labels."""
    if type(one) is not type(other):
        return False
    return bool(one.equals(other) if hasattr(one, "equals") else np.array_equal(one, other))
