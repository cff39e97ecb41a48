"""Ellipsoids and norm balls: closed forms, unreduced cvxpy problems, and coverage where it is hardest."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from covering import assert_covers
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import strictbounds as sb
from strictbounds._engines.cones import Cones
from strictbounds._engines.witnesses import witnesses_for
from strictbounds._solvers.centring import central_reference

C = sb.Constraints
SEEDS = st.integers(0, 10**6)
P = 6
KINDS = [
    "ellipsoid",
    "part",
    "ellipsoid, signs",
    "ellipsoid, equality",
    "two ellipsoids",
    "smooth",
    "smooth, decreasing",
    "variation",
    "variation, signs",
    "variation, ellipsoid",
    "tall 1-norm",
    "tall 2-norm",
    "maximum norm",
]


def stated_twice(kind, rng):
    """A set as the library takes it and as cvxpy does, and a state in it."""
    x = np.sort(rng.random(P))[::-1] + 0.05
    root = np.tril(rng.normal(size=(P, P))) / 2 + 2 * np.eye(P)
    centre = x + root @ rng.uniform(-0.2, 0.2, P)
    A = rng.normal(size=(P + 2, P))
    cov = root @ root.T
    parts = {
        "ellipsoid": (
            C.ellipsoid(centre, cov, 0.7),
            lambda v: cp.norm(np.linalg.inv(root) @ (v - centre)) <= 0.7,
        ),
        "part": (C.ellipsoid(x[:3], np.eye(3), 0.5, [0, 1, 2]), lambda v: cp.norm(v[:3] - x[:3]) <= 0.5),
        "signs": (C(lower=0), lambda v: v >= 0),
        "equality": (C(A_eq=np.ones(P), b_eq=x.sum()), lambda v: cp.sum(v) == x.sum()),
        "decreasing": (C.decreasing(), lambda v: cp.diff(v) <= 0),
        "smooth": (C.smooth(1.5), lambda v: cp.norm(cp.diff(v, 2)) <= 1.5),
        "variation": (C.total_variation(1.2), lambda v: cp.tv(v) <= 1.2),
    }
    for name, order in (("tall 1-norm", 1), ("tall 2-norm", 2), ("maximum norm", np.inf)):
        bound = 1.2 * np.linalg.norm(A @ x, order)
        parts[name] = C.norm(A, bound, order), lambda v, o=order, b=bound: cp.norm(A @ v, o) <= b
    chosen = [parts[name] for name in kind.replace("two ellipsoids", "ellipsoid, part").split(", ")]
    constraints = chosen[0][0] & chosen[-1][0] if len(chosen) > 1 else chosen[0][0]
    return constraints, lambda v: [stated(v) for _, stated in chosen], x


def scene(kind, seed, channels=8):
    rng = np.random.default_rng(seed)
    constraints, in_cvxpy, x = stated_twice(kind, rng)
    K = rng.normal(size=(channels, P)) * np.logspace(1, -0.5, P)
    return sb.LinearModel(K, rng.normal(size=P), noise_std=1, constraints=constraints), in_cvxpy, x


def direct_fit(model, in_cvxpy, y):
    v = cp.Variable(model.p)
    return cp.Problem(cp.Minimize(cp.sum_squares(y - model.K @ v)), in_cvxpy(v)).solve("CLARABEL")


def direct_ends(model, in_cvxpy, y, radius2):
    v = cp.Variable(model.p)
    allowed = [*in_cvxpy(v), cp.norm(y - model.K @ v) <= radius2**0.5]
    return [cp.Problem(goal(model.h @ v), allowed).solve("CLARABEL") for goal in (cp.Minimize, cp.Maximize)]


def assert_ends(result, wanted, tolerance=2e-5):
    np.testing.assert_allclose([result.lower, result.upper], wanted, atol=tolerance * np.ptp(wanted))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [4, 8])
def test_versions_1_and_2_are_those_of_the_unreduced_problem(kind, channels):
    model, in_cvxpy, x = scene(kind, channels, channels)
    y = model.simulate(x, rng=1)
    s2 = direct_fit(model, in_cvxpy, y)
    result = sb.OneAtATime(model).solve(y)
    assert result.fit.s2 == pytest.approx(s2, abs=1e-5)
    assert_ends(result, direct_ends(model, in_cvxpy, y, s2 + stats.chi2.ppf(0.95, 1)))
    assert_ends(
        sb.Simultaneous(model).solve(y), direct_ends(model, in_cvxpy, y, stats.chi2.ppf(0.95, channels))
    )


@settings(max_examples=30)
@given(st.sampled_from(KINDS), SEEDS, st.booleans())
def test_the_stated_bias_is_the_worst_over_the_set(kind, seed, bias_aware):
    model, in_cvxpy, x = scene(kind, seed)
    design = sb.PriorOptimized(model, x, bias_aware=bias_aware).design
    v = cp.Variable(P)
    for side, sign in enumerate((1, -1)):
        direction = design.weights[side, 0] @ model.K - sign * model.h
        near = [*in_cvxpy(v), cp.abs(v) <= 30]  # cvxpy takes rounding along a free direction for a ray
        worst = cp.Problem(cp.Maximize(direction @ v), near).solve("CLARABEL")
        assert design.bias[side, 0] == pytest.approx(worst, abs=2e-6)


@settings(max_examples=15)
@given(st.sampled_from(KINDS), SEEDS)
def test_units_and_the_engine_change_no_end(kind, seed):
    model, _, x = scene(kind, seed)
    y = model.simulate(x, rng=seed)
    wanted = sb.OneAtATime(model).solve(y)
    assert_ends(sb.OneAtATime(model, engine="conic").solve(y), [wanted.lower, wanted.upper])
    rescaled = model.replace(K=model.K * 1e7, noise_std=1e7, h=model.h * 1e-9)
    assert_ends(sb.OneAtATime(rescaled).solve(y * 1e7), [wanted.lower * 1e-9, wanted.upper * 1e-9])


@pytest.mark.parametrize("kind", ["variation, signs", "two ellipsoids", "smooth, decreasing"])
def test_a_wrong_proposal_costs_length_and_not_coverage(kind, monkeypatch):
    model, in_cvxpy, x = scene(kind, 3)
    y = model.simulate(x, rng=1)
    lower, upper = direct_ends(model, in_cvxpy, y, stats.chi2.ppf(0.95, model.n))
    proposed = Cones.tilts
    monkeypatch.setattr(Cones, "tilts", lambda *given: proposed(*given)[:, ::-1] + 0.3)
    result = sb.Simultaneous(model).solve(y)
    assert result.lower < lower < upper < result.upper


@pytest.mark.parametrize("wrong", [np.zeros(P), np.full(P, np.nan)])
def test_a_wrong_fit_neither_rejects_the_model_nor_empties_the_interval(wrong, monkeypatch):
    model, in_cvxpy, x = scene("variation", 3)
    y = model.simulate(x + 0.5 * (-1) ** np.arange(P), rng=1)
    proposed = Cones.fit
    monkeypatch.setattr(Cones, "fit", lambda *given: (wrong[: len(given[1].start)], proposed(*given)[1]))
    result = sb.Simultaneous(model, alpha=1e-9).solve(y)
    assert result.fit.s2 < direct_fit(model, in_cvxpy, y)
    assert result.status == "ok"


def shrinkage_length(radius, alpha):
    """For y = θ + ε and |θ| <= radius: the shortest interval of fixed length about some cy."""

    def length(c):
        return 2 * c * stats.foldnorm.ppf(1 - alpha, (1 - c) * radius / c)

    return optimize.minimize_scalar(length, bounds=(0.01, 1), method="bounded").fun


@pytest.mark.parametrize("alpha", [0.05, 0.32])
@pytest.mark.parametrize("radius", [2.0, 3.0, 6.0])
@pytest.mark.parametrize("kind", ["ellipsoid", "box", "1-norm"])
def test_the_bias_aware_length_is_that_of_the_best_shrinkage(kind, radius, alpha):
    constraints = {
        "ellipsoid": C.ellipsoid(0, np.eye(2), radius),
        "box": C(lower=-radius, upper=radius),
        "1-norm": C.norm(np.eye(2), radius, 1),
    }
    model = sb.LinearModel(np.eye(2), [1, 0], noise_std=1, constraints=constraints[kind])
    lower, upper = sb.PriorOptimized(model, [0, 0], alpha, bias_aware=True).design.ends([0.0, 0.0])
    assert 1 - 1e-6 < (upper - lower)[0] / shrinkage_length(radius, alpha) < 1.01


def test_in_an_ellipsoid_the_weights_are_those_of_a_ridge():
    model, _, x = scene("ellipsoid", 0)
    cov = np.diag(np.arange(1.0, P + 1))
    model = model.replace(constraints=C.ellipsoid(x, cov, 1.0))

    def ridge(log_penalty):
        gram = model.K @ cov @ model.K.T + np.exp(log_penalty) * np.eye(model.n)
        return np.linalg.solve(gram, model.K @ cov @ model.h)

    def reach(log_penalty):
        bias = ridge(log_penalty) @ model.K - model.h
        return np.sqrt(bias @ cov @ bias) + stats.norm.ppf(0.975) * np.linalg.norm(ridge(log_penalty))

    best = optimize.minimize_scalar(reach, bounds=(-8, 8), method="bounded", options={"xatol": 1e-9}).x
    design = sb.PriorOptimized(model, x, bias_aware=False).design
    np.testing.assert_allclose(design.weights[0, 0], ridge(best), atol=1e-6)


def worst_states(model, design):
    """The states in C at which each end's bias is the worst."""
    biases = design.weights[:, 0] @ model.K - [model.h, -model.h]
    return [model.constraints.furthest(bias, np.ones(model.p)) for bias in biases]


