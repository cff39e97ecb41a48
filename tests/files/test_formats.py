"""The same problem through every format, and files that must be refused."""

import io
import struct
import zipfile
from pathlib import Path

import files_support as support
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xarray as xr
from files_support import NAMES, direct, ends, square_problem, write_hdf5, write_npz
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb

FILE_WRITERS = [
    write_npz,
    support.write_compressed_npz,
    write_hdf5,
    support.write_netcdf,
    support.write_classic_netcdf,
    support.write_reversed_netcdf,
    support.write_mat,
    support.write_mat_columns,
    support.write_mat73,
]


@pytest.mark.parametrize("write", [*FILE_WRITERS, support.write_folder])
def test_a_square_problem_is_the_same_in_every_format(tmp_path, write):
    arrays = square_problem()
    problem = sb.load(write(tmp_path / "problem", arrays))
    assert_array_equal(problem.model.K, arrays["K"])
    assert_array_equal(problem.prior_cov, arrays["prior_cov"])
    assert problem.model.names == tuple(NAMES)
    assert_array_equal(ends(problem), direct(arrays))


@pytest.mark.parametrize("write", [support.write_mat, support.write_mat73])
def test_sparse_matrices_and_empty_arrays_from_matlab(tmp_path, write):
    arrays = square_problem()
    extra = {"K": scipy.sparse.csc_array(arrays["K"]), "A": np.zeros((0, 0)), "b": np.zeros((0, 0))}
    assert_array_equal(ends(sb.load(write(tmp_path / "problem", arrays | extra))), direct(arrays))


def test_a_matlab_struct(tmp_path):
    path = support.write_mat(tmp_path / "problem", {"scene": square_problem()})
    assert_array_equal(ends(sb.load(path)), direct(square_problem()))


@pytest.mark.parametrize("write", [support.write_mat, support.write_mat73])
def test_fields_of_matlab_structs_at_any_depth(tmp_path, write):
    arrays = square_problem()
    rest = {name: arrays[name] for name in ("h", "noise_std", "lower")} | {"obs": {"y": arrays["y"]}}
    beside = write(tmp_path / "beside", rest | {"K": arrays["K"]})
    assert_array_equal(ends(sb.load(beside, variables={"y": "obs.y"})), direct(arrays))
    deep = write(tmp_path / "deep", rest | {"run": {"model": {"J": scipy.sparse.csc_array(arrays["K"])}}})
    assert_array_equal(ends(sb.load(deep, variables={"K": "run.model.J", "y": "y"})), direct(arrays))
    with pytest.raises(sb.InputError, match=r"no variable K.*run/model/J"):
        sb.load(deep)


