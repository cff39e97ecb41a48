"""Labels when the data reject the model, or affine ends cross."""

import numpy as np
import pytest
from degenerate import random_case, seeds
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import strictbounds as sb
from strictbounds._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
POSITIVE = sb.Constraints(lower=0)
Z = stats.norm.isf(0.025)
ALTERNATING = np.resize([1.0, -1.0], 100)


def mean_of(channels, **options):
    return sb.LinearModel(np.ones((channels, 1)), [1], noise_std=1, **options)


@pytest.mark.parametrize("reference", [None, [5]])
def test_a_rejected_mean_has_the_length_that_its_scatter_gives(reference):
    y = 5 + 3 * ALTERNATING
    with pytest.warns(sb.ModelMisfitWarning, match="3.02 times the stated noise"):
        result = sb.interval(mean_of(100), y, reference=reference)
    assert (result.status, result.guarantee) == ("rejected", "none")
    assert_allclose([result.lower, result.upper], 5 + Z * stats.sem(y) * np.array([-1, 1]), rtol=1e-7)
    assert "finite-sample" not in str(result)


def test_a_named_solver_is_relabelled_on_request_and_never_widened():
    solver, y = sb.Conditional(mean_of(100)), 5 + 3 * ALTERNATING
    plain, checked = solver.solve(y), solver.solve(y, check_fit=True)
    assert (plain.status, checked.status, checked.guarantee) == ("ok", "rejected", "none")
    assert (checked.lower, checked.upper) == (plain.lower, plain.upper)
    assert sb.Simultaneous(solver.model).solve(y, check_fit=True).status == "empty"


def test_in_a_batch_only_the_rejected_draws_change():
    y = np.tile(5 + ALTERNATING, (200, 1))
    y[3] = 5 + 3 * ALTERNATING
    y[4, 0] = np.nan
    result = sb.interval(mean_of(100), y)
    assert result.counts() == {"ok": 198, "unbounded": 0, "empty": 0, "failed": 1, "rejected": 1}
    assert result.guarantee == "finite-sample"  # one in 199 is no more than chance
    assert [row.guarantee for row in result.rows()][2:4] == ["finite-sample", "none"]
    assert_allclose(result.length[2:4], 2 * Z * np.array([0.1, stats.sem(y[3])]), rtol=1e-6)
    assert sb.interval(mean_of(100), y[[3] * 5 + [0] * 100]).guarantee == "none"


@given(seeds)
def test_widening_never_narrows(seed):
    case = random_case(seed)
    model = case.model
    y = model.simulate(case.truth, 4, case.rng) + 6 * case.rng.standard_normal((4, model.n))
    for reference in (None, case.truth):
        plain = sb.Adaptive(model, reference).solve(y)
        result = sb.interval(model, y, reference=reference)
        assert_array_equal(np.reshape(result.status, (4, -1))[:, 0] == "rejected", result.rejected)
        assert not (result.lower > plain.lower).any()
        assert not (result.upper < plain.upper).any()


@pytest.mark.parametrize("guess", [None, [10, 10]])
def test_a_rejected_interval_is_that_of_noise_as_large_as_the_residuals(guess):
    K = np.tile(np.eye(2), (50, 1))
    model = sb.LinearModel(K, [1, 1], noise_std=1, constraints=POSITIVE)
    y = 10 + 3 * np.repeat(ALTERNATING[:50], 2)
    result = sb.interval(model, y, reference=guess)
    wanted = sb.Adaptive(model.replace(noise_std=3), guess).solve(y)
    assert result.status == "rejected"
    assert_allclose([result.lower, result.upper], [wanted.lower, wanted.upper])


@pytest.mark.parametrize("with_prior", [False, True])
def test_the_measured_spectrum_widens_about_as_if_its_noise_were_stated_larger(reference, with_prior):
    """Not exactly, since the weights stay those for the stated noise."""
    problem = sb.load(reference / "oco2_ocean.npz")
    guess = problem.prior_mean if with_prior else None
    result = sb.interval(problem.model, problem.y, reference=guess)
    noisier = problem.model.replace(noise_std=problem.model.noise.std * np.sqrt(result.s2 / result.fit.dof))
    assert result.status == "rejected"
    assert result.length > 1.5 * sb.Adaptive(problem.model, guess).solve(problem.y).length
    assert result.length == pytest.approx(sb.Adaptive(noisier, guess).solve(problem.y).length, rel=0.25)


