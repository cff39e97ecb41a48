"""Testing the fit, and relabelling the intervals whose data reject the model."""

import warnings
from collections.abc import Callable

import numpy as np

from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Guarantee, IntervalResult, Status
from .._support.errors import ModelMisfitWarning

REJECTED = "the data reject the model, so nothing is guaranteed"
WIDENED = "Where the data reject the model, the default's ends allow for noise as large as the residuals."

Widening = Callable[[Array], tuple[Array, Array] | None]


def goodness_of_fit(model: LinearModel, data: ReducedData, s2: Array, dof: int) -> GoodnessOfFit:
    """The tests of a least misfit `s2`, which has `dof` degrees of freedom."""
    return GoodnessOfFit(s2, dof, data.outside, dof - (model.n - model.rank), model.noise)


def fit_on_all(model: LinearModel, data: ReducedData) -> GoodnessOfFit:
    """The fit over all of C, for a method that does not find it on the way to its ends."""
    from .._engines.search import search_for  # such a method needs no engine until it is asked

    least = search_for(model).fit(data)
    return goodness_of_fit(model, data, least.s2, least.dof)


def judged(result: IntervalResult, fit: GoodnessOfFit, widening: Widening) -> IntervalResult:
    """`result` with this fit. Intervals that it rejects say so, and widen if `widening` gives ends."""
    if not fit.any_rejected():
        return result if result.fit_source is fit else result._with(fit_source=fit)
    k = len(result.functional_names)
    rejected = np.ravel(fit.rejected)
    lower = np.reshape(result.lower, (-1, k))
    upper = np.reshape(result.upper, (-1, k))
    notes = result.notes

    noise_scale = np.where(rejected, np.ravel(fit.noise_scale), 1.0)
    noisier = noise_scale[:, None] > 1
    if noisier.any() and (wider := widening(noise_scale)):
        # Where the wider ends could not be verified the interval stays as it is, and still promises nothing.
        lower = np.where(noisier & (wider[0] < lower), wider[0], lower)
        upper = np.where(noisier & (wider[1] > upper), wider[1], upper)
        notes += (WIDENED,)

    relabelled = rejected[:, None] & ~np.isnan(lower)  # empty and failed ones keep their status
    status = np.where(relabelled, Status.REJECTED.value, np.reshape(result.status, (-1, k)))
    reasons = dict.fromkeys(np.flatnonzero(rejected).tolist(), REJECTED)
    shape = np.shape(result.lower)
    return result._with(
        lower=lower.reshape(shape)[()],
        upper=upper.reshape(shape)[()],
        status=status.reshape(shape) if shape else str(status.item()),
        guarantee=Guarantee.NONE if fit.beyond_chance() else result.guarantee,
        reasons=reasons | dict(result.reasons),
        notes=notes,
        fit_source=fit,
    )


def warn_of_misfit(verdict: str) -> None:
    """Pass on a verdict, if there is one, to whoever called the function that calls this."""
    if verdict:
        warnings.warn(verdict, ModelMisfitWarning, stacklevel=3)
