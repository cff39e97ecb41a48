from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import least_squares

import strictbounds as sb
from strictbounds.mixture import Discrepancy, IteratedRetrieval, MixtureInterval
from strictbounds.studies import ObservingSystem, mixture_pipeline

K = np.random.default_rng(0).normal(size=(8, 2))
MODEL = sb.LinearModel(K, [1.0, 1.0], noise_std=0.3)
INVERSE = np.linalg.pinv(K)
STANDARD_ERROR = 0.3 * np.linalg.norm(MODEL.h @ INVERSE)
BIASED = ObservingSystem(lambda x: K @ x, lambda y: INVERSE @ y + 0.5, MODEL.h, noise_std=0.3)


def states(count, rng=0):
    return np.random.default_rng(rng).normal(size=(count, 2))


def test_a_linear_retrieval_is_optimal_estimation():
    noise = 0.1 * (np.eye(8) + 0.5)
    model, prior = MODEL.replace(noise_cov=noise), ([1.0, -1.0], [[2.0, 0.5], [0.5, 1.0]])
    y, exact = model.simulate([0.3, 0.2], rng=0), sb.OptimalEstimation(model, *prior)
    found = IteratedRetrieval(lambda x: (K @ x, K), model.h, *prior, noise_cov=noise, tolerance=1e-12)(y)
    assert found.converged
    assert found.state == pytest.approx(exact.retrieve(y), abs=1e-6)
    assert found.std == pytest.approx(exact.posterior_std)


def test_a_curved_valley_has_the_minimum_that_scipy_finds():
    def valley(x):
        if x[1] < -2:
            raise ValueError("unphysical")
        return np.array([100 * (x[1] - x[0] ** 2), 10 * x[0]]), np.array([[-200 * x[0], 100], [10, 0]])

    y, mean = np.array([0.0, 10.0]), np.array([-1.2, 1.0])
    arguments = valley, [1, 0], mean, 9 * np.eye(2)
    found = IteratedRetrieval(*arguments, noise_std=1, tolerance=1e-10)(y)
    best = least_squares(lambda x: np.r_[valley(x)[0] - y, (x - mean) / 3], [1, 1])
    assert found.converged
    assert found.state == pytest.approx(best.x, abs=1e-4)
    stopped = IteratedRetrieval(*arguments, noise_std=1, max_iterations=1)(y)
    assert not stopped.converged
    assert "did not converge" in str(stopped)


def test_the_instrument_is_retrieved_within_its_uncertainty():
    instrument = sb.datasets.OCO2Instrument()
    simulation = ObservingSystem.for_instrument(instrument).simulate(instrument.sample(8, rng=0))
    assert simulation.converged.all()
    assert (np.abs(simulation.estimate - simulation.theta) < 3 * simulation.std).all()


def test_the_discrepancy_estimate_is_the_projected_formula():
    rng, std = np.random.default_rng(0), np.array([1, 2, 1e-9, 4, 5])
    actual, simulated = (rng.normal(1, scale, (40, 5)) * std for scale in (1.0, 0.3))
    found = Discrepancy.from_residuals(actual, simulated, noise_std=std)
    values, axes = np.linalg.eigh(np.cov((actual / std).T) + np.cov((simulated / std).T) - np.eye(5))
    assert values.min() < 0 < values.max()
    assert found.cov / std / std[:, None] == pytest.approx(axes * values.clip(0) @ axes.T)
    assert found.mean == pytest.approx(actual.mean(axis=0) - simulated.mean(axis=0))


def test_a_known_discrepancy_in_the_model_restores_coverage():
    discrepancy = Discrepancy(K[:, 0], [K[:, 1]])

    class Nature:
        def simulate(self, x, draws, rng):
            return MODEL.simulate(x, draws, rng) + discrepancy.sample(draws, rng)

    solvers = {"ignored": sb.OneAtATime(MODEL), "mended": sb.OneAtATime(discrepancy.added_to(MODEL))}
    study = sb.coverage_study(MODEL, solvers, [0.0, 0.0], draws=4_000, data_from=Nature())
    assert study.coverage["ignored"] < 0.4
    assert study.coverage["mended"] == pytest.approx(0.95, abs=0.012)


def test_the_mixture_interval_covers_on_average_but_not_at_every_state():
    solver = MixtureInterval.train(
        sb.OptimalEstimation(MODEL.replace(noise_std=3), [3, 3], np.eye(2)), states(2_000)
    )
    averaged = sb.coverage_study(solver.model, {"mixture": solver}, states, draws=5_000)
    assert averaged.guarantee["mixture"] == "model-based"
    assert averaged.coverage["mixture"] == pytest.approx(0.95, abs=0.015)
    assert sb.coverage_study(solver.model, {"m": solver}, [4.0, 4.0], draws=500).coverage["m"] < 0.5
    result = solver.solve(np.vstack([K @ [50, 50], np.full(8, np.nan)]))
    assert result.status.tolist() == ["ok", "failed"]
    assert "extrapolated" in str(result)


def test_training_noise_is_independent_of_states_drawn_from_the_same_seed():
    model = sb.LinearModel(np.eye(2), [1.0, 1.0], noise_std=1)
    solver = MixtureInterval.train(
        sb.OptimalEstimation(model, [0, 0], np.eye(2)), states(1_000, rng=0), rng=0
    )
    assert solver.fit.condition(0.0).std == pytest.approx(1, rel=0.06)  # the exact posterior's


