from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import strictbounds as sb
from strictbounds.mixture import GaussianMixture, MixtureRegression, StratifiedRegression

DATA = Path(__file__).parents[1] / "data"
TWO = MixtureRegression.from_parameters([0.5, 0.5], [[0, 0], [10, 4]], [[1, 0.5], [0.5, 1]])


def toy(count, rng):
    w = rng.normal(5, 1, count)
    return w, 1.75**w + rng.normal(1, np.sqrt(2), count)


def linear(count=300, seed=0):
    rng = np.random.default_rng(seed)
    w = rng.normal(400, 2, count)
    return w, w + rng.normal(0, 0.5, count)


def random_fit(rng, components, truths, predictors, spread=3.0):
    width = truths + predictors
    roots = rng.normal(size=(components, width, width + 2)) * np.exp(rng.normal(size=(components, 1, 1)))
    means, weights = rng.normal(0, spread, (components, width)), rng.dirichlet(np.ones(components))
    return MixtureRegression.from_parameters(weights, means, roots @ roots.mT, truths)


def test_weights_use_the_marginal_of_the_retrieval():
    given = TWO.condition(4.0)
    assert given.weights == pytest.approx([0.000335, 0.999665], abs=1e-6)
    assert given.mean == pytest.approx(9.997, abs=5e-4)
    assert np.ndim(given.mean) == np.ndim(given.quantile(0.5)) == np.ndim(given.cdf(1.0)) == 0


def test_far_and_missing_retrievals_are_flagged_row_by_row():
    given = TWO.condition(np.ma.array([4.0, 60.0, np.nan, np.inf, 4.0], mask=[0, 0, 0, 0, 1]))
    assert given.status.tolist() == ["ok", "extrapolated", "missing", "missing", "missing"]
    assert given.mean[1] == pytest.approx(38)
    for values in (given.std, given.quantile(0.1), given.cdf(9.0), given.sample(1)[0], given.log_density(9)):
        assert np.isnan(values).tolist() == [False, False, True, True, True]
    assert "1 ok, 1 extrapolated, 3 missing" in str(given)
    assert TWO.condition([]).interval()[0].shape == (0,)


def test_the_toy_problem():
    rng = np.random.default_rng(0)
    fit = sb.MixtureRegression.fit(*toy(5_000, rng), rng=0)
    given = fit.condition([13.76, 22.41])
    assert given.mean == pytest.approx([4.5364, 5.4567], abs=0.04)
    assert given.std == pytest.approx([0.1974, 0.1193], rel=0.15)
    w, u = toy(50_000, rng)
    lower, upper = fit.condition(u).interval()
    assert np.mean((lower <= w) & (w <= upper)) == pytest.approx(0.95, abs=0.012)


def test_tiny_units():
    w, u = linear(5_000)
    given = MixtureRegression.fit(w * 1e-6, u * 1e-6).condition(400e-6)
    assert given.std == pytest.approx(0.485e-6, rel=0.03)


def test_a_fit_is_the_same_in_any_units():
    w, u = toy(600, np.random.default_rng(1))
    plain = MixtureRegression.fit(w, u, components=4).condition(u[:50])
    scaled = MixtureRegression.fit(w * 1e-21, 1e15 - u * 1e12, components=4).condition(1e15 - u[:50] * 1e12)
    assert scaled.quantile([0.025, 0.975]) * 1e21 == pytest.approx(plain.quantile([0.025, 0.975]), rel=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(1, 3), st.integers(1, 3))
def test_conditioning_is_the_joint_density_over_the_marginal(seed, components, truths, predictors):
    rng = np.random.default_rng(seed)
    fit = random_fit(rng, components, truths, predictors)
    joint, points = fit.joint, fit.joint.sample(5, rng)

    def density(part):
        laws = (
            stats.multivariate_normal(m[part], c[part, part])
            for m, c in zip(joint.means, joint.covariances, strict=True)
        )
        return joint.weights @ [law.pdf(points[:, part]) for law in laws]

    given = fit.condition(points[:, truths:])
    found = given.log_density(points[:, :truths].reshape(given.shape))
    assert found == pytest.approx(np.log(density(slice(None)) / density(slice(truths, None))), abs=1e-7)
    assert joint.log_density(points) == pytest.approx(np.log(density(slice(None))), abs=1e-7)


