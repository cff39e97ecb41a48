"""The 39 state elements, the retrieval's prior for them, and the distribution that nature draws them from."""

import numpy as np
from scipy.linalg import block_diag

from .._model.arrays import Array
from .._model.constraints import Constraints
from ._atmosphere import AEROSOLS, LAYER_MEAN, LEVELS
from ._bands import BANDS

NAMES = (
    *(f"co2_{level + 1}" for level in range(len(LEVELS))),
    "surface_pressure",
    *(f"albedo_{band.name}{term}" for band in BANDS for term in ("", "_slope")),
    *(f"{kind}_{term}" for kind in AEROSOLS for term in ("log_aod", "height", "log_width")),
)
CO2, PRESSURE, ALBEDO, AEROSOL = slice(0, 20), 20, slice(21, 27), slice(27, 39)
PRESSURE_WEIGHTS = LAYER_MEAN.mean(axis=0)

_ALBEDOS = [f"albedo_{band.name}" for band in BANDS]
PHYSICAL = Constraints(
    lower=dict.fromkeys(["co2_*", "surface_pressure", *_ALBEDOS], 0.0), upper=dict.fromkeys(_ALBEDOS, 1.0)
)
# Albedo in each band. The ocean's is the brightness of its sun glint.
SURFACES = {
    "land": (0.25, 0.28, 0.16),
    "forest": (0.30, 0.16, 0.06),
    "desert": (0.40, 0.52, 0.46),
    "snow": (0.80, 0.08, 0.04),
    "ocean": (0.15, 0.14, 0.13),
}
_BACKGROUND = 400.0 - 6.0 * np.exp(-LEVELS / 0.12)  # ppm; stratospheric air is older, and has less CO2


def operational_prior(albedo: Array, surface_pressure: float) -> tuple[Array, Array]:
    """Mean and covariance. Loose on purpose: 12 ppm in XCO2, 4 hPa, and a factor of 7 in optical depth."""
    aerosol = _aerosol_terms(depth=(0.05, 0.05, 0.0125, 0.0125), height=(0.9, 0.9, 0.75, 0.3), width=0.05)
    co2 = _profile_covariance(1.5 + 20.0 * LEVELS + 25.0 * LEVELS**6, length=0.3)
    co2 *= 12.0**2 / (PRESSURE_WEIGHTS @ co2 @ PRESSURE_WEIGHTS)
    spread = np.r_[400.0, _albedo_terms(np.ones(3), 5e-4), np.tile([2.0, 0.2, 0.2], len(AEROSOLS))]
    mean = np.r_[_BACKGROUND, surface_pressure, _albedo_terms(albedo, 0.0), aerosol]
    return mean, block_diag(co2, np.diag(spread**2))


def true_distribution(albedo: Array, surface_pressure: float) -> tuple[Array, Array]:
    """Mean and covariance of a summer month at one site: tighter than the prior, and centred elsewhere."""
    aerosol = _aerosol_terms(depth=(0.08, 0.03, 0.008, 0.02), height=(0.85, 0.75, 0.8, 0.25), width=0.06)
    co2 = _profile_covariance(1.0 + 1.5 * LEVELS + 4.0 * LEVELS**6, length=0.3)
    spread = np.r_[
        200.0, _albedo_terms(0.1 * albedo, 1e-4 * albedo), np.tile([0.5, 0.05, 0.15], len(AEROSOLS))
    ]
    drawdown = 5.0 * LEVELS**4  # plants take CO2 from the boundary layer
    mean = np.r_[_BACKGROUND - drawdown, surface_pressure + 100.0, _albedo_terms(albedo, 0.0), aerosol]
    return mean, block_diag(co2, np.diag(spread**2))


def _profile_covariance(std: Array, length: float) -> Array:
    return np.outer(std, std) * np.exp(-np.abs(LEVELS - LEVELS[:, None]) / length)


def _albedo_terms(level: Array, slope: Array | float) -> Array:
    return np.column_stack(np.broadcast_arrays(level, slope)).ravel()


def _aerosol_terms(depth: tuple[float, ...], height: tuple[float, ...], width: float) -> Array:
    return np.column_stack(np.broadcast_arrays(np.log(depth), height, np.log(width))).ravel()
