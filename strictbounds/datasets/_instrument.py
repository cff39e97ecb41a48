"""A synthetic, nonlinear instrument modelled on OCO-2, and its linearised scene."""

from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, as_rows, as_vector, frozen
from .._model.covariance import Covariance
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.states import States
from .._support.errors import InputError
from .._support.limits import check_size
from ._arguments import as_between, choose
from ._atmosphere import LAYER_MEAN, LAYERS, Geometry, scatterer_amounts, scatterer_optics
from ._bands import BANDS, CHANNELS, O2_PPM, band_table
from ._state import (
    AEROSOL,
    ALBEDO,
    CO2,
    NAMES,
    PHYSICAL,
    PRESSURE,
    PRESSURE_WEIGHTS,
    SURFACES,
    operational_prior,
    true_distribution,
)
from ._transfer import Transfer


class OCO2Instrument:
    """A synthetic spectrometer like OCO-2 over one scene: 39 state elements give 3 × 1,016 radiances.

    It is for testing methods, and cannot retrieve real spectra. Radiances are in photons s⁻¹ m⁻² sr⁻¹ µm⁻¹.

    Parameters
    ----------
    solar_zenith, view_zenith : float
        Degrees, from 0 to 85. By default the view is straight down, or at the sun's glint over the ocean.
    relative_azimuth : float
        Degrees; 0 has the sun behind the instrument, and 180 faces it.
    surface : {"land", "forest", "desert", "snow", "ocean"} or three albedos
        "ocean" reflects the direct beam only; the others are Lambertian.
    surface_pressure : float
        The prior's, in Pa, from 50,000 to 110,000.

    Attributes
    ----------
    names : 39 strings
    h : (39,) array
        The pressure weights that give XCO2 in ppm.
    constraints
        CO2 and surface pressure are non-negative, and albedos lie in [0, 1].
    prior_mean, prior_cov : (39,) and (39, 39) arrays
        What the operational retrieval assumes.
    true_mean, true_cov : (39,) and (39, 39) arrays
        The Gaussian that `sample` draws from, before it is cut to the constraints.
    wavelengths : (3048,) array
        In µm.
    """

    names = NAMES
    n, p = len(BANDS) * CHANNELS, len(NAMES)
    h = frozen(np.pad(PRESSURE_WEIGHTS, (0, p - len(PRESSURE_WEIGHTS))))
    constraints = PHYSICAL.resolve(States(p, NAMES))
    wavelengths = frozen(np.concatenate([band.wavelengths for band in BANDS]))
    _refinement = 1.0

    def __init__(
        self,
        *,
        solar_zenith: float = 35.0,
        view_zenith: float | None = None,
        relative_azimuth: float = 180.0,
        surface: Any = "land",
        surface_pressure: float = 98_000.0,
    ) -> None:
        albedo = _as_albedo(surface)
        label = surface if isinstance(surface, str) else tuple(albedo.tolist())
        glint = label == "ocean"
        if view_zenith is None:
            view_zenith = solar_zenith if glint else 0.0
        angles = (
            as_between(solar_zenith, "solar_zenith", 0, 85, "degrees"),
            as_between(view_zenith, "view_zenith", 0, 85, "degrees"),
            as_between(relative_azimuth, "relative_azimuth", -360, 360, "degrees"),
        )
        self._pressure = as_between(surface_pressure, "surface_pressure", 50_000, 110_000, "Pa")
        self._geometry = Geometry.from_degrees(*angles)
        self._optics = [
            scatterer_optics(i, np.array([band.first, band.last]), self._geometry, glint)
            for i, band in enumerate(BANDS)
        ]
        self._description = (
            "solar_zenith={:g}, view_zenith={:g}, relative_azimuth={:g}, ".format(*angles)
            + f"surface={label!r}, surface_pressure={self._pressure:g}"
        )
        self.prior_mean, self.prior_cov = map(frozen, operational_prior(albedo, self._pressure))
        self.true_mean, self.true_cov = map(frozen, true_distribution(albedo, self._pressure))

    def forward(self, x: Any) -> Array:
        """Noise-free radiances (3048,) for one state (39,), or (rows, 3048) for a stack."""
        states = as_rows(x, "x", self.p, self.names)
        check_size("the stack of radiances", (*states.shape[:-1], self.n))
        radiance = np.empty((*states.shape[:-1], self.n))
        for row in np.ndindex(states.shape[:-1]):
            radiance[row] = self._radiance(states[row])
        return radiance

    def forward_and_jacobian(self, x: Any) -> tuple[Array, Array]:
        """Radiances (3048,) and their analytic derivatives (3048, 39) at one state."""
        jacobian = np.zeros((self.n, self.p))
        return self._radiance(as_vector(x, "x", self.p, self.names), jacobian), jacobian

    def noise_std(self, radiance: Any) -> Array:
        """The noise of each channel at these radiances, (3048,) or (rows, 3048). Channels are independent."""
        parts = np.split(as_rows(radiance, "radiance", self.n), len(BANDS), axis=-1)
        return np.hstack([band.noise_std(part) for band, part in zip(BANDS, parts, strict=True)])

    def simulate(self, x: Any, draws: int | None = None, rng: Any = None) -> Array:
        """Noisy radiances of the nonlinear model. With `draws`, a leading axis of that many is added."""
        mean = self.forward(x)
        shape = mean.shape if draws is None else (as_count(draws, "draws"), *mean.shape)
        check_size("the stack of radiances", shape)
        return mean + self.noise_std(mean) * np.random.default_rng(rng).standard_normal(shape)

    def linearise(self, x: Any) -> LinearModel:
        """The tangent model at the state `x`, with the noise of the radiances there."""
        radiance, K = self.forward_and_jacobian(x)
        return LinearModel(
            K,
            self.h,
            noise_std=self.noise_std(radiance),
            constraints=self.constraints,
            linearised_at=(x, radiance),
            names=self.names,
            functional_names="XCO2",
            units="ppm",
        )

    def sample(self, count: int, rng: Any = None) -> Array:
        """(count, 39) true states. A draw that breaks the constraints is drawn again."""
        check_size("the sample", (as_count(count, "count"), self.p))
        generator = np.random.default_rng(rng)
        spread = Covariance.from_matrix(self.true_cov, "true_cov", self.p)
        states, wanted = np.empty((count, self.p)), np.arange(count)
        while len(wanted):
            states[wanted] = self.true_mean + spread.colour(generator.standard_normal((len(wanted), self.p)))
            wanted = wanted[~self.constraints.contains(states[wanted])]
        return states

    def __repr__(self) -> str:
        return f"OCO2Instrument({self._description})"

    @np.errstate(all="ignore")
    def _radiance(self, x: Array, jacobian: Array | None = None) -> Array:
        """The radiances at one state. A `jacobian` of zeros, if given, is filled in."""
        pressure, sun = x[PRESSURE], self._geometry.sun
        if pressure <= 0:
            raise InputError(f"surface_pressure must be positive to compute radiances, got {pressure:g} Pa")
        amounts = scatterer_amounts(pressure, x[AEROSOL])
        radiance = np.empty(self.n)
        for i, band in enumerate(BANDS):
            table = band_table(band, self._pressure, self._refinement)
            channels, first = slice(i * CHANNELS, (i + 1) * CHANNELS), ALBEDO.start + 2 * i
            ppm = LAYER_MEAN @ x[CO2] if band.gas == "CO2" else np.full(len(LAYERS), O2_PPM)
            absorption = table.absorption(pressure)
            gas, albedo = absorption * ppm[:, None], x[first] + x[first + 1] * table.detuning
            optics = self._optics[i] @ amounts[:, None]
            light = Transfer(gas, albedo, optics, table.blend, self._geometry.airmass)
            radiance[channels] = sun * (table.response @ light.reflectance)
            if jacobian is None:
                continue
            by_gas, by_terms, by_albedo = light.by_gas(), light.by_terms(), light.by_albedo()
            by_terms[0] += np.einsum("lk,lk,lk->k", by_gas, gas, table.log_slope(pressure))
            slopes = np.vstack([by_terms, by_albedo, by_albedo * table.detuning])
            jacobian[channels, np.r_[PRESSURE, AEROSOL, first, first + 1]] = sun * (table.response @ slopes.T)
            if band.gas == "CO2":
                jacobian[channels, CO2] = (table.response @ (by_gas * absorption).T) @ (sun * LAYER_MEAN)
        if not np.isfinite(radiance if jacobian is None else jacobian).all():
            raise InputError("x is too far from any physical state: its radiances overflow")
        return radiance