def test_constraints_that_the_data_contradict_are_rejected(reference):
    problem = sb.load(reference / "oco2_ocean.npz")
    reach = 3 * np.sqrt(problem.prior_cov.diagonal())
    box = sb.Constraints(lower=problem.prior_mean - reach, upper=problem.prior_mean + reach)
    model = problem.model.replace(noise_std=2.2209 * problem.model.noise.std, constraints=box)
    with pytest.warns(sb.ModelMisfitWarning, match="The constraints raise s² by 17"):
        result = sb.interval(model, problem.y, reference=problem.prior_mean)
    assert stats.chi2.sf(result.s2, result.fit.dof) > 0.1  # s² alone would pass
    assert result.status == "rejected"


def test_many_channels_do_not_hide_a_contradicted_bound():
    result = sb.interval(mean_of(100, constraints=POSITIVE), 0.9 * ALTERNATING - 0.5)
    assert result.fit.rise == pytest.approx(25)
    assert result.p_value == pytest.approx(1 - stats.chi2.cdf(25, 1) ** 2)
    assert result.status == "rejected"


@pytest.mark.parametrize("level", [0.001, 0.05, 0.5])
def test_the_p_value_is_valid_where_every_constraint_is_tight(level):
    """In a box this small, both statistics reach their χ² bounds."""
    K = np.random.default_rng(0).normal(size=(12, 4))
    model = sb.LinearModel(K, np.ones(4), noise_std=1, constraints=sb.Constraints(lower=0, upper=1e-6))
    p_value = sb.OneAtATime(model).solve(model.simulate(np.zeros(4), 20_000, rng=1)).p_value
    assert 0.5 * level * 20_000 < np.count_nonzero(p_value < level) <= stats.binom.isf(1e-4, 20_000, level)


def test_crossed_ends_are_reported_and_the_default_replaces_them():
    model = sb.LinearModel(np.diag([1, 1e-6]), [1, 1], noise_std=1, constraints=POSITIVE)
    y, reference = [100, -2.5], [100, 0]
    affine = sb.PriorOptimized(model, reference)
    assert "ends crossed" in affine.solve(y).notes[0]
    assert "crossed in 1 of 2 intervals" in affine.solve([y, [100, 0]]).notes[0]
    assert not affine.solve([100, 0]).notes

    result = sb.interval(model, [y, [100, 0]], reference=reference)
    assert result.covers(100).all()
    parts = sb.Conditional(model, 0.005).solve(y), sb.PriorOptimized(model, reference, 0.045).solve([100, 0])
    assert_allclose(result.upper, [part.upper for part in parts])
    assert sb.interval(model, y).covers(100)
    with_side = sb.SideInformation(model, sb.Range(0), reference=reference)
    assert with_side.solve([[100, 0], y], np.array([[0, 500], [50, 200]])).covers(100).all()


@pytest.mark.parametrize(
    ("draws", "rejected", "code"), [(1, 0, 0), (1, 1, 1), (5, 1, 1), (100, 1, 0), (100, 2, 1), (1000, 4, 0)]
)
@pytest.mark.parametrize("stacked", [False, True])
def test_the_exit_code_allows_for_chance(tmp_path, capsys, draws, rejected, code, stacked):
    y = np.tile(ALTERNATING[:10], (draws, 1))
    y[:rejected] *= 5
    ids = {"id": np.arange(draws)} if stacked else {}
    np.savez(tmp_path / "p.npz", K=np.ones((10, 1)), h=[1.0], y=y, noise_std=1.0, **ids)
    assert main(["solve", str(tmp_path / "p.npz"), "-o", str(tmp_path / "out.csv")]) == code
    frame = sb.files.read_results(tmp_path / "out.csv")
    assert frame.status.tolist() == ["rejected"] * rejected + ["ok"] * (draws - rejected)
    one_wrong_model = code == 1 and not stacked
    assert_array_equal(frame.guarantee == "none", frame.rejected | one_wrong_model)
    assert ("rejected" in capsys.readouterr().out) == bool(rejected)


def test_a_study_counts_shows_and_stores_rejections(tmp_path):
    model = mean_of(100)
    solvers = {"default": lambda y: sb.interval(model, y), "plain": sb.Conditional(model)}
    noisier = model.replace(noise_std=3)
    sb.coverage_study(model, solvers, [5], 400, data_from=noisier, keep_intervals=True).save(
        tmp_path / "s.npz"
    )
    study = sb.studies.CoverageStudy.load(tmp_path / "s.npz")
    assert study.rejected == {"default": [400], "plain": [0]}
    assert study.coverage["default"] > 0.91
    assert study.coverage["plain"] < 0.6
    assert study.intervals["default"].counts()["rejected"] == 400
    assert "rejected" in str(study)
    assert "rejected" in str(study.summary())
    for draw, label in (
        (sb.plots.interval_ladder, "rejected (100)"),
        (sb.plots.coverage_against_length, "100% rejected"),
    ):
        options = {"solver": "default"} if draw is sb.plots.interval_ladder else {}
        assert label in " ".join(text.get_text() for text in draw(study, **options).get_legend().get_texts())
