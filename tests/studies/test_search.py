"""Grid studies and the worst-case search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, linprog

import strictbounds as sb
from strictbounds.studies import correlated_truths, grid_study, worst_case_search


def blurred(p=6, constraints=None):
    K = 0.5 ** np.abs(np.subtract.outer(range(p), range(p)))
    model = sb.LinearModel(K, np.cos(np.arange(p)), noise_std=1, constraints=constraints)
    return model, sb.OptimalEstimation(model, np.zeros(p), np.eye(p))


def test_a_field_has_the_stated_covariance_and_range():
    cov = np.array([[4e-12, 1.2e-3], [1.2e-3, 1e6]])
    field = correlated_truths(blurred(2)[0], [0, 5], cov, (300, 400), correlation_length=2)
    np.testing.assert_allclose(np.cov(field.reshape(-1, 2).T), cov, rtol=0.08)
    x = field[..., 0] / 2e-6
    lags = [np.mean(x[2:] * x[:-2]), np.mean(x[:, 2:] * x[:, :-2]), np.mean(x[2:, 2:] * x[:-2, :-2])]
    np.testing.assert_allclose(lags, np.exp([-0.5, -0.5, -1]), atol=0.05)


def test_a_field_keeps_to_the_constraints():
    model = blurred(4, sb.Constraints(lower=0) & sb.Constraints.decreasing())[0]
    field = correlated_truths(model, [1, 0, 1, 0], np.eye(4), (9, 9), 0.5)
    assert model.constraints.contains(field).all()
    free = correlated_truths(blurred(4)[0], [1, 0, 1, 0], np.eye(4), (9, 9), 0.5)
    nearest = [isotonic_regression(x, increasing=False).x.clip(0) for x in free.reshape(-1, 4)]
    np.testing.assert_allclose(field.reshape(-1, 4), nearest, atol=1e-7)


@pytest.mark.parametrize("source", ["file", "prior", "mean", "fit"])
def test_plausible_truths_obey_shape_constraints(source):
    problem = sb.datasets.unfolding("falling", shape="convex")
    states, description = sb.studies.plausible_truths(problem, 20, source=source)
    assert problem.model.constraints.contains(states).all()
    assert len(np.unique(states, axis=0)) == (20 if source == "prior" else 1), description
    with pytest.raises(sb.InputError, match="needs"):
        sb.studies.plausible_truths(sb.Problem(problem.model), source=source)


def test_maps_put_each_sounding_in_its_place():
    model, oe = blurred()
    truths = correlated_truths(model, np.zeros(6), 2 * np.eye(6), (5, 8), 1.0)
    grid = grid_study(model, {"oe": oe, "simulated": oe.solve, "exact": sb.OneAtATime(model)}, truths, 2000)
    exact = oe.coverage(truths.reshape(-1, 6)).reshape(5, 8)
    np.testing.assert_allclose(grid.coverage["oe"], exact)
    np.testing.assert_allclose(grid.coverage["simulated"], exact, atol=0.04)
    assert grid.bias["oe"][3, 6] == pytest.approx(oe.bias(truths[3, 6]))
    assert 0.1 < grid.share_below_nominal["oe"] == np.mean(exact < 0.95) < 0.9
    assert grid.share_clearly_below["exact"] <= 0.1 < grid.share_below_nominal["exact"]
    assert "5 × 8 soundings" in str(grid)


@pytest.mark.parametrize("shape", [None, sb.Constraints.decreasing()])
def test_the_search_finds_the_bayesian_intervals_known_worst_case(shape):
    model, oe = blurred(8, shape)
    box = model.replace(constraints=sb.Constraints(lower=-0.7, upper=1.2) & model.constraints).constraints
    corners = [
        linprog(sign * oe.bias_weights, *box.inequalities(), bounds=(None, None)).x for sign in (1, -1)
    ]
    found = worst_case_search(model, oe, (-0.7, 1.2))
    assert box.contains(found.state)
    assert oe.coverage(found.state) == pytest.approx(oe.coverage(corners).min(), abs=0.01)
    assert found.coverage == pytest.approx(oe.coverage(found.state), abs=0.015)


@pytest.mark.parametrize("upper", [3, 100])
def test_the_search_finds_version_2s_failure_unaided(upper):
    model = sb.datasets.counterexample(12).model
    found = worst_case_search(model, sb.OneAtATime(model), sb.Constraints(upper=upper), 4000, rounds=3)
    assert found.undercovers
    assert found.coverage == pytest.approx(0.539, abs=0.024)  # as at the known state, to 3 standard errors
    assert "below the nominal 0.95" in str(found)


def test_the_search_does_not_convict_a_guaranteed_method():
    model = sb.datasets.counterexample(4).model
    found = worst_case_search(model, sb.Conditional(model), (0, 5), rounds=2, candidates=30)
    assert not found.undercovers


def test_the_search_names_the_functional_that_fails():
    model = sb.LinearModel(np.eye(2), np.eye(2), noise_std=1, functional_names=["sound", "shrunk"])
    found = worst_case_search(model, lambda y: (y * [1, 0.5] - 2, y * [1, 0.5] + 2), (0, 4), rounds=2)
    assert (found.functional, found.state[1]) == (1, 4)
    assert found.coverage == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("region", "message"),
    [
        (sb.Constraints(upper={0: 1}), r"nothing limits x\[1\] from above"),
        (sb.Constraints(A=[[1, -1]], b=[1]), "must be bounded"),
        ((-2, -1), "no state of the region"),
        (3, "region must be"),
    ],
)
def test_an_unusable_region_is_explained(region, message):
    with pytest.raises(sb.InputError, match=message):
        worst_case_search(*blurred(2, sb.Constraints(lower=0)), region)


def test_a_simplex_is_a_region():
    model, oe = blurred(3, sb.Constraints(lower=0))
    found = worst_case_search(model, oe, sb.Constraints(A_eq=[[1, 1, 1]], b_eq=[4]), 100, rounds=2)
    assert found.state == pytest.approx(4 * np.eye(3)[np.abs(oe.bias_weights).argmax()], abs=0.05)


@given(st.integers(0, 10**6))
def test_pulled_states_are_inside_and_inside_states_stay(seed):
    rng = np.random.default_rng(seed)
    C = blurred(3, sb.Constraints(lower=-1, A=rng.normal(size=(4, 3)), b=rng.random(4)))[0].constraints
    states = rng.normal(size=(20, 3))
    pulled = C.pull_inside(np.zeros(3), states)
    assert C.contains(pulled).all()
    np.testing.assert_array_equal(pulled[C.contains(states)], states[C.contains(states)])