@pytest.mark.parametrize("alpha", [0.05, 0.32])
@pytest.mark.parametrize(
    "kind", ["ellipsoid", "box", "tall 1-norm", "ellipsoid, signs", "variation, ellipsoid"]
)
def test_coverage_where_the_bias_is_worst(kind, alpha):
    model, _, x = scene(kind.replace("box", "ellipsoid"), 5)
    if kind == "box":
        model = model.replace(constraints=C(lower=x - 1, upper=x + 1))
    solver = sb.PriorOptimized(model, x, alpha, bias_aware=True)
    symmetric = np.all(solver.design.z < stats.norm.isf(alpha / 2))
    assert symmetric or "," in kind
    for state in worst_states(model, solver.design):
        y = model.simulate(state, 40_000, rng=2)
        theta = model.h @ state
        assert_covers(solver.solve(y), theta, alpha)
        if symmetric:  # nothing is wasted
            lower, upper = solver.design.ends(y)
            assert np.mean((lower <= theta) & (theta <= upper)) == pytest.approx(1 - alpha, abs=0.008)
        draws = 3000 if kind in ("ellipsoid", "box") else 60
        assert_covers(sb.Simultaneous(model, alpha).solve(y[:draws]), theta, alpha)
        for reference in (None, x):
            study = sb.coverage_study(model, sb.Adaptive(model, reference, alpha), state, 3000, rng=3)
            assert study.coverage["adaptive"].min() > 1 - alpha - 4 * np.sqrt(alpha * (1 - alpha) / 3000)


