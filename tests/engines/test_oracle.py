"""The package against the exact oracle, and the oracle against what it did not compute."""

import math
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from hard_problems import HardProblem, draw
from oracle import ExactProblem, dot, matrix, rational
from verdicts import exact_intervals, exact_problem, judge, verdict

import strictbounds as sb


@pytest.mark.parametrize("first", range(0, 600, 200))
def test_no_interval_breaks_its_promise(first):
    verdicts = [(seed, found) for seed in range(first, first + 200) for found in judge(draw(seed))]
    assert len(verdicts) > 1_000
    assert [(seed, found) for seed, found in verdicts if found.shortfall or found.status == "refused"] == []
    assert [seed for seed, found in verdicts if found.short_of_version_2] == []
    assert np.mean([found.status == "failed" for _, found in verdicts]) < 0.05
    assert np.mean([found.needlessly_unbounded for _, found in verdicts]) < 0.15


def solved(problem):
    return exact_problem(problem, sb.LinearModel(**problem.arguments))


def test_the_oracles_states_and_rays_are_exact_witnesses():
    rays = 0
    for problem in map(draw, range(600)):
        exact, h = solved(problem), matrix(problem.arguments["h"])
        if exact.member is None:
            continue
        [extreme] = exact.extremes(h, [exact.s2 + 4])
        assert exact.allows(extreme.state)
        assert exact.misfit(extreme.state) <= exact.s2 + 4
        assert exact.s2 <= exact.misfit(exact.member)
        if extreme.ray is not None:
            rays += 1
            assert not any((exact.K * extreme.ray).entries())
            assert all(approach <= 0 for approach in (exact.A * extreme.ray).entries())
            assert dot(h, extreme.ray) < 0
    assert rays > 10


@pytest.mark.parametrize("seed", range(40))
def test_the_oracle_agrees_with_cvxpy_on_degenerate_problems_of_whole_numbers(seed):
    rng = np.random.default_rng(seed)
    n, rows = rng.integers(1, 7, 2)
    K, A = (rng.integers(-2, 3, (count, 4)) for count in (n, rows))
    b = A @ rng.integers(-1, 2, 4) + rng.integers(0, 2, rows)
    h = rng.integers(-2, 3, 4)
    y = rng.integers(-5, 6, n)
    exact = ExactProblem(matrix(K), matrix(y), matrix(np.eye(n)), matrix(A), matrix(b), matrix(np.zeros(4)))
    [extreme] = exact.extremes(matrix(h), [exact.s2 + 4])
    x = cp.Variable(4)
    s2 = cp.Problem(cp.Minimize(cp.sum_squares(y - K @ x)), [A @ x <= b]).solve(cp.CLARABEL)
    ball = cp.norm(y - K @ x) <= np.sqrt(s2 + 4)
    least = cp.Problem(cp.Minimize(h @ x), [A @ x <= b, ball]).solve(cp.CLARABEL)
    assert [float(exact.s2), float(extreme.value)] == pytest.approx([s2, least], rel=1e-5, abs=1e-5)


def test_the_oracle_finds_that_constraints_a_rounding_apart_are_contradictory():
    A, b = matrix([[1.0], [-1.0]]), matrix([1.0, -np.nextafter(1.0, 2.0)])
    one = matrix([1.0])
    assert ExactProblem(one, one, one, A, b, one).member is None


def test_the_judge_catches_a_quadratic_whose_far_origin_was_lost():
    """Lagrange's weights for t = 5 from t = 0, 1, 2 are (6, −15, 10), whose norm is 19."""
    arguments = {"K": np.vander(1e7 + np.arange(3)), "h": np.vander([1e7 + 5], 3)[0], "noise_std": 1.0}
    problem = HardProblem(arguments, np.array([0.0, 1, 4]), np.zeros(3), np.zeros(3))
    intervals = exact_intervals(problem, solved(problem))
    reach = 19 * 1.959963984540054
    assert [float(end) for end in intervals["within z"]] == pytest.approx([25 - reach, 25 + reach], rel=1e-11)

    def judged(lower, upper, status):
        result = SimpleNamespace(lower=lower, upper=upper, status=status)
        return verdict("interval", result, intervals, rational(25), 0.0)

    assert judged(4.0, 15.3, "ok").shortfall > 0.5
    assert judged(25 - reach, 25 + reach - 1e-9, "ok").shortfall > 0
    assert judged(25 - reach, 25 + reach, "ok").shortfall == 0
    assert judged(-math.inf, 15.3, "unbounded").shortfall > 0.5
    assert judged(-math.inf, math.inf, "unbounded").needlessly_unbounded
    assert judged(math.nan, math.nan, "empty").shortfall > 0
    assert judged(math.nan, math.nan, "failed").shortfall == 0
