"""One set of weights for both ends, which needs a smaller critical value where C limits the bias both ways.

With a bias anywhere in a range, it cannot be at its worst for both ends at once. See "The bias-aware critical
value" in docs/guarantees.md.
"""

from functools import partial

import numpy as np

from .._engines.floors import Floors, affine_floors
from .._engines.margins import Query
from .._engines.search import Ball, Search
from .._model.arrays import EPSILON, Array, Mask
from .._model.linear_model import LinearModel
from .affine import AffineDesign
from .designing import Plan, design_of, plan_on_all
from .noiseless import noiseless_data
from .remembering import remembered

# The best design radius is the one-sided quantile if the bias is large, and grows as the bias shrinks.
FURTHER_RADII = np.array([0.15, 0.4, 0.9, 2.0, 5.0, 12.0])
LARGE_BIAS = 1.3  # half its range, in standard errors
MIXTURES = 17
LEAST_RADIUS = 0.1


def bias_aware_plan(search: Search, model: LinearModel, state: Array, alpha: float) -> Plan:
    """For each functional, the design at `state` or the symmetric one: whichever is shorter there."""
    key = (bias_aware_plan, state.tobytes(), alpha, search.choice)
    return remembered(model, key, partial(_shorter_plan, search, model, state, alpha))


def _shorter_plan(search: Search, model: LinearModel, state: Array, alpha: float) -> Plan:
    plan = plan_on_all(search, model, state, alpha)
    middle = search.prepared.middle(state)
    if middle is None:
        return plan
    symmetric = _symmetric_plan(search, model, middle, alpha)
    shorter = _lengths(search, model, symmetric, state) < _lengths(search, model, plan, state)
    return _merged(shorter, symmetric, plan) if shorter.any() else plan


def _symmetric_plan(search: Search, model: LinearModel, middle: Array, alpha: float) -> Plan:
    """A design whose two sides have opposite weights. Where that fails, its bias is NaN."""
    w = _proposed_weights(search, model, middle, alpha)
    ends = search.ends_of_weights(np.vstack([w, -w]))
    weights, floors = affine_floors(search.prepared, ends, np.zeros(1, np.intp), None)
    design = design_of(model, alpha, weights[0], floors.values[0])

    lower, upper = design.weights
    opposite = np.linalg.norm(lower + upper, axis=-1) <= 4 * EPSILON * design.std[0]
    std = design.std[[0, 0]]
    bias = np.where(opposite, design.bias, np.nan)
    z = model.noise.bias_aware_quantile(alpha, _in_standard_errors(bias.mean(axis=0), std[0]))
    return Plan(AffineDesign(np.array([lower, -lower]), std, bias, z, design.offset), floors, ends)


def _proposed_weights(search: Search, model: LinearModel, middle: Array, alpha: float) -> Array:
    """(k, m): on the program's data, from the design radius that promises the shortest interval."""
    first = np.array([max(model.noise.quantile(min(2 * alpha, 1.0)), LEAST_RADIUS)])
    candidates = _candidates(search, model, middle, first)
    w, bias, std = candidates
    if (_in_standard_errors(bias, std) < LARGE_BIAS).any():
        further = _candidates(search, model, middle, first + FURTHER_RADII)
        w, bias, std = (
            _with_mixtures(np.concatenate(pair)) for pair in zip(candidates, further, strict=True)
        )
    half_lengths = bias + std * model.noise.bias_aware_quantile(alpha, _in_standard_errors(bias, std))
    best = np.nan_to_num(half_lengths, nan=np.inf).argmin(axis=0)
    return w[best, np.arange(len(best))]


def _candidates(search: Search, model: LinearModel, middle: Array, radii: Array) -> tuple[Array, ...]:
    """The weights, about half the range of their bias, and their standard error, on axes (radii, k)."""
    k = len(model.H)
    ends = search.ends(noiseless_data(model, middle, len(radii)), Ball(radii**2), keep=True)
    weights, floors = affine_floors(search.prepared, ends, np.arange(len(radii)), None)
    norms = np.linalg.norm(weights, axis=-1)
    std = (norms[:, :k] + norms[:, k:]) / 2
    usable = np.isfinite(floors.values)
    w = np.where(usable[..., None], ends.found.w.swapaxes(0, 1), 0.0)
    bias = np.where(usable[:, :k] & usable[:, k:], ends.lengths() / 2 - radii[:, None] * std, np.nan)
    return (w[:, :k] - w[:, k:]) / 2, bias, std


def _with_mixtures(values: Array) -> Array:
    """With steps between neighbours on the first axis. At a corner of C, the best weights are mixtures."""
    shares = np.sin(np.linspace(0.0, np.pi / 2, MIXTURES)) ** 2  # close together near both ends
    steps = np.multiply.outer(1 - shares, values[:-1]) + np.multiply.outer(shares, values[1:])
    return steps.reshape(len(shares) * (len(values) - 1), *values.shape[1:])


def _in_standard_errors(bias: Array, std: Array) -> Array:
    """Zero where that is unknown, which gives the two-sided quantile."""
    return np.divide(bias, std, out=np.zeros(std.shape), where=(bias > 0) & (std > 0))


def _lengths(search: Search, model: LinearModel, plan: Plan, state: Array) -> Array:
    """(k,): the expected length at `state`, with rounding charged where one margin serves all ends."""
    data = noiseless_data(model, state).coordinates
    margins, _ = search.prepared.margins.shared(Query(data, np.max(plan.design.z), None))
    floors = plan.floors(plan.design, data).charged(np.nan_to_num(margins[:, None], posinf=0.0))
    return -floors.reshape(2, -1).sum(axis=0)


def _merged(chosen: Mask, first: Plan, second: Plan) -> Plan:
    """`first` for the chosen functionals, and `second` for the others."""
    one, other = first.design, second.design
    design = AffineDesign(
        np.where(chosen[:, None], one.weights, other.weights),
        np.where(chosen, one.std, other.std),
        np.where(chosen, one.bias, other.bias),
        np.where(chosen, one.z, other.z),
        one.offset,
    )
    costs = np.tile(chosen, 2)
    at_zero = Floors(*(np.where(costs, a, b) for a, b in zip(first.at_zero, second.at_zero, strict=True)))
    return Plan(design, at_zero, second.ends)
