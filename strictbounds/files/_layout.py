"""Which axis of each variable runs over soundings, and reading one sounding's part of it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.errors import InputError
from .._model.limits import MAX_STATES, check_size
from ._settings import NOISE_ROLES, ROLES
from ._source import Variable

BLOCK_ENTRIES = 1 << 18  # read at a time, so that a block stays in the processor's cache
MAX_BLOCK_ENTRIES = 30_000_000  # when a file stores many soundings together
_MADE_UP = re.compile(r"(phony_)?dim_?\d+")
_SOUNDING = re.compile("sounding|retrieval|exposure|time", re.IGNORECASE)


@dataclass(eq=False)
class Field:
    """A variable that soundings share (`axis` is None), or that has an entry for each."""

    variable: Variable
    axis: int | None
    transposed: bool = False  # whether the file's dimension names put the last two axes the other way round
    _rows: range = range(0)
    _block: Any = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one sounding's part."""
        shape = tuple(size for i, size in enumerate(self.variable.shape) if i != self.axis)
        return shape[::-1] if self.transposed else shape

    @property
    def block_size(self) -> int:
        """How many soundings to read at once: whole stored chunks, where memory allows."""
        entries = max(math.prod(self.shape), 1)
        chunk = self.variable.chunks[self.axis] if self.variable.chunks and self.axis is not None else 1
        pieces = math.ceil(chunk * entries / MAX_BLOCK_ENTRIES)
        return max(math.ceil(chunk / pieces), min(BLOCK_ENTRIES // entries, 256) // chunk * chunk, 1)

    def at(self, index: int) -> Any:
        """The part for one sounding."""
        if self.axis is None:
            if self._block is None:
                whole = self.variable.read()
                self._block = whole.T if self.transposed else whole
            return self._block
        if index not in self._rows:
            start = index - index % self.block_size
            try:
                self._read(self.axis, start, start + self.block_size)
            except InputError:  # damage to a neighbour must not cost this sounding
                self._read(self.axis, index, index + 1)
        part = self._block[index - self._rows.start]
        return part.T if self.transposed else part

    def _read(self, axis: int, start: int, stop: int) -> None:
        self._rows, self._block = range(0), None
        self._block = np.moveaxis(np.asanyarray(self.variable.read(axis, slice(start, stop))), axis, 0)
        self._rows = range(start, stop)


def arrange(variables: dict[str, Variable], pages_last: bool) -> tuple[dict[str, Field], int]:
    """A field for each variable, and the number of soundings."""
    K = variables["K"]
    if len(K.shape) not in (2, 3):
        raise InputError(
            f"K ({K.name}) must have shape (channels, states) or (soundings, channels, states), not {K.shape}"
        )
    named = _named_axes(variables)
    axis = None if len(K.shape) == 2 else _stack_axis(variables, named, pages_last)
    fields = {"K": _field("K", K, axis, named)}
    sizes = dict(zip("np", fields["K"].shape, strict=True))
    count = _count_with_shared_jacobian(variables, sizes["n"]) if axis is None else K.shape[axis]
    for letter, role in (("m", "A"), ("e", "A_eq")):
        if role in variables:
            sizes[letter] = _rows(variables[role], count) // max(sizes["p"], 1)
    functionals = variables.get("functional_names")
    for role, variable in variables.items():
        if role == "K":
            continue
        if "s" in named and variable.dims:
            own = variable.dims.index(named["s"]) if named["s"] in variable.dims else None
        elif role == "functional_names" or (role == "h" and _lists_functionals(variable, functionals)):
            own = None
        else:
            own = _axis_by_shape(role, variable, count, sizes, last_first=axis == 2, stacked=axis is not None)
        fields[role] = _field(role, variable, own, named)
    for role, placed in fields.items():
        check_size(f"{role} ({placed.variable.name})", placed.shape)
    if sizes["p"] > MAX_STATES:
        raise InputError(f"K has {sizes['p']:,} columns, past the limit of {MAX_STATES:,} state elements")
    return fields, count


def is_vector(shape: tuple[int, ...]) -> bool:
    """Whether at most one axis is longer than 1."""
    return sum(size != 1 for size in shape) <= 1


def _rows(matrix: Variable, count: int) -> int:
    return math.prod(matrix.shape) // (max(count, 1) if len(matrix.shape) == 3 else 1)


def _lists_functionals(h: Variable, names: Variable | None) -> bool:
    return names is not None and len(h.shape) == 2 and math.prod(names.shape) > 1


def _field(role: str, variable: Variable, axis: int | None, named: dict[str, str]) -> Field:
    dims = [dim for i, dim in enumerate(variable.dims or ()) if i != axis]
    last = named.get(ROLES[role][-1:])
    return Field(variable, axis, len(dims) == 2 and dims[0] == last != dims[1])


def _named_axes(variables: dict[str, Variable]) -> dict[str, str]:
    """The dimensions of states (p), channels (n) and soundings (s), where the file's names show them."""
    witness = next(variables[role] for role in ("y", *NOISE_ROLES) if role in variables)
    dims, of_data, of_h = (variable.dims or () for variable in (variables["K"], witness, variables["h"]))
    states = [dim for dim in dims if dim in of_h and dim not in of_data]
    if len(states) != 1 or len(set(dims)) < len(dims) or any(_MADE_UP.fullmatch(str(dim)) for dim in dims):
        return {}
    others = [dim for dim in dims if dim != states[0]]
    if len(others) == 1:
        return {"p": states[0], "n": others[0]} if others[0] in of_data else {}
    unchannelled = {
        dim for role, own in variables.items() if "n" not in ROLES[role] for dim in own.dims or ()
    }
    others.sort(key=lambda dim: (dim not in unchannelled, not _SOUNDING.search(str(dim))))
    return {"p": states[0], "s": others[0], "n": others[1]}


def _stack_axis(variables: dict[str, Variable], named: dict[str, str], pages_last: bool) -> int:
    K = variables["K"]
    if K.dims and "s" in named:
        return K.dims.index(named["s"])
    if not pages_last:
        return 0

    def fits(count: int, n: int, p: int) -> bool:
        y = [size for size in variables["y"].shape if size != 1] if "y" in variables else None
        return p in variables["h"].shape and (
            y is None or sorted(y) == sorted(s for s in (count, n) if s != 1)
        )

    first, last = fits(*K.shape), fits(K.shape[2], *K.shape[:2])
    if first and last and len(set(K.shape)) > 1:
        raise InputError(f"K of shape {K.shape} may have its soundings first or last; save h as one vector")
    return 0 if first and not last else 2


def _count_with_shared_jacobian(variables: dict[str, Variable], n: int) -> int:
    """Rows of y are draws of one problem, unless they have their own identifiers, noise or priors."""
    if "y" not in variables or len(shape := variables["y"].shape) != 2 or n not in shape:
        return 1
    varying = [
        not is_vector(own.shape) if len(ROLES[role]) == 1 else len(own.shape) == 3
        for role, own in variables.items()
        if role not in ("y", "h", "truth")
    ]
    if any(varying) or ("id" in variables and math.prod(variables["id"].shape) > 1):
        return shape[0] if shape[1] == n else shape[1]
    return 1


def _axis_by_shape(
    role: str, variable: Variable, count: int, sizes: dict[str, int], last_first: bool, stacked: bool
) -> int | None:
    shape, letters = variable.shape, ROLES[role]
    entries = math.prod(shape)
    if len(letters) == 2 and len(shape) < 3:
        return None
    if count == 1:
        ends = (len(shape) - 1, 0) if last_first else (0,)
        return next(
            (i for i in ends if stacked and len(shape) > max(len(letters), 1) and shape[i] == 1), None
        )
    if len(letters) < 2 and role != "id" and is_vector(shape) and entries in (1, sizes.get(letters)):
        return None
    for axis in (len(shape) - 1, 0) if last_first else (0, len(shape) - 1):
        is_weights = role == "h" and len(shape) == 2 and axis == 1 and shape[0] != sizes["p"]
        if shape and shape[axis] == count and not is_weights:
            return axis
    if role == "h" and len(shape) <= 2:
        return None
    raise InputError(
        f"{role} ({variable.name}) has shape {shape}, which fits neither one sounding of "
        f"{sizes['n']} channels and {sizes['p']} states, nor a stack of {count:,}"
    )
