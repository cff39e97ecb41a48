"""The three spectrometers: channels, line shape, noise, and tables of gas absorption."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import constants, sparse

from .._model.arrays import Array
from ._atmosphere import AIR_PER_PASCAL, LAYERS, TEMPERATURE
from ._lines import Lines, co2_band, o2_band

CHANNELS = 1016
LINE_SHAPE_REACH = 2.0  # in full widths; the Gaussian has fallen to 2·10⁻⁵
PRESSURE_STEP = 0.05  # in log surface pressure, between the three tabulated atmospheres
O2_PPM = 209_500.0
OPAQUE_STRENGTH = {"O2": 2e-26, "CO2": 2e-23}  # cm/molecule; roughly where a line's core turns black


@dataclass(frozen=True, eq=False)
class Band:
    """One spectrometer. Wavelengths are in µm, and radiances in photons s⁻¹ m⁻² sr⁻¹ µm⁻¹."""

    name: str
    first: float
    last: float
    resolution: float  # the line shape's full width at half maximum
    full_scale: float
    photon_noise: float  # both in percent of full scale, the first at a signal of one percent
    background_noise: float
    sun_temperature: float  # K; the sun's brightness temperature peaks near 1.6 µm
    gas: str
    lines: tuple[Lines, ...]

    @property
    def wavelengths(self) -> Array:
        """The centre of each channel."""
        return np.linspace(self.first, self.last, CHANNELS)

    @property
    def centre(self) -> float:
        """The middle wavelength."""
        return (self.first + self.last) / 2

    def noise_std(self, radiance: Array) -> Array:
        """Photon noise, which grows as the root of the signal, on top of a constant background."""
        percent = self.full_scale / 100
        return percent * np.sqrt(np.abs(radiance) / percent * self.photon_noise**2 + self.background_noise**2)


_O2_LINES = (
    o2_band(13120.909, 2.24e-22, 1.43768, 1.39125),
    o2_band(13122.98, 9.0e-25, 1.3578, 1.3141, symmetric=False),  # ¹⁶O¹⁸O
)
_WEAK_LINES = (
    co2_band(6227.917, 4.5e-22, 0.390219, 0.386711),  # 30012 ← 00001
    co2_band(6196.176, 3.3e-23, 0.39095, 0.3884, hot=True),  # 31112 ← 01101
)
_STRONG_LINES = (
    co2_band(4853.623, 7.5e-21, 0.390219, 0.388197),  # 20013 ← 00001
    co2_band(4807.694, 5.8e-22, 0.39095, 0.3893, hot=True),  # 21113 ← 01101
    co2_band(4887.385, 3.0e-22, 0.390237, 0.38685),  # ¹³CO2, 20012 ← 00001
)
BANDS = (
    Band("o2", 0.7576, 0.7726, 0.042e-3, 7.00e20, 0.010, 0.005, 5800, "O2", _O2_LINES),
    Band("wco2", 1.5906, 1.6218, 0.080e-3, 2.45e20, 0.007, 0.007, 6400, "CO2", _WEAK_LINES),
    Band("sco2", 2.0431, 2.0834, 0.103e-3, 1.25e20, 0.008, 0.015, 6150, "CO2", _STRONG_LINES),
)


@dataclass(frozen=True, eq=False)
class BandTable:
    """What does not change from state to state, on a monochromatic grid."""

    detuning: Array  # (points,) cm⁻¹ from the band's centre
    blend: Array  # (2, points): weights that interpolate between the first and last channels
    log_absorption: Array  # (3, layers, points): a parabola in log(surface pressure / reference)
    reference: float
    response: sparse.csr_array  # (channels, points): reflectance to radiance, under an overhead sun

    def absorption(self, surface_pressure: float) -> Array:
        """Each layer's optical depth for one ppm of the gas."""
        u = np.log(surface_pressure / self.reference)
        return np.exp(np.tensordot([1.0, u, u * u], self.log_absorption, 1))

    def log_slope(self, surface_pressure: float) -> Array:
        """The derivative of log `absorption` by surface pressure."""
        u = np.log(surface_pressure / self.reference)
        return np.tensordot(np.array([1.0, 2 * u]) / surface_pressure, self.log_absorption[1:], 1)


