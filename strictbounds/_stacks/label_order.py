"""Where labels cannot align the arrays, they must at least not disagree about the order."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._model.arrays import labels_of
from .._support.errors import InputError
from ..files._settings import ROLES, TEXT_ROLES
from ..files._source import texts
from .field import Field
from .trimming import channel_labels, state_labels


def require_one_order_of_soundings(fields: Mapping[str, Field]) -> None:
    """Soundings are matched by position, so every table must list them alike."""
    orders: dict[str, Sequence[str]] = {}
    for role, field in fields.items():
        labels = field.variable.labels
        if field.axis is not None and labels and (order := labels[field.axis]):
            orders[role] = order
    if orders and "id" in fields:
        orders["id"] = texts(fields["id"].variable.read())
    if _same_labels_in_other_orders(orders.values()):
        raise InputError(f"{' and '.join(orders)} list the soundings in different orders; sort them alike")


def require_one_order_of_entries(arrays: Mapping[str, Any]) -> None:
    """Channels and states are matched by position where K, or one of the other arrays, has no labels."""
    for letter, known in (("n", channel_labels(arrays)), ("p", state_labels(arrays))):
        labels = _labels_by_role(arrays, letter)
        orders = {role: order for role, order in labels.items() if order}
        if known is None and _same_labels_in_other_orders(orders.values()):
            raise InputError(f"{' and '.join(orders)} have their labels in different orders; label K as well")
        some_are_unlabelled = len(orders) < len(labels)
        for role, order in orders.items():
            if some_are_unlabelled and _is_shuffled_count(order):
                raise InputError(f"{role} is numbered out of order ({', '.join(order[:4])}, ...); sort it")


def _labels_by_role(arrays: Mapping[str, Any], letter: str) -> dict[str, list[str]]:
    """The labels, if any, of each array that runs over channels (`letter` n) or states (p)."""
    labels = {}
    for role, value in arrays.items():
        letters = ROLES.get(role, "")
        if letter in letters and role not in TEXT_ROLES and np.size(value) > 1:
            axis = letters.index(letter) - len(letters)
            labels[role] = list(map(str, labels_of(value, axis) or ()))
    return labels


def _same_labels_in_other_orders(orders: Collection[Sequence[str]]) -> bool:
    return len(set(map(tuple, orders))) > len(set(map(frozenset, orders)))


def _is_shuffled_count(labels: list[str]) -> bool:
    """Labels that count in order are dropped on reading, so these cannot be aligned with them."""
    counts = [[str(start + i) for i in range(len(labels))] for start in (0, 1)]
    return any(labels != count and set(labels) == set(count) for count in counts)
