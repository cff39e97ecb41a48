import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import constants, stats
from scipy.special import voigt_profile

import strictbounds as sb
from strictbounds.datasets import OCO2Instrument, oco2_scene
from strictbounds.datasets._atmosphere import Geometry
from strictbounds.datasets._bands import BANDS, band_table

SURFACES = ["land", "forest", "desert", "snow", "ocean"]


@pytest.fixture(scope="module")
def instrument():
    return OCO2Instrument()


def changed(instrument, **elements):
    x = instrument.true_mean.copy()
    for start, value in elements.items():
        x[[start in name for name in instrument.names]] = value
    return x


@settings(max_examples=8)
@given(st.floats(0, 85), st.floats(0, 85), st.floats(0, 360), st.sampled_from(SURFACES), st.integers(0, 1000))
def test_jacobian_matches_finite_differences(sun, view, azimuth, surface, seed):
    instrument = OCO2Instrument(solar_zenith=sun, view_zenith=view, relative_azimuth=azimuth, surface=surface)
    x = instrument.sample(1, seed)[0]
    radiance, K = instrument.forward_and_jacobian(x)
    steps = np.diag(1e-3 * np.sqrt(instrument.true_cov.diagonal()))
    numeric = (instrument.forward(x + steps) - instrument.forward(x - steps)).T / (2 * steps.diagonal())
    assert_array_equal(radiance, instrument.forward(x))
    assert (np.abs(numeric - K).max(axis=0) < 1e-5 * np.abs(K).max(axis=0)).all()


def test_strongest_lines_are_where_spectroscopists_find_them():
    # Round catalogue values for O2 P7P7 and the weak CO2 band's R16: cm⁻¹, and cm/molecule at 296 K.
    for band, position, strength in zip(BANDS[:2], (13098.85, 6240.10), (8.4e-24, 1.75e-23), strict=True):
        lines = band.lines[0]
        nearest = np.abs(lines.position - position).argmin()
        assert lines.position[nearest] == pytest.approx(position, abs=0.05)
        assert lines.strength[nearest] == pytest.approx(strength, rel=0.1, abs=0)


def test_cross_section_is_a_sum_of_voigt_profiles():
    lines, grid = BANDS[1].lines[0], np.linspace(6235, 6245, 3000)
    doppler = lines.position * np.sqrt(constants.k * 296 / (44 * constants.atomic_mass)) / constants.c
    direct = voigt_profile(grid[:, None] - lines.position, doppler, lines.width / 2) @ lines.strength
    found = lines.cross_section(grid, np.array([constants.atm / 2]), np.array([296.0]))[0]
    assert_allclose(found, direct, rtol=0.01)


def test_an_empty_atmosphere_shows_the_sunlit_surface(instrument):
    x = changed(instrument, log_aod=-50)
    x[:20] = 0
    radiance = instrument.forward(x).reshape(3, -1)[1:, 508]
    # Measured sunlight is about 245 and 105 W/m²/µm at 1.606 and 2.063 µm.
    photons = np.array([245, 105]) * np.array([1.606e-6, 2.063e-6]) / (constants.h * constants.c)
    assert_allclose(radiance, photons * [0.28, 0.16] * np.cos(np.radians(35)) / np.pi / 2, rtol=0.05)


def test_sun_and_instrument_can_change_places():
    one, other = (OCO2Instrument(solar_zenith=a, view_zenith=b) for a, b in ((60, 0), (0, 60)))
    assert_allclose(2 * one.forward(one.true_mean), other.forward(one.true_mean), rtol=1e-12)


def test_scattering_angles():
    assert Geometry.from_degrees(30, 30, 0).scattering == pytest.approx(-1)
    assert Geometry.from_degrees(30, 30, 180).scattering == pytest.approx(-0.5)


def test_pressure_tables_agree_with_tables_made_at_that_pressure(instrument):
    x = changed(instrument, surface_pressure=95_000)
    direct = OCO2Instrument(surface_pressure=95_000).forward(x)
    assert np.abs((instrument.forward(x) - direct) / instrument.noise_std(direct)).max() < 0.01


def test_line_shape_has_the_stated_resolution():
    band = BANDS[0]
    table = band_table(band, 98_000.0, 1.0)
    wavelength = 1e4 / (table.detuning + 1e4 / band.centre)
    weights = table.response[[300]].toarray()[0]
    spread = np.sqrt(np.average((wavelength - band.wavelengths[300]) ** 2, weights=weights))
    assert spread * np.sqrt(8 * np.log(2)) == pytest.approx(0.042e-3, rel=0.01)


def test_co2_darkens_only_its_own_bands_and_not_linearly(instrument):
    K = instrument.linearise(instrument.true_mean).K
    assert not K[:1016, :20].any()
    assert (K[1016:, :20] <= 0).all()
    x = instrument.true_mean + 20 * (instrument.h > 0)
    curvature = instrument.forward(x) - instrument.linearise(instrument.true_mean).predict(x)
    assert (curvature / instrument.noise_std(instrument.forward(x))).max() > 0.1


