import numpy as np
import pandas as pd
import pytest
from scipy import stats

import strictbounds as sb
from strictbounds.studies import leave_one_site_out, validate


def test_metrics_and_table():
    fit = sb.MixtureRegression.from_parameters([1], [[0, 0]], [[1, 0], [0, 1]])
    reference = np.array([0.1, 1.0, 2.5, -0.2, np.nan, 0.0])
    methods = {"operational": (np.ones(6), 0.5), "simulated": fit.condition([0, 0, 0, 9, 0, np.nan])}
    found = validate(reference, methods, list("aabbbb"))
    assert found.centrality["operational"] == pytest.approx(stats.norm(1, 0.5).cdf(reference[:4]))
    assert found.bias["simulated"] == pytest.approx(-reference[:4])
    assert [found.coverage("simulated", level)[0] for level in (0.95, 0.5)] == [0.75, 0.5]
    assert found.coverage("operational", site="b")[0] == 0
    assert found.improvement("simulated", "operational") == {"both": 0.5, "one": 0.25, "neither": 0.25}
    assert len(found.notes) == 3
    assert "all sites" in str(found)
    assert found.to_frame().query("site == 'a' and method == 'simulated'").coverage.tolist() == [1, 0.5]


def test_independent_soundings_get_the_textbook_limits():
    errors = np.random.default_rng(0).normal(size=200)
    found = validate(errors, {"m": (np.zeros(200), 1.0)})
    exact = stats.binomtest(int(np.sum(np.abs(errors) < 0.67449)), 200).proportion_ci()
    assert found.coverage("m", 0.5)[1:] == pytest.approx(exact)
    assert found.mean_bias("m")[1:] == pytest.approx(stats.ttest_1samp(-errors, 0).confidence_interval())


@pytest.mark.parametrize("shared", [0.3, 0.9])
def test_limits_hold_when_soundings_share_a_reference(shared):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        sizes = rng.integers(3, 30, 12)
        reference = np.repeat(rng.normal(0, np.sqrt(shared), 12), sizes)
        found = validate(reference, {"m": (rng.normal(0, np.sqrt(1 - shared), sizes.sum()), 1.0)})
        limits = found.coverage("m", 0.95), found.coverage("m", 0.5), found.mean_bias("m")
        held.append(
            [low <= true <= high for (_, low, high), true in zip(limits, (0.95, 0.5, 0), strict=True)]
        )
    assert np.mean(held, axis=0).min() > 0.92


def test_one_shared_reference_is_one_observation():
    found = validate(np.zeros(80), {"m": (np.zeros(80), 1.0)})
    assert found.coverage("m") == pytest.approx((1, 0.025, 1))
    assert np.isnan(found.mean_bias("m")[1])


def test_a_site_is_left_out_of_its_own_fit():
    rng = np.random.default_rng(0)
    truth, sites = rng.normal(0, 10, 200), np.repeat(["a", "b"], 100)
    given = leave_one_site_out(
        truth, truth + 2 * (sites == "a") + rng.normal(0, 0.1, 200), sites, components=1
    )
    found = validate(truth, {"m": given}, sites)
    assert [found.mean_bias("m", site)[0] for site in "ab"] == pytest.approx([2, -2], abs=0.05)


def test_real_pairs_one_site_out_at_a_time(reference):
    pairs = pd.read_csv(reference / "oco2_tccon_pairs.csv")
    given = leave_one_site_out(pairs.xco2_tccon, pairs.xco2_l2std, pairs.site)
    found = validate(pairs.xco2_tccon, {"mixture": given}, pairs.site)
    _, lower, upper = found.coverage("mixture")
    assert found.kept.all()
    assert lower < 0.95 < upper


def test_figures_keep_names_as_text(tmp_path):
    fit = sb.MixtureRegression.from_parameters([1], [[0, 0]], [[1, 0.5], [0.5, 1]], names=["$^$", "_u"])
    w, u = fit.joint.sample(50, rng=0).T
    found = validate(w, {"_$^$": fit.condition(u)}, ["$^$"] * 50)
    model = sb.LinearModel([[1.0]], [1.0], noise_std=1)
    study = sb.coverage_study(model, {"$^$": sb.OptimalEstimation(model, [0], [[1]])}, [[0], [1]], draws=20)
    figure, axes = sb.plots.panels(1, 6, size=(3, 3))
    sb.plots.mixture_components(fit, axes[0], truth=w, retrieved=u)
    line = sb.plots.conditional_density(fit.condition([1.0]), axes[1]).lines[0]
    assert line.get_ydata() == pytest.approx(stats.norm(0.5, np.sqrt(0.75)).pdf(line.get_xdata()))
    for draw, ax in zip(
        (sb.plots.coverage_by_site, sb.plots.centrality, sb.plots.validation_bias), axes[2:5], strict=True
    ):
        assert draw(found, ax).get_legend().texts[0].get_text() == "_$^$"
    sb.plots.head_to_head(study, study, axes[5])
    sb.plots.save(figure, tmp_path / "all.png", dpi=30)
