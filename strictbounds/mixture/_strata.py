"""A separate mixture regression for each stratum, such as a region and a week."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count
from .._support.errors import InputError
from .._support.limits import check_size
from .._support.table import Table, Tabular
from ._conditional import ConditionalMixture
from ._distributions import NO_MODEL, Distributions
from ._regression import MixtureRegression, load_fits, save_fits
from ._samples import as_labels, require_labelled, require_same_rows, rows_by_label, take


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedRegression(Tabular):
    """Fits of the same truth on the same predictors, by the name of their stratum.

    Attributes
    ----------
    fits : mapping of strings to MixtureRegression
    columns : strings
        The columns of a table that name a row's stratum, if the fits came from a table.
    """

    fits: Mapping[str, MixtureRegression]
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "fits", {str(name): fit for name, fit in self.fits.items()})
        if len({(fit.truth_shape, fit.truth_names, fit.predictor_names) for fit in self.fits.values()}) != 1:
            raise InputError("fits must be one or more, all of the same truth on the same predictors")

    @classmethod
    def fit(
        cls, truth: Any, retrieved: Any, strata: Any, *, groups: Any = None, **options: Any
    ) -> "StratifiedRegression":
        """`MixtureRegression.fit` on each stratum. `strata` is (samples,) or (samples, columns)."""
        require_same_rows(truth=truth, retrieved=retrieved, strata=strata, groups=groups)
        members = rows_by_label(require_labelled(strata, "strata")).items()
        return cls(fit_subsets(truth, retrieved, groups, members, "stratum", options))

    @property
    def first(self) -> MixtureRegression:
        """The first stratum's fit, which has the same names as all the others."""
        return next(iter(self.fits.values()))

    def condition(self, retrieved: Any, strata: Any) -> "StratifiedDistributions":
        """The truth for each row of `retrieved`. An unknown stratum gives NaN and status "no model"."""
        rows = np.array(self.first.as_predictors(retrieved), ndmin=2)
        require_same_rows(retrieved=retrieved, strata=strata)
        return StratifiedDistributions(self, rows, as_labels(strata, "strata"), self.first.truth_names)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a versioned .npz archive, with no pickle."""
        strata = {"names": list(self.fits), "columns": self.columns}
        save_fits(path, list(self.fits.values()), strata, overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "StratifiedRegression":
        """Read what `save` wrote, in this or any earlier release."""
        if not isinstance(found := load_regression(path), StratifiedRegression):
            raise InputError(f"{path} holds one fit and no strata; use MixtureRegression.load")
        return found

    def table(self) -> Table:
        """One row for each stratum."""
        rows = []
        for name, fit in self.fits.items():
            chosen, cells = fit.selection, ["-"] * 4
            if chosen:
                counts = (f"{count:,}" for count in (chosen.samples, chosen.independent, chosen.excluded))
                cells = [chosen.best.family, *counts]
            rows.append([name, str(len(fit.joint.weights)), *cells])
        header = ["stratum", "components", "family", "samples", "independent", "left out as missing"]
        return Table(f"{self.first.table().title}, by stratum", header, rows)


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedDistributions(Distributions):
    """Like `ConditionalMixture`, for retrievals of several strata. `parts` has each stratum's own."""

    regression: StratifiedRegression
    retrieved: Array
    strata: Any
    truth_names: tuple[str, ...]

    @cached_property
    def parts(self) -> dict[str, tuple[Any, ConditionalMixture]]:
        """For each stratum that has a fit, its rows and their distributions."""
        fits, found = self.regression.fits, rows_by_label(self.strata).items()
        return {
            name: (rows, fits[name].condition(self.retrieved[rows])) for name, rows in found if name in fits
        }

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `mean`."""
        return len(self.retrieved), *self.regression.first.truth_shape

    @cached_property
    def status(self) -> Any:
        """For each retrieval: "ok", "extrapolated", "missing" or "no model"."""
        status = np.full(len(self.retrieved), NO_MODEL, dtype="U12")
        for rows, part in self.parts.values():
            status[rows] = part.status
        return status

    @cached_property
    def mean(self) -> Array:
        """The conditional mean."""
        return self._gathered(lambda part, rows: part.mean)

    @cached_property
    def std(self) -> Array:
        """The conditional standard deviation."""
        return self._gathered(lambda part, rows: part.std)

    def pdf(self, w: Any) -> Array:
        """The density at `w`, which broadcasts against `shape`: use ``grid[:, None]`` for a grid."""
        return self._at(ConditionalMixture.pdf, w)

    def cdf(self, w: Any) -> Array:
        """P(truth <= w), where `w` broadcasts against `shape`."""
        return self._at(ConditionalMixture.cdf, w)

    def sample(self, draws: int, rng: Any = None) -> Array:
        """(draws, *shape)."""
        generator = np.random.default_rng(rng)
        check_size("the sample", (as_count(draws, "draws"), *self.shape))
        return self._gathered(lambda part, rows: part.sample(draws, generator), (draws,))

    def quantile(self, q: Any) -> Array:
        """Exact quantiles, of shape ``np.shape(q) + shape``."""
        return self._gathered(lambda part, rows: part.quantile(q), np.shape(q))

    def summary(self) -> str:
        """How many retrievals have each status, and the first few strata that have no fit."""
        unknown = np.unique(self.strata[self.status == NO_MODEL])[:5].tolist()
        known = list(self.regression.fits)[:5]
        return super().summary() + (
            f" No fit for strata such as {unknown}; fitted: {known}." if unknown else ""
        )

    def __getitem__(self, rows: Any) -> "StratifiedDistributions":
        """The distributions for a slice or a mask of the retrievals."""
        return replace(
            self, retrieved=np.atleast_2d(self.retrieved[rows]), strata=np.ravel(self.strata[rows])
        )

    def _margins(self) -> Array:
        return self._gathered(lambda part, rows: part._margins())

    def _at(self, function: Callable[[ConditionalMixture, Array], Any], w: Any) -> Array:
        values = self._broadcast(w, leading=True)
        lead = values.shape[: values.ndim - len(self.shape)]
        return self._gathered(lambda part, rows: function(part, values.take(rows, axis=len(lead))), lead)

    def _gathered(self, value: Callable[[ConditionalMixture, Any], Any], lead: tuple[int, ...] = ()) -> Array:
        found = np.full(lead + self.shape, np.nan)
        for rows, part in self.parts.values():
            found[(slice(None),) * len(lead) + (rows,)] = value(part, rows)
        return found


def fit_subsets(
    truth: Any, retrieved: Any, groups: Any, subsets: Iterable[tuple[str, Any]], noun: str, options: Any
) -> dict[str, MixtureRegression]:
    """A fit for each named set of rows. An error begins with `noun` and the name."""
    fits = {}
    for name, rows in subsets:
        try:
            pairs = take(truth, rows), take(retrieved, rows)
            fits[name] = MixtureRegression.fit(*pairs, groups=take(groups, rows), **options)
        except InputError as error:
            raise InputError(f"{noun} {name!r}: {error}") from None
    return fits


def load_regression(path: str | os.PathLike[str]) -> MixtureRegression | StratifiedRegression:
    """A saved fit of either kind."""
    fits, strata = load_fits(path)
    if strata is None:
        return fits[0]
    return StratifiedRegression(dict(zip(strata["names"], fits, strict=True)), tuple(strata["columns"]))
