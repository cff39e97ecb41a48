"""The layers of the atmosphere, and the particles and air that scatter light in them."""

from dataclasses import dataclass

import numpy as np
from scipy import constants

from .._model.arrays import Array

LEVELS = np.linspace(0.0, 1.0, 20)  # pressure over surface pressure, from the top down
LAYER_MEAN = (np.eye(19, 20) + np.eye(19, 20, 1)) / 2  # values on levels to values in layers
LAYERS = LAYER_MEAN @ LEVELS
TEMPERATURE = np.maximum(288.15 * LAYERS**0.1903, 216.65)  # K; a lapse rate of 6.5 K/km, then isothermal
AIR_PER_PASCAL = constants.N_A / (0.028964 * constants.g) / 1e4 / len(LAYERS)  # molecules/cm² in one layer
# Depths in layers to depths from the top: down to the middle of each layer and, last, to the surface.
FROM_TOP = np.tri(20, 19) - np.eye(20, 19) / 2
DIFFUSIVITY = 1.66  # the mean slant path of diffuse light

# Ångström exponent, asymmetry parameter, and single-scattering albedo in each band.
AEROSOLS = {
    "sulphate": (1.7, 0.65, (0.99, 0.98, 0.95)),
    "dust": (0.3, 0.72, (0.95, 0.96, 0.96)),
    "water": (-0.05, 0.85, (1.0, 0.995, 0.98)),
    "ice": (0.0, 0.78, (1.0, 0.93, 0.90)),
}
AEROSOL_WAVELENGTH = 0.755  # µm, at which optical depths are stated


@dataclass(frozen=True)
class Geometry:
    """Cosines of the solar zenith, view zenith and scattering angles."""

    sun: float
    view: float
    scattering: float

    @classmethod
    def from_degrees(cls, solar_zenith: float, view_zenith: float, relative_azimuth: float) -> "Geometry":
        """An azimuth of 0 puts the sun behind the instrument."""
        sun, view, azimuth = np.radians([solar_zenith, view_zenith, relative_azimuth])
        backward = np.cos(sun) * np.cos(view) + np.sin(sun) * np.sin(view) * np.cos(azimuth)
        return cls(np.cos(sun), np.cos(view), -backward)

    @property
    def airmass(self) -> float:
        """The slant path down and up, in vertical paths."""
        return 1 / self.sun + 1 / self.view


def scatterer_amounts(surface_pressure: float, aerosols: Array) -> Array:
    """How much of each aerosol, and last of air, is in each layer: (14, 5, 19).

    Entry 0 is the amount. The rest are its derivatives by surface pressure and the 12 aerosol terms.
    """
    amounts = np.zeros((2 + aerosols.size, len(AEROSOLS) + 1, len(LAYERS)))
    amounts[:2, -1] = np.array([[surface_pressure], [1.0]]) / constants.atm / len(LAYERS)
    for i, (log_depth, height, log_width) in enumerate(aerosols.reshape(-1, 3)):
        width = np.exp(log_width)
        z = (LAYERS - height) / width
        share = np.exp(((z**2).min() - z**2) / 2)
        share /= share.sum()
        amounts[0, i] = np.exp(log_depth) * share
        log_slopes = np.stack([np.ones_like(z), (z - share @ z) / width, z**2 - share @ z**2])
        amounts[2 + 3 * i : 5 + 3 * i, i] = amounts[0, i] * log_slopes
    return amounts


def scatterer_optics(band: int, wavelengths: Array, geometry: Geometry, glint: bool) -> Array:
    """The optics of a unit amount of each scatterer: (3, wavelengths, 5).

    The three are the loss from the beam, the reflectance to the instrument, and the reflectance of
    diffuse light back to the ground.
    """
    angstrom, g, albedos = map(np.array, zip(*AEROSOLS.values(), strict=True))
    rayleigh = 0.0087 * wavelengths**-4.05
    depth = np.column_stack([(wavelengths[:, None] / AEROSOL_WAVELENGTH) ** -angstrom, rayleigh])
    henyey_greenstein = (1 - g**2) / (1 + g**2 - 2 * g * geometry.scattering) ** 1.5
    phase = np.append(henyey_greenstein, 0.75 * (1 + geometry.scattering**2))
    scattered, asymmetry = depth * np.append(albedos[:, band], 1.0), np.append(g, 0.0)
    to_instrument = scattered * phase / (4 * geometry.sun * geometry.view)
    if glint:  # a mirror sends on only the forward peak, the share g², and gives no second bounce
        return np.stack([depth - scattered * asymmetry**2, to_instrument, np.zeros_like(depth)])
    turned = scattered * (1 - asymmetry) / 2  # two-stream: the rest goes on, and counts as still in the beam
    return np.stack([depth - scattered + turned, to_instrument, DIFFUSIVITY * turned])
