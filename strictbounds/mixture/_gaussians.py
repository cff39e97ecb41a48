"""A mixture of multivariate Gaussians: a template of states, or the joint law of truth and retrieval."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, as_floats, as_rows, frozen, require_finite
from .._model.covariance import Covariance
from .._model.states import as_names
from .._support.errors import InputError
from .._support.limits import check_size
from .._support.table import Table, Tabular, format_number
from ._candidates import Selection
from ._samples import (
    as_samples,
    column_names,
    numbered,
    require_fittable,
    require_labelled,
    require_same_rows,
)
from ._selection import FAMILIES, MixtureSearch, log_density
from ._ties import Ties
from ._whitening import Whitening

MAX_PRINTED_COLUMNS = 4
WEIGHT_TOLERANCE = 1e-2  # admits weights copied from a printed summary


@dataclass(frozen=True, eq=False, repr=False)
class GaussianMixture(Tabular):
    """The density Σ_k weights[k] · N(means[k], covariances[k]).

    Attributes
    ----------
    weights : (components,) array
    means : (components, d) array
    covariances : (components, d, d) array
    names : d strings, or None
    selection : Selection or None
        How `fit` chose it.
    """

    weights: Array
    means: Array
    covariances: Array
    names: tuple[str, ...] | None = None
    selection: Selection | None = None
    factors: tuple[Covariance, ...] = field(init=False)

    def __post_init__(self) -> None:
        weights, means, covariances = (
            require_finite(as_floats(getattr(self, name), name), name).copy()
            for name in ("weights", "means", "covariances")
        )
        if means.ndim != 2 or (weights.shape, covariances.shape) != (
            means.shape[:1],
            (*means.shape, means.shape[1]),
        ):
            raise InputError(
                "weights, means and covariances must have shapes (components,), (components, d) and "
                f"(components, d, d), but have {weights.shape}, {means.shape} and {covariances.shape}"
            )
        if (weights <= 0).any() or abs(weights.sum() - 1) > WEIGHT_TOLERANCE:
            raise InputError(f"weights must be positive and sum to 1, got {weights.tolist()}")
        width = means.shape[1]
        factors = (Covariance.from_matrix(c, f"covariances[{k}]", width) for k, c in enumerate(covariances))
        checked = {
            "weights": frozen(weights / weights.sum()),
            "means": frozen(means),
            "covariances": frozen(covariances),
            "names": None if self.names is None else as_names(self.names, "names", width),
            "factors": tuple(factors),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def fit(
        cls,
        samples: Any,
        *,
        components: Any = None,
        families: Any = FAMILIES,
        groups: Any = None,
        drop_missing: bool = False,
        max_iterations: int = 2_000,
        rng: Any = 0,
    ) -> "GaussianMixture":
        """Fit `samples`, (samples,) or (samples, d). The options are those of `MixtureRegression.fit`.

        Columns may be linear functions of one another, as the elements of retrieved states nearly are.
        """
        table = as_samples(samples, "samples")
        if not drop_missing:
            require_complete(table, "samples")
        require_same_rows(samples=samples, groups=groups)
        names = column_names(samples, "samples", table.shape[1])
        search = MixtureSearch.checked(components, families, max_iterations)
        labels = names or numbered("samples", table.shape[1])
        return fit_mixture(table, labels, groups, search, rng, names=names)

    def sample(self, draws: int, rng: Any = None) -> Array:
        """(draws, d) independent draws."""
        generator, shape = np.random.default_rng(rng), (as_count(draws, "draws"), self.means.shape[1])
        check_size("the sample", shape)
        chosen = generator.choice(len(self.weights), size=draws, p=self.weights)
        values = generator.standard_normal(shape)
        for k, factor in enumerate(self.factors):
            values[chosen == k] = self.means[k] + factor.colour(values[chosen == k])
        return values

    def log_density(self, values: Any) -> Any:
        """The log-density at (d,) or at each row of (rows, d)."""
        points = as_rows(values, "values", self.means.shape[1], self.names)
        return log_density(self.weights, self.means, self.covariances, points)

    def table(self) -> Table:
        """Each component's weight, and its mean and standard deviation in the first few columns."""
        names = self.names or numbered("x", self.means.shape[1])
        return self.describe(f"Gaussian mixture in {len(names)} dimension(s)", names)

    def describe(self, title: str, names: Sequence[str]) -> Table:
        """`table`, under another title and with other column names."""
        shown = names[:MAX_PRINTED_COLUMNS]
        header = ["component", "weight", *(f"{what} {name}" for name in shown for what in ("mean", "std"))]
        rows = []
        for k, (weight, mean, factor) in enumerate(zip(self.weights, self.means, self.factors, strict=True)):
            pairs = ((format_number(mean[j]), format_number(factor.std[j], 4)) for j in range(len(shown)))
            rows.append([str(k), format_number(weight, 4), *(cell for pair in pairs for cell in pair)])
        return Table(title, header, rows, self.selection.notes() if self.selection else ())


def require_complete(samples: Array, name: str) -> None:
    """Refuse missing values, and say how to leave them out."""
    try:
        require_finite(samples[:, 0] if samples.shape[1] == 1 else samples, name)
    except InputError as error:
        raise InputError(f"{error}; pass drop_missing=True to leave such rows out and count them") from None


def fit_mixture(
    samples: Array,
    labels: Sequence[str],
    groups: Any,
    search: MixtureSearch,
    rng: Any,
    predictors: int = 0,
    names: tuple[str, ...] | None = None,
) -> GaussianMixture:
    """Whiten the complete rows, search, and map the best mixture back. Errors use `labels`.

    In a regression, the last `predictors` columns will be conditioned on.
    """
    complete = np.isfinite(samples).all(axis=1)
    kept = samples[complete]
    one_of_each_group = kept
    if groups is not None:
        kept_groups = require_labelled(groups, "groups", complete)[complete]
        one_of_each_group = kept[np.unique(kept_groups, return_index=True)[1]]
    independent = len(one_of_each_group)
    require_fittable(kept, labels, independent)
    whitening = Whitening.of(kept)
    ties = None
    if predictors:
        whitening.require_full_rank(labels)
        ties = Ties.among(one_of_each_group, predictors, whitening)
    log_volume = np.linalg.slogdet(np.vstack([whitening.basis, whitening.flat]))[1]
    (weights, *moments), candidates = search.run(whitening.white, log_volume, independent, ties, rng)
    means, covariances = whitening.restore(*moments)
    margins: tuple[float, ...] = ()
    if ties is not None:
        covariances += ties.rounding
        margins = ties.margins
    selection = Selection(candidates, len(kept), independent, len(samples) - len(kept), margins)
    return GaussianMixture(weights, means, covariances, names, selection)
