"""Choosing the solver and the functional that a figure shows."""

from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.states import States
from .._support.errors import InputError
from ..studies import CoverageStudy


def chosen_solver(study: CoverageStudy, solver: str | None) -> str:
    """The name, which may be left out if the study has one solver."""
    names = list(study.records)
    if solver is None and len(names) == 1:
        return names[0]
    if solver not in names:
        raise InputError(f"solver must be one of {names}, got {solver!r}")
    return str(solver)


class Functional:
    """One row of h, by position or name. Calling it picks that row's part of a measure."""

    def __init__(self, study: CoverageStudy, functional: int | str) -> None:
        names = study.functional_names
        self.index = States(len(names), names, "functional").one(functional, "functional")
        self.name, self._stacked = names[self.index], bool(study.functional_shape)
        self.suffix = f", {self.name}" if len(names) > 1 else ""

    def __call__(self, values: Any) -> Array:
        return np.asarray(values)[..., self.index] if self._stacked else np.asarray(values)
