"""A solver written with public names alone works everywhere, and every solver keeps the same contract."""

import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest
from files_support import square_problem, stack
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import strictbounds as sb

Y = np.array([20.0, 25.0])
SOLVERS = {
    "simultaneous": sb.Simultaneous,
    "one-at-a-time": sb.OneAtATime,
    "conditional": sb.Conditional,
    "prior-optimized": lambda model: sb.PriorOptimized(model, [10, 20]),
    "oe": lambda model: sb.OptimalEstimation(model, [10, 20], np.eye(2)),
    "side": lambda model: sb.SideInformation(model, sb.Measurement(0, 1.0), reference=[10, 20]),
}
EVERY_SOLVER = pytest.mark.parametrize("name", SOLVERS)


def build(h=(1, 1), **options):
    return sb.LinearModel(
        [[1, 0.5], [0.5, 1]], h, noise_std=1, constraints=sb.Constraints(lower=0), **options
    )


class LeastSquares(sb.Solver):
    guarantee = sb.Guarantee.FINITE_SAMPLE

    def solve(self, y):
        model = self.model
        weights = model.h @ np.linalg.pinv(model.K / model.noise.std[:, None])
        estimate = (model.as_data(y) - model.offset) / model.noise.std @ weights.T
        reach = stats.norm.isf(self.alpha / 2) * np.linalg.norm(weights, axis=-1)
        return self.result(estimate - reach, estimate + reach, estimate)


class FirstChannel(sb.Solver):
    """It takes one y only, returns a bare pair, and refuses some data."""

    def solve(self, y):
        if y[0] > 1000:
            raise ZeroDivisionError("too bright")
        return y[0] - 1, y[0] + 1


class Doubled(sb.Conditional):
    method = "doubled"

    def solve(self, y):
        found = super().solve(y)
        return self.result(found.lower - found.length / 2, found.upper + found.length / 2)


@pytest.mark.parametrize("h", [[1, 1], [[1, 1]], [[1, 1], [1, 0]]])
@pytest.mark.parametrize("y", [Y, [Y], [Y, Y + 1]])
def test_a_toy_result_has_the_shape_and_ends_of_a_built_in_one(h, y):
    ours, theirs = LeastSquares(build(h)).solve(y), sb.OneAtATime(build(h)).solve(y)
    assert np.shape(ours.status) == np.shape(theirs.status)
    assert_allclose([ours.lower, ours.upper], [theirs.lower, theirs.upper], rtol=1e-7)
    assert "LeastSquares: 95% intervals, guarantee: finite-sample" in str(ours)


def test_a_toy_solver_is_studied_and_plotted():
    model = build()
    study = sb.coverage_study(model, LeastSquares(model), [10, 20], 4000, keep_intervals=True)
    assert study.coverage["LeastSquares"] == pytest.approx(0.95, abs=0.015)
    assert study.guarantee == {"LeastSquares": "finite-sample"}
    assert "LeastSquares" in sb.plots.interval_ladder(study).get_title(loc="left")


