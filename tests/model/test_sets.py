"""Sets of states: membership, the worst bias, the cvxpy form, and when they are called contradictory."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strictbounds as sb
from strictbounds._model.state_set import StateSet
from strictbounds._model.states import States

SEEDS = st.integers(0, 10**6)


class Ball(StateSet):
    """All that a new kind of set has to write."""

    def contains(self, x):
        return np.linalg.norm(x, axis=-1) <= 5 * (1 + 1e-7)

    def in_cvxpy(self, x):
        return [cp.norm(x) <= 5]

    def breach(self, x, states):
        return "‖x‖ <= 5"

    def constrained_elements(self):
        return np.ones(2, dtype=bool)


def model_in(constraints, p):
    return sb.LinearModel(np.eye(p), np.ones(p), noise_std=1, constraints=constraints)


def in_odd_units(A, b, rng):
    """The same system, with each row and each column in units that span 24 decades."""
    rows = 10 ** rng.uniform(-12, 12, len(b))
    columns = 10 ** rng.uniform(-12, 12, A.shape[1])
    return sb.Constraints(A=rows[:, None] * A * columns, b=rows * b)


@pytest.mark.parametrize("seed", range(5))
def test_the_worst_bias_is_that_of_the_cvxpy_form(seed):
    rng = np.random.default_rng(seed)
    rows = sb.Constraints(A=rng.normal(size=(6, 4)), b=rng.random(6), A_eq=rng.normal(size=4), b_eq=0)
    box = sb.Constraints(lower=-2, upper=[1, 2, 3, 4])
    for constraints in (box, box & rows):
        C = model_in(constraints, 4).constraints
        direction = rng.normal(size=4)
        x = cp.Variable(4)
        greatest = cp.Problem(cp.Maximize(direction @ x), C.in_cvxpy(x)).solve(solver="CLARABEL")
        assert C.support(direction) == pytest.approx(greatest, abs=1e-6)
        assert C.contains(C.furthest(direction, np.ones(4)))


@pytest.mark.parametrize("more", [sb.Constraints(), sb.Constraints.increasing()])
def test_the_worst_bias_over_a_cone_is_zero_or_infinite(more):
    C = model_in(sb.Constraints(lower=0) & more, 2).constraints
    assert C.support(np.array([-1.0, 0.0])) == 0
    assert C.support(np.array([-1.0, 0.5])) == np.inf


def test_a_new_kind_of_set_combines_with_a_polyhedron():
    states = States(2)
    C = (sb.Constraints(upper=[3, np.inf]) & Ball()).resolve(states)
    assert C.support(np.array([1.0, 1.0])) == pytest.approx(3 + 4)
    assert C.support(np.array([-3.0, 4.0])) == pytest.approx(25)
    outside = np.array([[4.0, 0.0], [0.0, 6.0]])
    assert [C.breach(x, states) for x in outside] == ["x[0] <= 3", "‖x‖ <= 5"]
    np.testing.assert_allclose(C.pull_inside(np.zeros(2), outside), [[3, 0], [0, 5]], rtol=1e-6)
    with pytest.raises(sb.InputError, match="must be linear or bound a norm"):
        model_in(C, 2)


def test_the_worst_case_search_stays_in_a_new_kind_of_set():
    model = model_in(sb.Constraints(lower=0), 2)
    solver = sb.OptimalEstimation(model, [0, 0], np.eye(2))
    worst = sb.studies.worst_case_search(model, solver, Ball(), rng=0)
    assert Ball().contains(worst.state)
    assert worst.state.sum() > 0.9 * 5 * 2**0.5  # the bias is −h'x/2


def test_a_box_in_the_whitened_prior_of_a_real_sounding_is_not_contradictory(reference):
    problem = sb.load(reference / "oco2_ocean.npz")
    whitening = np.linalg.inv(np.linalg.cholesky(problem.prior_cov))
    A = np.vstack([whitening, -whitening])
    box = sb.Constraints(A=A, b=3 + A @ problem.prior_mean)
    model = problem.model.replace(constraints=problem.model.constraints & box)
    assert model.constraints.contains(problem.prior_mean)
    y = model.simulate(problem.prior_mean, rng=0)
    boxed = sb.OneAtATime(model).solve(y)
    assert boxed.status == "ok"
    assert boxed.covers(model.h @ problem.prior_mean)
    assert boxed.length < sb.OneAtATime(problem.model).solve(y).length


@given(SEEDS, st.sampled_from([0.0, 1e-9, 1.0]), st.sampled_from([1.0, 1e6]))
def test_feasible_rows_are_accepted_in_any_units(seed, slack, distance):
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 7)
    A = rng.normal(size=(3 * p, p)) * (rng.random((3 * p, p)) < 0.7)
    member = distance * rng.normal(size=p)
    b = A @ member + slack * rng.random(3 * p)
    assert model_in(in_odd_units(A, b, rng), p).p == p


@given(SEEDS)
def test_contradictory_rows_are_refused_in_any_units(seed):
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 7)
    A = rng.normal(size=(2 * p, p))
    b = A @ rng.normal(size=p) + rng.random(2 * p)
    weights = rng.random(2 * p) + 0.1
    A = np.vstack([A, -weights @ A])
    b = np.append(b, -weights @ b - 0.1)
    with pytest.raises(sb.InputError, match="contradictory"):
        model_in(in_odd_units(A, b, rng), p)


def test_nearly_parallel_rows_that_meet_far_away_are_accepted():
    wedge = sb.Constraints(A=[[1, -1], [-1, 1 - 1e-12]], b=[-1, -1])
    assert model_in(wedge, 2).constraints.contains(np.array([4e12, 4e12 + 2]))


def test_a_contradiction_names_only_the_constraints_that_cause_it():
    constraints = sb.Constraints(lower=0, upper=9, A=[[1, 1, 0]], b=-1)
    with pytest.raises(sb.InputError, match=r"x\[0\] >= 0; x\[1\] >= 0; x\[0\] \+ x\[1\] <= -1\. Loosen"):
        model_in(constraints, 3)


def test_many_rows_take_memory_in_proportion():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(5000, 10))
    centre = np.full(10, 20.0)
    constraints = sb.Constraints(A=A, b=A @ centre + np.linalg.norm(A, axis=1))
    sb.interval(model_in(sb.Constraints(A=A[:30], b=1), 10), np.zeros(10))  # loads the kernels
    tracemalloc.start()
    model = model_in(constraints, 10)
    y = model.simulate(centre, 300, rng)
    results = [sb.interval(model, y[0]), sb.OneAtATime(model).solve(y[0], certificates=True)]
    inside = model.constraints.contains(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(result.status == "ok" and result.covers(centre.sum()) for result in results)
    assert inside.tolist() == [(A @ (x - centre) <= np.linalg.norm(A, axis=1)).all() for x in y]
    assert peak < 40 * A.nbytes  # a matrix of rows × rows is 500 times A


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_side_values_are_called_contradictory_only_when_they_are(unit):
    simplex = sb.Constraints(lower=0, upper=unit, A=[[1, 1, 1], [1, 2, 0]], b=[2 * unit, 2 * unit])
    model = sb.LinearModel(np.eye(3) / unit, np.ones(3), noise_std=1, constraints=simplex)
    solver = sb.SideInformation(model, [sb.Exact([1, 1, 0])], base=sb.OneAtATime)
    result = solver.solve(np.full((3, 3), 0.5), side=unit * np.array([[1.0], [1.5], [1.50001]]))
    assert result.status.tolist() == ["ok", "ok", "empty"]
