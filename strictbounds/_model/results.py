"""What solvers return."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from .._support.table import Table, Tabular, format_ends, format_level, format_number
from .arrays import Array
from .fit import REJECTION_LEVEL, GoodnessOfFit
from .record import Record

MAX_PRINTED_ROWS = 20


class Status(StrEnum):
    """How an interval turned out. Members compare equal to their text."""

    OK = "ok"  # both ends are finite and verified
    UNBOUNDED = "unbounded"  # an end is infinite: neither data nor constraints limit it
    EMPTY = "empty"  # no allowed state is consistent with the data; the ends are NaN
    FAILED = "failed"  # the data had a missing value, or no engine could verify an end; the ends are NaN
    REJECTED = "rejected"  # the data reject the model, so the ends promise nothing


class Guarantee(StrEnum):
    """What a solver promises about coverage. Members compare equal to their text."""

    FINITE_SAMPLE = "finite-sample"  # proved, for every state in C
    APPROXIMATE = "approximate"  # the proof would hold if the model's linearisation were exact
    EMPIRICAL = "empirical"  # often near nominal, with known failures
    BAYESIAN = "bayesian"  # on average over the prior, not at a fixed state
    MODEL_BASED = "model-based"  # on average over simulated states, if the simulation is right
    UNSTATED = "unstated"  # a user's solver that says nothing
    NONE = "none"  # the data reject the model


@dataclass(frozen=True, eq=False)
class Certificate:
    """The proof of one end, and the state that attains it. Arrays have the result's shape and one more axis.

    With ``A, b = model.constraints.inequalities()``, Σ the noise covariance, and sign = +1 for a lower end
    and −1 for an upper one: c >= 0, K'w = sign·h + A'c, and
    sign·end = w'(y − offset) − radius·sqrt(w'Σw) − b'c. Ends that are not finite have NaN here.

    If C has curved parts, A and b are those of ``model.constraints.outer``, the polyhedron around it. Each
    part in ``constraints.curved`` then has its share u of `tilt`. That adds ``u @ part.rows`` to sign·h, and
    takes ``part.greatest(u)`` from sign·end. `state` then attains that tilted end, and may lie outside C.
    """

    state: Array  # (..., p)
    w: Array  # (..., n)
    c: Array  # (..., rows of A)
    tilt: Array | None = None  # (..., rows of the curved parts)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IntervalResult(Tabular):
    """Intervals of shape ``y.shape[:-1] + h.shape[:-1]``: scalars for one y and one h.

    Attributes
    ----------
    lower, upper : float or array
    status : str or array
        "ok", "unbounded", "empty", "failed" or "rejected". The last needs a test of the fit, which
        `interval`, files and ``solve(y, check_fit=True)`` make.
    guarantee : Guarantee
        It never applies to a rejected draw, and is "none" if more are rejected than chance explains.
    method : str
    alpha : float
    estimate : float or array, or None
        The point estimate, for methods that have one.
    radius : float or array, or None
        For the strict-bounds methods, the whitened misfit ‖y − Kx‖ allowed, one for each draw.
    lower_certificate, upper_certificate : Certificate or None
        Filled by ``solve(y, certificates=True)``.
    fallbacks : int
        How many fits and ends the path engine left to a slower route.
    reasons : mapping
        Why each failed, empty or rejected draw is so, by its row in y.
    notes : tuple of str
    """

    lower: Any
    upper: Any
    status: Any
    guarantee: Guarantee
    method: str
    alpha: float
    functional_names: tuple[str, ...] = ("h'x",)
    units: str = ""
    estimate: Any = None
    radius: Any = None
    lower_certificate: Certificate | None = None
    upper_certificate: Certificate | None = None
    fallbacks: int = 0
    reasons: Mapping[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    fit_source: GoodnessOfFit | Callable[[], GoodnessOfFit] | None = None

    @cached_property
    def fit(self) -> GoodnessOfFit:
        """The goodness of fit. Methods that do not need it compute it only when it is asked for."""
        if self.fit_source is None:
            return GoodnessOfFit(np.float64(np.nan), 1)
        return self.fit_source() if callable(self.fit_source) else self.fit_source

    @property
    def s2(self) -> Any:
        """The least whitened misfit over C, one for each draw."""
        return self.fit.s2

    @property
    def p_value(self) -> Any:
        """The goodness-of-fit p-value, one for each draw."""
        return self.fit.p_value

    @property
    def rejected(self) -> Any:
        """Whether the data reject the model (p < 0.001), one for each draw."""
        return self.fit.rejected

    @property
    def length(self) -> Any:
        """upper − lower."""
        return self.upper - self.lower

    def covers(self, theta: Any) -> Any:
        """Whether each interval holds `theta`. Empty and failed ones do not."""
        return (self.lower <= theta) & (theta <= self.upper)

    def counts(self) -> dict[str, int]:
        """How many intervals have each status."""
        return {str(status): int(np.count_nonzero(self.status == status)) for status in Status}

    def rows(self, id: str = "", method: str = "") -> Iterator[Record]:
        """One row for each draw and functional, as in a results file. `method` is the name asked for."""
        names = self.functional_names
        lower, upper, status = map(np.asarray, (self.lower, self.upper, self.status))
        estimate = None if self.estimate is None else np.asarray(self.estimate)
        fit = self.fit
        s2, p_value = map(np.asarray, (fit.s2, fit.p_value))
        guarantee = str(self.guarantee)
        for cell in range(lower.size):
            draw, functional = divmod(cell, len(names))
            of_fit = draw if s2.ndim else 0
            outcome = status.item(cell)
            rejected = p_value.item(of_fit) < REJECTION_LEVEL
            yield Record(
                id,
                draw,
                names[functional],
                method or self.method,
                self.method,
                Guarantee.NONE.value if rejected else guarantee,
                self.alpha,
                self.units,
                outcome,
                lower.item(cell),
                upper.item(cell),
                math.nan if estimate is None else estimate.item(cell),
                s2.item(of_fit),
                fit.dof,
                p_value.item(of_fit),
                rejected,
                "" if outcome == "ok" else self._reason(draw, outcome),
            )

    def table(self) -> Table:
        """The first intervals, then counts and notes that cover all of them."""
        width = len(self.functional_names)
        total = np.size(self.lower)
        draws = total // width
        header = ["draw", "functional", "lower", "upper", "length", "status", "s²", "p-value"]
        rows = [
            [
                str(row.draw),
                row.functional,
                *format_ends(row.lower, row.upper),
                row.status,
                format_number(row.s2),
                format_number(row.p_value, 2),
            ]
            for row in islice(self.rows(), max(MAX_PRINTED_ROWS, width))
        ]
        notes = [*self.notes, *self._grouped_reasons(draws), self.fit.verdict()]
        if len(rows) < total:
            counts = ", ".join(f"{count:,} {name}" for name, count in self.counts().items())
            notes.insert(0, f"The first {len(rows)} of {total:,} intervals: {counts}.")
        units = f" in {self.units}" if self.units else ""
        title = f"{self.method}: {format_level(self.alpha)} intervals{units}, guarantee: {self.guarantee}"
        skip = int(draws == 1)
        return Table(title, header[skip:], [row[skip:] for row in rows], list(filter(None, notes)))

    def _with(self, **changes: Any) -> "IntervalResult":
        """As `dataclasses.replace`, which would add a tenth to the time of a small problem."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        vars(changed).pop("fit", None)
        return changed

    def _reason(self, draw: int, status: str) -> str:
        return " ".join(self.notes) if status == Status.UNBOUNDED else self.reasons.get(draw, "")

    def _grouped_reasons(self, draws: int) -> list[str]:
        groups: dict[str, list[int]] = {}
        for draw, reason in self.reasons.items():
            groups.setdefault(reason, []).append(draw)
        if draws == 1:  # the verdict explains a rejection
            return [f"No interval: {reason}." for reason in groups if np.isnan(self.lower).any()]
        return [f"{len(rows):,} draw(s), first row {rows[0]}: {reason}." for reason, rows in groups.items()]
