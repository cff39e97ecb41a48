"""What every solver shares: checking data, and shaping and labelling results."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, as_level
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.results import Certificate, Guarantee, IntervalResult, Status
from .._support.errors import InputError, ModelMisfitWarning

MISSING_DATA = "y has a missing, masked or infinite value"
UNVERIFIED = "no engine could verify an end"
_STATUS_TEXT = np.array([Status.OK, Status.UNBOUNDED, Status.FAILED, Status.EMPTY], dtype=str)


@dataclass(frozen=True, eq=False)
class Intervals:
    """A batch of ends before they are labelled. NaN ends are failed, unless their draw is marked empty.

    `empty` and `failed` map a reason to the draws that it applies to.
    """

    lower: Array  # (draws, k)
    upper: Array
    fit: GoodnessOfFit | Callable[[], GoodnessOfFit] | None  # of each draw, or a way to get it on demand
    empty: Mapping[str, Mask] = field(default_factory=dict)
    failed: Mapping[str, Mask] = field(default_factory=dict)
    estimate: Array | None = None
    radius: Array | None = None
    certificates: tuple[Certificate, Certificate] | None = None
    fallbacks: int = 0
    notes: tuple[str, ...] = ()


class Solver(ABC):
    """A statistical method bound to a model and a level. Build it once, then solve for any data."""

    method: str
    guarantee: Guarantee

    def __init__(self, model: LinearModel, alpha: float = 0.05) -> None:
        if not isinstance(model, LinearModel):
            raise InputError(f"model must be a strictbounds.LinearModel, got {type(model).__name__}")
        self.model = model
        self.alpha = as_level(alpha)

    def solve(self, y: Any) -> IntervalResult:
        """Intervals for `y`, (n,) or (draws, n). In a batch, a row with a missing value fails alone."""
        data = self.model.as_data(y)
        return self._checked(self._result(self._intervals(self._reduce(data)), data.shape[:-1]))

    def solve_reduced(self, data: ReducedData) -> IntervalResult:
        """Intervals for a batch of sufficient statistics, as coverage studies draw them. It never warns."""
        return self._result(self._intervals(data), data.outside.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r}, alpha={self.alpha:g})"

    @abstractmethod
    def _intervals(self, data: ReducedData) -> Intervals: ...

    def _reduce(self, y: Array) -> ReducedData:
        return self.model.compression.reduce(y)

    @staticmethod
    def _checked(result: IntervalResult) -> IntervalResult:
        """Warn if the fit is at hand and rejects the model."""
        if isinstance(result.fit_source, GoodnessOfFit) and (verdict := result.fit.verdict()):
            warnings.warn(verdict, ModelMisfitWarning, stacklevel=3)
        return result

    def _result(self, found: Intervals, batch: tuple[int, ...]) -> IntervalResult:
        shape = batch + self.model.h.shape[:-1]
        lower, upper, codes, reasons = _classify(found)
        certificates = (
            [_reshaped(c, shape) for c in found.certificates] if found.certificates else [None, None]
        )
        fit = found.fit and partial(_reshaped_fit, found.fit, batch)
        return IntervalResult(
            lower=lower.reshape(shape)[()],
            upper=upper.reshape(shape)[()],
            status=_STATUS_TEXT[codes.reshape(shape)] if shape else str(_STATUS_TEXT[codes.item()]),
            guarantee=self.guarantee,
            method=self.method,
            alpha=self.alpha,
            functional_names=self.model.functional_names,
            units=self.model.units,
            estimate=None if found.estimate is None else found.estimate.reshape(shape)[()],
            radius=None if found.radius is None else found.radius.reshape(batch)[()],
            lower_certificate=certificates[0],
            upper_certificate=certificates[1],
            fallbacks=found.fallbacks,
            reasons=reasons,
            notes=found.notes,
            fit_source=fit() if fit and not callable(found.fit) else fit,
        )


def _reshaped_fit(
    source: GoodnessOfFit | Callable[[], GoodnessOfFit], batch: tuple[int, ...]
) -> GoodnessOfFit:
    fit = source() if callable(source) else source
    return GoodnessOfFit(fit.s2.reshape(batch)[()], fit.dof)


def _classify(found: Intervals) -> tuple[Array, Array, Any, dict[int, str]]:
    """Ends, positions in `_STATUS_TEXT`, and the reason for each draw that lacks an interval."""
    length = found.upper - found.lower
    codes = np.isinf(length).astype(np.intp)
    absent = np.isnan(length)
    if not np.count_nonzero(absent):
        return found.lower, found.upper, codes, {}
    codes[absent] = 2
    reasons = dict.fromkeys(np.flatnonzero(absent.any(axis=1)).tolist(), UNVERIFIED)
    for code, causes in ((3, found.empty), (2, found.failed)):
        for reason, draws in causes.items():
            codes[draws] = code
            reasons.update(dict.fromkeys(np.flatnonzero(draws).tolist(), reason))
    return np.where(absent, np.nan, found.lower), np.where(absent, np.nan, found.upper), codes, reasons


def _reshaped(certificate: Certificate, shape: tuple[int, ...]) -> Certificate:
    parts = certificate.state, certificate.w, certificate.c
    return Certificate(*(part.reshape(shape + part.shape[-1:]) for part in parts))
