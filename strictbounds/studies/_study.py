"""What a coverage study found."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import bdtrik

from .._model.arrays import Array, as_level
from .._model.results import IntervalResult, Status
from .._support.archive import load_archive, save_archive
from .._support.errors import InputError
from .._support.sampling import binomial_limits
from .._support.table import Table, Tabular
from ._report import Findings, detailed_table, summary_table
from ._tally import Tally

if TYPE_CHECKING:
    import pandas as pd

KIND, VERSION = "coverage study", 2
MAX_DETAILED_ROWS = 60
COUNTS = ("too_low", "too_high", "empty", "unbounded", "failed", "rejected")
EMPTY, REJECTED = 1, 2  # how a kept interval is marked

BySolver = dict[str, Any]


@dataclass(frozen=True, eq=False)
class SolverRecord:
    """One solver's part of a study."""

    guarantee: Any
    alpha: float
    tally: Tally
    reasons: Mapping[str, int]
    kept: Array | None  # (3, rows, draws, k): lower ends, upper ends, and their marks


def _measure(formula: Callable[[Tally, int], Array], doc: str) -> Any:
    def measure(study: "CoverageStudy") -> BySolver:
        with np.errstate(invalid="ignore", divide="ignore"):
            return {name: study._shaped(formula(r.tally, study.draws)) for name, r in study.records.items()}

    measure.__doc__ = doc
    return cached_property(measure)


