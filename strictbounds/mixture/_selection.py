"""Fitting candidate mixtures with scikit-learn and choosing among them by BIC."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .._model.arrays import Array, as_count
from .._support.errors import InputError
from .._support.progress import polled_bar
from .._support.runner import one_blas_thread
from .._support.sharing import SharedSetting
from ._candidates import COLLAPSED, NOT_CONVERGED, USABLE, Candidate
from ._ties import Ties
from ._whitening import FLOOR

FAMILIES = ("full", "tied", "diag", "spherical")
MAX_COMPONENTS = 20
PATIENCE = 3  # the search ends after this many sizes in a row without a better BIC
STARTS = 3
ROUGH, FINE = 1e-3, 2e-5  # EM stops when the log-likelihood of a sample gains less than this
CONTENDER = 0.1  # a rough fit is refined if its BIC is within this much a sample of the best so far
ROUGH_ROWS = 2_000  # rough fits use this many, refined ones five times as many, and the winner all
DECISIVE = 10.0  # a difference in BIC that is not chance

Parameters = tuple[Array, Array, Array]  # weights, means and full covariances


def _ignoring_convergence() -> Any:
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)  # `converged_` is read


_QUIET_FITS = SharedSetting(_ignoring_convergence)


@dataclass(frozen=True)
class MixtureSearch:
    """The candidates to try. With no `sizes`, the mixture grows until BIC stops improving."""

    sizes: Sequence[int] | None
    families: Sequence[str]
    max_iterations: int

    @classmethod
    def checked(cls, components: Any, families: Any, max_iterations: Any) -> "MixtureSearch":
        """From the arguments of ``fit``."""
        families = [families] if isinstance(families, str) else list(families)
        if not families or not set(families) <= set(FAMILIES):
            raise InputError(f"families must be some of {FAMILIES}, got {families}")
        sizes = None
        if components is not None:
            listed = list(components) if isinstance(components, Iterable) else [components]
            sizes = sorted({as_count(size, "components") for size in listed or [listed]})
        return cls(sizes, families, as_count(max_iterations, "max_iterations"))

    def run(
        self, white: Array, log_volume: float, independent: int, ties: Ties | None, rng: Any
    ) -> tuple[Parameters, tuple[Candidate, ...]]:
        """The best weights, means and covariances for whitened samples, and every candidate tried.

        `log_volume` is the log-determinant of the map back to the user's units, in which BIC is reported.
        """
        from threadpoolctl import threadpool_limits

        generator = np.random.default_rng(rng)
        shuffled, seed = generator.permutation(white), int(generator.integers(2**31))
        latest: dict[tuple[int, str], tuple[Candidate, Parameters]] = {}
        bar = polled_bar(lambda: len(latest), "fitting", "candidates", None)
        # The arrays are thin, so threads only get in each other's way.
        with _QUIET_FITS, one_blas_thread(), threadpool_limits(1, "openmp"), bar:
            for candidate, parameters in self._grow(shuffled, log_volume, independent, ties, seed):
                latest[candidate.components, candidate.family] = candidate, parameters
        tried = list(latest.values())
        if not (usable := [pair for pair in tried if pair[0].outcome == USABLE]):
            outcomes = " or ".join(sorted({candidate.outcome for candidate, _ in tried}))
            cause = f"every candidate ended as {outcomes}" if tried else "there are too few samples for them"
            raise InputError(
                f"no mixture of the sizes asked for could be fitted: {cause}. "
                "Use fewer components, more samples, or a larger max_iterations"
            )
        best, parameters = min(usable, key=lambda pair: pair[0].bic)
        if any(c.outcome == NOT_CONVERGED and c.bic < best.bic - DECISIVE for c, _ in tried):
            raise InputError(
                f"the best mixture did not converge in {self.max_iterations} iterations; raise max_iterations"
            )
        return parameters, tuple(candidate for candidate, _ in tried)

    def _grow(
        self, white: Array, log_volume: float, independent: int, ties: Ties | None, seed: int
    ) -> Iterator[tuple[Candidate, Parameters]]:
        from sklearn.mixture import GaussianMixture

        def judged(fitted: Any) -> tuple[Candidate, Parameters]:
            size = fitted.n_components
            parameters, widened = _repaired(fitted, independent, ties)
            # Rows of one group repeat each other, so the likelihood counts as that of `independent` rows.
            deviance = -2 * independent * (_log_likelihood(parameters, white, ties) - log_volume)
            bic = float(deviance + _parameter_count(fitted) * math.log(independent))
            outcome = COLLAPSED if widened == size else USABLE if fitted.converged_ else NOT_CONVERGED
            return Candidate(size, fitted.covariance_type, bic, outcome, widened), parameters

        settings = {"tol": ROUGH, "reg_covar": FLOOR, "max_iter": self.max_iterations, "warm_start": True}
        best, leader, width = Candidate(0, "", math.inf, COLLAPSED), None, white.shape[1]
        for size in self.sizes or range(1, MAX_COMPONENTS + 1):
            if size * (width + 1) > independent or (not self.sizes and size > best.components + PATIENCE):
                break
            few = max(ROUGH_ROWS, 20 * size * width)
            for family in self.families[: 1 if size == 1 else None]:  # one Gaussian is the same in all
                fitted = GaussianMixture(
                    size, covariance_type=family, n_init=STARTS, random_state=seed, **settings
                )
                candidate, parameters = judged(fitted.fit(white[:few]))
                if family == best.family or candidate.bic < best.bic + CONTENDER * independent:
                    candidate, parameters = judged(fitted.set_params(tol=FINE).fit(white[: 5 * few]))
                if candidate.outcome == USABLE and candidate.bic < best.bic:
                    best, leader = candidate, fitted
                yield candidate, parameters
        if leader is not None and len(white) > 5 * ROUGH_ROWS:
            yield judged(leader.fit(white))


def log_density(weights: Array, means: Array, covariances: Array, points: Array) -> Any:
    """The log-density of a mixture at (d,) or at each row of (rows, d)."""
    parts = []
    for weight, mean, root in zip(weights, means, np.linalg.cholesky(covariances), strict=True):
        z = solve_triangular(root, (points - mean).T, lower=True, check_finite=False)
        height = np.log(weight) - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
        parts.append(height - 0.5 * np.square(z).sum(axis=0))
    return np.logaddexp.reduce(parts)


def _log_likelihood(parameters: Parameters, white: Array, ties: Ties | None) -> float:
    """The mean over the samples. A tied value counts by the chance of its cell."""
    if ties is None:
        return log_density(*parameters, white).mean()
    weights, means, covariances = parameters
    axes = ties.predictor_axes

    def of_predictors(spread: Array) -> float:
        return log_density(weights, means @ axes, axes.T @ spread @ axes, white @ axes).mean()

    joint = log_density(weights, means, covariances + ties.truth_blur, white).mean()
    # Intervals condition on the predictors as they are, so the truth is scored without their blur.
    truth_given_predictors = joint - of_predictors(covariances)
    return truth_given_predictors + of_predictors(covariances + ties.predictor_blur)


def _repaired(fitted: Any, independent: int, ties: Ties | None) -> tuple[Parameters, int]:
    """The fit with full covariances, and how many of them were replaced by the mean of the others.

    A component on an outlier or two, or on one group's truth, has a huge likelihood and no meaning.
    One on a value that many independent rows repeat is sound: it is a point mass.
    """
    (size, width), family, weights = fitted.means_.shape, fitted.covariance_type, fitted.weights_
    if family in ("full", "tied"):
        covariances = np.broadcast_to(fitted.covariances_, (size, width, width)).copy()
    else:
        covariances = fitted.covariances_.reshape(size, -1, 1) * np.eye(width)
    needed = {"full": 2 * width + 2, "tied": 0}.get(family, 4)
    blurred = covariances if ties is None else covariances + ties.truth_blur + ties.predictor_blur
    thinnest = np.linalg.eigvalsh(blurred)[:, 0]
    sound = (thinnest > 10 * FLOOR) & (weights * independent >= needed - 1e-6)
    if sound.any():
        covariances[~sound] = np.average(covariances[sound], axis=0, weights=weights[sound])
    return (weights, fitted.means_, covariances), int(np.count_nonzero(~sound))


def _parameter_count(fitted: Any) -> int:
    """The axes of "diag", and the shape of "spherical", were estimated too: by the whitening."""
    size, width = fitted.means_.shape
    shared = width * (width + 1) // 2
    extra = {"full": shared, "tied": 0, "diag": width, "spherical": 1}[fitted.covariance_type]
    return size - 1 + size * width + shared + (size - 1) * extra
