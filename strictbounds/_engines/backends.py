"""Running a cvxpy problem on a backend, without touching the warning filters or losing a Ctrl-C."""

import _thread
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import cvxpy as cp
import numpy as np

from .._support.interrupts import raise_if_stopped

# These backends catch Ctrl-C themselves, and report it in their output.
WAS_INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "ecos": lambda output: output["info"]["exitFlag"] == -4,
    "osqp": lambda output: output.info.status == "interrupted",
}
# Each swaps the process's signal handler while it runs, so two at once would leave the wrong one in place.
_SIGNAL_HANDLER = threading.Lock()


def run_backend(problem: cp.Problem, backend: str, settings: dict[str, Any]) -> bool:
    """Solve, and say whether there is a candidate.

    These are the steps of ``problem.solve``, less its warning about accuracy, which verification judges.
    """
    raise_if_stopped()
    catches_interrupts = backend in WAS_INTERRUPTED
    try:
        data, chain, inverse = problem.get_problem_data(backend.upper(), solver_opts=dict(settings))
        with _SIGNAL_HANDLER if catches_interrupts else nullcontext():
            output = chain.solve_via_data(problem, data, warm_start=True, solver_opts=dict(settings))
    except cp.SolverError:
        return False
    if catches_interrupts and WAS_INTERRUPTED[backend](output):
        _thread.interrupt_main()  # a real signal might be caught by the backend in another thread
    with np.errstate(all="ignore"):
        solution = chain.invert(output, inverse)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return False
        problem.unpack(solution)
    return True
