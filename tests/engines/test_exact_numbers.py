"""An interval keeps its promise for the user's numbers taken as exact, or says that it has none."""

import pickle

import numpy as np
import pytest
from hard_problems import HardProblem
from verdicts import judge

import strictbounds as sb
from strictbounds._engines import variables


def far_quadratic():
    arguments = {"K": np.vander(1e7 + np.arange(3)), "h": np.vander([1e7 + 5], 3)[0], "noise_std": 1.0}
    return HardProblem(arguments, np.array([0.0, 1, 4]), np.array([1, -2e7, 1e14]), np.zeros(3))


def quintic_in_years():
    years = np.arange(2000.0, 2025)
    arguments = {"K": np.vander(years, 6), "h": np.vander([2030.0], 6)[0], "noise_std": 1.0}
    arguments["constraints"] = sb.Constraints(lower={0: 0})
    return HardProblem(arguments, 10 * ((years - 2012) / 12) ** 5, np.zeros(6), np.zeros(6))


def noiseless_decays():
    K = np.exp(-np.linspace(0.005, 3, 20)[:, None] / np.geomspace(1e-4, 10, 20))
    bins = np.arange(20)
    truth = np.exp(-0.5 * ((bins - 8) / 1.5) ** 2) + 0.5 * np.exp(-0.5 * ((bins - 14) / 1.5) ** 2)
    y = K @ truth
    arguments = {"K": K, "h": np.eye(20)[10], "noise_std": 1e-13 * y.max()}
    arguments["constraints"] = sb.Constraints(lower=0)
    return HardProblem(arguments, y, truth, np.ones(20))


def test_a_quadratic_far_from_its_origin():
    problem = far_quadratic()
    result = sb.interval(sb.LinearModel(**problem.arguments), problem.y)
    if result.status == "failed":
        assert "centre" in str(result).lower()
    else:
        assert [result.lower, result.upper] == pytest.approx([25 - 37.24, 25 + 37.24], abs=0.05)


@pytest.mark.parametrize("constraints", [None, sb.Constraints(lower={0: 0})], ids=["free", "bounded"])
def test_a_bound_on_the_leading_coefficient_does_not_lose_it(constraints):
    problem = quintic_in_years()
    result = sb.interval(sb.LinearModel(**problem.arguments | {"constraints": constraints}), problem.y)
    assert result.status == "ok"
    assert result.covers(10 * 1.5**5)


def test_extreme_signal_to_noise_covers_or_fails():
    problem = noiseless_decays()
    result = sb.interval(sb.LinearModel(**problem.arguments), problem.y, reference=problem.reference)
    assert result.status == "failed" or result.covers(problem.truth[10])


@pytest.mark.parametrize("build", [far_quadratic, quintic_in_years, noiseless_decays])
def test_every_method_holds_the_exact_extreme_states(build):
    verdicts = judge(build())
    assert len(verdicts) == 9
    assert [verdict for verdict in verdicts if verdict.shortfall] == []


def unix_trend(channels):
    """A quadratic in Unix time over one day, with its prediction for noon on the next."""
    start = 1.7e9
    t = start + np.round(np.linspace(0, 86_400, channels))
    K, h = np.vander(t, 3), np.vander([start + 129_600], 3)[0]
    centred = np.vander((t - start) / 86_400, 3)
    return K, h, centred, np.vander([1.5], 3)[0]


@pytest.mark.parametrize("channels", [25, 700])
def test_a_trend_in_unix_time_is_that_of_the_centred_axis_by_every_route(channels):
    K, h, centred, centred_h = unix_trend(channels)
    y = centred @ [30.0, -20, 400] + np.random.default_rng(0).standard_normal((5, channels))
    weights = centred_h @ np.linalg.pinv(centred)
    wanted = y @ weights + 1.959964 * np.linalg.norm(weights) * np.array([[-1], [1]])
    close = {"atol": 1e-3 * np.linalg.norm(weights)}  # t² is rounded, so the two differ a little

    model = sb.LinearModel(K, h, noise_std=1)
    for solver in (sb.Conditional(model), sb.PriorOptimized(model, np.zeros(3))):
        solver.solve(y[0])
        result = pickle.loads(pickle.dumps(solver)).solve(y)
        np.testing.assert_allclose([result.lower, result.upper], wanted, **close)
    stack = {"K": np.array([K] * 5), "h": h, "y": y, "noise_std": 1.0}
    rows = sb.files.solve(stack, ["conditional"], axes={"y": "sounding,channel"})
    np.testing.assert_allclose(np.transpose([(row.lower, row.upper) for row in rows]), wanted, **close)


