"""One face for every kind of solver in a study: built in, a user's object, or a plain function."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import Array, as_level
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .._support.errors import InputError
from ._draws import Draws, same_data
from ._ends import CountedEnds, as_ends


class Entrant:
    """A named solver, checked against the study's model."""

    def __init__(self, name: str, solver: Any, model: LinearModel, alpha: float) -> None:
        if isinstance(solver, type) or not callable(getattr(solver, "solve", solver)):
            raise InputError(
                f"solver {name!r} must be a built solver, an object with solve(y) or a function of y; "
                f"got {solver!r}"
            )
        self.name = name
        self.solver = solver
        self._width = len(model.H)
        self.alpha = as_level(getattr(solver, "alpha", alpha), f"the alpha of solver {name!r}")
        self.guarantee = str(getattr(solver, "guarantee", "unstated"))
        self.takes_statistics = not getattr(solver, "needs_channels", True)
        if self.takes_statistics:
            _require_compatible(name, solver.model, model)
        self.shares_data = self.takes_statistics and same_data(solver.model, model)

    def solve(self, draws: Draws) -> CountedEnds:
        """Intervals for every draw. An exception costs only the draws that raise it."""
        count = len(draws.rows) * draws.size
        side = None
        if hasattr(self.solver, "simulate_side"):
            side = draws.side(self.solver.simulate_side, takes_many_states=self.takes_statistics)
        if not self.takes_statistics:
            return self._solve_users(partial(self._on_channels, draws.y, side), count)
        data = draws.reduced if self.shares_data else self.solver.model.compression.reduce(draws.y)
        call = partial(self._on_statistics, data, side)
        return self._together(call, count) or self._each(call, [slice(i, i + 1) for i in range(count)])

    def _on_statistics(self, data: ReducedData, side: Array | None, which: Any) -> Any:
        extra = {} if side is None else {"side": side[which]}
        return self.solver.solve_reduced(data.select(which), **extra)

    def _on_channels(self, y: Array, side: Array | None, which: Any) -> Any:
        extra = {} if side is None else {"side": side[which].copy()}
        return getattr(self.solver, "solve", self.solver)(y[which].copy(), **extra)

    def _solve_users(self, call: Callable[[Any], Any], count: int) -> CountedEnds:
        """A user's solver may be written for one y, for a batch, or for both.

        Code for one y can run on a batch and be wrong, so the batch must agree with draws solved alone.
        Ends that sit on a bound agree by accident, so those are the most extreme draws, and they must differ.
        """
        if batch := self._together(call, count):
            ends = np.hstack([batch.lower, batch.upper])
            size = np.nan_to_num(ends, nan=0.0, posinf=0.0, neginf=0.0).sum(axis=1)
            checked = sorted({int(size.argmin()), int(size.argmax()), count - 1})
            alone = self._each(call, checked)
            again = np.hstack([alone.lower, alone.upper])
            agree = np.allclose(again, ends[checked], rtol=1e-10, atol=0, equal_nan=True)
            if alone.all_raised or (agree and size.min() < size.max()):
                return batch
        singles = self._each(call, list(range(count)))
        if not singles.all_raised:
            return singles
        batches_of_one = self._each(call, [slice(i, i + 1) for i in range(count)])
        return singles if batches_of_one.all_raised else batches_of_one

    def _together(self, call: Callable[[Any], Any], count: int) -> CountedEnds | None:
        try:
            return as_ends(call(slice(None)), count, self._width)
        except Exception:  # `_each` finds and reports the draws that are to blame
            return None

    def _each(self, call: Callable[[Any], Any], selections: list[Any]) -> CountedEnds:
        parts = []
        for which in selections:
            try:
                parts.append(as_ends(call(which), 1, self._width))
            except Exception as error:
                parts.append(CountedEnds.failure(self._width, error))
        return CountedEnds.joined(parts)


def as_entrants(solvers: Any, model: LinearModel, alpha: float) -> list[Entrant]:
    """From a mapping of names to solvers, a list of solvers, or one."""
    if not isinstance(model, LinearModel):
        raise InputError(f"model must be a strictbounds.LinearModel, got {type(model).__name__}")
    if isinstance(solvers, Mapping):
        named = [(str(name), solver) for name, solver in solvers.items()]
    else:
        named = [
            (_name_of(one), one) for one in (solvers if isinstance(solvers, list | tuple) else [solvers])
        ]
    if not named or len(dict(named)) < len(named):
        raise InputError(
            f"solvers must be one or more, with distinct names; got {[name for name, _ in named]}"
        )
    return [Entrant(name, solver, model, alpha) for name, solver in named]


def _name_of(solver: Any) -> str:
    return str(getattr(solver, "method", getattr(solver, "__name__", type(solver).__name__)))


def _require_compatible(name: str, own: LinearModel, model: LinearModel) -> None:
    if own.n != model.n:
        raise InputError(f"solver {name!r} takes {own.n} channels, but the study's model has {model.n}")
    if len(own.H) != len(model.H) or (own.p == model.p and not np.allclose(own.H, model.H, atol=0)):
        raise InputError(f"solver {name!r} was built for another h than the study's model has")
