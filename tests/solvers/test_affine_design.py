"""The design that users read is the one that gives the ends, and its bias bound is true."""

import dataclasses

import numpy as np
import pytest
from degenerate import random_case, seeds
from hypothesis import given
from scipy import stats
from scipy.optimize import linprog

import strictbounds as sb

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")


def test_the_ends_are_the_formula():
    rng = np.random.default_rng(0)
    K, root, offset = rng.random((6, 4)), rng.normal(size=(6, 6)), rng.normal(size=6)
    cov, x = root @ root.T + np.eye(6), np.array([300.0, 0, 200, 1])
    H = rng.random((3, 4))
    model = sb.LinearModel(K, H, noise_cov=cov, offset=offset, constraints=sb.Constraints(lower=0))
    solver, y = sb.PriorOptimized(model, x, alpha=0.1), model.simulate(x, 5, rng)
    design = solver.design
    std = np.sqrt(np.einsum("ski,ij,skj->sk", design.weights, cov, design.weights))
    floors = np.einsum("ski,di->sdk", design.weights, y - offset)
    floors -= (stats.norm.isf(0.05) * std + design.bias)[:, None]
    assert design.std == pytest.approx(std)
    for result in (solver.solve(y), solver.solve(y, check_fit=True)):
        assert result.lower == pytest.approx(floors[0])
        assert result.upper == pytest.approx(-floors[1])
    assert design.ends(y[0])[0] == pytest.approx(floors[0, 0])


@given(seeds)
def test_the_bias_bound_is_that_of_a_linear_program(seed):
    case = random_case(seed)
    model = case.model
    design = sb.PriorOptimized(model, case.truth).design
    A, b = model.constraints.inequalities()
    for sign, (w,), (bias,) in zip((1, -1), design.weights, design.bias, strict=True):
        if np.isfinite(bias):
            worst = linprog(sign * model.h - w @ model.K, A, b, bounds=(-1e3, 1e3))
            assert -worst.fun == pytest.approx(bias, abs=1e-5 * (1 + np.abs(w).sum()))


def test_a_design_cannot_be_changed():
    design = sb.PriorOptimized(sb.LinearModel([[1.0]], [1], noise_var=1), [0]).design
    with pytest.raises(dataclasses.FrozenInstanceError):
        design.z = 1.0
    with pytest.raises(ValueError, match="read-only"):
        design.bias[0] = 1.0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_missing_value_fails_its_draw_whatever_its_weight(bad, channel):
    y = np.ones((3, 2))
    y[1, channel] = bad
    result = sb.PriorOptimized(sb.LinearModel(np.eye(2), [1, 0], noise_var=1), [0, 0]).solve(y)
    assert result.status.tolist() == ["ok", "failed", "ok"]
    assert "missing" in result.reasons[1]
