"""Radiative transfer in one band, and its derivatives.

The reflectance is  Σ_l w_l exp(−m G_l) + A t exp(−m G) (1 + A Σ_l b_l exp(−2D (G − G_l))):
light scattered once in layer l, light from the surface, and light that layer l returns for a second bounce.
G_l and G are the gas depths down to layer l and to the surface, m the airmass, D the diffusivity and A the
albedo. The scatterers set w, t and b, which are found at the band's two edges and are linear between.
"""

import numpy as np

from .._model.arrays import Array
from ._atmosphere import DIFFUSIVITY, FROM_TOP


class Transfer:
    """The reflectance at each of `points` wavenumbers.

    Parameters
    ----------
    gas : (layers, points) array
        Optical depths.
    albedo : (points,) array
    optics : (1 + terms, 3, 2, layers) array
        Each layer's loss, reflectance to the instrument and reflectance to the ground, at both edges;
        then their derivatives by some terms.
    blend : (2, points) array
        The weights of the two edges.
    airmass : float
    """

    def __init__(self, gas: Array, albedo: Array, optics: Array, blend: Array, airmass: float) -> None:
        self._albedo, self._blend, self._airmass = albedo, blend, airmass
        loss, upward, self._b = optics.swapaxes(0, 1)
        # Like `optics`, each of these holds a value in entry 0 and derivatives after it.
        log_clear = -airmass * loss @ FROM_TOP.T
        clear = np.exp(log_clear[0])
        self._w = upward * clear[:, :-1]
        self._w[1:] += self._w[0] * log_clear[1:, :, :-1]
        self._t = clear[:, -1] * np.vstack([[1.0, 1.0], log_clear[1:, :, -1]])

        self._from_space = np.exp((-airmass * FROM_TOP) @ gas)
        self._from_ground = np.exp((-2 * DIFFUSIVITY * (1 - FROM_TOP[:-1])) @ gas)
        self._direct = self._t[0] @ blend * self._from_space[-1]
        self._returned = albedo * self._summed(self._b[0], self._from_ground)
        self._surface = albedo * self._direct * (1 + self._returned)
        self.reflectance: Array = self._summed(self._w[0], self._from_space[:-1]) + self._surface

    def by_gas(self) -> Array:
        """(layers, points): derivatives by each layer's gas depth."""
        above, bounce = FROM_TOP[:-1].T, self._albedo**2 * self._direct
        slopes = (-2 * DIFFUSIVITY * (1 - above)) @ (
            self._b[0].T @ (bounce * self._blend) * self._from_ground
        )
        slopes -= (self._airmass * above) @ (self._w[0].T @ self._blend * self._from_space[:-1])
        slopes -= self._airmass * self._surface
        return slopes

    def by_albedo(self) -> Array:
        """(points,)."""
        return self._direct * (1 + 2 * self._returned)

    def by_terms(self) -> Array:
        """(terms, points): derivatives by the terms that `optics` depends on."""
        slopes = self._summed(self._b[1:], self._from_ground)
        slopes *= self._albedo**2 * self._direct
        slopes += self._summed(self._w[1:], self._from_space[:-1])
        slopes += self._t[1:] @ (self._blend * (self._albedo * self._from_space[-1] * (1 + self._returned)))
        return slopes

    def _summed(self, weights: Array, transmission: Array) -> Array:
        """The sum over layers, for `weights` (..., 2, layers) given at the edges."""
        return np.einsum("...ek,ek->...k", np.tensordot(weights, transmission, 1), self._blend)
