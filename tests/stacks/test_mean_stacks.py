"""Means of a file's soundings, from Python and the command line. All data are synthetic."""

import io
from dataclasses import replace

import files_support as support
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import strictbounds as sb
from strictbounds._cli.main import main

COUNT = 12
REGIONS = np.array(["north", "=south", "north"] * 4)


def stack(channels=7):
    rng = np.random.default_rng(0)
    K = rng.uniform(size=(COUNT, channels, 3))
    y = K @ [1.0, 2.0, 0.05] + 0.05 * rng.standard_normal((COUNT, channels))
    arrays = {"K": K, "y": y, "noise_std": 0.1, "h": [0.5, 0.5, 0.0], "lower": 0.0}
    arrays |= {"prior_mean": [1.0, 2.0, 0.1], "prior_cov": np.eye(3), "id": 100 + np.arange(COUNT)}
    return arrays | {"area": rng.uniform(1, 3, COUNT), "region": REGIONS.astype("S")}


def problems_in(arrays):
    with sb.files.open_soundings(arrays) as soundings:
        return np.array(list(soundings))


def ends(result):
    return result.lower, result.upper, result.optimal_estimation.lower, result.count


def written(folder, arrays):
    with h5py.File(folder / "day.h5", "w") as file:
        file.update(arrays)
    return str(folder / "day.h5")


@pytest.mark.parametrize("channels", [7, 450], ids=["short", "folded"])
def test_each_group_is_the_mean_of_its_problems(tmp_path, channels):
    arrays = stack(channels)
    means = sb.files.mean_intervals(written(tmp_path, arrays), "region", "area")
    assert list(means) == ["north", "=south"]
    for region, result in means.items():
        chosen = region == REGIONS
        expected = sb.mean_interval(problems_in(arrays)[chosen], arrays["area"][chosen])
        assert ends(result) == pytest.approx(ends(expected))


def test_every_kind_of_source_gives_one_answer(tmp_path):
    arrays = stack()
    dims = {"K": ("sounding", "channel", "state"), "y": ("sounding", "channel"), "prior_cov": ("state", "s2")}
    dims |= {"h": "state", "prior_mean": "state", "noise_std": (), "lower": ()}
    dataset = xr.Dataset({name: (dims.get(name, "sounding"), value) for name, value in arrays.items()})
    dataset.to_netcdf(tmp_path / "day.nc")
    np.savez(tmp_path / "day.npz", **arrays)
    expected = ends(sb.mean_interval(problems_in(arrays), arrays["area"]))
    with sb.files.open_soundings(arrays) as soundings:
        assert ends(sb.mean_interval(soundings, arrays["area"])) == pytest.approx(expected)
    for source in (dataset, tmp_path / "day.nc", tmp_path / "day.npz"):
        assert ends(sb.mean_interval(source, "area")) == pytest.approx(expected)
        assert list(sb.files.mean_intervals(source, "region")) == ["north", "=south"]


def test_shared_errors_lose_the_same_channels_as_y():
    arrays = stack()
    effects = np.random.default_rng(1).normal(size=(COUNT, 7, 2))
    shared = {"shared_jacobian": effects, "shared_cov": np.diag([0.01, 0.04])}
    result = sb.mean_interval(arrays | shared, drop_channels=[0])
    trimmed = {
        "K": arrays["K"][:, 1:],
        "y": arrays["y"][:, 1:],
        "shared_jacobian": effects[:, 1:] * [0.1, 0.2],
    }
    assert ends(result) == pytest.approx(ends(sb.mean_interval(arrays | trimmed)))
    assert result.length > sb.mean_interval(arrays, drop_channels=[0]).length
    assert "only means allow for" in str(sb.files.solve(arrays | shared)).replace("\n", " ")


def test_workers_and_a_dask_cluster_give_the_same_means(tmp_path):
    path = written(tmp_path, stack())
    expected = sb.files.mean_intervals(path, "region", "area").to_pandas()
    assert sb.files.mean_intervals(path, "region", "area", n_jobs=2).to_pandas().equals(expected)
    with support.on_dask(tmp_path) as (_, stream):
        means = sb.files.mean_intervals(path, "region", "area")
    assert stream.data
    assert means.to_pandas().equals(expected)


