"""Margins for a batch of raw data that is never reduced.

States that fit a y also fit the batch's first y, within a radius that is larger by the distance between the
two. Those distances take one pass over the batch.
"""

import numpy as np

from .._model.arrays import EPSILON, Array
from .._model.linear_model import LinearModel
from .kernels.jit import COMPILED
from .kernels.pricing import distances
from .prepare import Prepared
from .reach import BLUR


def margins_by_distance(prepared: Prepared, model: LinearModel, y: Array, radius: float) -> Array | None:
    """(draws, 2) for ends that weigh y itself; NaN for a missing value. None if reducing would do better."""
    if not COMPILED or not len(y):
        return None
    rows = np.ascontiguousarray(y).view()
    rows.flags.writeable = False  # so that one compilation serves every caller
    scale = model.noise.gain / model.noise.std
    found = np.empty(len(y))
    distances(rows, rows[0], scale, found)
    missing = ~np.isfinite(found)
    found[missing] = 0.0
    margins = prepared.margins.around(model.compression.reduce(y[0]).coordinates, radius + found)
    if margins is not None:
        product_error = EPSILON * (
            min(model.n, 400) / 4 + model.n / 1000
        )  # BLAS sums a few hundred at a time
        margins[:, BLUR] += product_error * (np.linalg.norm(scale * y[0]) + found)
        margins[missing] = np.nan
    return margins
