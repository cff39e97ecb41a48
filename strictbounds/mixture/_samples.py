"""Checking training samples and their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model.arrays import EPSILON, Array, as_floats, labels_of
from .._model.states import as_names
from .._support.errors import InputError

MAX_COLUMNS = 500
MIN_SAMPLES = 20
FILL_DISTANCE = 1e4  # in interquartile ranges from the median
PILE = 3  # an extreme truth was clipped if it has this many times the rows of any between the extremes


def as_samples(value: Any, name: str) -> Array:
    """(samples, columns), from that shape or (samples,). Missing values pass."""
    array = as_floats(value, name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"{name} must have shape (samples,) or (samples, dims), but has shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def column_names(value: Any, name: str, width: int) -> tuple[str, ...] | None:
    """The column labels of a data frame or the name of a series, if there are any."""
    own = getattr(value, "name", None) if np.ndim(value) == 1 else labels_of(value, -1)
    if own is None:
        return None
    return as_names(own if np.ndim(value) == 2 else str(own), f"the columns of {name}", width)


def numbered(name: str, width: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return (name,) if width == 1 else tuple(f"{name}[{i}]" for i in range(width))


def require_same_rows(**columns: Any) -> None:
    """Refuse arguments of different lengths, or pandas objects whose rows are labelled differently."""
    lengths = {name: np.shape(value)[:1] for name, value in columns.items() if value is not None}
    if len(set(lengths.values())) > 1:
        raise InputError(f"these must have one row for each sample, but have {lengths}")
    indexes = {name: value.index for name, value in columns.items() if hasattr(value, "iloc")}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        if not index.equals(indexes[first]):
            raise InputError(f"{first} and {name} have different row labels; put them in the same order")


def as_labels(value: Any, name: str) -> Any:
    """One string for each row. Several columns, such as a region and a week, are joined by " / "."""
    texts = np.asarray(value).astype(str)
    if texts.ndim not in (1, 2) or 0 in texts.shape[1:]:
        raise InputError(f"{name} must hold one label for each row, but has shape {texts.shape}")
    return texts if texts.ndim == 1 else np.array([" / ".join(row) for row in texts.tolist()], dtype=str)


def require_labelled(value: Any, name: str, rows: Any = True) -> Any:
    """`as_labels`, refusing a missing label among `rows`, a mask. Such rows would be pooled as "nan"."""
    import pandas as pd

    labels = as_labels(value, name)
    cells: Any = np.ma.asarray(value, dtype=object)
    absent = pd.isna(cells.data) | np.ma.getmaskarray(cells)
    if len(where := np.flatnonzero((absent.any(axis=1) if absent.ndim == 2 else absent) & rows)):
        raise InputError(
            f"{name} has no label in {len(where):,} row(s), first row {where[0]}; leave them out"
        )
    return labels


def rows_by_label(labels: Any) -> dict[str, Any]:
    """The positions of each distinct label, in the order of the labels' first appearance."""
    names, first, counts = np.unique(labels, return_index=True, return_counts=True)
    parts = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    return {str(names[i]): parts[i] for i in np.argsort(first)}


def take(value: Any, rows: Any) -> Any:
    """Some rows by position, keeping the labels of a pandas object and the mask of a masked array."""
    if value is None:
        return None
    return value.iloc[rows] if hasattr(value, "iloc") else np.asanyarray(value)[rows]


def shared_truths(truth: Array) -> Any:
    """A label for each row of (samples, d), equal where rows share one truth; or None if none do.

    Ties that come from rounding are not sharing. Those values sit next to one another on a lattice.
    Nor are those from clipping, which pile up at an end. A pile is cut into groups of the usual size.
    """
    values, counts = np.unique(truth[np.isfinite(truth[:, 0]), 0], return_counts=True)
    gaps = np.diff(values)
    if not 0 < len(gaps) < len(truth) - 1 or np.median(gaps) < 2.5 * gaps.min():
        return None
    labels = np.unique(truth, axis=0, return_inverse=True)[1].ravel()
    inner_counts = counts[1:-1]
    for end in (0, -1):
        if counts[end] > PILE * inner_counts.max():
            pieces = np.arange(counts[end]) // round(inner_counts.mean())
            labels[truth[:, 0] == values[end]] = labels.max() + 1 + pieces
    return labels


def require_fittable(samples: Array, names: Sequence[str], independent: int) -> None:
    """Refuse finite samples, `independent` of them in effect, that cannot support a mixture."""
    width = samples.shape[1]
    if width > MAX_COLUMNS:
        raise InputError(f"the samples have {width:,} columns, past the limit of {MAX_COLUMNS}")
    if independent < (needed := max(MIN_SAMPLES, 2 * width + 2)):
        raise InputError(
            f"too few samples: {independent} independent complete row(s), "
            f"and a mixture in {width} dimension(s) needs at least {needed}"
        )
    least, low, middle, high, most = np.quantile(samples, [0, 0.25, 0.5, 0.75, 1], axis=0)
    for j, name in enumerate(names):
        if most[j] - least[j] <= 16 * EPSILON * abs(middle[j]):
            raise InputError(f"column {name!r} is constant (always {middle[j]:g}); leave it out")
        far = most[j] if most[j] - middle[j] > middle[j] - least[j] else least[j]
        if 0 < FILL_DISTANCE * (high[j] - low[j]) < abs(far - middle[j]):
            raise InputError(
                f"column {name!r} holds {far:g}, while its middle half lies in [{low[j]:g}, {high[j]:g}]. "
                "If that is a fill value, mark it as missing; if it is real, take logarithms"
            )
