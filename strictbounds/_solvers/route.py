"""The one route from a problem to its result: reduce y, solve, test the fit, and label.

`interval`, a single file and each sounding of a stack all take it.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._engines.folding import folded
from .._engines.prepare import prepare
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._model.problem import Problem
from .._model.results import IntervalResult
from .adaptive import Adaptive
from .base import Solver
from .by_draw import solve_by_draw
from .intervals import only_draw
from .rejection import fit_on_all, judged, warn_of_misfit


class Inquiry:
    """A problem with checked data, and what all methods on it share: the reduced y and the goodness of fit.

    With `fold`, the model's channels may be folded into fewer rows. That suits a model that will meet no
    other y, and solvers that need no channels. Build solvers on `problem`, which is then the folded one.
    """

    def __init__(self, problem: Problem, fold: bool = False) -> None:
        y = np.asarray(problem.y)
        if fold:
            model, y = folded(problem.model, y)
            problem = replace(problem, model=model, y=y)
        self.problem = problem
        self.data = problem.model.compression.reduce(y)
        self.draws = len(self.data.outside)
        self._batch = y.shape[:-1]
        self._fit: GoodnessOfFit | None = None

    def prepare(self) -> None:
        """Do now the set-up that all solvers on the model share."""
        prepare(self.problem.model)

    def answer(self, solver: Solver) -> IntervalResult:
        """The solver's intervals, with the status "rejected" where the data reject the model."""
        if solver.needs_channels:
            result = solve_by_draw(solver, np.atleast_2d(np.asarray(self.problem.y)))
        else:
            result = solver.solve_reduced(self.data)
        if self._fit is None:
            at_hand = result.fit_source is not None and solver.model is self.problem.model
            fit = result.fit if at_hand else fit_on_all(self.problem.model, self.data)
            self._fit = fit.reshaped(self._batch)
        if not self._batch:
            result = only_draw(result, self._fit)
        return judged(result, self._fit, partial(solver.widened_ends, self.data, None))


def interval(model: LinearModel, y: Any, alpha: float = 0.05, reference: Any = None) -> IntervalResult:
    """A confidence interval for h'x that covers with probability at least 1 − α at every x in C.

    The method is `Adaptive`. If the data reject the model, the status is "rejected" and nothing is
    guaranteed. The ends then widen to allow for noise as large as the residuals.

    Parameters
    ----------
    model : LinearModel
    y : (n,) or (draws, n) array
    alpha : float
    reference : (p,) array, optional
        A guess at the state that does not depend on y, such as a prior mean. A poor guess costs length,
        never coverage. Without one, the reference slides with the strength of the signal.

    Warns
    -----
    ModelMisfitWarning
        If the data reject the model.
    """
    solver = Adaptive(model, reference, alpha)
    result = Inquiry(Problem(model, model.as_data(y))).answer(solver)
    warn_of_misfit(result.fit.verdict())
    return result
