"""Model discrepancy: the Gaussian difference between nature's spectrum and the forward model's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, as_floats, as_rows, frozen, require_finite
from .._model.linear_model import LinearModel
from .._model.noise import as_noise
from .._support.errors import InputError
from .._support.limits import check_size
from .._support.table import Table, Tabular, format_number


@dataclass(frozen=True, eq=False, repr=False)
class Discrepancy(Tabular):
    """δ = mean + Σ_j z_j · patterns[j], with independent standard normal z_j.

    Attributes
    ----------
    mean : (n,) array
    patterns : (rank, n) array
        The covariance is patterns'·patterns. Without any, δ is fixed.
    """

    mean: Array
    patterns: Array = ()  # type: ignore[assignment]

    def __post_init__(self) -> None:
        mean = require_finite(as_floats(self.mean, "mean"), "mean").copy()
        if mean.ndim != 1:
            raise InputError(f"mean must have shape (channels,), but has shape {mean.shape}")
        given = self.patterns if np.size(self.patterns) else np.empty((0, len(mean)))
        object.__setattr__(self, "mean", frozen(mean))
        object.__setattr__(self, "patterns", frozen(np.array(as_rows(given, "patterns", len(mean)), ndmin=2)))

    @classmethod
    def from_residuals(
        cls, actual: Any, simulated: Any, *, noise_std: Any = None, noise_cov: Any = None
    ) -> "Discrepancy":
        """Estimate δ from what retrievals leave unfitted.

        The mean is mean(actual) − mean(simulated). The covariance is cov(actual) + cov(simulated) − Σε, which
        can be indefinite, so it is projected onto the positive semidefinite cone, in units of the noise.
        The part of δ that looks like a change of state is fitted away, and is missing from the estimate.

        Parameters
        ----------
        actual : (soundings, n) array
            Measured spectra, less the forward model at their retrieved states.
        simulated : (draws, n) array
            Noise-free simulated spectra, less the forward model at the states retrieved from noisy ones.
        noise_std : float or (n,) array
        noise_cov : (n, n) array
            Give one of the two.
        """
        channels = np.atleast_1d(as_floats(actual, "actual")).shape[-1]
        stacks = [as_rows(actual, "actual", channels), as_rows(simulated, "simulated", channels)]
        if any(stack.ndim < 2 or len(stack) < 2 for stack in stacks):
            raise InputError("too few residuals: actual and simulated each need at least 2 rows")
        noise = as_noise(channels, noise_std=noise_std, noise_cov=noise_cov)
        roots = [(stack - stack.mean(axis=0)) / np.sqrt(len(stack) - 1) for stack in stacks]
        # With A the whitened stack of both, the estimate is A'A − I, and no n × n matrix is needed.
        _, singular, axes = np.linalg.svd(noise.whiten(np.vstack(roots)), full_matrices=False)
        kept = singular > 1
        patterns = noise.colour(np.sqrt(singular[kept, None] ** 2 - 1) * axes[kept])
        return cls(stacks[0].mean(axis=0) - stacks[1].mean(axis=0), patterns)

    @property
    def cov(self) -> Array:
        """(n, n)."""
        check_size("the discrepancy's covariance", 2 * self.mean.shape)
        return self.patterns.T @ self.patterns

    def sample(self, draws: int, rng: Any = None) -> Array:
        """(draws, n)."""
        amounts = np.random.default_rng(rng).standard_normal((as_count(draws, "draws"), len(self.patterns)))
        return self.mean + amounts @ self.patterns

    def added_to(self, model: LinearModel) -> LinearModel:
        """`model` with the mean in its offset and the covariance in its noise.

        If δ really has this distribution, the new model is exact and every solver's guarantee holds again.
        """
        if model.n != len(self.mean):
            raise InputError(f"the discrepancy has {len(self.mean):,} channels, and the model {model.n:,}")
        if not len(self.patterns):
            return model.replace(offset=model.offset + self.mean)
        return model.replace(offset=model.offset + self.mean, noise_cov=self.cov + model.noise.matrix())

    def table(self) -> Table:
        """Its size, as root mean squares over the channels."""
        sizes = np.linalg.norm(self.mean), np.linalg.norm(self.patterns)
        cells = [format_number(float(size / np.sqrt(len(self.mean))), 4) for size in sizes]
        header = ["channels", "rank", "rms mean", "rms std"]
        return Table("Model discrepancy", header, [[f"{len(self.mean):,}", str(len(self.patterns)), *cells]])
