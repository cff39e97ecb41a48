"""Methods by name, for `interval`, files and the command line."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .._model.problem import Problem
from .._support.errors import InputError
from .adaptive import Adaptive
from .base import Solver
from .optimal_estimation import OptimalEstimation
from .prior_optimized import PriorOptimized
from .strict_bounds import Conditional, OneAtATime, Simultaneous

METHODS: dict[str, Callable[[Problem, float, str], Solver]] = {
    "default": Adaptive.for_problem,
    "adaptive": Adaptive.for_problem,
    "oe": OptimalEstimation.for_problem,
    "simultaneous": Simultaneous.for_problem,
    "simultaneous-reduced": partial(Simultaneous.for_problem, reduced=True),
    "one-at-a-time": OneAtATime.for_problem,
    "prior-optimized": PriorOptimized.for_problem,
    "conditional": Conditional.for_problem,
}


class Method(NamedTuple):
    """A way to build a solver for any problem. It travels to workers, so they need no registry."""

    name: str
    build: Callable[[Problem, float, str], Solver]
    needs_channels: bool = False


def as_method(given: Any) -> Method:
    """From a name in `METHODS`, or a subclass of `Solver`."""
    if isinstance(given, str) and given in METHODS:
        return Method(given, METHODS[given])
    if isinstance(given, type) and issubclass(given, Solver):
        return Method(given.method, given.for_problem, given.needs_channels)
    raise InputError(
        f"unknown method {given!r}; the methods are {', '.join(METHODS)}, "
        "and in Python any subclass of strictbounds.Solver"
    )


def default_methods(problem: Problem) -> list[str]:
    """The guaranteed default, beside optimal estimation where the problem has a prior."""
    has_prior = problem.prior_mean is not None and problem.prior_cov is not None
    return ["default", "oe"] if has_prior else ["default"]


def make_solver(method: Any, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Solver:
    """The solver that `method` stands for, on this problem."""
    return as_method(method).build(problem, alpha, engine)