@pytest.mark.parametrize(
    ("factor", "constraints"),
    [
        (1, None),
        (1, sb.Constraints(lower=0)),
        (-1, sb.Constraints(lower=0)),
        (2, sb.Constraints(lower={0: 0})),
    ],
)
def test_exactly_repeated_columns_act_as_one(factor, constraints):
    rng = np.random.default_rng(1)
    K, h = rng.uniform(1, 2, (6, 2)), np.array([0.3, 0.7])
    y = K @ [500, 400]
    twice = sb.LinearModel(
        np.column_stack([K, factor * K[:, 0]]), [*h, factor * h[0]], noise_std=1, constraints=constraints
    )
    result, wanted = (sb.OneAtATime(model).solve(y) for model in (twice, sb.LinearModel(K, h, noise_std=1)))
    assert [result.lower, result.upper] == pytest.approx([wanted.lower, wanted.upper], abs=1e-7)
    assert result.notes == ()


def test_columns_that_are_opposite_only_to_rounding_leave_no_end_and_say_why():
    column = np.array([0.1, 0.2, 0.7])
    K = np.column_stack([column, -3 * column])
    model = sb.LinearModel(K, [1, -3], noise_std=1, constraints=sb.Constraints(lower=0))
    result = sb.Conditional(model).solve([1.0, 2, 7])
    assert result.status == "unbounded"
    assert "drop columns that nearly repeat others" in result.notes[0]


@pytest.mark.parametrize("faint", [1e-170, 1e-300, 5e-324])
def test_a_column_whose_square_underflows_can_still_take_up_the_data(faint):
    model = sb.LinearModel([[1, faint]], [1, 0], noise_std=1, constraints=sb.Constraints(lower=0))
    result = sb.Conditional(model).solve([100.0])
    assert result.lower == 0
    assert result.upper >= 101.95


def test_a_wrong_presolve_shows_in_its_errors(monkeypatch):
    model = sb.LinearModel(np.eye(3), [1, 2, 4], noise_std=1, constraints=sb.Constraints.increasing())
    wanted = sb.Simultaneous(model).solve([10.0, 20, 30])
    monkeypatch.setattr(variables, "product_without_noise", lambda left, right: left @ right + 0.002)
    result = sb.Simultaneous(model.replace()).solve([10.0, 20, 30])
    assert result.lower < wanted.lower < wanted.upper < result.upper < np.inf
    assert "widened" in result.notes[0]


@pytest.mark.parametrize("constraints", [None, sb.Constraints(lower=0)])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_weights_whose_squares_leave_the_doubles_give_no_short_interval(unit, constraints):
    model = sb.LinearModel([[1, 0.5], [0.5, 1]], [unit, unit], noise_std=1, constraints=constraints)
    for result in (sb.interval(model, [20, 25]), sb.PriorOptimized(model, [10, 20]).solve([[20, 25]])):
        assert np.all(result.covers(28.2 * unit) & result.covers(31.8 * unit))


def test_what_has_no_allowance_for_rounding_refuses_a_trend_in_unix_time():
    K, h, centred, _ = unix_trend(20)
    model = sb.LinearModel(K, h, noise_std=0.01)
    state = np.linalg.lstsq(K / K[0], 1e4 * centred[:, 0])[0] / K[0]
    with pytest.raises(sb.InputError, match=r"true states are too large.*Centre and scale"):
        sb.coverage_study(model, sb.Conditional(model), state, draws=10)
    with pytest.raises(sb.InputError, match="prior's states are too large"):
        sb.OptimalEstimation(model, np.zeros(3), np.diag(state**2))
