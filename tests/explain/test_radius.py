"""Length, optimal estimation's coverage and a conclusion, against the radius of an ellipsoid."""

import numpy as np
import pytest
from degenerate import seeds
from hypothesis import given
from scipy import stats

import strictbounds as sb
from strictbounds._cli.main import main

Z = stats.norm.isf(0.025)
CENTRE = [0.0, 0.0]
COV = np.diag([1e8, 1.0])


@pytest.fixture
def model():
    """y = a + b + noise, with a all but free. So the bias in a is at most the radius."""
    return sb.LinearModel([[1.0, 1]], [1, 0], noise_std=1, functional_names=["$a$"])


def test_lengths_lie_between_the_two_closed_forms(model):
    sweep = sb.sweep_radius(model, CENTRE, COV, [1, 3, 10])
    bias_aware = stats.foldnorm.isf(0.05, sweep.radii)
    assert (sweep.lengths >= 2 * bias_aware * (1 - 1e-3)).all()
    assert (sweep.lengths <= 2 * (sweep.radii + Z) * (1 + 1e-3)).all()
    assert sweep.baseline == np.inf
    assert sweep.oe_length == pytest.approx(2 * Z * 2**0.5)
    assert sweep.oe_coverage == pytest.approx(stats.foldnorm.cdf(Z * 2**0.5, sweep.radii), abs=1e-6)
    assert sweep.prior_radius == pytest.approx(stats.chi(2).ppf(0.999))


@given(seeds)
def test_the_worst_coverage_is_the_least_on_the_edge(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(2, 2)) + 3 * np.eye(2)
    centre = rng.normal(size=2)
    model = sb.LinearModel(rng.normal(size=(3, 2)), rng.normal(size=(2, 2)), noise_std=3)
    oe = sb.OptimalEstimation(model, centre, root @ root.T)
    angles = np.linspace(0, np.pi, 2000)
    edge = centre + 2.5 * np.column_stack([np.cos(angles), np.sin(angles)]) @ root.T
    assert oe.worst_coverage(2.5) == pytest.approx(oe.coverage(edge).min(axis=0), abs=1e-5)


@pytest.mark.parametrize(("y", "claim"), [(20, {"above": 10}), (-20, {"below": -10})])
def test_the_conclusion_breaks_where_the_end_meets_it(model, y, claim):
    found = sb.breakdown_radius(model, [y], CENTRE, COV, **claim)
    assert 10 - stats.norm.isf(0.02) < found.radius < 10 - stats.norm.isf(0.05) + 0.01
    for factor, holds in ((1.0, True), (1.002, False)):
        bounded = model.replace(constraints=sb.Constraints.ellipsoid(CENTRE, COV, factor * found.radius))
        result = sb.interval(bounded, [y], reference=CENTRE)
        assert (min(abs(result.lower), abs(result.upper)) > 10) == holds
    assert f"breaks down at {found.radius:.3g}" in str(found)


def test_conclusions_that_always_or_never_hold(model):
    assert np.isnan(sb.breakdown_radius(model, [20], CENTRE, COV, above=19).radius)
    boxed = model.replace(constraints=sb.Constraints(lower={1: -1}, upper={1: 1}))
    assert sb.breakdown_radius(boxed, [20], CENTRE, COV, above=10, below=30).radius == np.inf


def test_a_rejected_or_empty_ellipsoid_supports_nothing():
    model = sb.LinearModel([[1.0]], [1], noise_std=1, constraints=sb.Constraints(lower=0.9))
    found = sb.breakdown_radius(model, [20], [0], [[1]], above=0)
    statuses = {rung.radius: (rung.status, rung.holds) for rung in found.rungs}
    assert statuses[0.5] == ("empty", False)
    assert statuses[4] == ("rejected", False)
    assert 16 <= found.holds_from < 23
    assert np.isnan(sb.sweep_radius(model, [0], [[1]], [0.5, 2]).lengths).tolist() == [True, False]
    legend = sb.plots.ends_against_radius(found, sb.plots.panels()[1]).get_legend()
    assert "empty or rejected" in [text.get_text() for text in legend.get_texts()]


def test_an_ellipsoid_on_some_elements(model):
    sweep = sb.sweep_radius(model, CENTRE, np.eye(2), [3], elements=1)
    assert sweep.lengths == pytest.approx(sb.sweep_radius(model, CENTRE, COV, [3]).lengths, rel=1e-3)
    assert sweep.prior_radius == pytest.approx(stats.norm.isf(0.0005))
    assert 7.9 < sb.breakdown_radius(model, [20], CENTRE, np.eye(2), above=10, elements=1).radius < 8.4


def test_priors_that_come_from_y_stay_out_of_the_ellipsoid(reference, capsys):
    path = reference / "jpl_l2_land.h5"
    problem = sb.load(path)
    assert problem.elements_from_y
    assert main(["explain", str(path), "--radii", "3"]) == 0
    radius = stats.chi(problem.model.p - len(problem.elements_from_y)).ppf(0.999)
    assert f"A radius of {radius:.3g} holds" in capsys.readouterr().out


def test_bad_requests(model):
    with pytest.raises(sb.InputError, match="positive"):
        sb.sweep_radius(model, CENTRE, COV, [0])
    with pytest.raises(sb.InputError, match="cov"):
        sb.breakdown_radius(model, [0], CENTRE, -COV, above=0)
    with pytest.raises(sb.InputError, match="above, below or both"):
        sb.breakdown_radius(model, [0], CENTRE, COV)
    with pytest.raises(sb.InputError, match="nothing is both"):
        sb.breakdown_radius(model, [0], CENTRE, COV, above=1, below=0)


def test_the_figure_shows_the_sweep(model):
    sweep = sb.sweep_radius(model, CENTRE, COV, [3, 1])
    left, right = sb.plots.length_against_radius(sweep, sb.plots.panels()[1]).figure.axes
    assert left.lines[0].get_ydata() == pytest.approx(sweep.lengths[::-1])
    assert right.lines[0].get_ydata() == pytest.approx(sweep.oe_coverage[::-1])


def test_the_command_line(model, tmp_path, capsys):
    path = str(tmp_path / "problem.npz")
    figure = tmp_path / "radius.png"
    np.savez(path, K=model.K, h=model.h, y=[20], noise_std=1, prior_mean=CENTRE, prior_cov=COV)
    words = ["explain", path, "--radii", "1", "3", "--above", "10", "--figure", str(figure)]
    assert main(words) == 0
    printed = capsys.readouterr().out
    assert "worst coverage" in printed
    assert sb.breakdown_radius(model, [20], CENTRE, COV, above=10).verdict in printed
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert main(words) == 2
    assert "exists" in capsys.readouterr().err
    assert main(["explain", path, "--radii", "--map", "prior_cov="]) == 2
    assert "need a prior_cov" in capsys.readouterr().err
    assert main(["explain", path, "--radii", "--prior-ellipsoid"]) == 2
    assert "fixes the radius" in capsys.readouterr().err


def test_the_real_sounding(reference):
    problem = sb.load(reference / "oco2_ocean.npz")
    sweep = sb.sweep_radius(problem.model, problem.prior_mean, problem.prior_cov, [1, 3, 9.1])
    assert sweep.oe_coverage == pytest.approx([0.95, 0.71, 0.0], abs=0.01)
    assert sweep.lengths[-1] <= 3.9
    assert sweep.prior_radius == pytest.approx(9.1, abs=0.01)
