"""One face for every kind of solver in a study: built in, a user's object, or a plain function."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, as_floats, as_level
from .._model.compression import ReducedData
from .._model.errors import InputError
from .._model.linear_model import LinearModel
from .._model.results import Status
from .._solvers.base import Solver
from ._draws import Draws, same_data

NO_ENDS = "the solver gave NaN or crossed ends"
RAISED = "the solver raised "


@dataclass(frozen=True, eq=False)
class Ends:
    """Intervals of shape (draws, k). Empty and failed ones are NaN."""

    lower: Array
    upper: Array
    estimate: Array  # the midpoint, for a solver that has no estimate
    empty: Mask
    reasons: Counter[str] = field(
        default_factory=Counter
    )  # the number of draws without an interval, by cause

    @classmethod
    def failure(cls, width: int, error: Exception) -> "Ends":
        """One draw on which the solver raised."""
        missing, reason = np.full((1, width), np.nan), f"{RAISED}{type(error).__name__}: {error}"
        return cls(missing, missing, missing, np.zeros((1, width), bool), Counter([reason[:300]]))

    @classmethod
    def joined(cls, parts: list["Ends"]) -> "Ends":
        """The parts, one after another."""
        lower, upper, estimate, empty = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("lower", "upper", "estimate", "empty")
        )
        return cls(
            lower, upper, estimate, empty, Counter(r for part in parts for r in part.reasons.elements())
        )

    @property
    def all_raised(self) -> bool:
        """Whether the solver raised on every draw."""
        return sum(n for reason, n in self.reasons.items() if reason.startswith(RAISED)) == len(self.lower)


class Entrant:
    """A named solver, checked against the study's model."""

    def __init__(self, name: str, solver: Any, model: LinearModel, alpha: float) -> None:
        if isinstance(solver, type) or not callable(getattr(solver, "solve", solver)):
            raise InputError(
                f"solver {name!r} must be a built solver, an object with solve(y) or a function of y; "
                f"got {solver!r}"
            )
        self.name, self.solver, self._width = name, solver, len(model.H)
        self.alpha = as_level(getattr(solver, "alpha", alpha), f"the alpha of solver {name!r}")
        self.guarantee = str(getattr(solver, "guarantee", "unstated"))
        # A subclass that overrides solve is the user's own code, and must be reached through solve.
        self.built_in = isinstance(solver, Solver) and type(solver).solve.__module__.startswith(
            "strictbounds."
        )
        if self.built_in:
            _require_compatible(name, solver.model, model)
        self.shares_data = self.built_in and same_data(solver.model, model)

    def solve(self, draws: Draws) -> Ends:
        """Intervals for every draw. An exception costs only the draws that raise it."""
        count = len(draws.rows) * draws.size
        side = draws.side(self.solver) if hasattr(self.solver, "simulate_side") else None
        if not self.built_in:
            return self._solve_users(partial(self._on_channels, draws.y, side), count)
        data = draws.reduced if self.shares_data else self.solver.model.compression.reduce(draws.y)
        call = partial(self._on_statistics, data, side)
        return self._together(call, count) or self._each(call, [slice(i, i + 1) for i in range(count)])

    def _on_statistics(self, data: ReducedData, side: Array | None, which: Any) -> Any:
        extra = {} if side is None else {"side": side[which]}
        return self.solver.solve_reduced(ReducedData(data.coordinates[which], data.outside[which]), **extra)

    def _on_channels(self, y: Array, side: Array | None, which: Any) -> Any:
        extra = {} if side is None else {"side": side[which].copy()}
        return getattr(self.solver, "solve", self.solver)(y[which].copy(), **extra)

    def _solve_users(self, call: Callable[[Any], Any], count: int) -> Ends:
        """A user's solver may be written for one y, for a batch, or for both.

        Code for one y can run on a batch and be wrong, so the batch must agree with a draw solved alone.
        """
        if batch := self._together(call, count):
            last = self._each(call, [count - 1])
            pair = [last.lower[0], last.upper[0]], [batch.lower[-1], batch.upper[-1]]
            if last.all_raised or np.allclose(*pair, rtol=1e-10, atol=0, equal_nan=True):
                return batch
        singles = self._each(call, list(range(count)))
        if not singles.all_raised:
            return singles
        batches_of_one = self._each(call, [slice(i, i + 1) for i in range(count)])
        return singles if batches_of_one.all_raised else batches_of_one

    def _together(self, call: Callable[[Any], Any], count: int) -> Ends | None:
        try:
            return _as_ends(call(slice(None)), count, self._width)
        except Exception:  # `_each` finds and reports the draws that are to blame
            return None

    def _each(self, call: Callable[[Any], Any], selections: list[Any]) -> Ends:
        parts = []
        for which in selections:
            try:
                parts.append(_as_ends(call(which), 1, self._width))
            except Exception as error:
                parts.append(Ends.failure(self._width, error))
        return Ends.joined(parts)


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


def _as_ends(result: Any, count: int, width: int) -> Ends:
    """From a result with `lower` and `upper`, or the pair of them."""

    def shaped(value: Any, name: str) -> Array:
        array = as_floats(value, name)
        if array.squeeze().shape != tuple(size for size in (count, width) if size != 1):
            raise InputError(f"{name} has shape {array.shape}, for {count} draw(s) and {width} functional(s)")
        return array.reshape(count, width)

    if hasattr(result, "lower"):
        pair = result.lower, result.upper
    elif isinstance(result, np.ndarray):  # the ends are on the last axis
        pair = tuple(np.moveaxis(result, -1, 0))
    else:
        pair = result
    first, second = pair
    lower, upper = shaped(first, "its lower end"), shaped(second, "its upper end")
    with np.errstate(invalid="ignore"):
        absent, estimate = ~(upper - lower >= 0), (lower + upper) / 2
    if getattr(result, "estimate", None) is not None:
        estimate = shaped(result.estimate, "its estimate")
    empty = np.zeros_like(absent)
    if hasattr(result, "status"):
        status = np.asarray(result.status, dtype=str).reshape(-1, width if np.ndim(result.status) else 1)
        if (status != Status.OK).any():
            empty |= status == Status.EMPTY
            absent |= empty | (status == Status.FAILED)
    if not absent.any():
        return Ends(lower, upper, estimate, empty)
    stated = getattr(result, "reasons", {})
    reasons = Counter(
        stated.get(i, "the solver found the interval empty" if empty[i].any() else NO_ENDS)
        for i in np.flatnonzero(absent.any(axis=1)).tolist()
    )
    return Ends(np.where(absent, np.nan, lower), np.where(absent, np.nan, upper), estimate, empty, reasons)
