"""The truth given the retrieval, from a joint Gaussian mixture."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._model.arrays import Array, aligned, as_count, as_floats
from .._model.states import as_names
from .._support.archive import load_archive, save_archive
from .._support.errors import InputError
from .._support.table import Table, Tabular
from ._candidates import Candidate, Selection
from ._components import Components
from ._conditional import ConditionalMixture
from ._gaussians import GaussianMixture, fit_mixture, require_complete
from ._samples import as_samples, column_names, numbered, require_same_rows, shared_truths
from ._selection import FAMILIES, MixtureSearch

KIND, VERSION = "mixture regression", 1
PARAMETERS = ("weights", "means", "covariances")


@dataclass(frozen=True, eq=False, repr=False)
class MixtureRegression(Tabular):
    """A Gaussian mixture for (truth, retrieval). Make one with `fit`, `from_parameters` or `load`.

    Its intervals are model-based: they cover on average over states like those it was trained on, and
    promise nothing at any one state.

    Attributes
    ----------
    joint : GaussianMixture
        The truth's columns, then the predictors'.
    truth_shape : () or (d,)
    truth_labels, predictor_labels : strings, or None
        The names that the columns came with. Labelled input to `condition` is aligned by them.
    """

    joint: GaussianMixture
    truth_shape: tuple[int, ...] = ()
    truth_labels: tuple[str, ...] | None = None
    predictor_labels: tuple[str, ...] | None = None

    @classmethod
    def fit(
        cls,
        truth: Any,
        retrieved: Any,
        *,
        components: Any = None,
        families: Any = FAMILIES,
        groups: Any = None,
        drop_missing: bool = False,
        max_iterations: int = 2_000,
        rng: Any = 0,
    ) -> "MixtureRegression":
        """Fit by EM, choosing the number of components and the covariance family by BIC.

        Parameters
        ----------
        truth : (samples,) or (samples, d) array
        retrieved : (samples,) or (samples, predictors) array
            The retrieval, and anything else that is known with it.
        components : int or ints, optional
            The sizes to compare. By default 1, 2, ... until BIC stops improving, up to 20.
        families : some of "full", "tied", "diag", "spherical"
            They apply along the principal axes of the standardised samples, so units do not matter.
        groups : (samples,) labels, optional
            Rows that are not independent, such as the soundings of one overpass. BIC counts groups and not
            rows. By default, rows that share a truth are a group, unless it is rounded or clipped.
        drop_missing : bool
            Leave out rows with a missing or infinite value and count them, where the default is an error.
        max_iterations : int
            Of EM, for each candidate.
        rng : seed or Generator
        """
        W, U = as_samples(truth, "truth"), as_samples(retrieved, "retrieved")
        require_same_rows(truth=truth, retrieved=retrieved, groups=groups)
        if not drop_missing:
            require_complete(W, "truth")
            require_complete(U, "retrieved")
        labels = column_names(truth, "truth", W.shape[1]), column_names(retrieved, "retrieved", U.shape[1])
        names = (labels[0] or numbered("truth", W.shape[1])) + (
            labels[1] or numbered("retrieved", U.shape[1])
        )
        search = MixtureSearch.checked(components, families, max_iterations)
        groups = shared_truths(W) if groups is None else groups
        joint = fit_mixture(np.hstack([W, U]), names, groups, search, rng, predictors=U.shape[1])
        return cls(joint, np.shape(truth)[1:], *labels)

    @classmethod
    def from_parameters(
        cls, weights: Any, means: Any, covariances: Any, truth_dims: int = 1, names: Any = None
    ) -> "MixtureRegression":
        """From a joint mixture whose first `truth_dims` columns are the truth, and the rest the predictors.

        Parameters
        ----------
        weights : (components,) array
        means : (components, columns) array
        covariances : (components, columns, columns) array, or one (columns, columns) matrix for all
        truth_dims : int
        names : one string for each column, optional
        """
        spread = as_floats(covariances, "covariances")
        if spread.ndim == 2:
            spread = np.broadcast_to(spread, (np.size(weights), *spread.shape))
        joint = GaussianMixture(weights, means, spread)
        d, width = as_count(truth_dims, "truth_dims"), joint.means.shape[1]
        if d >= width:
            raise InputError(f"truth_dims is {d}, which leaves no predictor among {width} column(s)")
        labels = () if names is None else as_names(names, "names", width)
        return cls(joint, (d,) if d > 1 else (), labels[:d] or None, labels[d:] or None)

    @classmethod
    def from_mclust(
        cls, pro: Any, mean: Any, sigma: Any, truth_dims: int = 1, names: Any = None
    ) -> "MixtureRegression":
        """From mclust's ``parameters$pro``, ``$mean`` and ``$variance$sigma``, with components last."""
        means, covariances = as_floats(mean, "mean").T, as_floats(sigma, "sigma").T
        return cls.from_parameters(np.atleast_1d(pro), np.atleast_2d(means), covariances, truth_dims, names)

    @property
    def truth_names(self) -> tuple[str, ...]:
        """The name of each element of the truth."""
        return self.truth_labels or numbered("truth", self.truth_shape[0] if self.truth_shape else 1)

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """The name of each predictor."""
        return self.predictor_labels or numbered(
            "retrieved", self.joint.means.shape[1] - len(self.truth_names)
        )

    @property
    def selection(self) -> Selection | None:
        """The candidates that `fit` compared, and the rows it left out."""
        return self.joint.selection

    def condition(self, retrieved: Any) -> ConditionalMixture:
        """The distribution of the truth for each row of `retrieved`.

        With one predictor that is a number, (rows,) or (rows, 1); with m, it is (m,) or (rows, m).
        """
        u = self.as_predictors(retrieved)
        rows = np.array(u, ndmin=2)  # a copy, since results are computed when they are asked for
        return ConditionalMixture(self._components, rows, u.shape[:-1], self.truth_shape, self.truth_names)

    def as_predictors(self, retrieved: Any) -> Array:
        """`retrieved` as (m,) or (rows, m), with labelled columns in the order that the fit has."""
        width = len(self.predictor_names)
        flat = width == 1 and as_floats(retrieved, "retrieved").ndim < 2
        u = aligned(retrieved, "retrieved", None if flat else self.predictor_labels)
        u = u[..., None] if flat else u
        if u.ndim > 2 or u.shape[-1:] != (width,):
            raise InputError(
                f"retrieved must have one column for each of {list(self.predictor_names)}, "
                f"but has shape {u.shape}"
            )
        return u

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a versioned .npz archive, with no pickle."""
        save_fits(path, [self], None, overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "MixtureRegression":
        """Read what `save` wrote, in this or any earlier release."""
        fits, strata = load_fits(path)
        if strata is not None:
            raise InputError(f"{path} holds a fit for each of some strata; use StratifiedRegression.load")
        return fits[0]

    def table(self) -> Table:
        """The joint mixture's components, and how they were chosen."""
        title = f"Mixture regression of {', '.join(self.truth_names)} on {', '.join(self.predictor_names)}"
        return self.joint.describe(title, self.truth_names + self.predictor_names)

    @cached_property
    def _components(self) -> Components:
        return Components.of(self.joint, len(self.truth_names))


