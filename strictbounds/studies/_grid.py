"""Coverage over a grid of soundings whose true states are spatially correlated."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, aligned, as_positive
from .._model.linear_model import LinearModel
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_number
from ._coverage import coverage_study
from ._report import format_share, table_of
from ._study import BySolver, CoverageStudy


@dataclass(frozen=True, eq=False, repr=False)
class GridStudy(Tabular):
    """Each map takes a solver's name to an array of shape ``(rows, columns) + h.shape[:-1]``.

    Attributes
    ----------
    study : CoverageStudy
        The soundings row by row, with every count. Save it; ``GridStudy(study, shape)`` restores the maps.
    shape : (rows, columns)
    spacing : float
        Between soundings, in `distance_units`.
    """

    study: CoverageStudy
    shape: tuple[int, int]
    spacing: float = 1.0
    distance_units: str = ""

    @property
    def theta(self) -> Array:
        """The true θ at each sounding."""
        return self._mapped({"": self.study.theta})[""]

    @property
    def coverage(self) -> BySolver:
        """Analytic where the solver has a formula, and simulated otherwise."""
        return self._mapped(self.study.coverage | self.study.analytic_coverage)

    @property
    def bias(self) -> BySolver:
        """The mean of the estimate, or else of the interval's midpoint, less θ. Analytic where possible."""
        return self._mapped(self.study.bias | self.study.analytic_bias)

    @property
    def mean_length(self) -> BySolver:
        """As in the study."""
        return self._mapped(self.study.mean_length)

    @property
    def share_below_nominal(self) -> BySolver:
        """The share of soundings with `coverage` below 1 − α. By simulation, an exact method shows half."""
        nominal = self.study.nominal
        return {name: (share < nominal[name]).mean(axis=(0, 1)) for name, share in self.coverage.items()}

    @property
    def clearly_below(self) -> BySolver:
        """Where the analytic coverage, or else the upper 95% binomial limit, is below 1 − α."""
        upper = {name: limits[1] for name, limits in self.study.coverage_limits().items()}
        maps = self._mapped(upper | self.study.analytic_coverage)
        return {name: values < self.study.nominal[name] for name, values in maps.items()}

    @property
    def share_clearly_below(self) -> BySolver:
        """The share of soundings `clearly_below`. By simulation, an exact method shows about 2.5%."""
        return {name: below.mean(axis=(0, 1)) for name, below in self.clearly_below.items()}

    def table(self) -> Table:
        """One row for each solver and functional."""
        study, width = self.study, len(self.study.functional_names)

        def over_grid(maps: BySolver, reduce: Any) -> Any:
            return np.ravel([reduce(np.reshape(values, (-1, width)), axis=0) for values in maps.values()])

        units = f"; bias and length in {study.units}" if study.units else ""
        columns = {
            "solver": np.repeat(list(study.records), width).tolist(),
            "functional": study.functional_names * len(study.records) if study.functional_shape else None,
            "mean coverage": map(format_share, over_grid(self.coverage, np.mean)),
            "lowest": map(format_share, over_grid(self.coverage, np.min)),
            "below nominal": (f"{share:.0%}" for share in over_grid(self.share_below_nominal, np.mean)),
            "clearly below": (f"{share:.0%}" for share in over_grid(self.clearly_below, np.mean)),
            "mean bias": (format_number(bias, 3) for bias in over_grid(self.bias, np.mean)),
            "length": (format_number(length, 4) for length in over_grid(self.mean_length, np.mean)),
        }
        for kind in ("empty", "unbounded", "failed"):
            columns[kind] = [f"{count:,}" for count in over_grid(getattr(study, kind), np.sum)]
        if (rejected := over_grid(study.rejected, np.sum)).any():
            columns["rejected"] = [f"{count:,}" for count in rejected]
        title = f"{self.shape[0]} × {self.shape[1]} soundings, {study.draws:,} draws each{units}"
        note = "Clearly below: by formula, or by more than simulation error (the upper 95% binomial limit)."
        return table_of(title, columns, [note, *study.remarks()])

    def _mapped(self, measure: BySolver) -> BySolver:
        return {name: values.reshape(*self.shape, *values.shape[1:]) for name, values in measure.items()}


def grid_study(
    model: LinearModel,
    solvers: Any,
    truths: Any,
    draws: int = 2_000,
    rng: Any = 0,
    n_jobs: int | None = 1,
    *,
    spacing: float = 1.0,
    distance_units: str = "",
    **options: Any,
) -> GridStudy:
    """A coverage study at each sounding of a grid. The soundings share a model and have independent noise.

    Parameters
    ----------
    truths : (rows, columns, p) array
        From `correlated_truths`, or a field of your own.
    spacing, distance_units
        The distance between soundings, for the axes of maps.
    model, solvers, draws, rng, n_jobs, **options
        As for `coverage_study`.
    """
    field, step = aligned(truths, "truths", model.names), as_positive(spacing, "spacing")
    if field.ndim != 3 or field.shape[2] != model.p:
        raise InputError(f"truths must have shape (rows, columns, {model.p}), but has shape {field.shape}")
    study = coverage_study(model, solvers, field.reshape(-1, model.p), draws, rng, n_jobs, **options)
    return GridStudy(study, (field.shape[0], field.shape[1]), step, distance_units)
