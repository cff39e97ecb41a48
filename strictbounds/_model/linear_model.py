"""The statistical model."""

from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from .._support.errors import InputError
from .._support.interrupts import interruptibly
from .._support.limits import MAX_STATES, check_batch, check_size
from .arrays import (
    Array,
    Indices,
    Labels,
    aligned,
    as_positive,
    as_rows,
    as_vector,
    frozen,
    labels_of,
    require_finite,
)
from .channels import channel_mask
from .compression import Compression
from .constraints import as_constraints
from .counts import OWN_VARIANCE, is_own_variance
from .curved_set import CurvedSet
from .immutable import Immutable
from .intersection import Intersection
from .noise import GaussianNoise, as_noise
from .polyhedron import Polyhedron
from .restating import DOUBTFUL, doubtful_elements, exact_basis
from .states import States, as_names

NOISE_FREE = 1e-6  # a misfit that only data without noise have
NUMBERS_PER_INTERVAL = 10  # the least memory that a result takes, with its status as text


class LinearModel(Immutable):
    """y = offset + Kx + ε with Gaussian ε, x in a convex set C, and the target θ = h'x.

    A model cannot be changed: it keeps its own read-only copies of the arrays, and `replace` makes a new one.
    Labelled (pandas, xarray) input is aligned by label.

    Parameters
    ----------
    K : (n, p) array
    h : (p,) or (k, p) array, or a mapping from state names to weights
        One functional, or k of them.
    noise_var, noise_std : float or (n,) array
    noise_cov : (n, n) array
        Give exactly one of the three. `noise_cov` may be singular. None may be computed from y.
    constraints : Constraints, optional
        By default x is unconstrained.
    offset : float or (n,) array, optional
    linearised_at : (x0, y0), optional
        In place of `offset`, for y = y0 + K(x − x0) + ε, where y0 is the forward model at x0.
    names : p strings, optional
        The state elements. By default, the column labels of `K` or `h`.
    functional_names : k strings, optional
    units : str, optional
        The units of θ, for tables and figures.
    approximate : bool, optional
        True if K was evaluated at a state retrieved from y. No proof covers that, so intervals that
        would be guaranteed are labelled "approximate".
    """

    _how_to_change = "model.replace(...) makes a new one"
    _folded_from: "LinearModel | None" = None

    def __init__(
        self,
        K: Any,
        h: Any,
        *,
        noise_var: Any = None,
        noise_std: Any = None,
        noise_cov: Any = None,
        constraints: Any = None,
        offset: Any = None,
        linearised_at: tuple[Any, Any] | None = None,
        names: Any = None,
        functional_names: Any = None,
        units: str = "",
        approximate: bool = False,
    ) -> None:
        check_size("K", getattr(K, "shape", ()))
        if names is None:
            names = labels_of(K, -1) or labels_of(h, -1)
        self.K = frozen(_as_jacobian(K, names).copy())
        self.n, self.p = self.K.shape
        self.states = States(self.p, None if names is None else as_names(names, "names", self.p))
        self.channel_labels = _distinct(labels_of(K, 0))
        self.h = self._as_functionals(h)
        self.H: Array = np.atleast_2d(self.h)  # always (k, p)
        if functional_names is None and self.h.ndim == 2:
            functional_names = labels_of(h, 0) or [f"h[{i}]" for i in range(len(self.H))]
        default = "h'x" if functional_names is None else functional_names
        self.functional_names = as_names(default, "functional_names", len(self.H))
        self.units = str(units)
        self.approximate = bool(approximate)
        self.noise = as_noise(
            self.n, self.channel_labels, noise_var=noise_var, noise_std=noise_std, noise_cov=noise_cov
        )
        self._x0 = self._as_x0(offset, linearised_at)
        self.offset = frozen(self._as_offset(offset, linearised_at))
        self.constraints = self._as_set(constraints)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the state elements, if it has any."""
        return self.states.names

    @cached_property
    def compression(self) -> Compression:
        """The factorisation of K that every solver on this model shares."""
        return interruptibly(self.K.size * self.p, self._compressed)

    @property
    def rank(self) -> int:
        """The numerical rank of K, which does not depend on units."""
        return self.compression.rank

    def as_states(self, x: Any, name: str = "x") -> Array:
        """Check one state (p,) or a stack (rows, p)."""
        return as_rows(x, name, self.p, self.names)

    def as_data(self, y: Any) -> Array:
        """Check data (n,) or (draws, n). A missing value is an error in one y, but passes in a batch."""
        if getattr(y, "ndim", 1) == 2:
            check_batch(y.shape[0], min(self.n, self.p) + NUMBERS_PER_INTERVAL * len(self.H))
        data = as_rows(y, "y", self.n, self.channel_labels, finite=False)
        if data.ndim == 1:
            require_finite(data, "y")
        if data.size == self.n:
            self._require_noise_independent_of(data.ravel())
        return data

    def predict(self, x: Any) -> Array:
        """offset + Kx, for one state or a stack."""
        return self.offset + self.as_states(x) @ self.K.T

    def simulate(self, x: Any, draws: int | None = None, rng: Any = None) -> Array:
        """Noisy data at `x`. With `draws`, a leading axis of that many repeats is added."""
        mean = self.predict(x)
        shape = mean.shape if draws is None else (draws, *mean.shape)
        return self.noise.simulate(np.broadcast_to(mean, shape), np.random.default_rng(rng))

    def replace(self, **changes: Any) -> "LinearModel":
        """A new model with some of the constructor's arguments changed."""
        arguments = {"K": self.K, "h": self.h, "constraints": self.constraints, "names": self.names}
        kept: dict[str, Any] = {**arguments, "units": self.units, "approximate": self.approximate}
        if "h" not in changes:
            kept["functional_names"] = self.functional_names
        if "linearised_at" not in changes:
            kept["offset"] = self.offset
        if not changes.keys() & {"noise_var", "noise_std", "noise_cov"}:
            kept["noise_cov"] = self.noise
        model = LinearModel(**kept | changes)
        inherited: dict[str, Any] = {} if "K" in changes else {"channel_labels": self.channel_labels}
        if "linearised_at" not in changes and model.p == self.p:
            inherited["_x0"] = self._x0  # the offset still holds the rounding error of Kx0
        return model._copy_with(**inherited)

    def with_measurement(self, target: Any, std: float) -> "LinearModel":
        """This model with one more channel: an independent Gaussian measurement of a'x.

        `target` is a state element, a mapping of elements to weights, or the vector a.
        Append the measured value to y. A pattern adds a channel for each element that it matches.
        """
        rows = self.states.rows(target, "target")
        noise = self.noise
        for _ in rows:
            noise = noise.with_independent(as_positive(std, "std"))
        offset = np.append(self.offset, np.zeros(len(rows)))
        return self.replace(K=np.vstack([self.K, rows]), offset=offset, noise_cov=noise)

    def without_channels(self, channels: Any) -> "LinearModel":
        """This model without some channels. Drop the same ones from y.

        `channels` is a position or label, a list of those, a slice, or a mask that is True where a channel
        goes. The guarantees need the choice to be made without looking at the noise in y.
        """
        kept = ~channel_mask(channels, self.n, self.channel_labels)
        if not kept.any():
            raise InputError(f"all {self.n:,} channels would be dropped; keep at least one")
        model = self.replace(K=self.K[kept], offset=self.offset[kept], noise_cov=self.noise.marginal(kept))
        labels = None if self.channel_labels is None else list(compress(self.channel_labels, kept))
        return model._copy_with(channel_labels=labels)

    def __repr__(self) -> str:
        return f"LinearModel({self.n} channels, {self.p} states, {len(self.H)} functional(s))"

    def _on_rows(self, K: Array) -> "LinearModel":
        """This model on white data that were rotated into fewer rows. `n` still counts the channels."""
        noise = GaussianNoise(np.ones(len(K)))
        return self._copy_with(K=K, noise=noise, offset=np.zeros(len(K)), _folded_from=self)

    def _compressed(self) -> Compression:
        """Where rounding leaves the unconstrained columns in doubt, they are restated exactly first."""
        plain = self.noise.reduction(self.K, self.offset, self.n)
        if self._folded_from is not None or not len(elements := self._doubtful_elements(plain)):
            return plain
        basis = exact_basis(self.K, self.noise.std, elements, ~self.constraints.constrained_elements())
        if basis is None:
            return plain
        return self.noise.reduction(basis.product(self.K), self.offset, self.n).restated(self.K, basis)

    def _doubtful_elements(self, compression: Compression) -> Indices:
        if compression.least_pivot > DOUBTFUL:
            return np.zeros(0, np.intp)
        return doubtful_elements(compression.R, self.n, ~self.constraints.constrained_elements())

    def _require_noise_independent_of(self, y: Array) -> None:
        """Expected counts may equal their variance. Unlike real ones, they are fractional and fit exactly."""
        if not is_own_variance(y, self.noise.std):
            return
        expected = (y % 1).any() and self.compression.reduce(y).outside[0] < NOISE_FREE
        if not expected:
            raise InputError(OWN_VARIANCE)

    def _as_functionals(self, h: Any) -> Array:
        weights = self.states.weights(h, "h") if isinstance(h, dict) else self.as_states(h, "h")
        if not weights.size:
            raise InputError("h must have at least one row")
        return frozen(weights.copy())

    def _as_set(self, constraints: Any) -> Polyhedron | Intersection:
        allowed = as_constraints(constraints).resolve(self.states)
        if not all(isinstance(part, CurvedSet) for part in allowed.curved):
            raise InputError(
                "a model's constraints must be linear or bound a norm; the engines solve no other"
            )
        allowed.require_consistent(self.states)
        return allowed

    def _as_x0(self, offset: Any, linearised_at: tuple[Any, Any] | None) -> Array | None:
        if linearised_at is None:
            return None
        if offset is not None or len(linearised_at) != 2:
            raise InputError("linearised_at is the pair (x0, y0), and takes the place of offset")
        return as_vector(linearised_at[0], "x0 in linearised_at", self.p, self.names)

    def _as_offset(self, offset: Any, linearised_at: tuple[Any, Any] | None) -> Array:
        if linearised_at is not None and self._x0 is not None:
            y0 = as_vector(linearised_at[1], "y0 in linearised_at", self.n, self.channel_labels)
            return y0 - self.K @ self._x0
        if offset is None:
            return np.zeros(self.n)
        return as_vector(offset, "offset", self.n, self.channel_labels, broadcast=True)


def _as_jacobian(K: Any, names: Labels) -> Array:
    matrix = aligned(K, "K", names)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"K must be a matrix of shape (channels, states), but has shape {matrix.shape}")
    if matrix.shape[1] > MAX_STATES:
        raise InputError(
            f"K has {matrix.shape[1]:,} columns, past the limit of {MAX_STATES:,} state elements"
        )
    return require_finite(matrix, "K")


def _distinct(labels: Labels) -> Labels:
    """Labels that repeat, such as band names, cannot align anything."""
    return labels if labels is not None and len(set(labels)) == len(labels) else None
