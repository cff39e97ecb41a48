"""The running sums of a mean, and its interval. docs/guarantees.md has the proof."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._model.arrays import EPSILON, Array, in_shape
from .._model.fit import WHITE_NOISE, GoodnessOfFit
from .._model.mean_result import LeftOut, MeanResult
from .._model.results import Guarantee, IntervalResult, Status
from .._support.errors import InputError
from .mean_terms import Share, Target, Term
from .optimal_estimation import OptimalEstimation
from .prior_optimized import clipped
from .quantiles import normal_quantile
from .rejection import judged

BAD_RESIDUAL = "the data reject the model: no state explains them with this noise"
BAD_FIT = "the data reject the model: no state that the constraints allow explains them"
NOTHING_LEFT = "every sounding was left out"
LEAST_KEPT_SHARE = 1e-100  # of the weight; the squares of smaller shares could underflow
LITTLE_LEFT = "the soundings that were kept have next to no weight; give those left out a weight of zero"
CROSSED = "The affine ends crossed: no allowed states lay between them, so they were swapped."
SELECTED = (
    "The interval is wider, so that it still covers although some soundings were left out for data that "
    "strain their constraints."
)
SELECTION_EXPONENT = 40.0  # the allowance for such soundings fails with probability below e⁻⁴⁰
MAX_NOTES = 6


@dataclass
class Weights:
    """The weights of one mean, summed before any y is seen. Zero and missing ones count for nothing."""

    count: int = 0
    total: float = 0.0
    norm: float = 0.0

    def add(self, weight: float, position: int) -> None:
        """Count the sounding at this position."""
        if weight < 0 or math.isinf(self.total + weight):
            raise InputError(f"weights must be finite and not negative, but entry {position} is {weight:g}")
        if weight > 0:
            self.count += 1
            self.total += weight
            self.norm = math.hypot(self.norm, weight)

    def share(self, weight: float) -> Share:
        """That of a sounding with this weight, which is not zero."""
        if math.isnan(weight):
            raise InputError("its weight is missing")
        return Share(weight / self.total, weight / self.norm)


class Sums:
    """Named sums of numbers or arrays. Each starts at zero."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self._sums.get(name, 0.0)

    def add(self, **terms: Any) -> None:
        """Add to these sums."""
        for name, term in terms.items():
            self._sums[name] = self[name] + term


