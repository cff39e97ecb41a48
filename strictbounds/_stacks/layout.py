"""Which axis of each variable runs over soundings, and which way round the rest are.

Shapes decide what the user, dimension names and labels leave open. Where they cannot, the file is refused.
"""

import math
import re

import numpy as np

from .._support.errors import InputError
from .._support.limits import MAX_STATES, check_size
from ..files._settings import ROLES, SEVERAL, Settings
from ..files._source import Source, Variable, is_vector, texts
from .axes import ambiguous, declared_axes, named_dimensions, own_axis
from .field import Field

MAX_SOUNDINGS = 10_000_000
MANY_FUNCTIONALS = 100  # an h with a row for each sounding, and more rows than this and than p, is no list
_WORDS = {"n": "channel", "p": "state"}


class Layout:
    """`fields` has a `Field` for each variable, and `count` is the number of soundings."""

    def __init__(self, variables: dict[str, Variable], settings: Settings, source: Source, jpl: bool):
        K = variables["K"]
        if len(K.shape) not in (2, 3):
            raise InputError(
                f"K ({K.name}) must have shape (channels, states) or (soundings, channels, states), "
                f"not {K.shape}"
            )
        self._variables, self._has_rows = variables, source.has_rows
        self._as_documented = set(variables if jpl else settings.transpose)  # soundings first, and rows
        self._declared = {
            role: declared_axes(role, variables[role], words)
            for role, words in settings.axes.items()
            if role in variables
        }
        self._named = named_dimensions(variables, self._declared.get("K"))
        self._labels = dict(zip("np", K.labels, strict=False))
        self._stack_axis = None if len(K.shape) == 2 else self._stack_axis_of_K(source.pages_last)
        self.fields = {"K": self._field("K", self._stack_axis)}
        self._sizes = dict(zip("np", self.fields["K"].shape, strict=True))
        check_size(f"K ({K.name})", self.fields["K"].shape)
        if (p := self._sizes["p"]) > MAX_STATES:
            raise InputError(f"K has {p:,} columns, past the limit of {MAX_STATES:,} state elements")
        if "names" in variables and math.prod(variables["names"].shape) == p:
            self._labels["p"] = texts(variables["names"].read())
        self.count = self._count_with_shared_K() if self._stack_axis is None else K.shape[self._stack_axis]
        if not 0 < self.count <= MAX_SOUNDINGS:
            raise InputError(f"the stack has {self.count:,} soundings; the limit is 1 to {MAX_SOUNDINGS:,}")
        for letter, role in (("m", "A"), ("e", "A_eq")):
            if role in variables:
                copies = self.count if len(shape := variables[role].shape) == 3 else 1
                self._sizes[letter] = math.prod(shape) // max(copies * p, 1)
        for role, variable in variables.items():
            self.fields[role] = self.fields.get(role) or self._field(role, self._sounding_axis(role))
            check_size(f"{role} ({variable.name})", self.fields[role].shape)
        self._require_one_order_of_soundings()

    def _own_axis(self, role: str) -> int | None:
        """The axis over the array's channels or states, if more than its shape shows it."""
        letter = ROLES[role][-1:]
        if role in self._declared:
            return self._declared[role].get(letter)
        return own_axis(self._variables[role], self._named.get(letter), self._labels.get(letter))

    def _field(self, role: str, axis: int | None) -> Field:
        variable, own = self._variables[role], self._own_axis(role)
        rest = [i for i in range(len(variable.shape)) if i != axis]
        if len(rest) != 2:
            return Field(variable, axis)
        rows, columns = (variable.shape[i] for i in rest)
        turned = own == rest[0]
        if role in SEVERAL and role not in self._declared:
            size, word = self._sizes[ROLES[role]], _WORDS[ROLES[role]]
            turned = turned or (own is None and rows == size != columns)
            if own is None and rows == columns == size > 1 and not (self._has_rows or self._either_way(role)):
                orders = ([SEVERAL[role], word], [word, SEVERAL[role]])
                stacked = (o if axis is None else [*o[:axis], "sounding", *o[axis:]] for o in orders)
                raise ambiguous(role, variable, *map(",".join, stacked))
            if turned and axis is None and columns > 1:
                _require_like_columns(role, variable)
        return Field(variable, axis, turned)

    def _either_way(self, role: str) -> bool:
        """Whether the order of two axes of one length is known, or makes no difference."""
        variable = self._variables[role]
        if role in self._as_documented:
            return True
        return len(variable.shape) == 2 and np.array_equal(values := variable.read(), values.T)

    def _stack_axis_of_K(self, pages_last: bool) -> int:
        K, h, y = self._variables["K"], self._variables["h"], self._variables.get("y")
        if "K" in self._declared:
            return self._declared["K"].get("s", K.shape.index(min(K.shape)))
        if K.dims and "s" in self._named:
            return K.dims.index(self._named["s"])
        if not pages_last:
            return 0

        def fits(count: int, n: int, p: int) -> bool:
            lengths = (
                [sorted(size for size in shape if size != 1) for shape in (y.shape, (count, n))] if y else []
            )
            return p in h.shape and lengths[:1] == lengths[1:]

        first, last = fits(*K.shape), fits(K.shape[2], *K.shape[:2])
        if first and last:
            raise ambiguous("K", K, "sounding,channel,state", "channel,state,sounding")
        return 0 if first else 2

    def _count_with_shared_K(self) -> int:
        """Rows of y are draws of one problem, unless they have their own identifiers, noise or priors."""
        for role, axes in self._declared.items():
            if "s" in axes:
                return self._variables[role].shape[axes["s"]]
        y, n = self._variables.get("y"), self._sizes["n"]
        if y is None or len(y.shape) != 2 or n not in y.shape or "y" in self._declared:
            return 1
        axis = int(y.shape[1] != n or self._own_axis("y") == 0)
        dim = y.dims[axis] if y.dims and self._named.get("n") == y.dims[1 - axis] else None

        def varies(role: str, own: Variable) -> bool:
            if dim is not None and own.dims:
                return dim in own.dims
            if role in ("id", "h"):
                return math.prod(own.shape) > 1 if role == "id" else len(own.shape) == 3
            return not is_vector(own.shape) if len(ROLES[role]) == 1 else len(own.shape) == 3

        if not any(varies(role, own) for role, own in self._variables.items() if role not in ("y", "truth")):
            return 1
        self._named |= {} if dim is None else {"s": dim}
        return y.shape[axis]

    def _sounding_axis(self, role: str) -> int | None:
        variable, letters, count = self._variables[role], ROLES[role], self.count
        shape, size, last_first = variable.shape, self._sizes.get(letters), self._stack_axis == 2
        if role in self._declared:
            axis = self._declared[role].get("s")
            if axis is not None and shape[axis] != count:
                raise InputError(f"{role} has {shape[axis]:,} soundings, but the stack has {count:,}")
            return axis
        if "s" in self._named and variable.dims:
            return variable.dims.index(self._named["s"]) if self._named["s"] in variable.dims else None
        if role == "functional_names" or (len(letters) == 2 and len(shape) < 3):
            return None
        if count == 1:
            ends = (len(shape) - 1, 0) if last_first else (0,)
            stacked = self._stack_axis is not None and len(shape) > max(len(letters), 1)
            return next((i for i in ends if stacked and shape[i] == 1), None)
        own = self._own_axis(role)
        if len(letters) < 2 and role != "id" and is_vector(shape) and math.prod(shape) in (1, size):
            one_each = role in ("noise_var", "noise_std", "offset") and math.prod(shape) == count
            if one_each and own is None and len(np.unique(variable.read())) > 1:
                raise ambiguous(role, variable, "channel", "sounding")
            return None
        ends = (len(shape) - 1, 0) if last_first else (0, len(shape) - 1)
        fitting = [i for i in ends if shape and shape[i] == count and (i != own or len(letters) == 2)]
        if role == "h" and len(shape) <= 2:
            return self._axis_of_weights([i for i in fitting if i == 0 or shape[0] == size])
        if not fitting:
            raise InputError(
                f"{role} ({variable.name}) has shape {shape}, which fits neither one sounding of "
                f"{self._sizes['n']} channels and {self._sizes['p']} states, nor a stack of {count:,}"
            )
        return self._axis_of_square(role) if len(fitting) == len(shape) == 2 else fitting[0]

    def _axis_of_weights(self, fitting: list[int]) -> int | None:
        """A matrix h with as many rows as soundings has a row for each, or lists functionals for all."""
        h, names = self._variables["h"], self._variables.get("functional_names")
        if not fitting or (names and math.prod(names.shape) > 1):
            return None
        axis = fitting[0] if len(fitting) == 1 else None
        if (
            not names
            and "h" not in self._as_documented
            and self.count <= max(self._sizes["p"], MANY_FUNCTIONALS)
        ):
            rows = np.moveaxis(np.asarray(h.read()), fitting[0], 0)
            if (rows != rows[0]).any():
                readings = [
                    ("{},state", "state,{}")[i].format(w) for i in fitting for w in ("sounding", "functional")
                ]
                raise ambiguous("h", h, *readings)
        return self._axis_of_square("h") if axis is None else axis

    def _axis_of_square(self, role: str) -> int:
        """With as many soundings as channels or states, follow the other arrays if they agree."""
        shapes = [
            own.shape for other, own in self._variables.items() if other != "h" and ROLES[other] in _WORDS
        ]
        ends = {
            shape.index(self.count)
            for shape in shapes
            if len(shape) == 2 and shape.count(self.count) == 1 and not is_vector(shape)
        }
        ends |= {0} if self._stack_axis == 0 else set()
        if role not in self._as_documented and len(ends) == 1:
            return ends.pop()
        if self._either_way(role):
            return 0
        word = _WORDS.get(ROLES[role], "row")
        raise ambiguous(role, self._variables[role], f"sounding,{word}", f"{word},sounding")

    def _require_one_order_of_soundings(self) -> None:
        orders = {
            role: placed.variable.labels[placed.axis]
            for role, placed in self.fields.items()
            if placed.axis is not None and placed.variable.labels and placed.variable.labels[placed.axis]
        }
        if orders and "id" in self.fields:
            orders["id"] = texts(self._variables["id"].read())
        listed = {tuple(order or ()) for order in orders.values()}
        if len(listed) > len(set(map(frozenset, listed))):
            raise InputError(
                f"{' and '.join(orders)} list the soundings in different orders; sort them alike"
            )


def _require_like_columns(role: str, variable: Variable) -> None:
    """A table of (number, value) or (radiance, error) must not pass for several draws or functionals."""
    if variable.dims:
        return
    headings = (variable.labels and variable.labels[1]) or []
    first = np.asarray(variable.read(1, slice(1))).ravel()
    counts = len(first) > 2 and first[0] in (0, 1) and (np.diff(first) == 1).all()
    if counts or (role == "y" and len({re.sub(r"\d", "", heading) for heading in headings}) > 1):
        word, shown = _WORDS[ROLES[role]], f" ({', '.join(headings[:5])})" if headings else ""
        raise InputError(
            f"{variable.name} has {variable.shape[1]} columns{shown} that may not all be values of {role}. "
            f"Head a column of labels '{word}' and delete any others; or, if each is a {SEVERAL[role]}, use "
            f"--axes {role}={word},{SEVERAL[role]}"
        )
