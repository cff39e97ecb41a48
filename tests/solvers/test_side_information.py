"""Version 3."""

from functools import partial

import numpy as np
import pytest
from covering import assert_covers
from degenerate import assert_same_ends, random_case, seeds
from hypothesis import example, given, settings
from scipy import stats

import strictbounds as sb

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
Z = stats.norm.isf


@pytest.fixture
def model():
    """Only a + b is measured, and the target is a."""
    return sb.LinearModel(
        [[1.0, 1.0]], [1, 0], noise_var=1, constraints=sb.Constraints(lower=0), names=["a", "b"]
    )


def random_items(case):
    p, rng = case.model.p, case.rng
    targets = [int(rng.integers(p)), rng.integers(-1, 2, p) * 1.0, rng.normal(size=p)]
    kinds = [
        sb.Exact,
        partial(sb.Measurement, std=0.5),
        partial(sb.Range, half_width=1),
        partial(sb.Range, alpha=0.01, half_width=1),
    ]
    return [kinds[rng.integers(4)](targets[rng.integers(3)]) for _ in range(rng.integers(1, 4))]


@settings(max_examples=200)
@given(seeds)
@example(2272543431)  # a set that is one point, to rounding
@example(706850239)  # an exact value that equalities already fix
def test_each_draw_is_the_base_solver_on_the_cut_set(seed):
    case = random_case(seed)
    model, items = case.model, random_items(case)
    solver = sb.SideInformation(model, items, base=sb.OneAtATime)
    y, side = model.simulate(case.truth, 4, case.rng), solver.simulate_side(case.truth, 4, case.rng)
    result, values = solver.solve(y, side=side), iter(side[3])
    constraints = model.constraints
    for item, budget in zip(items, solver.budgets, strict=True):
        a, low = model.states.weights(item.target, "target"), next(values)
        high = next(values) if isinstance(item, sb.Range) else low
        reach = item.std * Z(budget / 2) if item.std else 1e-12
        constraints = constraints & sb.Constraints(A=[a, -a], b=[high + reach, reach - low])
    if result.status[3] == "empty":
        with pytest.raises(sb.InputError, match="contradictory"):
            model.replace(constraints=constraints)
    else:
        wanted = sb.OneAtATime(model.replace(constraints=constraints), solver.gamma).solve(y[3])
        assert_same_ends([result.lower[3], result.upper[3]], [wanted.lower, wanted.upper], 1e-6)


@pytest.mark.parametrize("alpha", [0.32, 0.05])
def test_it_covers_on_degenerate_problems(alpha):
    for seed in range(150):
        case = random_case(seed)
        model, items = case.model, random_items(case)
        y = model.simulate(case.truth, 500, case.rng)
        for reference in (None, case.truth, case.rng.normal(0, 5, model.p)):
            solver = sb.SideInformation(model, items, alpha, reference)
            assert solver.gamma + solver.budgets.sum() <= alpha * (1 + 1e-12)
            result = solver.solve(y, side=solver.simulate_side(case.truth, 500, case.rng))
            assert_covers(result, model.h @ case.truth, alpha)


@pytest.mark.parametrize(("base", "share"), [(sb.Conditional, 1), (sb.PriorOptimized, 1), (None, 0.9)])
def test_closed_forms(model, base, share):
    """`share` is the part of the inner level that these ends spend."""

    def z(level):
        return Z(share * level)

    def ends(item, side, **options):
        solver = sb.SideInformation(model, [item], reference=[50, 30], base=base, **options)
        result = solver.solve([100.0], side=side)
        assert result.guarantee == "finite-sample"
        return pytest.approx((result.lower, result.upper))

    assert ends(sb.Exact("b"), 40) == (60 - z(0.025), 60 + z(0.025))
    assert ends(sb.Range("b"), (38, 41)) == (59 - z(0.025), 62 + z(0.025))
    assert ends(sb.Range("b"), (38, np.inf)) == (0, 62 + z(0.025))
    assert ends(sb.Range("b", alpha=0.01), (38, 41)) == (59 - z(0.02), 62 + z(0.02))
    half = z(0.015) + 2 * Z(0.01)
    assert ends(sb.Measurement("b", std=2, alpha=0.02), 40) == (60 - half, 60 + half)
    assert ends(sb.Measurement({"b": -2}, std=4), -80, gamma=0.03) == (60 - half, 60 + half)


