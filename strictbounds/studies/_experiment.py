"""A study cut into chunks that depend on neither the solvers nor the number of workers."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.arrays import EPSILON, Array
from .._model.linear_model import LinearModel
from .._support.runner import Checkpoint, Chunk, one_blas_thread, run_chunks
from ..datasets import OCO2Instrument
from ._draws import DrawPlan, Draws
from ._entrant import Entrant
from ._study import EMPTY, REJECTED, CoverageStudy, SolverRecord
from ._tally import Tally

CHUNK_DRAWS = 1000
CHUNK_ENTRIES = 1 << 22  # of y, should a solver need it: 32 MB
MAX_REASONS = 5
OTHER_REASONS = "other causes"
PROBE_DRAWS = 4


@dataclass(frozen=True, eq=False)
class Experiment:
    """Calling it with a chunk's number does that chunk."""

    plan: DrawPlan
    entrants: list[Entrant]
    draws: int
    keep_intervals: bool = False
    chunk_size: int | None = None

    def __call__(self, index: int) -> Chunk:
        rows, block, span = self._place(index)
        model, draws = self.plan.model, Draws(self.plan, rows, block, len(span))
        model.compression.require_resolved(draws.states, "the true states are")
        theta = draws.states @ model.H.T
        # θ is a rounded sum, and an end that sits on a bound is the same sum in another order.
        rounding = model.p * EPSILON * (np.abs(draws.states) @ np.abs(model.H.T))
        chunk: dict[str, Any] = {"theta": theta if self.keep_intervals else theta.mean(axis=1, keepdims=True)}
        if callable(self.plan.truths):
            chunk["outside"] = np.count_nonzero(~model.constraints.contains(draws.states))
        for i, entrant in enumerate(self.entrants):
            ends = entrant.solve(draws)
            chunk[f"{i}/tally"] = np.array(
                Tally.of(ends, theta, rounding, self._exact(entrant, draws.states))
            )
            if ends.reasons:
                reasons = _capped(Counter(), ends.reasons)
                chunk[f"{i}/reasons"], chunk[f"{i}/counts"] = map(
                    np.array, zip(*reasons.items(), strict=True)
                )
            if self.keep_intervals:
                kept = np.array([ends.lower, ends.upper, EMPTY * ends.empty + REJECTED * ends.rejected])
                chunk[f"{i}/kept"] = kept.reshape(3, len(rows), len(span), -1)
        return chunk

    def run(
        self, n_jobs: int | None = 1, checkpoint: Checkpoint | None = None, progress: bool | None = False
    ) -> CoverageStudy:
        """Do every chunk, and add them up in order."""
        model, sampled = self.plan.model, callable(self.plan.truths)
        rows, width, names = self._rows, len(model.H), [entrant.name for entrant in self.entrants]
        totals = np.zeros((len(names), len(Tally._fields), rows, width))
        kept = np.empty((len(names), 3, rows, self.draws if self.keep_intervals else 0, width))
        theta = np.zeros((rows, self.draws if sampled and self.keep_intervals else 1, width))
        reasons: list[Counter[str]] = [Counter() for _ in names]
        outside = 0
        with one_blas_thread():
            _ = self.plan.axes  # factorise K here once, and not in every worker
        chunks = run_chunks(
            self,
            -(-rows // self._rows_per_chunk) * self._blocks,
            n_jobs=n_jobs,
            prefer="threads" if self._only_our_code else "processes",
            checkpoint=checkpoint,
            progress=progress,
            label="coverage",
            unit="draws",
            total=rows * self.draws,
        )
        with closing(chunks):
            for index, chunk in enumerate(chunks):
                place, _, span = self._place(index)
                these, those = slice(place.start, place.stop), slice(span.start, span.stop)
                outside += int(chunk.get("outside", 0))
                if sampled and not self.keep_intervals:
                    theta += chunk["theta"] * len(span) / self.draws
                else:
                    theta[these, those if sampled else slice(None)] = chunk["theta"]
                for i in range(len(names)):
                    totals[i, :, these] = Tally(*totals[i, :, these]).plus(Tally(*chunk[f"{i}/tally"]))
                    if f"{i}/reasons" in chunk:
                        found = zip(
                            chunk[f"{i}/reasons"].tolist(), chunk[f"{i}/counts"].tolist(), strict=True
                        )
                        _capped(reasons[i], Counter(dict(found)))
                    if self.keep_intervals:
                        kept[i, :, these, those] = chunk[f"{i}/kept"]
        records = {
            one.name: SolverRecord(
                one.guarantee, one.alpha, Tally(*total), dict(why), ends if ends.size else None
            )
            for one, total, why, ends in zip(self.entrants, totals, reasons, kept, strict=True)
        }
        return CoverageStudy(
            records=records,
            draws=self.draws,
            truths=None if callable(self.plan.truths) else self.plan.truths,
            targets=theta,
            functional_names=model.functional_names,
            functional_shape=model.h.shape[:-1],
            units=model.units,
            outside=outside,
        )

    def inputs(self) -> dict[str, Any]:
        """What a checkpoint must match. A solver's answers on a few draws stand for its code."""
        plan = self.plan
        probe = replace(self, draws=PROBE_DRAWS, keep_intervals=True, chunk_size=PROBE_DRAWS)
        inputs = {
            "the model": plan.model,
            "rng": plan.seed,
            "draws": self.draws,
            "chunk_size": self._size,
            "keep_intervals": self.keep_intervals,
            "the list of solvers": [entrant.name for entrant in self.entrants],
        }
        with one_blas_thread():
            sample = Draws(plan, range(1), 0, PROBE_DRAWS)
            inputs["truths"] = sample.states if callable(plan.truths) else plan.truths
            inputs["data_from"] = None if plan.data_from is None else sample.y
            answers = [probe(row) for row in sorted({0, self._rows - 1})]
        for i, entrant in enumerate(self.entrants):
            own_model = entrant.solver.model if entrant.takes_statistics else None
            ends = [_coarse(answer[f"{i}/kept"][:2] - answer["theta"]) for answer in answers]
            inputs[f"the answers of {entrant.name!r}"] = own_model, entrant.alpha, entrant.guarantee, ends
        return inputs

    @property
    def _only_our_code(self) -> bool:
        """Ours releases the GIL and is safe in threads. A user's code may be neither."""
        process = self.plan.data_from
        ours = process is None or type(process) in (LinearModel, OCO2Instrument)
        return ours and not callable(self.plan.truths) and all(one.takes_statistics for one in self.entrants)

    @property
    def _rows(self) -> int:
        return 1 if callable(self.plan.truths) else len(self.plan.truths)

    @property
    def _size(self) -> int:
        return self.chunk_size or max(min(CHUNK_DRAWS, CHUNK_ENTRIES // self.plan.model.n), 1)

    @property
    def _blocks(self) -> int:
        return -(-self.draws // self._size)

    @property
    def _rows_per_chunk(self) -> int:
        return max(self._size // self.draws, 1)

    def _place(self, index: int) -> tuple[range, int, range]:
        """A chunk's rows of truths, its block of draws, and the draws in that block."""
        group, block = divmod(index, self._blocks)
        rows = range(self._rows)[group * self._rows_per_chunk :][: self._rows_per_chunk]
        return rows, block, range(self.draws)[block * self._size :][: self._size]

    def _exact(self, entrant: Entrant, states: Array) -> Any:
        """A solver's coverage and bias by formula, which hold only for data from its own model."""
        if not entrant.shares_data or self.plan.data_from is not None:
            return np.nan
        exact = entrant.solver.exact_performance(states.reshape(-1, states.shape[-1]))
        return np.nan if exact is None else np.reshape(exact, (2, *states.shape[:2], -1))


def _coarse(values: Array) -> Array:
    """About four digits, so that a run can resume on a machine that rounds differently."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa, 4), exponent)


def _capped(reasons: Counter[str], more: Counter[str]) -> Counter[str]:
    """Add to `reasons`, which must stay small even if every message differs."""
    for reason, count in more.items():
        reasons[reason if reason in reasons or len(reasons) < MAX_REASONS else OTHER_REASONS] += count
    return reasons
