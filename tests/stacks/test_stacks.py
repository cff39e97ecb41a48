"""Stacks of soundings, their results on disk, and resuming."""

import json
from pathlib import Path

import files_support as support
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from files_support import FIRST_ID, direct, stack, write_hdf5, write_npz
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import strictbounds as sb
from strictbounds._cli.main import main
from strictbounds._stacks.job import StackJob

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
V2 = "one-at-a-time"


def pages_last(arrays):
    return arrays | {name: np.moveaxis(arrays[name], 0, -1) for name in ("K", "y", "noise_std", "prior_mean")}


WRITERS = {
    "memory": lambda path, arrays: arrays,
    "npz": write_npz,
    "compressed npz": support.write_compressed_npz,
    "fortran npz": lambda path, arrays: write_npz(path, arrays | {"K": np.asfortranarray(arrays["K"])}),
    "hdf5": write_hdf5,
    "compressed hdf5": lambda path, arrays: write_hdf5(path, arrays, chunks=True, compression="gzip"),
    "netcdf": support.write_netcdf,
    "classic netcdf": support.write_classic_netcdf,
    "reversed netcdf": support.write_reversed_netcdf,
    "mat": support.write_mat,
    "mat, pages last": lambda path, arrays: support.write_mat(path, pages_last(arrays)),
    "mat 7.3, pages last": lambda path, arrays: support.write_mat73(path, pages_last(arrays)),
}


def intervals(results):
    return [(row.lower, row.upper) for row in results]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_stack_is_the_same_in_every_format(tmp_path, write):
    arrays = stack(5)
    source = write(tmp_path / "day", arrays)
    results = sb.files.solve(source, V2)
    assert [row.id for row in results] == [str(number) for number in arrays["id"]]
    assert_allclose(intervals(results), [direct(arrays, i) for i in range(5)], rtol=1e-12)
    for choice in (FIRST_ID + 6, "3"):
        assert_allclose(support.ends(sb.load(source, sounding=choice)), direct(arrays, 3), rtol=1e-12)


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(3, 5), st.sampled_from(["npz", "hdf5", "reversed netcdf", "netcdf"]))
def test_sizes_that_coincide_do_not_confuse_the_axes(tmp_path_factory, count, n, kind):
    arrays = stack(count, n)
    results = sb.files.solve(WRITERS[kind](tmp_path_factory.mktemp("stack") / "day", arrays), V2)
    assert_allclose(intervals(results), [direct(arrays, i) for i in range(count)], rtol=1e-12)


def test_a_shared_jacobian_with_each_soundings_own_noise():
    arrays = stack(4)
    arrays["K"][:] = arrays["K"][0]
    results = sb.files.solve(arrays | {"K": arrays["K"][0]}, V2)
    assert_allclose(intervals(results), [direct(arrays, i) for i in range(4)], rtol=1e-12)


def test_what_soundings_share_is_factorised_once():
    arrays = stack(3)
    shared = {name: value for name, value in arrays.items() if name != "noise_std"} | {
        "noise_cov": np.eye(7) + 0.5
    }
    with sb.files.open_soundings(shared) as soundings:
        first, second, _ = soundings
        assert first.model.noise is second.model.noise
        assert_allclose(support.ends(second), support.ends(sb.load(shared, sounding=1)), rtol=1e-14)
    with sb.files.open_soundings(shared | {"K": arrays["K"][0]}) as soundings:
        assert soundings[0].model is soundings[2].model
        assert soundings[2].y.tolist() == arrays["y"][2].tolist()


def test_load_asks_which_sounding():
    with pytest.raises(sb.InputError, match="stack of 4 soundings; choose one"):
        sb.load(stack(4))


@pytest.mark.parametrize("counted", [True, False])
def test_each_sounding_has_its_own_number_of_channels(tmp_path, counted):
    arrays, counts = stack(4), np.array([7, 5, 4, 6])
    expected = [direct(arrays, i, slice(n)) for i, n in enumerate(counts)]
    for name in ("K", "y", "noise_std"):
        padding = np.arange(7) >= counts[:, None]
        arrays[name] = np.ma.array(arrays[name])
        arrays[name][padding] = 0 if counted else np.ma.masked
    path = support.write_netcdf(tmp_path / "day", arrays | ({"num_channels": counts} if counted else {}))
    assert_allclose(intervals(sb.files.solve(path, V2)), expected, rtol=1e-12)