@given(st.integers(0, 10_000), st.sampled_from([1e-12, 1e-3, 0.025, 0.5, 0.9]), st.sampled_from([1, 30, 1e4]))
def test_quantiles_invert_the_cdf(seed, q, separation):
    rng = np.random.default_rng(seed)
    joint = random_fit(rng, 4, 1, 1).joint
    fit = MixtureRegression.from_parameters(joint.weights, joint.means * [separation, 0.3], joint.covariances)
    given = fit.condition(rng.normal(0, 3, 40))
    assert given.cdf(given.quantile(q)) == pytest.approx(q, rel=1e-7)


def test_a_quantile_in_the_gap_between_two_modes():
    given = MixtureRegression.from_parameters([0.5, 0.5], [[-500, 0], [500, 0]], np.eye(2)).condition(0.0)
    assert given.cdf(given.quantile(0.5)) == pytest.approx(0.5)
    assert given.quantile([0, 0.25, 0.75, 1]) == pytest.approx([-np.inf, -500, 500, np.inf])


def test_moments_density_cdf_and_kernel_estimate_agree():
    given, grid = TWO.condition([1.5, 2.0]), np.linspace(-8, 18, 2_001)
    density = given.pdf(grid[:, None])
    assert np.trapezoid(grid[:, None] * density, grid, axis=0) == pytest.approx(given.mean)
    assert np.trapezoid((grid[:, None] - given.mean) ** 2 * density, grid, axis=0) == pytest.approx(
        given.std**2
    )
    assert integrate.quad(given[1].pdf, -20, 8.5)[0] == pytest.approx(given.cdf(8.5)[1])
    assert stats.kstest(given.sample(5_000, rng=0)[:, 1], given[1].cdf).pvalue > 0.01
    single = TWO.condition(6.0)
    assert single.kde(grid[::20], rng=0) == pytest.approx(single.pdf(grid[::20]), abs=0.03)


def test_samples_of_a_vector_truth_have_its_covariance():
    given = random_fit(np.random.default_rng(3), 3, 2, 2, spread=1).condition([0.3, -0.2])
    draws = given.sample(200_000, rng=0)
    assert np.cov(draws.T) == pytest.approx(given.cov, abs=0.03 * given.cov.max())
    assert np.sqrt(given.cov.diagonal()) == pytest.approx(given.std)
    assert np.mean(draws < given.quantile(0.2), axis=0) == pytest.approx(0.2, abs=0.005)


def test_one_component_is_least_squares_and_columns_are_aligned_by_name():
    rng = np.random.default_rng(0)
    u = pd.DataFrame(rng.normal(size=(400, 2)) * [1, 1e6], columns=["a", "b"])
    w = u.to_numpy() @ [[1, 2], [3e-6, -1e-6]] + rng.normal(size=(400, 2))
    fit, design = MixtureRegression.fit(w, u), np.column_stack([np.ones(400), u])
    assert fit.selection.best.components == 1
    assert fit.condition(u[["b", "a"]]).mean == pytest.approx(
        design @ np.linalg.lstsq(design, w)[0], abs=1e-7
    )
    with pytest.raises(sb.InputError, match="labels"):
        fit.condition(u.rename(columns={"a": "c"}))


def test_bic_finds_parallel_elongated_clusters_and_matches_scikit_learn():
    from sklearn.mixture import GaussianMixture as Theirs

    law = GaussianMixture([0.4, 0.6], [[0, 0], [0, 3]], [[[100, 99.9], [99.9, 100]]] * 2)
    samples = law.sample(800, rng=0)
    best = GaussianMixture.fit(samples).selection.best
    assert (best.components, best.family) == (2, "tied")
    theirs = Theirs(
        2, covariance_type="tied", means_init=law.means, precisions_init=np.linalg.inv(law.covariances[0])
    )
    assert best.bic == pytest.approx(theirs.fit(samples).bic(samples), abs=0.1)


def test_shared_truths_count_once_but_rounded_ones_do_not():
    rng = np.random.default_rng(0)
    w = np.repeat(rng.normal(400, 4, 50), 10)
    selection = MixtureRegression.fit(
        w, w + np.repeat(rng.normal(size=50), 10) + rng.normal(size=500)
    ).selection
    assert (selection.independent, selection.best.components) == (50, 1)
    w, u = linear()
    assert MixtureRegression.fit(w.round(1), u, components=1).selection.independent == 300


