"""strictbounds coverage and strictbounds demo."""

import io

import numpy as np
import pandas as pd
import pytest

import strictbounds as sb
from strictbounds._cli.main import main

PROBLEM = {"K": [[1, 0.5], [0.5, 1]], "h": [1, 1], "y": [20, 25], "noise_std": 1, "lower": 0}
PRIOR = {"prior_mean": [10, 20], "prior_cov": np.eye(2)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def coverage(arrays, *words):
    np.savez("problem.npz", **PROBLEM | arrays)
    return main(["coverage", "problem.npz", "--draws", "300", *words])


@pytest.mark.parametrize(
    ("arrays", "origin", "rows"),
    [
        ({}, "best fit to y", 1),
        ({"prior_mean": [10, 20]}, "prior mean", 1),
        (PRIOR, "drawn from the prior", 20),
        (PRIOR | {"truth": [[1, 2], [3, 4], [5, 6]]}, "problem's own", 6),
    ],
)
def test_truths_come_from_the_best_source_in_the_file(capsys, arrays, origin, rows):
    assert coverage(arrays, "--format", "csv") == 0
    printed = capsys.readouterr()
    assert origin in printed.err
    frame = pd.read_csv(io.StringIO(printed.out))
    assert len(frame) == rows
    assert (frame.query("solver == 'default'").coverage > 0.9).all()


def test_the_command_agrees_with_the_library(folder):
    words = "--method", "one-at-a-time", "--alpha", "0.32", "--seed", "3", "--figure", "plot.svg"
    assert coverage({"truth": [1, 0]}, *words, "-o", "study.npz") == 0
    model = sb.load("problem.npz").model
    wanted = sb.coverage_study(model, sb.OneAtATime(model, 0.32), [1, 0], 300, rng=3)
    pd.testing.assert_frame_equal(sb.studies.CoverageStudy.load("study.npz").to_frame(), wanted.to_frame())
    assert sorted(path.name for path in folder.iterdir()) == ["plot.svg", "problem.npz", "study.npz"]


def test_an_interrupted_command_resumes(monkeypatch):
    solve, sizes = sb.Adaptive.find_ends, []

    def interrupted_once(solver, data, *rest):
        sizes.append(len(data.outside))
        if sizes.count(1000) == 3 and sizes[-1] == 1000:
            raise KeyboardInterrupt
        return solve(solver, data, *rest)

    monkeypatch.setattr(sb.Adaptive, "find_ends", interrupted_once)
    assert [coverage({}, "--draws", "5000", "-o", "resumed.csv") for _ in range(2)] == [130, 0]
    assert sizes.count(1000) == 6
    coverage({}, "--draws", "5000", "-o", "whole.csv")
    pd.testing.assert_frame_equal(pd.read_csv("resumed.csv"), pd.read_csv("whole.csv"))


@pytest.mark.parametrize(
    ("arrays", "words", "message"),
    [
        ({"truth": [1, -1]}, [], "breaks x[1] >= 0"),
        ({}, ["--truths", "prior"], "needs prior_mean and prior_cov"),
        ({}, ["--method", "best"], "unknown method"),
        ({}, ["--draws", "0"], "draws must be"),
        ({}, ["-o", "problem.npz"], "exists"),
        ({}, ["-o", "problem.npz", "--overwrite"], "the problem file itself"),
        ({}, ["-o", "table.xls"], "must end with"),
        ({}, ["--figure", "nowhere/plot.png"], "does not exist"),
    ],
)
def test_bad_usage_is_explained_before_any_work(folder, capsys, arrays, words, message):
    assert coverage(arrays, *words) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["problem.npz"]


def test_the_demo_prints_the_comparison_and_keeps_an_earlier_figure(folder, capsys):
    (folder / "strictbounds-demo.png").write_text("earlier")
    assert main(["demo", "--draws", "60"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("optimal estimation", "finite-sample", "empirical", "synthetic"))
    assert (folder / "strictbounds-demo.png").read_text() == "earlier"
    assert (folder / "strictbounds-demo-2.png").read_bytes().startswith(b"\x89PNG")


def test_printed_csv_is_utf_8_in_any_locale(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert coverage({"functional_names": ["XCO₂"]}, "--format", "csv") == 0
    stream.flush()
    assert "XCO₂" in stream.buffer.getvalue().decode()
