"""A whole observing system, simulated: true state, spectrum, noise and discrepancy, retrieval."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._model.arrays import Array, Mask, as_floats, as_rows, require_finite
from .._model.forward import ForwardModel
from .._model.noise import Noise
from .._support.errors import InputError, describe_error
from .._support.limits import check_size
from .._support.runner import Chunk, one_blas_thread, open_checkpoint, run_chunks
from .._support.sampling import seed_from
from .._support.table import Table, Tabular
from ._discrepancy import Discrepancy
from ._retrieval import IteratedRetrieval, noise_function

CHUNK_ROWS = 20
CONVERGED, NOT_CONVERGED = "converged", "did not converge"
MAX_PRINTED_OUTCOMES = 10
SPECTRA = ("clean", "measured", "fitted")


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Tabular):
    """True states and what was retrieved for them. Rows that did not converge hold NaN.

    Attributes
    ----------
    truths, states : (rows, p) arrays
    theta, estimate : (rows,) or (rows, k) arrays
        h'x for each of the two.
    std : like `estimate`
        The retrieval's own uncertainty; NaN if it reports none.
    outcome : (rows,) strings
        "converged", "did not converge", or what was raised.
    clean, measured, fitted : (rows, n) arrays, or None
        With ``keep_spectra``: the forward model at the truth, the data, and the model at the retrieved state.
    """

    truths: Array
    states: Array
    theta: Array
    estimate: Array
    std: Array
    outcome: Any
    clean: Any = None
    measured: Any = None
    fitted: Any = None

    @property
    def converged(self) -> Mask:
        """(rows,)."""
        return self.outcome == CONVERGED

    def counts(self) -> dict[str, int]:
        """How many retrievals had each outcome, the commonest first."""
        return dict(Counter(self.outcome.tolist()).most_common())

    def table(self) -> Table:
        """The outcomes."""
        counts = list(self.counts().items())
        if rest := sum(count for _, count in counts[MAX_PRINTED_OUTCOMES:]):
            counts[MAX_PRINTED_OUTCOMES:] = [("other failures", rest)]
        rows = [[outcome, f"{count:,}"] for outcome, count in counts]
        return Table(f"{len(self.outcome):,} simulated retrievals", ["outcome", "count"], rows)


@dataclass(frozen=True, eq=False)
class ObservingSystem:
    """The callables that turn a true state into a retrieved one.

    Parameters
    ----------
    forward : callable, object with a method of this name, or LinearModel
        From one state (p,) to its noise-free spectrum (n,).
    retrieve : callable
        From one spectrum to a state (p,), or to an object with `state` and optionally `converged` and `std`.
        A state that is None or not finite did not converge.
    h : (p,) or (k, p) array
    noise_std : float, (n,) array, or a function of the noise-free spectrum
    noise_cov : (n, n) array
        Give one of the two.
    discrepancy : Discrepancy, optional
        A draw of it is added to each spectrum.
    """

    forward: Any
    retrieve: Callable[[Array], Any]
    h: Any
    _: KW_ONLY
    noise_std: Any = None
    noise_cov: Any = None
    discrepancy: Discrepancy | None = None
    _forward_model: ForwardModel = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.retrieve):
            raise InputError("retrieve must be a function of one spectrum")
        object.__setattr__(self, "_forward_model", ForwardModel(self.forward, "forward"))
        width = np.atleast_1d(as_floats(self.h, "h")).shape[-1]
        object.__setattr__(self, "h", as_rows(self.h, "h", width).copy())

    @classmethod
    def for_instrument(cls, instrument: Any, discrepancy: Discrepancy | None = None) -> "ObservingSystem":
        """A `datasets.OCO2Instrument` with its operational retrieval."""
        parts = instrument.forward, IteratedRetrieval.for_instrument(instrument), instrument.h
        return cls(*parts, noise_std=instrument.noise_std, discrepancy=discrepancy)

    def simulate(
        self,
        truths: Any,
        rng: Any = 0,
        n_jobs: int | None = 1,
        *,
        keep_spectra: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
        label: str = "retrievals",
    ) -> Simulation:
        """Observe and retrieve each row of `truths`, (rows, p). A failure costs only its own row.

        `rng`, `n_jobs`, `checkpoint` and `progress` are as in `coverage_study`.
        """
        states = np.array(as_rows(truths, "truths", self.h.shape[-1]), ndmin=2)
        channels, seed = self.channels(states), seed_from(rng)
        check_size("the kept spectra", (len(states) * keep_spectra, channels))
        noise = noise_function(self.noise_std, self.noise_cov, channels)
        work = partial(self._chunk, noise, channels, seed, keep_spectra)

        def inputs() -> dict[str, Any]:
            with one_blas_thread():  # the answer for a few states stands for the callables' code
                probe = work(states[:3], 0)
            given = {"the truths": states, "rng": seed, "h": self.h, "the discrepancy": self.discrepancy}
            return given | {"the forward model, noise or retrieval": probe}

        with open_checkpoint(checkpoint, inputs) as kept:
            chunks = run_chunks(
                partial(work, states),
                -(-len(states) // CHUNK_ROWS),
                n_jobs=n_jobs,
                prefer="processes",
                checkpoint=kept,
                progress=progress,
                label=label,
                unit="retrievals",
                total=len(states),
            )
            parts = list(chunks)
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Simulation(states, theta=states @ self.h.T, estimate=found["states"] @ self.h.T, **found)

    def retrieved(self, y: Array) -> tuple[Any, Any]:
        """The state that `retrieve` finds and its uncertainty, both NaN unless it converged."""
        result = self.retrieve(y.copy())
        state = getattr(result, "state", result)
        if state is None or not getattr(result, "converged", True):
            return np.nan, np.nan
        state = np.atleast_1d(as_floats(state, "the retrieved state"))
        if state.shape != self.h.shape[-1:]:
            raise InputError(f"retrieve must give a state of shape {self.h.shape[-1:]}, not {state.shape}")
        if not np.isfinite(state).all():
            return np.nan, np.nan
        return state, getattr(result, "std", np.nan) if hasattr(result, "state") else np.nan

    def _spectrum(self, x: Array) -> Array:
        return require_finite(self._forward_model.spectrum(x), "the forward model's spectrum")

    def channels(self, states: Array) -> int:
        """The length of a spectrum, from the first of `states` that the forward model accepts."""
        cause = "there are none"
        for x in states[:CHUNK_ROWS]:
            try:
                channels = len(self._spectrum(x))
            except Exception as error:
                cause = describe_error(error)
                continue
            if self.discrepancy is not None and len(self.discrepancy.mean) != channels:
                raise InputError(f"the discrepancy must have the forward model's {channels:,} channels")
            return channels
        raise InputError(f"the forward model gave no spectrum for the first truths: {cause}")

    def _chunk(
        self,
        noise: Callable[[Array], Noise],
        channels: int,
        seed: tuple[int, ...],
        keep_spectra: bool,
        truths: Array,
        index: int,
    ) -> Chunk:
        rows = range(len(truths))[index * CHUNK_ROWS :][:CHUNK_ROWS]
        states, std = (
            np.full((len(rows), *shape), np.nan) for shape in (self.h.shape[-1:], self.h.shape[:-1])
        )
        clean, measured, fitted = spectra = np.full((3, len(rows), channels), np.nan)
        outcomes = []
        for i, row in enumerate(rows):
            generator = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(row,)))
            try:
                clean[i] = self._spectrum(truths[row])
                measured[i] = noise(clean[i]).simulate(clean[i], generator)
                if self.discrepancy is not None:
                    measured[i] += self.discrepancy.sample(1, generator)[0]
                states[i], std[i] = self.retrieved(measured[i])
                outcome = NOT_CONVERGED if np.isnan(states[i, 0]) else CONVERGED
                if keep_spectra and outcome == CONVERGED:
                    fitted[i] = self._spectrum(states[i])
            except Exception as error:
                states[i], std[i], outcome = np.nan, np.nan, describe_error(error)
            outcomes.append(outcome)
        kept = dict(zip(SPECTRA, spectra, strict=True)) if keep_spectra else {}
        return {"states": states, "std": std, "outcome": np.array(outcomes), **kept}
