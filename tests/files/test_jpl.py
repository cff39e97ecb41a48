"""JPL's retrieval output, checked against JPL's own error analysis."""

import h5py
import numpy as np
import pytest
from files_support import ends
from numpy.testing import assert_allclose

import strictbounds as sb
from strictbounds.files._jpl import PLACES

ID = 2010090911454303


@pytest.fixture(scope="module")
def path(reference):
    return reference / "jpl_l2_land.h5"


@pytest.fixture(scope="module")
def problem(path):
    return sb.load(path)


@pytest.fixture(scope="module")
def oe(problem):
    return sb.OptimalEstimation(problem.model, problem.prior_mean, problem.prior_cov)


@pytest.fixture(scope="module")
def theirs(path):
    with h5py.File(path) as file:
        yield lambda name: file[f"RetrievalResults/{name}"][0]


def test_the_reference_intervals(problem, oe):
    assert (problem.id, problem.model.units) == (str(ID), "ppm")
    assert_allclose(ends(problem), [350.246, 463.658], atol=5e-4)
    assert oe.estimate(problem.y) == pytest.approx(383.264, abs=5e-4)
    assert problem.model.approximate


def test_undoing_the_last_step_agrees_with_the_radiance_at_the_final_state(path, problem, oe):
    earlier = sb.load(path, variables={"y0": "SpectralParameters/modeled_radiance"})
    estimate = sb.OptimalEstimation(earlier.model, earlier.prior_mean, earlier.prior_cov).estimate(earlier.y)
    assert estimate == pytest.approx(oe.estimate(problem.y), abs=0.004)  # a tenth of the step's 0.04 ppm


def test_uncertainties(oe, theirs):
    budget = oe.error_budget()
    assert budget.total == pytest.approx(1e6 * theirs("xco2_uncert"), rel=1e-6)
    assert budget.noise == pytest.approx(1e6 * theirs("xco2_uncert_noise"), rel=1e-6)
    assert budget.smoothing == pytest.approx(1e6 * theirs("xco2_uncert_smooth"), rel=1e-6)
    assert budget.interference == pytest.approx(1e6 * theirs("xco2_uncert_interf"), rel=1e-6)


def test_gain_vector_and_averaging_kernel(problem, oe, theirs):
    h, gain = problem.model.h / 1e6, theirs("xco2_gain_vector")
    assert_allclose(h @ oe.gain, gain, rtol=0, atol=1e-6 * np.abs(gain).max())
    assert_allclose((h @ oe.averaging_kernel)[:20], theirs("xco2_avg_kernel"), rtol=1e-6)
    assert oe.degrees_of_freedom == pytest.approx(theirs("dof_full_vector"), rel=1e-6)


def test_default_bounds_and_the_users(path, problem):
    assert np.flatnonzero(problem.model.constraints.lower == 0).tolist() == [*range(20), 21]
    lower = sb.load(path, lower={"Surface Pressure*": -np.inf, "H2O*": 0.5}).model.constraints.lower
    assert lower[19:23].tolist() == [0, 0.5, -np.inf, -np.inf]


def aggregate(path, target):
    """Three soundings, padded as JPL's tool does: whole, with fewer channels and states, and all fill."""
    with h5py.File(path) as single, h5py.File(target, "w") as file:
        for role, places in PLACES.items():
            value = next(single[name][0] for name in places if name in single)
            name = places[-1] if role == "K" else places[0]
            if role == "names":
                file[name] = np.array([value, [*value[:50], b"", b""], [b""] * 52], dtype="S")
                continue
            stacked = np.array([value] * 3)
            own = stacked[1:2]
            for axis, size in enumerate(own.shape):
                own.swapaxes(0, axis)[{2298: 2000, 52: 50}.get(size, size) :] = -999999
            stacked[2] = -999999
            special = {
                "id": ID + np.arange(3),
                "num_channels": [2298, 2000, -999999],
                "num_states": [52, 50, 0],
            }
            file.create_dataset(name, data=special.get(role, stacked), chunks=True, compression="lzf")
    return target


def test_an_aggregated_file(path, problem, tmp_path):
    stacked = aggregate(path, tmp_path / "day.h5")
    rows = list(sb.files.solve(stacked, "one-at-a-time", upper={"Fluorescence*2": np.inf}))
    assert [(row.id, row.status) for row in rows] == [
        (f"{ID}", "ok"),
        (f"{ID + 1}", "ok"),
        (f"{ID + 2}", "failed"),
    ]
    # A stack has a QR of its own, and rounding in either QR moves this Jacobian's ends by up to 4e-10.
    assert_allclose([rows[0].lower, rows[0].upper], ends(problem), rtol=1e-9)
    with h5py.File(path) as file:
        x0, y0 = file[PLACES["x0"][0]][0, :50], file[PLACES["y0"][0]][0, :2000]
    model = problem.model
    smaller = sb.LinearModel(
        model.K[:2000, :50],
        model.h[:50],
        noise_std=model.noise.std[:2000],
        linearised_at=(x0, y0),
        constraints=sb.Constraints(model.constraints.lower[:50]),
    )
    assert_allclose([rows[1].lower, rows[1].upper], ends(sb.Problem(smaller, problem.y[:2000])), rtol=1e-9)
    with pytest.raises(sb.InputError, match="no sounding has a state 'Wind'"):
        sb.files.solve(stacked, lower={"Wind": 0})


def test_a_diagnostic_product_is_told_that_it_has_no_jacobian(tmp_path):
    with h5py.File(tmp_path / "l2dia.h5", "w") as file:
        file[PLACES["h"][0]] = np.ones((1, 20))
    with pytest.raises(sb.InputError, match="Level 2 file, but it has no Jacobian"):
        sb.load(tmp_path / "l2dia.h5")
