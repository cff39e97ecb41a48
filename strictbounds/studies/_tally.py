"""Running totals, whose size does not depend on the number of draws."""

from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array
from ._ends import CountedEnds


class Tally(NamedTuple):
    """Each field has shape (rows of truths, k). Lengths and errors are of the finite intervals."""

    covered: Array
    too_low: Array
    too_high: Array
    empty: Array
    failed: Array
    unbounded: Array
    finite: Array
    rejected: Array
    analytic: Array  # the sum of exact coverages; NaN where there is no formula
    analytic_error: Array  # the sum of exact biases
    error: Array  # the sum of estimate − θ
    length: Array  # the mean
    length_scatter: Array  # the sum of squares about that mean

    @classmethod
    def of(cls, ends: CountedEnds, theta: Array, rounding: Array, analytic: Any) -> "Tally":
        """Count one chunk. `theta`, `rounding` and both `analytic` parts broadcast to (rows, draws, k)."""
        shape = len(theta), -1, theta.shape[-1]
        lower, upper, empty = ends.lower.reshape(shape), ends.upper.reshape(shape), ends.empty.reshape(shape)
        length, error = upper - lower, ends.estimate.reshape(shape) - theta
        low, high = upper < theta - rounding, lower > theta + rounding
        absent, finite = np.isnan(length), np.isfinite(length)
        kinds = [~(low | high | absent), low, high, empty, absent & ~empty, ~(finite | absent), finite]
        counts = np.sum(kinds, axis=2, dtype=float)
        mean = length.sum(axis=1, where=finite) / np.maximum(counts[-1], 1)
        scatter = ((length - mean[:, None]) ** 2).sum(axis=1, where=finite)
        rejected = ends.rejected.reshape(shape).sum(axis=1, dtype=float)
        exact = np.broadcast_to(analytic, (2, *length.shape)).sum(axis=2)
        return cls._make([*counts, rejected, *exact, error.sum(axis=1, where=finite), mean, scatter])

    def plus(self, other: "Tally") -> "Tally":
        """Both tallies as one. Means and scatters are pooled so that nothing cancels."""
        summed = Tally(*np.add(self, other))
        step, weight = other.length - self.length, other.finite / np.maximum(summed.finite, 1)
        return summed._replace(
            length=self.length + weight * step,
            length_scatter=summed.length_scatter + step**2 * self.finite * weight,
        )
