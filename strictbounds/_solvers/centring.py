"""When the middle of C makes a better reference than one that slides out from a corner."""

import numpy as np

from .._engines.search import Ball, search_for
from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .noiseless import noiseless_data

TIGHT_BOX = 10.0  # the most that the interval may grow between a box's corner and its middle


def central_reference(model: LinearModel, alpha: float) -> Array | None:
    """The middle of C, if curved sets give it its shape or it is a tight box. It does not depend on y."""
    allowed = model.constraints
    zero = np.zeros(model.p)
    if allowed.is_centred:
        return search_for(model).prepared.middle(zero)
    constrained = allowed.constrained_elements()
    lower, upper = (allowed.clip(np.where(constrained, far, 0.0)) for far in (-np.inf, np.inf))
    if not constrained.any() or not (np.isfinite(lower) & np.isfinite(upper)).all():
        return None
    search = search_for(model)
    middle = search.prepared.middle(allowed.clip(zero))
    if middle is None:
        return None
    ball = Ball(model.noise.quantile(alpha) ** 2)
    at_corner, at_middle = search.ends(noiseless_data(model, np.array([lower, middle])), ball).lengths()
    return middle if (at_middle <= TIGHT_BOX * at_corner).all() else None
