"""The engines against an unreduced cvxpy problem and each other, and under changes that must not matter."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from degenerate import assert_same_ends, random_case, seeds, unreduced_ends, unreduced_s2
from hypothesis import example, given, settings
from scipy import stats

import strictbounds as sb
from strictbounds._engines import conic, dispatch

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
Z = stats.norm.ppf(0.975)


def ends(result):
    return [result.lower, result.upper]


def draws(case, count=4):
    """Noisy rows, and a noiseless one, which puts the fit exactly on a corner."""
    return np.vstack([case.model.simulate(case.truth, count - 1, case.rng), case.model.predict(case.truth)])


@settings(max_examples=200)
@given(seeds)
def test_path_engine_matches_the_unreduced_problem(seed):
    case = random_case(seed)
    y = draws(case)
    result = sb.OneAtATime(case.model, engine="path").solve(y)
    for i in (1, 3):
        assert result.s2[i] == pytest.approx(unreduced_s2(case.model, y[i]), abs=1e-6)
        wanted = unreduced_ends(case.model, y[i], result.s2[i] + Z**2)
        assert_same_ends([result.lower[i], result.upper[i]], wanted, 1e-5)


@given(seeds)
def test_engines_agree(seed):
    case = random_case(seed, largest=14)
    y = draws(case, 2)
    by_path, by_conic = (
        sb.Simultaneous(case.model, 0.1, name, reduced=True).solve(y) for name in ("path", "conic")
    )
    assert_same_ends(ends(by_conic), ends(by_path), 1e-6)


@settings(max_examples=300)
@given(seeds)
def test_units_order_and_origin_do_not_matter(seed):
    case = random_case(seed)
    model, C, rng, y = case.model, case.model.constraints, case.rng, draws(case)
    order = rng.permutation(model.p)
    origin = rng.integers(-999, 999, model.p)

    def factors(decades, size):  # rounding K would make dependent columns independent: another problem
        found = 10 ** rng.uniform(-decades, decades, size)
        return found if model.rank == model.p else 2 ** np.round(np.log2(found))

    unit, gain, weight = factors(9, model.p), factors(20, model.n), factors(9, len(C.b))

    def columns(matrix):  # x = origin + unit·x'
        return (matrix * unit)[..., order]

    constraints = sb.Constraints(
        ((C.lower - origin) / unit)[order],
        ((C.upper - origin) / unit)[order],
        weight[:, None] * columns(C.A),
        weight * (C.b - C.A @ origin),
        columns(C.A_eq),
        C.b_eq - C.A_eq @ origin,
    )
    changed = sb.LinearModel(
        gain[:, None] * columns(model.K),
        columns(model.h),
        noise_std=gain,
        offset=gain * (model.K @ origin),
        constraints=constraints,
    )
    moved = np.array(ends(sb.OneAtATime(changed).solve(gain * y))) + model.h @ origin
    assert_same_ends(moved, ends(sb.OneAtATime(model).solve(y)), 1e-6)


@given(seeds)
def test_an_unconstrained_problem_gives_the_textbook_interval(seed):
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 6)
    K, H, root = rng.normal(size=(p + 3, p)), rng.normal(size=(2, p)), rng.normal(size=(p + 3, 2 * p + 6))
    cov = root @ root.T
    y = rng.multivariate_normal(K.sum(axis=1), cov)
    weighted = np.linalg.solve(cov, K)
    inverse = np.linalg.inv(K.T @ weighted)
    centre, half = H @ inverse @ weighted.T @ y, Z * np.sqrt(np.diag(H @ inverse @ H.T))
    for constraints in (None, sb.Constraints(lower=-1e5)):
        model = sb.LinearModel(K, H, noise_cov=cov, constraints=constraints)
        for solver in (sb.OneAtATime(model), sb.Conditional(model), sb.PriorOptimized(model, np.zeros(p))):
            assert_same_ends(ends(solver.solve(y)), [centre - half, centre + half], 1e-8)


@settings(max_examples=150)
@given(seeds)
@example(80)  # an end on a vertex of general rows, whose multipliers carry the pivots' error
def test_certificates_prove_the_ends_in_the_users_own_terms(seed):
    case = random_case(seed)
    model = case.model.replace(noise_std=case.rng.uniform(0.5, 2, case.model.n), offset=3.0)
    y, (A, b) = model.simulate(case.truth, rng=case.rng), model.constraints.inequalities()
    result = sb.OneAtATime(model).solve(y, certificates=True)
    for sign, end, proof in (
        (1, result.lower, result.lower_certificate),
        (-1, result.upper, result.upper_certificate),
    ):
        if np.isinf(end):
            assert np.isnan(proof.state).all()
            continue
        close = {"abs": 1e-6 * max(1.0, abs(end))}
        assert (proof.c >= 0).all()
        assert proof.w @ model.K == pytest.approx(sign * model.h + proof.c @ A, **close)
        bound = proof.w @ (y - 3) - result.radius * np.linalg.norm(proof.w * model.noise.std) - b @ proof.c
        assert sign * bound == pytest.approx(end, **close)
        assert model.h @ proof.state == pytest.approx(end, **close)
        assert (A @ proof.state <= b + 1e-7).all()
        assert np.linalg.norm((y - model.predict(proof.state)) / model.noise.std) <= result.radius + 1e-7


@given(seeds)
def test_a_batch_of_functionals_and_draws_is_each_one_alone(seed):
    case = random_case(seed)
    H, y = np.vstack([case.model.h, np.eye(case.model.p)[0]]), draws(case, 3)
    for make in (sb.OneAtATime, sb.Conditional):
        together = make(case.model.replace(h=H)).solve(y)
        assert together.status.shape == together.lower.shape == (3, 2)
        for k, h in enumerate(H):
            alone = make(case.model.replace(h=h)).solve(y[1])
            assert_same_ends([together.lower[1, k], together.upper[1, k]], ends(alone), 1e-7)


@pytest.fixture
def ties():
    model = sb.LinearModel(
        np.random.default_rng(3).random((2, 9)), np.arange(9.0), noise_var=1, constraints=sb.Constraints(0)
    )
    return model, model.simulate(np.ones(9), 3, rng=0)


def stop_short(x, w, point):
    x *= 0.999


def wrong_dual(x, w, point):
    w *= 1.001


def leave_the_set(x, w, point):
    x -= 1e-3


def false_ray(x, w, point):
    point[-1] = np.inf


@pytest.mark.parametrize("damage", [stop_short, wrong_dual, leave_the_set, false_ray])
@pytest.mark.parametrize("of_fit", [False, True])
def test_verification_refuses_a_damaged_point(monkeypatch, ties, damage, of_fit):
    model, _ = ties
    solver, y, honest = sb.OneAtATime(model, engine="conic"), [90.0, -30.0], conic._propose
    wanted = solver.solve(y)
    assert wanted.status == "ok"

    def damaged(program, problem, centre, radius2, backend):
        point = honest(program, problem, centre, radius2, backend)
        if of_fit == (radius2 < 0):
            damage(point[:9], point[9:11], point)
        return point

    monkeypatch.setattr(conic, "_propose", damaged)
    assert solver.solve(y).fallbacks > 0
    monkeypatch.setattr(dispatch, "solve_path", lambda *arguments: None)  # the last resort finds nothing
    result = solver.solve(y)
    if result.status == "failed":
        assert result.reasons[0].startswith("no engine could verify an end")
    else:  # a damaged point still proves a bound
        assert result.lower <= wanted.lower + 1e-6 < wanted.upper - 1e-6 <= result.upper
        assert "widened" in result.notes[0]


@pytest.mark.parametrize("lost", [slice(None), slice(1, 2)], ids=["fit", "end"])
def test_what_the_path_cannot_verify_goes_to_the_conic_engine(monkeypatch, ties, lost):
    model, y = ties
    wanted, conditional = (make(model).solve(y) for make in (sb.OneAtATime, sb.Conditional))
    widest, honest = sb.Simultaneous(model).solve(y), dispatch.solve_path

    def forgetful(program, batch, task, answers):
        honest(program, batch, task, answers)
        answers.values[lost, -1] = np.nan

    monkeypatch.setattr(dispatch, "solve_path", forgetful)
    mended = sb.OneAtATime(model).solve(y, certificates=True)
    assert mended.fallbacks == len(range(3)[lost])
    assert_same_ends(ends(mended), ends(wanted), 1e-6)
    assert mended.upper_certificate.state @ model.h == pytest.approx(mended.upper)
    if lost.start is None:  # a walk that is lost gives way to the widest interval that it could have found
        assert sb.Conditional(model).solve(y).upper == pytest.approx(
            [*conditional.upper[:2], widest.upper[2]]
        )


def test_a_bad_row_costs_only_itself(ties):
    model, y = ties
    batch = np.ma.array(np.vstack([[np.nan, 0], y, [np.inf, 0], [1, 2], [-99, -99], [1e200, 1]]))
    batch[5, 0] = np.ma.masked
    solvers = [sb.Simultaneous(model), sb.Conditional(model), sb.PriorOptimized(model, np.ones(9))]
    for solver in [*solvers, sb.OptimalEstimation(model, np.ones(9), np.eye(9))]:
        result = solver.solve(batch)
        assert result.status[:6].tolist() == ["failed", "ok", "ok", "ok", "failed", "failed"]
        assert result.status[6] == ("empty" if solver is solvers[0] else "ok")
        assert "missing" in result.reasons[0]
        np.testing.assert_allclose(result.upper[1:4], solver.solve(y).upper)
        with pytest.raises(sb.InputError, match=r"y\[0\] is NaN"):
            solver.solve(batch[0])
        assert solver.solve(y[:0]).lower.shape == (0,)


def test_the_package_works_without_numba():
    program = """
import sys
sys.modules["numba"] = None
import strictbounds as sb
model = sb.LinearModel([[1, 0.5], [0.5, 1]], [1, 1], noise_var=1, constraints=sb.Constraints(lower=0))
print(sb.OneAtATime(model).solve([20, 25]).lower, sb.interval(model, [20, 25]).lower)
print(sb.interval(model, [20, 25], reference=[10, 20]).lower)
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert list(map(float, printed.split())) == pytest.approx([28.15213, 28.10960, 28.10999], abs=1e-5)


def test_without_numba_hard_problems_and_walks_from_a_vertex_raise_nothing():
    program = """
import sys
sys.modules["numba"] = None
import strictbounds as sb
from hard_problems import draw
from verdicts import judge
box = sb.Constraints(0, 2)
sb.interval(sb.LinearModel([[2, 2, 0], [2, 0, 1]], [-1, 1, 2], noise_std=1, constraints=box), [-1, -1])
assert not any(verdict.shortfall for seed in (2, 119) for verdict in judge(draw(seed)))
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[1])
