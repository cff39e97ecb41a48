"""From a batch of bare ends to a result, with its shape, statuses and labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from .._model.arrays import Array, Mask, in_shape
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Certificate, Guarantee, IntervalResult, Status

MISSING_DATA = "y has a missing, masked or infinite value"
UNVERIFIED = (
    "no engine could verify an end; centre and scale any axis that the columns of K are built from, or give "
    "finite bounds to the elements that the data barely see"
)
_STATUS_TEXT = np.array([Status.OK, Status.UNBOUNDED, Status.FAILED, Status.EMPTY], dtype=str)
_FAILED, _EMPTY = 2, 3  # positions in it

FitSource = GoodnessOfFit | Callable[[], GoodnessOfFit] | None


class Labels(Protocol):
    """What a solver says of its results."""

    model: LinearModel
    alpha: float
    method: str
    guarantee: Guarantee


@dataclass(frozen=True, eq=False)
class Intervals:
    """A batch of ends before they are labelled. NaN ends are failed, unless their draw is marked empty.

    `empty` and `failed` map a reason to the draws that it applies to.
    """

    lower: Array  # (draws, k)
    upper: Array
    fit: FitSource  # of each draw, or a way to get it on demand
    empty: Mapping[str, Mask] = field(default_factory=dict)
    failed: Mapping[str, Mask] = field(default_factory=dict)
    estimate: Array | None = None
    radius: Array | None = None
    certificates: tuple[Certificate, Certificate] | None = None
    crossed: Mask | None = None  # (draws, k): affine ends that held no state, if there are any
    fallbacks: int = 0
    notes: tuple[str, ...] = ()


def labelled(solver: Labels, found: Intervals, batch: tuple[int, ...], fit: FitSource) -> IntervalResult:
    """The result for data whose draws have the shape `batch`."""
    model = solver.model
    shape = batch + model.h.shape[:-1]
    lower, upper, codes, reasons = _classify(found)
    certificates = [_reshaped(c, shape) for c in found.certificates] if found.certificates else [None, None]
    notes = found.notes
    if found.crossed is not None:
        notes += (_crossing_note(found.crossed),)
    return IntervalResult(
        lower=in_shape(lower, shape),
        upper=in_shape(upper, shape),
        status=_STATUS_TEXT[codes.reshape(shape)] if shape else _STATUS_TEXT.item(codes.item()),
        guarantee=solver.guarantee,
        method=solver.method,
        alpha=solver.alpha,
        functional_names=model.functional_names,
        units=model.units,
        estimate=None if found.estimate is None else in_shape(found.estimate, shape),
        radius=None if found.radius is None else in_shape(found.radius, batch),
        lower_certificate=certificates[0],
        upper_certificate=certificates[1],
        fallbacks=found.fallbacks,
        reasons=reasons,
        notes=notes,
        fit_source=partial(_later, fit, batch) if callable(fit) else fit and fit.reshaped(batch),
    )


def only_draw(result: IntervalResult, fit: GoodnessOfFit) -> IntervalResult:
    """A result for a batch of one, in the shape for one y, whose `fit` this is."""
    status = result.status
    return result._with(
        lower=result.lower[0],
        upper=result.upper[0],
        status=status[0] if status.ndim > 1 else status.item(),
        estimate=None if result.estimate is None else result.estimate[0],
        radius=None if result.radius is None else result.radius[0],
        fit_source=fit,
    )


def _later(source: Callable[[], GoodnessOfFit], batch: tuple[int, ...]) -> GoodnessOfFit:
    return source().reshaped(batch)


def _classify(found: Intervals) -> tuple[Array, Array, Any, dict[int, str]]:
    """Ends, positions in `_STATUS_TEXT`, and the reason for each draw that lacks an interval."""
    length = found.upper - found.lower
    if np.count_nonzero(np.isfinite(length)) == length.size:
        return found.lower, found.upper, np.zeros(length.shape, np.intp), {}
    codes = np.isinf(length).astype(np.intp)
    absent = np.isnan(length)
    codes[absent] = _FAILED
    reasons = dict.fromkeys(np.flatnonzero(absent.any(axis=1)).tolist(), UNVERIFIED)
    for code, causes in ((_EMPTY, found.empty), (_FAILED, found.failed)):
        for reason, draws in causes.items():
            lacking = draws[:, None] & absent
            codes[lacking] = code
            reasons.update(dict.fromkeys(np.flatnonzero(lacking.any(axis=1)).tolist(), reason))
    return np.where(absent, np.nan, found.lower), np.where(absent, np.nan, found.upper), codes, reasons


def _crossing_note(crossed: Mask) -> str:
    count = f" in {np.count_nonzero(crossed):,} of {crossed.size:,} intervals" if crossed.size > 1 else ""
    return (
        f"The affine ends crossed{count}: no allowed state lay between them, so they were swapped. Such an "
        "interval may miss even the best fit; the default method gives the conditional one in its place."
    )


def _reshaped(certificate: Certificate, shape: tuple[int, ...]) -> Certificate:
    parts = certificate.state, certificate.w, certificate.c, certificate.tilt
    return Certificate(*(part.reshape(shape + part.shape[-1:]) for part in parts if part is not None))