@pytest.mark.parametrize("alpha", [0.05, 0.32])
def test_the_worst_case_search_finds_no_failure(alpha):
    model, _, x = scene("ellipsoid", 5)
    worst = sb.studies.worst_case_search(model, sb.Adaptive(model, x, alpha), model.constraints, rng=0)
    assert model.constraints.contains(worst.state)
    assert_covers(
        sb.interval(model, model.simulate(worst.state, 5000, rng=1), alpha, x), model.h @ worst.state, alpha
    )


def test_each_functional_gets_its_own_design():
    model, _, x = scene("ellipsoid", 1)
    H = np.vstack([model.h, np.eye(P)[[0, -1]], np.zeros(P)])
    y = model.simulate(x, 3, rng=0)
    together = sb.PriorOptimized(model.replace(h=H), x).solve(y)
    for i, h in enumerate(H):
        alone = sb.PriorOptimized(model.replace(h=h), x).solve(y)
        np.testing.assert_allclose(together.lower[:, i], alone.lower, atol=1e-5)
        np.testing.assert_allclose(together.upper[:, i], alone.upper, atol=1e-5)


@pytest.mark.parametrize("kind", ["ellipsoid", "variation, signs"])
def test_side_information_cuts_a_curved_set(kind):
    model, in_cvxpy, x = scene(kind, 2)
    y = model.simulate(x, rng=0)
    solver = sb.SideInformation(model, [sb.Exact(5)], base=sb.Simultaneous)
    wanted = direct_ends(model, lambda v: [*in_cvxpy(v), v[5] == x[5]], y, stats.chi2.ppf(0.95, model.n))
    assert_ends(solver.solve(y, [x[5]]), wanted)
    measured = sb.SideInformation(model, [sb.Measurement(5, 0.05)], reference=x)
    batch = measured.solve(model.simulate(x, 300, rng=1), measured.simulate_side(x, 300, rng=2))
    assert_covers(batch, model.h @ x, 0.05)


