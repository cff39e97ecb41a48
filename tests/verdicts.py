"""Each method's interval on a hard problem, judged against the oracle's exact extreme states."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from hard_problems import SIDE_GAMMA, exact_offset
from oracle import ExactProblem, dot, inequalities, matrix, rational
from scipy.special import chdtri

import strictbounds as sb
from strictbounds._solvers.centring import central_reference

QUANTILE_ERROR = 1e-12  # χ² quantiles are doubles too, so promises are judged this much inside them
VERSION_2_TOLERANCE = 1e-6  # of the length
RESOLUTION = 1e-13  # an exact length below this share of h'x is too near the doubles' spacing to compare with
AFFINE_SHARE = 0.9  # of the default's α


@dataclass(frozen=True)
class Verdict:
    """
    Attributes
    ----------
    status : str
        The result's, or "refused" if the model was.
    shortfall : float
        How far a promised state lies beyond an end, as a share of the promised length. Zero is right.
    needlessly_unbounded : bool
        An end is infinite, and the exact one is not.
    length_ratio : float
        The length over the exact one: version 1's for "simultaneous", else version 2's. NaN if there is none.
    short_of_version_2 : bool
        For "one-at-a-time", which promises no coverage: an end falls short of the exact one.
    """

    method: str
    status: str
    shortfall: float = 0.0
    needlessly_unbounded: bool = False
    length_ratio: float = math.nan
    short_of_version_2: bool = False


class WithoutReference(sb.Adaptive):
    """`SideInformation` hands its reference to any base that takes one."""

    def __init__(self, model, alpha, engine):
        super().__init__(model, None, alpha, engine)


def exact_covariance(arguments):
    n = len(arguments["K"])
    if "noise_cov" in arguments:
        return matrix(arguments["noise_cov"])
    if "noise_var" in arguments:
        return matrix(np.eye(n) * arguments["noise_var"])
    return matrix(np.eye(n) * arguments["noise_std"]) ** 2


def exact_problem(problem, model):
    """The user's own numbers, with C as `model.constraints` states it, cut by any side range."""
    C, arguments = model.constraints, problem.arguments
    lower, upper = C.lower.copy(), C.upper.copy()
    if problem.side:
        item, _, (low, high) = problem.side
        lower[item.target] = max(lower[item.target], low)
        upper[item.target] = min(upper[item.target], high)
    A, b = inequalities(lower, upper, C.A, C.b, C.A_eq, C.b_eq)
    y = matrix(problem.y) - exact_offset(arguments)
    return ExactProblem(matrix(arguments["K"]), y, exact_covariance(arguments), A, b, matrix(problem.truth))


def exact_intervals(problem, exact):
    """The range of h'x in each ball, or None where no state lies in it."""
    alpha = SIDE_GAMMA if problem.side else problem.alpha
    z2, chi2 = (rational(chdtri(dof, alpha) * (1 - QUANTILE_ERROR)) for dof in (1, len(problem.y)))
    balls = {"within z": z2, "version 1": chi2, "version 2": exact.s2 + z2}
    for name, level in (("within the default's z", alpha), ("within its one-sided z", 2 * alpha)):
        balls[name] = rational(chdtri(1, AFFINE_SHARE * level) * (1 - QUANTILE_ERROR))
    h = matrix(problem.arguments["h"])
    least, greatest = (exact.extremes(cost, list(balls.values())) for cost in (h, -h))
    return {
        name: low and (low.value, -high.value) for name, low, high in zip(balls, least, greatest, strict=True)
    }