def test_a_bad_sounding_costs_its_own_rows_alone(tmp_path):
    arrays = stack(40)
    clean = sb.files.solve(arrays).to_pandas()
    arrays["prior_cov"] = np.tile(arrays["prior_cov"], (40, 1, 1))
    arrays["K"][0, 1, 1] = arrays["y"][7, 6] = np.nan
    arrays["noise_std"][20, 0] = arrays["prior_cov"][1, 0, 0] = -1
    results = sb.files.solve(write_hdf5(tmp_path / "day", arrays))
    rows = results.to_pandas()
    failed = rows[rows.status == "failed"]
    assert failed.index.tolist() == [0, 1, 3, 14, 15, 40, 41]
    assert [reason.split()[0] for reason in failed.reason[[0, 14, 40]]] == ["K[1,", "y[6]", "noise_std"]
    assert "prior_cov" in failed.reason[3]
    assert_frame_equal(rows.drop(failed.index), clean.drop(failed.index))
    assert rows.guarantee.tolist() == clean.guarantee.tolist()
    assert f"first at sounding {FIRST_ID + 14}: y[6] is NaN" in str(results)


def test_a_damaged_block_costs_its_own_sounding(tmp_path):
    arrays = stack(6)
    with h5py.File(
        path := write_hdf5(tmp_path / "day", {k: v for k, v in arrays.items() if k != "K"}), "a"
    ) as file:
        K = file.create_dataset("K", data=arrays["K"], chunks=(1, 7, 3), compression="gzip")
        K.id.write_direct_chunk((2, 0, 0), b"not what was written")
    assert [row.status for row in sb.files.solve(path, V2)] == ["ok", "ok", "failed", "ok", "ok", "ok"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"h": np.ones(4)}, {}, r"h must have shape \(3,\)"),
        ({"noise_std": np.ones((4, 7))}, {}, "fits neither one sounding"),
        ({"id": np.float32(FIRST_ID + np.arange(5))}, {}, "lost digits"),
        ({}, {"variables": {"prior_cov": ""}, "methods": "oe"}, "needs both prior_mean and prior_cov"),
        ({}, {"lower": {"ozone": 0}}, "unknown state name 'ozone'"),
        ({}, {"engine": "fast"}, "engine"),
    ],
)
def test_a_fault_that_every_sounding_shares_stops_the_run(change, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.files.solve(stack(5) | change, **options)


def test_soundings_whose_data_reject_the_model_are_marked():
    arrays = stack(5)
    arrays["y"][2] += 50 * (-1) ** np.arange(7)
    with pytest.warns(sb.ModelMisfitWarning, match="for 1 of 5 soundings"):
        assert [row.rejected for row in sb.files.solve(arrays, V2)] == [False, False, True, False, False]


@pytest.mark.parametrize("kind", ["hdf5", "compressed npz", "memory"])
def test_workers_give_the_same_rows(tmp_path, kind):
    source = WRITERS[kind](tmp_path / "day", stack(12))
    assert list(map(repr, sb.files.solve(source, n_jobs=2))) == list(map(repr, sb.files.solve(source)))


def test_a_dask_cluster_gives_the_same_rows(tmp_path):
    path = support.write_netcdf(tmp_path / "day", stack(12))
    with support.on_dask(tmp_path) as (cluster, stream):
        results = sb.files.solve(path, V2)
        words = [
            "solve",
            path,
            "--method",
            V2,
            "-o",
            tmp_path / "out.json",
            "--scheduler",
            cluster.scheduler_address,
        ]
        assert main(list(map(str, words))) == 0
    assert len(stream.data) >= 24
    assert intervals(results) == intervals(sb.files.solve(path, V2))
    assert_frame_equal(sb.files.read_results(tmp_path / "out.json"), results.to_pandas())


def awkward_stack():
    """Synthetic, with one sounding each that is ok, failed, unbounded and empty."""
    arrays = stack(4) | {"functional_names": np.array(["=cost $1"]), "units": np.array("µg")}
    arrays["y"][1, 0], arrays["K"][2, :, 0] = np.nan, 0
    arrays["y"][3] += 50 * (-1) ** np.arange(7)
    return arrays


@pytest.mark.parametrize("suffix", [".csv", ".json", ".nc"])
def test_results_survive_each_format(tmp_path, suffix):
    expected, path = sb.files.solve(awkward_stack(), "simultaneous").to_pandas(), tmp_path / f"out{suffix}"
    assert expected.status.tolist() == ["ok", "failed", "unbounded", "empty"]
    results = sb.files.solve(awkward_stack(), "simultaneous", output=path)
    assert_frame_equal(results.to_pandas(), expected, check_exact=True)
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(sb.InputError, match="exists"):
        sb.files.solve(stack(2), output=path)
    assert_frame_equal(sb.files.read_results(path), expected)
    assert len(sb.files.solve(stack(2), V2, output=path, overwrite=True).to_pandas()) == 2


def test_other_programs_read_the_results(tmp_path):
    for suffix in ("csv", "json", "nc"):
        sb.files.solve(awkward_stack(), "simultaneous", output=tmp_path / f"out.{suffix}")
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.id[0], table.functional[0], table.upper[2]) == (FIRST_ID, "'=cost $1", np.inf)
    document = json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)
    assert document["results"][0]["id"] == str(FIRST_ID)
    with xr.open_dataset(tmp_path / "out.nc") as dataset:
        assert (dataset.id[0], dataset.lower.units) == (str(FIRST_ID), "µg")
        assert (
            dataset.strictbounds_version == document["strictbounds_version"] == table.strictbounds_version[0]
        )


