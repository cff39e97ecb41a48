"""The default method: an affine interval, cut by the conditional one."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._engines.search import Limits
from .._engines.witnesses import witnesses_for
from .._model.arrays import Array, Mask, as_vector, frozen
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import Guarantee
from .centring import central_reference
from .constrained import ConstrainedSolver, Cuts, CuttableSolver, some_draws
from .intervals import Intervals
from .prior_optimized import PriorOptimized
from .remembering import remembered
from .sliding import SlidingReference
from .strict_bounds import Conditional

CONDITIONAL_SHARE = 0.1  # of α
AFFINE_SHARE = 1 - CONDITIONAL_SHARE
LEAST_FOR_WITNESSES = 16  # draws; fewer do not repay their set-up
REPLACED = "Where the affine ends crossed or missed the conditional interval, that interval is given."


class Adaptive(CuttableSolver):
    """An affine interval at level 0.9α, cut by `Conditional`'s at 0.1α. It is what `interval` runs.

    Each functional's interval covers with probability at least 1 − α at every x in C. The affine ends are
    short when the truth resembles the reference, and the conditional ones limit the harm when it does not.
    Without any constraint it is the textbook interval.

    Parameters
    ----------
    model : LinearModel
    reference : (p,) array, optional
        A guess at the state that **does not depend on y**, such as a prior mean. Without one, the reference
        slides away from the bounds with the strength of the signal, and the ends allow for that. In an
        ellipsoid, a norm ball or a tight box, the middle serves instead.
    alpha : float
    engine : {"auto", "path", "conic"}
        For the affine design. The conditional interval is always read from the path.
    """

    method = "adaptive"
    guarantee = Guarantee.FINITE_SAMPLE
    needs_exact_covariance = True

    def __init__(
        self, model: LinearModel, reference: Any = None, alpha: float = 0.05, engine: str = "auto"
    ) -> None:
        super().__init__(model, alpha)
        self.reference = (
            None if reference is None else frozen(as_vector(reference, "reference", model.p, model.names))
        )
        self._affine = _affine_solver(model, self.reference, AFFINE_SHARE * self.alpha, engine)
        self._textbook = not model.constraints.constrained_elements().any()
        self._conditional = Conditional(model, (1.0 if self._textbook else CONDITIONAL_SHARE) * self.alpha)

    @classmethod
    def for_problem(cls, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Self:
        """With the problem's reference state, if it has one."""
        return cls(problem.model, problem.reference, alpha, engine)

    def find_ends(
        self, data: ReducedData, limits: Limits | None = None, /, noise_scale: Array | None = None
    ) -> Intervals:
        """Unlabelled ends. A cut solver needs `limits`, and `noise_scale` multiplies each draw's noise."""
        if self._textbook:
            return self._conditional.find_ends(data, limits, noise_scale)
        affine = self._affine.find_ends(data, limits, noise_scale)
        if noise_scale is not None:
            return _intersection(affine, self._conditional.find_ends(data, limits, noise_scale))
        if limits is None and len(data.outside) >= LEAST_FOR_WITNESSES:
            uncut = self._out_of_reach(affine, data)
            if uncut.any():
                return self._cut_in_some(affine, data, ~uncut)
        return _intersection(affine, self._conditional_around(affine, data, limits))

    def widened_ends(self, data: ReducedData, side: Any, noise_scale: Array) -> tuple[Array, Array]:
        """The ends for noise that is `noise_scale` times as large; NaN where that is not above 1."""
        draws = noise_scale > 1
        found = self.find_ends(*some_draws(data, side, draws), noise_scale[draws])
        lower, upper = np.full((2, len(draws), len(self.model.H)), np.nan)
        lower[draws] = found.lower
        upper[draws] = found.upper
        return lower, upper

    def cut_by(self, cuts: Cuts, alpha: float) -> Self:
        """This method at level `alpha`, on C cut by limits that come with each draw."""
        return self._copy_with(
            alpha=alpha,
            _textbook=False,
            _affine=self._affine.cut_by(cuts, AFFINE_SHARE * alpha),
            _conditional=self._conditional.cut_by(cuts, CONDITIONAL_SHARE * alpha),
        )

    def find_fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The goodness of fit alone."""
        return self._conditional.find_fit(data, limits)

    def typical_lengths(self, data: ReducedData, alpha: Array, limits: Limits) -> Array:
        """Those of the affine part, which is the shorter at its reference."""
        return self._affine.typical_lengths(data, AFFINE_SHARE * alpha, limits)

    def _out_of_reach(self, affine: Intervals, data: ReducedData) -> Mask:
        """The draws whose conditional interval is shown to hold the affine one."""
        witnesses = remembered(self.model, witnesses_for, partial(witnesses_for, self.model))
        if witnesses is None:
            return np.zeros(len(data.outside), dtype=bool)
        z = self.model.noise.quantile(self._conditional.alpha)
        found = witnesses.found_for(affine.lower, affine.upper, data.coordinates, z)
        return found if affine.crossed is None else found & ~affine.crossed.any(axis=1)

    def _cut_in_some(self, affine: Intervals, data: ReducedData, draws: Mask) -> Intervals:
        """The intersection in these draws, and the affine ends in the others."""
        whole = replace(affine, fit=partial(self.find_fit, data), crossed=None)
        if not draws.any():
            return whole
        crossed = None if affine.crossed is None else affine.crossed[draws]
        part = replace(affine, lower=affine.lower[draws], upper=affine.upper[draws], crossed=crossed)
        cut = _intersection(part, self._conditional_around(part, data.select(draws), None))
        whole.lower[draws] = cut.lower
        whole.upper[draws] = cut.upper
        return replace(whole, fallbacks=cut.fallbacks, notes=cut.notes)

    def _conditional_around(self, affine: Intervals, data: ReducedData, limits: Limits | None) -> Intervals:
        """The conditional ends, followed beyond the affine ones only where they are to replace them."""
        found = self._conditional.find_ends_within(affine.lower, affine.upper, data, limits)
        draws = _disjoint(affine, found).any(axis=1)
        if np.count_nonzero(draws):
            whole = self._conditional.find_ends(*some_draws(data, limits, draws))
            found.lower[draws] = whole.lower
            found.upper[draws] = whole.upper
        return found


def _affine_solver(
    model: LinearModel, reference: Array | None, alpha: float, engine: str
) -> ConstrainedSolver:
    if reference is None:
        reference = remembered(model, (central_reference, alpha), partial(central_reference, model, alpha))
    if reference is None:
        return SlidingReference(model, alpha, engine)
    return PriorOptimized(model, reference, alpha, engine, bias_aware=True)


def _disjoint(affine: Intervals, conditional: Intervals) -> Mask:
    """(draws, k): where no value lies in both."""
    apart = np.fmax(affine.lower, conditional.lower) > np.fmin(affine.upper, conditional.upper)
    return apart if affine.crossed is None else apart | affine.crossed


def _intersection(affine: Intervals, conditional: Intervals) -> Intervals:
    """An intersection that is empty covers nothing, so the conditional interval can take its place.

    An end that only one of the two could verify stands alone.
    """
    replaced = _disjoint(affine, conditional)
    notes = tuple(dict.fromkeys(conditional.notes + affine.notes))
    if np.count_nonzero(replaced):
        notes += (REPLACED,)
    for empty in conditional.empty.values():
        replaced |= empty[:, None]
    return replace(
        conditional,
        lower=np.where(replaced, conditional.lower, np.fmax(affine.lower, conditional.lower)),
        upper=np.where(replaced, conditional.upper, np.fmin(affine.upper, conditional.upper)),
        fallbacks=affine.fallbacks + conditional.fallbacks,
        notes=notes,
    )