def results(problem, model):
    """Each method's result, by name."""
    y, alpha, reference, engine = problem.y, problem.alpha, problem.reference, problem.engine
    bases = {
        "simultaneous": partial(sb.Simultaneous, engine=engine),
        "simultaneous, reduced": partial(sb.Simultaneous, engine=engine, reduced=True),
        "one-at-a-time": partial(sb.OneAtATime, engine=engine),
        "conditional": sb.Conditional,
        "prior-optimized": partial(sb.PriorOptimized, reference=reference, engine=engine),
        "adaptive": partial(WithoutReference, engine=engine),
        "adaptive, reference": partial(sb.Adaptive, reference=reference, engine=engine),
    }
    if problem.side:
        item, value, _ = problem.side
        with_side = partial(sb.SideInformation, model, [item], alpha, reference, gamma=SIDE_GAMMA)
        return {name: with_side(base=base).solve(y, [value]) for name, base in bases.items()}
    # A batch of one, since `PriorOptimized` takes another route for a batch than `interval` does.
    found = {name: base(model, alpha=alpha).solve(y[None]) for name, base in bases.items()}
    found["interval"] = sb.interval(model, y, alpha)
    found["interval, reference"] = sb.interval(model, y, alpha, reference)
    return found


def difference(high, low):
    """high − low, for doubles or rationals. Only the result is rounded, and equal infinities give zero."""
    if any(isinstance(end, float) and math.isinf(end) for end in (high, low)):
        return 0.0 if float(high) == float(low) else float(high) - float(low)
    high, low = (rational(end) if isinstance(end, float) else end for end in (high, low))
    return float(high - low)


def shortfall(ends, promised, centre):
    """See `Verdict`. Of a half-line, the length is taken from its end to `centre`, a value within it."""
    gap = max(difference(ends[0], promised[0]), difference(promised[1], ends[1]))
    if gap <= 0:
        return 0.0
    low, high = (centre if math.isinf(end) else end for end in promised)
    length = difference(high, low)
    return gap / length if length else math.inf


def promise(method, problem, model):
    """The ball whose states the method must hold. The default need not hold version 2's interval."""
    if method == "simultaneous":
        return "version 1"
    if not method.startswith(("adaptive", "interval")):
        return "within z"
    if problem.side:
        return "within the default's z"
    if not model.constraints.constrained_elements().any():
        return "within z"
    slides = "reference" not in method and central_reference(model, AFFINE_SHARE * problem.alpha) is None
    # At a fixed reference, the bias-aware critical value may fall to the one-sided quantile.
    return "within the default's z" if slides else "within its one-sided z"


def verdict(method, result, intervals, centre, resolution, ball="within z"):
    status = str(np.ravel(result.status)[0])
    ends = [float(np.ravel(end)[0]) for end in (result.lower, result.upper)]
    promised = intervals[ball]
    if math.isnan(ends[0]) or math.isnan(ends[1]):
        return Verdict(method, status, math.inf if promised and status != "failed" else 0.0)
    short = shortfall(ends, promised, centre) if promised else 0.0
    pairs = zip(ends, intervals["version 2"], strict=True)
    found = Verdict(method, status, short, any(math.isinf(end) and math.isfinite(own) for end, own in pairs))
    if method == "one-at-a-time" and shortfall(ends, intervals["version 2"], centre) > VERSION_2_TOLERANCE:
        found = replace(found, short_of_version_2=True)
    yardstick = intervals["version 1" if method == "simultaneous" else "version 2"]
    length = difference(yardstick[1], yardstick[0]) if yardstick else math.nan
    if status == "ok" and resolution < length < math.inf:
        return replace(found, length_ratio=(ends[1] - ends[0]) / length)
    return found


def judge(problem):
    """A `Verdict` for each method; none if rounding has left C without a state."""
    try:
        model = sb.LinearModel(**problem.arguments)
    except sb.InputError:
        return [Verdict("model", "refused")]
    exact = exact_problem(problem, model)
    if exact.member is None:
        return []
    intervals = exact_intervals(problem, exact)
    centre = dot(matrix(problem.arguments["h"]), exact.fit.state)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sb.ModelMisfitWarning)
        found = results(problem, model)
    resolution = RESOLUTION * abs(float(centre))
    return [
        verdict(name, result, intervals, centre, resolution, promise(name, problem, model))
        for name, result in found.items()
    ]
