"""The coordinates that mixtures are fitted in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._model.arrays import Array
from .._support.errors import InputError

COLLINEAR = 1e-6  # a spread this small, in standard deviations, is lost to rounding in a covariance
FLOOR = 1e-10  # added to whitened variances in a fit; a component that sinks to it is a point mass


@dataclass(frozen=True, eq=False)
class Whitening:
    """v = centre + z @ basis + rounding, where z has unit covariance whatever the units of v."""

    white: Array  # (samples, rank): z for each sample
    centre: Array  # (d,)
    basis: Array  # (rank, d): the principal axes of the correlation matrix, in the units of v
    flat: Array  # (d − rank, d): the axes along which the samples do not vary, COLLINEAR long

    @classmethod
    def of(cls, samples: Array) -> "Whitening":
        """From the samples themselves, since their covariance would square the condition number."""
        centre, scale = samples.mean(axis=0), samples.std(axis=0)
        left, spread, axes = np.linalg.svd((samples - centre) / scale, full_matrices=False)
        root_count = np.sqrt(len(samples))
        rank = np.count_nonzero(spread > COLLINEAR * root_count)
        basis = spread[:rank, None] / root_count * axes[:rank] * scale
        return cls(left[:, :rank] * root_count, centre, basis, COLLINEAR * axes[rank:] * scale)

    def restore(self, means: Array, covariances: Array) -> tuple[Array, Array]:
        """Components of z, as components of v."""
        restored = self.basis.T @ covariances @ self.basis + self.flat.T @ self.flat
        return self.centre + means @ self.basis, restored

    def require_full_rank(self, names: Sequence[str]) -> None:
        """Refuse columns that determine one another."""
        if len(self.flat):
            share = np.abs(self.flat[-1]) / np.linalg.norm(self.basis, axis=0)
            involved = [name for name, part in zip(names, share, strict=True) if part > 0.01 * share.max()]
            raise InputError(f"the columns {involved} are linear functions of one another; leave one out")
