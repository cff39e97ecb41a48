"""Means of many soundings, against closed forms and by their coverage. All data are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import strictbounds as sb

Z = stats.norm.isf(0.025)
FAINT = 0.3


def nuisance_model(**changes):
    """θ = x₀. The first channel also sees x₁, which lies in [−1, 1]; the second sees x₁ faintly."""
    box = sb.Constraints(lower=[-np.inf, -1], upper=[np.inf, 1])
    arguments = {"K": [[1, 1], [0, FAINT]], "h": [1, 0], "noise_std": 1, "constraints": box}
    return sb.LinearModel(**arguments | changes)


def noiseless(model, state, count, **fields):
    return [sb.Problem(model, model.predict(state), prior_mean=np.zeros(model.p), **fields)] * count


def free_problems(rng, count):
    """Each has its own K, noise and number of channels."""
    problems = []
    for i in range(count):
        n = 5 + i % 3
        model = sb.LinearModel(
            rng.normal(size=(n, 3)), rng.normal(size=(2, 3)), noise_std=rng.uniform(1, 2, n)
        )
        problems.append(sb.Problem(model, model.predict(rng.normal(size=3)) + 0.3 * rng.normal(size=n)))
    return problems


def least_squares(problem):
    model = problem.model
    weights = model.H @ np.linalg.pinv(model.K / model.noise.std[:, None])
    return weights @ (problem.y / model.noise.std), np.vecdot(weights, weights)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 6), st.sampled_from([0.05, 0.32]))
def test_without_constraints_it_is_the_mean_of_least_squares(seed, count, alpha):
    rng = np.random.default_rng(seed)
    problems = free_problems(rng, count)
    weights = rng.uniform(0.1, 5, count)
    estimates, variances = np.moveaxis([least_squares(problem) for problem in problems], 1, 0)
    a = weights / weights.sum()
    reach = stats.norm.isf(alpha / 2) * np.sqrt(a**2 @ variances)
    result = sb.mean_interval(problems, weights, alpha)
    np.testing.assert_allclose([result.lower, result.upper], [a @ estimates - reach, a @ estimates + reach])
    assert (result.count, result.weight, result.guarantee) == (count, 1, "finite-sample")
    assert result.status.tolist() == ["ok", "ok"]


@pytest.mark.parametrize("count", [1, 16, 50, 400])
def test_each_sounding_trades_bias_for_noise(count):
    """With w = (1, −t) the bias is within ±(1 − 0.3t), and the variance is 1 + t²."""

    def bias_and_std(t):
        return abs(1 - FAINT * t), np.sqrt((1 + t**2) / count)

    tolerance = {"xatol": 1e-10}
    t = optimize.minimize_scalar(
        lambda t: np.dot(bias_and_std(t), [1, Z]), bounds=(0, 5), options=tolerance
    ).x
    bias, std = bias_and_std(t)
    best = std * stats.foldnorm.ppf(0.95, bias / std)
    result = sb.mean_interval(noiseless(nuisance_model(), [7, 0], count))
    assert (result.lower, result.upper) == pytest.approx((7 - best, 7 + best), abs=1e-6)


def test_one_sounding_gives_the_affine_interval():
    scene = sb.datasets.oco2_scene()
    single = sb.PriorOptimized(scene.model, scene.prior_mean).solve(scene.y)
    result = sb.mean_interval([scene])
    assert (result.lower, result.upper) == pytest.approx((single.lower, single.upper), abs=1e-5)


def means_of_draws(model, y, alpha, **arrays):
    """One mean for each row of y, which is (means, soundings, n)."""
    means, count, n = y.shape
    stack = {"K": model.K, "h": model.h, "noise_std": 1.0, "y": y.reshape(-1, n), "prior_mean": [0.0, 0.0]}
    stack |= {"lower": [-np.inf, -1], "upper": [np.inf, 1], "id": np.arange(means * count)}
    weights = np.tile(np.linspace(1, 2, count), means)
    return sb.files.mean_intervals(stack | arrays, np.arange(means).repeat(count), weights, alpha).values()


@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
@pytest.mark.parametrize(("alpha", "shared"), [(0.05, 0), (0.32, 0), (0.32, 0.5)])
def test_coverage_with_every_sounding_at_the_worst_bias(alpha, shared):
    """The interval then misses with probability α exactly."""
    rng = np.random.default_rng(1)
    model = nuisance_model()
    effect = np.array([shared, -shared])
    y = model.predict([7, 1]) + rng.normal(size=(600, 3, 2)) + rng.normal(size=(600, 1, 1)) * effect
    results = means_of_draws(model, y, alpha, **({"shared_jacobian": effect} if shared else {}))
    misses = sum(not result.covers(7) for result in results)
    assert stats.binom.ppf(1e-3, 600, alpha) <= misses <= stats.binom.isf(1e-3, 600, alpha)


def exact_coverage(problems, theta, alpha):
    """For like, noiseless problems with unit noise. Differences give the weights of the affine ends."""
    first = problems[0]
    centre = sb.mean_interval(problems, alpha=alpha)
    moved = [
        sb.mean_interval([replace(first, y=first.y + step), *problems[1:]], alpha=alpha)
        for step in 0.1 * np.eye(len(first.y))
    ]
    slopes = np.array([[one.lower - centre.lower, one.upper - centre.upper] for one in moved]) / 0.1
    std = np.sqrt(len(problems)) * np.linalg.norm(slopes, axis=0)
    return 1 - stats.norm.sf([theta - centre.lower, centre.upper - theta] / std).sum()


@pytest.mark.parametrize("alpha", [0.05, 0.32])
@pytest.mark.parametrize("count", [10, 100])
@pytest.mark.parametrize("edge", [-1, 1])
def test_exact_coverage_at_the_corners(alpha, count, edge):
    coverage = exact_coverage(noiseless(nuisance_model(), [7, edge], count), 7, alpha)
    assert coverage == pytest.approx(1 - alpha, abs=1e-7)


@pytest.mark.parametrize("alpha", [0.05, 0.32])
@pytest.mark.parametrize("lower", [None, [-np.inf, -0.2, -np.inf]], ids=["alone", "cut"])
def test_exact_coverage_around_the_edge_of_an_ellipsoid(alpha, lower):
    disc = sb.Constraints.ellipsoid(np.zeros(2), np.eye(2), 1.0, elements=[1, 2]) & sb.Constraints(
        lower=lower
    )
    model = sb.LinearModel([[1, 1, 0], [0, FAINT, 0]], [1, 0, 0], noise_std=1, constraints=disc)
    states = [
        model.constraints.clip(np.array([7, np.cos(angle), np.sin(angle)])) for angle in (0, 1, 2, np.pi)
    ]
    coverages = [exact_coverage(noiseless(model, state, 10), 7, alpha) for state in states]
    assert min(coverages) >= 1 - alpha - 1e-7
    if lower is None:  # the two ends have mirrored weights, so nothing is wasted
        assert min(coverages) == pytest.approx(1 - alpha, abs=1e-5)


@pytest.mark.parametrize("alpha", [0.05, 0.32])
def test_exact_coverage_on_the_counterexample(alpha):
    """Here the two ends have unlike weights, and version 2 covers about half the time."""
    model = sb.LinearModel(np.eye(12), [1] * 11 + [-1], noise_std=1, constraints=sb.Constraints(lower=0))
    state = np.eye(12)[-1]
    problems = [sb.Problem(model, state, prior_mean=np.full(12, 0.1))] * 8
    lifted = [replace(problem, y=state + 20 * np.eye(12)[0]) for problem in problems]
    assert exact_coverage(problems, -1, alpha) >= 1 - alpha - 1e-7
    assert exact_coverage(lifted, 19, alpha) >= 1 - alpha - 1e-7


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("count", [1, 30])
def test_shared_errors_give_generalised_least_squares(count, correlated):
    """Against all soundings as one problem, with a dense covariance."""
    rng = np.random.default_rng(2)
    K = rng.normal(size=(6, 2))
    K_b = rng.normal(size=(6, 2))
    S_b = np.array([[0.5, 0.2], [0.2, 0.3]])
    noise = 0.25 * np.eye(6) + 0.1 * correlated
    model = sb.LinearModel(K, [1, 2], noise_cov=noise, offset=3)
    y = model.simulate([1, 1], count, rng) + K_b @ [0.4, -0.3]
    result = sb.mean_interval(sb.Problem(model, row, shared_jacobian=K_b, shared_cov=S_b) for row in y)

    whole_K = np.kron(np.eye(count), K)
    whole_h = np.tile([1, 2], count) / count
    cov = np.kron(np.eye(count), noise) + np.kron(np.ones((count, count)), K_b @ S_b @ K_b.T)
    gain = np.linalg.solve(cov, whole_K)
    weights = gain @ np.linalg.solve(whole_K.T @ gain, whole_h)
    estimate = weights @ (y.ravel() - 3)
    reach = Z * np.sqrt(weights @ cov @ weights)
    assert (result.lower, result.upper) == pytest.approx((estimate - reach, estimate + reach))


def test_shared_errors_of_opposite_effect_cancel_and_like_ones_do_not():
    model = sb.LinearModel([[1]], [1], noise_std=1)
    up, down, neither = (sb.Problem(model, [0], shared_jacobian=effect) for effect in ([2], [-2], None))
    assert sb.mean_interval([up, down]).upper == pytest.approx(Z * np.sqrt(1 / 2))
    assert sb.mean_interval([up] * 50).upper == pytest.approx(Z * np.sqrt(1 / 50 + 4))
    assert sb.mean_interval([up, neither]).upper == pytest.approx(Z * np.sqrt(1 / 2 + 1))


def test_a_large_shared_error_rejects_no_sounding():
    model = sb.LinearModel(np.ones((4, 1)), [1], noise_std=1)
    effect = 1e6 * np.array([1, -1, 1, -1])
    result = sb.mean_interval([sb.Problem(model, 5 + 2 * effect, shared_jacobian=effect)] * 9)
    assert (result.count, result.status) == (9, "ok")
    assert (result.lower, result.upper) == pytest.approx((5 - Z / 6, 5 + Z / 6))


def test_optimal_estimation_is_shown_with_sigma_over_root_n():
    model = nuisance_model()
    problems = noiseless(model, [7, 1], 100, prior_cov=np.diag([100, 0.5]))
    single = sb.OptimalEstimation(model, [0, 0], problems[0].prior_cov).solve(problems[0].y)
    result = sb.mean_interval(problems)
    beside = result.optimal_estimation
    assert (beside.estimate, beside.length) == pytest.approx((single.estimate, single.length / 10))
    assert result.covers(7)
    assert not beside.covers(7)
    assert "σ/√N" in str(result)
    assert sb.mean_interval([*problems, replace(problems[0], prior_cov=None)]).optimal_estimation is None


def test_bad_soundings_are_left_out_and_named():
    good = free_problems(np.random.default_rng(3), 4)
    missing = replace(good[0], y=np.full(5, np.nan), id="gap")
    cloudy = replace(good[0], y=good[0].y + 100 * np.eye(5)[0], id="cloud")
    with pytest.warns(sb.ModelMisfitWarning, match="2 of 6 soundings"):
        result = sb.mean_interval([missing, cloudy, cloudy, *good, good[0], good[0]], [1] * 7 + [np.nan, 0])
    clean = sb.mean_interval(good)
    np.testing.assert_allclose([result.lower, result.upper], [clean.lower, clean.upper])
    assert [row[:3] for row in result.left_out] == [
        (0, "gap", "failed"),
        (1, "cloud", "rejected"),
        (2, "cloud", "rejected"),
        (7, "7", "failed"),
    ]
    assert (result.count, result.weight) == (4, pytest.approx(4 / 7))
    assert "mean of 4 sounding(s) out of 8" in str(result)
    assert "its weight is missing" in str(result)


def test_leaving_out_by_the_constraints_is_paid_for():
    """At x = 0 the rejected soundings are those with the lowest noise, so the rest are too high."""
    model = sb.LinearModel([[1]], [1], noise_std=1, constraints=sb.Constraints(lower=0))
    problems = [sb.Problem(model, [y], prior_mean=[50]) for y in [5] * 99 + [-4]]
    result = sb.mean_interval(problems)
    over_subsets = np.sqrt(2 * (np.log(np.e * 100) + np.log(100) + 40))
    assert result.lower == pytest.approx(5 - (Z * 10 + over_subsets) / 99)
    assert (result.count, result.guarantee) == (99, "finite-sample")
    assert "wider" in result.notes[0]


def test_leaving_out_by_the_constraints_also_gives_back_the_room():
    box = sb.Constraints(lower=[0, -1], upper=[np.inf, 1])
    model = sb.LinearModel([[1, 1]], [1, 0], noise_std=1, constraints=box)
    result = sb.mean_interval(sb.Problem(model, [y], prior_mean=[50, 0]) for y in [9] * 99 + [-6])
    over_subsets = np.sqrt(2 * (np.log(np.e * 100) + np.log(100) + 40))
    assert result.lower == pytest.approx(9 - 1 - (stats.norm.isf(0.05) * 10 + over_subsets + 2) / 99)


def test_a_misfit_too_small_for_any_one_sounding_rejects_the_mean():
    model = sb.LinearModel(np.ones((4, 1)), [1], noise_std=1)
    with pytest.warns(sb.ModelMisfitWarning, match="reject"):
        result = sb.mean_interval([sb.Problem(model, [1.3, -1.3, 1.3, -1.3])] * 50)
    assert (result.count, result.status, result.guarantee) == (50, "rejected", "none")


def test_without_a_reference_an_ellipsoid_is_designed_at_its_centre():
    centre = np.array([400.0, -30.0])
    model = nuisance_model(constraints=sb.Constraints.ellipsoid(centre, np.eye(2), 2.0))
    problem = sb.Problem(model, model.predict(centre))
    informed = sb.mean_interval([replace(problem, prior_mean=centre)] * 9)
    assert sb.mean_interval([problem] * 9).length == pytest.approx(informed.length)


def test_labels_and_odd_ends():
    seen = sb.LinearModel([[1, 0]], [1, 0], noise_std=1, constraints=sb.Constraints(lower=0))
    problems = [
        sb.Problem(seen, [0.0], [9, 9]),
        sb.Problem(seen.replace(h=[1, 1]), [0.0], [9, 9], id="blind"),
    ]
    result = sb.mean_interval(problems)
    assert (result.lower, result.upper, result.status) == (0, np.inf, "unbounded")
    assert "first blind" in result.notes[0]
    assert sb.mean_interval([sb.Problem(seen.replace(approximate=True), [3.0])]).guarantee == "approximate"
    assert "no prior_mean" in sb.mean_interval([sb.Problem(seen, [3.0])]).notes[0]


def test_rounding_is_charged_at_extreme_signal_to_noise():
    rng = np.random.default_rng(4)
    for _ in range(10):
        model = sb.LinearModel(rng.integers(1, 9, (5, 2)), [1, 1], noise_std=1e-4)
        x = rng.integers(1, 9, 2) * 2.0**32
        problems = [sb.Problem(model, model.K @ x)] * 100  # exact, so only rounding can exclude the truth
        result = sb.mean_interval(problems, alpha=0.9)
        assert result.covers(x.sum())


def test_labelled_weights_follow_the_identifiers():
    model = sb.LinearModel([[1]], [1], noise_std=1e-6)
    problems = [sb.Problem(model, [0], id="a"), sb.Problem(model, [4], id="b")]
    assert sb.mean_interval(problems, pd.Series({"b": 3, "a": 1})).lower == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"shape \(2,\), but needs one value for each of 3 soundings"),
        ([1, -1, 1], "not negative, but entry 1 is -1"),
        ([1, 1, np.inf], "finite"),
        ([0, 0, 0], "positive weight"),
        ("area", "weights must be a rectangular array"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(sb.InputError, match=message):
        sb.mean_interval(noiseless(nuisance_model(), [0, 0], 3), weights)


def test_problems_that_make_no_mean_are_refused():
    (one,) = noiseless(nuisance_model(), [0, 0], 1)
    cases = {
        "positive weight": [],
        "Problem objects": [one.model],
        "same functionals and units": [one, replace(one, model=nuisance_model(units="ppb"))],
        "y has 2 rows": [replace(one, y=np.zeros((2, 2)))],
        r"must have shape \(2, errors\)": [replace(one, shared_jacobian=np.ones((3, 1)))],
        "not a covariance": [replace(one, shared_jacobian=np.eye(2), shared_cov=[[1, 2], [2, 1]])],
        "1 and 2": [replace(one, shared_jacobian=effects) for effects in (np.ones(2), np.eye(2))],
    }
    for message, problems in cases.items():
        with pytest.raises(sb.InputError, match=message):
            sb.mean_interval(problems)


def test_shared_errors_must_be_the_same_in_every_sounding():
    """With its columns swapped, an error would count as two independent ones, and shorten the interval."""
    model = nuisance_model()
    table = pd.DataFrame({"gain": [1.0, 0.0], "shift": [0.0, 0.1]})
    (first,) = noiseless(model, [0, 0], 1, shared_jacobian=table)
    for other in (table[["shift", "gain"]], table.set_axis(["shift", "gain"], axis=1)):
        with pytest.raises(sb.InputError, match="same columns in the same order"):
            sb.mean_interval([first, replace(first, shared_jacobian=other)])
    with pytest.raises(sb.InputError, match="another shared_cov"):
        sb.mean_interval([first, replace(first, shared_cov=[[1, 0.9], [0.9, 1]])])
    plain = replace(first, shared_jacobian=table.to_numpy(), shared_cov=np.eye(2))
    assert sb.mean_interval([plain, first]).length == pytest.approx(sb.mean_interval([first] * 2).length)


@pytest.mark.parametrize("shared", [None, [1.0, 0.5]])
@pytest.mark.parametrize("tiny", [1e-190, 1e-320])
def test_a_vanishing_weight_changes_nothing(shared, tiny):
    """A Gaussian kernel gives such weights to distant soundings."""
    problems = noiseless(nuisance_model(), [0, 0], 3, shared_jacobian=shared)
    result = sb.mean_interval(problems, [1e10, 1e10, tiny])
    assert result.count == 3
    assert result.length == pytest.approx(sb.mean_interval(problems[:2]).length)


def test_a_mean_of_vanishing_weights_fails_rather_than_lose_its_noise():
    (good,) = noiseless(nuisance_model(constraints=None), [0, 0], 1)
    result = sb.mean_interval([replace(good, y=None), good], [1, 1e-170])
    assert result.status == "failed"
    assert "next to no weight" in str(result)


def test_with_singular_noise_leaving_out_by_the_residual_is_paid_for():
    """The raised covariance is not the true one, so the residual need not be independent of the errors."""
    model = sb.LinearModel([[1], [1], [1]], [1], noise_cov=[[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    problems = [sb.Problem(model, y) for y in [[0, 0, 0]] * 99 + [[5, 5, -5]]]
    result = sb.mean_interval(problems)
    over_subsets = np.sqrt(2 * (np.log(np.e * 100) + np.log(100) + 40))
    assert result.upper == pytest.approx((Z * 10 + over_subsets) / 99 * np.sqrt(0.5), rel=1e-4)