class Mean:
    """Takes soundings one at a time. Only those that are left out are remembered."""

    def __init__(self, weights: Weights, target: Target, alpha: float) -> None:
        self._weights = weights
        self._target = target
        self._alpha = alpha
        self._kept = Sums()
        self._selected = Sums()  # left out for a misfit that is not independent of their errors
        self._left_out: list[LeftOut] = []
        self._shared_names: list[Any] | None = None
        self._shared_cov: Array | None = None
        self._notes: Counter[str] = Counter()
        self._first_noted: dict[str, str] = {}

    def leave_out(self, position: int, id: str, reason: str) -> None:
        """Report a sounding that has no term."""
        self._left_out.append(LeftOut(position, id, Status.FAILED.value, reason))

    def add(self, position: int, id: str, weight: float, term: Term) -> None:
        """Keep a sounding, unless its data reject its model."""
        self._require_alike(id, term)
        self._require_same_errors(id, term)
        a = max(weight / self._weights.total, math.ulp(0.0))  # an infinite end stays infinite
        if not (term.bad_residual or term.rejected):
            self._keep(id, a, term)
            return
        reason = BAD_RESIDUAL if term.bad_residual else BAD_FIT
        self._left_out.append(LeftOut(position, id, Status.REJECTED.value, reason))
        if not term.bad_residual:
            shared = np.linalg.norm(term.gains, axis=1)
            self._selected.add(
                count=1, variance=a**2 * term.variance, shared=a * shared, room=a * term.most_room
            )

    def result(self, assumptions: Sequence[str] = ()) -> MeanResult:
        """The interval for the weighted mean over the soundings that were kept, with these notes first."""
        kept = self._kept
        labels = self._labels()
        labels["guarantee"] = Guarantee.APPROXIMATE if kept["approximate"] else Guarantee.FINITE_SAMPLE
        labels |= {"method": "mean", "left_out": tuple(self._left_out), "count": int(kept["count"])}
        if kept["weight"] < LEAST_KEPT_SHARE:
            nothing = np.full(len(self._target.functional_names), np.nan)
            reason = LITTLE_LEFT if kept["count"] else NOTHING_LEFT
            note = f"There is no interval, since {reason}."
            return MeanResult(**labels, **self._ends(nothing, nothing), reasons={0: reason}, notes=(note,))
        rounding = (kept["count"] + 4) * EPSILON  # relative to the sizes of a sum's terms
        floors = kept["floors"] - rounding * kept["floor_sizes"] - self._noise_allowance()
        least = kept["least"] - rounding * kept["least_sizes"]
        lower, upper, crossed = clipped(floors[None] / kept["weight"], least[None] / kept["weight"])
        notes = [*assumptions, *self._sounding_notes()]
        notes += [SELECTED] * bool(self._selected["count"]) + [CROSSED] * (crossed is not None)
        result = MeanResult(
            **labels,
            **self._ends(lower[0], upper[0]),
            weight=min(kept["weight"], 1.0) if self._left_out else 1.0,
            optimal_estimation=self._optimal_estimation(),
            notes=tuple(notes),
        )
        return cast(MeanResult, judged(result, self._joint_fit(), lambda noise_scale: None))

    def _keep(self, id: str, a: float, term: Term) -> None:
        self._kept.add(
            count=1,
            weight=a,
            floors=a * term.floors,
            floor_sizes=a * np.abs(term.floors),
            least=a * term.least,
            least_sizes=a * np.abs(term.least),
            variance=a**2 * term.variance,
            room=a * term.room,
            approximate=term.approximate,
        )
        if term.gains.size:
            self._kept.add(gains=a * term.gains)
        if not np.isnan(term.misfits).any():
            self._kept.add(misfits=term.misfits)
        if term.posterior is not None:
            estimate, variance = term.posterior
            self._kept.add(priors=1, estimate=a * estimate, posterior_variance=a**2 * variance)
        for note in term.notes:
            if note in self._notes or len(self._notes) < MAX_NOTES:
                self._notes[note] += 1
                self._first_noted.setdefault(note, id)

    def _require_alike(self, id: str, term: Term) -> None:
        if term.target != self._target:
            raise InputError(
                f"a mean needs the same functionals and units throughout, but sounding {id} has "
                f"{term.target}, and the first has {self._target}"
            )

    def _require_same_errors(self, id: str, term: Term) -> None:
        """Gains add column by column, so each column must stand for one error throughout."""
        if term.shared_cov is None:
            return
        if self._shared_cov is None:
            self._shared_cov = term.shared_cov
        self._shared_names = self._shared_names or term.shared_names
        counts = sorted({len(self._shared_cov), len(term.shared_cov)})
        if len(counts) > 1:
            raise InputError(
                f"shared_jacobian needs a column for each shared error, but soundings up to {id} have "
                f"{' and '.join(map(str, counts))}; use zeros where one has no effect"
            )
        if term.shared_names not in (None, self._shared_names):
            raise InputError(
                f"shared_jacobian has the columns {term.shared_names} in sounding {id}, but "
                f"{self._shared_names} before it; give every sounding the same columns in the same order"
            )
        if not np.array_equal(term.shared_cov, self._shared_cov):
            raise InputError(
                f"shared errors have one covariance, but sounding {id} has another shared_cov than those "
                "before it; if the errors affect it more or less, scale its shared_jacobian instead"
            )

    def _noise_allowance(self) -> Array:
        """For the error of all soundings with a good residual, and then for taking the selected ones out."""
        kept = self._kept
        selected = self._selected
        shared = np.linalg.norm(np.atleast_2d(kept["gains"]), axis=1) + selected["shared"]
        std = np.sqrt(kept["variance"] + selected["variance"] + shared**2).reshape(2, -1)
        larger = std.max(axis=0)
        room = np.divide(kept["room"], larger, out=np.zeros_like(larger), where=larger > 0)
        allowance = WHITE_NOISE.bias_aware_quantile(self._alpha, room / 2) * std
        if selected["count"]:
            quantile = _quantile_over_subsets(selected["count"], self._weights.count)
            selected_std = np.sqrt(selected["variance"] + selected["shared"] ** 2).reshape(2, -1)
            allowance += quantile * selected_std + selected["room"]
        return allowance.ravel()

    def _joint_fit(self) -> GoodnessOfFit:
        """Of the kept soundings as one problem. It sees a fault that is too small to show in any one."""
        s2, dof, unconstrained, rise_dof = self._kept["misfits"] + np.zeros(4)
        return GoodnessOfFit(s2, int(dof), unconstrained, int(rise_dof))

    def _optimal_estimation(self) -> IntervalResult | None:
        """As it is usually averaged: posterior errors are taken to be independent, which gives σ/√N."""
        kept = self._kept
        if kept["priors"] < kept["count"]:
            return None
        estimate = kept["estimate"] / kept["weight"]
        reach = normal_quantile(self._alpha) * np.sqrt(kept["posterior_variance"]) / kept["weight"]
        return IntervalResult(
            **self._labels(),
            **self._ends(estimate - reach, estimate + reach),
            estimate=in_shape(estimate, self._target.shape),
            method=OptimalEstimation.method,
            guarantee=Guarantee.BAYESIAN,
        )

    def _sounding_notes(self) -> list[str]:
        return [
            f"{count:,} sounding(s), first {self._first_noted[note]}: {note}"
            for note, count in self._notes.items()
        ]

    def _labels(self) -> dict[str, Any]:
        target = self._target
        return {"alpha": self._alpha, "functional_names": target.functional_names, "units": target.units}

    def _ends(self, lower: Array, upper: Array) -> dict[str, Any]:
        shape = self._target.shape
        length = upper - lower
        status = np.select([np.isnan(length), np.isinf(length)], [Status.FAILED, Status.UNBOUNDED], Status.OK)
        return {
            "lower": in_shape(lower, shape),
            "upper": in_shape(upper, shape),
            "status": status.reshape(shape) if shape else status.item(),
        }


def _quantile_over_subsets(size: float, count: int) -> float:
    """What no standardised sum over `size` or fewer of `count` soundings exceeds, for any `size` at all."""
    log_subsets = size * math.log(math.e * count / size)
    return math.sqrt(2 * (log_subsets + math.log(count) + SELECTION_EXPONENT))
