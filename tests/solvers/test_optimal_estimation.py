"""Optimal estimation against the textbook formulas, a real sounding, and the 2019 talk's table."""

import numpy as np
import pytest
from degenerate import seeds
from hypothesis import given

import strictbounds as sb


@given(seeds)
def test_textbook_formulas(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 8, 2)
    K, H, mean, x, y = (rng.normal(size=shape) for shape in ((n, p), (2, p), p, (3, p), n))
    noise, prior = (root @ root.T for root in (rng.normal(size=(n, 3 * n)), rng.normal(size=(p, 3 * p))))
    oe = sb.OptimalEstimation(sb.LinearModel(K, H, noise_cov=noise, offset=2.0), mean, prior)
    gain = prior @ K.T @ np.linalg.inv(K @ prior @ K.T + noise)
    posterior = prior - gain @ K @ prior
    pairs = [
        (oe.gain, gain),
        (oe.averaging_kernel, gain @ K),
        (oe.degrees_of_freedom, np.trace(gain @ K)),
        (oe.posterior_cov, posterior),
        (oe.posterior_std**2, np.diag(H @ posterior @ H.T)),
        (oe.standard_error**2, np.diag(H @ gain @ noise @ gain.T @ H.T)),
        (oe.solve(y).estimate, H @ (mean + gain @ (y - 2 - K @ mean))),
        (oe.bias(x), (x - mean) @ (gain @ K - np.eye(p)).T @ H.T),
        (oe.bias_contributions(x).sum(axis=-1), oe.bias(x)),
    ]
    for actual, wanted in pairs:
        np.testing.assert_allclose(actual, wanted, rtol=1e-7, atol=1e-9)


def test_analytic_coverage_is_the_simulated_one():
    model = sb.LinearModel([[1.0, 0.9], [0.2, 0.1]], [1, 0], noise_var=0.1)
    oe, x = sb.OptimalEstimation(model, [0, 0], np.eye(2)), np.array([1.3, -1.6])
    simulated = oe.solve(model.simulate(x, 100_000, rng=0)).covers(1.3).mean()
    assert simulated < 0.8
    assert oe.coverage(x) == pytest.approx(simulated, abs=0.005)


def test_the_error_budget_adds_up():
    model = sb.LinearModel(np.random.default_rng(0).normal(size=(5, 4)), [1, 1, 0, 0], noise_var=1)
    budget = sb.OptimalEstimation(model, np.zeros(4), np.diag([1, 2, 3, 4])).error_budget()
    assert min(budget.smoothing, budget.interference) > 0
    assert np.linalg.norm([budget.noise, budget.smoothing, budget.interference]) == pytest.approx(
        budget.total
    )


def test_the_talks_table():
    biases = [1.417, 1.370, 1.303, 1.235, 1.164, 1.079, 0.978, 0.842, 0.659, 0.0]
    coverages = [0.789, 0.809, 0.834, 0.857, 0.880, 0.903, 0.926, 0.950, 0.972, 0.995]
    assert sb.OptimalEstimation.coverage_at(biases, 0.6841, 1.0035) == pytest.approx(coverages, abs=0.001)


def test_a_real_sounding(reference, expected):
    problem, known = sb.load(reference / "oco2_ocean.npz"), expected("oco2_ocean")
    oe = sb.OptimalEstimation(problem.model, problem.prior_mean, problem.prior_cov)
    assert oe.estimate(known["y"]) == pytest.approx(known["oe_estimate"], abs=1e-6)
    assert oe.posterior_std == pytest.approx(known["oe_posterior_std"], abs=1e-7)
    assert oe.standard_error == pytest.approx(known["oe_standard_error"], abs=1e-7)
    assert oe.bias(known["truth"]) == pytest.approx(known["oe_bias"], abs=1e-6)
    result = oe.solve(problem.y)
    assert result.estimate == pytest.approx(396.488, abs=5e-4)
    assert result.guarantee == "bayesian"
    assert result.rejected
