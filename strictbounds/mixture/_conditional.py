"""The distribution of the truth given each of many retrievals."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import chdtri, logsumexp

from .._model.arrays import Array, as_count, as_floats
from .._support.errors import InputError
from .._support.limits import check_size
from ._components import Components
from ._distributions import EXTRAPOLATED, MISSING, OK, Distributions
from ._quantiles import ROOT_TWO_PI, mixture_cdf, mixture_moments, mixture_pdf, mixture_quantile

BLOCK_ENTRIES = 1 << 15  # rows × components × columns held at once, so that they stay in cache
EXTRAPOLATION_LEVEL = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalMixture(Distributions):
    """One Gaussian mixture for each retrieval. `MixtureRegression.condition` makes it.

    Results have `shape`: one entry for each retrieval, and a last axis if the truth is a vector, in which
    case `pdf`, `cdf` and `quantile` describe each element's marginal. A retrieval with a missing value gives
    NaN in its own row. Rows are worked in blocks, so memory is that of the inputs and the results.
    """

    components: Components
    retrieved: Array  # (rows, predictors)
    batch: tuple[int, ...]  # (rows,), or () for a single retrieval
    truth_shape: tuple[int, ...]
    truth_names: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `mean`."""
        return self.batch + self.truth_shape

    @cached_property
    def weights(self) -> Array:
        """(rows, components): the chance of each component, given the retrieval."""
        return self._by_row(lambda weights, means, distances: weights.T)

    @cached_property
    def component_means(self) -> Array:
        """(rows, components), and a last axis for a vector truth: each component's regression mean."""
        means = self._by_row(lambda weights, means, distances: means.transpose(2, 0, 1))
        return means if self.truth_shape else means[..., 0]

    @property
    def component_stds(self) -> Array:
        """(components,), and a last axis for a vector truth. They do not depend on the retrieval."""
        return self.components.stds.reshape(-1, *self.truth_shape)

    @cached_property
    def status(self) -> Any:
        """For each retrieval: "ok", "missing", or "extrapolated" if outside every component's 99.99%."""
        limit = chdtri(self.retrieved.shape[1], EXTRAPOLATION_LEVEL)
        near = self._by_row(lambda weights, means, distances: distances.min(axis=0) <= limit)
        finite = np.isfinite(self.retrieved).all(axis=1).reshape(self.batch)
        return np.where(near, OK, np.where(finite, EXTRAPOLATED, MISSING))[()]

    @cached_property
    def mean(self) -> Any:
        """The conditional mean."""
        return self._marginals(lambda *mixture: mixture_moments(*mixture)[0])

    @cached_property
    def std(self) -> Any:
        """The conditional standard deviation."""
        return self._marginals(lambda *mixture: mixture_moments(*mixture)[1])

    @cached_property
    def cov(self) -> Array:
        """(rows, d, d): the conditional covariance of the truth's d elements."""
        within = self.components.roots @ self.components.roots.mT

        def covariance(weights: Array, means: Array, distances: Array) -> Array:
            spread = means - np.einsum("kr,kir->ir", weights, means)
            between = np.einsum("kr,kir,kjr->rij", weights, spread, spread)
            return np.einsum("kr,kij->rij", weights, within) + between

        return self._by_row(covariance)

    def pdf(self, w: Any) -> Any:
        """The density at `w`, which broadcasts against `shape`: use ``grid[:, None]`` for a grid."""
        return self._at(mixture_pdf, w)

    def cdf(self, w: Any) -> Any:
        """P(truth <= w), where `w` broadcasts against `shape`."""
        return self._at(mixture_cdf, w)

    def quantile(self, q: Any) -> Any:
        """Exact quantiles, of shape ``np.shape(q) + shape``."""
        levels = as_floats(q, "q")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"q must lie between 0 and 1, got {q!r}")
        check_size("the quantiles", levels.shape + self.shape)
        found = [self._marginals(partial(mixture_quantile, q=level)) for level in levels.flat]
        return np.reshape(found, levels.shape + self.shape)[()]

    def log_density(self, w: Any) -> Any:
        """The joint log-density of a whole truth, one for each retrieval. `w` broadcasts to `shape`."""
        truths = self._broadcast(w, leading=False).reshape(len(self.retrieved), len(self.truth_names))
        roots, found = self.components.roots, np.empty(len(truths))
        whiteners = np.linalg.inv(roots / self.components.stds[..., None]) / self.components.stds[:, None]
        log_volumes = np.log(ROOT_TWO_PI * roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        for rows, (weights, means, _) in self._blocks():
            distances = np.square(whiteners @ (truths[rows].T - means)).sum(axis=1)
            found[rows] = logsumexp(-0.5 * distances - log_volumes, b=weights, axis=0)
        return found.reshape(self.batch)[()]

    def sample(self, draws: int, rng: Any = None) -> Array:
        """(draws, *shape): pick a component by its weight, then draw from it."""
        generator = np.random.default_rng(rng)
        check_size("the sample", (as_count(draws, "draws"), *self.shape))
        values = generator.standard_normal((draws, len(self.retrieved), len(self.truth_names)))
        for rows, (weights, means, _) in self._blocks():
            block, chance = values[:, rows], generator.random((draws, weights.shape[1]))
            chosen = sum((chance > edge for edge in weights.cumsum(axis=0)[:-1]), np.zeros_like(chance, int))
            for k, root in enumerate(self.components.roots):
                draw, row = np.nonzero(chosen == k)
                block[draw, row] = means[k].T[row] + block[draw, row] @ root.T
            block[:, np.isnan(weights[0])] = np.nan
        return values.reshape(draws, *self.shape)

    def __getitem__(self, rows: Any) -> "ConditionalMixture":
        """The distributions for one retrieval, or for a slice or mask of them."""
        chosen = self.retrieved[rows]
        return replace(self, retrieved=np.atleast_2d(chosen), batch=chosen.shape[:-1])

    def _margins(self) -> Array:
        return self.components.margins.reshape(self.truth_shape)

    def _blocks(self) -> Iterator[tuple[slice, tuple[Array, Array, Array]]]:
        size, *widths = self.components.slopes.shape
        step = max(BLOCK_ENTRIES // (size * max(widths)), 256)
        for start in range(0, max(len(self.retrieved), 1), step):
            rows = slice(start, start + step)
            yield rows, self.components.given(self.retrieved[rows])

    def _by_row(self, function: Callable[[Array, Array, Array], Any]) -> Any:
        found = np.concatenate([function(*block) for _, block in self._blocks()])
        return found.reshape(self.batch + found.shape[1:])[()]

    def _marginals(self, function: Callable[..., Array], *values: Array) -> Any:
        """Apply a function of scalar mixtures to each element of the truth. `values` are (rows, d)."""
        found = np.empty((len(self.retrieved), len(self.truth_names)))
        for rows, (weights, means, _) in self._blocks():
            for j, stds in enumerate(self.components.stds.T):
                with np.errstate(invalid="ignore", over="ignore"):
                    found[rows, j] = function(
                        weights, means[:, j], stds[:, None], *(v[rows, j] for v in values)
                    )
        return found.reshape(self.shape)[()]

    def _at(self, function: Callable[..., Array], w: Any) -> Any:
        values = self._broadcast(w, leading=True)
        rows, width = len(self.retrieved), len(self.truth_names)
        repeats = math.prod(values.shape[: values.ndim - len(self.shape)])
        stacked = self if repeats == 1 else self[np.tile(np.arange(rows), repeats)]
        return np.reshape(stacked._marginals(function, values.reshape(-1, width)), values.shape)[()]
