"""Opening a file as a sequence of problems."""

import operator
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._model.problem import Problem
from .._model.states import States
from .._support.errors import InputError
from ..files import _jpl
from ..files._csv_layout import loose
from ..files._formats import is_path, open_source
from ..files._naming import find_variables, locate, missing_variable
from ..files._settings import ROLES, Settings, selects
from ..files._source import Variable, in_memory, is_vector, readable, texts
from .axes import CHANNEL, SOUNDING
from .building import Builder
from .field import Field
from .label_order import require_one_order_of_soundings
from .layout import Layout
from .trimming import channels_to_drop


class Soundings:
    """The problems in a file, each read when it is asked for. Get one from `open_soundings`.

    It has a length, and can be indexed by position and iterated. A bad sounding raises `InputError`.
    """

    def __init__(self, source: Any, settings: Settings) -> None:
        self.source, self.settings = source, settings
        self.label = str(source) if is_path(source) else "the data"
        self._file = open_source(source, settings)
        self._columns: dict[str, tuple[Any, Field]] = {}  # by role, what was asked for and what was found
        self.random_access = self._file.random_access
        try:
            with readable(self.label):
                self._names = list(self._file.names())
                variables, jpl = self._variables()
                record = self._solver_record(variables) if jpl else {}
            layout = Layout(variables, settings, self._file, jpl)
            self._count = layout.count
            self._fields = layout.fields | _with_soundings_first(record, layout.count)
            dropped = channels_to_drop(settings.drop_channels, self._fields["K"])
        except BaseException:
            self.close()
            raise
        names_vary = self._count > 1 and "names" in variables and self._fields["names"].axis is not None
        units = "" if jpl else variables["h"].units
        labelled = any(any(variable.labels) for variable in variables.values())
        own_jacobians = self._fields["K"].axis is not None
        self.build = Builder(settings, jpl, own_jacobians, names_vary, labelled, units, dropped)
        # If so, each model meets only one y.
        self._models_vary = any(
            self._fields[role].axis is not None for role in self._fields.keys() - self.build.not_model
        )

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Problem:
        return self.build(self.read(range(self._count)[operator.index(index)]))

    def __iter__(self) -> Iterator[Problem]:
        return (self[index] for index in range(self._count))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Soundings({self.label!r}, {self._count:,} sounding(s))"

    @property
    def linked_files(self) -> list[Path]:
        """The other files that its arrays are read from."""
        return sorted(self._file.linked_files)

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def id(self, index: int) -> str:
        """The identifier of a sounding; its position, if the file has no identifiers."""
        if "id" not in self._fields:
            return str(index) if self._count > 1 else ""
        return "".join(texts(self._fields["id"].at(index)))

    def find(self, sounding: str | int) -> int:
        """The position of the sounding with this identifier or, failing that, at this position."""
        wanted = str(sounding).strip()
        found = [i for i in range(self._count) if self.id(i) == wanted] if "id" in self._fields else []
        if len(found) > 1:
            raise InputError(f"{self.label} has sounding {wanted} at positions {found}; give one of those")
        if found or (wanted.isdecimal() and int(wanted) < self._count):
            return found[0] if found else int(wanted)
        first = ", ".join(self.id(i) or "0" for i in range(min(self._count, 3)))
        raise InputError(f"{self.label} has no sounding {wanted}; its {self._count:,} begin with {first}")

    def read(self, index: int) -> dict[str, Any]:
        """One sounding's arrays as stored, for `build`."""
        return {role: placed.at(index) for role, placed in self._fields.items()}

    def column(self, role: str, given: Any) -> Field:
        """The "group" or "weights" of each sounding, from the name of a variable or from an array."""
        if role not in self._columns or self._columns[role][0] is not given:
            if isinstance(given, str):
                variable = self._file.variable_for(role, locate(self.label, given, self._names))
            else:
                variable = in_memory(role, given)
            column = _one_for_each(role, variable, self._count)
            require_one_order_of_soundings(self._fields | {role: column})
            self._columns[role] = given, column
        return self._columns[role][1]

    def has(self, role: str) -> bool:
        """Whether the file has this array."""
        return role in self._fields

    def require(self, *roles: str) -> None:
        """Raise unless the file has these arrays."""
        for role in roles:
            if role not in self._fields:
                raise missing_variable(self.label, role, self._names, role)

    def check_bound_names(self) -> None:
        """Where state names differ between soundings, a bound must apply to at least one of them."""
        unmatched = [key for _, key, _ in self.settings.bounds] if self.build.names_vary else []
        for index in range(self._count):
            if not unmatched:
                return
            names = tuple(texts(self._fields["names"].at(index)))
            unmatched = [key for key in unmatched if not selects(key, States(len(names), names))]
        if unmatched:
            raise InputError(
                f"no sounding has a state {unmatched[0]!r}; the last has {list(filter(None, names))}"
            )

    @property
    def notes(self) -> list[str]:
        """A remark on the variables that were not read, since one of them may be a misspelt name of ours."""
        columns = [column for _, column in self._columns.values()]
        used = [placed.variable for placed in (*self._fields.values(), *columns)]
        known = {part for own in used for part in (own.name, own.name.partition("/")[0], *(own.dims or ()))}
        unused = [name for name in self._names if name not in known and name not in ROLES]
        more = f" and {len(unused) - 8:,} more" if len(unused) > 8 else ""
        return (
            [f"Not read from the input: {', '.join(unused[:8])}{more}."]
            if unused and not self.build.jpl
            else []
        )

    @property
    def stored_together(self) -> int:
        """How many soundings to read in one go, because the file stores their Jacobians together."""
        K = self._fields["K"]
        return (
            K.block_size if K.axis is not None and K.variable.chunks and K.variable.chunks[K.axis] > 1 else 1
        )

    def _to_solve(self, index: int) -> tuple[Problem, bool]:
        """A sounding, and whether its model will meet no other y."""
        return self[index], self._models_vary

    def _variables(self) -> tuple[dict[str, Variable], bool]:
        """The file's variables by role ("K", "y" and so on), still unread; and whether the file is JPL's."""
        found, jpl = find_variables(self.label, self._names, self.settings.variables, self._file.ignores_case)
        if absent := self.settings.columns.keys() - found.keys():
            raise missing_variable(self.label, min(absent), self._names, min(absent))
        variables: dict[str, Variable] = {}
        for role, name in found.items():
            variable = self._file.variable_for(role, name)
            if role in ("K", "h", "y") or 0 not in variable.shape:  # MATLAB's [] means "none"
                variables[role] = variable.reversed() if role in self.settings.transpose else variable
        if "names" not in {*found, *self.settings.variables}:
            variables |= self._state_coordinate(variables["K"], variables["h"])
        if "id" not in {*found, *self.settings.variables} and "y" in variables:
            variables |= self._ids_of_rows(variables["y"], variables["K"])
        return variables, jpl

    def _solver_record(self, variables: dict[str, Variable]) -> dict[str, Variable]:
        """What JPL's file says about how its retrieval ended."""
        found = {role: variable.name for role, variable in variables.items()}
        places = _jpl.record_places(found, self._names, own_x0="x0" in self.settings.variables)
        return {role: self._file.variable(name) for role, name in places.items()}

    def _ids_of_rows(self, y: Variable, K: Variable) -> dict[str, Variable]:
        """A coordinate over soundings, or a table's column of identifiers, names the rows of y."""
        for dim in y.dims or ():
            if dim in self._names and SOUNDING.search(dim) and not CHANNEL.search(dim):
                return {"id": self._file.variable(dim)}
        if len(y.labels) == 2 and y.labels[0]:
            heading = loose(str(y.read().index.name))
            if SOUNDING.search(heading) or (heading == "id" and y.shape[0] not in K.shape[-2:-1]):
                return {"id": in_memory(y.name, y.labels[0])}
        return {}

    def _state_coordinate(self, K: Variable, h: Variable) -> dict[str, Variable]:
        """A coordinate of text on the dimension that K and h share gives the states their names."""
        for dim in set(K.dims or ()).intersection(h.dims or (), self._names):
            coordinate = self._file.variable(dim)
            if coordinate.shape == h.shape[-1:] and np.asarray(coordinate.read()).dtype.kind in "OSU":
                return {"names": coordinate}
        return {}


