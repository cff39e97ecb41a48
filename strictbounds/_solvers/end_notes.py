"""What a result says of an end that is infinite, or wider than its method's own."""

import numpy as np

from .._engines.ends import Caveats
from .._model.arrays import Array
from .._model.linear_model import LinearModel

NAMED = 5
REMEDY = (
    "Centre and scale any axis that the columns of K are built from, drop columns that nearly repeat others, "
    "or give finite bounds to the elements that the data barely see."
)


def end_notes(model: LinearModel, scale: Array, caveats: Caveats) -> tuple[str, ...]:
    """`scale` is each element's noise units."""
    notes = [_unbounded(model, scale, cost, ray) for cost, ray in sorted(caveats.rays.items())]
    if caveats.uncertified:
        notes.append(
            f"The data cannot be shown to limit {_ends(model, caveats.uncertified)}: the state can go on "
            f"for ever in a direction whose effect is of rounding size, and not provably zero. {REMEDY}"
        )
    if caveats.widened:
        notes.append(
            f"Rounding has widened {_ends(model, caveats.widened)}, since the problem is at the edge of "
            f"double precision. That costs no coverage. {REMEDY}"
        )
    return tuple(notes)


def _unbounded(model: LinearModel, scale: Array, cost: int, ray: Array) -> str:
    """Name the elements behind an unbounded end: those the functional weighs first."""
    side, functional = divmod(cost, len(model.H))
    share = np.abs(ray * scale)
    moving = np.flatnonzero(share > 1e-6 * share.max())
    ranked = moving[np.argsort(-np.abs(ray * model.H[functional])[moving], kind="stable")].tolist()
    return (
        f"{model.functional_names[functional]} is unbounded {('below', 'above')[side]}: "
        f"{_listed([model.states.label(j) for j in ranked])} can move without changing the data or meeting a "
        "constraint."
    )


def _ends(model: LinearModel, costs: set[int]) -> str:
    sides = [divmod(cost, len(model.H)) for cost in sorted(costs)]
    names = model.functional_names
    return _listed([f"the {('lower', 'upper')[side]} end of {names[i]}" for side, i in sides])


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more
