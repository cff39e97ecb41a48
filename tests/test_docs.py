"""The manual's code runs, its links lead somewhere, and its reference matches the docstrings."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from strictbounds._cli.main import main

ROOT = Path(__file__).parents[1]
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]
PAGES = [*GUIDES, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def name_of(page):
    return page.name


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
def test_python_blocks_run_in_order(page, scratch, capsys):
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert capsys.readouterr().out or list(Path().glob("*.*"))


@pytest.mark.parametrize("page", [page for page in GUIDES if blocks(page, "sh")], ids=name_of)
def test_commands_run(page, scratch):
    """Of a line that also installs, the last step is run; the test command is the one that `.ci/run` runs."""
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line.split("&&")[-1], comments=True)
        if program.endswith("strictbounds"):
            assert main(words) == 0, line
        else:
            assert line in (ROOT / ".ci" / "run").read_text().splitlines()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["render"](), "run: python docs/make_api.py"
