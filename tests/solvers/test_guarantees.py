"""The guaranteed solvers cover, version 2 does not, and the conditional interval is its test."""

import cvxpy as cp
import numpy as np
import pytest
from covering import assert_covers
from degenerate import random_case, seeds
from hypothesis import given
from scipy import linalg, stats
from scipy.optimize import linprog

import strictbounds as sb
from strictbounds._engines.search import search_for

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
LEVELS = pytest.mark.parametrize("alpha", [0.32, 0.05])


def counterexample(p):
    h = np.append(np.ones(p - 1), -1.0)
    return sb.LinearModel(np.eye(p), h, noise_var=1, constraints=sb.Constraints(lower=0)), np.eye(p)[-1]


@pytest.mark.parametrize(("p", "coverage"), [(3, 0.945), (6, 0.838), (12, 0.539), (24, 0.114)])
def test_version_2_fails_on_the_counterexample(p, coverage):
    model, x = counterexample(p)
    result = sb.OneAtATime(model).solve(model.simulate(x, 40_000, rng=p))
    assert result.guarantee == "empirical"
    assert result.covers(-1.0).mean() == pytest.approx(coverage, abs=0.012)


@LEVELS
@pytest.mark.parametrize("p", range(3, 25))
def test_the_default_covers_on_the_counterexample(p, alpha):
    model, x = counterexample(p)
    y = model.simulate(x, 5000, rng=p)
    for reference in (None, x, 9 * np.ones(p), -np.ones(p)):
        result = sb.interval(model, y, alpha, reference)
        assert result.guarantee == "finite-sample"
        assert_covers(result, -1.0, alpha)


@LEVELS
def test_the_default_covers_on_the_adversarial_spectrum(reference, expected, alpha):
    problem, theta = (
        sb.load(reference / "unfolding_80_adversarial.npz"),
        expected("unfolding_80_adversarial")["theta"],
    )
    for guess in (None, problem.prior_mean, 10 * problem.prior_mean[::-1]):
        assert_covers(sb.interval(problem.model, problem.y, alpha, guess), theta, alpha)
    assert sb.OneAtATime(problem.model, 0.32).solve(problem.y).covers(theta).mean() < 0.64


@LEVELS
def test_guaranteed_solvers_cover_on_degenerate_problems(alpha):
    for seed in range(400):
        case = random_case(seed)
        model, theta = case.model, case.model.h @ case.truth
        y = model.simulate(case.truth, 1000, case.rng)
        for reference in (None, case.truth, case.rng.normal(0, 10, model.p)):
            result = sb.interval(model, y, alpha, reference)
            assert (result.lower <= result.upper).all()
            assert_covers(result, theta, alpha)
        assert_covers(sb.Simultaneous(model, alpha, reduced=bool(seed % 2)).solve(y), theta, alpha)


class DirectTest:
    """The conditional chi-square test of one value μ, from its definition: no path, no preparation."""

    def __init__(self, model, y, alpha):
        self.model, self.alpha, self.range = model, alpha, linalg.orth(model.K)
        self.A, self.b = model.constraints.inequalities()
        self.x, self.mu = cp.Variable(model.p), cp.Parameter()
        distance = cp.sum_squares(self.range.T @ (y - model.K @ self.x))
        self.problem = cp.Problem(
            cp.Minimize(distance), [self.A @ self.x <= self.b, model.h @ self.x == self.mu]
        )

    def accepts(self, mu):
        self.mu.value = mu
        statistic = self.problem.solve(
            solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12
        )
        if np.isinf(statistic):
            return False
        active = self.b - self.A @ self.x.value < self.problem.constraints[0].dual_value
        along_face = linalg.null_space(np.vstack([self.A[active], self.model.h]))
        codimension = self.range.shape[1] - linalg.orth(self.model.K @ along_face).shape[1]
        return statistic <= (stats.chi2.isf(self.alpha, codimension) if codimension else 1e-8)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_conditional_is_the_hull_of_its_test_and_version_2(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 10, 2)
    constraints = [
        sb.Constraints(lower=0),
        sb.Constraints(
            lower=np.append(np.zeros(p - 1), -np.inf), upper=np.append(np.full(p - 1, 3.0), np.inf)
        ),
        sb.Constraints(lower=0, A=rng.normal(size=(4, p)), b=rng.random(4)),
    ][seed % 3]
    model = sb.LinearModel(rng.random((n, p)), rng.normal(size=p), noise_var=1, constraints=constraints)
    y, alpha = model.simulate(np.zeros(p), rng=rng), (0.05, 0.32)[seed % 2]
    test = DirectTest(model, y, alpha)
    ours, inner = sb.Conditional(model, alpha).solve(y), sb.OneAtATime(model, alpha).solve(y)
    widest = sb.Simultaneous(model, alpha, reduced=True).solve(y)
    nudge = 1e-4 * ours.length
    for end, outward, inner_end, far in (
        (ours.lower, -1, inner.lower, widest.lower),
        (ours.upper, 1, inner.upper, widest.upper),
    ):
        assert outward * (end - inner_end) > -1e-9
        assert abs(end - inner_end) < 1e-9 or test.accepts(end - outward * nudge)
        assert not any(map(test.accepts, np.linspace(end, far, 25) + outward * nudge))


@pytest.mark.parametrize(
    ("name", "affine", "conditional"), [("oco2_ocean", 1.07, 1.8), ("unfolding_80_smooth", 1.13, 1.3)]
)
def test_the_price_of_the_proof(reference, expected, name, affine, conditional):
    problem = sb.load(reference / f"{name}.npz")
    y = problem.model.simulate(expected(name)["truth"], 2000, rng=0)
    version_2 = sb.OneAtATime(problem.model).solve(y).length.mean()
    assert sb.PriorOptimized(problem.model, problem.prior_mean).solve(y).length.mean() <= affine * version_2
    assert sb.Conditional(problem.model).solve(y).length.mean() <= conditional * version_2


def test_prior_optimized_ends_are_clipped_and_never_cross():
    model = sb.LinearModel(np.eye(2), [1, 1], noise_var=1, constraints=sb.Constraints(0, [5, 1]))
    result = sb.PriorOptimized(model, [2.5, 0.5]).solve(np.random.default_rng(0).normal(0, 20, (500, 2)))
    assert (result.lower <= result.upper).all()
    assert (result.lower.min(), result.upper.max()) == pytest.approx((0, 6))


@given(seeds)
def test_prior_optimized_clips_to_the_range_of_a_linear_program(seed):
    model = random_case(seed).model
    A, b = model.constraints.inequalities()
    least = [linprog(h, A, b, bounds=(None, None), options={"presolve": False}) for h in (model.h, -model.h)]
    wanted = np.array([-np.inf if found.status == 3 else found.fun for found in least])
    assert search_for(model).ranges().values[:, 0] == pytest.approx(wanted, abs=1e-7)


def test_a_reference_of_the_wrong_size_is_refused():
    with pytest.raises(sb.InputError, match=r"reference must have shape \(3,\)"):
        sb.interval(counterexample(3)[0], np.zeros(3), reference=[1, 2])
