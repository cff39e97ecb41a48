"""Imports point one way, and slow libraries load only when they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import strictbounds as sb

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
    for path in set((PACKAGE / layer).rglob("*.py")) - ONLY_NAMES:
        for name in imports(path):
            if name[0] == "strictbounds":
                assert LEVEL[name[1]] <= LEVEL[layer], (path, name)
                assert name[1] != "_engines" or layer in MAY_SEE_ENGINES, (path, name)
            assert not {"numba", "kernels"} & set(name) or layer == "_engines", (path, name)
            assert "cvxpy" not in name or layer in {"_engines", "_model"}, (path, name)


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
