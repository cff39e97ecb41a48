"""Ends that are affine in the data: weights, less a quantile of the noise, less the worst bias."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.arrays import Array, as_rows, frozen
from .._model.linear_model import LinearModel


@dataclass(frozen=True, eq=False)
class AffineDesign:
    """Weights w and a bound on their bias, fixed before y is seen. Get one from `PriorOptimized.design`.

    At every x in C, θ >= w'(y − offset) − z·std − bias with probability at least 1 − α/2. Each array has two
    sides on its first axis: side 0 is for h and gives the lower end, and side 1 is for −h and gives minus the
    upper end. That is in exact arithmetic: `solve` also allows for rounding, which grows with the size of y.

    Attributes
    ----------
    weights : (2, k, n) array
    std : (2, k) array
        The standard deviation of w'y, which is ‖w‖ for white noise.
    bias : (2, k) array
        At least the greatest (K'w − h)'x over C. It is infinite where nothing limits the end, and NaN where
        no weights could be verified.
    z : float or (k,) array
        The 1 − α/2 quantile of the noise. In a bias-aware design it may be smaller, and then only the two
        sides together have a guarantee: both hold with probability at least 1 − α.
    offset : (n,) array
    """

    weights: Array
    std: Array
    bias: Array
    z: Any
    offset: Array

    def __post_init__(self) -> None:
        for array in (self.weights, self.std, self.bias, self.offset):
            frozen(array)

    def ends(self, y: Any, noise_scale: Any = 1.0) -> tuple[Array, Array]:
        """Lower and upper ends, each ``y.shape[:-1] + (k,)``. They may cross, and are not clipped to C.

        `noise_scale` multiplies the noise: one number, or one for each draw. A draw with a missing value has
        NaN ends.
        """
        floors = self.floors(as_rows(y, "y", len(self.offset), None, finite=False), noise_scale)
        return floors[..., 0, :], 0.0 - floors[..., 1, :]

    def floors(self, y: Array, noise_scale: Any = 1.0) -> Array:
        """(..., 2, k): w'(y − offset) − z·std − bias, for each side."""
        noise = self.z * self.std * np.asarray(noise_scale)[..., None, None]
        with np.errstate(invalid="ignore", over="ignore"):
            return self._weighted(y) - (noise + self.bias)

    def _weighted(self, y: Array) -> Array:
        """(..., 2, k): w'(y − offset)."""
        if self.weights.ndim == 4:  # side information gives each draw weights of its own
            products = np.vecdot(self.weights, y[..., None, None, :])
        else:  # one matrix product, with the draws side by side in memory
            sides, k, n = self.weights.shape
            products = (self.weights.reshape(sides * k, n) @ y.T).T.reshape(*y.shape[:-1], sides, k)
        products[np.isinf(products)] = np.nan
        products -= (self.weights * self.offset).sum(axis=-1)  # NumPy's sum is the more accurate
        return products


def on_channels(design: AffineDesign, model: LinearModel) -> AffineDesign:
    """A design for the model's reduced coordinates, restated for y itself."""
    sides, k, rank = design.weights.shape
    white = model.compression.expand(design.weights.reshape(sides * k, rank))
    weights = model.noise.unwhiten_weights(white).reshape(sides, k, -1)
    return replace(design, weights=np.ascontiguousarray(weights), offset=model.offset)
