"""Each component of a joint mixture as a linear regression of the truth W on the retrieval U."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .._model.arrays import Array
from ._gaussians import GaussianMixture


@dataclass(frozen=True, eq=False)
class Components:
    """With U first, a component's Cholesky factor is [[A, 0], [B, C]], and no subtraction is needed:

    z = A⁻¹(u − μ_U) is standard normal, and W given u is N(μ_W + Bz, CC').
    """

    log_heights: Array  # (k, 1): log π_k − log det A
    predictor_means: Array  # (k, m, 1)
    whiteners: Array  # (k, m, m): A⁻¹
    truth_means: Array  # (k, d, 1)
    slopes: Array  # (k, d, m): B
    roots: Array  # (k, d, d): C
    stds: Array  # (k, d): the conditional standard deviations
    margins: Array  # (d,): what intervals add at each end

    @classmethod
    def of(cls, joint: GaussianMixture, truth_dims: int) -> "Components":
        """From a mixture whose first `truth_dims` columns are the truth."""
        order = np.roll(np.arange(joint.means.shape[1]), -truth_dims)
        m = len(order) - truth_dims
        factor: Any = np.linalg.cholesky(joint.covariances[:, order][:, :, order])
        A, B, C = factor[:, :m, :m], factor[:, m:, :m], factor[:, m:, m:]
        margins = joint.selection.margins if joint.selection else ()
        return cls(
            log_heights=(np.log(joint.weights) - np.log(A.diagonal(axis1=1, axis2=2)).sum(axis=1))[:, None],
            predictor_means=joint.means[:, truth_dims:, None],
            whiteners=np.array([solve_triangular(a, np.eye(m), lower=True) for a in A]),
            truth_means=joint.means[:, :truth_dims, None],
            slopes=B,
            roots=C,
            stds=np.linalg.norm(C, axis=2),
            margins=np.array(margins or [0.0] * truth_dims),
        )

    def given(self, u: Array) -> tuple[Array, Array, Array]:
        """Weights (k, rows), means (k, d, rows) and squared distances (k, rows), for u of shape (rows, m).

        The weights are proportional to π_k φ(u; μ_U, Σ_UU), the marginal density of U.
        """
        with np.errstate(invalid="ignore", over="ignore"):  # a missing u gives NaN in its own row
            z = self.whiteners @ (u.T - self.predictor_means)
            distances = np.einsum("kmr,kmr->kr", z, z)
            heights = self.log_heights - 0.5 * distances
            weights = np.exp(heights - heights.max(axis=0))
            return weights / weights.sum(axis=0), self.truth_means + self.slopes @ z, distances