def test_side_values_in_the_box_but_outside_the_ellipsoid_leave_nothing():
    model = sb.LinearModel(np.eye(3), np.ones(3), noise_std=1, constraints=C.ellipsoid(0, np.eye(3), 1))
    solver = sb.SideInformation(model, [sb.Exact(0), sb.Exact(1)], base=sb.Simultaneous)
    assert solver.solve(np.zeros((2, 3)), np.array([[0.9, 0.9], [0.5, 0.5]])).status.tolist() == [
        "empty",
        "ok",
    ]


def test_data_in_the_box_but_far_from_the_ellipsoid_reject_it():
    model = sb.LinearModel(np.eye(2), [1, 0], noise_std=0.01, constraints=C.ellipsoid(0, np.eye(2), 1))
    for reference in (None, [0, 0]):
        with pytest.warns(sb.ModelMisfitWarning):
            result = sb.interval(model, [0.9, 0.9], reference=reference)
        assert result.status == "rejected"
        assert result.fit.s2 == pytest.approx(((0.9 * 2**0.5 - 1) / 0.01) ** 2)
    with pytest.warns(sb.ModelMisfitWarning):
        batch = sb.Simultaneous(model).solve(np.array([[0.9, 0.9], [0.7, 0.7], [np.nan, 0]]))
    assert batch.status.tolist() == ["empty", "ok", "failed"]


def test_the_set_alone_limits_what_the_data_do_not_see():
    constraints = C.ellipsoid([1, 2], [[4, 1], [1, 1]], 3, elements=[1, 2])
    model = sb.LinearModel([[1, 0, 0, 0]], [[0, 1, 1, 0], [0, 1, 0, 1]], noise_std=1, constraints=constraints)
    for solver in (sb.OneAtATime(model), sb.PriorOptimized(model, [0, 1, 2, 0])):
        result = solver.solve([0.0])
        assert [result.lower[0], result.upper[0]] == pytest.approx([3 - 3 * 7**0.5, 3 + 3 * 7**0.5])
        assert result.status.tolist() == ["ok", "unbounded"]


def test_an_ensemble_gives_the_ellipsoid_that_just_holds_it():
    members = np.random.default_rng(0).normal(size=(40, 3)) @ [[1, 0.5, 0], [0, 1e-6, 0], [0, 0, 1e6]]
    model = sb.LinearModel(np.eye(3), np.ones(3), noise_std=1, constraints=C.ellipsoid_around(members))
    stretched = members.mean(axis=0) + 1.001 * (members - members.mean(axis=0))
    assert model.constraints.contains(members).all()
    assert not model.constraints.contains(stretched).all()
    assert pickle.loads(pickle.dumps(model)).constraints.contains(members).all()


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (C.ellipsoid(0, [[1, 2], [2, 1]], 1), "cov is not a covariance: it is not positive"),
        (C.ellipsoid(0, [[1, 0.5], [0, 1]], 1), "not symmetric"),
        (C.ellipsoid(0, np.eye(3), 1), r"cov must have shape \(2, 2\)"),
        (C.ellipsoid(0, np.eye(2), 0), "radius must be positive"),
        (C.ellipsoid(0, np.eye(2), np.nan), "radius.* is NaN"),
        (C.ellipsoid(0, np.eye(2), 1, [0, 0]), "none repeated"),
        (C.ellipsoid_around(np.eye(2)), "more members than elements"),
        (C.norm(np.eye(2), -1), "bound must be positive"),
        (C.norm(np.eye(2), 1, 3), "order must be 1, 2 or"),
        (C.smooth(1), "at least 3 elements"),
        (C.ellipsoid(0, np.eye(2), 1) & C(lower=0.9), "contradictory.*1.273 times"),
        (C.ellipsoid(0, np.eye(2), 1) & C.ellipsoid([3, 0], np.eye(2), 1), "contradictory.*1.5 times"),
        (C.total_variation(1) & C(A_eq=[1, -1], b_eq=2), "contradictory.*total variation <= 1"),
        (C.ellipsoid(4e-4, 1e-14 * np.eye(2), 1) & C(upper=[np.inf, 3.998e-4]), "contradictory.*2 times"),
    ],
)
def test_bad_sets_get_clear_errors(constraints, message):
    with pytest.raises(sb.InputError, match=message):
        sb.LinearModel(np.eye(2), [1, 0], noise_std=1, constraints=constraints)


