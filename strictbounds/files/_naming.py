"""Finding which of a file's variables plays each part in the problem."""

import difflib
from collections.abc import Mapping

from .._support.errors import InputError
from . import _jpl
from ._csv_layout import loose
from ._settings import NOISE_ROLES, ROLES

MAX_LISTED = 60
_OTHER_NAMES = {"id": "soundingid", "lower": "lb", "upper": "ub"}


def find_variables(
    label: str, names: list[str], mapped: Mapping[str, str], ignore_case: bool
) -> tuple[dict[str, str], bool]:
    """The file's name for each of our arrays that it has, and whether it is JPL's retrieval output."""
    found = {role: locate(label, name, names) for role, name in mapped.items() if name}
    jpl = _jpl.is_retrieval_output(names)
    if jpl:
        offered = {role: [name for name in places if name in names] for role, places in _jpl.PLACES.items()}
        usual = {role: places[0] for role, places in offered.items() if places}
    else:
        usual = _by_our_names(label, names, found.get("K"), ignore_case)
    replaced = {*mapped, *(NOISE_ROLES if found.keys() & NOISE_ROLES else ())}
    found = {
        role: name for role, name in usual.items() if role not in replaced and name not in found.values()
    } | found
    if "K" not in found:
        _jpl.explain_missing_jacobian(label, names)
    missing = [role for role in (_jpl.REQUIRED if jpl else "Kh") if role not in {*found, *NOISE_ROLES}]
    if missing or not found.keys() & NOISE_ROLES:
        role = missing[0] if missing else "noise_std"
        wanted = _jpl.PLACES[role][-1] if jpl else role if missing else "noise_var, noise_std or noise_cov"
        raise missing_variable(label, wanted, names, role)
    for pair in (("x0", "y0"), ("A", "b"), ("A_eq", "b_eq")):
        for present, absent in (pair, pair[::-1]):
            if present in found and absent not in found:
                raise InputError(
                    f"{label} has {present} but no {absent}, and they go together. Name it with "
                    f"--map {absent}=NAME, or ignore {present} with --map {present}=. "
                    f"It has: {_listed(names)}"
                )
    return {role: found[role] for role in ROLES if role in found}, jpl


def missing_variable(label: str, wanted: str, names: list[str], role: str | None = None) -> InputError:
    """The error for a variable that the file lacks."""
    remedy = (
        f" If it goes by another name, say so with --map {role}=NAME (variables= in Python)." if role else ""
    )
    return InputError(f"{label} has no variable {wanted}.{remedy} It has: {_listed(names, wanted)}")


def _listed(names: list[str], wanted: str = "") -> str:
    if len(names) <= MAX_LISTED:
        return ", ".join(names) or "nothing"
    nearest = difflib.get_close_matches(wanted, names, MAX_LISTED, cutoff=0.0)
    return f"{', '.join(nearest)} and {len(names) - MAX_LISTED:,} more"


def locate(label: str, wanted: str, names: list[str]) -> str:
    """A full path, or the end of one if that is unique."""
    wanted = wanted.strip("/")
    for spelling in (wanted, wanted.replace(".", "/"), wanted.rpartition(".")[0]):  # struct.field, K.csv
        matches = [name for name in names if name == spelling]
        matches = matches or [
            name for name in names if f"/{name}".casefold().endswith(f"/{spelling}".casefold())
        ]
        if matches:
            return _only(label, wanted, matches)
    raise missing_variable(label, wanted, names)


def _by_our_names(label: str, names: list[str], K: str | None, ignore_case: bool) -> dict[str, str]:
    """Look beside K, then at the top. One-letter names keep their case: H and B mean other things."""

    def fits(name: str, role: str) -> bool:
        leaf = name.rpartition("/")[2]
        if len(role) == 1 and not ignore_case:
            return leaf == role
        return role_named(leaf) == role

    if K is None and (matches := ["K"] if "K" in names else [name for name in names if fits(name, "K")]):
        K = _only(label, "K", matches)
    found = {}
    for group in ("", (K or "").rpartition("/")[0]):
        members = [name for name in names if name.rpartition("/")[0] == group]
        for role in ROLES:
            matches = [name for name in members if name.rpartition("/")[2] == role]
            if matches := matches or [name for name in members if fits(name, role)]:
                found[role] = _only(label, role, matches)
    return found


def role_named(name: str) -> str | None:
    """The array of ours that goes by this name, whatever its case and spacing."""
    return next((role for role in ROLES if loose(name) in (loose(role), _OTHER_NAMES.get(role))), None)


def _only(label: str, wanted: str, matches: list[str]) -> str:
    if len(matches) > 1:
        raise InputError(
            f"{label} has several variables that could be {wanted}: {_listed(matches)}; use --map"
        )
    return matches[0]
