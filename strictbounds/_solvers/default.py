"""The default interval, which always has a proof."""

from typing import Any

from .._model.linear_model import LinearModel
from .._model.results import IntervalResult
from .prior_optimized import PriorOptimized
from .strict_bounds import Conditional


def guaranteed_solver(
    model: LinearModel, reference: Any = None, alpha: float = 0.05, engine: str = "auto"
) -> PriorOptimized | Conditional:
    """`PriorOptimized` when there is a reference state, else `Conditional`."""
    if reference is None:
        return Conditional(model, alpha, engine)
    return PriorOptimized(model, reference, alpha, engine)


def interval(model: LinearModel, y: Any, alpha: float = 0.05, reference: Any = None) -> IntervalResult:
    """A confidence interval for h'x that covers with probability at least 1 − α at every x in C.

    Parameters
    ----------
    model : LinearModel
    y : (n,) or (draws, n) array
    alpha : float
    reference : (p,) array, optional
        A guess at the state that does not depend on y, such as a prior mean. With one the method is
        `PriorOptimized`, and without one `Conditional`. A poor guess costs length, never coverage.

    Warns
    -----
    ModelMisfitWarning
        If the data reject the model.
    """
    solver = guaranteed_solver(model, reference, alpha)
    return solver.solve(y, check_fit=True) if isinstance(solver, PriorOptimized) else solver.solve(y)
