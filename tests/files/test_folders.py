"""A folder of text files is read as it was meant, or refused with the option that settles it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb
from strictbounds._cli.main import main

IDENTITIES = [f"1{mark}0{mark}0\n0{mark}1{mark}0\n0{mark}0{mark}1\n" for mark in ",; \t"]


@pytest.fixture
def folder(tmp_path):
    """K = I, h = (1, 1, 1), y = (1000, 1000, 1000) and unit noise, with some files replaced."""

    def write(**texts):
        usual = {"K": IDENTITIES[0], "h": "1\n1\n1\n", "y": "1000\n1000\n1000\n", "noise_std": "1\n"}
        for name, text in (usual | texts).items():
            (tmp_path / (name if "." in name else f"{name}.txt")).write_text(text, encoding="utf-8")
        return tmp_path

    return write


def ends(path, **options):
    (row,) = sb.files.solve(path, **options)
    return row.lower, row.upper


@pytest.mark.parametrize(
    "text", ["30.0 40.0\t1.0\n", "30.0\t40.0 1.0\n", "\t30 \t40  1\t\n", "30,0 40,0\t1,0"]
)
def test_tabs_among_spaces(folder, text):
    assert_allclose(ends(folder(noise_std=text)), [2902.0, 3098.0], atol=0.05)


@pytest.mark.parametrize("K", [*IDENTITIES, "1,0;0;0\n0;1;0\n0;0;1\n"])
@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_values_and_errors_are_never_joined(folder, K, options):
    path = folder(K=K, y="value,error\n900,30\n500,20\n300,10\n")
    with pytest.raises(sb.InputError, match=r"\(value, error\).*--column y="):
        sb.load(path, **options)
    assert sb.load(path, columns={"y": "Value"}, **options).y.tolist() == [900, 500, 300]


@pytest.mark.parametrize("K", IDENTITIES)
@pytest.mark.parametrize(
    "y",
    [
        "0.001,900\n0.002,500\n0.004,300\n",
        "4 900\n1 500\n2 300\n",
        "1,900\n2,500\n4,300\n",
        "t;y\n0,001;900\n0,002;500\n0,004;300\n",
        "0.001,900,30,1\n0.002,500,20,1\n0.004,300,10,1\n",
    ],
)
def test_an_axis_is_not_read_as_data(folder, K, y):
    with pytest.raises(sb.InputError, match="--column"):
        sb.load(folder(K=K, y=y))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"y": "0.001,0.002,0.004\n900,500,300\n"}, "2 rows .* --axes y=draw,channel"),
        ({"y": "value,900,500,300\nerror,30,20,10\n"}, r"2 rows \(value, error\)"),
        ({"y": "0.1,900\n0.2,500\n0.4,300\n", "noise_std": "0.1,3\n0.2,2\n0.4,1\n"}, "--column y="),
        ({"noise_std": "0.1,3\n0.2,2\n0.4,1\n"}, "--column noise_std="),
        ({"h": "pressure,weight\n850,0.2\n500,0.5\n100,0.3\n"}, "--column h="),
        ({"K": IDENTITIES[1], "y": "900,30\n500,20\n300,10\n"}, "--decimal , .* --separator ,"),
        ({"noise_std": "100 200\t1\n"}, "one number or several.*--separator"),
        ({"noise_std": "30;40,1 2\n1\n"}, "line 1"),
        ({"noise_std": "<0.5\n1\n"}, "line 1: '<0.5' is not a number"),
        ({"y": "9OO,500,300\n900,500,300\n"}, "line 1: '9OO' is not a number"),
        ({"y": "90%,3\n50%,2\n30%,1\n"}, "line 1: '90%' is not a number"),
        ({"y": 'y,note\n1,"a\n2,b"\n3,c\n4,d\n'}, "line 2: a quotation mark"),
        ({"y": "a,1\nb,oops\nc,3\nd,4\ne,5\n"}, "line 2: 'oops' is not a number"),
        ({"noise_std": "about 0.5\n1\n"}, "line 1: 'about 0.5' is not a number"),
        ({"names": "a,low\nb,middle\nc,high\n"}, "--column names="),
        ({"y": "a 1,5\nb 2,5\nc 3,5\n"}, "'a 1' may be a label or hold a value"),
        ({"y": "a 1.5\t9\nb 2.5\t8\nc 3.5\t7\n"}, "'a 1.5' may be a label"),
        ({"noise_std": "30,40 # watts\n"}, "'40 # watts' may be a label"),
        ({"offset.xlsx": "PK"}, r"offset\.xlsx seems to hold offset"),
        ({"offset.csv": "1", "offset.txt": "2"}, "--map offset=FILE"),
        ({"Offset.csv.txt": "1"}, "seems to hold offset"),
    ],
)
def test_what_could_be_misread_is_refused(folder, texts, message):
    with pytest.raises(sb.InputError, match=message):
        sb.load(folder(**texts))


@pytest.mark.parametrize(
    ("y", "options", "values"),
    [
        ("900,30\n500,20\n300,10\n", {"decimal": ","}, [900.3, 500.2, 300.1]),
        ("900,30\n500,20\n300,10\n", {"separator": ",", "columns": {"y": 0}}, [900, 500, 300]),
        ("900,30\n500,20\n300,10\n", {"columns": {"y": 1}}, [30, 20, 10]),
        ("1 900\n1 500\n1 300\n", {"separator": "tab"}, [1900, 1500, 1300]),
        ("1 900\n1 500\n1 300\n", {"axes": {"y": "channel,draw"}}, [[1, 1, 1], [900, 500, 300]]),
        ("1 900,5;1 500;3\n", {}, [1900.5, 1500, 3]),
        ("#a,1\n#b,2\n#c,3\n", {}, [1, 2, 3]),
        ("sep=;\n1;5;3\n", {}, [1, 5, 3]),
        ("level 1\t4\nlevel 2\t5\nlevel 3\t6\n", {}, [4, 5, 6]),
        ("Run 7\n\n1 5 3\n", {}, [1, 5, 3]),
        ("Year,2021\n\nchannel,y\na,1\nb,2\nc,3\n", {}, [1, 2, 3]),
    ],
)
def test_what_settles_a_reading(folder, y, options, values):
    K = "1\n0\n0\n" if options.keys() & {"separator"} else IDENTITIES[1]
    h = "1\n" if options.keys() & {"separator"} else "1\n1\n1\n"
    assert sb.load(folder(K=K, h=h, y=y), **options).y.tolist() == values


@pytest.mark.parametrize("name", ["offset.dat", "OFFSET.DAT", "offset.tsv"])
def test_an_offset_is_read_whatever_its_suffix(folder, name):
    assert_allclose(ends(folder(**{name: "100\n100\n100\n"})), [2696.6, 2703.4], atol=0.05)


def test_unknown_files_are_named(folder, capsys):
    path = folder(**{"ofset.dat": "100\n", "plot.png": "", "K.xlsx": ""})
    (path / "older").mkdir()
    named = "Not read from the input: ofset, K.xlsx, older/, plot.png."
    assert main(["solve", str(path)]) == 0
    assert named in capsys.readouterr().out
    with pytest.warns(UserWarning, match=named):
        sb.load(path)


def test_one_table_gives_values_and_errors(folder, tmp_path_factory, capsys):
    path = folder(y="value,error\n1000,30\n1000,40\n1000,1\n")
    (path / "noise_std.txt").unlink()
    words = ["--map", "y=y", "--map", "noise_std=y", "--column", "y=value", "--column", "noise_std=1"]
    assert main(["solve", str(path), *words, "--separator", ",", "--format", "csv"]) == 0
    assert "2901.98" in capsys.readouterr().out
    config = tmp_path_factory.mktemp("settings") / "mine.toml"
    config.write_text(
        'separator = ","\nvariables = {y = "y", noise_std = "y"}\ncolumns = {y = "value", noise_std = 1}\n'
    )
    assert_allclose(ends(path, config=config), [2902.0, 3098.0], atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "separator must be"),
        ({"columns": {"y": 4}}, "no column 4"),
        ({"columns": {"y": "value"}}, "no columns named 'value'"),
        ({"columns": {"why": 0}}, "not one of our array names"),
        ({"columns": {"offset": 0}}, "no variable offset"),
    ],
)
def test_bad_options_are_named(folder, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.load(folder(), **options)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 5), st.sampled_from([2, 3, 7, 200])),
    marks=st.sampled_from(
        [(",", "."), (", ", "."), *((s, d) for s in [";", "\t", "|", " ", "   "] for d in ".,")]
    ),
    style=st.sampled_from(["%.2f", "%.18e", "%9.4f"]),
    title=st.sampled_from(["", "Jacobian of 3 March 2021, second try\n\n", "# 2 3\n"]),
)
def test_a_matrix_is_read_back_exactly(tmp_path_factory, seed, shape, marks, style, title):
    separator, decimal = marks
    cells = np.char.mod(style, np.random.default_rng(seed).normal(0, 300, shape))
    path = tmp_path_factory.mktemp("problem")
    (path / "K.dat").write_text(title + "\n".join(map(separator.join, np.char.replace(cells, ".", decimal))))
    (path / "h.dat").write_text("1\n" * shape[1])
    (path / "noise_std.dat").write_text("1\n")
    assert_array_equal(sb.load(path).model.K, cells.astype(float))