def save_fits(
    path: str | os.PathLike[str], fits: list[MixtureRegression], strata: Any, overwrite: bool
) -> None:
    """One fit, or several with a description of their `strata` that JSON can hold."""
    arrays = {f"{i}/{name}": getattr(fit.joint, name) for i, fit in enumerate(fits) for name in PARAMETERS}
    described = [_described(fit) for fit in fits]
    save_archive(path, KIND, VERSION, arrays, {"fits": described, "strata": strata}, overwrite)


def _described(fit: MixtureRegression) -> dict[str, Any]:
    selection = asdict(fit.selection) if fit.selection else {}
    margins = selection.pop("margins", ())  # version 1 fixes the selection's keys
    return {
        "truth_shape": fit.truth_shape,
        "labels": [fit.truth_labels, fit.predictor_labels],
        "selection": selection or None,
        "margins": margins,
    }


def load_fits(path: str | os.PathLike[str]) -> tuple[list[MixtureRegression], Any]:
    """What `save_fits` was given."""
    archive, fits = load_archive(path, KIND, VERSION), []
    for i, described in enumerate(archive.metadata["fits"]):
        selection = described["selection"]
        if selection:
            candidates = tuple(Candidate(**candidate) for candidate in selection["candidates"])
            margins = tuple(described.get("margins", ()))
            selection = Selection(**selection | {"candidates": candidates, "margins": margins})
        weights, means, covariances = (archive.arrays[f"{i}/{name}"] for name in PARAMETERS)
        joint = GaussianMixture(weights, means, covariances, selection=selection)
        labels = (names and tuple(names) for names in described["labels"])
        fits.append(MixtureRegression(joint, tuple(described["truth_shape"]), *labels))
    return fits, archive.metadata["strata"]
