"""Arrays whose shapes do not show which way round they are, and labels that do."""

import files_support as support
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from files_support import NAMES, direct, ends, square_problem, stack, write_folder, write_mat
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb
from strictbounds._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::strictbounds.ModelMisfitWarning")
V2 = "one-at-a-time"
SQUARE = np.array([[1.0, 2, 0], [0, 1, 3], [0.5, 0, 1]])
CHANNELS = list("abcdefg")


def assert_solves(source, arrays, **options):
    rows = list(sb.files.solve(source, V2, **options))
    expected = [direct(arrays, i) for i in range(len(arrays["y"]))]
    assert_allclose([(row.lower, row.upper) for row in rows], expected, rtol=1e-12)
    return rows


def shared_jacobian(count):
    arrays = stack(count)
    arrays["K"][:] = arrays["K"][0]
    return arrays, arrays | {"K": arrays["K"][0]}


@pytest.mark.parametrize("write", [support.write_hdf5, write_mat, support.write_mat73, write_folder])
@pytest.mark.parametrize(
    ("role", "rows", "columns"), [("h", "functional", "state"), ("y", "draw", "channel")]
)
def test_a_square_h_or_y_needs_its_axes(tmp_path, write, role, rows, columns):
    path = write(tmp_path / "problem", square_problem() | {role: SQUARE})
    with pytest.raises(
        sb.InputError, match=f"--axes {role}={rows},{columns} or --axes {role}={columns},{rows}"
    ):
        sb.load(path)
    for options, expected in [
        ({"axes": {role: f"{rows},{columns}"}}, SQUARE),
        ({"axes": {role: [columns, rows]}}, SQUARE.T),
        ({"transpose": role}, SQUARE.T),
    ]:
        problem = sb.load(path, **options)
        assert_array_equal(problem.y if role == "y" else problem.model.h, expected)


def test_a_problem_file_has_rows_by_definition(tmp_path):
    problem = sb.load(support.write_npz(tmp_path / "problem", square_problem() | {"h": SQUARE, "y": SQUARE}))
    assert_array_equal([problem.model.h, problem.y], [SQUARE, SQUARE])


def test_symmetry_labels_or_dimensions_settle_a_square_h():
    arrays = square_problem()
    assert_array_equal(sb.load(arrays | {"h": np.eye(3)}).model.h, np.eye(3))
    table = pd.DataFrame(SQUARE, ["u", "v", "w"], NAMES)
    for h in (table, table.T):
        assert_array_equal(sb.load(arrays | {"h": h}).model.h, SQUARE)
    with pytest.raises(sb.InputError, match="--axes h="):
        sb.load(arrays | {"h": pd.DataFrame(SQUARE, NAMES, NAMES)})
    dataset = xr.Dataset({"K": (("x", "band"), arrays["K"].T), "h": (("x", "f"), SQUARE.T), "noise_std": 1.0})
    assert_array_equal(sb.load(dataset).model.h, SQUARE)
    assert_array_equal(sb.load(dataset).model.K, arrays["K"])


def test_an_h_with_as_many_rows_as_soundings(tmp_path, capsys):
    arrays, h = stack(2), SQUARE[:2]
    path = support.write_hdf5(tmp_path / "day", arrays | {"h": h})
    assert main(["solve", str(path)]) == 2
    assert "--axes h=sounding,state or --axes h=functional,state" in capsys.readouterr().err
    assert main(["solve", str(path), "--axes", "h=sounding,state"]) == 0
    (config := tmp_path / "axes.toml").write_text('[axes]\nh = ["functional", "state"]\n')
    assert_array_equal(sb.load(path, sounding=1, config=config).model.h, h)
    assert_array_equal(sb.load(path, sounding=1, axes={"h": "sounding,state"}).model.h, h[1])
    for names, expected in ((["xco2"], h[1]), (["a", "b"], h)):
        assert_array_equal(
            sb.load(arrays | {"h": h, "functional_names": names}, sounding=1).model.h, expected
        )
    weights = np.random.default_rng(0).uniform(size=(101, 3))
    assert_array_equal(sb.load(stack(101) | {"h": weights}, sounding=9).model.h, weights[9])


def test_as_many_soundings_as_channels(tmp_path):
    arrays = stack(7)
    std = arrays["noise_std"][0]
    with pytest.raises(sb.InputError, match="noise_std=channel or --axes noise_std=sounding"):
        sb.load(arrays | {"noise_std": std}, sounding=1)
    for word, expected in (("channel", std), ("sounding", std[1])):
        problem = sb.load(arrays | {"noise_std": std}, sounding=1, axes={"noise_std": word})
        assert (problem.model.noise.std == expected).all()
    pages = arrays | {"K": np.moveaxis(arrays["K"], 0, -1), "prior_mean": np.ones(3)}
    with pytest.raises(sb.InputError, match="y=sounding,channel or --axes y=channel,sounding"):
        sb.files.solve(path := write_mat(tmp_path / "day", pages))
    assert_solves(path, arrays, axes=dict.fromkeys(["y", "noise_std"], "sounding,channel"))


