"""A model that meets only one y needs no Q, so its channels can be folded into p + 1 rows in one pass."""

import numpy as np

from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .kernels.householder import PANEL, ROWS, SMALLEST_SQUARE, fold_rows
from .kernels.jit import COMPILED
from .kernels.vectors import aligned_zeros

FEWEST_CHANNELS = 400  # with fewer, or with more states, LAPACK is as fast
MOST_STATES = 400
SMALLEST_ENTRY = 1e40 * SMALLEST_SQUARE**0.5  # beside this, what the kernel leaves out is negligible
LARGEST_ENTRY = 1e150  # past it, a product in the kernel may have overflowed


def folded(model: LinearModel, y: Array) -> tuple[LinearModel, Array]:
    """A model and data with the same misfit at every state: on fewer rows, where that saves time."""
    n, p = model.K.shape
    if not (COMPILED and y.ndim == 1 and model.noise.root is None) or n < FEWEST_CHANNELS or p > MOST_STATES:
        return model, y
    triangle = triangle_of(model.K, y - model.offset, model.noise.std)
    sizes = np.abs(triangle).max(axis=0)
    faint = sizes[:p] < SMALLEST_ENTRY
    if not sizes.max() < LARGEST_ENTRY or (np.count_nonzero(faint) and model.K[:, faint].any()):
        return model, y
    shorter = model._on_rows(triangle[:, :p])
    if len(shorter._doubtful_elements(shorter.compression)):  # exact arithmetic needs the user's own rows
        return model, y
    return shorter, triangle[:, p]


def triangle_of(K: Array, y: Array, std: Array) -> Array:
    """(p + 1, p + 1): the R of a QR factorisation of [K y] / std."""
    size = K.shape[1] + 1
    width = size + -size % PANEL
    triangle = np.zeros((width, width))
    fold_rows(K, y, std, triangle, aligned_zeros(width * ROWS), np.zeros((width + PANEL + 2, PANEL)))
    return triangle[:size, :size]
