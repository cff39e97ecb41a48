"""Singular covariances, dropped channels, and variances that were taken from y."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strictbounds as sb

Z = 1.959963984540054


def multinomial(counts):
    counts = np.array(counts, dtype=float)
    return np.diag(counts) - np.outer(counts, counts) / counts.sum()


@pytest.mark.parametrize("stored", [np.float64, np.float32])
@pytest.mark.parametrize("constraints", [None, sb.Constraints(lower=0)])
@pytest.mark.parametrize("counts", [(200, 300, 500), (100, 300, 600), (70, 110, 130)])
def test_a_multinomial_covariance_gives_the_binomial_interval(counts, constraints, stored):
    cov = multinomial(counts)
    model = sb.LinearModel(np.eye(3), np.eye(3), noise_cov=cov.astype(stored), constraints=constraints)
    result = sb.PriorOptimized(model, counts).solve(counts)
    np.testing.assert_allclose(result.length, 2 * Z * np.sqrt(cov.diagonal()), rtol=1e-6)
    assert sb.interval(model, counts).covers(np.array(counts)).all()


def test_the_length_for_200_in_1000():
    model = sb.LinearModel(np.eye(3), [1, 0, 0], noise_cov=multinomial([200, 300, 500]))
    assert sb.OneAtATime(model).solve([200, 300, 500]).length == pytest.approx(49.58, abs=0.005)


@given(st.integers(0, 10**6))
def test_a_singular_covariance_never_gives_too_short_an_interval(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 9)
    units = 2.0 ** rng.integers(-30, 30, n)
    factor = units[:, None] * rng.integers(1, 99, size=(n, rng.integers(1, n)))  # its products are exact
    h = rng.normal(size=n) / units
    model = sb.LinearModel(np.eye(n), h, noise_cov=factor @ factor.T)
    exact = 2 * Z * np.linalg.norm(h @ factor)
    assert exact <= sb.OneAtATime(model).solve(np.zeros(n)).length <= exact * (1 + 1e-4)


def test_a_repeated_channel_adds_nothing():
    cov = [[4, 4, 0], [4, 4, 0], [0, 0, 4]]
    twice = sb.OneAtATime(sb.LinearModel([[1], [1], [1]], [1], noise_cov=cov)).solve([3, 3, 5])
    assert [twice.lower, twice.upper] == pytest.approx([4 - Z * 2**0.5, 4 + Z * 2**0.5])


@pytest.mark.parametrize("truth", [(0.0, 0.0, 0.0), (0.0, 1.0, 0.5), (0.0, 0.0, 4.0)])
def test_the_default_covers_under_singular_noise_near_the_constraints(truth):
    centring = np.eye(3) - 1 / 3
    model = sb.LinearModel(np.eye(3), [1, 1, -1], noise_cov=centring, constraints=sb.Constraints(lower=0))
    y = truth + np.random.default_rng(0).normal(size=(2000, 3)) @ centring
    assert sb.interval(model, y).covers(model.h @ truth).mean() > 0.94


def test_a_singular_prior_pins_what_it_gives_no_variance():
    model = sb.LinearModel(np.eye(2), [1, 0], noise_std=1)
    result = sb.OptimalEstimation(model, [0, 0], np.ones((2, 2))).solve([1, 5])
    assert result.estimate == pytest.approx(2)  # x₁ = x₂, seen twice, with a prior variance of 1


@pytest.mark.parametrize("channels", [[1, 3], (-1, 1), slice(1, None, 2), np.arange(4) % 2 == 1, ["b", "d"]])
def test_dropping_channels_gives_the_model_that_never_had_them(channels):
    rng = np.random.default_rng(0)
    K, offset, y = rng.random((4, 2)), rng.random(4), rng.random(4)
    cov = np.cov(rng.normal(size=(4, 9)))
    shared = {"h": [1, 1], "constraints": sb.Constraints(lower=0)}
    full = sb.LinearModel(pd.DataFrame(K, index=list("abcd")), noise_cov=cov, offset=offset, **shared)
    fewer = sb.LinearModel(K[::2], noise_cov=cov[::2, ::2], offset=offset[::2], **shared)
    found = sb.interval(full.without_channels(channels), pd.Series({"c": y[2], "a": y[0]}))
    wanted = sb.interval(fewer, y[::2])
    assert [found.lower, found.upper] == pytest.approx([wanted.lower, wanted.upper])


def test_dropping_the_channel_that_made_a_covariance_singular_removes_the_ridge():
    cov = multinomial([200, 300, 500])
    noise = sb.LinearModel(np.eye(3), [1, 0, 0], noise_cov=cov).without_channels(2).noise
    assert noise.ridge == 0
    np.testing.assert_allclose(noise.matrix(), cov[:2, :2], rtol=1e-14)


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        (7, "not a label or a position among 3"),
        ("red", "not a label or a position"),
        (1, "label and another's position"),
        ([0, 0, 1], "listed twice"),
        ([True, False], r"shape \(3,\)"),
        (slice(None), "keep at least one"),
    ],
)
def test_unclear_channels_are_refused(channels, message):
    model = sb.LinearModel(pd.DataFrame(np.ones((3, 1)), index=[1, 2, 3]), [1], noise_std=1)
    with pytest.raises(sb.InputError, match=message):
        model.without_channels(channels)


@pytest.mark.parametrize(
    ("mean", "noise"),
    [
        (50, lambda y: {"noise_var": y}),
        (50, lambda y: {"noise_std": np.sqrt(y)}),
        (50, lambda y: {"noise_std": np.sqrt(y).round(2)}),
        (50, lambda y: {"noise_cov": np.diag(y)}),
        (50, lambda y: {"noise_var": y, "offset": 20}),
        (2, lambda y: {"noise_var": np.maximum(y, 1)}),
    ],
)
def test_counts_as_their_own_variance_are_refused(mean, noise):
    y = np.random.default_rng(0).poisson(mean, 300)
    model = sb.LinearModel(np.ones((300, 1)), [1], **noise(y))
    for data in (y, [y]):
        with pytest.raises(sb.InputError, match=r"variance equals y.*Poisson model.*expected counts"):
            sb.interval(model, data)


@pytest.mark.parametrize("level", [50.3, 1e9])
def test_expected_counts_may_be_the_variance(level):
    K = np.linspace(1, 2, 7)[:, None]
    expected = level * K[:, 0]
    model = sb.LinearModel(K, [1], noise_var=expected)
    assert sb.interval(model, expected).covers(level)
    assert sb.interval(model, np.random.default_rng(0).poisson(expected)).covers(level)


def test_with_singular_noise_only_what_is_proved_is_called_finite_sample():
    shares = np.array([0.2, 0.3, 0.5])
    free = sb.LinearModel(np.eye(3), [1, 0, 0], noise_cov=1000 * (np.diag(shares) - np.outer(shares, shares)))
    bounded = free.replace(constraints=sb.Constraints(lower=0))
    y = 1000 * shares
    assert sb.interval(free, y).guarantee == "finite-sample"
    assert sb.PriorOptimized(bounded, y).solve(y).guarantee == "finite-sample"
    assert sb.interval(bounded, y).guarantee == sb.Conditional(bounded).solve(y).guarantee == "approximate"
    assert sb.SideInformation(free, [sb.Range(0)]).guarantee == "approximate"
