"""A model together with its data and prior."""

from dataclasses import dataclass

from .arrays import Array
from .linear_model import LinearModel


@dataclass(frozen=True, eq=False)
class Problem:
    """What a problem file or a built-in data set holds.

    Attributes
    ----------
    model : LinearModel
    y : (n,) or (draws, n) array, or None
    prior_mean : (p,) array, or None
        Also the reference state of the default interval, unless `prior_from_y`.
    prior_cov : (p, p) array, or None
    truth : (p,) array, or None
        The state that generated `y`, where that is known.
    id : str
        The sounding's identifier, as text so that no digit is lost.
    prior_from_y : bool
        True if the prior mean of a constrained element was computed from `y`.
    shared_jacobian : (n, r) array, or None
        The change in y for each of r Gaussian errors that all soundings share. Only `mean_interval` uses it.
    shared_cov : (r, r) array, or None
        The covariance of those errors; by default the identity.
    elements_from_y : tuple of int
        Every element whose prior mean was computed from `y`, constrained or not.
    """

    model: LinearModel
    y: Array | None = None
    prior_mean: Array | None = None
    prior_cov: Array | None = None
    truth: Array | None = None
    id: str = ""
    prior_from_y: bool = False
    shared_jacobian: Array | None = None
    shared_cov: Array | None = None
    elements_from_y: tuple[int, ...] = ()

    @property
    def reference(self) -> Array | None:
        """The reference state of the default interval: the prior mean, unless that depends on `y`."""
        return None if self.prior_from_y else self.prior_mean