@pytest.mark.parametrize("suffix", [".csv", ".json", ".nc"])
def test_results_of_format_version_1_still_open(suffix):
    rows = sb.files.read_results(Path(__file__).parents[1] / "data" / f"synthetic_results_v1{suffix}")
    assert rows.status.tolist() == ["ok", "failed", "unbounded", "empty"]
    assert (rows.id[0], rows.functional[0], rows.upper[2]) == (str(FIRST_ID), "=cost $1", np.inf)


def test_the_input_is_never_overwritten(tmp_path):
    path = support.write_netcdf(tmp_path / "day", stack(2))
    with pytest.raises(sb.InputError, match="is the input"):
        sb.files.solve(path, output=path, overwrite=True)


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A run of ten chunks that was interrupted in its fifth, and the list of chunks computed since."""
    path, computed, original = write_hdf5(tmp_path / "day", stack(10)), [], StackJob.__call__

    def counting(job, number):
        computed.append(number)
        if computed == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return original(job, number)

    monkeypatch.setattr(StackJob, "__call__", counting)
    with pytest.raises(KeyboardInterrupt):
        sb.files.solve(path, output=tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    computed.clear()
    return path, tmp_path / "out.csv", computed


def test_a_stopped_run_resumes_without_loss_or_repeats(stopped):
    path, output, computed = stopped
    resumed = sb.files.solve(path, output=output)
    assert computed == [4, 5, 6, 7, 8, 9]
    assert resumed.counts()["ok"] == 20
    assert_frame_equal(resumed.to_pandas(), sb.files.solve(path, n_jobs=2).to_pandas(), check_exact=True)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"alpha": 0.1}, "alpha"),
        ({"methods": V2}, "the methods"),
        ({"upper": 99}, "bounds"),
        ({"separator": ";"}, "reading options or bounds"),
        ({}, "the input"),
    ],
)
def test_a_changed_run_refuses_to_resume(stopped, options, named):
    path, output, computed = stopped
    if not options:
        with h5py.File(path, "a") as file:
            file["y"][9, 0] += 1
    with pytest.raises(sb.InputError, match=f"{named} changed"):
        sb.files.solve(path, output=output, **options)
    assert not computed
