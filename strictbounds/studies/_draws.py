"""The random part of a study: truths, data and side values, each on a stream of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from .._model.arrays import Array, as_floats
from .._model.compression import ReducedData
from .._model.factorisation import column_norms
from .._model.forward import ForwardModel
from .._model.linear_model import LinearModel
from .._support.errors import InputError

Sampler = Callable[[int, np.random.Generator], Any]


class Stream(IntEnum):
    """Separate streams keep one solver's numbers the same whatever the other solvers need."""

    NOISE = 0
    DIRECTION = 1
    SIDE = 2
    TRUTH = 3


@dataclass(frozen=True, eq=False)
class DrawPlan:
    """Where a study's draws come from."""

    model: LinearModel
    truths: Array | Sampler  # (rows, p), or a way to draw a new truth for each draw
    data_from: Any  # as `as_process` returns it
    seed: tuple[int, ...]
    common_noise: bool = False  # the same draws for every truth, which sharpens comparisons between truths

    @cached_property
    def axes(self) -> Array:
        """(rank, rank): orthonormal axes for the noise, in reduced coordinates, that depend on K alone.

        Rounding picks the pivots behind those coordinates. Without this, a seed would give other data on
        another processor, or with another number of BLAS threads.
        """
        R = self.model.compression.R
        mixing = np.random.default_rng(0).standard_normal(R.T.shape)
        rotation, triangle = np.linalg.qr(R / np.maximum(column_norms(R), np.finfo(float).tiny) @ mixing)
        return (rotation * np.copysign(1.0, triangle.diagonal())).T


def as_process(data_from: Any, model: LinearModel) -> Any:
    """What makes the data: None for `model` itself, an object that simulates them, or a `ForwardModel`."""
    if data_from is None or data_from is model:
        return None
    if callable(getattr(data_from, "simulate", None)):
        return data_from
    return ForwardModel(data_from, "data_from")


def same_data(first: LinearModel, second: LinearModel) -> bool:
    """Whether two models have the same reduced data, as when only their constraints differ."""

    def parts(model: LinearModel) -> list[Any]:
        return [model.K, model.offset, model.noise.std, model.noise.root, model.compression.R]

    return first is second or all(map(np.array_equal, parts(first), parts(second)))


class Draws:
    """`size` draws for each of some rows of truths, stacked row after row. Each part is made on demand."""

    def __init__(self, plan: DrawPlan, rows: range, block: int, size: int) -> None:
        self._plan = plan
        self._model = plan.model
        self._block = block
        self.rows = rows
        self.size = size

    @cached_property
    def states(self) -> Array:
        """(rows, 1, p) for fixed truths, and (1, size, p) for a distribution."""
        truths = self._plan.truths
        if not callable(truths):
            return truths[self.rows.start : self.rows.stop, None]
        sample = truths(self.size, self._generator(0, Stream.TRUTH))
        drawn = np.atleast_2d(self._model.as_states(sample, "the sample of truths"))
        if len(drawn) != self.size:
            raise InputError(f"the distribution of truths was asked for {self.size} and gave {len(drawn)}")
        return drawn[None]

    @cached_property
    def reduced(self) -> ReducedData:
        """The sufficient statistics under the assumed model."""
        if self._plan.data_from is not None:
            return self._model.compression.reduce(self.y)
        noise = self._reduced_noise
        inside = np.array([row.coordinates for row in noise])
        outside = np.concatenate([row.outside for row in noise])
        coordinates = self.states @ self._model.compression.R.T + inside
        return ReducedData(coordinates.reshape(len(outside), self._model.rank), outside)

    @cached_property
    def y(self) -> Array:
        """(rows × size, n). Under the assumed model, these are data whose statistics are `reduced`."""
        process = self._plan.data_from
        if process is None:
            return self._from_statistics()
        if isinstance(process, ForwardModel):
            return self._from_forward_model(process)
        return self._checked(self._simulated(process.simulate, Stream.NOISE), len(self.rows) * self.size)

    def side(self, simulate: Callable[..., Any], takes_many_states: bool) -> Array:
        """A solver's side values, measured afresh from the truth for each draw."""
        if callable(self._plan.truths) and takes_many_states:
            return simulate(self.states[0], self.size, self._generator(0, Stream.SIDE))
        return self._simulated(simulate, Stream.SIDE)

    def _generator(self, row: int, stream: Stream) -> np.random.Generator:
        key = 0 if self._plan.common_noise else row, self._block, int(stream)
        return np.random.default_rng(np.random.SeedSequence(self._plan.seed, spawn_key=key))

    def _simulated(self, simulate: Callable[..., Any], stream: Stream) -> Array:
        parts = []
        for row, states in zip(self.rows, self.states, strict=True):
            rng, repeats = self._generator(row, stream), self.size // len(states)
            parts += [as_floats(simulate(x.copy(), repeats, rng), "the simulated data") for x in states]
        return np.concatenate(parts)

    @cached_property
    def _reduced_noise(self) -> list[ReducedData]:
        """For each row of truths, the statistics of its noise."""
        model, parts = self._model, []
        for row in self.rows:
            drawn = model.noise.simulate_reduced(model.rank, self.size, self._generator(row, Stream.NOISE))
            parts.append(ReducedData(drawn.coordinates @ self._plan.axes, drawn.outside))
        return parts

    def _from_statistics(self) -> Array:
        model = self._model
        y = np.empty((len(self.rows), self.size, model.n))
        for i, row in enumerate(self.rows):
            rng = self._generator(row, Stream.DIRECTION)
            y[i] = model.noise.simulate_given(self._reduced_noise[i], model.compression.Q, rng)
        y += model.offset + self.states @ model.K.T
        return y.reshape(-1, model.n)

    def _from_forward_model(self, forward: ForwardModel) -> Array:
        model, parts = self._model, []
        for row, states in zip(self.rows, self.states, strict=True):
            spectra = self._checked([forward.spectrum(x) for x in states], len(states))
            means = np.broadcast_to(spectra, (self.size, model.n))
            parts.append(model.noise.simulate(means, self._generator(row, Stream.NOISE)))
        return np.concatenate(parts)

    def _checked(self, data: Any, count: int) -> Array:
        y = as_floats(data, "the output of data_from")
        if y.shape != (count, self._model.n):
            raise InputError(
                f"data_from must give {self._model.n} channels for each of {count} draws or states, "
                f"but its output has shape {y.shape}"
            )
        return y
