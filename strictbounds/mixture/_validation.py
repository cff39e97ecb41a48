"""Reported distributions against ground truth: centrality, bias, and coverage by site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from .._model.arrays import Array, as_floats, as_level
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_level, format_number
from ._distributions import Distributions
from ._samples import require_labelled, require_same_rows, rows_by_label
from ._strata import StratifiedDistributions, StratifiedRegression, fit_subsets
from ._validation_errors import mean_limits, share_limits

if TYPE_CHECKING:
    import pandas as pd

ALL_SITES = "all sites"
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Tabular):
    """How each method's distributions sit against the reference, on the soundings that all methods have.

    Attributes
    ----------
    centrality : mapping of methods to (soundings,) arrays
        P(θ <= reference) under the reported distribution; uniform if that is calibrated.
    bias : the same
        The distribution's mean less the reference.
    sites, groups : (soundings,) arrays
    levels : floats
    kept : mask over the rows that were given
    notes : strings
        What was left out or extrapolated.
    """

    centrality: Mapping[str, Array]
    bias: Mapping[str, Array]
    sites: Any
    groups: Any
    levels: tuple[float, ...]
    kept: Any
    notes: tuple[str, ...] = ()

    @cached_property
    def site_rows(self) -> dict[str, Any]:
        """The soundings of each site, and last those of "all sites"."""
        return rows_by_label(self.sites) | {ALL_SITES: np.arange(len(self.sites))}

    def coverage(self, method: str, level: float = 0.95, site: Any = ALL_SITES) -> tuple[float, float, float]:
        """The share of references inside the central interval of this `level`, and 95% limits on it."""
        rows = self._rows(method, site)
        inside = np.abs(self.centrality[method][rows] - 0.5) <= as_level(level, "level") / 2
        return share_limits(inside, self.groups[rows], CONFIDENCE)

    def mean_bias(self, method: str, site: Any = ALL_SITES) -> tuple[float, float, float]:
        """The mean of `bias`, and 95% limits on it."""
        rows = self._rows(method, site)
        return mean_limits(self.bias[method][rows], self.groups[rows], CONFIDENCE)

    def improvement(self, method: str, baseline: str) -> dict[str, float]:
        """How often `method` is the more central and the less biased: on "both", "one" or "neither"."""
        self._rows(method, ALL_SITES), self._rows(baseline, ALL_SITES)
        central = np.abs(self.centrality[method] - 0.5) < np.abs(self.centrality[baseline] - 0.5)
        wins = central.astype(int) + (np.abs(self.bias[method]) < np.abs(self.bias[baseline]))
        return {name: float(np.mean(wins == n)) for name, n in (("both", 2), ("one", 1), ("neither", 0))}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each site, method and level."""
        import pandas as pd

        rows = [
            [
                site,
                method,
                level,
                *self._sizes(site),
                *self.coverage(method, level, site),
                *self.mean_bias(method, site),
            ]
            for site in self.site_rows
            for method in self.bias
            for level in self.levels
        ]
        measures = (f"{name}{end}" for name in ("coverage", "bias") for end in ("", "_lower", "_upper"))
        return pd.DataFrame(rows, columns=["site", "method", "level", "soundings", "groups", *measures])

    def table(self) -> Table:
        """Coverage and bias by site and method."""
        rows = []
        for site in self.site_rows:
            for method in self.bias:
                covered = (
                    "{:.3f} ({:.2f}-{:.2f})".format(*self.coverage(method, p, site)) for p in self.levels
                )
                bias, _, upper = self.mean_bias(method, site)
                sizes = (f"{size:,}" for size in self._sizes(site))
                rows.append(
                    [site, *sizes, method, *covered, format_number(bias, 3), format_number(upper - bias, 2)]
                )
        levels = (f"{format_level(1 - level)} coverage" for level in self.levels)
        header = ["site", "soundings", "groups", "method", *levels, "bias", "±"]
        limits = "Limits are 95%, and allow for soundings in one group being alike."
        return Table("Validation against reference values", header, rows, [limits, *self.notes])

    def _sizes(self, site: str) -> tuple[int, int]:
        rows = self.site_rows[site]
        return len(rows), len(np.unique(self.groups[rows]))

    def _rows(self, method: str, site: Any) -> Any:
        for kind, name, known in (("method", method, self.bias), ("site", str(site), self.site_rows)):
            if name not in known:
                raise InputError(f"there is no {kind} {name!r}, only {list(known)}")
        return self.site_rows[str(site)]


