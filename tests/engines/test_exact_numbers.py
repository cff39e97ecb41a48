"""An interval keeps its promise for the user's numbers taken as exact, or says that it has none."""

import numpy as np
import pytest
from hard_problems import HardProblem
from verdicts import judge

import strictbounds as sb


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