@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
@pytest.mark.parametrize(("channels", "jobs"), [(7, 1), (7, 2), (450, 1)])
def test_a_toy_solver_solves_a_stack(channels, jobs):
    class Local(LeastSquares):  # no worker could import it
        pass

    arrays = stack(6, channels) | {"lower": -np.inf}
    arrays["y"][4] += 50 * np.cos(np.arange(channels))
    rows = list(sb.files.solve(arrays, [Local, "one-at-a-time"], n_jobs=jobs))
    ours, theirs = rows[::2], rows[1::2]
    assert {row.method for row in ours} == {"Local"}
    assert [row.status for row in ours] == ["ok"] * 4 + ["rejected", "ok"]
    for field in ("lower", "upper", "s2"):
        assert_allclose(*([getattr(row, field) for row in part] for part in (ours, theirs)), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
def test_a_toy_solver_that_raises_costs_only_its_own_row():
    arrays = stack(3)
    arrays["y"][1, 0] = 2000
    rows = list(sb.files.solve(arrays, [FirstChannel, "conditional"]))
    assert [row.status for row in rows] == ["ok", "ok", "failed", "rejected", "ok", "ok"]
    assert rows[2].reason == "ZeroDivisionError: too bright"
    assert (rows[0].lower, rows[0].guarantee) == (arrays["y"][0, 0] - 1, "unstated")


def test_a_toy_solver_gets_one_y_at_a_time_from_a_file():
    arrays = square_problem()
    arrays["y"] = arrays["y"] + [[0], [np.nan], [0.5], [1]]
    frame = sb.files.solve(arrays, FirstChannel).to_pandas()
    assert_array_equal(frame.upper, arrays["y"][:, 0] + 1)
    assert frame.status.tolist() == ["ok", "failed", "ok", "ok"]


def test_a_subclass_of_a_built_in_solver_is_reached_through_its_own_solve():
    model = build()
    study = sb.coverage_study(model, [Doubled(model), sb.Conditional(model)], [10, 20], 50)
    assert study.mean_length["doubled"] == pytest.approx(2 * study.mean_length["conditional"])
    doubled, plain = sb.files.solve(square_problem(), [Doubled, "conditional"])
    assert doubled.upper - doubled.lower == pytest.approx(2 * (plain.upper - plain.lower))


def test_methods_need_distinct_names():
    class Twin(sb.Conditional):
        pass

    with pytest.raises(sb.InputError, match="distinct names"):
        sb.files.solve(square_problem(), [Twin, "conditional"])


def test_crossed_ends_of_a_toy_solver_fail():
    result = LeastSquares(build()).result([0, 2, np.nan], [1, 1, 1])
    assert result.status.tolist() == ["ok", "failed", "failed"]
    assert set(result.reasons) == {1, 2}


@EVERY_SOLVER
def test_every_solver_has_one_signature(name):
    assert inspect.signature(type(SOLVERS[name](build())).solve) == inspect.signature(sb.Solver.solve)


def test_what_a_solver_cannot_use_is_refused():
    with pytest.raises(sb.InputError, match="by name"):
        sb.OneAtATime(build()).solve(Y, True)
    with pytest.raises(sb.InputError, match="use OneAtATime or Simultaneous"):
        sb.PriorOptimized(build(), [10, 20]).solve([Y], certificates=True)


@pytest.mark.parametrize("make", [*SOLVERS.values(), LeastSquares])
def test_a_solver_cannot_be_changed(make):
    solver = make(build())
    for copy in (solver, pickle.loads(pickle.dumps(solver))):
        with pytest.raises(sb.StrictBoundsError, match="cannot set 'alpha'"):
            copy.alpha = 0.001
        assert copy.alpha == 0.05


def test_a_refused_change_leaves_the_ends_and_their_label():
    solver = sb.PriorOptimized(build(), [10, 20])
    before = solver.solve(Y)
    with pytest.raises(AttributeError):
        solver.alpha = 0.001
    with pytest.raises(ValueError, match="read-only"):
        solver.reference[0] = 0
    after = solver.solve(Y)
    assert (after.lower, after.alpha) == (before.lower, 0.05)


@EVERY_SOLVER
@pytest.mark.parametrize("y", [Y, [Y, Y]])
def test_a_result_keeps_no_hold_on_y(name, y):
    solver, y = SOLVERS[name](build()), np.array(y)
    side = np.array([10.0]) if name == "side" else None
    wanted = str(solver.solve(y.copy(), side))
    result, held = solver.solve(y, side), weakref.ref(y)
    y[:] = -1e6
    del y
    gc.collect(0)
    assert held() is None
    assert str(result) == wanted


def test_the_results_of_a_file_keep_no_hold_on_y():
    arrays = square_problem()
    results = sb.files.solve(arrays, ["default", "oe", FirstChannel])
    wanted = repr(list(results))
    arrays["y"][:] = -1e6
    assert repr(list(results)) == wanted


@EVERY_SOLVER
def test_an_approximate_model_voids_only_a_proof(name):
    exact, approximate = SOLVERS[name](build()), SOLVERS[name](build(approximate=True))
    wanted = "approximate" if exact.guarantee == "finite-sample" else exact.guarantee
    assert approximate.solve(Y, 10 if name == "side" else None).guarantee == wanted
    assert sb.interval(approximate.model, Y).guarantee == "approximate"
    assert LeastSquares(approximate.model).solve(Y).guarantee == "approximate"


@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
def test_python_a_file_and_a_stack_give_the_same_rows():
    arrays = stack(4)
    arrays["y"][2] += 30 * np.cos(np.arange(7))
    rows = list(sb.files.solve(arrays, "default"))
    assert [row.status for row in rows] == ["ok", "ok", "rejected", "ok"]
    for index, row in enumerate(rows):
        problem = sb.load(arrays, sounding=index)
        direct = sb.interval(problem.model, problem.y, reference=problem.prior_mean)
        assert repr(list(direct.rows(problem.id, "default"))) == repr([row])
        assert repr(list(sb.files.solve(arrays, "default", sounding=index))) == repr([row])
