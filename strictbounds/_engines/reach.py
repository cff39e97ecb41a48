"""How large a state can be, if it meets its bounds and fits the data.

Let the slots z satisfy ‖y − Sz‖ <= radius + blur, where the blur is the data's rounding error. A boxed slot
is bounded as it stands. The one-sided slots are bounded together by any u for which u'S has their signs and
is zero on the free slots. The free slots then follow from a left inverse. The blur is itself a weighted size
of z, so it is bounded too, provided that it feeds back weakly.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Mask
from .._model.factorisation import column_norms
from .path import solve_path
from .program import Answers, Batch, Program, Task
from .projection import Elimination, eliminate

BLUR, SIZE = 0, 1  # the two columns of a margin
LARGEST_FEEDBACK = 0.25
AMPLE = 0.02  # a direction with this cosine to every column is not worth improving


class System(NamedTuple):
    """The data are the first entries of matrix·z, and the other entries are zero."""

    matrix: Array
    weights: Array  # (2, slots): the blur is `data_error` + weights[0]·|z|, and the size is weights[1]·|z|
    data_error: float
    origin: Array  # subtracted from the data


class Ruler(NamedTuple):
    """margin = |data·directions − offsets|·gains + constant + radius·noise_gain, with a row for each draw."""

    directions: Array
    offsets: Array
    gains: Array
    constant: Array
    noise_gain: Array

    @classmethod
    def infinite(cls, rank: int) -> "Ruler":
        """The ruler where nothing bounds the state."""
        return cls(np.zeros((rank, 1)), np.zeros(1), np.zeros((1, 2)), np.full(2, np.inf), np.zeros(2))

    def measure(self, data: Array, radius: Array | float) -> Array:
        """(draws, 2). `radius` is a number or a column."""
        spread = np.abs(data @ self.directions - self.offsets) @ self.gains
        return spread + (self.constant + radius * self.noise_gain)


@dataclass(frozen=True, eq=False)
class Reach:
    """The bound for one pattern of present and absent bounds. `reach_of` finds it."""

    system: System
    has_lower: Mask
    has_upper: Mask
    directions: Array  # a row for each free slot, then u
    images: Array  # directions·matrix
    gains: Array  # (directions, 2)
    noise_gain: Array  # (2,)

    def ruler(self, lower: Array, upper: Array) -> Ruler:
        """For bounds (draws or 1, slots) that are finite where the pattern has them."""
        system = self.system
        low = np.where(self.has_lower, lower, np.where(self.has_upper, upper, 0.0))
        high = np.where(self.has_upper, upper, low)
        centre = (low + high) / 2
        spread = system.weights.T + np.abs(self.images.T) @ self.gains
        constant = np.abs(centre) @ system.weights.T + np.abs(high - low) / 2 @ spread
        constant[:, BLUR] += system.data_error
        on_data = self.directions[:, : len(system.origin)].T
        offsets = system.origin @ on_data + centre @ self.images.T
        # The blur adds to the radius twice: in the data, and as the rounding error of this very bound.
        growth = 1 / (1 - 2 * self.noise_gain[BLUR])
        feedback = np.array([[growth, growth * (2 * self.noise_gain[SIZE] + 1)], [0.0, 1.0]])
        noise_gain = self.noise_gain @ feedback
        noise_gain[SIZE] += 1.0  # the program's departure is at most the radius plus the blur
        return Ruler(on_data, offsets, self.gains @ feedback, constant @ feedback, noise_gain)


def reach_of(
    system: System, has_lower: Mask, has_upper: Mask, known: Elimination | None = None
) -> Reach | None:
    """None if nothing bounds the state. `known` is tried as the elimination of the free slots."""
    S, weights = system.matrix, system.weights
    counted = counted_slots(system)
    free = counted & ~(has_lower | has_upper)
    count = np.count_nonzero(free)
    if known is None or len(known.gone) != count or not free[known.gone].all():
        known = eliminate(S, free, 0.0)
    if len(known.gone) < count:
        return None
    one_sided = counted & (has_lower != has_upper)
    signed = S[:, one_sided] * np.where(has_lower[one_sided], 1.0, -1.0)
    beyond = known.rotation[:, count:]
    u = beyond @ common_direction(beyond.T @ signed)
    alignment = u @ signed
    if np.count_nonzero(alignment > 0) < len(alignment):
        return None

    directions = np.concatenate([known.inverse @ known.rotation[:, :count].T, u[None]])
    images = directions @ S
    gains = np.empty((count + 1, 2))
    gains[:count] = weights.T[known.gone]
    dragged = weights.T[one_sided] + np.abs(images[:count, one_sided]).T @ gains[:count]
    gains[count] = (dragged / alignment[:, None]).max(axis=0, initial=0.0)
    noise_gain = column_norms(directions.T) @ gains
    if not (noise_gain[BLUR] <= LARGEST_FEEDBACK and noise_gain[SIZE] < np.inf):
        return None
    return Reach(system, has_lower, has_upper, directions, images, gains, noise_gain)


def counted_slots(system: System) -> Mask:
    """All but the slots that move nothing and weigh nothing."""
    return system.weights.any(axis=0) | system.matrix.any(axis=0)


def common_direction(columns: Array) -> Array:
    """A u at an acute angle to every column, if one is found. The caller checks."""
    unit = unit_columns(columns)
    u = unit.sum(axis=1)
    if not unit.size or _least_cosine(u, unit) >= AMPLE:
        return u
    shares = nearest_blend(unit)
    blend = unit @ shares
    if _least_cosine(blend, unit) >= np.sqrt(blend @ blend) / 2 > 0:
        return blend
    # A very short blend is mostly rounding error, but it still shows which columns matter.
    support = unit[:, shares > 0].T
    solved: Any = np.linalg.lstsq(support, np.ones(len(support)))[0]
    return max([u, blend, solved], key=lambda direction: _least_cosine(direction, unit))


def nearest_blend(unit: Array) -> Array:
    """The shares of the point nearest to zero in the convex hull of these columns, up to a factor."""
    m, q = unit.shape
    program = Program.without_rows(np.concatenate([unit, np.ones((1, q))]) * 0.5**0.5)
    target = np.zeros((1, m + 1))
    target[0, m] = 0.5**0.5
    zeros = np.zeros((1, q))
    answers = Answers.blank(program, 1, 0, keep=False)
    solve_path(program, Batch(target, zeros, zeros + np.inf, zeros), Task(zeros[:0], target[:, 0]), answers)
    return answers.centres[0]


def unit_columns(columns: Array) -> Array:
    """Each column over its norm; a zero column stays."""
    norms = column_norms(columns)
    return np.ascontiguousarray(columns / (norms + (norms == 0)))


def _least_cosine(direction: Array, unit: Array) -> float:
    return float((direction @ unit).min() / (np.sqrt(direction @ direction) or 1.0))
