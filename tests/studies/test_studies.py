"""Coverage studies: against closed forms, with users' own solvers, in parallel, and on disk."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import strictbounds as sb

Z = stats.norm.isf(0.025)
K = np.array([[1.0, 0.5], [0.5, 1.0], [0.2, -0.3], [1.0, 1.0], [0.0, 0.4]])
TRUTHS = np.array([[0.0, 0.0], [1.0, 2.0], [4.0, 3.0]])
NOISE = 0.5 ** np.abs(np.subtract.outer(range(5), range(5)))


@pytest.fixture
def model():
    return sb.LinearModel(K, [1, 1], noise_cov=NOISE, offset=3.0, constraints=sb.Constraints(lower=0))


@pytest.fixture
def oe(model):
    return sb.OptimalEstimation(model, [1, 1], 0.3 * np.eye(2))


@pytest.fixture
def mean_model():
    """Four looks at one number: the textbook interval is the mean ± z/2."""
    return sb.LinearModel(np.ones((4, 1)), [1], noise_std=1)


def textbook(y):
    return y.mean(axis=-1) - Z / 2, y.mean(axis=-1) + Z / 2


def assert_near(study, name, expected):
    lower, upper = study.coverage_limits(0.9999)[name]
    assert np.all((lower <= expected) & (expected <= upper)), (study.coverage[name], expected)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), check_exact=True)


def test_simulated_and_analytic_coverage_agree_on_the_oco2_scene():
    scene = sb.datasets.oco2_scene()
    solver = sb.OptimalEstimation(scene.model, scene.prior_mean, scene.prior_cov)
    truths = sb.datasets.OCO2Instrument().sample(10, rng=1)
    study = sb.coverage_study(scene.model, {"oe": solver}, truths, 20_000)
    assert_near(study, "oe", solver.coverage(truths))
    np.testing.assert_allclose(study.analytic_coverage["oe"], solver.coverage(truths))
    np.testing.assert_allclose(study.analytic_bias["oe"], solver.bias(truths))
    np.testing.assert_allclose(study.bias["oe"], solver.bias(truths), atol=0.03 * solver.standard_error)
    np.testing.assert_allclose(study.mean_length["oe"], 2 * Z * solver.posterior_std)


def test_a_bayesian_interval_covers_on_average_over_its_prior(model):
    free = model.replace(constraints=None)
    solver = sb.OptimalEstimation(free, [1, 1], 0.3 * np.eye(2))
    study = sb.coverage_study(free, {"oe": solver}, stats.multivariate_normal([1, 1], 0.3), 20_500)
    assert_near(study, "oe", 0.95)
    assert study.analytic_coverage["oe"] == pytest.approx([0.95], abs=0.003)
    assert study.theta == pytest.approx([2], abs=0.03)


def test_limits_are_scipys_exact_ones(model, oe):
    study = sb.coverage_study(model, {"oe": oe, "all": lambda y: (-99, 99)}, [*TRUTHS, [40, 40]], 50)
    for row in study.to_frame().itertuples():
        exact = stats.binomtest(round(row.coverage * 50), 50).proportion_ci()
        assert (row.coverage_lower, row.coverage_upper) == pytest.approx(exact)


def test_every_solver_sees_the_same_gaussian_data_whoever_else_takes_part(model, oe):
    seen = []

    def through_y(y):
        if np.ndim(y) == 2:
            seen.append(y.copy())
        result = oe.solve(y)
        y[...] = 0  # must not reach the other solvers
        return result

    solvers = {"y": through_y, "oe": oe, "again": SimpleNamespace(solve=oe.solve)}
    study = sb.coverage_study(model, solvers, TRUTHS[1], 20_000, keep_intervals=True)
    alone = sb.coverage_study(model, {"oe": oe}, TRUTHS[1], 20_000, keep_intervals=True)
    np.testing.assert_array_equal(study.intervals["oe"].lower, alone.intervals["oe"].lower)
    for name in ("y", "again"):
        np.testing.assert_allclose(study.intervals[name].lower, alone.intervals["oe"].lower, atol=1e-12)
    noise = np.vstack(seen) - model.predict(TRUTHS[1])
    np.testing.assert_allclose(np.cov(noise.T), NOISE, atol=0.04)
    assert min(stats.kstest(channel, "norm").pvalue for channel in noise.T) > 1e-3


def test_a_linear_study_never_builds_the_channels():
    wide = sb.LinearModel(np.random.default_rng(0).random((20_000, 2)), [1, 1], noise_std=1)
    bounded = wide.replace(constraints=sb.Constraints(lower=0))
    solver = sb.OptimalEstimation(bounded, [0, 0], np.eye(2))
    sb.coverage_study(wide, solver, [1, 1], 2)
    peaks = []
    for draws in (2_000, 60_000):
        tracemalloc.start()
        sb.coverage_study(wide, solver, [1, 1], draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert max(peaks) < 1_000_000


@pytest.mark.parametrize(
    "solver",
    [
        textbook,
        lambda y: (y.mean() - Z / 2, y.mean() + Z / 2),
        lambda y: (sum(y) / 4 - Z / 2, sum(y) / 4 + Z / 2),  # on a 4 × 4 batch, the right shape but wrong
        lambda y: (y.mean(axis=1) - Z / 2, y.mean(axis=1) + Z / 2),
        lambda y: np.stack(textbook(y), axis=-1),
        SimpleNamespace(solve=lambda y: SimpleNamespace(lower=textbook(y)[0], upper=textbook(y)[1])),
    ],
)
@pytest.mark.parametrize("draws", [1, 2, 4, 50])
def test_a_users_solver_may_be_written_for_one_y_or_a_batch(mean_model, solver, draws):
    solvers = {"own": solver, "known": textbook}
    intervals = sb.coverage_study(mean_model, solvers, [2.0], draws, keep_intervals=True).intervals
    np.testing.assert_allclose(intervals["own"].upper, intervals["known"].upper)


@pytest.mark.parametrize("margin", [np.std, np.linalg.norm])
def test_code_for_one_y_is_not_run_on_a_batch_when_its_ends_sit_on_a_bound(mean_model, margin):
    def careless(y):
        return np.maximum(y[..., 0] - 0.8 * margin(y), 0), np.full(y.shape[:-1], np.inf)

    solvers = {"careless": careless, "row by row": lambda y: careless(y.reshape(4))}
    found = sb.coverage_study(mean_model, solvers, [0.0], 400, chunk_size=50, keep_intervals=True).intervals
    np.testing.assert_array_equal(found["careless"].lower, found["row by row"].lower)


def test_one_array_of_ends_for_two_functionals_is_not_guessed_at():
    model = sb.LinearModel(np.eye(2), np.eye(2), noise_std=1)
    with pytest.warns(RuntimeWarning, match="ambiguous"):
        study = sb.coverage_study(model, {"own": lambda y: np.array([y - Z, y + Z])}, [0.0, 9.0], 10)
    assert study.failed["own"].tolist() == [[10, 10]]


@pytest.mark.parametrize("first_channel", [lambda y: y[..., 0], lambda y: y[:, 0]])
def test_a_solver_that_raises_loses_only_those_draws(mean_model, first_channel):
    def fragile(y):
        if np.any(first_channel(y) > 1):
            raise RuntimeError("did not converge")
        return textbook(y)

    solvers = {"fragile": fragile, "sound": textbook, "first": lambda y: (y[..., 0], y[..., 0] + 1)}
    with pytest.warns(RuntimeWarning, match="fragile: the solver raised RuntimeError: did not converge"):
        study = sb.coverage_study(mean_model, solvers, [0.0], 300, keep_intervals=True)
    np.testing.assert_array_equal(
        study.intervals["fragile"].status == "failed", study.intervals["first"].lower > 1
    )
    assert sum(study.reasons["fragile"].values()) == study.failed["fragile"][0] > 0
    assert "did not converge" in str(study)
    assert_near(study, "sound", 0.95)


def test_endless_distinct_errors_take_bounded_room(mean_model):
    with pytest.warns(RuntimeWarning):
        study = sb.coverage_study(mean_model, {"bad": lambda y: {}[y.sum()]}, [0.0], 90, chunk_size=20)
    assert (len(study.reasons["bad"]), sum(study.reasons["bad"].values())) == (6, 90)


@settings(max_examples=25)
@given(st.integers(1, 4), st.integers(1, 40), st.integers(1, 50), st.integers(0, 99))
def test_totals_match_the_kept_intervals(rows, draws, chunk_size, seed):
    def moody(y):
        kind = np.floor(y * 1e3) % 7
        lower, upper = np.where(kind == 0, np.nan, y - np.abs(y) / 2), np.where(kind == 1, np.inf, y + 1)
        return SimpleNamespace(lower=lower, upper=upper, status=np.where(kind == 2, "empty", "ok"))

    model = sb.LinearModel(np.eye(2), np.eye(2), noise_std=1)
    truths = np.random.default_rng(seed).normal(size=(rows, 2))
    study = sb.coverage_study(model, moody, truths, draws, seed, keep_intervals=True, chunk_size=chunk_size)
    kept, theta = study.intervals["moody"], truths[:, None]
    np.testing.assert_allclose(study.coverage["moody"], kept.covers(theta).mean(axis=1))
    np.testing.assert_array_equal(study.too_low["moody"], (kept.upper < theta).sum(axis=1))
    np.testing.assert_array_equal(study.too_high["moody"], (kept.lower > theta).sum(axis=1))
    for status in ("empty", "unbounded", "failed"):
        np.testing.assert_array_equal(getattr(study, status)["moody"], (kept.status == status).sum(axis=1))
    for row, j in np.ndindex(rows, 2):
        lengths = pd.Series(kept.length[row, :, j])
        np.testing.assert_allclose(study.mean_length["moody"][row, j], lengths.mean())
        spread = lengths[np.isfinite(lengths)].std(ddof=0)
        np.testing.assert_allclose(study.length_std["moody"][row, j], spread, atol=1e-12)
    assert all("moody" in str(table) for table in (study, study.summary()))


def test_data_from_another_process(mean_model):
    solvers = {"t": textbook, "oe": sb.OptimalEstimation(mean_model, [0], [[1e12]])}
    curved = sb.coverage_study(
        mean_model, solvers, [[0.0], [1.0]], data_from=lambda x: np.repeat(x + x**2, 4)
    )
    noisier = sb.coverage_study(mean_model, solvers, [1.0], data_from=mean_model.replace(noise_std=2))
    for name in solvers:
        assert_near(curved, name, [0.95, stats.norm.cdf(Z - 2) - stats.norm.cdf(-Z - 2)])
        assert_near(noisier, name, 2 * stats.norm.cdf(Z / 2) - 1)
    assert curved.too_high["t"][1] > 100 * curved.too_low["t"][1]
    assert not curved.analytic_coverage


def test_a_solver_on_another_model_gets_the_studys_data(mean_model):
    overconfident = sb.OptimalEstimation(mean_model.replace(noise_std=0.5), [0], [[1e12]])
    study = sb.coverage_study(mean_model, {"oe": overconfident}, [1.0])
    assert_near(study, "oe", 2 * stats.norm.cdf(Z / 2) - 1)
    assert not study.analytic_coverage


def test_version_2_fails_on_the_counterexample_and_version_1_is_sometimes_empty():
    problem = sb.datasets.counterexample(12)
    solvers = {"v2": sb.OneAtATime(problem.model), "v1": sb.Simultaneous(problem.model)}
    study = sb.coverage_study(problem.model, solvers, problem.truth, 5000)
    assert_near(study, "v2", 0.539)
    assert study.coverage["v1"] > 0.95
    assert 0 < study.empty["v1"][0] == sum(study.reasons["v1"].values())


def test_side_values_come_from_the_truth_on_their_own_stream():
    model = sb.LinearModel([[1.0, 1.0]], [1, 0], noise_std=1, constraints=sb.Constraints(lower=0))
    solvers = {"v3": sb.SideInformation(model, [sb.Measurement(1, std=0.5)]), "v2": sb.OneAtATime(model)}
    study = sb.coverage_study(model, solvers, [[20.0, 20.0], [30.0, 50.0]], 2000)
    assert np.all(study.coverage["v3"] > 0.95)
    assert np.all(study.mean_length["v3"] < 8)
    alone = sb.coverage_study(model, {"v2": solvers["v2"]}, study.truths, 2000)
    np.testing.assert_array_equal(study.mean_length["v2"], alone.mean_length["v2"])
    spread = sb.coverage_study(model, solvers, lambda count, rng: rng.uniform(20, 90, (count, 2)), 500)
    assert spread.coverage["v3"] > 0.95


def test_a_truth_outside_the_constraints_is_reported(model, oe):
    with pytest.raises(sb.InputError, match=r"truth 1 is outside .* breaks x\[1\] >= 0"):
        sb.coverage_study(model, oe, [[1, 1], [1, -1]])
    assert "outside" in str(sb.coverage_study(model, oe, [1, -1], 10, allow_outside=True))
    with pytest.warns(RuntimeWarning, match="drawn truths are outside"):
        study = sb.coverage_study(model, oe, lambda count, rng: rng.normal(size=(count, 2)), 2000)
    assert study.outside == pytest.approx(1500, abs=80)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"solvers": {}}, "one or more"),
        ({"solvers": {"v2": sb.OptimalEstimation}}, "must be a built solver"),
        ({"truths": [1, 2, 3]}, "truths must have shape"),
        ({"truths": [1, np.nan]}, "NaN"),
        ({"truths": lambda count, rng: np.ones((3, 2))}, "asked for 10 and gave 3"),
        ({"draws": 0}, "draws must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"rng": -1}, "rng must be"),
        ({"data_from": lambda x: x}, "data_from must give 5 channels"),
        ({"data_from": 3}, "data_from must be"),
        ({"draws": 10**9, "keep_intervals": True}, "past the limit"),
        ({"model": sb.LinearModel(K, [1, 2], noise_std=1)}, "another h"),
        ({"model": sb.LinearModel(K[:3], [1, 1], noise_std=1)}, "takes 5 channels"),
    ],
)
def test_bad_arguments_are_named(model, oe, change, message):
    with pytest.raises(sb.InputError, match=message):
        sb.coverage_study(**{"model": model, "solvers": oe, "truths": TRUTHS, "draws": 10} | change)


@pytest.mark.parametrize("own", [{}, {"own": lambda y: (y[..., 0] - 3, y[..., 1] + 1)}])
def test_results_are_identical_for_any_number_of_workers(model, oe, own):
    solvers = {"oe": oe} | (own or {"v2": sb.OneAtATime(model)})
    assert_same(*(sb.coverage_study(model, solvers, TRUTHS, 2500, n_jobs=n_jobs) for n_jobs in (1, 2)))


def test_a_seed_gives_the_same_data_whatever_the_rounding():
    def ends(scale):
        K = np.random.default_rng(0).normal(size=(30, 8)) * scale
        model = sb.LinearModel(K, np.ones(8), noise_std=scale)
        study = sb.coverage_study(model, {"v2": sb.OneAtATime(model)}, np.ones(8), 5, keep_intervals=True)
        return study.intervals["v2"].lower

    for scale in (3, 7, 0.1, 1e-21):
        np.testing.assert_allclose(ends(scale), ends(1), rtol=1e-9)


def test_the_same_call_runs_on_a_dask_cluster(model, oe):
    distributed = pytest.importorskip("distributed")
    solvers = {"oe": oe, "v2": sb.OneAtATime(model), "own": lambda y: (y[..., 0] - 3, y[..., 1] + 1)}
    local = sb.coverage_study(model, solvers, TRUTHS, 2500)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        remote = sb.coverage_study(model, solvers, TRUTHS, 2500)
    assert len(tasks.data) >= 9
    assert_same(local, remote)


KILLED_RUN = """
import os, sys, strictbounds as sb
from strictbounds._support import checkpoint as _checkpoint
_checkpoint.SAVE_EVERY_SECONDS, batches = 0, []
def own(y):
    batches.extend([1] * (y.shape == (100, 4)))
    if len(batches) > 6:
        os._exit(9)  # as abrupt as a kill: nothing is cleaned up
    return y[..., 0] - 2, y[..., 0] + 2
