"""How JPL's retrieval stores its answer, on a synthetic retrieval and on the state of a real one."""

import re

import h5py
import numpy as np
import pytest
from files_support import ends
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb

NAMES = [f"CO2 VMR for Press Lvl {level}" for level in (1, 2, 3)]
NAMES += ["Surface Pressure (Pascals)", "Ground Lambertian A-Band Albedo Parm 1"]
FILL = -999999.0
PLACES = {
    "K": "RetrievalResults/jacobian",
    "weights": "RetrievalResults/xco2_pressure_weighting_function",
    "S_a": "RetrievalResults/apriori_covariance_matrix",
    "gamma": "RetrievalResults/last_step_levenberg_marquardt_parameter",
    "outcome": "RetrievalResults/outcome_flag",
    "y": "SpectralParameters/measured_radiance",
    "std": "SpectralParameters/measured_radiance_uncert",
    "F": "SpectralParameters/modeled_radiance",
    "x": "RetrievedStateVector/state_vector_result",
    "x_a": "RetrievedStateVector/state_vector_apriori",
    "names": "RetrievedStateVector/state_vector_names",
    "x_i": "Synthetic/state_of_the_jacobian",
    "flags": "Synthetic/flags",
}


def retrieval(seed=0, gamma=10.0, below_surface=False):
    """One damped step on the synthetic model F(x) = Kx, whose offset is zero."""
    rng = np.random.default_rng(seed)
    x_a = np.array([4e-4, 4e-4, 4e-4, 1e5, 0.3])
    sigma = x_a / 50
    S_a = np.outer(sigma, sigma) * 0.5 ** np.abs(np.subtract.outer(range(5), range(5)))
    K = rng.normal(size=(12, 5)) / sigma * 1e18
    K[:, 2] *= not below_surface
    std = rng.uniform(0.5, 1.5, 12) * 1e18
    y = K @ (x_a + sigma * rng.normal(size=5)) + std * rng.normal(size=12)
    x_i = x_a + sigma * rng.normal(size=5)

    white = K * sigma / std[:, None]
    precision = np.linalg.inv(S_a / np.outer(sigma, sigma))
    gradient = white.T @ ((y - K @ x_i) / std) + precision @ ((x_a - x_i) / sigma)
    step = sigma * np.linalg.solve((1 + gamma) * precision + white.T @ white, gradient)

    arrays = {"K": K, "y": y, "std": std, "F": K @ x_i, "x": x_i + step, "x_i": x_i, "x_a": x_a, "S_a": S_a}
    weights = [0.25, 0.75, FILL] if below_surface else [0.25, 0.5, 0.25]
    return arrays | {"weights": weights, "gamma": gamma, "outcome": 1, "names": NAMES}


def write(path, *soundings):
    with h5py.File(path := path / "l2.h5", "w") as file:
        for key in soundings[0]:
            file[PLACES[key]] = np.array([own[key] for own in soundings], "S" if key == "names" else None)
    return path


def exact_ends(arrays, h=(0.25, 0.5, 0.25, 0, 0), channels=slice(None)):
    model = sb.LinearModel(
        arrays["K"][channels],
        1e6 * np.array(h),
        noise_std=arrays["std"][channels],
        constraints=sb.Constraints(lower=[0, 0, 0, 0, -np.inf]),
    )
    return ends(sb.Problem(model, arrays["y"][channels]))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), gamma=st.sampled_from([0, 0.1, 10, 250]), below_surface=st.booleans())
def test_the_last_step_is_undone(tmp_path_factory, seed, gamma, below_surface):
    arrays = retrieval(seed, gamma, below_surface)
    model = sb.load(write(tmp_path_factory.mktemp("l2"), arrays)).model
    assert np.abs(model.offset / arrays["std"]).max() < 1e-9


def test_each_sounding_has_its_own_step_and_outcome(tmp_path):
    soundings = [retrieval(i, gamma=5.0 * i) | {"outcome": flag} for i, flag in enumerate([1, 2, 3, 4, FILL])]
    rows = list(sb.files.solve(path := write(tmp_path, *soundings), "one-at-a-time"))
    assert [row.status for row in rows] == ["ok", "ok", "failed", "failed", "failed"]
    assert_allclose([(row.lower, row.upper) for row in rows[:2]], list(map(exact_ends, soundings[:2])))
    assert "ran out of iterations" in rows[2].reason
    assert "diverged" in rows[3].reason
    assert sb.load(path, sounding=1).model.approximate


