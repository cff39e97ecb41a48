"""Problems at the edge of double precision. They may fail or be unbounded, but an `ok` must be right."""

import numpy as np
import pytest
from degenerate import seeds
from hypothesis import given, settings

import strictbounds as sb

C = sb.Constraints
pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")


def blur(seen, true, width):
    return np.exp(-0.5 * ((seen[:, None] - true) / width) ** 2)


@settings(max_examples=250)
@given(seeds)
def test_no_interval_misses_when_the_noise_is_small(seed):
    """With ‖ε‖ < z, every method must hold the truth. Bins past the measured range are barely seen."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(4, 25, 2)
    grid = np.sort(rng.random(p))
    K = blur(np.linspace(0, rng.choice([0.5, 1.0]), n), grid, rng.choice([0.03, 0.08, 0.3]))
    sparse, valley = rng.random(p) * (rng.random(p) < 0.5), np.abs(grid - rng.random())
    constraints, x = [
        (C(lower=0), sparse),
        (C(lower=0.3, upper=1.3), sparse + 0.3),
        (C(lower=np.where(rng.random(p) < 0.5, -np.inf, 0)), sparse),
        (C.convex(grid) & C(lower=0, upper=2), valley),
        (C.decreasing() & C(lower=0, upper=1), np.sort(sparse)[::-1]),
        (C(lower=0, A_eq=np.ones(p), b_eq=1), valley / valley.sum()),
    ][seed % 6]
    H, std = np.array([np.arange(p) < p // 2, K[0], rng.normal(size=p)]), rng.choice([1e4, 1, 1e-2, 1e-6])
    model, noise, a = (
        sb.LinearModel(K, H, noise_std=std, constraints=constraints),
        rng.normal(size=n),
        rng.normal(size=p),
    )
    y, reference = K @ x + 1.7 * std * noise / np.linalg.norm(noise), rng.choice([0, 1, 2]) * x
    side = sb.SideInformation(model, [sb.Exact(a)], reference=reference if seed % 5 else None)
    for result in (
        sb.interval(model, y),
        sb.interval(model, y, reference=reference),
        side.solve(y, side=a @ x),
    ):
        assert result.counts()["empty"] == 0
        assert not (np.fmax(result.lower - H @ x, H @ x - result.upper) > 1e-9).any()


def test_an_ill_conditioned_free_block_loses_no_part_of_h():
    grid = np.linspace(0, 1, 14)
    baseline = blur(grid, grid, 0.3)
    K, x = np.column_stack([baseline, blur(grid, np.array([0.7]), 0.05)]), np.append(np.ones(14), 1e4)
    model = sb.LinearModel(K, np.append(baseline[7], 0), noise_var=1, constraints=C(lower={14: 0}))
    assert sb.interval(model, K @ x).covers(model.h @ x)


def test_a_huge_side_limit_is_as_good_as_none():
    rng = np.random.default_rng(1)
    model = sb.LinearModel(
        rng.normal(size=(6, 3)), rng.normal(size=3), noise_var=1, constraints=C(lower={1: 0, 2: 0})
    )
    solver = sb.SideInformation(model, [sb.Range(0)], reference=[3, 6, 7])
    result = solver.solve([model.predict([5, 6, 7])] * 3, side=np.array([[4, np.inf], [4, 1e15], [4, 1e20]]))
    assert result.covers(model.h @ [5, 6, 7]).all()
    assert result.lower == pytest.approx(result.lower[0])


@pytest.mark.parametrize("weight", [1e-7, 1e-12, 1e-30])
def test_a_barely_seen_variable_is_like_an_unseen_one_when_constraints_hold_it(weight):
    constraints, y = C.decreasing() & C(lower=0, upper=1, A=-np.ones(4), b=-2.3), [0.9, 0.7, 0.5, 0.0]
    models = [
        sb.LinearModel(np.diag([1, 1, 1, last]), np.eye(4), noise_std=0.1, constraints=constraints)
        for last in (weight, 0)
    ]
    assert sb.interval(models[0], y).covers(np.array([0.9, 0.7, 0.5, 0.2])).all()
    barely, unseen = (sb.OneAtATime(model).solve(y) for model in models)
    assert [*barely.lower, *barely.upper] == pytest.approx([*unseen.lower, *unseen.upper], abs=1e-6)


@pytest.mark.parametrize("engine", ["path", "conic"])
def test_a_nearly_null_direction_is_followed_to_its_end(engine):
    model = sb.LinearModel([[1, -1], [0, 1e-10]], [1, -1 + 1e-9], noise_var=1, constraints=C(lower=0))
    exact = 1 + 1.959964 * np.hypot(1, 10)
    assert exact - 1e-5 <= sb.OneAtATime(model, engine=engine).solve([1.0, 0]).upper <= 1.001 * exact


@pytest.mark.parametrize("angle", [1e-3, 1e-4, 1e-6, 1e-7])
@pytest.mark.parametrize("slope", [1e-9, 1e-8, 3e-8])
def test_nearly_opposite_rows_hide_no_part_of_h(angle, slope):
    """h falls slowly along the edge of a thin wedge, which the data do not see."""
    wedge = C([-10, -1e8, -1e8], [10, 1e8, 1e8], A=[[-angle, 1, -1], [-angle, -1, 1]], b=0)
    model = sb.LinearModel([[1, 0, 0], [0, 1, -1]], [1, -slope, -slope], noise_std=1, constraints=wedge)
    for solver in (
        sb.Simultaneous(model),
        sb.Simultaneous(model, engine="conic"),
        sb.PriorOptimized(model, [1, 0, 0]),
    ):
        result = solver.solve([1.0, 0])
        assert result.status == "failed" or result.covers(model.h @ [0, 1e8, 1e8])
