"""The problem on which one-at-a-time intervals fail."""

from typing import Any

import numpy as np

from .._model.arrays import as_count
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._support.limits import MAX_STATES
from ._arguments import as_between


def counterexample(p: int = 3, *, rng: Any = 0) -> Problem:
    """K = I, unit noise, x ≥ 0 and h = (1, …, 1, −1), with the truth (0, …, 0, 1).

    `OneAtATime` undercovers at this truth, the more so as p grows (Batlle, Patil, Stanley, Owhadi and
    Kuusela, arXiv 2310.02461).

    Parameters
    ----------
    p : int
        The number of state elements, at least 2.
    rng : seed or numpy Generator
        Sets the noise in `y`.

    Returns
    -------
    Problem
        With `model`, `y` (p,) and `truth` (p,), and no prior.
    """
    as_between(as_count(p, "p"), "p", 2, MAX_STATES)
    truth = np.append(np.zeros(p - 1), 1.0)
    model = LinearModel(np.eye(p), 1 - 2 * truth, noise_std=1.0, constraints=Constraints(lower=0))
    return Problem(model, model.simulate(truth, rng=rng), truth=truth, id=f"counterexample-{p}")
