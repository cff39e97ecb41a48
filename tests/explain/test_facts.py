"""Facts that reach a length, absurd states, and patterns."""

from itertools import combinations

import numpy as np
import pytest
from degenerate import random_case, seeds
from hypothesis import given
from scipy import stats

import strictbounds as sb
from strictbounds._cli.main import main
from strictbounds._explain.families import families
from strictbounds._explain.subsets import fewest
from strictbounds._model.states import States

NOISE = 2 * stats.norm.isf(0.025)
NAMES = ["a", "dust_1", "dust_2", "haze", "unseen"]
STATE = [50, 5, 5, 1, 1000]
PRIOR = np.diag([100.0, 1, 1, 4, 1]) ** 2


@pytest.fixture
def model():
    """Only the sum of the first four is measured, so each bound adds its width to the length."""
    constraints = sb.Constraints(lower={"dust_*": -95, "haze": -9}, upper={"dust_*": 105, "haze": 11})
    return sb.LinearModel([[1.0, 1, 1, 1, 0]], {"a": 1}, noise_var=1, constraints=constraints, names=NAMES)


def chosen(needed):
    return {fact.name: fact.half_widths.tolist() for fact in needed.facts}


def length_with(needed):
    model = needed.model.replace(constraints=needed.constraints & needed.model.constraints)
    return sb.OneAtATime(model).solve(model.predict(needed.reference)).length


def test_bounds_from_the_prior_are_preferred(model):
    needed = sb.facts_needed(model, STATE, 40, prior_cov=PRIOR)
    assert chosen(needed) == {"dust_*": [3, 3]}
    assert (needed.length, needed.baseline) == pytest.approx((32 + NOISE, 420 + NOISE))
    assert needed.reached
    assert needed.is_smallest


def test_exact_facts_are_widened_as_far_as_the_target_allows(model):
    needed = sb.facts_needed(model, STATE, 16.5, prior_cov=PRIOR)
    assert chosen(needed) == {"dust_*": [1, 1], "haze": [4]}
    assert needed.lengths_without == pytest.approx([408 + NOISE, 24 + NOISE])
    assert length_with(needed) == pytest.approx(12 + NOISE)


def test_facts_that_are_worth_nothing_alone(model):
    free = model.replace(constraints=None)
    needed = sb.facts_needed(free, STATE, 5)
    assert set(chosen(needed)) == {"dust_*", "haze"}
    assert needed.baseline == np.inf
    assert (needed.lengths_without == np.inf).all()


def test_targets_that_need_nothing_or_cannot_be_reached(model):
    assert "None is needed" in str(sb.facts_needed(model, STATE, 500))
    missed = sb.facts_needed(model, STATE, 1, prior_cov=PRIOR)
    assert not missed.reached
    assert missed.length == pytest.approx(NOISE)
    assert "fall short" in str(missed)