@lru_cache(maxsize=4 * len(BANDS))
def band_table(band: Band, reference: float, refinement: float = 1.0) -> BandTable:
    """Tabulate around a `reference` surface pressure. `refinement` multiplies the grid's density."""
    grid, step = _grid(band, refinement)
    surface = reference * np.exp(PRESSURE_STEP * np.array([-1.0, 0.0, 1.0]))
    pressure, temperature = np.outer(surface, LAYERS).ravel(), np.tile(TEMPERATURE, 3)
    # The floor keeps the logarithm finite beyond the last line's cutoff.
    cross_section = 1e-40 + sum(lines.cross_section(grid, pressure, temperature) for lines in band.lines)
    molecules = 1e-6 * AIR_PER_PASCAL * surface[:, None, None]
    low, middle, high = np.log(molecules * np.reshape(cross_section, (3, len(LAYERS), -1)))
    parabola = [
        middle,
        (high - low) / (2 * PRESSURE_STEP),
        (high + low - 2 * middle) / (2 * PRESSURE_STEP**2),
    ]
    along = (1e4 / grid - band.first) / (band.last - band.first)
    detuning, blend = grid - 1e4 / band.centre, np.stack([1 - along, along])
    return BandTable(detuning, blend, np.stack(parabola), reference, _response(band, grid, step))


def _grid(band: Band, refinement: float) -> tuple[Array, Array]:
    """Wavenumbers that crowd into the line cores, and the step at each.

    The step varies smoothly, so the trapezoid rule converges much faster than at second order.
    """
    margin, spacing = LINE_SHAPE_REACH * band.resolution, 0.001
    fine = np.arange(1e4 / (band.last + margin), 1e4 / (band.first - margin), spacing)
    widest_step = 1e4 * band.resolution / band.centre**2 / 3
    squared_density = np.full(len(fine), widest_step**-2)
    for lines in band.lines:
        crowding = 9 * np.sqrt(np.minimum(lines.strength / OPAQUE_STRENGTH[band.gas], 1.0))
        for centre, weight in zip(lines.position, crowding, strict=True):
            near = slice(*np.searchsorted(fine, [centre - 5, centre + 5]))
            squared_density[near] += weight / ((fine[near] - centre) ** 2 + (5e-6 * centre) ** 2)
    density = refinement * np.sqrt(squared_density)
    count = spacing * (np.cumsum(density) - density / 2)
    points = np.arange(count[0], count[-1])
    return np.interp(points, count, fine), 1 / np.interp(points, count, density)


def _response(band: Band, grid: Array, step: Array) -> sparse.csr_array:
    """A Gaussian line shape, times sunlight in the one polarisation that the instrument accepts."""
    wavelength = 1e4 / grid
    distance = (wavelength - band.wavelengths[:, None]) / band.resolution
    channel, point = np.nonzero(np.abs(distance) < LINE_SHAPE_REACH)
    weight = 0.5 ** (4 * distance[channel, point] ** 2) * (step * wavelength**2)[point]
    weight *= (
        _sunlight(wavelength, band.sun_temperature)[point]
        / (2 * np.pi)
        / np.bincount(channel, weight)[channel]
    )
    return sparse.csr_array((weight, (channel, point)), shape=distance.shape)


def _sunlight(wavelength: Array, temperature: float) -> Array:
    """Photons s⁻¹ m⁻² µm⁻¹ from a black body of the sun's size and distance."""
    metres, solid_angle = 1e-6 * wavelength, np.pi * (6.957e8 / constants.au) ** 2
    occupation = 1 / np.expm1(constants.h * constants.c / (metres * constants.k * temperature))
    return 1e-6 * solid_angle * 2 * constants.c / metres**4 * occupation
