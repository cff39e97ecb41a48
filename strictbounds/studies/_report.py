"""A coverage study as tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.table import Table, format_level, format_number


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What the tables show of a study."""

    columns: Mapping[str, Any]  # as `CoverageStudy.columns` gives them
    solvers: int
    truths: int
    sampled: bool  # the truths came from a distribution
    name_functionals: bool
    draws: int
    units: str
    remarks: list[str]

    @property
    def levels(self) -> set[str]:
        """The solvers' nominal levels."""
        return {format_level(1 - nominal) for nominal in self.columns["nominal"]}

    @property
    def irregular(self) -> list[str]:
        """The statuses to count. Few solvers test the fit, so a column of no rejections would mislead."""
        return ["empty", "unbounded", "failed"] + ["rejected"] * bool(self.columns["rejected"].any())

    @property
    def any_analytic(self) -> bool:
        """Whether any solver's coverage has a formula."""
        return not np.isnan(self.columns["analytic_coverage"]).all()


def format_share(share: float) -> str:
    """Four decimals; a dash for NaN."""
    return "-" if np.isnan(share) else f"{share:.4f}"


def table_of(title: str, columns: Mapping[str, Iterable[str] | None], notes: Iterable[str] = ()) -> Table:
    """A table from its columns, without those that are None."""
    shown = {name: list(cells) for name, cells in columns.items() if cells is not None}
    return Table(title, list(shown), list(zip(*shown.values(), strict=True)), list(notes))


def detailed_table(study: Findings) -> Table:
    """One row for each solver, truth and functional."""
    flat = study.columns
    columns = {
        **_labels(study, flat),
        "truth": map(str, flat["truth"]) if study.truths > 1 else None,
        "coverage": map(format_share, flat["coverage"]),
        "95% limits": _limits(flat["coverage_lower"], flat["coverage_upper"]),
        "analytic": map(format_share, flat["analytic_coverage"]) if study.any_analytic else None,
        **_counts(flat, "too_low", "too_high"),
        "length": (format_number(length, 4) for length in flat["mean_length"]),
        **_counts(flat, *study.irregular),
    }
    return table_of(_title(study), columns, study.remarks)


def summary_table(study: Findings) -> Table:
    """One row for each solver and functional."""
    shape = study.solvers, study.truths, -1
    by_truth = {key: values.reshape(shape).swapaxes(0, 1) for key, values in study.columns.items()}
    by_truth = {key: values.reshape(len(values), -1) for key, values in by_truth.items()}
    worst = by_truth["coverage"].argmin(axis=0)
    at_worst = {key: values[worst, range(len(worst))] for key, values in by_truth.items()}
    totals = {key: by_truth[key].sum(axis=0) for key in study.irregular}
    lengths = np.ma.masked_where(np.isnan(by_truth["mean_length"]), by_truth["mean_length"])
    columns = {
        **_labels(study, at_worst),
        "mean coverage": map(format_share, by_truth["coverage"].mean(axis=0)),
        "lowest": map(format_share, at_worst["coverage"]),
        "its 95% limits": _limits(at_worst["coverage_lower"], at_worst["coverage_upper"]),
        "its analytic": map(format_share, at_worst["analytic_coverage"]) if study.any_analytic else None,
        "length": (
            format_number(np.mean(column.compressed()) if column.count() else np.nan, 4)
            for column in lengths.T
        ),
        **_counts(totals, *totals),
    }
    caution = ["The lowest of many simulated coverages is low partly by chance."]
    return table_of(_title(study), columns, caution * (study.truths > 1) + study.remarks)


def _title(study: Findings) -> str:
    rows, levels = study.truths, study.levels
    where = f"at each of {rows:,} truths" if rows > 1 else "at one truth"
    level = f"{levels.pop()} " if len(levels) == 1 else ""
    units = f"; mean lengths in {study.units}" if study.units else ""
    where = "over a distribution of truths" if study.sampled else where
    return f"Coverage of {level}intervals, {study.draws:,} draws {where}{units}"


def _labels(study: Findings, flat: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "solver": flat["solver"].tolist(),
        "guarantee": flat["guarantee"].tolist(),
        "nominal": (format_level(1 - level) for level in flat["nominal"]) if len(study.levels) > 1 else None,
        "functional": flat["functional"].tolist() if study.name_functionals else None,
    }


def _limits(lower: Any, upper: Any) -> list[str]:
    return [f"{low:.4f}-{high:.4f}" for low, high in zip(lower, upper, strict=True)]


def _counts(flat: Mapping[str, Any], *keys: str) -> dict[str, list[str]]:
    return {key.replace("_", " "): [f"{count:,}" for count in flat[key]] for key in keys}