def test_own_facts_are_used_as_given(model):
    needed = sb.facts_needed(model, STATE, 10, facts={"unseen": 0, ("dust_*", 3): 1, "haze": 0})
    assert chosen(needed) == {"dust_*, haze": [1, 1, 1]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 0}, "target"),
        ({"target": np.nan}, "target"),
        ({"target": 5, "facts": {"smoke_*": 1}}, "unknown state name 'smoke_"),
        ({"target": 5, "facts": {"haze": -1}}, "negative"),
        ({"target": 5, "facts": ["haze"]}, "must map"),
        ({"target": 5, "facts": {}}, "no facts to choose from"),
        ({"target": 5, "prior_cov": np.eye(2)}, "shape"),
        ({"target": 5, "prior_cov": -PRIOR}, "variances"),
        ({"facts": {"haze": 1}}, "--target"),
    ],
)
def test_bad_requests(model, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.explain(model, reference=STATE, **options)


@given(seeds)
def test_the_search_agrees_with_trying_every_set(seed):
    rng = np.random.default_rng(seed)
    removes = rng.random((8, 12)) < 0.3  # each fact removes some of twelve sources of length
    sizes = rng.random(12)

    def lengths(cases):
        return np.array([sizes[~removes[case].any(axis=0)].sum() for case in cases])

    least = lengths([np.ones(8, bool)])[0]
    target = least + rng.random() * (sizes.sum() - least)
    sets = [list(some) for size in range(9) for some in combinations(range(8), size)]
    smallest = len(sets[np.argmax(lengths(sets) <= target)])
    for max_cases in (0, 10, 300):
        used, proved = fewest(lengths, 8, target, max_cases)
        assert lengths([used])[0] <= target
        assert proved or max_cases < 300
        assert used.sum() == smallest or not proved


@given(seeds)
@pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
def test_the_facts_give_their_length_as_constraints(seed):
    case = random_case(seed)
    spread = np.abs(case.truth) / 10 + 1e-3
    needed = sb.facts_needed(case.model, case.truth, 1.0, prior_cov=np.diag(spread**2), functional=0)
    assert length_with(needed) == pytest.approx(needed.length, rel=1e-4, abs=1e-5)


def test_families():
    names = ("co2_1", "co2_2", "bin1", "bin2", "f_1", "f_2", "t1", "t2", "top", "alone_here")
    weighed = np.isin(names, ["co2_1", "co2_2", "f_1"])
    found = families(States(len(names), names), weighed)
    assert list(found) == ["co2_*", "bin*", "f_1", "f_2", "t1", "t2", "top", "alone_here"]
    assert families(States(2), np.zeros(2, bool)) == {"x[0]": [0], "x[1]": [1]}


def test_absurd_elements_are_those_whose_bound_would_help(model):
    extremes = sb.extreme_states(model, STATE, prior_cov=PRIOR)
    assert extremes.absurd == ("dust_1", "dust_2")
    assert extremes.lower[1:4] == pytest.approx([105, 105, 11])
    assert extremes.lengths == pytest.approx([226 + NOISE] * 2)
    assert extremes.length == pytest.approx(32 + NOISE)
    assert "No end rests" in str(sb.extreme_states(model, STATE, prior_cov=1e4 * PRIOR))
    assert "Neither end" in str(sb.extreme_states(model.replace(constraints=None), STATE))


def test_a_pattern_stands_for_each_element(model):
    assert sb.sweep_range(model, STATE, "dust_*", [1]).lengths == pytest.approx([24 + NOISE])
    spent = sb.sweep_budget(model, STATE, sb.Measurement("dust_?", 1), [0.02])
    assert spent.lengths == pytest.approx([20 + 2 * stats.norm.isf(0.015) + 4 * stats.norm.isf(0.005)])
    assert model.with_measurement("dust_*", 2).K[1:].tolist() == np.eye(5)[1:3].tolist()
    solver = sb.SideInformation(model, sb.Exact("dust_*"), base=sb.OneAtATime)
    result = solver.solve([61.0], side={"dust_1": 4, "dust_2": 6})
    assert (result.lower, result.upper) == pytest.approx((40 - NOISE / 2, 60 + NOISE / 2))
    measured = sb.SideInformation(model, sb.Measurement("dust_*", 1), reference=STATE, base=sb.PriorOptimized)
    swept = sb.sweep_measurement(model, STATE, "dust_*", [1])
    assert swept.lengths == pytest.approx([measured.solve([61.0], side=[5, 5]).length], rel=0.01)


def test_an_exact_name_wins_and_a_pattern_must_match():
    states = States(3, ("a*", "ab", "a[b]"))
    assert states.each("a*", "target") == ["a*"]
    assert states.each("a[b]", "target") == ["a[b]"]
    assert states.rows("a?", "target").tolist() == [[1, 0, 0], [0, 1, 0]]
    with pytest.raises(sb.InputError, match="unknown state name 'b"):
        states.rows("b*", "target")


def test_a_functional_by_pattern(model):
    several = model.replace(h=np.eye(5)[:3], functional_names=["total", "part_1", "part_2"])
    assert sb.rank_elements(several, STATE, functional="tot*").model.functional_names == ("total",)
    with pytest.raises(sb.InputError, match="matches 2 functionals"):
        sb.rank_elements(several, STATE, functional="part_*")


def test_the_command_line(model, tmp_path, capsys):
    path = str(tmp_path / "problem.npz")
    np.savez(path, K=model.K, h=model.h, y=[61], noise_std=1, names=NAMES, prior_mean=STATE, prior_cov=-PRIOR)
    facts = ["--fact", "dust_*=1", "--fact", "3=0.5", "--fact", "unseen=0"]
    assert main(["explain", path, "--target", "10", "--sweep", "dust_*", *facts]) == 0
    printed = capsys.readouterr()
    assert "the length is 8.92, and with none inf" in printed.out
    assert "each of dust_*" in printed.out
    assert "The prior is not used" in printed.err
    with pytest.raises(SystemExit):
        main(["explain", path, "--target", "10", "--fact", "haze"])
    assert "STATE=HALF_WIDTH" in capsys.readouterr().err


def test_the_real_sounding(reference):
    problem = sb.load(reference / "oco2_ocean.npz")
    explanation = sb.explain(
        problem.model, reference=problem.prior_mean, prior_cov=problem.prior_cov, target=4
    )
    assert set(chosen(explanation.needed)) == {"co2_*", "kahn2b_*", "kahn3b_*"}
    assert 3.9 < length_with(explanation.needed) <= 4
    assert explanation.extremes.absurd[:2] == ("kahn3b_log_aod", "kahn2b_log_aod")
    assert explanation.extremes.lower[problem.model.names.index("kahn2b_log_aod")] == pytest.approx(86, abs=1)
    assert sb.facts_needed(problem.model, problem.prior_mean, 2.4, prior_cov=problem.prior_cov).reached