model = sb.LinearModel([[1.0]] * 4, [1], noise_std=1)
sb.coverage_study(model, own, [0.0], 1000, chunk_size=100, keep_intervals=True, checkpoint=sys.argv[1])
"""


def test_a_killed_study_resumes_where_it_stopped(mean_model, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path]).returncode == 9
    sizes = []

    def own(y):
        sizes.append(len(y))
        return y[..., 0] - 2, y[..., 0] + 2

    options = {"truths": [0.0], "draws": 1000, "chunk_size": 100, "keep_intervals": True}
    resumed = sb.coverage_study(mean_model, own, checkpoint=tmp_path, **options)
    assert sizes.count(100) == 4
    whole = sb.coverage_study(mean_model, own, **options)
    assert_same(resumed, whole)
    np.testing.assert_array_equal(resumed.intervals["own"].lower, whole.intervals["own"].lower)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rng": 1}, "rng"),
        ({"draws": 30}, "draws"),
        ({"truths": [[0.0], [5.0], [2.0]]}, "truths"),
        ({"solvers": {"t": lambda y: textbook(1.01 * y)}}, "the answers of 't'"),
        ({"data_from": lambda x: np.repeat(x, 4)}, "data_from"),
    ],
)
def test_a_changed_study_refuses_to_resume(mean_model, tmp_path, change, named):
    call = {"solvers": {"t": textbook}, "truths": [[0.0], [1.0], [2.0]], "draws": 20, "checkpoint": tmp_path}
    sb.coverage_study(mean_model, **call)
    with pytest.raises(sb.InputError, match=f"cannot resume .*{named}"):
        sb.coverage_study(mean_model, **call | change)


def test_a_study_survives_saving(model, oe, tmp_path):
    solvers = {"a/b $é": oe, "none": lambda y: (1, 0)}
    study = sb.coverage_study(model, solvers, TRUTHS, 30, keep_intervals=True)
    study.save(tmp_path / "study.npz")
    loaded = sb.studies.CoverageStudy.load(tmp_path / "study.npz")
    assert_same(study, loaded)
    assert str(loaded) == str(study)
    assert str(loaded.intervals) == str(study.intervals)
    with pytest.raises(sb.InputError, match="exists"):
        study.save(tmp_path / "study.npz")


def test_a_study_saved_in_format_1_still_opens():
    """The sample has 20 draws of y ~ N(x, 1) at x = 0 and 3, and the interval y ± 1."""
    study = sb.studies.CoverageStudy.load(Path(__file__).parents[1] / "data" / "coverage_study_v1.npz")
    assert (study.draws, study.theta.tolist()) == (20, [0, 3])
    assert study.mean_length["y ± 1"] == pytest.approx([2, 2])
    covered = study.intervals["y ± 1"].covers(study.theta[:, None])
    assert study.coverage["y ± 1"].tolist() == covered.mean(axis=1).tolist()
