"""Missing values and packing give the same numbers by every route."""

import shutil

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from files_support import square_problem, write_hdf5, write_netcdf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
NAN = np.nan


def with_y(folder, dtype, stored, attributes):
    """A file with two draws of y. The second begins with `stored`, and the rest of it is never written."""
    arrays = square_problem()
    del arrays["y"]
    with netCDF4.Dataset(path := write_netcdf(folder / "problem", arrays), "a") as file:
        file.createDimension("draw", 2)
        file.createVariable("channel", "f8", "channel")[:] = [758, 759, 760]
        y = file.createVariable("y", dtype, ("draw", "channel"), fill_value=attributes.get("_FillValue"))
        y.set_auto_maskandscale(False)
        y[0] = 1
        y[1, : len(stored)] = np.array(stored, dtype)
        y.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})
    return path


def by_xarray(path, **options):
    return xr.load_dataset(path, **options)


ROUTES = {
    "netCDF": lambda path: sb.load(path).y,
    "HDF5": lambda path: sb.load(shutil.copy(path, path.with_suffix(".h5"))).y,
    "xarray": lambda path: sb.load(by_xarray(path)).y,
    "undecoded xarray": lambda path: sb.load(by_xarray(path, decode_cf=False)).y,
    "DataArrays": lambda path: sb.load(dict(by_xarray(path)) | {"y": by_xarray(path).y[:, ::-1]}).y,
    "a model's own y": lambda path: sb.load(square_problem()).model.as_data(by_xarray(path).y),
}
CASES = {
    "a wider missing value": ("f4", [2, -999.9, 0], {"missing_value": -999.9}, [2, NAN, 0]),
    "a narrower one": (
        "f8",
        [2, -999.9, np.float32(-999.9)],
        {"missing_value": np.float32(-999.9)},
        [2, NAN, NAN],
    ),
    "several": ("i2", [-1, -2, 3], {"missing_value": [-1.0, -2.0]}, [NAN, NAN, 3]),
    "another spelling, as text": ("f4", [2, -999, 0], {"MissingValue": "-999"}, [2, NAN, 0]),
    "never written": ("f4", [2], {}, [2, NAN, NAN]),
    "never written, whole": ("i4", [2], {}, [2, NAN, NAN]),
    "never written, packed": ("i2", [2], {"scale_factor": 0.1, "add_offset": 7.0}, [7.2, NAN, NAN]),
    "never written, scaled floats": ("f4", [2], {"scale_factor": np.float32(0.3)}, [0.6, NAN, NAN]),
    "a fill value of its own": ("i2", [-32767], {"_FillValue": 5}, [-32767, NAN, NAN]),
    "a wider range": ("f4", [0.1, 1.1, 1.2], {"valid_range": [0.1, 1.1]}, [0.1, 1.1, NAN]),
    "a packed range": ("i2", [-1, 100, 101], {"valid_range": [0, 100], "scale_factor": 0.5}, [NAN, 50, NAN]),
    "an unpacked range": ("i2", [-1, 100, 201], {"valid_max": 100.2, "scale_factor": 0.5}, [-0.5, 50, NAN]),
    "unsigned": ("i1", [-56, -1, -127], {"_Unsigned": "true", "_FillValue": -1}, [200, NAN, 129]),
    "unsigned, packed and limited": (
        "i2",
        [-25536, -2],
        {"_Unsigned": "true", "scale_factor": 0.5, "valid_range": np.int16([0, -6])},
        [20000, NAN, NAN],
    ),
    "ScaleFactor": ("i2", [2, 4, 6], {"ScaleFactor": 0.25, "Offset": 0.0}, [0.5, 1, 1.5]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_route_gives_the_same_values(tmp_path, case):
    *written, expected = CASES[case]
    path = with_y(tmp_path, *written)
    for route, read in ROUTES.items():
        assert_allclose(read(path)[1], expected, rtol=1e-7, err_msg=route)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    stored=st.lists(st.integers(-200, 200), min_size=1, max_size=3),
    scale=st.sampled_from([-2.0, 0.01, 3.0]),
    shift=st.floats(-1e3, 1e3),
    missing=st.integers(-2, 0),
)
def test_plain_cf_packing_agrees_with_the_netcdf_library(tmp_path_factory, stored, scale, shift, missing):
    attributes = {"scale_factor": scale, "add_offset": shift, "missing_value": np.int16(missing)}
    path = with_y(tmp_path_factory.mktemp("cf"), "i2", stored, attributes | {"valid_max": np.int16(100)})
    with netCDF4.Dataset(path) as file:
        expected = file["y"][:].filled(NAN)
    for route in ("netCDF", "xarray"):
        assert_allclose(ROUTES[route](path), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"ScaleFactor": 0.5, "Offset": 3.0}, "Offset of y suggests packing"),
        ({"Slope": 0.5}, "Slope of y suggests packing"),
        ({"ScaleFactor": [1.0, 2.0, 3.0]}, "must be one number"),
        ({"valid_range": [0, 1, 2]}, "must be two numbers"),
    ],
)
def test_packing_without_one_formula_is_refused(tmp_path, attributes, message):
    path = with_y(tmp_path, "i2", [1, 2, 3], attributes)
    for read in ROUTES.values():
        with pytest.raises(sb.InputError, match=message):
            read(path)


def test_nothing_is_unpacked_twice():
    by_hand = xr.DataArray([1.0, 2, 3], attrs={"scale_factor": 0.5})
    with pytest.raises(sb.InputError, match="may have been unpacked already"):
        sb.load(square_problem() | {"y": by_hand})


def test_encoding_meant_for_writing_changes_no_value():
    y = xr.DataArray([1.25, 2, 3])
    y.encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": None}
    assert_array_equal(sb.load(square_problem() | {"y": y}).y, [1.25, 2, 3])


def test_whole_numbers_in_memory_have_no_default_fill():
    assert sb.load(square_problem() | {"y": xr.DataArray(np.uint8([1, 2, 255]))}).y[2] == 255


def test_undecoded_identifiers_and_names_stay_whole(tmp_path):
    path = write_netcdf(tmp_path / "problem", square_problem(), "NETCDF3_CLASSIC")
    dataset = by_xarray(path, decode_cf=False).assign(id=((), 2**60 + 1, {"_FillValue": -1}))
    for source in (dataset, dict(dataset)):
        problem = sb.load(source)
        assert (problem.id, problem.model.names) == (str(2**60 + 1), ("co2_low", "co2_high", "albedo"))


def test_big_endian_unsigned_numbers(tmp_path):
    path = write_hdf5(tmp_path / "problem", square_problem() | {"y": np.array([1, 2, -25536], ">i2")})
    with h5py.File(path, "a") as file:
        file["y"].attrs.update(_Unsigned=np.bytes_("true"), comment=h5py.Empty("f"), scale="linear")
    assert_array_equal(sb.load(path).y, [1, 2, 40000])


def test_open_netcdf_variables_are_refused(tmp_path):
    path = write_netcdf(tmp_path / "problem", square_problem())
    with netCDF4.Dataset(path) as file, pytest.raises(sb.InputError, match="give the file's path"):
        sb.load(file.variables)
