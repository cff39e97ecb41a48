"""Which axis of each array runs over soundings, and which way round its other axes are.

The evidence is, in order: the user's ``--axes``, the file's dimension names and labels, and shapes. Where
it leaves two readings the file is refused. An array's values can cause a refusal, but never choose an axis.

Axes go by the letters of `ROLES`: n for channels and p for states, with s for soundings.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._support.errors import InputError
from .._support.limits import MAX_STATES, check_size
from ..files._settings import ROLES, SEVERAL, TEXT_ROLES, Settings
from ..files._source import Source, Variable, is_vector, texts
from .axes import ambiguous, declared_axes, named_dimensions, own_axis
from .field import Field
from .label_order import require_one_order_of_soundings
from .table_columns import require_like_vectors

MAX_SOUNDINGS = 10_000_000
MANY_FUNCTIONALS = 100  # an h with a row for each sounding, and more rows than this and than p, is no list
_WORDS = {"n": "channel", "p": "state"}
_MAY_BE_ONE_NUMBER = ("noise_var", "noise_std", "offset")


class Layout:
    """`fields` has a `Field` for each variable, and `count` is the number of soundings."""

    def __init__(self, variables: dict[str, Variable], settings: Settings, source: Source, jpl: bool):
        K = variables["K"]
        if len(K.shape) not in (2, 3):
            raise InputError(
                f"K ({K.name}) must have shape (channels, states) or (soundings, channels, states), "
                f"not {K.shape}"
            )
        self._variables = variables
        self._source = source
        # These arrays are known to be as the manual lays them out: soundings first, and then rows.
        self._as_documented = set(variables if jpl else settings.transpose)
        # By role, the position of each axis that the user named.
        self._declared = {
            role: declared_axes(role, variables[role], words)
            for role, words in settings.axes.items()
            if role in variables
        }
        # By letter, the file's name for the axis, and the labels along it.
        self._dimensions = named_dimensions(variables, self._declared.get("K"))
        self._labels = dict(zip("np", K.labels, strict=False))

        # K fixes the numbers of channels, states and soundings. Each other array is then fitted to them.
        self._stack_axis = self._sounding_axis_of_K()
        self.fields = {"K": self._field("K", self._stack_axis)}
        self._sizes = self._channels_and_states()
        self._label_states_by_name()
        self.count = self._count_soundings()
        self._sizes |= self._constraint_rows()
        for role, variable in variables.items():
            if role != "K":
                self.fields[role] = self._field(role, self._sounding_axis(role))
                check_size(f"{role} ({variable.name})", self.fields[role].shape)
                self._require_like_vectors(role)
        require_one_order_of_soundings(self.fields)

    # The sizes

    def _sounding_axis_of_K(self) -> int | None:
        K = self._variables["K"]
        if len(K.shape) == 2:
            return None
        if "K" in self._declared:
            return self._declared["K"].get("s", K.shape.index(min(K.shape)))  # an axis of 1 needs no name
        if K.dims and "s" in self._dimensions:
            return K.dims.index(self._dimensions["s"])
        if K.struct_array or not self._source.pages_last:
            return 0
        fits_first = self._h_and_y_fit(count=K.shape[0], n=K.shape[1], p=K.shape[2])
        fits_last = self._h_and_y_fit(count=K.shape[2], n=K.shape[0], p=K.shape[1])
        if fits_first and fits_last:
            raise ambiguous("K", K, "sounding,channel,state", "channel,state,sounding")
        return 0 if fits_first else 2

    def _h_and_y_fit(self, count: int, n: int, p: int) -> bool:
        y = self._variables.get("y")
        y_fits = y is None or _long_axes(y.shape) == _long_axes((count, n))
        return y_fits and p in self._variables["h"].shape

    def _channels_and_states(self) -> dict[str, int]:
        n, p = self.fields["K"].shape
        check_size(f"K ({self._variables['K'].name})", (n, p))
        if p > MAX_STATES:
            raise InputError(f"K has {p:,} columns, past the limit of {MAX_STATES:,} state elements")
        return {"n": n, "p": p}

    def _label_states_by_name(self) -> None:
        names = self._variables.get("names")
        if names and math.prod(names.shape) == self._sizes["p"]:
            self._labels["p"] = texts(names.read())

    def _count_soundings(self) -> int:
        if self._stack_axis is None:
            count = self._count_with_shared_K()
        else:
            count = self._variables["K"].shape[self._stack_axis]
        if not 0 < count <= MAX_SOUNDINGS:
            raise InputError(f"the stack has {count:,} soundings; the limit is 1 to {MAX_SOUNDINGS:,}")
        return count

    def _count_with_shared_K(self) -> int:
        """Rows of y are draws of one problem, unless they have their own identifiers, noise or priors."""
        for role, axes in self._declared.items():
            if "s" in axes:
                return self._variables[role].shape[axes["s"]]
        y = self._variables.get("y")
        n = self._sizes["n"]
        if y is None or len(y.shape) != 2 or n not in y.shape or "y" in self._declared:
            return 1
        channels_first = y.shape[1] != n or self._own_axis("y") == 0
        row_axis, channel_axis = (1, 0) if channels_first else (0, 1)
        row_dimension = None
        if y.dims and y.dims[channel_axis] == self._dimensions.get("n"):
            row_dimension = y.dims[row_axis]
        others = [role for role in self._variables if role not in ("y", "truth")]
        if not any(self._varies_by_row(role, row_dimension) for role in others):
            return 1
        if row_dimension is not None:
            self._dimensions["s"] = row_dimension
        return y.shape[row_axis]

    def _varies_by_row(self, role: str, row_dimension: str | None) -> bool:
        """Whether an array has more axes than one problem would give it."""
        variable = self._variables[role]
        if row_dimension is not None and variable.dims:
            return row_dimension in variable.dims
        if role == "id":
            return math.prod(variable.shape) > 1
        if len(ROLES[role]) == 1 and role != "h":  # a matrix h may list several functionals
            return not is_vector(variable.shape)
        return len(variable.shape) == 3

    def _constraint_rows(self) -> dict[str, int]:
        """How many rows one sounding's A and A_eq have."""
        rows = {}
        for letter, role in (("m", "A"), ("e", "A_eq")):
            if role in self._variables:
                shape = self._variables[role].shape
                copies = self.count if len(shape) == 3 else 1
                rows[letter] = math.prod(shape) // max(copies * self._sizes["p"], 1)
        return rows

    # The axis over soundings, which is None for an array that they share

    def _sounding_axis(self, role: str) -> int | None:
        variable = self._variables[role]
        if role in self._declared:
            return self._declared_sounding_axis(role)
        if variable.struct_array and variable.struct_array == self._variables["K"].struct_array:
            return 0
        if "s" in self._dimensions and variable.dims:
            dimension = self._dimensions["s"]
            return variable.dims.index(dimension) if dimension in variable.dims else None
        return self._sounding_axis_by_shape(role)

    def _declared_sounding_axis(self, role: str) -> int | None:
        axis = self._declared[role].get("s")
        if axis is not None and (count := self._variables[role].shape[axis]) != self.count:
            raise InputError(f"{role} has {count:,} soundings, but the stack has {self.count:,}")
        return axis

    def _sounding_axis_by_shape(self, role: str) -> int | None:
        variable = self._variables[role]
        is_one_matrix = len(ROLES[role]) == 2 and len(variable.shape) < 3
        if is_one_matrix or role == "functional_names":
            return None
        if self.count == 1:
            return self._axis_in_stack_of_one(role)
        if self._is_shared_vector(role):
            return None
        candidates = self._outer_axes_as_long_as_stack(role)
        if role == "h" and len(variable.shape) <= 2:
            return self._sounding_axis_of_h(candidates)
        if not candidates:
            raise InputError(
                f"{role} ({variable.name}) has shape {variable.shape}, which fits neither one sounding of "
                f"{self._sizes['n']} channels and {self._sizes['p']} states, nor a stack of {self.count:,}"
            )
        is_square = len(candidates) == len(variable.shape) == 2
        return self._sounding_axis_of_square(role) if is_square else candidates[0]

    def _axis_in_stack_of_one(self, role: str) -> int | None:
        shape = self._variables[role].shape
        has_spare_axis = len(shape) > max(len(ROLES[role]), 1)
        if self._stack_axis is None or not has_spare_axis:
            return None
        if self._stack_axis == 2 and shape[-1] == 1:
            return len(shape) - 1
        return 0 if shape[0] == 1 else None

    def _is_shared_vector(self, role: str) -> bool:
        """Whether the array is one number, or just as long as one sounding needs."""
        variable = self._variables[role]
        letters = ROLES[role]
        size = math.prod(variable.shape)
        if len(letters) == 2 or role == "id" or not is_vector(variable.shape):
            return False
        if size not in (1, self._sizes.get(letters)):
            return False
        may_be_one_each = role in _MAY_BE_ONE_NUMBER and size == self.count and self._own_axis(role) is None
        if may_be_one_each and len(np.unique(variable.read())) > 1:  # else both readings are the same
            raise ambiguous(role, variable, "channel", "sounding")
        return True

    def _outer_axes_as_long_as_stack(self, role: str) -> list[int]:
        """Of the first and last axes. The one where K has its soundings is listed first."""
        shape = self._variables[role].shape
        if not shape:
            return []
        outer = (len(shape) - 1, 0) if self._stack_axis == 2 else (0, len(shape) - 1)
        taken = None if len(ROLES[role]) == 2 else self._own_axis(role)
        return [axis for axis in outer if shape[axis] == self.count and axis != taken]

    def _sounding_axis_of_h(self, candidates: list[int]) -> int | None:
        """A matrix h with as many rows as soundings has a row for each, or lists functionals for all."""
        h = self._variables["h"]
        p = self._sizes["p"]
        names = self._variables.get("functional_names")
        candidates = [axis for axis in candidates if axis == 0 or h.shape[0] == p]
        if not candidates or (names and math.prod(names.shape) > 1):
            return None
        one_functional = names or "h" in self._as_documented or self.count > max(p, MANY_FUNCTIONALS)
        if not one_functional:
            patterns = ["state,{}" if axis else "{},state" for axis in candidates]
            readings = [pattern.format(rows) for pattern in patterns for rows in ("sounding", "functional")]
            raise ambiguous("h", h, *readings)
        return candidates[0] if len(candidates) == 1 else self._sounding_axis_of_square("h")

    def _sounding_axis_of_square(self, role: str) -> int:
        """With as many soundings as channels or states, follow the other arrays if they agree."""
        if role in self._as_documented:
            return 0
        shown = {0} if self._stack_axis == 0 else set()
        for other, variable in self._variables.items():
            shape = variable.shape
            holds_vectors = other != "h" and ROLES[other] in _WORDS and not is_vector(shape)
            if holds_vectors and len(shape) == 2 and shape.count(self.count) == 1:
                shown.add(shape.index(self.count))
        if len(shown) == 1:
            return shown.pop()
        word = _WORDS.get(ROLES[role], "row")
        _require_same_both_ways(role, self._variables[role], [f"sounding,{word}", f"{word},sounding"])
        return 0

    # The order of the remaining axes

    def _field(self, role: str, sounding_axis: int | None) -> Field:
        variable = self._variables[role]
        rest = [axis for axis in range(len(variable.shape)) if axis != sounding_axis]
        if len(rest) != 2:
            return Field(variable, sounding_axis)
        own = self._own_axis(role)
        transposed = own == rest[0]
        if role in SEVERAL and role not in self._declared:
            rows, columns = (variable.shape[axis] for axis in rest)
            if own is None:
                transposed = self._vectors_are_columns(role, rows, columns, sounding_axis)
        return Field(variable, sounding_axis, transposed)

    def _require_like_vectors(self, role: str) -> None:
        field = self.fields[role]
        shape = field.variable.shape
        if ROLES[role] not in _WORDS or role in (*TEXT_ROLES, *self._declared, *self._as_documented):
            return
        stacked = field.axis is not None
        if len(shape) == 2 and (length := self._sizes[ROLES[role]]) in shape:
            in_columns = field.axis == 1 if stacked else field.transposed or shape[1] != length
            require_like_vectors(role, field.variable, int(not in_columns), self._source.is_text, stacked)

    def _own_axis(self, role: str) -> int | None:
        """The axis over the array's channels or states, if more than its shape shows it."""
        letter = ROLES[role][-1:]
        if role in self._declared:
            return self._declared[role].get(letter)
        return own_axis(self._variables[role], self._dimensions.get(letter), self._labels.get(letter))

    def _vectors_are_columns(self, role: str, rows: int, columns: int, sounding_axis: int | None) -> bool:
        """For several y, h or true states, whose shape is the only evidence."""
        length = self._sizes[ROLES[role]]
        known_to_be_rows = self._source.has_rows or role in self._as_documented
        if rows == columns == length > 1 and not known_to_be_rows:
            as_rows = [SEVERAL[role], _WORDS[ROLES[role]]]
            orders = [as_rows, as_rows[::-1]]
            if sounding_axis is not None:
                for order in orders:
                    order.insert(sounding_axis, "sounding")
            _require_same_both_ways(role, self._variables[role], [",".join(order) for order in orders])
        return rows == length != columns


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return sorted(size for size in shape if size != 1)


def _require_same_both_ways(role: str, variable: Variable, readings: Sequence[str]) -> None:
    """Refuse a square array of unknown order, unless both `readings` give the same numbers."""
    if len(variable.shape) == 2:
        values = variable.read()
        if np.array_equal(values, values.T):
            return
    raise ambiguous(role, variable, *readings)
