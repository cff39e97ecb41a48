import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import strictbounds as sb
from strictbounds.datasets import counterexample, unfolding

DATA = Path(__file__).parents[2] / "data"
SAMPLES = runpy.run_path(str(DATA / "make_samples.py"))["SAMPLES"]
KINDS = [("peaks", "nonnegative"), *(("falling", s) for s in ("nonnegative", "decreasing", "convex"))]


@settings(max_examples=30)
@given(st.sampled_from(KINDS), st.integers(3, 90), st.integers(1, 60), st.integers(1, 12))
def test_unfolding_of_any_size_is_consistent(kind, p, n, k):
    k = min(k, p)
    problem = unfolding(kind[0], shape=kind[1], true_bins=p, smeared_bins=n, functionals=k, events=5000)
    model = problem.model
    assert (model.K.shape, model.h.shape, problem.y.shape) == ((n, p), (k, p), (n,))
    assert model.constraints.contains(np.stack([problem.truth, problem.prior_mean])).all()
    assert (model.h @ problem.truth).sum() == pytest.approx(5000)
    assert (model.K >= 0).all()
    assert (model.K.sum(axis=0) <= 1 + 1e-12).all()
    assert_allclose(model.noise.std**2, model.predict(problem.truth))


def test_response_matches_adaptive_quadrature():
    edges = np.linspace(-7, 7, 41)
    chance, _ = integrate.dblquad(lambda s, t: stats.norm.pdf(s, t, 0.4), *edges[10:12], *edges[12:14])
    assert unfolding().model.K[12, 10] == pytest.approx(chance / 0.35, rel=1e-4)


def test_more_true_bins_than_smeared_ones_is_rank_deficient():
    assert (unfolding().model.rank, unfolding(true_bins=80).model.rank) == (40, 40)
    assert len(unfolding("falling", true_bins=60, shape="convex").model.constraints.inequalities()[1]) == 177


def test_the_seed_sets_only_the_noise():
    for make in (unfolding, counterexample):
        assert_array_equal(make().y, make().y)
        assert_array_equal(make().truth, make(rng=1).truth)
        assert (make().y != make(rng=1).y).all()


@pytest.mark.parametrize(("p", "published"), [(6, 0.838), (12, 0.539), (24, 0.114)])
def test_one_at_a_time_fails_on_the_counterexample(p, published):
    problem = counterexample(p)
    result = sb.OneAtATime(problem.model).solve(problem.model.simulate(problem.truth, 4000, rng=0))
    assert problem.model.h @ problem.truth == -1
    assert np.mean((result.lower <= -1) & (result.upper >= -1)) == pytest.approx(published, abs=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: unfolding("flat"), "spectrum must be one of"),
        (lambda: unfolding(shape="convex"), "'peaks' spectrum is not convex"),
        (lambda: unfolding(true_bins=5), "functionals must be from 1 to 5"),
        (lambda: unfolding(true_bins=10**9), "true_bins must be from"),
        (lambda: unfolding(smeared_bins=10**9), "past the limit"),
        (lambda: unfolding(events=-1), "events must be from"),
        (lambda: counterexample(1), "p must be from 2"),
        (lambda: counterexample(2.5), "whole number"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(sb.InputError, match=message):
        call()


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_files_are_what_the_script_makes(name):
    stored, made = sb.load(DATA / name), SAMPLES[name]()
    assert_allclose(stored.model.K, made.model.K, atol=1e-9 * np.abs(made.model.K).max())
    assert_allclose(stored.y, made.y, rtol=1e-8)
    assert_allclose(stored.truth, made.truth, rtol=1e-8)
    assert_array_equal(stored.model.constraints.inequalities()[0], made.model.constraints.inequalities()[0])
    assert stored.model.names == made.model.names
