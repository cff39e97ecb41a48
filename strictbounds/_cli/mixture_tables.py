"""Fitting and applying mixture regressions on CSV tables."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from .._model.arrays import Array
from .._support.csv_writing import unguarded
from .._support.errors import InputError
from ..files._csv import CsvTable, read_table
from ..files._csv_layout import loose
from ..files._numbers import parse_number
from ..files._settings import Dialect
from ..files._source import require_whole_ids
from ..mixture import MixtureRegression, StratifiedRegression
from ..mixture._distributions import Distributions
from ..mixture._samples import as_labels

FILL_VALUES = (-999_999.0, -99_999.0, -9_999.0)  # the first is OCO-2's
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}

Regression = MixtureRegression | StratifiedRegression


def fit_mixture_table(
    path: str | os.PathLike[str],
    truth: Sequence[str],
    retrieved: Sequence[str],
    *,
    dialect: Dialect,
    by: Sequence[str] = (),
    group: Sequence[str] = (),
    fill_values: Sequence[float] = FILL_VALUES,
    **options: Any,
) -> Regression:
    """Fit the columns `truth` on the columns `retrieved`. Rows with a missing value are left out and counted.

    Parameters
    ----------
    path : path
    truth, retrieved : column names
    dialect : Dialect
    by : column names
        Fit each combination of their values apart.
    group : column names
        Rows that agree in these are not independent.
    fill_values : floats
        Numbers that mean "missing".
    **options
        For `MixtureRegression.fit`.
    """
    truth, retrieved, by, group = (
        [c] if isinstance(c, str) else list(c) for c in (truth, retrieved, by, group)
    )
    if not truth or not retrieved or len(set(map(loose, truth + retrieved))) < len(truth + retrieved):
        raise InputError(f"truth and retrieved must name different columns, got {truth} and {retrieved}")
    table = named_table(path, [*truth, *retrieved, *by, *group], dialect)
    W, U = _numbers(table, truth, fill_values), _numbers(table, retrieved, fill_values)
    import pandas as pd

    pairs = pd.DataFrame(W, columns=truth).squeeze(axis=1), pd.DataFrame(U, columns=retrieved)
    options |= {"drop_missing": True, "groups": _labels(table, group, required=True) if group else None}
    if not by:
        return MixtureRegression.fit(*pairs, **options)
    return replace(
        StratifiedRegression.fit(*pairs, _labels(table, by, required=True), **options), columns=tuple(by)
    )


def apply_mixture_table(
    fit: Regression,
    path: str | os.PathLike[str],
    *,
    dialect: Dialect,
    retrieved: Sequence[str] = (),
    by: Sequence[str] = (),
    alpha: float = 0.05,
    fill_values: Sequence[float] = FILL_VALUES,
) -> tuple[list[str], Iterator[list[Any]], Distributions]:
    """The header and rows of the table with the results added, and the distributions behind them.

    `retrieved` and `by` name the table's columns, where those differ from the ones that `fit` was made with.
    """
    one = fit.first if isinstance(fit, StratifiedRegression) else fit
    predictors, by = list(retrieved or one.predictor_names), list(by or getattr(fit, "columns", ()))
    if len(predictors) != len(one.predictor_names):
        raise InputError(
            f"the fit needs one column for each of {list(one.predictor_names)}, got {predictors}"
        )
    if bool(by) != isinstance(fit, StratifiedRegression):
        raise InputError(
            "the fit has no strata: leave out --by" if by else "name the strata's column with --by"
        )
    table = named_table(path, [*predictors, *by], dialect)
    added = [f"{name}_{part}" for name in one.truth_names for part in ("mean", "std", "lower", "upper")]
    added.append("mixture_status")
    if taken := [name for name in added if name in table.header]:
        raise InputError(f"{path} has the result columns {taken} already; rename or remove them")
    u = _numbers(table, predictors, fill_values)
    given = (
        fit.condition(u, _labels(table, by)) if isinstance(fit, StratifiedRegression) else fit.condition(u)
    )
    results = np.stack([given.mean, given.std, *given.interval(alpha)], axis=-1).reshape(len(u), -1)
    rows = zip(_with_decimal_points(table), results, given.status, strict=True)
    return [*table.header, *added], ([*row, *new.tolist(), str(status)] for row, new, status in rows), given


def named_table(path: str | os.PathLike[str], columns: Sequence[str], dialect: Dialect) -> CsvTable:
    """A table with a header that holds `columns`."""
    table = read_table(Path(path), dialect, columns, mark=".")
    if not table.header:
        raise InputError(f"{path} has no header: a row of column names must come before the numbers")
    if loose(next(filter(None, table.rows[-1]))).rstrip(":") in _SUMMARIES:
        raise InputError(f"{path}, line {table.lines[-1]}: this looks like a row of totals; delete it")
    return table


def _numbers(table: CsvTable, columns: Sequence[str], fill_values: Sequence[float]) -> Array:
    values = np.column_stack([table.numbers(column) for column in columns])
    return np.where(np.isin(values, fill_values), np.nan, values)


def _with_decimal_points(table: CsvTable) -> Iterable[Sequence[Any]]:
    """The rows, with any decimal commas rewritten, so that the output has one decimal mark."""
    if (table.decimal or table.usual_decimal) == ".":
        return table.rows

    def rewritten(cell: str) -> Any:
        value = parse_number(cell, ",") if "," in cell or "." in cell else None
        return cell if value is None else value

    return ([*map(rewritten, row)] for row in table.rows)


def _label(cell: str) -> str:
    """Labels that look the same are the same."""
    return normalize("NFC", unguarded(cell)).replace("\u00a0", " ")


def _labels(table: CsvTable, columns: Sequence[str], required: bool = False) -> Any:
    cells = [[_label(cell) for cell in table.texts(column)] for column in columns]
    for column, texts in zip(columns, cells, strict=True):
        require_whole_ids(table.path, texts)
        if required and "" in texts:
            raise InputError(f"{table.path}, line {table.lines[texts.index('')]}: {column!r} is empty")
    return as_labels(np.transpose(cells), "the labels")
