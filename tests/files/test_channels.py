"""Channels that a file flags, or that the user leaves out."""

import files_support as support
import numpy as np
import pandas as pd
import pytest
from files_support import NAMES, direct, ends, stack
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb
from strictbounds._cli.main import main

KEPT = [0, 2, 3, 6]
FLAGS = np.array([0, 1, 0, 0, 4, 1, 0])


def one_problem():
    arrays = stack(1)
    return {name: arrays[name][0] for name in ("K", "y", "noise_std")} | {"h": arrays["h"], "lower": 0.0}


@pytest.mark.parametrize("write", [support.write_npz, support.write_hdf5, support.write_mat])
def test_flagged_channels_may_hold_anything(tmp_path, write):
    arrays = one_problem()
    arrays["y"][1] = arrays["K"][4] = np.nan
    arrays["noise_std"][5] = 0
    problem = sb.load(write(tmp_path / "problem", arrays | {"bad_channels": FLAGS}))
    assert_array_equal(ends(problem), direct(arrays, channels=KEPT))


@pytest.mark.parametrize("dropped", ["1,4-5", [1, "4-5"], np.array([1, 4, -2]), FLAGS != 0])
def test_the_option_drops_what_the_model_would(dropped):
    arrays = one_problem()
    del arrays["noise_std"]
    arrays |= {"noise_cov": np.eye(7) + 0.5, "offset": np.arange(7.0) / 10}
    whole = sb.load(arrays)
    expected = sb.Problem(whole.model.without_channels([1, 4, 5]), whole.y[KEPT])
    assert_allclose(ends(sb.load(arrays, drop_channels=dropped)), ends(expected), rtol=1e-12)


def test_labels_find_the_channel_in_every_table():
    arrays, labels = one_problem(), ["a", "1-2", "c", "d", "758.5", "901", "g"]
    tables = {name: pd.Series(arrays[name], labels)[::-1] for name in ("y", "noise_std")}
    tables["K"] = pd.DataFrame(arrays["K"], labels, NAMES)
    for options in ({"drop_channels": ["1-2", 758.5, 901]}, {"drop_channels": "1-2, 758.5, 901"}):
        assert_array_equal(ends(sb.load(arrays | tables, **options)), direct(arrays, channels=KEPT))
    tables["bad_channels"] = pd.Series([0, 1, 0, 0, 1, 0, 0], labels)[::-1]
    assert_array_equal(ends(sb.load(arrays | tables, drop_channels=901)), direct(arrays, channels=KEPT))


def test_each_sounding_has_its_own_flags_and_padding(tmp_path):
    arrays, flags = stack(3), np.zeros((3, 7))
    flags[0, 2] = flags[1, 3] = 1
    flags[2, 6] = np.nan
    path = support.write_hdf5(tmp_path / "day", arrays | {"bad_channels": flags, "num_channels": [7, 7, 6]})
    output = tmp_path / "day.csv"
    command = ["solve", str(path), "--method", "one-at-a-time", "--drop-channels", "0", "-o", str(output)]
    assert main(command) == 0
    kept = [[1, 3, 4, 5, 6], [1, 2, 4, 5, 6], [1, 2, 3, 4, 5]]
    expected = [direct(arrays, i, channels) for i, channels in enumerate(kept)]
    assert_allclose(sb.files.read_results(output)[["lower", "upper"]], expected, rtol=1e-10)


def test_a_settings_file_drops_channels(tmp_path):
    (config := tmp_path / "settings.toml").write_text('drop_channels = [1, "4-5"]')
    assert_array_equal(sb.load(one_problem(), config=config).y, one_problem()["y"][KEPT])


@pytest.mark.parametrize(
    ("extra", "dropped", "message"),
    [
        ({}, 7, "not a label or a position among 7"),
        ({}, "5-2", "not a rising range"),
        ({}, "0-99999999999", "not a rising range"),
        ({}, "0-6", "keep at least one"),
        ({}, FLAGS, "listed twice"),
        ({"bad_channels": [1, 4]}, None, "needs a flag for each of the 7 channels"),
    ],
)
def test_mistaken_channels(extra, dropped, message):
    with pytest.raises(sb.InputError, match=message):
        sb.load(one_problem() | extra, drop_channels=dropped)
