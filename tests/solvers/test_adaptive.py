"""The default: its critical value against exact integrals, its coverage, its length and its caches."""

import gc
import weakref

import numpy as np
import pytest
from covering import assert_covers
from degenerate import assert_same_ends, random_case, seeds
from hypothesis import assume, given
from numpy.testing import assert_allclose
from scipy.special import ndtr, ndtri

import strictbounds as sb
from strictbounds._engines.search import Search
from strictbounds._solvers import ladder
from strictbounds._solvers.sliding import SlidingReference
from strictbounds.studies import worst_case_search

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
LEVELS = pytest.mark.parametrize("alpha", [0.32, 0.05])
POSITIVE = sb.Constraints(lower=0)


def blurred(p=8, **options):
    """A model whose weights turn from each rung to the next."""
    K = np.exp(-(np.subtract.outer(range(p), range(p)) ** 2) / 4)
    return sb.LinearModel(K, np.arange(p) // 2 == 1, **{"noise_std": 1, "constraints": POSITIVE} | options)


def random_rungs(rng, count):
    """Weights in three dimensions that wander, shrink and grow, and are sometimes zero."""
    steps = rng.choice([0.05, 0.3, 1.0]) * rng.normal(size=(count, 3))
    sizes = np.exp(0.5 * rng.normal(size=(count, 1))) * (rng.random((count, 1)) > 0.1)
    return (rng.normal(size=3) + steps.cumsum(axis=0)) * sizes


@given(seeds)
def test_the_turning_rate_bounds_the_angles_own(seed):
    start, finish = random_rungs(np.random.default_rng(seed), 2)
    progress = np.linspace(4, 8, 2001)[1:-1]
    weights = start + ladder.shares_at(progress, 0)[:, None] * (finish - start)
    angles = np.arctan2(weights[:, 0], np.hypot(weights[:, 1], weights[:, 2]))
    fastest = np.abs(np.diff(angles) / np.diff(progress)).max()
    assert fastest <= ladder.turning_rate(start, finish, np.eye(3)[0], 0) + 1e-9


@LEVELS
@pytest.mark.parametrize("seed", range(15))
def test_any_ladder_misses_no_more_than_its_level_at_any_signal(seed, alpha):
    """The chance of a miss is an integral over the noise in S, with the rest of the noise in closed form."""
    rungs = random_rungs(np.random.default_rng(seed), 7)
    noise = blurred().noise
    rates = np.array([ladder.turning_rate(*rungs[j : j + 2], np.eye(3)[0], j) for j in range(6)])
    step = 0.01
    progress = np.arange(-16, 100, step) + step / 2
    window = 2 * ladder.noise_radius(alpha)
    first, last = (ladder.segments_at(progress + shift)[:, None] for shift in (-window, window))
    near = (first <= np.arange(6)) & (np.arange(6) <= last)
    q = ladder.critical_value(noise, alpha, np.where(near, rates, 0).max(axis=1))
    along, *across = (np.interp(progress, ladder.RUNGS[:7], column) for column in rungs.T)
    spread = np.hypot(*across)
    for truth in np.arange(-8, 90, 1.3):
        s = progress - truth
        with np.errstate(invalid="ignore"):
            missing = np.nan_to_num(ndtr((along * s - q * np.hypot(along, spread)) / spread))
        assert missing @ np.exp(-(s**2) / 2) * step / np.sqrt(2 * np.pi) <= alpha / 2


@LEVELS
@pytest.mark.parametrize("signal", [0, 3, 4, 6, 8, 12, 16, 24, 48, 1e4])
def test_each_sliding_end_keeps_its_own_level_on_and_between_rungs(signal, alpha):
    model = blurred()
    solver = SlidingReference(model, alpha)
    for shape in (np.eye(8)[3], np.eye(8)[5], np.ones(8)):
        x = signal * shape / (solver._path.heading @ model.compression.R @ shape)
        data = model.compression.reduce(model.simulate(x, 20_000, rng=0))
        found = solver.find_ends(data)
        allowed = alpha / 2 + 4 * np.sqrt(alpha / 2 / 20_000)
        assert np.mean(found.lower > model.h @ x) <= allowed
        assert np.mean(found.upper < model.h @ x) <= allowed


@LEVELS
def test_it_covers_at_the_corners_of_a_box(alpha):
    model = blurred(4, constraints=sb.Constraints(lower=[-2, -2, 0, 0], upper=[1, 5, 9, 30]))
    for corner in np.ndindex(2, 2, 2, 2):
        x = np.where(corner, [1, 5, 9, 30], [-2, -2, 0, 0])
        y = model.simulate(x, 2000, rng=1)
        for reference in (None, np.zeros(4)):
            assert_covers(sb.Adaptive(model, reference, alpha).solve(y), model.h @ x, alpha)


@LEVELS
@pytest.mark.parametrize(
    "curved",
    [
        sb.Constraints.ellipsoid(np.full(4, 5), np.eye(4), 3),
        sb.Constraints.ellipsoid([5, 5], np.eye(2), 3, elements=[1, 2]),
        sb.Constraints.norm(np.eye(4), 20),
    ],
)
def test_it_covers_at_the_edge_of_a_curved_set(curved, alpha):
    model = blurred(4, constraints=curved & sb.Constraints(lower=0, upper=40))
    solver = sb.Adaptive(model, alpha=alpha)
    for direction in np.array([[1, -2, 2, -1], [-1, 2, -2, 1], [0, 0, 1, 1]]):
        x = model.constraints.furthest(direction.astype(float), np.ones(4))
        assert_covers(
            solver.solve_reduced(model.compression.reduce(model.simulate(x, 2000, 3))), model.h @ x, alpha
        )


@pytest.mark.parametrize(
    "around",
    [sb.Constraints.ellipsoid([1, 2, 3, 4], np.eye(4), 3), sb.Constraints([-2, 1, 2, 2], [4, 3, 4, 6])],
)
def test_the_centre_of_an_ellipsoid_or_of_ranges_stands_in_for_a_reference(around):
    model = blurred(4, constraints=around)
    y = model.simulate([1, 2, 3, 4], rng=0)
    assert sb.interval(model, y).length == pytest.approx(sb.interval(model, y, reference=[1, 2, 3, 4]).length)


def test_a_generous_cap_changes_nothing():
    y = blurred().simulate(np.full(8, 20), rng=0)
    capped = blurred(constraints=sb.Constraints(lower=0, upper=1e6))
    assert sb.interval(capped, y).length == pytest.approx(sb.interval(blurred(), y).length)


@LEVELS
def test_the_worst_case_search_finds_no_undercoverage(alpha):
    model = blurred(5)
    solver = sb.Adaptive(model, alpha=alpha)
    worst = worst_case_search(model, solver, (0, 15), draws=100, rounds=2, candidates=30)
    assert_covers(solver.solve(model.simulate(worst.state, 20_000, rng=2)), model.h @ worst.state, alpha)


def test_it_is_the_textbook_interval_without_constraints():
    result = sb.interval(sb.LinearModel(np.eye(2), [3, 4], noise_std=1), [1, 1], reference=[9, 9])
    assert (result.method, result.guarantee) == ("adaptive", "finite-sample")
    assert_allclose([result.lower, result.upper], 7 + 5 * ndtri([0.025, 0.975]))


@pytest.mark.parametrize(
    "constraints",
    [
        POSITIVE,
        sb.Constraints(upper=1e3),
        sb.Constraints(lower=-1e6, upper=1e6),
        POSITIVE & sb.Constraints.decreasing(),
        sb.Constraints(lower=0, A=[[-1, 1, 1], [0, -1, 1], [1, 1, 1]], b=[0, 0, 1e4]),
    ],
)
def test_it_is_nearly_the_textbook_interval_far_from_every_constraint(constraints):
    model = sb.LinearModel(np.eye(3), [1, -2, 2], noise_std=1, constraints=constraints)
    for reference in (None, [500, 200, 100]):
        length = sb.interval(model, [500, 200, 100], reference=reference).length
        assert 1 < length / (2 * 3 * ndtri(0.975)) < 1.03


@given(seeds)
def test_it_is_the_intersection_of_its_parts_or_else_the_conditional_one(seed):
    case = random_case(seed)
    model = case.model
    assume(model.constraints.constrained_elements().any())
    y = model.simulate(case.truth, 50, case.rng) + case.rng.normal(size=(50, model.n))
    data = model.compression.reduce(y)
    outer = sb.Conditional(model, 0.005).find_ends(data)
    for reference in (None, case.truth, case.rng.normal(0, 1e3, model.p)):
        solver = sb.Adaptive(model, reference)
        affine = solver._affine.find_ends(data)
        both = np.array([np.fmax(affine.lower, outer.lower), np.fmin(affine.upper, outer.upper)])
        apart = (both[0] > both[1]) | (affine.crossed is not None and affine.crossed)
        result = solver.find_ends(data)
        assert_same_ends(
            [result.lower, result.upper], np.where(apart, [outer.lower, outer.upper], both), 1e-6
        )


@pytest.mark.parametrize(
    ("name", "without", "with_prior"),
    [("oco2_ocean", 1.11, 1.10), ("unfolding_80_smooth", 1.16, 1.15), ("unfolding_40", 1.42, 2.2)],
)
def test_its_length_on_the_reference_problems(reference, expected, name, without, with_prior):
    problem = sb.load(reference / f"{name}.npz")
    y = problem.model.simulate(expected(name)["truth"], 500, rng=0)
    version_2 = sb.OneAtATime(problem.model).solve(y).length.mean(axis=0)
    for guess, most in ((None, without), (problem.prior_mean, with_prior)):
        assert (sb.Adaptive(problem.model, guess).solve(y).length.mean(axis=0) <= most * version_2).all()


def test_a_draw_does_not_depend_on_its_batch():
    signals = np.append(np.geomspace(0.1, 1e6, 30), [0, np.nan])
    y = np.outer(signals, blurred().predict(np.ones(8))) + np.random.default_rng(0).normal(size=(32, 8))
    together = sb.Adaptive(blurred()).solve(y)
    alone = [sb.Adaptive(blurred()).solve(row) for row in y[:-1]]
    assert together.status[-1] == "failed"
    assert_allclose(together.lower[:-1], [result.lower for result in alone], rtol=1e-8, atol=1e-8)
    assert_allclose(together.upper[:-1], [result.upper for result in alone], rtol=1e-8)


def test_unconstrained_elements_do_not_move_the_reference():
    model = blurred(constraints=sb.Constraints(lower=[0] * 7 + [-np.inf]))
    y = model.simulate(np.full(8, 5.0), rng=0)
    results = sb.Adaptive(model).solve([y, y + 1e3 * model.K[:, 7]])
    assert results.length[0] == pytest.approx(results.length[1])


@pytest.mark.parametrize(("reference", "designs"), [(None, 2), (np.full(8, 100), 1)])
def test_only_the_needed_designs_are_made_and_only_once(monkeypatch, reference, designs):
    kept = []
    ends = Search.ends

    def counted(*arguments, keep=False):
        kept.append(keep)
        return ends(*arguments, keep=keep)

    monkeypatch.setattr(Search, "ends", counted)
    model = blurred()
    for seed in range(3):
        sb.interval(model, model.simulate(np.full(8, 100), rng=seed), reference=reference)
    assert sum(kept) == designs


def test_remembered_designs_do_not_keep_a_model_alive():
    model = blurred()
    for reference in (None, np.ones(8)):
        sb.interval(model, np.ones(8), reference=reference)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [({"alpha": 1.05}, "alpha"), ({"reference": [1, 2]}, "reference must"), ({"engine": "x"}, "engine must")],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.Adaptive(blurred(), **options)


def test_a_stretch_is_remembered_for_its_own_level(monkeypatch):
    model = blurred()
    y = model.simulate(np.ones(model.p), rng=0)
    wanted = {alpha: sb.interval(blurred(), y, alpha).length for alpha in (0.05, 0.32)}
    assert {alpha: sb.interval(model, y, alpha).length for alpha in wanted} == wanted
    monkeypatch.delattr(ladder, "critical_value")
    assert {alpha: sb.interval(model, y, alpha).length for alpha in wanted} == wanted