def _mean_length(tally: Tally, draws: int) -> Array:
    return np.where(tally.unbounded > 0, np.inf, np.where(tally.finite > 0, tally.length, np.nan))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoverageStudy(Tabular):
    """Each measure maps a solver's name to an array of shape ``(rows of truths,) + h.shape[:-1]``.

    Every draw is covered, too low, too high, empty or failed. Unbounded and rejected intervals are among
    the first three.

    Attributes
    ----------
    draws : int
        For each row of truths.
    truths : (rows, p) array, or None for a distribution
    outside : int
        How many truths drawn from a distribution broke the constraints.
    """

    records: Mapping[str, SolverRecord]
    draws: int
    truths: Array | None
    targets: Array  # θ: (rows, 1, k), or (1, draws, k) if a distribution's intervals are kept
    functional_names: tuple[str, ...]
    functional_shape: tuple[int, ...]
    units: str = ""
    outside: int = 0
    notes: tuple[str, ...] = ()

    coverage = _measure(lambda t, n: t.covered / n, "The share of all draws whose interval holds θ.")
    too_low = _measure(lambda t, n: t.too_low.astype(int), "How many intervals lie wholly below θ.")
    too_high = _measure(lambda t, n: t.too_high.astype(int), "How many intervals lie wholly above θ.")
    empty = _measure(lambda t, n: t.empty.astype(int), "How many intervals are empty.")
    unbounded = _measure(lambda t, n: t.unbounded.astype(int), "How many intervals have an infinite end.")
    failed = _measure(lambda t, n: t.failed.astype(int), "How many draws failed; `reasons` says why.")
    rejected = _measure(lambda t, n: t.rejected.astype(int), "How many intervals have the status `rejected`.")
    mean_length = _measure(_mean_length, "Over the intervals that exist; infinite if any is unbounded.")
    length_std = _measure(lambda t, n: np.sqrt(t.length_scatter / t.finite), "Over the finite intervals.")
    bias = _measure(lambda t, n: t.error / t.finite, "The mean estimate, or else midpoint, less θ.")
    _analytic = _measure(lambda t, n: t.analytic / n, "NaN where there is no formula.")

    @property
    def analytic_coverage(self) -> BySolver:
        """The exact coverage, for optimal estimation on data from its own model. Other solvers are absent."""
        return {name: exact for name, exact in self._analytic.items() if not np.isnan(exact).all()}

    @property
    def analytic_bias(self) -> BySolver:
        """The exact bias, for the same solvers as `analytic_coverage`."""
        return {
            name: self._shaped(self.records[name].tally.analytic_error) / self.draws
            for name in self.analytic_coverage
        }

    @property
    def theta(self) -> Array:
        """The true θ of each row; for a distribution, its mean."""
        return self._shaped(self.targets.mean(axis=1))

    @property
    def nominal(self) -> dict[str, float]:
        """1 − α."""
        return {name: 1 - record.alpha for name, record in self.records.items()}

    @property
    def chance_range(self) -> dict[str, tuple[float, float]]:
        """Where, 95 times in 100, the simulated coverage of an exactly nominal method falls."""
        ends = {name: np.ceil(bdtrik([0.025, 0.975], self.draws, p)) for name, p in self.nominal.items()}
        return {name: (low / self.draws, high / self.draws) for name, (low, high) in ends.items()}

    @property
    def guarantee(self) -> dict[str, str]:
        """What each solver promises, or "unstated"."""
        return {name: record.guarantee for name, record in self.records.items()}

    @property
    def reasons(self) -> dict[str, Mapping[str, int]]:
        """The causes of empty and failed results, with the number of draws for each."""
        return {name: record.reasons for name, record in self.records.items()}

    def coverage_limits(self, confidence: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Exact (Clopper–Pearson) lower and upper limits on each coverage."""
        level = as_level(confidence, "confidence")
        return {
            name: binomial_limits(self._shaped(record.tally.covered), self.draws, level)
            for name, record in self.records.items()
        }

    @cached_property
    def intervals(self) -> dict[str, IntervalResult]:
        """Every interval, of shape ``(rows, draws) + h.shape[:-1]``. It needs ``keep_intervals=True``."""
        results = {}
        for name, record in self.records.items():
            if record.kept is None:
                raise InputError("this study kept no intervals; run it with keep_intervals=True")
            lower, upper, marks = self._shaped(record.kept)
            cases = [marks == EMPTY, np.isnan(lower), marks == REJECTED, np.isinf(upper - lower)]
            statuses = [Status.EMPTY, Status.FAILED, Status.REJECTED, Status.UNBOUNDED]
            results[name] = IntervalResult(
                lower=lower,
                upper=upper,
                status=np.select(cases, statuses, Status.OK),
                guarantee=record.guarantee,
                method=name,
                alpha=record.alpha,
                functional_names=self.functional_names,
                units=self.units,
            )
        return results

    def columns(self) -> dict[str, Any]:
        """Flat arrays with one entry for each solver, truth and functional, in that order."""
        names, (rows, _, width) = list(self.records), self.targets.shape
        solver, truth, functional = np.indices((len(names), rows, width)).reshape(3, -1)

        def flat(measure: Mapping[str, Any]) -> Any:
            return np.ravel(list(measure.values()))

        lower, upper = np.stack(list(self.coverage_limits().values()), axis=1)
        return {
            "solver": np.array(names)[solver],
            "guarantee": flat(self.guarantee)[solver],
            "nominal": flat(self.nominal)[solver],
            "truth": truth,
            "functional": np.array(self.functional_names)[functional],
            "theta": np.tile(self.theta.ravel(), len(names)),
            "draws": np.full(len(solver), self.draws),
            "coverage": flat(self.coverage),
            "coverage_lower": lower.ravel(),
            "coverage_upper": upper.ravel(),
            "analytic_coverage": flat(self._analytic),
        } | {name: flat(getattr(self, name)) for name in (*COUNTS, "mean_length", "length_std", "bias")}

    def to_frame(self) -> "pd.DataFrame":
        """A pandas data frame with one row for each solver, truth and functional."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def table(self) -> Table:
        """One row for each solver, truth and functional; or the `summary`, if those are more than 60."""
        rows = len(self.records) * self.theta.size
        if rows > MAX_DETAILED_ROWS and len(self.theta) > 1:
            return self.summary()
        return detailed_table(self._findings())

    def summary(self) -> Table:
        """One row for each solver and functional, over all the truths."""
        return summary_table(self._findings())

    def remarks(self) -> list[str]:
        """The study's own notes, then the cause of every missing interval."""
        causes = [
            f"{name}, {count:,} draw(s): {reason}."
            for name, reasons in self.reasons.items()
            for reason, count in reasons.items()
        ]
        return [note[0].upper() + note[1:] for note in self.notes] + causes

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a versioned .npz file that holds no pickle."""
        arrays = {"truths": self.truths, "targets": self.targets}
        for i, record in enumerate(self.records.values()):
            arrays |= {f"{i}/{key}": value for key, value in record.tally._asdict().items()}
            arrays[f"{i}/kept"] = record.kept
        plain = ("draws", "functional_names", "functional_shape", "units", "outside", "notes")
        metadata = {key: getattr(self, key) for key in plain}
        metadata["solvers"] = [
            [name, r.guarantee, r.alpha, dict(r.reasons)] for name, r in self.records.items()
        ]
        present = {key: array for key, array in arrays.items() if array is not None}
        save_archive(path, KIND, VERSION, present, metadata, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CoverageStudy":
        """Read what `save` wrote, in this or any earlier release."""
        archive = load_archive(path, KIND, VERSION)
        arrays, metadata, records = archive.arrays, archive.metadata, {}
        for i, (name, guarantee, alpha, reasons) in enumerate(metadata["solvers"]):
            if archive.version < 2:  # no solver gave that status then
                arrays[f"{i}/rejected"] = np.zeros_like(arrays[f"{i}/covered"])
            tally = Tally._make(arrays[f"{i}/{key}"] for key in Tally._fields)
            records[name] = SolverRecord(guarantee, alpha, tally, reasons, arrays.get(f"{i}/kept"))
        return cls(
            records=records,
            draws=metadata["draws"],
            truths=arrays.get("truths"),
            targets=arrays["targets"],
            functional_names=tuple(metadata["functional_names"]),
            functional_shape=tuple(metadata["functional_shape"]),
            units=metadata["units"],
            outside=metadata["outside"],
            notes=tuple(metadata["notes"]),
        )

    def _findings(self) -> Findings:
        return Findings(
            columns=self.columns(),
            solvers=len(self.records),
            truths=len(self.theta),
            sampled=self.truths is None,
            name_functionals=bool(self.functional_shape),
            draws=self.draws,
            units=self.units,
            remarks=self.remarks(),
        )

    def _shaped(self, values: Array) -> Array:
        return values.reshape(values.shape[:-1] + self.functional_shape)