def test_noise_grows_as_the_root_of_a_bright_signal(instrument):
    dark, bright, brighter = instrument.noise_std(np.outer([0, 1e20, 4e20], np.ones(3048)))
    assert (dark > 0).all()
    assert_allclose(brighter / bright, 2, rtol=0.03)
    mean = instrument.forward(instrument.true_mean)
    white = (instrument.simulate(instrument.true_mean, 20, rng=0) - mean) / instrument.noise_std(mean)
    assert stats.kstest(white.ravel(), "norm").pvalue > 0.01


def test_samples_follow_the_true_distribution(instrument):
    white = np.linalg.solve(
        np.linalg.cholesky(instrument.true_cov), (instrument.sample(20_000, 0) - instrument.true_mean).T
    )
    assert_allclose(white @ white.T / 20_000, np.eye(39), atol=0.04)


def test_samples_stay_inside_the_constraints_at_their_edge():
    white = OCO2Instrument(surface=1.0)
    assert white.constraints.contains(white.sample(500, 0)).all()


def test_states_far_out_in_the_prior_give_finite_radiances(instrument):
    spread = 3 * np.linalg.cholesky(instrument.prior_cov)
    for step in np.random.default_rng(0).standard_normal((10, 39)):
        radiance, K = instrument.forward_and_jacobian(instrument.prior_mean + spread @ step)
        assert np.isfinite(radiance).all()
        assert np.isfinite(K).all()


def test_pickles_are_small_and_labelled_states_are_aligned(instrument):
    stored, x = pickle.dumps(instrument), instrument.true_mean
    assert len(stored) < 50_000
    assert_array_equal(
        pickle.loads(stored).forward(pd.Series(x, instrument.names)[::-1]), instrument.forward(x)
    )


def test_scene_is_repeatable_and_fits_its_model():
    scene, again, other = oco2_scene(), oco2_scene(), oco2_scene(rng=1)
    model = scene.model
    assert (model.n, model.p, model.rank, model.units, model.functional_names) == (
        3048,
        39,
        38,
        "ppm",
        ("XCO2",),
    )
    assert model.names[:21] == (*(f"co2_{i}" for i in range(1, 21)), "surface_pressure")
    assert model.h.sum() == pytest.approx(1)
    assert model.constraints.contains(scene.truth)
    assert_array_equal(scene.y, again.y)
    assert_array_equal(model.K, other.model.K)
    assert (scene.truth != other.truth).all()
    assert stats.kstest(model.noise.whiten(scene.y - model.predict(scene.truth)), "norm").pvalue > 0.01


def test_dark_ground_and_a_low_sun_cost_precision():
    def posterior_std(**scene):
        problem = oco2_scene(**scene)
        return sb.OptimalEstimation(problem.model, problem.prior_mean, problem.prior_cov).posterior_std

    assert posterior_std(surface="desert") < posterior_std() < posterior_std(surface="snow")
    assert posterior_std() < posterior_std(solar_zenith=80)


def test_precision_is_within_a_factor_of_two_of_a_real_sounding(reference):
    real, scene = np.load(reference / "oco2_ocean.npz"), oco2_scene()
    model = sb.LinearModel(real["K"], real["h"], noise_var=real["noise_var"])
    theirs = sb.OptimalEstimation(model, real["prior_mean"], real["prior_cov"])
    ours = sb.OptimalEstimation(scene.model, scene.prior_mean, scene.prior_cov)
    for quantity in ("posterior_std", "standard_error", "degrees_of_freedom"):
        assert 0.5 < getattr(ours, quantity) / getattr(theirs, quantity) < 2


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"solar_zenith": 95}, "solar_zenith must be from 0 to 85 degrees"),
        ({"view_zenith": np.nan}, "view_zenith is NaN"),
        ({"surface": "moon"}, "surface must be one of"),
        ({"surface": (0.2, 0.3)}, r"surface must have shape \(3,\)"),
        ({"surface": (20, 30, 10)}, "albedo"),
        ({"surface_pressure": 1013}, "Pa, got 1013"),
    ],
)
def test_bad_scenes_are_refused(scene, message):
    with pytest.raises(sb.InputError, match=message):
        oco2_scene(**scene)


def test_bad_states_are_refused(instrument):
    with pytest.raises(sb.InputError, match="shape"):
        instrument.forward(np.ones(38))
    with pytest.raises(sb.InputError, match="surface_pressure must be positive"):
        instrument.forward(changed(instrument, surface_pressure=0))
    with pytest.raises(sb.InputError, match="too far"):
        instrument.forward(changed(instrument, log_aod=800))
    with pytest.raises(sb.InputError, match="limit"):
        instrument.simulate(instrument.true_mean, draws=10**6)
