"""The rungs of a sliding reference, and the critical value that pays for sliding.

Segment j runs from rung j to rung j + 1. See "The sliding reference" in docs/guarantees.md for the proof.
"""

import math

import numpy as np

from .._model.arrays import Array, Indices
from .._model.noise import Noise

RUNGS = 4.0 * 2.0 ** np.arange(50)  # values of S; doubles cannot resolve the noise beyond the last
FAR_SHARE = 1e-3  # of an end's level, spent on noise beyond the radius R


def segments_at(progress: Array) -> Indices:
    """The segment that holds each S, or the nearest one."""
    return np.searchsorted(RUNGS[1:-1], progress, side="right")


def shares_at(progress: Array, segment: int) -> Array:
    """How far along the segment each S lies, from 0 to 1."""
    return np.clip((progress - RUNGS[segment]) / (RUNGS[segment + 1] - RUNGS[segment]), 0.0, 1.0)


def noise_radius(alpha: float) -> float:
    """R, which the norm of two standard normals exceeds with `FAR_SHARE` of an end's level α/2."""
    return math.sqrt(-2 * (math.log(FAR_SHARE / 2) + math.log(alpha)))


def turning_rate(start: Array, finish: Array, heading: Array, segment: int) -> Array:
    """κ: a bound on how fast the angle between `heading` and the weights changes with S, along a segment.

    The weights, (..., rank), go linearly from `start` to `finish`. Zero weights take the direction of the
    next ones, so κ is zero if they start at zero, and infinite if they could reach or pass through it.
    """
    moving = start.any(axis=-1)
    size = np.maximum(np.abs(start), np.abs(finish)).max(axis=-1, keepdims=True, initial=0.0)
    with np.errstate(all="ignore"):
        start = start / size
        finish = finish / size
        step = finish - start
        nearest = np.fmin(np.fmax(-np.vecdot(start, step) / np.vecdot(step, step), 0.0), 1.0)
        shortest = start + nearest[..., None] * step
        swept = (finish @ heading)[..., None] * start - (start @ heading)[..., None] * finish
        rate = np.sqrt(np.vecdot(swept, swept)) / np.vecdot(shortest, shortest)
        rate = np.where(np.vecdot(start, finish) > 0, rate, np.inf)
    return np.where(moving, rate, 0.0) / (RUNGS[segment + 1] - RUNGS[segment])


def critical_value(noise: Noise, alpha: float, rate: Array) -> Array:
    """q, for an end that may miss with chance α/2 while its weights turn no faster than `rate`."""
    spare = np.fmax(1 - rate * noise_radius(alpha), 0.0)
    return np.minimum(noise.quantile(alpha * (1 - FAR_SHARE) * spare), greatest_critical_value(alpha))


def greatest_critical_value(alpha: float) -> float:
    """The q that serves any weights which depend on y through S alone."""
    return math.sqrt(-2 * math.log(alpha / 2))
