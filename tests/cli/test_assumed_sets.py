"""The options that add curved sets to a file's constraints."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from files_support import NAMES, square_problem, stack, write_npz
from scipy import stats

import strictbounds as sb
from strictbounds._cli.main import main

C = sb.Constraints


@pytest.fixture
def run(capsys):
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())


def default_ends(arrays, assumed):
    constraints = C(lower=arrays["lower"]) & assumed
    noise = arrays["noise_std"]
    model = sb.LinearModel(arrays["K"], arrays["h"], noise_std=noise, constraints=constraints, names=NAMES)
    result = sb.interval(model, arrays["y"], reference=arrays["prior_mean"])
    return [result.lower, result.upper]


def prior(arrays, radius):
    return C.ellipsoid(arrays["prior_mean"], arrays["prior_cov"], radius)


@pytest.mark.parametrize(
    ("words", "assumed", "said"),
    [
        (["--prior-ellipsoid"], prior(square_problem(), stats.chi.ppf(0.999, 3)), "holds 99.9% of the prior"),
        (["--prior-ellipsoid", "90%"], prior(square_problem(), stats.chi.ppf(0.9, 3)), "holds 90% of"),
        (["--prior-ellipsoid", "1.5"], prior(square_problem(), 1.5), "ellipsoid of radius 1.5"),
        (["--smooth", "4"], C.smooth(4), "the roughness of the state is at most 4"),
        (["--total-variation", "co2_*=1"], C.total_variation(1, "co2_*"), "variation of co2_* is at most 1"),
    ],
)
def test_the_set_is_used_and_the_output_says_so(run, tmp_path, words, assumed, said):
    path = write_npz(tmp_path / "one", square_problem())
    code, out, remarks = run("solve", path, "--method", "default", "--format", "csv", *words)
    assert code == 0
    ends = pd.read_csv(io.StringIO(out)).loc[0, ["lower", "upper"]].tolist()
    assert ends == pytest.approx(default_ends(square_problem(), assumed))
    assert said in remarks
    for command in (["solve"], ["explain"], ["coverage", "--draws", "50", "--states", "2"]):
        code, out, _ = run(*command, path, *words)
        assert code == 0
        assert "Assumed: " in out


def test_each_sounding_gets_its_own_prior_though_they_share_the_rest(run, tmp_path):
    arrays = square_problem()
    arrays |= {
        "y": np.tile(arrays["y"], (4, 1)),
        "prior_mean": arrays["prior_mean"] + np.arange(4)[:, None] / 4,
    }
    arrays["id"] = np.arange(4)
    rows = sb.files.solve(arrays, "default", prior_ellipsoid=2).to_pandas()
    for i in range(4):
        own = arrays | {"y": arrays["y"][i], "prior_mean": arrays["prior_mean"][i]}
        assert [rows.lower[i], rows.upper[i]] == pytest.approx(default_ends(own, prior(own, 2)))
    code, out, _ = run("mean", write_npz(tmp_path / "day", stack(5)), "--prior-ellipsoid")
    assert code == 0
    assert "Assumed: " in out


@pytest.mark.parametrize("soundings", [1, 3])
def test_results_files_record_what_was_assumed(run, tmp_path, soundings):
    path = write_npz(tmp_path / "day", stack(soundings))
    said = "the true state lies in the prior's ellipsoid of radius 9"
    for name in ("out.csv", "out.json", "out.nc"):
        run("solve", path, "--prior-ellipsoid", 9, "-o", tmp_path / name)
        assert len(sb.files.read_results(tmp_path / name)) == 2 * soundings
    run("mean", path, "--prior-ellipsoid", 9, "-o", tmp_path / "mean.csv")
    _, printed, _ = run("solve", path, "--prior-ellipsoid", 9, "--format", "csv")
    for table in (tmp_path / "out.csv", tmp_path / "mean.csv", io.StringIO(printed)):
        assert set(pd.read_csv(table)["assumed"]) == {said}
    assert json.loads((tmp_path / "out.json").read_text())["assumed"] == said
    with xr.open_dataset(tmp_path / "out.nc") as dataset:
        assert dataset.assumed == said
    assert json.loads(run("solve", path, "--format", "json")[1])["assumed"] == ""


def test_a_settings_file_can_assume_them(tmp_path):
    (config := tmp_path / "sets.toml").write_text('prior_ellipsoid = "95%"\n[total_variation]\n"co2_*" = 1')
    results = sb.files.solve(square_problem(), "default", config=config)
    wanted = prior(square_problem(), stats.chi.ppf(0.95, 3)) & C.total_variation(1, "co2_*")
    (row,) = results
    assert [row.lower, row.upper] == pytest.approx(default_ends(square_problem(), wanted))


@pytest.mark.parametrize(
    ("changes", "words", "message"),
    [
        ({}, ["--prior-ellipsoid", "0.999"], "for a share write 99.9%"),
        ({}, ["--prior-ellipsoid", "0"], "must be positive"),
        ({}, ["--prior-ellipsoid", "100%"], "between 0% and 100%"),
        ({}, ["--prior-ellipsoid", "wide"], "takes a radius"),
        ({}, ["--smooth", "none"], "--smooth takes"),
        ({}, ["--prior-ellipsoid", "--map", "prior_cov="], "prior_cov"),
        ({}, ["--prior-ellipsoid", "--lower", "albedo=100"], "contradictory"),
        ({"prior_cov": 2 * np.ones((3, 3)) - np.eye(3)}, ["--prior-ellipsoid"], "not a covariance"),
    ],
)
def test_bad_options_get_clear_errors(run, tmp_path, changes, words, message):
    code, _, error = run("solve", write_npz(tmp_path / "one", square_problem() | changes), *words)
    assert code == 2
    assert message in error


def test_priors_that_jpl_takes_from_y_stay_out_of_the_ellipsoid(reference):
    problem = sb.load(reference / "jpl_l2_land.h5", prior_ellipsoid=True)
    free = np.array(problem.model.names)[~problem.model.constraints.constrained_elements()]
    assert len(free)
    assert all("albedo" in name.lower() or "brdf" in name.lower() for name in free)
    assert problem.reference is not None


@pytest.mark.parametrize("command", ["solve", "mean", "explain", "coverage"])
def test_a_file_that_is_taken_for_the_size_is_named(run, capsys, command):
    with pytest.raises(SystemExit, match="2"):
        run(command, "--prior-ellipsoid", "one.npz")
    assert "took 'one.npz' as its size" in capsys.readouterr().err


def test_a_size_may_come_before_the_file(run, tmp_path):
    path = write_npz(tmp_path / "one", square_problem())
    assert run("solve", "--prior-ellipsoid", "99%", path) == run("solve", path, "--prior-ellipsoid", "99%")
