"""Imports point one way, and slow libraries load only when they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import strictbounds as sb

PACKAGE = Path(sb.__file__).parent
LEVEL = {
    "_model": 0,
    "_engines": 1,
    "_solvers": 2,
    "mixture": 2,
    "datasets": 2,
    "studies": 3,
    "plots": 4,
    "files": 4,
    "_cli": 5,
}
MAY_SEE_ENGINES = {"_engines", "_solvers", "studies"}


def imports(path):
    """The dotted names that a file imports, as tuples, with relative ones resolved."""
    here = path.relative_to(PACKAGE.parent).parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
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
    for path in (PACKAGE / layer).rglob("*.py"):
        for name in imports(path):
            if name[0] == "strictbounds":
                assert LEVEL[name[1]] <= LEVEL[layer], (path, name)
                assert name[1] != "_engines" or layer in MAY_SEE_ENGINES, (path, name)
            assert not {"cvxpy", "numba", "kernels"} & set(name) or layer == "_engines", (path, name)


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
