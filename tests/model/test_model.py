"""Building a model: what is accepted, and what is refused with which message."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import strictbounds as sb

K, H, Y = np.array([[1, 0.5], [0.5, 1]]), np.array([1.0, 1.0]), np.array([20.0, 25.0])
C = sb.Constraints


def build(**changes):
    return sb.LinearModel(**{"K": K, "h": H, "noise_var": 1.0} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"K": [1.0, 2.0]}, "K must be a matrix"),
        ({"K": [[1, np.nan], [0, 1]]}, r"K\[0, 1\] is NaN"),
        ({"K": [[1, 2], [3]]}, "K must be a rectangular"),
        ({"K": K * 1j}, "K must be a rectangular array of real"),
        ({"K": np.zeros((1, 5001)), "h": np.zeros(5001)}, "limit of 5,000"),
        ({"K": sparse.csr_array((10**6, 1000))}, "past the limit"),
        ({"h": [1, 2, 3]}, r"h must have shape \(2,\)"),
        ({"h": [1, np.inf]}, r"h\[1\] is infinite"),
        ({"noise_var": None}, "exactly one"),
        ({"noise_std": 1}, "exactly one"),
        ({"noise_var": [1, 0]}, "noise_var must be positive, but entry 1"),
        ({"noise_var": [-1, 1]}, "noise_var must be positive, but entry 0"),
        ({"noise_var": None, "noise_cov": [[1, 2], [2, 1]]}, "noise_cov .* not positive definite"),
        ({"noise_var": None, "noise_cov": [[1, 0.5], [0.1, 1]]}, "noise_cov .* not symmetric"),
        ({"offset": [1, 2, 3]}, "offset must have shape"),
        ({"names": ["a", "a"]}, "names must be distinct"),
        ({"constraints": C(lower=1, upper=0)}, "contradictory: x.0. has lower = 1 and upper = 0"),
        ({"constraints": C(A=[[1, 1], [-1, -1]], b=[1, -2])}, "contradictory"),
        ({"constraints": C(A=[[1e-12, 1], [-1e-12, -1]], b=[1e-15, -2e-15])}, "contradictory"),
        ({"constraints": C(lower=0, upper=1e20, A_eq=[1, 1], b_eq=-1)}, "contradictory"),
        ({"constraints": C(A=[[0, 0]], b=[-1])}, "contradictory"),
        ({"constraints": C(A=[[1, 1]])}, "A and b must be given together"),
        ({"constraints": C(lower=[0, np.nan])}, r"lower\[1\] is NaN"),
        ({"constraints": C(lower={"pressure": 0}), "names": ["co2", "presure"]}, "unknown .*'presure'"),
        ({"constraints": C.convex(grid=[1, 1])}, "grid must be strictly"),
        ({"constraints": (0, 1)}, "constraints must be"),
    ],
)
def test_bad_input_names_the_argument_and_the_cause(changes, message):
    with pytest.raises(sb.InputError, match=message):
        build(**changes)


@pytest.mark.parametrize("alpha", [0, 1, -0.1, 95, np.nan, "0.05"])
def test_alpha_must_be_a_probability(alpha):
    with pytest.raises(sb.InputError, match="alpha must lie strictly between"):
        sb.OneAtATime(build(), alpha)


def test_covariances_in_mixed_units_or_with_rounding_asymmetry_are_accepted():
    mixed = sb.OptimalEstimation(build(), [0, 0], np.diag([1e-12, 1.6e5]))
    assert mixed.posterior_std == pytest.approx(1 / np.sqrt(1.25 + 1 / 1.6e5), rel=1e-9)
    rounded = build(noise_var=None, noise_cov=[[1, 0.5 + 1e-15], [0.5, 1]])
    np.testing.assert_allclose(rounded.noise.matrix(), [[1, 0.5], [0.5, 1]])


def test_labelled_input_is_aligned_by_name():
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 5.0]], index=["u", "v"], columns=["a", "b"])
    model = build(K=frame, h=pd.Series({"b": 2.0, "a": 1.0}), noise_var=pd.Series({"v": 4.0, "u": 1.0}))
    assert model.names == ("a", "b")
    assert model.h.tolist() == model.noise.std.tolist() == [1, 2]
    assert model.as_data(xr.DataArray([8.0, 7.0], coords={"channel": ["v", "u"]})).tolist() == [7, 8]
    with pytest.raises(sb.InputError, match="labels of h"):
        build(K=frame, h=pd.Series({"a": 1.0, "c": 2.0}))


def test_bounds_by_name_pattern_and_position_combine():
    constraints = C(lower={"co2_*": 0, 2: -1}) & C(lower={"co2_2": 3}, upper={"wind": 9})
    model = build(K=np.eye(3), h={"wind": 2}, names=["co2_1", "co2_2", "wind"], constraints=constraints)
    assert model.constraints.lower.tolist() == [0, 3, -1]
    assert model.constraints.upper.tolist() == [np.inf, np.inf, 9]
    assert model.h.tolist() == [0, 0, 2]


@pytest.mark.parametrize("grid", [np.array([0.0, 1.0, 1.1, 5.0]), np.array([5.0, 1.1, 1.0, 0.0])])
def test_convexity_follows_an_uneven_grid(grid):
    convex, concave = (
        build(K=np.eye(4), h=np.ones(4), constraints=shape(grid)).constraints
        for shape in (C.convex, C.concave)
    )
    assert convex.contains(np.array([grid**2, 3 * grid, -(grid**2)])).tolist() == [True, True, False]
    assert concave.contains(np.array([grid**2, 3 * grid, -(grid**2)])).tolist() == [False, True, True]


def test_monotone_shapes_apply_to_the_chosen_elements():
    constraints = C.increasing([0, 1]) & C.decreasing(slice(2, 4))
    inside = build(K=np.eye(4), h=np.ones(4), constraints=constraints).constraints.contains
    assert inside(np.array([[1, 2, 9, 8], [2, 1, 9, 8], [1, 2, 8, 9]])).tolist() == [True, False, False]


def test_a_linearisation_point_is_an_offset():
    model = build(linearised_at=([1.0, 2.0], [10.0, 20.0]))
    np.testing.assert_allclose(model.predict([1, 2]), [10, 20])


def test_the_model_keeps_its_own_copy():
    matrix = K.copy()
    solver = sb.OneAtATime(build(K=matrix))
    matrix[:] = 0
    assert solver.solve(Y).lower == pytest.approx(28.15213, abs=1e-5)


def test_many_channels_need_no_square_matrix():
    rng = np.random.default_rng(0)
    tall, variances = rng.normal(size=(100_000, 3)), rng.uniform(1, 2, 100_000)
    sb.OneAtATime(build()).solve(Y)
    tracemalloc.start()
    model = build(K=tall, h=np.ones(3), noise_var=variances, constraints=C(lower=0))
    result = sb.OneAtATime(model).solve(model.simulate(np.ones(3), rng=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.covers(3.0)
    assert peak < 20 * tall.nbytes


def test_reduction_keeps_the_misfit_when_y_is_huge_and_rows_differ():
    rng = np.random.default_rng(0)
    model = build(K=rng.normal(size=(50, 3)), h=np.ones(3))
    noise = rng.normal(size=(20, 50))
    states = rng.normal(size=(20, 3)) * np.where(np.arange(20) % 2, 1e8, 1.0)[:, None]
    wanted = np.linalg.lstsq(model.K, noise.T)[1]
    np.testing.assert_allclose(
        model.compression.reduce(model.predict(states) + noise).outside, wanted, rtol=1e-6
    )


def test_solvers_and_results_pickle_after_use():
    for solver in (sb.OneAtATime(build(), engine="conic"), sb.PriorOptimized(build(), [1, 1])):
        result = solver.solve([Y, Y], check_fit=True)
        assert pickle.loads(pickle.dumps(result)).s2 == pytest.approx(0, abs=1e-8)
        assert pickle.loads(pickle.dumps(solver)).solve(Y).lower == pytest.approx(result.lower[0])