def test_strata_have_densities_and_samples():
    parts = {"a": ([1], [[0, 0]], [[1, 0], [0, 1]]), "b": ([1], [[9, 0]], [[4, 0], [0, 1]])}
    fits = {name: sb.MixtureRegression.from_parameters(*part) for name, part in parts.items()}
    given = sb.mixture.StratifiedRegression(fits).condition([0.0, 0.0, 0.0], ["b", "a", "unknown"])
    exact, grid = stats.norm([9, 0, np.nan], [2, 1, 1]), np.linspace(-3, 12, 7)
    np.testing.assert_allclose(given.pdf(grid[:, None]), exact.pdf(grid[:, None]))
    np.testing.assert_allclose(given.cdf(grid[:, None]), exact.cdf(grid[:, None]))
    np.testing.assert_allclose(given.sample(4_000, rng=0).mean(axis=0), exact.mean(), atol=0.1)
    np.testing.assert_allclose(given.kde(grid, rng=0), exact.pdf(grid[:, None]), atol=0.02)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_rows_with_no_label_are_not_pooled(missing):
    (w, u), labels = states(60).T, ["a"] * 30 + [missing] * 30
    for call in (
        lambda: mixture_pipeline(BIASED, states(60), labels),
        lambda: sb.mixture.StratifiedRegression.fit(w, u, labels),
        lambda: sb.MixtureRegression.fit(w, u, groups=labels),
        lambda: sb.studies.leave_one_site_out(w, u, labels),
        lambda: sb.studies.validate(w, {"m": (u, 1.0)}, labels),
        lambda: sb.studies.validate(w, {"m": (u, 1.0)}, groups=labels),
    ):
        with pytest.raises(sb.InputError, match=r"no label in 30 row\(s\), first row 30"):
            call()
    w[30:] = np.nan  # soundings with no reference need no site
    assert sb.studies.validate(w, {"m": (u, 1.0)}, labels).kept.sum() == 30


def test_the_pipeline_removes_a_bias_in_each_stratum():
    strata = [("land", 1)] * 100 + [("sea", 1)] * 100
    pipeline = mixture_pipeline(BIASED, np.vstack([states(100), states(100) + 20]), strata, draws=800)
    given = pipeline.apply([[0.5, 0.5], [20.5, 20.5], [20.5, 20.5]], [("land", 1), ("sea", 1), ("land", 1)])
    assert given.mean[:2] == pytest.approx([0, 40], abs=0.03)
    assert given.std[:2] == pytest.approx(STANDARD_ERROR, rel=0.1)
    assert given.extrapolated.tolist() == [False, False, True]
    study = sb.coverage_study(MODEL, {"mixture": pipeline.solver("land / 1")}, states, draws=2_000)
    assert study.coverage["mixture"] == pytest.approx(0.95, abs=0.02)
    with pytest.raises(sb.InputError, match="stratum"):
        pipeline.apply([[0, 0]])


def test_residuals_show_only_the_discrepancy_that_no_state_explains():
    system = replace(BIASED, retrieve=lambda y: INVERSE @ y)
    unexplained = np.ones(8) - K @ INVERSE @ np.ones(8)
    real = replace(system, discrepancy=Discrepancy(unexplained + K[:, 0])).simulate(
        states(400), keep_spectra=True
    )
    pipeline = mixture_pipeline(system, real.states, draws=100, residuals=real.measured - real.fitted)
    assert pipeline.strata["all"].discrepancy.mean == pytest.approx(unexplained, abs=0.06)


def test_failed_retrievals_are_counted_and_shown():
    def fragile(y):
        x = INVERSE @ y
        if x[0] > 1:
            raise RuntimeError("diverged")
        return None if x[0] < -1 else x

    pipeline = mixture_pipeline(
        replace(BIASED, retrieve=fragile), np.vstack([states(50), [np.nan, 0]]), draws=200
    )
    one = pipeline.strata["all"]
    counts = one.simulation.counts()
    assert counts.keys() == {"converged", "did not converge", "raised RuntimeError: diverged"}
    assert (one.fit.selection.excluded, one.template.selection.excluded) == (200 - counts["converged"], 1)
    assert f"{counts['raised RuntimeError: diverged']} raised RuntimeError: diverged" in str(pipeline)
    assert pipeline.solver().solve(K @ [-3, 0]).status == "failed"
    with pytest.raises(sb.InputError, match="200 did not converge"):
        mixture_pipeline(replace(BIASED, retrieve=lambda y: None), states(50), draws=200)
    with pytest.raises(sb.InputError, match="stratum 'b': too few"):
        mixture_pipeline(BIASED, states(50), ["a"] * 45 + ["b"] * 5)


def test_an_interrupted_pipeline_resumes_to_the_same_result(tmp_path):
    calls = []

    def interrupted(y):
        calls.append(1)
        if len(calls) == 150:
            raise KeyboardInterrupt
        return BIASED.retrieve(y)

    system, options = replace(BIASED, retrieve=interrupted), {"draws": 200, "checkpoint": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        mixture_pipeline(system, states(50), **options)
    resumed = mixture_pipeline(system, states(50), **options).strata["all"].simulation
    assert len(calls) < 150 + 70
    parallel = mixture_pipeline(BIASED, states(50), draws=200, n_jobs=2).strata["all"].simulation
    assert np.array_equal(resumed.states, parallel.states)
    with pytest.raises(sb.InputError, match="retrieval changed"):
        mixture_pipeline(replace(BIASED, noise_std=0.4), states(50), **options)