def test_the_chosen_split_is_nearly_the_best(model):
    solver = sb.SideInformation(model, [sb.Measurement("b", std=0.3)], reference=[50, 50])
    spent = np.linspace(1e-5, 0.05 - 1e-5, 2000)
    best = 2 * (Z(0.9 * (0.05 - spent) / 2) + 0.3 * Z(spent / 2)).min()
    assert solver.solve([100.0], side=50).length == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [{}, {"reference": [5, 5]}, {"base": sb.OneAtATime}, {"base": partial(sb.Simultaneous, engine="conic")}],
)
def test_a_bad_side_value_costs_only_its_draw(model, options):
    solver = sb.SideInformation(model, [sb.Range("b")], **options)
    result = solver.solve(
        np.full((5, 1), 10.0), side=np.array([[4, 6], [-3, -2], [np.nan, 1], [6, 4], [0, 1]])
    )
    assert result.status.tolist() == ["ok", "empty", "failed", "empty", "ok"]
    assert "contradicts" in result.reasons[1]
    assert "side value is missing" in result.reasons[2]


def test_side_values_by_column_by_item_or_by_name(model):
    solver = sb.SideInformation(model, [sb.Range("a"), sb.Measurement("b", std=1)])
    y, measured = np.full((2, 1), 10.0), np.array([4.0, 5.0])
    wanted = solver.solve(y, side=np.array([[0, 9, 4], [0, 9, 5]])).lower
    for side in ([(0, 9), measured], {"b": measured, "a": (0, 9)}):
        np.testing.assert_array_equal(solver.solve(y, side=side).lower, wanted)
    with pytest.raises(sb.InputError, match=r"side must have shape \(3,\) or \(2, 3\)"):
        solver.solve(y, side=measured)


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([sb.Measurement("b", 1, alpha=0.04), sb.Range("a", alpha=0.02)], {}, "budgets exceed alpha"),
        ([sb.Measurement("b", 1, alpha=0.05)], {}, "leaves nothing"),
        ([sb.Measurement("b", 1, alpha=0.02)], {"gamma": 0.04}, "budgets exceed alpha"),
        ([sb.Exact("c")], {}, "unknown state name 'c'"),
        ([sb.Exact("b")], {"reference": [1, 2, 3]}, "reference must have shape"),
        ([sb.Exact("b")], {"base": sb.OptimalEstimation}, "base must be"),
        ([sb.Exact("b")], {"base": sb.PriorOptimized}, "needs a reference"),
        ([], {}, "items must be"),
    ],
)
def test_bad_set_ups_are_refused(model, items, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.SideInformation(model, items, **options)


def test_a_measurement_as_a_row_of_k(model):
    result = sb.Conditional(model.with_measurement("b", std=2)).solve([100, 40])
    assert (result.lower, result.upper) == pytest.approx(60 + Z(0.025) * np.sqrt(5) * np.array([-1, 1]))


def test_surface_pressure_shortens_the_real_interval(reference, expected):
    problem, x = sb.load(reference / "oco2_ocean.npz"), expected("oco2_ocean")["truth"]
    model, y = problem.model, problem.model.simulate(x, 4000, rng=0)
    solver = sb.SideInformation(
        model, [sb.Measurement("surface_pressure", std=10.0)], reference=problem.prior_mean
    )
    result = solver.solve(y, side=solver.simulate_side(x, 4000, rng=1))
    assert sb.interval(model, y, reference=problem.prior_mean).length.mean() == pytest.approx(13.3, abs=0.05)
    assert result.length.mean() == pytest.approx(10.5, abs=0.05)
    assert result.covers(model.h @ x).mean() >= 0.95


@pytest.mark.parametrize("reference", [None, [5, 5]])
def test_side_information_that_conflicts_with_y_rejects_the_model(model, reference):
    solver = sb.SideInformation(model, [sb.Measurement("b", std=1)], reference=reference)
    with pytest.warns(sb.ModelMisfitWarning):
        assert solver.solve([[10.0], [10.0]], side=[14, 30]).rejected.tolist() == [False, True]