def _with_soundings_first(variables: dict[str, Variable], count: int) -> dict[str, Field]:
    for variable in variables.values():
        if variable.shape[:1] != (count,):
            raise InputError(f"{variable.name} has shape {variable.shape}, but there are {count:,} soundings")
    return {role: Field(variable, axis=0) for role, variable in variables.items()}


def _one_for_each(role: str, variable: Variable, count: int) -> Field:
    shape = variable.shape
    if count not in (shape or (1,)) or not is_vector(shape):
        name = role if variable.name == role else f"{role} ({variable.name})"
        raise InputError(f"{name} has shape {shape}, but needs one value for each of {count:,} soundings")
    return Field(variable, axis=shape.index(count) if shape else None)


def open_soundings(source: Any, **options: Any) -> Soundings:
    """Open a stack of soundings, to be used in a ``with`` block. The options are those of `load`."""
    soundings = Soundings(source, Settings.of(**options))
    try:
        soundings.check_bound_names()
        if soundings.settings.assumed.ellipsoid:
            soundings.require("prior_mean", "prior_cov")
    except InputError:
        soundings.close()
        raise
    return soundings


def load(
    source: Any,
    *,
    sounding: str | int | None = None,
    variables: Mapping[str, str] | None = None,
    transpose: str | Sequence[str] = (),
    axes: Mapping[str, str | Sequence[str]] | None = None,
    drop_channels: Any = None,
    lower: Any = None,
    upper: Any = None,
    separator: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    prior_ellipsoid: bool | float | str | None = None,
    smooth: Any = None,
    total_variation: Any = None,
    config: str | os.PathLike[str] | None = None,
) -> Problem:
    """Read one problem.

    Parameters
    ----------
    source : path, mapping or xarray.Dataset
        An .npz, MATLAB, HDF5 or netCDF file, JPL's retrieval output, or a folder of CSV files. It holds
        ``K``, ``h``, one of ``noise_var``, ``noise_std`` and ``noise_cov``, and usually ``y``.
    sounding : str or int, optional
        Which sounding of a stack: its identifier, or its position counted from 0.
    variables : mapping, optional
        Our names to the file's, as in ``{"K": "jacobian"}``. An empty name leaves that array out.
    transpose : names, optional
        Which of our arrays the file stores with their axes reversed.
    axes : mapping, optional
        What the axes of an array are, where its shape leaves that open, as in ``{"h": "sounding,state"}``.
    drop_channels : labels, positions, ranges such as "100-120", or a mask, optional
        Channels to leave out, besides those that the file flags in ``bad_channels``.
    lower, upper : float, (p,) array or mapping, optional
        Bounds that override the file's. A mapping's keys are state names, patterns or positions, and the
        other elements keep their bounds. An infinite value lifts a bound.
    separator : ",", ";", "|", "tab" or "space", optional
        What separates the cells of CSV files that can be split in more than one way.
    decimal : "." or ",", optional
        The decimal mark of CSV files that do not show it themselves.
    columns : mapping, optional
        The column of a CSV file that holds an array, by heading or position from 0, as in ``{"y": "value"}``.
    prior_ellipsoid : bool, float or str, optional
        Assume that the true state lies in an ellipsoid of the file's own prior. Give its radius, or the share
        of the prior that it holds, as in "99%". True means "99.9%".
    smooth, total_variation : float or mapping, optional
        Assume these bounds, as in `Constraints`: on all states, or on those of each pattern in a mapping.
    config : path, optional
        A TOML file that sets the options above. Arguments override it.

    Returns
    -------
    Problem
    """
    options = {"variables": variables, "transpose": transpose, "axes": axes, "lower": lower, "upper": upper}
    options |= {"separator": separator, "decimal": decimal, "columns": columns}
    options |= {"prior_ellipsoid": prior_ellipsoid, "smooth": smooth, "total_variation": total_variation}
    with open_soundings(source, config=config, drop_channels=drop_channels, **options) as soundings:
        if is_path(source) and os.path.isdir(source):
            for note in soundings.notes:
                warnings.warn(note, stacklevel=2)
        if sounding is None and len(soundings) > 1:
            raise InputError(
                f"{soundings.label} is a stack of {len(soundings):,} soundings; choose one by identifier or "
                "position with --sounding (sounding= in Python)"
            )
        return soundings[0 if sounding is None else soundings.find(sounding)]
