"""Calibration on fresh synthetic draws, when predictors or truths repeat values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from strictbounds.mixture import MixtureRegression, StratifiedRegression

PAIRS, FRESH = 2_000, 20_000


def draws(count, seed):
    """A standard normal truth, its retrieval with noise 0.3, and an independent 0/1 flag."""
    rng = np.random.default_rng(seed)
    w = rng.normal(size=count)
    return w, w + rng.normal(0, 0.3, count), rng.integers(2, size=count)


def covered(case, **options):
    fit = MixtureRegression.fit(*case(*draws(PAIRS, 0)), **options)
    truth, predictors = case(*draws(FRESH, 1))
    lower, upper = fit.condition(predictors).interval()
    return (lower <= truth) & (truth <= upper)


TIED_PREDICTORS = {
    "irrelevant flag": lambda w, u, flag: (w, np.c_[u, flag]),
    "relevant flag": lambda w, u, flag: (w, np.c_[u + flag * (1 + 2 * (u - w)), flag]),
    "flag alone": lambda w, u, flag: (w + flag * (2 + w), flag),
    "nearly tied flag": lambda w, u, flag: (w, np.c_[u, flag + 1e-8 * np.roll(w, 1)]),
    "irrelevant count": lambda w, u, flag: (w, np.c_[u, flag + np.roll(flag, 1)]),
    "rounded": lambda w, u, flag: (w, u.round()),
    "clipped": lambda w, u, flag: (w, np.maximum(u, 0)),
}


@pytest.mark.parametrize("name", TIED_PREDICTORS)
def test_tied_predictors_stay_calibrated(name):
    assert covered(TIED_PREDICTORS[name]).mean() == pytest.approx(0.95, abs=0.012)


def test_an_irrelevant_flag_leaves_the_exact_posterior(tmp_path):
    w, u, flag = draws(PAIRS, 0)
    MixtureRegression.fit(w, np.c_[u, flag]).save(tmp_path / "fit.npz")
    posterior = MixtureRegression.load(tmp_path / "fit.npz").condition([[1, 0], [1, 1], [1, 0.5]])
    assert posterior.mean[:2] == pytest.approx(1 / 1.09, abs=0.03)
    assert posterior.std[:2] == pytest.approx(0.3 / np.sqrt(1.09), rel=0.05)
    assert posterior.status.tolist() == ["ok", "ok", "extrapolated"]


def test_a_clipped_truth_gets_its_point_mass():
    w, u, _ = draws(PAIRS, 0)
    fit = MixtureRegression.fit(np.maximum(w, 0), u, components=[1, 2, 3, 4])
    assert fit.selection.independent == PAIRS
    retrieved = np.array([-1, 0, 1])
    posterior = fit.condition(retrieved)
    exact = stats.norm.cdf(0, retrieved / 1.09, 0.3 / np.sqrt(1.09))
    assert posterior.cdf(1e-3) - posterior.cdf(-1e-3) == pytest.approx(exact, abs=0.08)


@pytest.mark.parametrize(
    "case",
    [
        lambda w, u, flag: (np.maximum(w, 0).round(4), u),
        lambda w, u, flag: (w.round(), u),
        lambda w, u, flag: (flag, flag + w / 2),
        lambda w, u, flag: ((300 * w).round(), ((300 * w).round() + u - w).round()),
    ],
    ids=["clipped and rounded", "rounded", "flag", "mostly retrieved exactly"],
)
def test_tied_truths_are_covered(case):
    assert covered(case, components=[1, 2, 3, 4]).mean() > 0.94


def test_an_end_inside_a_point_mass_holds_it_whole(tmp_path):
    w, _, flag = draws(PAIRS, 0)
    truth = (w > stats.norm.ppf(0.04)).astype(float)  # the lower quantile lies above the middle of the zeros
    unrelated = draws(PAIRS, 1)[0]
    fit = MixtureRegression.fit(truth, unrelated, components=2, families="tied")
    StratifiedRegression({"0": fit, "1": fit}).save(tmp_path / "fit.npz")
    lower, upper = StratifiedRegression.load(tmp_path / "fit.npz").condition(0 * w, flag).interval()
    assert fit.condition(0).quantile(0.025) > 0
    assert ((lower > -1e-3) & (lower < 0)).all()
    assert ((upper > 1) & (upper < 1 + 1e-3)).all()


def test_predictors_that_differ_by_a_flag():
    def case(w, u, flag):
        reading = (3e3 * np.maximum(u, 0)).round()
        return w, np.c_[reading, reading + flag]

    assert covered(case).mean() == pytest.approx(0.95, abs=0.012)


def test_clipped_overpasses_still_count_once():
    w, u, _ = draws(100, 0)
    truth = np.repeat(np.maximum(w, 0), 10)
    retrieved = np.repeat(u, 10) + draws(1_000, 1)[0]
    assert MixtureRegression.fit(truth, retrieved, components=1).selection.independent == 100


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_the_units_of_a_flag_do_not_matter(exponent, origin):
    w, u, flag = draws(300, 0)
    lower_ends = [
        MixtureRegression.fit(w, predictors, components=[1, 2]).condition(predictors).quantile(0.025)
        for predictors in (np.c_[u, flag], np.c_[u, (flag + origin) * 10**exponent])
    ]
    assert lower_ends[1] == pytest.approx(lower_ends[0], abs=1e-4)
