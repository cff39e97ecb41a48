"""The tuned peers: ECOS and Clarabel called directly, with no cvxpy, on the reduced and scaled problem.

They get the package's own preparation, presolve included, a triangular K, matrices built once, and SciPy's
nnls for s² wherever it applies. They verify nothing.
"""

import time

import clarabel
import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import ndtri

from strictbounds._engines.prepare import prepare

try:
    import ecos
except ImportError:
    ecos = None


class Peer:
    """Version 2, one draw at a time."""

    def __init__(self, model, backend, alpha=0.05):
        self.model, self.backend, self.z = model, backend, -ndtri(alpha / 2)
        self.prepared = prepared = prepare(model)
        m, q, g = prepared.program.shape
        self.rotation, self.K = np.linalg.qr(prepared.program.K)
        rows, limits = np.vstack([np.eye(q), prepared.program.G]), np.append(-prepared.lower, prepared.upper)
        finite = np.isfinite(limits)
        A, self.b = np.vstack([-rows, rows])[finite], limits[finite]
        self.nonnegative = not g and len(self.b) == q and not self.b.any() and (finite[:q] ^ finite[q:]).all()
        self.signed_K = self.K * np.where(finite[:q], 1.0, -1.0)
        cone = np.vstack([A, np.zeros(q), self.K])
        self.end = _Cone(cone, len(A), backend)
        if not self.nonnegative:
            self.fit = _Cone(np.column_stack([cone, -np.eye(len(A) + 1 + m)[len(A)]]), len(A), backend)

    def solve(self, y):
        """Lower and upper ends, each (draws, k), for y of shape (draws, n)."""
        return self.solve_reduced(self.model.compression.reduce(y))

    def solve_reduced(self, data):
        projected, costs = self.prepared.project(data), self.prepared.costs
        ends = np.empty((2, len(projected.y), len(costs)))
        for draw, y in enumerate(projected.y @ self.rotation):
            limits = np.concatenate([self.b, [np.hypot(self.least_misfit(y), self.z)], y])
            for k, cost in enumerate(costs):
                ends[:, draw, k] = self.end.minimum(cost, limits), -self.end.minimum(-cost, limits)
        return ends + self.prepared.origin_value + projected.absorbed @ self.prepared.gains.T

    def least_misfit(self, y):
        if self.nonnegative:
            return nnls(self.signed_K, y, maxiter=100 * self.K.shape[1])[1]
        cost = np.append(np.zeros(self.K.shape[1]), 1.0)
        return self.fit.minimum(cost, np.concatenate([self.b, [0.0], y]))


class _Cone:
    """min cost'x such that limits − matrix·x is `linear` non-negative numbers, then a second-order cone."""

    def __init__(self, matrix, linear, backend):
        self.matrix, self.backend = sparse.csc_matrix(matrix), backend
        self.dims = {"l": int(linear), "q": [len(matrix) - linear]}
        self.solver = None

    def minimum(self, cost, limits):
        size = np.abs(cost).max()
        if self.backend == "ecos":
            found = ecos.solve(cost / size, self.matrix, limits, self.dims, verbose=False)
            return size * found["info"]["pcost"] if found["info"]["exitFlag"] in (0, 10) else np.nan
        if self.solver is None:
            settings = clarabel.DefaultSettings()
            settings.verbose = settings.presolve_enable = False
            cones = [clarabel.NonnegativeConeT(self.dims["l"]), clarabel.SecondOrderConeT(self.dims["q"][0])]
            no_quadratic = sparse.csc_matrix((len(cost), len(cost)))
            self.solver = clarabel.DefaultSolver(
                no_quadratic, cost / size, self.matrix, limits, cones, settings
            )
        self.solver.update(q=cost / size, b=limits)
        return size * self.solver.solve().obj_val


def faster_backend(model, y, alpha=0.05):
    """Whichever of "ecos" and "clarabel" is quicker on these draws."""

    def seconds(backend):
        peer, start = Peer(model, backend, alpha), time.perf_counter()
        peer.solve(y)
        return time.perf_counter() - start

    return min(["clarabel", "ecos"] if ecos else ["clarabel"], key=seconds)
