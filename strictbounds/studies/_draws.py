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
from .._model.linear_model import LinearModel
from .._solvers.side_information import SideInformation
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
    data_from: Any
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


def same_data(first: LinearModel, second: LinearModel) -> bool:
    """Whether two models have the same reduced data, as when only their constraints differ."""

    def parts(model: LinearModel) -> list[Any]:
        return [model.K, model.offset, model.noise.std, model.noise.root, model.compression.R]

    return first is second or all(map(np.array_equal, parts(first), parts(second)))


class Draws:
    """`size` draws for each of some rows of truths, stacked row after row. Each part is made on demand."""

    def __init__(self, source: DrawPlan, rows: range, block: int, size: int) -> None:
        self._source, self._model, self._block = source, source.model, block
        self.rows, self.size = rows, size

    @cached_property
    def states(self) -> Array:
        """(rows, 1, p) for fixed truths, and (1, size, p) for a distribution."""
        truths = self._source.truths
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
        if self._source.data_from is not None:
            return self._model.compression.reduce(self.y)
        inside, outside = self._noise
        coordinates = self.states @ self._model.compression.R.T + inside
        return ReducedData(coordinates.reshape(outside.size, self._model.rank), outside.ravel())

    @cached_property
    def y(self) -> Array:
        """(rows × size, n). Under the assumed model, these are data whose statistics are `reduced`."""
        source, model = self._source.data_from, self._model
        if hasattr(source, "simulate"):
            return self._checked(self._simulated(source.simulate, Stream.NOISE), len(self.rows) * self.size)
        if source is None:
            mean, white = model.offset + self.states @ model.K.T, self._completed_noise()
        else:
            flat = self.states.reshape(-1, model.p)
            mean = self._checked([source(x.copy()) for x in flat], len(flat))
            mean, white = mean.reshape(*self.states.shape[:2], model.n), self._channel_noise(Stream.NOISE)
        return (mean + model.noise.colour(white).reshape(-1, self.size, model.n)).reshape(-1, model.n)

    def side(self, solver: Any) -> Array:
        """A solver's side values, measured afresh from the truth for each draw."""
        if callable(self._source.truths) and isinstance(solver, SideInformation):  # it takes them all at once
            return solver.simulate_side(self.states[0], self.size, self._generator(0, Stream.SIDE))
        return self._simulated(solver.simulate_side, Stream.SIDE)

    def _generator(self, row: int, stream: Stream) -> np.random.Generator:
        key = 0 if self._source.common_noise else row, self._block, int(stream)
        return np.random.default_rng(np.random.SeedSequence(self._source.seed, spawn_key=key))

    def _simulated(self, simulate: Callable[..., Any], stream: Stream) -> Array:
        parts = []
        for row, states in zip(self.rows, self.states, strict=True):
            rng, repeats = self._generator(row, stream), self.size // len(states)
            parts += [as_floats(simulate(x.copy(), repeats, rng), "the simulated data") for x in states]
        return np.concatenate(parts)

    @cached_property
    def _noise(self) -> tuple[Array, Array]:
        """Whitened noise: its coordinates in the range of K, and its squared norm outside that range."""
        rank, dof = self._model.rank, self._model.n - self._model.rank
        inside, outside = np.empty((len(self.rows), self.size, rank)), np.empty((len(self.rows), self.size))
        for i, row in enumerate(self.rows):
            rng = self._generator(row, Stream.NOISE)
            rng.standard_normal(out=inside[i])
            outside[i] = 2 * rng.standard_gamma(dof / 2, self.size)  # χ², which is 0 when dof is 0
        return inside @ self._source.axes, outside

    def _channel_noise(self, stream: Stream) -> Array:
        white = np.empty((len(self.rows), self.size, self._model.n))
        for i, row in enumerate(self.rows):
            self._generator(row, stream).standard_normal(out=white[i])
        return white.reshape(-1, self._model.n)

    def _completed_noise(self) -> Array:
        """Outside the range of K, Gaussian noise has a uniform direction, independent of its norm."""
        Q, (inside, outside) = self._model.compression.Q, self._noise
        white = inside.reshape(outside.size, self._model.rank) @ Q.T
        if self._model.n > self._model.rank:
            direction = self._channel_noise(Stream.DIRECTION)
            direction -= direction @ Q @ Q.T
            direction *= np.sqrt(outside.ravel() / np.vecdot(direction, direction))[:, None]
            white += direction
        return white

    def _checked(self, data: Any, count: int) -> Array:
        y = as_floats(data, "the output of data_from")
        if y.shape != (count, self._model.n):
            raise InputError(
                f"data_from must give {self._model.n} channels for each of {count} draws or states, "
                f"but its output has shape {y.shape}"
            )
        return y