def validate(
    reference: Any,
    methods: Mapping[str, Any],
    sites: Any = None,
    *,
    groups: Any = None,
    levels: Sequence[float] = (0.95, 0.5),
) -> Validation:
    """Compare reported distributions of a scalar θ with reference values, which are taken as exact.

    Parameters
    ----------
    reference : (soundings,) array
    methods : mapping of names to distributions
        Each is the result of a mixture's ``condition``, or the pair ``(estimate, std)`` of a Gaussian.
        A sounding that lacks a reference or any method's answer is left out for all, and counted.
    sites : (soundings,) labels, optional
    groups : (soundings,) labels, optional
        Soundings whose errors are alike. By default, those of one site that share a reference value.
    levels : floats
        Of the central intervals in the table.
    """
    truth = as_floats(reference, "reference")
    if truth.ndim != 1 or not isinstance(methods, Mapping) or not methods:
        raise InputError(
            "reference must have shape (soundings,), and methods must map names to distributions"
        )
    require_same_rows(reference=reference, sites=sites, groups=groups)
    centrality, bias, kept = {}, {}, np.isfinite(truth)
    notes = []
    if count := np.count_nonzero(~kept):
        notes.append(f"{count:,} sounding(s) have no reference, and are left out.")
    for name, method in methods.items():
        centrality[name], bias[name] = _metrics(name, method, reference, truth)
        answered = np.isfinite(centrality[name] + bias[name])
        if count := np.count_nonzero(np.isfinite(truth) & ~answered):
            notes.append(
                f"{name} has no answer for {count:,} sounding(s), which are left out for every method."
            )
        if count := np.count_nonzero(getattr(method, "extrapolated", False)):
            notes.append(f"{name} extrapolates for {count:,} sounding(s), which are kept.")
        kept &= answered
    if not kept.any():
        raise InputError(" ".join(["no sounding is left to validate.", *notes]))
    places = np.full(len(truth), ALL_SITES) if sites is None else require_labelled(sites, "sites", kept)
    if sites is not None and ALL_SITES in places:
        raise InputError(f"{ALL_SITES!r} names the pooled row, and cannot name a site")
    alike = require_labelled(np.column_stack([places, truth]) if groups is None else groups, "groups", kept)
    return Validation(
        centrality={name: values[kept] for name, values in centrality.items()},
        bias={name: values[kept] for name, values in bias.items()},
        sites=places[kept],
        groups=np.unique(alike[kept], return_inverse=True)[1],
        levels=tuple(as_level(level, "each of levels") for level in np.ravel(levels)),
        kept=kept,
        notes=tuple(notes),
    )


def leave_one_site_out(
    truth: Any, retrieved: Any, sites: Any, *, groups: Any = None, **options: Any
) -> StratifiedDistributions:
    """Each site's distributions, from `MixtureRegression.fit` on the other sites with these `options`."""
    require_same_rows(truth=truth, retrieved=retrieved, sites=sites, groups=groups)
    labels = require_labelled(sites, "sites")
    others = ((site, np.flatnonzero(labels != site)) for site in rows_by_label(labels))
    fits = fit_subsets(truth, retrieved, groups, others, "without site", options)
    return StratifiedRegression(fits).condition(retrieved, labels)


def _metrics(name: str, method: Any, reference: Any, truth: Array) -> tuple[Array, Array]:
    """Centrality and bias."""
    if isinstance(method, Distributions):
        if np.shape(method.mean) not in (truth.shape, (*truth.shape, 1)):
            raise InputError(f"{name} has shape {np.shape(method.mean)}, but reference has {truth.shape}")
        return method.cdf(truth.reshape(method.mean.shape)).ravel(), method.mean.ravel() - truth
    if not isinstance(method, tuple | list) or len(method) != 2:
        raise InputError(f"{name} must be the result of condition(), or the pair (estimate, std)")
    estimate, std = (
        as_floats(method[0], f"the estimate of {name}"),
        as_floats(method[1], f"the std of {name}"),
    )
    require_same_rows(reference=reference, estimate=method[0], std=method[1] if std.ndim else None)
    if estimate.ndim != 1 or std.ndim > 1 or (std <= 0).any():
        raise InputError(f"{name} must have one estimate and one positive std for each sounding")
    return ndtr((truth - estimate) / std), estimate - truth
