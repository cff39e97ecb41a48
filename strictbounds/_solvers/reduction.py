"""A problem's sufficient statistics, which every method shares."""

from dataclasses import replace

import numpy as np

from .._engines.folding import folded
from .._engines.prepare import prepare
from .._model.compression import ReducedData
from .._model.problem import Problem


def reduced(problem: Problem, single_use: bool) -> tuple[Problem, ReducedData]:
    """The problem to build solvers on, and its reduced y. A `single_use` model will meet no other y."""
    y = np.asarray(problem.y)
    if single_use:
        model, y = folded(problem.model, y)
        problem = replace(problem, model=model, y=y)
    return problem, problem.model.compression.reduce(y)


def prepare_solvers(problem: Problem) -> None:
    """Do now the set-up that all solvers on the problem's model share."""
    prepare(problem.model)
