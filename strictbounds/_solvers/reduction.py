"""A problem's sufficient statistics, which every method shares."""

import numpy as np

from .._engines.folding import folded
from .._engines.prepare import prepare
from .._model.compression import ReducedData
from .._model.problem import Problem


def reduced(problem: Problem, single_use: bool = False) -> tuple[Problem, ReducedData]:
    """The problem to build solvers on, and its reduced y. A `single_use` model will meet no other y."""
    y = np.asarray(problem.y)
    if single_use:
        model, y = folded(problem.model, y)
        problem = Problem(model, y, problem.prior_mean, problem.prior_cov, problem.truth, problem.id)
    return problem, problem.model.compression.reduce(y if y.ndim == 2 else y[None])


def prepare_solvers(problem: Problem) -> None:
    """Do now the set-up that all solvers on the problem's model share."""
    prepare(problem.model)
