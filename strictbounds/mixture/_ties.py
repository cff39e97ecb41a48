"""Columns that repeat values: flags, counts, rounded numbers, and numbers clipped at a limit.

A density has no limit at a repeated value, so BIC would reward ever more and ever thinner components there.
Each such value is scored as a cell instead, as wide as the usual gap between its column's values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array
from ._whitening import COLLINEAR, FLOOR, Whitening

NARROWEST_CELL = 0.01  # in standard deviations; it bounds what a point mass among continuous values can gain
NEARLY_EQUAL = 1e-5  # in standard deviations; a solver stops this near to a bound, and not on it
CROWD = 0.01  # the share of the rows that must be nearly equal, since a few are by chance
MARGIN = 5  # in standard deviations of a point mass


@dataclass(frozen=True, eq=False)
class Ties:
    """What a fit needs to know of the ties. The first three arrays are in whitened coordinates."""

    truth_blur: Array  # (d, d): the covariance that spreads a truth over its cell
    predictor_blur: Array  # (d, d): the same for the predictors
    predictor_axes: Array  # (d, predictors): an orthonormal basis of the predictors
    rounding: Array  # (d, d): added to covariances, whose digits cannot hold a point mass in a difference
    margins: tuple[float, ...]  # for each truth: how far a point mass reaches; zero if it has no ties

    @classmethod
    def among(cls, samples: Array, predictors: int, whitening: Whitening) -> "Ties | None":
        """The ties among independent `samples`, whose last columns are `predictors`, if any."""
        to_white = np.linalg.inv(whitening.basis)
        spreads = 1 / np.linalg.norm(to_white, axis=1)  # of each column, given the others
        repeats = samples.shape[1] + 1
        cells = np.array([_cell_width(*pair, repeats) for pair in zip(samples.T, spreads, strict=True)])
        if not cells.any():
            return None
        # A Gaussian of variance cell² / 2π has the height 1 / cell.
        steps = cells[:, None] / np.sqrt(2 * np.pi) * to_white
        truth_steps, predictor_steps = np.split(steps, [-predictors])
        axes = np.linalg.qr(whitening.basis[:, -predictors:]).Q
        return cls(
            truth_blur=truth_steps.T @ truth_steps,
            predictor_blur=predictor_steps.T @ predictor_steps,
            predictor_axes=axes,
            rounding=np.diag(np.square(COLLINEAR * np.linalg.norm(whitening.basis, axis=0))),
            margins=_margins(whitening.basis[:, :-predictors], axes, cells[:-predictors] > 0),
        )


def _margins(truth_axes: Array, predictor_axes: Array, tied: Any) -> tuple[float, ...]:
    """A fitted point mass is as wide as the floor, and the rounding in the truth and its predictors."""
    unexplained = truth_axes - predictor_axes @ predictor_axes.T @ truth_axes
    floor = np.sqrt(FLOOR) * np.linalg.norm(unexplained, axis=0)
    rounding = 2 * COLLINEAR * np.linalg.norm(truth_axes, axis=0)
    return tuple(np.where(tied, MARGIN * (floor + rounding), 0.0).tolist())


def _cell_width(column: Array, spread: float, repeats: int) -> float:
    """Zero, unless more than `repeats` values are equal, or a crowd of them is nearly equal."""
    ordered = np.sort(column)
    crowd = max(repeats, int(CROWD * len(column)))
    tied = _narrowest_run(ordered, repeats) == 0 or _narrowest_run(ordered, crowd) < NEARLY_EQUAL * spread
    if not tied or ordered[0] == ordered[-1]:
        return 0.0
    gaps = np.diff(np.unique(ordered))
    return max(float(np.median(gaps)), NARROWEST_CELL * spread)


def _narrowest_run(ordered: Array, steps: int) -> float:
    """The least distance between sorted values that are `steps` places apart."""
    return float((ordered[steps:] - ordered[:-steps]).min())
