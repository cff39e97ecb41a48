"""A table of (time, value) or (value, error) must not pass for several draws, functionals or soundings."""

import re

import numpy as np

from .._model.arrays import Array
from .._support.errors import InputError
from ..files._settings import ROLES, SEVERAL
from ..files._source import Variable

MAX_UNHEADED_COLUMNS = 3  # an axis, the values and their errors


def require_like_vectors(role: str, variable: Variable, own_axis: int, is_text: bool, stacked: bool) -> None:
    """Refuse a matrix whose vectors, which run along `own_axis`, may hold different quantities."""
    in_columns = own_axis == 0
    if variable.dims or 1 in variable.shape or not (is_text or (in_columns and not stacked)):
        return
    headings = (variable.labels and variable.labels[1 - own_axis]) or []
    if headings and role != "h":
        are_identifiers = stacked and not in_columns
        mixed = not are_identifiers and len({re.sub(r"\d", "", heading) for heading in headings}) > 1
    elif is_text:
        vectors = np.moveaxis(np.asarray(variable.read()), own_axis, 1)
        mixed = _may_be_mixed(role, vectors, in_columns)
    else:
        first = np.asarray(variable.read(1, slice(1))).ravel()
        mixed = len(first) > 2 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())
    if mixed:
        raise _mixed_table(role, variable, own_axis, headings, is_text, stacked)


def _may_be_mixed(role: str, vectors: Array, in_columns: bool) -> bool:
    """For a text file, where no heading shows that the vectors are alike."""
    narrow = in_columns and len(vectors) <= MAX_UNHEADED_COLUMNS
    if narrow and role != "h":
        return True
    if vectors.shape[1] < 3 or (role == "h" and not in_columns):
        return False
    with np.errstate(invalid="ignore"):  # bounds may be infinite
        steps = np.diff(vectors) * np.sign(vectors[0, 1] - vectors[0, 0])
    first_is_steady = (steps[0] > 0).all()  # it rises or falls throughout, as an axis does
    no_other_is = (steps[1:] <= 0).any(axis=1).all()
    return bool(first_is_steady and (narrow or no_other_is))


def _mixed_table(
    role: str, variable: Variable, own_axis: int, headings: list[str], is_text: bool, stacked: bool
) -> InputError:
    entry = {"n": "channel", "p": "state"}[ROLES[role]]
    vector = "sounding" if stacked else SEVERAL.get(role, "sounding")
    line = "row" if own_axis else "column"
    axes = f"{vector},{entry}" if own_axis else f"{entry},{vector}"
    shown = f" ({', '.join(headings[:5])})" if headings else ""
    remedy = "Delete the others"
    if is_text and line == "column":
        remedy = f"Choose one with --column {role}=HEADING, or by its position from 0"
    return InputError(
        f"{variable.name} has {variable.shape[1 - own_axis]} {line}s{shown} that may not all be values of "
        f"{role}. {remedy}; or, if each is a {vector}, use --axes {role}={axes}"
        + (". If its marks belong inside numbers, state --separator" if is_text and not headings else "")
    )
