"""Iterated optimal estimation for a nonlinear forward model, by Levenberg-Marquardt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._model.arrays import Array, as_count, as_positive, as_rows, as_vector, require_finite
from .._model.covariance import Covariance
from .._model.forward import ForwardModel
from .._model.noise import GaussianNoise, as_noise
from .._support.errors import InputError
from .._support.table import Table, Tabular, format_number

FIRST_DAMPING, MAX_DAMPING = 10.0, 1e30  # in units of the prior's precision
STIFFNESS = 50.0  # how much more a correcting step is damped


@dataclass(frozen=True, eq=False, repr=False)
class Retrieval(Tabular):
    """One retrieval. If it did not converge, the numbers describe the best state that it reached.

    Attributes
    ----------
    state : (p,) array
    converged : bool
    iterations : int
        The steps tried, rejected ones included.
    estimate, std : float, or (k,) arrays
        h'x, and its posterior standard deviation under the linearisation at `state`.
    residual : (n,) array
        y less the forward model at `state`.
    misfit : float
        The mean square of the whitened residual, which is near 1 if the model is right.
    """

    state: Array
    converged: bool
    iterations: int
    estimate: Any
    std: Any
    residual: Array
    misfit: float

    def table(self) -> Table:
        """One row for each functional."""
        rows = [
            [format_number(a), format_number(b, 4)] for a, b in np.column_stack([self.estimate, self.std])
        ]
        verdict = "converged" if self.converged else "did not converge"
        title = f"The retrieval {verdict} in {self.iterations} iteration(s), with misfit {self.misfit:.3g}"
        return Table(title, ["estimate", "posterior std"], rows)


class IteratedRetrieval:
    """The posterior mode under a Gaussian prior. Call it with one spectrum to get a `Retrieval`.

    Parameters
    ----------
    forward_and_jacobian : callable, object with a method of this name, or LinearModel
        From a state (p,) to the spectrum (n,) and its derivatives (n, p). Where it raises a ValueError or an
        ArithmeticError, or is not finite, the step is rejected and a shorter one tried.
    h : (p,) or (k, p) array
    prior_mean : (p,) array
        Also the first guess.
    prior_cov : (p, p) array
    noise_std : float, (n,) array, or a function of the measured spectrum
    noise_cov : (n, n) array
        Give one of the two.
    max_iterations : int
    tolerance : float
        It has converged when the undamped step, squared in posterior standard deviations, is below
        ``tolerance * p``.
    """

    def __init__(
        self,
        forward_and_jacobian: Any,
        h: Any,
        prior_mean: Any,
        prior_cov: Any,
        *,
        noise_std: Any = None,
        noise_cov: Any = None,
        max_iterations: int = 30,
        tolerance: float = 0.01,
    ) -> None:
        p = np.size(prior_mean)
        self.forward_model = ForwardModel(forward_and_jacobian, "forward_and_jacobian")
        self.prior_mean = as_vector(prior_mean, "prior_mean", p)
        self.h = as_rows(h, "h", p).copy()
        self.prior = Covariance.from_matrix(prior_cov, "prior_cov", p)
        self.max_iterations = as_count(max_iterations, "max_iterations")
        self.tolerance = as_positive(tolerance, "tolerance")
        spectrum, jacobian = self.forward_model.spectrum_and_jacobian(self.prior_mean)
        self._first = tuple(
            require_finite(a.copy(), "the forward model at prior_mean") for a in (spectrum, jacobian)
        )
        self.noise = noise_function(noise_std, noise_cov, len(spectrum))

    @classmethod
    def for_instrument(cls, instrument: Any, **options: Any) -> "IteratedRetrieval":
        """The operational retrieval of a `datasets.OCO2Instrument`."""
        prior = instrument.prior_mean, instrument.prior_cov
        return cls(instrument, instrument.h, *prior, noise_std=instrument.noise_std, **options)

    def __call__(self, y: Any) -> Retrieval:
        """Retrieve one spectrum, (n,)."""
        data = as_vector(y, "y", len(self._first[0]))
        noise, damping, growth, iterations = self.noise(data), FIRST_DAMPING, 2.0, 0
        here = _Point(
            np.zeros(len(self.prior_mean)), data - self._first[0], self._first[1], noise, self.prior
        )
        if here.cost == np.inf:
            raise InputError(
                "y is so far from the forward model, in units of its noise, that the cost overflows"
            )
        while not (converged := here.step(0.0)[1] < self.tolerance * len(here.z)):
            if iterations == self.max_iterations:
                break
            iterations += 1
            step, promised = here.step(damping)
            there = self._point(here.z + step, data, noise)
            if there.cost < np.inf and here.cost - there.cost < promised / 2:
                # A straight step climbs the wall of a curved valley. A stiff second one returns to its floor.
                back = self._point(there.z + there.step(STIFFNESS * (damping + 1))[0], data, noise)
                there = back if back.cost < there.cost else there
            if (ratio := (here.cost - there.cost) / promised) > 0:  # Nielsen's rule for the damping
                here, damping, growth = there, damping * max(0.1, 1 - (2 * min(ratio, 1) - 1) ** 3), 2.0
            else:
                damping, growth = min(max(damping, 1.0) * growth, MAX_DAMPING), min(2 * growth, 1e3)
        state = self.prior_mean + self.prior.colour(here.z)
        std = np.linalg.norm(
            self.prior.whiten_weights(self.h) @ here.axes.T / np.hypot(1, here.singular), axis=-1
        )
        misfit = float(np.mean(here.white**2))
        return Retrieval(state, bool(converged), iterations, self.h @ state, std, here.residual, misfit)

    def _point(self, z: Array, data: Array, noise: Covariance) -> "_Point":
        state = self.prior_mean + self.prior.colour(z)
        try:
            spectrum, jacobian = self.forward_model.spectrum_and_jacobian(state)
        except (ValueError, ArithmeticError):
            spectrum = jacobian = np.array(np.nan)
        return _Point(z, data - spectrum, jacobian, noise, self.prior)


class _Point:
    """A state z in prior standard deviations, where the cost is ‖whitened residual‖² + ‖z‖²."""

    def __init__(
        self, z: Array, residual: Array, jacobian: Array, noise: Covariance, prior: Covariance
    ) -> None:
        self.z, self.residual = z, residual
        with np.errstate(over="ignore"):
            self.white = noise.whiten(residual)
            self.cost = float(self.white @ self.white + z @ z)
        if np.isfinite(self.cost) and np.isfinite(jacobian).all():
            self._linearise(noise.whiten(jacobian.T), prior)
        else:
            self.cost = np.inf

    def _linearise(self, slopes: Array, prior: Covariance) -> None:
        """Find the singular values and axes of the whitened Jacobian, which serve for any damping."""
        p = len(self.z)
        stacked = np.vstack([slopes, self.white]).T
        triangle = np.zeros((p, p + 1))
        reflected = lapack.dgeqrt(min(*stacked.shape, 32), stacked)[0][:p]
        triangle[: len(reflected)] = np.triu(reflected)
        left, self.singular, self.axes = np.linalg.svd(prior.whiten_weights(triangle[:, :p]))
        self._descent = self.singular * (triangle[:, p] @ left) - self.axes @ self.z

    def step(self, damping: float) -> tuple[Array, float]:
        """The step, and the fall in cost that the linearisation promises for it."""
        move = self._descent / (self.singular**2 + 1 + damping)
        return move @ self.axes, float(move @ (self._descent + damping * move))


@dataclass(frozen=True, eq=False)
class _Noise:
    source: Any

    def __call__(self, spectrum: Array) -> GaussianNoise:
        if not callable(self.source):
            return self.source
        return as_noise(len(spectrum), noise_std=self.source(spectrum), noise_cov=None)


def noise_function(noise_std: Any, noise_cov: Any, channels: int) -> Callable[[Array], GaussianNoise]:
    """From a spectrum to its noise, whether or not `noise_std` depends on the spectrum."""
    varies = callable(noise_std) and noise_cov is None
    return _Noise(noise_std if varies else as_noise(channels, noise_std=noise_std, noise_cov=noise_cov))
