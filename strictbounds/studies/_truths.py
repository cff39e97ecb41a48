"""True states to study, all inside the constraints."""

from typing import Any

import numpy as np

from .._engines.search import search_for
from .._model.arrays import Array, as_count, as_positive, as_vector
from .._model.covariance import Covariance
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._solvers.noiseless import within_constraints
from .._support.errors import InputError
from .._support.limits import MAX_STATES, check_size
from .._support.sampling import seed_from

NEEDS = {"file": ("truth",), "prior": ("prior_mean", "prior_cov"), "mean": ("prior_mean",), "fit": ("y",)}


def gaussian_truths(model: LinearModel, mean: Any, cov: Any, count: int, rng: Any = 0) -> Array:
    """(count, p) independent draws from N(`mean`, `cov`).

    A draw outside the constraints is clipped to the bounds. If it still breaks a row of A or A_eq, it goes to
    the nearest allowed state, with distances in standard deviations of each element.
    """
    check_size("the sample of truths", (as_count(count, "count"), model.p))
    return _coloured(
        model, mean, cov, np.random.default_rng(seed_from(rng)).standard_normal((count, model.p))
    )


def correlated_truths(
    model: LinearModel,
    mean: Any,
    cov: Any,
    shape: tuple[int, int] = (8, 8),
    correlation_length: float = 3.0,
    rng: Any = 0,
) -> Array:
    """One random field of states, of shape ``shape + (p,)``.

    Each state is as from `gaussian_truths`. Two that lie d apart have correlation exp(−d² / 2L²), where d and
    L = `correlation_length` are in grid steps.
    """
    if np.shape(shape) != (2,) or max(as_count(side, "each side of shape") for side in shape) > MAX_STATES:
        raise InputError(f"shape must be (rows, columns), each at most {MAX_STATES:,}; got {shape!r}")
    check_size("the grid of truths", (*shape, model.p))
    length = as_positive(correlation_length, "correlation_length")
    # This correlation is a product of one for each axis, so no matrix over all the soundings is needed.
    white = np.random.default_rng(seed_from(rng)).standard_normal((model.p, *shape))
    field = _correlation_root(shape[0], length) @ white @ _correlation_root(shape[1], length)
    return _coloured(model, mean, cov, field.reshape(model.p, -1).T).reshape(*shape, model.p)


def plausible_truths(
    problem: Problem, count: int = 10, rng: Any = 0, source: str | None = None
) -> tuple[Array, str]:
    """States (rows, p) at which to study a problem, and a phrase that says where they came from.

    `source` is by default the first of these that the problem allows: "file", its own `truth`; "prior",
    `count` draws from its prior; "mean", its prior mean; "fit", the state that best fits its (first) y.
    """
    model, count = problem.model, as_count(count, "count")
    usable = [name for name, needs in NEEDS.items() if all(getattr(problem, n) is not None for n in needs)]
    if source is not None and source not in NEEDS:
        raise InputError(f"source must be one of {list(NEEDS)}, got {source!r}")
    if source is not None and source not in usable:
        raise InputError(f"taking truths from {source!r} needs {' and '.join(NEEDS[source])} in the problem")
    if not usable:
        raise InputError("a study needs true states: give the problem a truth, a prior_mean or a y")
    match source or usable[0]:
        case "file":
            return np.atleast_2d(model.as_states(problem.truth, "truth")), "the problem's own"
        case "prior":
            states = gaussian_truths(model, problem.prior_mean, problem.prior_cov, count, rng)
            return states, "drawn from the prior, and kept within the constraints"
        case "mean":
            mean = as_vector(problem.prior_mean, "prior_mean", model.p, model.names)
            return _tidied(model, within_constraints(model, mean)[None]), "the prior mean"
        case _:
            y = model.as_data(np.atleast_2d(model.as_data(problem.y))[0])
            return _best_fits(model, y), "the best fit to y, which is rougher than a real state"


def _coloured(model: LinearModel, mean: Any, cov: Any, white: Array) -> Array:
    C = model.constraints
    spread = Covariance.from_matrix(cov, "cov", model.p, model.names)
    drawn = as_vector(mean, "mean", model.p, model.names) + spread.colour(white)
    states = C.clip(drawn)
    if (outside := ~C.contains(states)).any():
        direct = LinearModel(np.eye(model.p), model.h, noise_std=spread.std, constraints=C)
        states[outside] = _best_fits(direct, drawn[outside])
    return states


def _best_fits(model: LinearModel, y: Array) -> Array:
    return _tidied(model, search_for(model).best_fit(model.compression.reduce(y)))


def _tidied(model: LinearModel, states: Array) -> Array:
    """An optimiser's zeros are rounding errors, which a constraint between two of them would reject."""
    size = np.abs(states) * search_for(model).prepared.scale
    negligible = size < 1e-11 * size.max(axis=1, keepdims=True)
    return model.constraints.clip(np.where(negligible, 0.0, states))


def _correlation_root(size: int, length: float) -> Array:
    """The symmetric square root; so smooth a field has no Cholesky factor in floating point."""
    steps = np.arange(size) / length
    values, vectors = np.linalg.eigh(np.exp(-((steps - steps[:, None]) ** 2) / 2))
    return (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
