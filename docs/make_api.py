"""Write docs/api.md from the docstrings: ``python docs/make_api.py``."""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path

import strictbounds as sb

PAGE = Path(__file__).with_name("api.md")
# Members that the package's own layers call on each other, and that may change.
FOR_THE_PACKAGE = {
    "build",
    "check_bound_names",
    "cut_by",
    "find_ends",
    "find_fit",
    "typical_lengths",
    "compression",
    "read",
    "require",
    "resolve",
    "stored_together",
    "table",
}
INTRODUCTION = """# API reference

`python docs/make_api.py` writes this page from the docstrings. [Methods](methods.md) explains the notation.
"""


def call_form(name, function):
    """The signature without annotations, which would crowd it."""
    kept = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in kept])}"


def as_markdown(item):
    """A numpydoc text: prose stays prose, and each underlined section becomes a list."""
    prose, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item), flags=re.MULTILINE)
    parts = [prose.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = [body] if title == "Notes" else re.split(r"\n(?=\S)", body.strip())
        parts += [f"*{title}*", "\n".join(map(as_entry, entries))]
    return "\n\n".join(parts).replace("``", "`")


def as_entry(entry):
    head, _, rest = entry.strip().partition("\n")
    name, colon, kind = head.partition(" : ")
    label = f"`{name}` ({kind})" if colon else head
    return " ".join(f"- {label}{':' if colon and rest else ''} {rest}".split())


def members(cls):
    for name, member in inspect.getmembers_static(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        is_attribute = isinstance(member, property | cached_property)
        if name.startswith("_") or name in FOR_THE_PACKAGE or not owner.__module__.startswith("strictbounds"):
            continue
        if is_attribute or inspect.isroutine(member):
            form = name if is_attribute else call_form(name, getattr(cls, name))
            text = (inspect.getdoc(member if is_attribute else getattr(cls, name)) or "").split("\n\n")[0]
            yield f"- `.{form}`: {' '.join(text.split())}".replace("``", "`")


def is_built_by_users(cls):
    """Results are dataclasses that only the package makes, so their constructors are left out."""
    if dataclasses.is_dataclass(cls):
        return "Attributes\n" not in cls.__doc__ and not hasattr(cls, "table")
    return not issubclass(cls, str | Exception)


def entry(prefix, name, item):
    parts = [f"### {prefix}.{name}"]
    if inspect.isfunction(item) or is_built_by_users(item):
        parts.append(f"`{call_form(name, item)}`")
    parts.append(as_markdown(item))
    if inspect.isclass(item) and (listed := "\n".join(members(item))):
        parts += ["*Members*", listed]
    return "\n\n".join(parts)


def render():
    top = {name: getattr(sb, name) for name in sb.__all__}
    packages = {"sb": sb} | {f"sb.{name}": item for name, item in top.items() if inspect.ismodule(item)}
    parts, seen = [INTRODUCTION.strip()], set()
    for prefix, package in packages.items():
        parts.append(f"## {prefix}")
        for name in sorted(package.__all__, key=str.lower):
            item = getattr(package, name)
            if callable(item) and item not in seen:
                seen.add(item)
                parts.append(entry(prefix, name, item))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