def test_a_stack_as_fortran_writes_it():
    arrays = stack(5)
    assert_solves(arrays | {"K": arrays["K"].swapaxes(1, 2)}, arrays, axes={"K": "sounding,state,channel"})


@pytest.mark.parametrize(
    "options",
    [
        {"axes": {"K": "channel"}},
        {"axes": {"h": "channel"}},
        {"axes": {"y": "draw,channel"}},
        {"axes": {"y": 1}},
    ],
)
def test_axes_that_do_not_fit_are_refused(options):
    with pytest.raises(sb.InputError, match=r"name each axis|do not fit"):
        sb.load(square_problem(), **options)


def as_dataset(arrays, s, n):
    variables = {name: ((s, n), arrays[name]) for name in ("y", "noise_std")}
    variables |= {name: ("x", arrays[name]) for name in ("h", "lower")}
    return xr.Dataset(variables | {"K": ((s, n, "x")[-arrays["K"].ndim :], arrays["K"])})


def test_dimensions_with_other_names():
    arrays = stack(5)
    assert_solves(as_dataset(arrays, "run", "time"), arrays)
    assert_solves(as_dataset(arrays, "obs", "wavelength").transpose("wavelength", "x", "obs"), arrays)
    unknown = as_dataset(arrays, "i", "j").transpose("j", "x", "i")
    with pytest.raises(sb.InputError, match="--axes K=channel,state,sounding"):
        sb.files.solve(unknown)
    assert_solves(unknown, arrays, axes={"K": "channel,state,sounding"})


def test_dimensions_settle_a_square_y_with_a_shared_jacobian():
    arrays, shared = shared_jacobian(7)
    assert_solves(as_dataset(shared, "obs", "band").transpose("band", "x", "obs"), arrays)


def test_a_coordinate_or_a_column_gives_the_identifiers(tmp_path):
    arrays, shared = shared_jacobian(4)
    as_dataset(arrays, "sounding", "band").assign_coords(sounding=arrays["id"]).to_netcdf(tmp_path / "day.nc")
    folder = write_folder(tmp_path / "day", {name: shared[name] for name in ("K", "h", "noise_std", "lower")})
    pd.DataFrame(arrays["y"], pd.Index(arrays["id"], name="Sounding ID"), CHANNELS).to_csv(folder / "y.csv")
    for source in (tmp_path / "day.nc", folder):
        assert [row.id for row in assert_solves(source, arrays)] == list(map(str, arrays["id"]))


def test_a_stack_of_labelled_tables_is_aligned_or_refused():
    arrays, shared = shared_jacobian(4)
    y, std = (pd.DataFrame(arrays[name], arrays["id"], CHANNELS) for name in ("y", "noise_std"))
    shared |= {"K": pd.DataFrame(shared["K"], CHANNELS, NAMES), "y": y.iloc[:, ::-1], "noise_std": std}
    assert_solves(shared, arrays)
    with pytest.raises(sb.InputError, match="soundings in different orders"):
        sb.files.solve(shared | {"noise_std": std[::-1]})


def test_data_arrays_are_aligned_and_decoded():
    arrays = square_problem()
    K = xr.DataArray(arrays["K"], {"band": CHANNELS[:3], "x": NAMES})
    packed = xr.DataArray(np.int16(4 * arrays["y"]), {"band": K.band}, attrs={"scale_factor": 0.25})
    given = arrays | {"K": K, "y": packed[::-1], "h": pd.Series(arrays["h"], NAMES)[::-1]}
    assert_array_equal(ends(sb.load(given)), direct(arrays))
    dataset = xr.Dataset({"K": K, "y": packed.assign_attrs(_FillValue=10), "h": ("x", arrays["h"])})
    with pytest.raises(sb.InputError, match=r"y\[0\] is NaN"):
        sb.load(dataset.assign(noise_std=1.0))