def test_an_outlier_gets_no_spike():
    w, u = linear()
    fit = MixtureRegression.fit(np.r_[w, 440], np.r_[u, 480], components=[1, 2], families="full")
    assert "widened" in str(fit)
    assert fit.condition([400, 480]).std == pytest.approx(0.485, rel=0.15)


W, U = linear()


@pytest.mark.parametrize(
    ("truth", "retrieved", "options", "message"),
    [
        (W[:10], U[:10], {}, "too few samples"),
        (W, np.column_stack([U, np.full(300, 0.1)]), {}, r"'retrieved\[1\]' is constant"),
        (np.r_[W[1:], np.nan], U, {}, r"truth\[299\] is NaN.*drop_missing"),
        (W, np.r_[U[1:], -999999], {}, "fill value"),
        (W, np.column_stack([U, 2 * U]), {}, r"retrieved\[0\].*retrieved\[1\].*linear functions"),
        (W, U[1:], {}, "one row for each sample"),
        (pd.Series(W), pd.Series(U)[::-1], {}, "row labels"),
        (W, U, {"components": 3, "max_iterations": 1}, "not converged"),
        (W, U, {"components": 200}, "too few samples"),
        (W, U, {"components": 0}, "whole number"),
        (W, U, {"families": "VVV"}, "families"),
    ],
)
def test_unusable_samples_are_refused(truth, retrieved, options, message):
    with pytest.raises(sb.InputError, match=message):
        MixtureRegression.fit(truth, retrieved, **options)


def test_dropped_rows_are_counted():
    fit = MixtureRegression.fit(np.r_[W, np.nan, 1], np.r_[U, 1, np.inf], drop_missing=True, components=1)
    assert (fit.selection.samples, fit.selection.excluded) == (300, 2)
    assert "2 row(s) with a missing value" in str(fit)


def test_given_parameters():
    joint = random_fit(np.random.default_rng(0), 3, 1, 2).joint
    as_in_r = MixtureRegression.from_mclust(
        joint.weights, joint.means.T, np.moveaxis(joint.covariances, 0, -1)
    )
    assert as_in_r.joint.covariances == pytest.approx(joint.covariances)
    with pytest.raises(sb.InputError, match="sum to 1"):
        MixtureRegression.from_parameters([1, 1], [[0, 0], [1, 1]], np.eye(2))
    with pytest.raises(sb.InputError, match="positive definite"):
        MixtureRegression.from_parameters([1], [[0, 0]], [[1, 2], [2, 1]])


def test_a_template_may_have_dependent_columns():
    template = GaussianMixture.fit(np.column_stack([W, U, W - U]), components=1)
    draws = template.sample(2_000, rng=0)
    assert draws[:, 2] == pytest.approx(draws[:, 0] - draws[:, 1], abs=1e-4)
    assert draws.std(axis=0) == pytest.approx([W.std(), U.std(), (W - U).std()], rel=0.05)


def test_save_and_load(tmp_path):
    fit = MixtureRegression.fit(pd.Series(W, name="true"), pd.Series(U, name="seen"), components=[1, 2])
    fit.save(tmp_path / "fit.npz")
    again = MixtureRegression.load(tmp_path / "fit.npz")
    assert (str(again), again.selection) == (str(fit), fit.selection)
    assert np.array_equal(again.condition(U).mean, fit.condition(U).mean)
    with pytest.raises(sb.InputError, match="exists"):
        fit.save(tmp_path / "fit.npz")


def test_version_1_files_open():
    assert MixtureRegression.load(DATA / "mixture_v1.npz").condition(60).mean == pytest.approx(38)
    strata = StratifiedRegression.load(DATA / "mixture_strata_v1.npz")
    given = strata.condition([400, 400, 400], ["south", "east", "north"])
    assert given.status.tolist() == ["ok", "no model", "ok"]
    assert given.mean == pytest.approx([400.94, np.nan, 399.06], abs=0.1, nan_ok=True)
    assert "1 no model. No fit for strata such as ['east']" in given.summary()
    with pytest.raises(sb.InputError, match="StratifiedRegression"):
        MixtureRegression.load(DATA / "mixture_strata_v1.npz")
