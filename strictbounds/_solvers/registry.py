"""Solvers by name, for the command line and for stacks of soundings."""

from collections.abc import Callable

from .._model.problem import Problem
from .._support.errors import InputError
from .base import Solver
from .default import guaranteed_solver
from .optimal_estimation import OptimalEstimation
from .prior_optimized import PriorOptimized
from .strict_bounds import Conditional, OneAtATime, Simultaneous

METHODS: dict[str, Callable[[Problem, float, str], Solver]] = {
    "default": lambda p, alpha, engine: guaranteed_solver(p.model, p.reference, alpha, engine),
    "oe": lambda p, alpha, engine: OptimalEstimation(p.model, p.prior_mean, p.prior_cov, alpha),
    "simultaneous": lambda p, alpha, engine: Simultaneous(p.model, alpha, engine),
    "simultaneous-reduced": lambda p, alpha, engine: Simultaneous(p.model, alpha, engine, reduced=True),
    "one-at-a-time": lambda p, alpha, engine: OneAtATime(p.model, alpha, engine),
    "prior-optimized": lambda p, alpha, engine: PriorOptimized(p.model, p.reference, alpha, engine),
    "conditional": lambda p, alpha, engine: Conditional(p.model, alpha, engine),
}


def default_methods(problem: Problem) -> list[str]:
    """The guaranteed default, beside optimal estimation where the problem has a prior."""
    has_prior = problem.prior_mean is not None and problem.prior_cov is not None
    return ["default", "oe"] if has_prior else ["default"]


def make_solver(name: str, problem: Problem, alpha: float = 0.05, engine: str = "auto") -> Solver:
    """The solver called `name`. The problem's prior mean is the reference state."""
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name](problem, alpha, engine)