def test_a_matlab_workspace_with_an_object_in_it(tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat(handle := io.BytesIO(), {"x": np.ones((6, 1), "u4")})
    texts = b"".join(element(1, text) for text in (b"note", b"MCOS", b"string"))
    opaque = element(14, element(6, struct.pack("<II", 17, 0)) + texts + handle.getvalue()[128:])
    arrays = square_problem() | {"spare": np.random.default_rng(0).normal(size=10_000)}
    whole = support.write_mat(tmp_path / "problem", arrays, do_compression=True).read_bytes()
    (path := tmp_path / "workspace.mat").write_bytes(whole[:128] + opaque + whole[128:])
    assert_array_equal(ends(sb.load(path)), direct(arrays))
    assert "Not read from the input: a MATLAB object" in str(sb.files.solve(path, "oe"))


def test_a_sparse_matrix_in_matlab_version_4(tmp_path):
    arrays = square_problem()
    path = support.write_mat(
        tmp_path / "old", arrays | {"K": scipy.sparse.csc_array(arrays["K"])}, format="4"
    )
    assert_array_equal(ends(sb.load(path)), direct(arrays))


def test_version_73_written_by_matlab_matches_its_older_twin():
    data = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not data.is_dir():
        pytest.skip("this SciPy comes without its test files")
    from strictbounds.files._formats import open_source
    from strictbounds.files._settings import Settings

    new, old = (open_source(data / f"test{kind}_7.4_GLNX86.mat", Settings()) for kind in ("hdf5", "double"))
    assert_array_equal(new.variable("testdouble").read(), old.variable("testdouble").read())


def test_python_objects_are_aligned_by_label():
    arrays, channels = square_problem(), ["a", "b", "c"]
    given = {
        "K": pd.DataFrame(arrays["K"], channels, NAMES),
        "h": pd.Series(arrays["h"], NAMES)[::-1],
        "y": pd.Series(arrays["y"], channels)[::-1],
        "noise_std": arrays["noise_std"].tolist(),
        "lower": arrays["lower"],
    }
    assert_array_equal(ends(sb.load(given)), direct(arrays))
    assert_array_equal(ends(sb.load(arrays | {"K": scipy.sparse.csr_array(arrays["K"])})), direct(arrays))


def test_xarray_dimensions_and_coordinates(tmp_path):
    arrays = square_problem()
    variables = {"K": (("state", "channel"), arrays["K"].T), "h": ("state", arrays["h"], {"units": "ppm"})}
    variables |= {name: ("channel", arrays[name]) for name in ("y", "noise_std")}
    dataset = xr.Dataset(variables, coords={"state": NAMES})
    dataset.to_netcdf(tmp_path / "problem.nc")
    for source in (dataset, tmp_path / "problem.nc", (tmp_path / "problem.h5")):
        if str(source).endswith(".h5"):
            (tmp_path / "problem.nc").rename(source)
        problem = sb.load(source, lower={"co2_*": 0})
        assert problem.model.units == "ppm"
        assert_array_equal(ends(problem), direct(arrays))


def test_optional_arrays(tmp_path):
    extra = {"truth": [1.0, 2, 3], "units": "ppm", "functional_names": ["a", "b"], "h": np.eye(3)[:2]}
    extra |= {
        "A_eq": [[1.0, 1, 0]],
        "b_eq": [3.0],
        "A": [0.0, 0, 1],
        "b": 9,
        "x0": [1.0, 0, 0],
        "y0": [0, 0, 0],
    }
    problem = sb.load(write_npz(tmp_path / "problem", square_problem() | extra))
    model = problem.model
    assert (model.units, model.functional_names, problem.truth.tolist()) == ("ppm", ("a", "b"), [1, 2, 3])
    assert (model.constraints.b_eq.tolist(), model.constraints.b.tolist()) == ([3], [9])
    assert_array_equal(model.offset, -model.K[:, 0])


@pytest.mark.parametrize("suffix", [".nc", ".h5"])
def test_packing_and_fill_values(tmp_path, suffix):
    arrays = square_problem()
    path = support.write_netcdf(tmp_path / "problem", {name: arrays[name] for name in arrays if name != "y"})
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("draw", 3)
        y = file.createVariable("y", "i2", ("draw", "channel"), fill_value=-999)
        y.setncatts(
            {"scale_factor": np.float32(0.25), "add_offset": np.float32(100), "valid_max": np.int16(0)}
        )
        y[:] = np.ma.masked_invalid([arrays["y"], [1, 2, 3], [1, 2, 500]])
        y[1, 0] = np.ma.masked
    y = sb.load(path.rename(path.with_suffix(suffix))).y
    assert y.dtype == np.float64
    assert_array_equal(y, [arrays["y"], [np.nan, 2, 3], [1, 2, np.nan]])


def test_a_fill_value_in_one_spectrum_is_an_error_and_zero_is_no_fill(tmp_path):
    path = write_hdf5(tmp_path / "problem", square_problem() | {"y": np.float32([1, -9999.9, 0])})
    assert sb.load(path).y[2] == 0
    with h5py.File(path, "a") as file:
        file["y"].attrs["missing_value"] = -9999.9
    with pytest.raises(sb.InputError, match=r"y\[1\] is NaN or masked"):
        sb.load(path)


def test_own_names_bounds_and_settings_file(tmp_path):
    arrays = square_problem()
    theirs = {"fm/jac": arrays["K"].T, "weights": arrays["h"], "fm/radiance": arrays["y"], "names": NAMES}
    path = write_hdf5(tmp_path / "problem", theirs | {"sigma": arrays["noise_std"], "noise_var": [9, 9, 9]})
    config = tmp_path / "settings.toml"
    config.write_text(
        'transpose = ["K"]\n[variables]\nK = "/fm/jac"\nh = "weights"\ny = "radiance"\nnoise_std = "sigma"\n'
        '[lower]\n"co2_*" = 0\n[upper]\n2 = inf\n'
    )
    assert_array_equal(ends(sb.load(path, config=config)), direct(arrays))
    assert sb.load(path, config=config, lower={"co2_high": 1}).model.constraints.lower.tolist() == [
        0,
        1,
        -np.inf,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": {"K": "jac"}}, "no variable jac.*It has: K, h, y, noise_std"),
        ({"variables": {"noise_std": ""}}, "no variable noise_var, noise_std or noise_cov"),
        ({"variables": {"jacobian": "K"}}, "'jacobian' is not one of our array names"),
        ({"variables": {"A": "prior_cov"}}, "has A but no b"),
        ({"lower": {"co2_lw": 0}}, "unknown state name 'co2_lw'.*co2_low"),
        ({"upper": -1}, "contradictory"),
        ({"config": "absent.toml"}, "cannot read the settings"),
        ({"sounding": 4}, "no sounding 4"),
    ],
)
def test_mistaken_options(tmp_path, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.load(write_npz(tmp_path / "problem", square_problem()), **options)


def test_a_transposed_jacobian_is_pointed_out():
    with pytest.raises(sb.InputError, match="--transpose K"):
        sb.load({"K": np.ones((2, 5)), "h": [1, 1], "y": np.ones(5), "noise_std": 1})


def test_a_lite_file_is_told_that_it_has_no_jacobian(tmp_path):
    lite = xr.Dataset({"xco2": ("sounding_id", [410.0]), "xco2_quality_flag": ("sounding_id", [0])})
    lite.to_netcdf(tmp_path / "lite.nc4")
    with pytest.raises(sb.InputError, match=r"Lite file\. It has no Jacobian"):
        sb.load(tmp_path / "lite.nc4")


@pytest.mark.parametrize("write", FILE_WRITERS)
def test_truncated_files_are_refused(tmp_path, write):
    path = write(tmp_path / "problem", square_problem())
    whole = path.read_bytes()
    for length in [0, 5, *range(100, len(whole) - 8, len(whole) // 23), len(whole) - 9]:
        cut = path.with_stem(f"cut{length}")
        cut.write_bytes(whole[:length])
        with pytest.raises(sb.InputError):
            sb.load(cut, variables={name: name for name in square_problem()})


def test_declared_sizes_are_refused_before_reading(tmp_path):
    small = {"h": np.ones(3), "noise_std": 1.0}
    with h5py.File(hdf5 := write_hdf5(tmp_path / "huge", small), "a") as file:
        file.create_dataset("K", (10**9, 10**3), "f8", chunks=(10, 10))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 99)}
    )
    with zipfile.ZipFile(npz := write_npz(tmp_path / "huge", small), "a") as archive:
        archive.writestr("K.npy", header.getvalue())
    sparse = small | {"K": scipy.sparse.csc_array((10**8, 3))}
    for path in (hdf5, npz, support.write_mat(tmp_path / "huge", sparse)):
        with pytest.raises(sb.InputError, match="past the limit"):
            sb.load(path)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.mkdir, (self.path,)


def test_pickles_are_never_opened(tmp_path):
    names = np.array([MakesAFolder(tmp_path / "ran")] * 3, dtype=object)
    with pytest.raises(sb.InputError, match="names holds pickled"):
        sb.load(write_npz(tmp_path / "problem", square_problem() | {"names": names}))
    assert not (tmp_path / "ran").exists()


def test_complex_numbers_and_unknown_files(tmp_path):
    with pytest.raises(sb.InputError, match="real numbers"):
        sb.load(support.write_mat(tmp_path / "problem", square_problem() | {"y": np.ones(3) * 1j}))
    (tmp_path / "notes.pdf").write_text("%PDF")
    with pytest.raises(sb.InputError, match="another format"):
        sb.load(tmp_path / "notes.pdf")
    with pytest.raises(sb.InputError, match="no such file"):
        sb.load(tmp_path / "absent.npz")


def test_float32_is_computed_in_float64(tmp_path):
    arrays = square_problem()
    single = {
        name: value.astype(">f4") if value.dtype.kind == "f" else value for name, value in arrays.items()
    }
    assert_allclose(ends(sb.load(write_hdf5(tmp_path / "problem", single))), direct(arrays), rtol=1e-14)
