"""Small problems with closed forms, and other people's problems with published answers, on every engine."""

from functools import partial

import numpy as np
import pytest
from degenerate import assert_same_ends
from scipy import stats

import strictbounds as sb
from strictbounds._engines.conic import installed_backends

K, Y = np.array([[1, 0.5], [0.5, 1]]), np.array([20.0, 25.0])
POSITIVE = sb.Constraints(lower=0)
ENGINES = {
    "path": {"engine": "path"},
    "clarabel": {"engine": "conic"},
    "ecos": {"engine": "conic", "backend": "ecos"},
    "osqp": {"engine": "conic", "fit_backend": "osqp"},
}


@pytest.fixture(params=ENGINES)
def options(request):
    if request.param == "ecos" and "ecos" not in installed_backends():
        pytest.skip("ECOS has no wheel for this platform")
    return ENGINES[request.param]


@pytest.fixture
def version_2(options):
    def solve(K, h, y, constraints=POSITIVE, **model):
        model = model if any(name.startswith("noise") for name in model) else {"noise_var": 1, **model}
        return sb.OneAtATime(sb.LinearModel(K, h, constraints=constraints, **model), **options).solve(y)

    return solve


def assert_interval(result, lower, upper):
    assert (result.lower, result.upper) == pytest.approx((lower, upper), abs=1e-5)


@pytest.mark.parametrize("upper", [None, 1e8, 1e20, np.inf])
@pytest.mark.parametrize("unit", [1.0, 1e-12])
def test_units_and_far_bounds_change_nothing(version_2, upper, unit):
    scale = np.array([1, unit])
    bounds = sb.Constraints(0, None if upper is None else upper / scale)
    assert_interval(version_2(K * scale, scale, Y, bounds), 28.15213, 31.84787)


def test_units_of_the_data_change_nothing(version_2):
    assert_interval(version_2(K * 1e-21, [1, 1], Y * 1e-21, noise_std=1e-21), 28.15213, 31.84787)


def test_correlated_noise(version_2):
    result = version_2([[1], [2]], [1], [1, 3], noise_cov=[[1, 0.9], [0.9, 1]])
    assert_interval(result, 1.06367, 2.50775)


def test_data_outside_the_constraints(version_2, options):
    result = version_2([[1]], [1], [-3])
    assert_interval(result, 0, 0.58350)
    assert (result.s2, result.radius**2, result.p_value) == pytest.approx((9, 12.841459, stats.chi2.sf(9, 1)))
    model = sb.LinearModel([[1]], [1], noise_var=1, constraints=POSITIVE)
    empty = sb.Simultaneous(model, **options).solve([-3])
    assert empty.status == "empty"
    assert np.isnan(empty.lower)
    assert_interval(sb.Simultaneous(model, reduced=True, **options).solve([-3]), 0, 0.58350)


def test_an_unseen_variable_is_named(version_2):
    result = version_2([[1, 0]], [0, 1], [1], names=["seen", "hidden"])
    assert_interval(result, 0, np.inf)
    assert result.status == "unbounded"
    assert "unbounded above: hidden can move" in str(result)


def test_a_far_bound_holds_when_nothing_else_does(version_2):
    result = version_2([[1, -1]], [1, 0], [0], sb.Constraints(0, 1e8))
    assert result.upper == pytest.approx(1e8, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "method", "tolerance"),
    [
        ("oco2_ocean", "one_at_a_time", 1e-6),
        ("oco2_ocean", "simultaneous", 1e-6),
        ("oco2_ocean", "prior_optimized", 1e-6),
        ("jet_nonnegative", "one_at_a_time", 1e-6),
        ("jet_decreasing", "one_at_a_time", 1e-6),
        ("jet_convex", "one_at_a_time", 1e-6),
        ("unfolding_40", "one_at_a_time", 3e-4),
        ("unfolding_40", "simultaneous", 3e-4),
        ("unfolding_40", "prior_optimized", 3e-4),
        ("unfolding_80_smooth", "one_at_a_time", 3e-4),
        ("unfolding_80_adversarial", "one_at_a_time", 3e-4),
    ],
)
@pytest.mark.parametrize("engine", ["path", "conic"])
@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
def test_reference_answers(reference, expected, name, method, tolerance, engine):
    problem, known = sb.load(reference / f"{name}.npz"), expected(name)
    make = {
        "one_at_a_time": sb.OneAtATime,
        "simultaneous": sb.Simultaneous,
        "prior_optimized": partial(sb.PriorOptimized, reference=problem.prior_mean),
    }[method]
    wanted = np.moveaxis(known[method][: None if engine == "path" else 3], -1, 0)
    y = known.get("y", problem.y)[: wanted.shape[1]]
    result = make(problem.model, alpha=float(known.get("alpha", 0.05)), engine=engine).solve(y)
    length = wanted[1] - wanted[0]
    clipped = np.maximum(wanted, 0.0)  # every functional here ranges over [0, inf)
    outward = np.array([clipped[0] - result.lower, result.upper - clipped[1]])
    assert (outward >= -tolerance * length).all()
    assert (outward <= tolerance * length + rounding_allowance(problem.model, result, length)).all()
    assert result.fallbacks == 0


def rounding_allowance(model, result, length):
    """Version 1 reports its radius with the blur in it. An end moves at most as fast as √(r² − s²) grows."""
    if result.method != "simultaneous":
        return 0.0
    stated = stats.chi2.isf(result.alpha, model.n)
    growth = np.sqrt((result.radius**2 - result.s2) / (stated - result.s2)) - 1
    assert (growth < 1e-5).all()
    return (growth * length.T).T


def test_the_measured_spectrum_rejects_the_model(reference, options):
    problem = sb.load(reference / "oco2_ocean.npz")
    with pytest.warns(sb.ModelMisfitWarning, match="reject the model: s² = 11,221"):
        result = sb.OneAtATime(problem.model, **options).solve(problem.y)
    assert_same_ends([result.lower, result.upper], [378.874, 389.745], 1e-4)
    assert result.rejected
    assert "no interval for them can be trusted" in " ".join(str(result).split())
    with pytest.warns(sb.ModelMisfitWarning):
        assert sb.Simultaneous(problem.model, **options).solve(problem.y).status == "empty"
    with pytest.warns(sb.ModelMisfitWarning):
        sb.interval(problem.model, [problem.y] * 2, reference=problem.prior_mean)
