"""The example scripts run on the built-in scene and on a user's problem."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import strictbounds as sb

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SCRIPTS = sorted(
    path.stem for path in EXAMPLES.glob("[!_]*.py") if not path.name.startswith(("mixture_", "all_figures"))
)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a script here. Figures are laid out and drawn, but small, which is most of the time saved."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    save = sb.plots.save
    monkeypatch.setattr(sb.plots, "save", lambda *arguments, **options: save(*arguments, **options, dpi=30))

    def run(script, *words):
        monkeypatch.setattr(sys, "argv", [script, "--quick", "--jobs=1", *words])
        runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
        return sorted(path.name for path in (tmp_path / "figures").iterdir())

    return run


def write_problem(**more):
    K = [[1, 0.5, 0.2], [0.5, 1, 0.5], [0.2, 0.5, 1], [1, 1, 1]]
    np.savez("own.npz", K=K, h=[[1, 1, 0], [0, 0, 1]], y=[9, 9, 9, 15], noise_std=1, lower=0, **more)
    return "own.npz"


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_script_draws_a_users_problem(run, script):
    written = run(script, write_problem(prior_mean=[5, 5, 5], prior_cov=np.eye(3)))
    assert any(re.fullmatch(rf"{script}(_prior)?\.png", name) for name in written)


@pytest.mark.parametrize("script", sorted(path.stem for path in EXAMPLES.glob("mixture_*.py")))
def test_each_mixture_script_runs_and_calls_its_quick_results_rough(run, capsys, script):
    assert run(script) == [f"{script}.png", f"{script}.txt"]
    report = Path(f"figures/{script}.txt").read_text(encoding="utf-8")
    assert report in capsys.readouterr().out
    assert "results are rough" in report


def test_the_ten_states_of_the_built_in_scene_span_the_coverage(run):
    assert "ten_states_nature.png" in run("ten_states")
    rows = np.loadtxt("figures/ten_states_prior.txt", skiprows=5, max_rows=10, encoding="utf-8")
    analytic, simulated, version_2 = rows[:, 2:5].T
    assert (np.diff(analytic) > 0).all()
    assert analytic[0] < 0.8 < 0.95 < analytic[-1]
    np.testing.assert_allclose(simulated, analytic, atol=0.08)
    np.testing.assert_allclose(version_2, 0.95, atol=0.04)


def test_a_problem_without_a_prior_gets_what_it_can(run, capsys):
    assert "coverage_against_length.png" in run("coverage_against_length", write_problem())
    with pytest.raises(SystemExit, match="2"):
        run("ten_states", "own.npz")
    assert "needs prior_mean and prior_cov" in capsys.readouterr().err


def test_one_command_finds_every_script_and_names_those_that_fail(tmp_path):
    for name in ("all_figures.py", "_setting.py"):
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "broken.py").write_text("raise SystemExit(1)")
    (tmp_path / "new.py").write_text("import sys; print(sys.argv[1:])")
    done = subprocess.run(
        [sys.executable, tmp_path / "all_figures.py", "--quick"], capture_output=True, text=True
    )
    assert "['--quick']" in done.stdout
    assert (done.returncode, done.stderr.split()[-1]) == (1, "broken.py")


@pytest.mark.parametrize(
    ("words", "size"), [([], ["--medium"]), (["--quick"], ["--quick"]), (["--full-mixture"], [])]
)
def test_one_command_chooses_the_size_of_the_mixture_scripts(monkeypatch, words, size):
    commands = []
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", ["all_figures.py", *words])
    monkeypatch.setattr(subprocess, "run", lambda c: commands.append(c) or subprocess.CompletedProcess(c, 0))
    runpy.run_path(str(EXAMPLES / "all_figures.py"), run_name="__main__")
    assert [command[5:] for command in commands if command[1].name.startswith("mixture_")] == [size] * 3
