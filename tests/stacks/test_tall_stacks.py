"""Soundings with many channels, which a stack folds into a few rows before it solves them."""

import numpy as np
import pytest
from degenerate import assert_same_ends, random_case, seeds, unreduced_ends, unreduced_s2
from files_support import direct, stack
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import strictbounds as sb
from strictbounds._engines.folding import FEWEST_CHANNELS, folded, triangle_of
from strictbounds._engines.kernels.householder import ROWS
from strictbounds._solvers.registry import METHODS, make_solver

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
TALL = FEWEST_CHANNELS + 50
V2 = "one-at-a-time"


@given(seeds, st.sampled_from([1, 5, ROWS - 1, ROWS, ROWS + 1, 3 * ROWS, 1000]), st.integers(1, 14))
def test_the_triangle_keeps_the_length_of_every_combination(seed, n, p):
    """Narrow blurs have tails whose squares underflow; broad ones are dependent to rounding."""
    rng = np.random.default_rng(seed)
    width, std = rng.choice([0.01, 0.03, 1.0]), rng.uniform(0.1, 10, n)
    K = np.exp(-0.5 * ((np.linspace(0, 1, n)[:, None] - rng.random(p)) / width) ** 2)
    K[-1] += 1e-3
    K *= rng.choice([0.0, 1e-40, 1.0, -1.0, 1e40], p)
    y = K[:, 0] + rng.normal(size=n)
    white = np.column_stack([K, y]) / std[:, None]
    norms = np.linalg.norm(white, axis=0) + ~white.any(axis=0)
    triangle = triangle_of(K, y, std)
    assert_array_equal(triangle, np.triu(triangle))
    directions = np.column_stack([np.linalg.svd(white / norms)[2].T, rng.normal(size=(p + 1, 5))])
    ours, theirs = (np.linalg.norm(matrix / norms @ directions, axis=0) for matrix in (triangle, white))
    assert_allclose(ours, theirs, rtol=1e-13, atol=1e-13)


@given(seeds)
def test_a_tall_stack_matches_the_unreduced_problem(seed):
    """A small degenerate problem is spread over many channels, with its own noise and offset each time."""
    case = random_case(seed)
    model, rng, C = case.model, case.rng, case.model.constraints
    # Spreading would round dependent free columns apart.
    assume(model.rank == model.p or C.constrained_elements().all())
    y = model.simulate(case.truth, rng=rng)
    frame = np.linalg.qr(rng.normal(size=(2, TALL, model.n + 1)))[0]
    std, offset = rng.uniform(0.1, 10, (2, TALL)), rng.normal(size=(2, TALL))
    arrays = {"K": std[..., None] * frame[..., :-1] @ model.K, "y": offset + std * (frame @ np.append(y, 20))}
    arrays |= {"noise_std": std, "offset": offset, "h": model.h} | vars(C)
    s2 = unreduced_s2(model, y)
    for row in sb.files.solve(arrays, V2, axes=dict.fromkeys(["h", "lower", "upper"], "state")):
        assert row.s2 == pytest.approx(s2 + 400, abs=1e-6)
        wanted = unreduced_ends(model, y, row.s2 - 400 + stats.norm.ppf(0.975) ** 2)
        assert_same_ends([row.lower, row.upper], wanted, 1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_what_it_gives_on_the_whole_model(method):
    arrays = stack(70, TALL)
    rows = list(sb.files.solve(arrays, method))
    for index in (0, 1, 69):
        problem, row = sb.load(arrays, sounding=index), rows[index]
        assert folded(problem.model, problem.y)[1].shape == (4,)
        result = make_solver(method, problem).solve(problem.y)
        assert (row.status, row.dof) == (result.status, result.fit.dof)
        assert_allclose([row.lower, row.upper, row.s2], [result.lower, result.upper, result.s2], rtol=1e-12)
        assert repr(list(sb.files.solve(arrays, method, sounding=index))) == repr([row])


@pytest.mark.parametrize("units", [1e-145, 1e-120, 1e120, 4.8e152])
def test_units_near_the_ends_of_the_floats_do_not_matter(units):
    arrays = stack(2, TALL)
    wanted = [direct(arrays, i) for i in range(2)]
    rescaled = {name: arrays[name] * [1, units, 1] for name in ("K", "h")}
    assert_allclose([(row.lower, row.upper) for row in sb.files.solve(arrays | rescaled, V2)], wanted, 1e-12)


def test_a_bad_sounding_costs_only_itself_and_the_input_is_left_alone():
    arrays = stack(100, TALL)
    arrays["K"][1, 300, 2], arrays["noise_std"][2, 7], arrays["y"][5, 9] = np.nan, 0.0, 1e300
    before = {name: value.copy() for name, value in arrays.items()}
    rows = list(sb.files.solve(arrays, V2))
    assert [i for i, row in enumerate(rows) if row.status != "ok"] == [1, 2, 5]
    assert "K[300, 2] is NaN" in rows[1].reason
    assert "noise_std must be positive" in rows[2].reason
    assert_allclose([rows[3].lower, rows[3].upper], direct(arrays, 3), rtol=1e-12)
    for name, value in arrays.items():
        assert value.flags.writeable
        assert_array_equal(value, before[name])