def test_an_open_hdf5_file_is_not_read_without_its_fill_values(tmp_path):
    path = support.write_hdf5(tmp_path / "problem", square_problem())
    with h5py.File(path) as file, pytest.raises(sb.InputError, match="give the file's path"):
        sb.load(file)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("y", "freq,radiance\n758.1,2.5\n758.2,-0.5\n758.3,7.25\n", r"2 columns \(freq, radiance\)"),
        ("y", "1,2.5\n2,-0.5\n3,7.25\n", "may not all be values of y"),
        ("h", "level,weight\n1,0.75\n2,0.25\n3,0\n", "may not all be values of h"),
        ("y", "channel,y\n2,-0.5\n1,2.5\n3,7.25\n", "y is numbered out of order"),
        ("id", "2.02103E+15\n", "lost digits"),
    ],
)
def test_tables_that_would_be_misread(tmp_path, name, text, message):
    folder = write_folder(tmp_path / "problem", square_problem())
    (folder / f"{name}.csv").write_text(text)
    with pytest.raises(sb.InputError, match=message):
        sb.load(folder)


def test_draws_in_columns(tmp_path):
    folder = write_folder(tmp_path / "problem", square_problem())
    (folder / "y.csv").write_text("run 1,run 2\n1.5,2\n3,4\n5,6\n")
    assert sb.load(folder).y.tolist() == [[1.5, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize("write", [write_mat, support.write_mat73, None])
def test_cells_or_lists_of_soundings_with_different_channels(tmp_path, write):
    arrays, counts = stack(4), [7, 5, 4, 6]
    ragged = {name: [arrays[name][i, :n] for i, n in enumerate(counts)] for name in ("K", "y", "noise_std")}
    ragged["K"][1] = scipy.sparse.csc_array(ragged["K"][1])
    cells = {name: np.fromiter(parts, object) for name, parts in ragged.items()}
    rows = sb.files.solve(write(tmp_path / "day", arrays | cells) if write else arrays | ragged, V2)
    expected = [direct(arrays, i, slice(n)) for i, n in enumerate(counts)]
    assert_allclose([(row.lower, row.upper) for row in rows], expected, rtol=1e-12)


def test_the_names_of_matlabs_optimisers(tmp_path):
    arrays = {name: value for name, value in square_problem().items() if name != "lower"}
    path = write_mat(tmp_path / "problem", arrays | {"lb": 0, "ub": [7, 8, 9], "Aeq": [1, 1, 0], "beq": 3})
    C = sb.load(path).model.constraints
    assert (C.lower.tolist(), C.upper.tolist(), C.b_eq.tolist()) == ([0, 0, 0], [7, 8, 9], [3])


def test_a_matlab_struct_array_is_a_stack(tmp_path):
    arrays, own = stack(4), ("K", "y", "noise_std", "id")
    rows = [(*(arrays[name][i] for name in own), arrays["h"], arrays["lower"]) for i in range(4)]
    structs = np.array(rows, [(name, "O") for name in (*own, "h", "lower")])
    solved = assert_solves(write_mat(tmp_path / "day", {"s": structs}), arrays)
    assert [row.id for row in solved] == list(map(str, arrays["id"]))


def test_a_stack_of_data_arrays_keeps_its_coordinates():
    arrays = stack(4)
    dataset = as_dataset(arrays, "sounding", "band").assign_coords(x=NAMES, sounding=arrays["id"])
    given = dict(dataset) | {"h": dataset.h[::-1], "y": dataset.y[::-1], "upper": None}
    assert [row.id for row in assert_solves(given, arrays)] == list(map(str, arrays["id"]))
    assert sb.load(given, sounding=0).model.names == tuple(NAMES)
    for change in ({"h": dataset.h.to_pandas()[::-1]}, {"K": [K.to_pandas() for K in dataset.K]}):
        with pytest.raises(sb.InputError, match="labels"):
            sb.files.solve(given | change)


@pytest.mark.parametrize("extra", [{"id": [1, 2]}, {"h": SQUARE[:2], "units": ["ppm", "hPa"]}])
def test_several_identifiers_or_units_are_not_merged(extra):
    with pytest.raises(sb.InputError, match="a problem has one text"):
        sb.load(square_problem() | extra)


def test_equal_values_do_not_choose_an_axis():
    with pytest.raises(sb.InputError, match="--axes h=sounding,state"):
        sb.files.solve(stack(2) | {"h": np.ones((2, 3))})


@pytest.mark.parametrize("write", [write_mat, support.write_mat73])
def test_each_element_of_a_struct_array_has_its_own_h_and_noise(tmp_path, write):
    arrays, h = stack(7), np.random.default_rng(0).uniform(size=(7, 3))
    fields = [(name, "O") for name in ("K", "y", "h", "noise_std", "lower")]
    rows = [(arrays["K"][i], arrays["y"][i], h[i], np.array([i + 1.0]), np.zeros((0, 0))) for i in range(7)]
    problem = sb.load(write(tmp_path / "day", {"s": np.array(rows, fields)}), sounding=2)
    assert_array_equal(problem.model.h, h[2])
    assert_array_equal(problem.y, arrays["y"][2])
    assert (problem.model.noise.std == 3).all()
