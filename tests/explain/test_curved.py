"""Explaining a model whose constraints are curved."""

import numpy as np
import pytest
from scipy import stats

import strictbounds as sb

Z = stats.norm.isf(0.025)
STATE = [50.0, 0, 0, 0]
SETS = {
    "ellipsoid": lambda size: sb.Constraints.ellipsoid([0, 0], np.diag([1.0, 4]), size, elements=[1, 2]),
    "two-norm": lambda size: sb.Constraints.norm(np.eye(4)[1:3], size),
    "one-norm": lambda size: sb.Constraints.norm(np.eye(4)[1:3], size, order=1),
}


def model_with(kind, size=30.0, top=5.0):
    constraints = SETS[kind](size) & sb.Constraints(lower={3: -1}, upper={2: top, 3: 1})
    return sb.LinearModel([[1.0, 1, 2, 1]], [1, 0, 0, 0], noise_std=1, constraints=constraints)


def ends(model):
    result = sb.OneAtATime(model).solve([50.0])
    return np.array([-result.lower, result.upper])


@pytest.mark.parametrize("kind", SETS)
def test_multipliers_are_the_slopes_of_the_ends(kind):
    model = model_with(kind)
    holding = sb.holding_constraints(model, [50.0])
    growth = (ends(model_with(kind, size=30.003)) - ends(model)) / 1e-4
    assert [next(iter(end.values())) for end in (holding.lower, holding.upper)] == pytest.approx(
        growth, rel=2e-3
    )
    slope = (ends(model_with(kind, top=5.01)) - ends(model))[0] / 0.01
    assert holding.lower["x[2] <= 5"] == pytest.approx(slope, rel=0.01)
    assert holding.lower["x[3] <= 1"] == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("kind", SETS)
def test_the_end_states_are_allowed_and_every_table_prints(kind):
    model = model_with(kind)
    explanation = sb.explain(model, [50.0], reference=STATE, prior_cov=np.diag([1e4, 1, 1, 1]), target=24)
    states = np.array([explanation.extremes.lower, explanation.extremes.upper])
    assert states[:, 0] * [-1, 1] == pytest.approx(ends(model), abs=1e-5)
    assert (model.constraints.curved[0].size(states) < 1 + 1e-6).all()
    assert "x[2]" in explanation.extremes.absurd
    assert explanation.needed.length == pytest.approx(6 + 12 + 2 + 2 * Z, rel=1e-5)
    assert "as a factor" in str(explanation)
