"""strictbounds solve, as a user runs it."""

import io
import json
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from files_support import FIRST_ID, direct, square_problem, stack, write_hdf5, write_npz
from numpy.testing import assert_allclose

import strictbounds as sb
from strictbounds._cli.main import main

pytestmark = pytest.mark.filterwarnings("error::strictbounds.ModelMisfitWarning")


@pytest.fixture
def solve(capsys):
    def run(*words):
        code = main(["solve", *map(str, words)])
        return code, *capsys.readouterr()

    return run


def test_the_main_job(solve, reference):
    code, out, _ = solve(reference / "jpl_l2_land.h5", "--method", "oe,simultaneous,one-at-a-time")
    assert code == 0
    assert out.startswith("95% intervals in ppm for sounding 2010090911454303")
    assert re.search(r"XCO2 +oe +380\.094 +386\.433 .* ok +bayesian", out)
    assert re.search(r"XCO2 +simultaneous .* ok +approximate", out)
    assert re.search(r"XCO2 +one-at-a-time +350\.246 +463\.658 .* ok +empirical", out)
    assert "Goodness of fit" in out


def test_a_rejected_model_is_said_once(solve, reference):
    code, out, err = solve(reference / "oco2_ocean.npz", "--method", "oe,simultaneous,one-at-a-time")
    assert (code, (out + err).count("The data reject the model")) == (1, 1)
    assert "s² = 11,221" in out
    assert re.search(r"simultaneous .* empty", out)
    assert re.search(r"one-at-a-time +378\.874 +389\.745 .* rejected +none", out)


def test_a_batch_with_many_functionals_matches_the_published_intervals(solve, reference, expected):
    _, out, _ = solve(reference / "unfolding_40.npz", "--method", "one-at-a-time", "--format", "csv")
    ours = pd.read_csv(io.StringIO(out))[["lower", "upper"]].to_numpy().reshape(1000, 10, 2)
    theirs = expected("unfolding_40")["one_at_a_time"]
    assert (np.abs(ours - theirs) / np.diff(theirs)).max() < 3e-4


@pytest.mark.parametrize(
    ("without", "methods"), [([], ["default", "oe"]), (["--map", "prior_mean="], ["default"])]
)
def test_the_default_is_guaranteed(solve, tmp_path, without, methods):
    _, out, _ = solve(write_npz(tmp_path / "problem", square_problem()), "--format", "json", *without)
    rows = json.loads(out)["results"]
    assert [row["method"] for row in rows] == methods
    assert rows[0]["guarantee"] == "finite-sample"


def test_names_and_bounds_on_the_command_line(solve, tmp_path):
    arrays = square_problem()
    path = write_hdf5(tmp_path / "problem", {"jac" if name == "K" else name: arrays[name] for name in arrays})
    words = ["--map", "K=jac", "--lower", "none", "--lower", "co2_*=-1", "--lower", "1=0.5"]
    _, out, _ = solve(path, *words, "--method", "one-at-a-time", "--format", "json")
    (row,) = json.loads(out)["results"]
    assert_allclose([row["lower"], row["upper"]], direct(arrays | {"lower": [-1, 0.5, -np.inf]}))


def test_a_misspelt_variable_is_pointed_out(solve, tmp_path):
    assert (
        "Not read from the input: ofset."
        in solve(write_npz(tmp_path / "p", square_problem() | {"ofset": 1}))[1]
    )


def test_an_unbounded_interval_names_its_cause(solve, tmp_path):
    arrays = {
        "K": [[1.0, 0]],
        "y": [1.0],
        "h": [0, 1],
        "noise_std": 1,
        "lower": 0,
        "names": ["seen", "hidden"],
    }
    code, out, _ = solve(write_npz(tmp_path / "problem", arrays))
    assert code == 0
    assert re.search(r"0 +inf +inf +unbounded", out)
    assert "hidden" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "best"], "unknown method 'best'"),
        (["--alpha", "95"], "alpha must lie strictly between"),
        (["--lower", "co2_low=low"], "--lower takes STATE=NUMBER"),
        (["--map", "K"], "--map takes OURS=THEIRS"),
        (["--map", "y="], "no variable y"),
        (["-o", "results.xlsx"], "must end in .csv, .json, .nc"),
    ],
)
def test_bad_usage(solve, tmp_path, words, message):
    code, out, err = solve(write_npz(tmp_path / "problem", square_problem()), *words)
    assert (code, out) == (2, "")
    assert message in err


def test_partial_failure_has_its_own_exit_code(solve, tmp_path):
    arrays = stack(40)
    arrays["y"][33, 0] = np.nan
    path = write_hdf5(tmp_path / "day", arrays)
    code, out, err = solve(path, "-o", tmp_path / "out.nc", "--progress")
    assert code == 1
    assert "default: 39 ok, 1 failed" in out
    assert "40/40" in err
    assert solve(path, "--sounding", FIRST_ID + 2)[0] == 0
    assert solve(path, "--sounding", 33)[0] == 2


def test_a_killed_run_resumes(solve, tmp_path):
    arrays, output = stack(1500), tmp_path / "out.csv"
    words = [write_hdf5(tmp_path / "day", arrays), "--method", "one-at-a-time", "-o", output]
    saving_often = "import strictbounds._support.checkpoint as c; c.SAVE_EVERY_SECONDS = 0"
    script = f"{saving_often}; from strictbounds._cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, "solve", *words]) as process:
        while process.poll() is None and not any(tmp_path.glob("out.csv.partial/chunks*")):
            time.sleep(0.01)
        process.kill()
    assert not output.exists()
    code, _, err = solve(*words)
    assert (code, "Resuming" in err) == (0, True)
    rows = sb.files.read_results(output)
    assert rows.id.tolist() == [str(number) for number in arrays["id"]]
    assert_allclose(rows[["lower", "upper"]][::500], [direct(arrays, i) for i in range(0, 1500, 500)])


def test_an_npz_file_needs_no_other_readers_or_runners(tmp_path):
    path = write_npz(tmp_path / "problem", square_problem())
    script = "import sys; from strictbounds._cli.main import main; main(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, "solve", path], encoding="utf-8").split()
    slow = {"h5py", "netCDF4", "pandas", "joblib", "tqdm", "matplotlib", "sklearn", "scipy.stats", "scipy.io"}
    assert "strictbounds.files._npz" in loaded
    assert not slow.intersection(loaded)


def test_a_misspelt_variable_is_listed_beside_csv_output(tmp_path, capsys):
    path = write_npz(tmp_path / "problem", square_problem() | {"ofset": 1.0})
    assert main(["solve", str(path), "--format", "csv"]) == 0
    assert "Not read from the input: ofset." in capsys.readouterr().err