def test_a_step_that_cannot_be_undone_needs_the_state_named(tmp_path):
    arrays = retrieval()
    del arrays["gamma"]
    with pytest.raises(sb.InputError, match=r"one step past.*levenberg.*--map x0=NAME"):
        sb.load(path := write(tmp_path, arrays))
    assert_allclose(ends(sb.load(path, variables={"x0": PLACES["x_i"]})), exact_ends(arrays))
    with pytest.raises(sb.InputError, match="missing or negative"):
        sb.load(write(tmp_path, arrays | {"gamma": FILL}))
    with pytest.raises(sb.InputError, match="prior covariance is missing or singular"):
        sb.load(write(tmp_path, arrays | {"gamma": 10.0, "S_a": np.ones((5, 5))}))


def test_a_level_below_the_surface_has_no_weight(tmp_path):
    arrays = retrieval(below_surface=True)
    problem = sb.load(write(tmp_path, arrays))
    assert_array_equal(problem.model.h, [0.25e6, 0.75e6, 0, 0, 0])
    assert_allclose(ends(problem), exact_ends(arrays, [0.25, 0.75, 0, 0, 0]))
    with pytest.raises(sb.InputError, match="above the surface is missing"):
        sb.load(write(tmp_path, arrays | {"weights": [0.25, FILL, 0.25]}))


def test_logarithms_of_co2_are_refused_as_such(tmp_path):
    names = [name.replace("CO2 VMR", "CO2 Log VMR") for name in NAMES]
    with pytest.raises(sb.InputError, match="CO2 is stored as a logarithm"):
        sb.load(write(tmp_path, retrieval() | {"names": names}))


def test_a_prior_from_y_is_a_reference_only_while_its_element_is_free(tmp_path):
    path = write(tmp_path, arrays := retrieval())
    assert_array_equal(sb.load(path).reference, arrays["x_a"])
    bounded = {"upper": {"*Albedo*": 0.32}}
    problem = sb.load(path, **bounded)
    assert problem.reference is None
    assert_array_equal(problem.prior_mean, arrays["x_a"])
    (row,) = sb.files.solve(path, "default", **bounded)
    without_reference = sb.interval(problem.model, problem.y)
    assert_allclose([row.lower, row.upper], [without_reference.lower, without_reference.upper])
    own = sb.load(path, variables={"prior_mean": PLACES["x_i"]}, **bounded)
    assert_array_equal(own.reference, arrays["x_i"])


def test_channels_are_dropped_after_the_step_is_undone(tmp_path):
    arrays = retrieval() | {"flags": np.arange(12) < 3}
    problem = sb.load(write(tmp_path, arrays), variables={"bad_channels": "flags"})
    assert_allclose(ends(problem), exact_ends(arrays, channels=slice(3, None)))


def blocks(path):
    """The arrays of a text file that lists each under a comment, after its shape."""
    for block in path.read_text().split("#")[1:]:
        title, _, body = block.partition("\n")
        yield title.strip(), np.array(re.sub(r"\(.*\)|[][]", " ", body).split(), float)


def test_the_step_that_a_real_retrieval_took(reference, tmp_path):
    stored = dict(blocks(reference / "upstream" / "connor_converged"))
    *_, weights = dict(blocks(reference / "upstream" / "pressure_wf")).values()
    K, sigma = stored["k"].reshape(-1, 47), stored["sigma_ap"]
    arrays = {
        "K": K,
        "y": -stored["residual"],
        "F": np.zeros(len(K)),
        "std": np.sqrt(stored["se"]),
        "x": stored["X_i"],
        "x_a": stored["X_a"],
        "S_a": stored["apriori_cov_scaled"].reshape(47, 47) * np.outer(sigma, sigma),
        "gamma": stored["gamma_last_step"][0],
        "weights": weights,
        "names": [f"CO2 VMR for Press Lvl {i + 1}" if i < 20 else f"other {i}" for i in range(47)],
    }
    model = sb.load(write(tmp_path, arrays)).model
    white = K * sigma / arrays["std"][:, None]
    x_i = sigma * np.linalg.lstsq(white, -model.offset / arrays["std"], rcond=None)[0]
    their_shift = model.h @ stored["dx"]
    assert abs(their_shift) == pytest.approx(0.37, abs=0.005)
    # The file has six digits, which is 0.0005 ppm in each level of the state.
    assert model.h @ (stored["X_i"] - x_i) == pytest.approx(their_shift, abs=5e-4)
