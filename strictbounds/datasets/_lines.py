"""Absorption lines of O2 and CO2, generated from band constants. Wavenumbers are in cm⁻¹."""

from dataclasses import dataclass

import numpy as np
from scipy import constants
from scipy.special import voigt_profile

from .._model.arrays import Array

SECOND_RADIATION_CONSTANT = 1.438777  # hc/k, cm K
REFERENCE_TEMPERATURE = 296.0  # K, of strengths and widths
WIDTH_EXPONENT = 0.72  # Lorentz widths go as T to minus this power
CORE, CUTOFF = 0.6, 25.0  # a line is Voigt out to CORE, and a Lorentz wing from there to CUTOFF
QUANTA = np.arange(81.0)


@dataclass(frozen=True, eq=False)
class Lines:
    """A line list, with one entry for each line in every array."""

    position: Array
    strength: Array  # cm/molecule
    energy: Array  # of the lower state
    width: Array  # air-broadened half width at one atmosphere
    mass: float  # u

    def cross_section(self, grid: Array, pressure: Array, temperature: Array) -> Array:
        """cm²/molecule on an increasing `grid`, with a row for each pressure (Pa) and temperature (K)."""
        cooling = REFERENCE_TEMPERATURE / temperature[:, None]
        # A linear molecule's partition function is proportional to T.
        strength = self.strength * cooling * _boltzmann(self.energy * (cooling - 1))
        lorentz = self.width * pressure[:, None] / constants.atm * cooling**WIDTH_EXPONENT
        speed = np.sqrt(constants.k * temperature[:, None] / (self.mass * constants.atomic_mass))
        doppler = self.position * speed / constants.c
        detuning = grid - self.position[:, None]
        distance = np.abs(detuning)
        wing = ((distance > CORE) & (distance < CUTOFF)) / np.maximum(distance, CORE) ** 2
        # γ/(Δ² + γ²) ≈ γ/Δ² − γ³/Δ⁴ turns the sum over all wings into two matrix products.
        total = ((strength * lorentz) @ wing - (strength * lorentz**3) @ wing**2) / np.pi
        for i, near in enumerate(distance <= CORE):
            shape = voigt_profile(detuning[i, near], doppler[:, [i]], lorentz[:, [i]])
            total[:, near] += strength[:, [i]] * shape
        return total


def co2_band(origin: float, strength: float, lower_B: float, upper_B: float, hot: bool = False) -> Lines:
    """P and R branches of a parallel band. A `hot` band starts in the bending mode, where odd J exist too."""
    J = QUANTA[2:] if hot else QUANTA[::2]
    lower, upper = np.tile(J, 2), np.concatenate([J - 1, J + 1])
    energy = _rotation(lower, lower_B, 1.33e-7)
    position = origin + _rotation(upper, upper_B, 1.5e-7) - energy
    honl_london = np.maximum(lower, upper) * (upper >= 0)
    width = 0.064 + 0.03 * np.exp(-lower / 12)
    return Lines(position, _shared(strength, honl_london, energy), energy + 667.38 * hot, width, 44.0)


def o2_band(origin: float, strength: float, lower_B: float, upper_B: float, symmetric: bool = True) -> Lines:
    """The PP, PQ, RR and RQ branches of b¹Σ ← X³Σ. Only odd N exist in a `symmetric` molecule."""
    N = QUANTA[1 : 42 : 2 if symmetric else 1]
    spin_spin, spin_rotation = 1.985, -0.0084

    def mixing(n: Array) -> Array:
        return n * lower_B - np.sqrt((n * lower_B) ** 2 + spin_spin**2 - 2 * spin_spin * lower_B)

    # Schlapp's formulas give the levels J = N ± 1 from the level J = N.
    middle = _rotation(N, lower_B, 4.84e-6)
    above = middle - spin_spin + mixing(2 * N + 3) + spin_rotation * (N + 1)
    below = middle - spin_spin - mixing(2 * N - 1) - spin_rotation * N
    energy = np.concatenate([middle, below, middle, above])
    upper = np.concatenate([N - 1, N - 1, N + 1, N + 1])
    honl_london = np.concatenate([N + 1, (N - 0.25) * (N > 1), N, N + 1.25])
    position = origin + _rotation(upper, upper_B, 5.4e-6) - energy
    width = np.tile(0.042 + 0.018 * np.exp(-N / 8), 4)
    return Lines(position, _shared(strength, honl_london, energy), energy, width, 32.0)


def _rotation(J: Array, B: float, D: float) -> Array:
    return B * J * (J + 1) - D * (J * (J + 1)) ** 2


def _boltzmann(energy: Array) -> Array:
    return np.exp(-SECOND_RADIATION_CONSTANT * energy / REFERENCE_TEMPERATURE)


def _shared(strength: float, honl_london: Array, energy: Array) -> Array:
    """A band's strength, divided among its lines."""
    weights = honl_london * _boltzmann(energy)
    return strength * weights / weights.sum()