def test_truths_for_a_study_lie_in_the_set():
    for kind in ("ellipsoid", "variation, signs", "smooth, decreasing"):
        model, _, x = scene(kind, 0)
        assert model.constraints.contains(sb.studies.gaussian_truths(model, x, 4 * np.eye(P), 20)).all()


def test_a_real_sounding_in_its_prior_is_known_to_under_4_ppm(reference):
    problem = sb.load(reference / "oco2_ocean.npz")
    mean, std = problem.prior_mean, np.sqrt(problem.prior_cov.diagonal())
    ellipsoid = C.ellipsoid(mean, problem.prior_cov, stats.chi.ppf(0.999, len(mean)))
    y = problem.model.simulate(mean, 20, rng=0)
    for constraints, longest in ((ellipsoid, 3.9), (C(mean - 3 * std, mean + 3 * std), 3.95)):
        model = problem.model.replace(constraints=problem.model.constraints & constraints)
        assert sb.interval(model, y, reference=mean).length.max() <= longest
        assert sb.interval(model, y).length.max() <= longest


def test_without_a_reference_only_a_tight_box_uses_its_middle():
    model = sb.LinearModel([[1, 1]], [1, 0], noise_std=1)
    assert central_reference(model.replace(constraints=C(0, 10)), 0.05) == pytest.approx([5, 5])
    assert central_reference(model.replace(constraints=C(0, 1e4)), 0.05) is None
    assert central_reference(model.replace(constraints=C(0, [10, np.inf])), 0.05) is None


@pytest.mark.parametrize("alpha", [0.05, 0.32])
def test_a_real_sounding_is_covered_on_the_edge_of_its_prior(reference, alpha):
    problem = sb.load(reference / "oco2_ocean.npz")
    model = problem.model.replace(constraints=C.ellipsoid(problem.prior_mean, problem.prior_cov, 9.1))
    affine = sb.PriorOptimized(model, problem.prior_mean, alpha)
    solvers = {"affine": affine, "default": sb.Adaptive(model, alpha=alpha)}
    coverage = sb.coverage_study(model, solvers, worst_states(model, affine.design), 4000, rng=0).coverage
    error = 4 * np.sqrt(alpha * (1 - alpha) / 4000)
    np.testing.assert_allclose(coverage["affine"], 1 - alpha, atol=error)
    np.testing.assert_allclose(coverage["default"], 1 - 0.9 * alpha, atol=error)


@pytest.mark.parametrize("channels", [4, 8])
@pytest.mark.parametrize("kind", ["ellipsoid", "ellipsoid, signs"])
def test_only_values_in_the_version_2_interval_of_the_box_have_witnesses(kind, channels):
    rng = np.random.default_rng(0)
    constraints, _, x = stated_twice(kind, rng)
    model = sb.LinearModel(
        5 * rng.normal(size=(channels, P)), np.ones(P), noise_std=1, constraints=constraints
    )
    y = model.simulate(x, 400, rng=0) + rng.normal(size=(400, channels)) * np.linspace(0, 10, 400)[:, None]
    in_box = sb.OneAtATime(model.replace(constraints=model.constraints.outer))
    ends = in_box.solve_reduced(data := model.compression.reduce(y))

    def found(share):
        values = (ends.lower + share * ends.length)[:, None]
        return witnesses_for(model).found_for(values, values, data.coordinates, stats.norm.ppf(0.975))

    assert found(0.5).sum() > 20
    assert not found(-1e-6).any()
    assert not found(1 + 1e-6).any()


