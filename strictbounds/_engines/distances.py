"""Weighing a batch of raw data that is never reduced, and finding one margin that serves all of it.

States that fit a y also fit the batch's first y, within a radius that is larger by the distance between the
two.
"""

import numpy as np

from .._model.arrays import EPSILON, Array
from .._model.linear_model import LinearModel
from .kernels.jit import COMPILED
from .kernels.pricing import weigh_rows
from .margins import Query, doubt
from .prepare import Prepared
from .reach import BLUR

SMALL = 1e-3  # a doubt that is not worth reducing a batch for


def weighed_with_margin(
    prepared: Prepared, model: LinearModel, y: Array, weights: Array, radius: float
) -> tuple[Array, Array] | None:
    """weights·y' and a margin (1, 2) for it. None if reducing the batch would do better."""
    if not COMPILED or not len(y):
        return None
    rows = np.ascontiguousarray(y).view()
    rows.flags.writeable = False  # so that one compilation serves every caller
    scale = model.noise.gain / model.noise.std
    in_one_pass = len(weights) == 2  # with more, a matrix product is the quicker
    products = np.empty((2 * in_one_pass, len(y)))
    distance = weigh_rows(rows, scale, weights, products)
    first = model.compression.reduce(y[0]).coordinates
    margin, _ = prepared.margins.shared(Query(first, radius + distance, None))
    summing_error = EPSILON * (min(model.n, 400) / 4 + model.n / 50)
    margin[0, BLUR] += summing_error * (np.linalg.norm(scale * y[0]) + distance)
    if not doubt(margin)[0] <= SMALL:
        return None
    return products if in_one_pass else weights @ y.T, margin
