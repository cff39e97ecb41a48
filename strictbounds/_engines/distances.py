"""Margins for a batch of raw data that is never reduced.

States that fit a y also fit a known state's data, within a radius that is larger by the distance between the
two. That distance takes one pass over y.
"""

import numpy as np

from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .audit import offset_size
from .kernels.jit import COMPILED
from .kernels.pricing import distances
from .prepare import Prepared
from .reach import BLUR


def margins_by_distance(
    prepared: Prepared, model: LinearModel, y: Array, state: Array, radius: float
) -> Array | None:
    """(draws, 2), and NaN for a row with a missing value. None if reducing the batch would do better."""
    if not COMPILED:
        return None
    rows = np.ascontiguousarray(y).view()
    rows.flags.writeable = False  # so that one compilation serves every caller
    found = np.empty(len(y))
    distances(rows, model.offset + model.K @ state, model.noise.gain / model.noise.std, found)
    missing = ~np.isfinite(found)
    found[missing] = 0.0
    margins = prepared.margins.around((model.compression.R @ state)[None], radius + found)
    if margins is not None:
        margins[:, BLUR] += model.compression.precision * offset_size(model)  # w'y is rounded with it inside
        margins[missing] = np.nan
    return margins
