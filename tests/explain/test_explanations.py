"""Rankings, holding constraints, sweeps and Pratt's bound."""

import numpy as np
import pytest
from degenerate import random_case, seeds
from hypothesis import example, given
from scipy import stats

import strictbounds as sb
from strictbounds._cli.main import main

Z = stats.norm.isf


@pytest.fixture
def model():
    """Only a + b + c is measured. The target is a, and b has more room than c."""
    constraints = sb.Constraints(lower=0, upper={"b": 10, "c": 1})
    return sb.LinearModel(
        [[1.0, 1, 1]], {"a": 1}, noise_var=1, constraints=constraints, names=["a", "b", "c"]
    )


def test_ranking(model):
    ranking = sb.rank_elements(model, [50, 5, 0.5])
    assert ranking.names == ("a", "b", "c")
    assert ranking.baseline == pytest.approx(11 + 2 * Z(0.025))
    assert ranking.lengths == pytest.approx([0, 1 + 2 * Z(0.025), 10 + 2 * Z(0.025)], abs=1e-9)


def test_holding_constraints(model):
    holding = sb.holding_constraints(model, [50.0])
    assert holding.lower == pytest.approx({"b <= 10": 1, "c <= 1": 1})
    assert holding.upper == pytest.approx({"b >= 0": 1, "c >= 0": 1})


def test_sweeps(model):
    x = [50, 5, 0.5]
    assert sb.sweep_range(model, x, "b", [0, 2, 9]).lengths == pytest.approx(
        np.array([1, 5, 11]) + 2 * Z(0.025)
    )
    spent = sb.sweep_budget(model, x, sb.Measurement("b", 0.5), [0.01])
    assert spent.lengths == pytest.approx([1 + 2 * Z(0.02) + Z(0.005)])
    solver = sb.SideInformation(model, [sb.Measurement("b", 0.5)], reference=x, base=sb.PriorOptimized)
    assert sb.sweep_measurement(model, x, "b", [0.5]).lengths == pytest.approx(
        [solver.solve([55.5], side=5).length]
    )


def test_pratt_bound_for_a_normal_mean():
    z = Z(0.05)
    one_side = z * stats.norm.cdf(z) + stats.norm.pdf(z)
    model = sb.LinearModel([[1.0]], [1], noise_var=1, constraints=sb.Constraints(lower=0))
    assert sb.pratt_bound(model, [100]) == pytest.approx(2 * one_side)
    assert sb.pratt_bound(model, [0]) == pytest.approx(one_side)
    with pytest.raises(sb.InputError, match="outside the constraints"):
        sb.pratt_bound(model, [-1])


@given(seeds)
@example(907927362)  # here and next, the best fit lies outside C by rounding
@example(540633677)
@example(3988330550)
@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
def test_any_problem_can_be_explained_and_the_bound_is_below_our_length(seed):
    case = random_case(seed)
    y = case.model.simulate(case.truth, rng=case.rng)
    explanation = sb.explain(case.model, y, reference=case.truth if seed % 2 else None)
    assert explanation.bound <= explanation.ranking.baseline * (1 + 1e-6) + 1e-9
    assert (explanation.ranking.lengths <= explanation.ranking.baseline * (1 + 1e-6) + 1e-9).all()
    assert "Pratt" in str(explanation)


def test_the_real_sounding(reference, expected, capsys):
    problem = sb.load(reference / "oco2_ocean.npz")
    assert sb.pratt_bound(problem.model, expected("oco2_ocean")["truth"]) == pytest.approx(11.0, abs=0.05)
    assert sb.rank_elements(problem.model, problem.prior_mean).names[:2] == ("h2o_scale", "surface_pressure")
    assert (
        main(["explain", str(reference / "oco2_ocean.npz"), "--sweep", "surface_pressure", "--values", "10"])
        == 0
    )
    printed = capsys.readouterr().out
    for wanted in ("reject the model", "Pratt", "h2o_scale", "co2_2 >= 0", "10.32"):
        assert wanted in printed