def oco2_scene(*, rng: Any = 0, **scene: Any) -> Problem:
    """A synthetic OCO-2 sounding: `OCO2Instrument` linearised at its mean true state, with one spectrum.

    The truth is drawn from the distribution of true states. The spectrum comes from the linear model,
    so that the model is exactly right.

    Parameters
    ----------
    rng : seed or numpy Generator
        Sets the truth and the noise. The model does not depend on it.
    **scene
        `solar_zenith`, `view_zenith`, `relative_azimuth`, `surface` and `surface_pressure`,
        as for `OCO2Instrument`.

    Returns
    -------
    Problem
        With `model`, `y` (3048,), `truth` (39,), and the operational `prior_mean` and `prior_cov`.
    """
    instrument, generator = OCO2Instrument(**scene), np.random.default_rng(rng)
    model = instrument.linearise(instrument.true_mean)
    truth = instrument.sample(1, generator)[0]
    y = model.simulate(truth, rng=generator)
    return Problem(
        model, y, instrument.prior_mean.copy(), instrument.prior_cov.copy(), truth, "synthetic-oco2"
    )


def _as_albedo(surface: Any) -> Array:
    if isinstance(surface, str):
        return np.array(choose(surface, "surface", SURFACES))
    albedos = as_vector(surface, "surface", len(BANDS), broadcast=True)
    return np.array([as_between(albedo, "each albedo in surface", 0.001, 1) for albedo in albedos])
