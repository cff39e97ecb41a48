"""An error that all soundings share, as each sounding of a mean should see it: as noise of low rank."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._support.errors import InputError
from .arrays import Array, aligned, require_finite
from .covariance import Covariance
from .factorisation import column_norms, summing_error
from .noise import GaussianNoise
from .problem import Problem


class SharedErrors(NamedTuple):
    """One sounding's view of the errors. Soundings can add their effects only if the rest is the same."""

    effects: Array  # (r, n): the change in y for each of r independent, standard normal errors
    names: list[Any] | None
    cov: Array


def shared_errors(problem: Problem) -> SharedErrors | None:
    """None if the problem has none."""
    model = problem.model
    if problem.shared_jacobian is None:
        if problem.shared_cov is not None:
            raise InputError("shared_cov needs shared_jacobian, the change in y for each shared error")
        return None
    given = aligned(problem.shared_jacobian, "shared_jacobian", model.channel_labels, axes=(0,))
    jacobian = given[:, None] if given.ndim == 1 else given
    if jacobian.ndim != 2 or len(jacobian) != model.n or not jacobian.size:
        raise InputError(f"shared_jacobian must have shape ({model.n}, errors), but has shape {given.shape}")
    require_finite(jacobian, "shared_jacobian")
    errors = getattr(problem.shared_jacobian, "columns", None)
    labels = None if errors is None else list(errors)
    if problem.shared_cov is None:
        return SharedErrors(jacobian.T, labels, np.eye(jacobian.shape[1]))
    matrix = np.atleast_2d(aligned(problem.shared_cov, "shared_cov", labels, axes=(0, -1)))
    covariance = Covariance.from_matrix(matrix, "shared_cov", jacobian.shape[1])
    return SharedErrors(covariance.whiten_weights(jacobian).T, labels, matrix)


@dataclass(frozen=True, eq=False, kw_only=True)
class NoiseWithShared(GaussianNoise):
    """A sounding's `own` noise, plus its shared errors with their variance multiplied by some number.

    The whitened shared effects are U·diag(s)·V'. So whitening is the sounding's own, followed by a shrinking
    of the `directions` U' by `stretch`. No n × n matrix is formed.
    """

    own: GaussianNoise
    directions: Array  # (r, n)
    loadings: Array  # diag(s)·V'
    stretch: Array  # √(1 + multiple·s²)

    @classmethod
    def of(cls, own: GaussianNoise, effects: Array, multiple: float) -> Self:
        """From the `effects` of `SharedErrors`."""
        U, s, V = np.linalg.svd(own.whiten(effects).T, full_matrices=False)
        stretch = np.hypot(1.0, np.sqrt(multiple) * s)
        return cls(own.std, own.root, own=own, directions=U.T, loadings=s[:, None] * V, stretch=stretch)

    def sources(self, weights: Array) -> tuple[Array, Array]:
        """For weights on whitened data: the own noise's variance, and the gain on each shared error."""
        on_own = self._scaled(weights, 1 / self.stretch)
        return np.vecdot(on_own, on_own), (weights @ self.directions.T / self.stretch) @ self.loadings

    def whiten(self, values: Array, overwrite: bool = False) -> Array:
        return self._scaled(self.own.whiten(values, overwrite), 1 / self.stretch)

    def colour(self, values: Array) -> Array:
        return self.own.colour(self._scaled(values, self.stretch))

    def unwhiten_weights(self, weights: Array) -> Array:
        return self.own.unwhiten_weights(self._scaled(weights, 1 / self.stretch))

    def whiten_weights(self, weights: Array) -> Array:
        return self._scaled(self.own.whiten_weights(weights), self.stretch)

    @property
    def root_error(self) -> float:
        """The shared errors' part of y is rounded before it shrinks, and so are their directions."""
        largest_effect = float(np.linalg.norm(self.loadings[0]))
        return self.own.root_error + 3 * self._precision * self.own.gain * largest_effect

    def whitening_errors(self, white: Array) -> Any:
        unshrunk = self._scaled(white.T, self.stretch).T
        in_shrinking = 2 * self._precision * column_norms(unshrunk)
        return self.own.whitening_errors(unshrunk) + in_shrinking

    @property
    def _precision(self) -> float:
        return summing_error(len(self.std), len(self.stretch))

    def _scaled(self, white: Array, factors: Array) -> Array:
        """`white` with its part along each direction multiplied by that factor."""
        return white + (white @ self.directions.T * (factors - 1)) @ self.directions