def test_the_command_reports_what_it_left_out(tmp_path, capsys):
    arrays = stack()
    arrays["y"][REGIONS == "=south", 0] = np.nan
    arrays["region"][0] = b""
    output, left_out = tmp_path / "means.csv", tmp_path / "bad.csv"
    words = [
        "mean",
        written(tmp_path, arrays),
        "--by",
        "region",
        "-o",
        str(output),
        "--left-out",
        str(left_out),
    ]
    assert main(words) == 1
    printed = capsys.readouterr().out
    assert "Left out 101, 104, 107, 110: y[0] is NaN" in printed
    assert "Not read from the input: area." in printed
    rows = pd.read_csv(output).query("method == 'mean'")
    assert rows[["group", "soundings", "left_out", "status", "format_version"]].to_numpy().tolist() == [
        ["(missing)", 1, 0, "ok", 1],
        ["'=south", 0, 4, "failed", 1],
        ["north", 7, 0, "ok", 1],
    ]
    assert pd.read_csv(left_out)["id"].tolist() == [101, 104, 107, 110]
    assert main(words) == 2
    assert "exists" in capsys.readouterr().err


def test_the_prior_serves_as_an_ellipsoid_and_the_result_says_so(tmp_path, capsys):
    arrays = stack() | {"prior_cov": 0.01 * np.eye(3)}
    allowed = sb.Constraints(lower=0) & sb.Constraints.ellipsoid(arrays["prior_mean"], arrays["prior_cov"], 1)
    problems = [replace(one, model=one.model.replace(constraints=allowed)) for one in problems_in(arrays)]
    result = sb.mean_interval(arrays, prior_ellipsoid=1)
    assert ends(result) == pytest.approx(ends(sb.mean_interval(problems)))
    assert result.length < sb.mean_interval(arrays).length
    assert result.notes[0].startswith("Assumed")
    assert main(["mean", written(tmp_path, arrays), "--by", "region", "--prior-ellipsoid", "1"]) == 0
    assert capsys.readouterr().out.count("Assumed") == 1


def test_the_command_prints_csv(tmp_path, capsys):
    path = written(tmp_path, stack())
    assert main(["mean", path, "--weights", "area", "--alpha", "0.32", "--format", "csv"]) == 0
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    result = sb.mean_interval(path, "area", 0.32)
    assert rows["lower"].tolist() == pytest.approx([result.lower, result.optimal_estimation.lower])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--weights", "h"], "weights (h) has shape (3,), but needs one value for each of 12 soundings"),
        (["--weights", "region"], "weights must be"),
        (["--by", "orbit"], "no variable orbit"),
        (["-o", "means.nc"], "must end in .csv"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, capsys, words, message):
    assert main(["mean", written(tmp_path, stack()), *words]) == 2
    assert message in capsys.readouterr().err


def test_groups_that_differ_only_in_case_are_refused():
    with pytest.raises(sb.InputError, match="'North' and 'north' differ only in case"):
        sb.files.mean_intervals(stack(), ["North", *REGIONS[1:]])


def test_a_folder_must_list_its_soundings_in_one_order(tmp_path):
    files = {"K": "1\n1", "h": "1", "noise_std": "1", "y": "sounding_id,c1,c2\na,1,1\nb,2,2\nc,6,6"}
    files |= {"region": "sounding_id,region\na,x\n\nb,x\nc,z", "area": "sounding_id,area\na,3\nb,1\nc,1"}
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    means = sb.files.mean_intervals(tmp_path, "region", "area")
    assert [(one.lower + one.upper) / 2 for one in means.values()] == pytest.approx([1.25, 6])
    for name in ("area", "region"):
        header, *rows = files[name].splitlines()
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *rows[::-1]]))
        with pytest.raises(sb.InputError, match="different orders"):
            sb.files.mean_intervals(tmp_path, "region", "area")
        (tmp_path / f"{name}.csv").write_text(files[name])
