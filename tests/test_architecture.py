"""Imports point one way, and slow libraries load only when they are needed."""

import ast
import importlib
import subprocess
import sys
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import strictbounds as sb
from strictbounds._model.state_set import StateSet

PACKAGE = Path(sb.__file__).parent
LEVEL = {
    "_support": 0,
    "_model": 1,
    "_engines": 2,
    "_solvers": 3,
    "datasets": 3,
    "mixture": 4,
    "studies": 5,
    "_explain": 5,
    "plots": 6,
    "files": 7,
    "_stacks": 8,
    "_cli": 9,
}
# They offer names of the layer above, such as files.solve, and no module imports them.
ONLY_NAMES = {PACKAGE / "files" / "_solving.py", PACKAGE / "files" / "_loading.py"}
MAY_SEE_ENGINES = {"_engines", "_solvers", "studies"}
MAY_SEE_PRIVATE_MODULES = {"_stacks", "_cli"}  # for plumbing that users have no need of
MAY_SEE_POLYHEDRA = {"_model", "_engines"}
MODULES = {path.relative_to(PACKAGE.parent).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def imports(path):
    """The dotted names that a file imports, as tuples, with relative ones resolved."""
    here = path.relative_to(PACKAGE.parent).parts
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = (
                *(here[: -node.level] if node.level else ()),
                *filter(None, (node.module or "").split(".")),
            )
            yield from ((*module, alias.name) for alias in node.names)


@pytest.mark.parametrize("layer", LEVEL)
def test_imports_point_down(layer):
    for path in set((PACKAGE / layer).rglob("*.py")) - ONLY_NAMES:
        for name in imports(path):
            if name[0] == "strictbounds":
                assert LEVEL[name[1]] <= LEVEL[layer], (path, name)
                assert name[1] != "_engines" or layer in MAY_SEE_ENGINES, (path, name)
            assert not {"numba", "kernels"} & set(name) or layer == "_engines", (path, name)
            assert "cvxpy" not in name or layer in {"_engines", "_model"}, (path, name)


def test_no_imports_form_a_circle():
    graph = {
        module: {part for name in imports(path) for part in (name, name[:-1]) if part in MODULES}
        for module, path in MODULES.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize("package", [layer for layer in LEVEL if not layer.startswith("_")])
def test_other_packages_use_public_names(package):
    public = importlib.import_module(f"strictbounds.{package}").__all__
    for module, path in MODULES.items():
        for name in imports(path):
            if name[:2] == ("strictbounds", package) != module[:2] and name[-1] != package:
                private = name[2].startswith("_")
                assert not private or module[1] in MAY_SEE_PRIVATE_MODULES, (path, name)
                assert not private or name[-1] not in public, (path, name)


def test_only_the_model_and_the_engines_see_a_polyhedron():
    for module, path in MODULES.items():
        if module[1] in MAY_SEE_POLYHEDRA:
            continue
        assert not any("polyhedron" in name for name in imports(path)), path
        for node in nodes(path):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value).split(".")[-1] in (
                "constraints",
                "C",
            ):
                assert hasattr(StateSet, node.attr), (path, ast.unparse(node))


def test_no_class_name_is_used_twice():
    names = [node.name for path in MODULES.values() for node in nodes(path) if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_every_layer_is_listed():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LEVEL)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import strictbounds as sb; sb.LinearModel", {"cvxpy", "numba", "matplotlib", "sklearn"}),
        ("import strictbounds._cli.main", {"numpy"}),
        (
            "import strictbounds as sb; sb.interval(sb.LinearModel([[1]], [1], noise_var=1), [0])",
            {"cvxpy", "pandas"},
        ),
    ],
)
def test_slow_libraries_load_late(code, absent):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not absent & set(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    )


def test_every_public_name_resolves_and_is_documented():
    assert all(getattr(sb, name).__doc__ for name in sb.__all__)