@pytest.mark.parametrize("radius", [0.5, 10.0])
@pytest.mark.parametrize("towards", [0.0, -1.0])
def test_leaving_the_cut_out_of_a_batch_changes_no_end(radius, towards):
    rng = np.random.default_rng(1)
    ellipsoid = C.ellipsoid(1, np.eye(3) + 0.5, radius) & C(lower=0)
    model = sb.LinearModel(
        rng.normal(size=(4, 3)), [[1, 1, 1], [1, -1, 0]], noise_std=1, constraints=ellipsoid
    )
    y = model.simulate(np.ones(3), 60, rng=0) + rng.normal(size=(60, 4)) * np.linspace(0, 6, 60)[:, None]
    y[7, 0] = np.nan
    solver = sb.Adaptive(model, np.ones(3) + towards)
    whole = solver.solve_reduced(model.compression.reduce(y))
    parts = [solver.solve_reduced(model.compression.reduce(few)) for few in np.split(y, 6)]
    for name in ("lower", "upper"):
        np.testing.assert_allclose(
            getattr(whole, name), np.vstack([getattr(part, name) for part in parts]), atol=1e-9
        )
    assert whole.status.tolist() == np.vstack([part.status for part in parts]).tolist()
    assert list(whole.reasons) == [7]


def test_most_draws_of_a_real_sounding_need_no_cut(reference, monkeypatch):
    problem = sb.load(reference / "oco2_ocean.npz", prior_ellipsoid=True)
    searched = []
    search = sb.Conditional.find_ends_within
    monkeypatch.setattr(
        sb.Conditional,
        "find_ends_within",
        lambda self, lower, *rest: searched.append(len(lower)) or search(self, lower, *rest),
    )
    sb.Adaptive(problem.model).solve(problem.model.simulate(problem.prior_mean, 200, rng=0))
    assert 0 < sum(searched) < 100


def three_states(constraints):
    K = [[1, 0.5, 0.1], [0.2, 1, 0.3], [0, 0.4, 1]]
    return sb.LinearModel(K, [1, -1, 1], noise_std=1, constraints=constraints)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("guess", [0.0, 0.5, 1e200])
@pytest.mark.parametrize("radius", [1e-200, 1e-140])
def test_a_tiny_ellipsoid_gives_its_own_range(radius, guess):
    model = three_states(C.ellipsoid(0, np.eye(3), radius))
    result = sb.interval(model, [1, 2, 1], reference=np.full(3, guess))
    assert [result.lower / radius, result.upper / radius] == pytest.approx([-(3**0.5), 3**0.5])
    assert not model.constraints.contains(np.full(3, 1e200))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "constraints", [C.ellipsoid(1, np.eye(3), 2), C.ellipsoid(1, 1, 1e-200, [0]), C.smooth(1e-200)]
)
def test_a_huge_reference_costs_only_length(constraints):
    model = three_states(constraints)
    y = model.K @ np.ones(3)
    result = sb.interval(model, y, reference=[1e200, -1e200, 5e199])
    widest = sb.Conditional(model, 0.005).solve(y)
    assert widest.lower - 1e-9 <= result.lower < 1 < result.upper <= widest.upper + 1e-9


@pytest.mark.parametrize("size", [1e-310, 1e308])
def test_a_size_beyond_floating_point_is_refused(size):
    for constraints in (C.ellipsoid(0, 4 * np.eye(3), size), C.total_variation(size)):
        with pytest.raises(sb.InputError, match="must lie between 1e-280 and 1e"):
            three_states(constraints)


def test_an_ellipsoid_on_one_element_takes_a_number_as_its_covariance():
    outer = three_states(C.ellipsoid(1.0, 4.0, 3.0, elements=0)).constraints.outer
    assert [outer.lower[0], outer.upper[0]] == pytest.approx([-5, 7])
