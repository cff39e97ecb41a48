"""CSV files as people save them."""

import csv

import numpy as np
import pandas as pd
import pytest
from files_support import NAMES, direct, ends, square_problem, write_folder
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import strictbounds as sb
from strictbounds._cli.mixture_tables import named_table
from strictbounds._support.csv_writing import write_table
from strictbounds.files._settings import Dialect


def european(text):
    return text.replace(",", ";").replace(".", ",")


STYLES = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: european(text).replace(";", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "bars": lambda text: text.replace(",", "|"),
    "padded": lambda text: text.replace(",", " , "),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Retrieval of 3 March 2021\n\n" + text,
    "title from a spreadsheet": lambda text: "Run 7;;\n;;\n" + european(text),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "comment": lambda text: "# written by hand, 2021\n" + text,
    "quoted decimal commas": lambda text: "".join(
        '"' + european(line).replace(";", '","') + '"\n' for line in text.splitlines()
    ),
}


@pytest.fixture
def table_of(tmp_path):
    def read(text, *columns, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
        return named_table(tmp_path / "table.csv", columns, Dialect(**options))

    return read


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_a_folder_in_any_style(tmp_path, style):
    arrays = square_problem()
    problem = sb.load(write_folder(tmp_path / "problem", arrays, style))
    assert problem.model.names == tuple(NAMES)
    assert_array_equal(ends(problem), direct(arrays))


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize("hint", [(), ("truth", "xco2_lite")])
def test_a_named_table_in_any_style(table_of, style, hint):
    table = table_of(
        style("Id,Site,Truth,XCO2_Lite\n2021030112345671,PA,410.5,-1e-3\n007,OC,NA,2.25\n"), *hint
    )
    assert table.texts("id") == ["2021030112345671", "007"]
    assert_array_equal([table.numbers("truth"), table.numbers("xco2 lite")], [[410.5, np.nan], [-1e-3, 2.25]])


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("channels", [["a", "b", "c"], pd.Index([758.1, 758.2, 758.3], name="Wavelength")])
def test_labelled_rows_and_columns_in_another_order_and_case(tmp_path, options, channels):
    arrays = square_problem()
    pd.DataFrame(arrays["K"], channels, NAMES).to_csv(tmp_path / "k.CSV", **options)
    pd.Series(arrays["h"], [name.upper() for name in NAMES], name="XCO2")[::-1].to_csv(
        tmp_path / "H.csv", **options
    )
    pd.Series(arrays["y"], channels, name="radiance")[::-1].to_csv(tmp_path / "y.csv", **options)
    pd.Series(arrays["noise_std"]).to_csv(tmp_path / "Noise std.csv", **options)
    pd.DataFrame([arrays["lower"]], columns=NAMES).iloc[:, ::-1].to_csv(
        tmp_path / "lower.csv", index=False, **options
    )
    problem = sb.load(tmp_path)
    assert problem.model.functional_names == ("XCO2",)
    assert_array_equal(ends(problem), direct(arrays))


def test_notes_beside_an_array_and_an_empty_first_cell(tmp_path):
    folder = write_folder(tmp_path / "problem", square_problem())
    (folder / "h.csv").write_text("h,state,note\n0,Albedo,ok\n0.25,CO2 high,ok\n0.75,CO2 low,ok\n")
    (folder / "y.csv").write_text(",1.5,2.5\n3.5,4.5,5.5\n")
    problem = sb.load(folder)
    assert problem.model.h.tolist() == [0.75, 0.25, 0]
    assert_array_equal(problem.y, [[np.nan, 1.5, 2.5], [3.5, 4.5, 5.5]])


def test_a_failed_formula_in_the_first_row_is_no_header(tmp_path):
    folder = write_folder(tmp_path / "problem", square_problem())
    (folder / "y.csv").write_text("#DIV/0!,#REF!,#VALUE!\n1,2,3\n4,5,6\n")
    with pytest.raises(sb.InputError, match="line 1: '#DIV/0!' is not a number"):
        sb.load(folder)


def test_names_beside_other_columns(tmp_path):
    folder = write_folder(tmp_path / "problem", square_problem())
    (folder / "names.csv").write_text("Name,unit,note\nco2_low,ppm,a\nco2_high,ppb,\nalbedo,,c\n")
    assert sb.load(folder).model.names == tuple(NAMES)


def test_headers_that_could_be_data_are_refused(tmp_path):
    for name in ("K", "h", "y", "noise_std"):
        pd.DataFrame(square_problem()[name]).to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(sb.InputError, match="may be headers or data"):
        sb.load(tmp_path)


def test_labels_that_disagree_with_nothing_to_align_them_are_refused():
    y, std = pd.Series([1.0, 2], ["a", "b"]), pd.Series([1.0, 2], ["b", "a"])
    with pytest.raises(sb.InputError, match="different orders"):
        sb.load({"K": np.eye(2), "h": [1, 1], "y": y, "noise_std": std})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a;b\n1.234,5;1\n2.000;2\n", [1234.5, 2000]),
        ('a,b\n"1,234.5",1\n"2,000",2\n', [1234.5, 2000]),
        ("a;b\n1,234;1\n−2;2\n", [1.234, -2]),
        ("a;b\n1.234;0.5\n", [1.234]),
        ("a\n1,5\n2\n", [1.5, 2]),
        ("a,b\n,1\n2,3\n", [np.nan, 2]),
        ("b,a\n1,\n2,3\n", [np.nan, 3]),
        ("b,a,c\nPA,,\nOC,3,4\n", [np.nan, 3]),
        ("id,a\n#1,2\n#2,3\n", [2, 3]),
        ("a,b\n#N/A,1\n2,3\n", [np.nan, 2]),
        ("Exported;2021\na;b\n1,5;2\n", [1.5]),
    ],
)
def test_numbers(table_of, text, values):
    assert_array_equal(table_of(text, "a").numbers("a"), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1.234;1\n", r"line 2: '1\.234' is ambiguous"),
        ('a,b\n"1,234",1\n', "line 2: '1,234' is ambiguous"),
        ("a;b\n1,5;1\n2.5;1\n", r"line 3: '2\.5' is not a number"),
        ("a,b\nppm,ppb\n1,2\n", "line 2: 'ppm' is not a number"),
        ("a,b\n1,2\n3\n", "line 3: 1 cell"),
        ("a,b\n1,5,2,5\n", "line 2: 4 cell"),
        ("a\n1\n#DIV/0!\n2\n", "line 3: '#DIV/0!' is not a number"),
        ("b,a\nPA,1\nTotal,1\n", "line 3: this looks like a row of totals"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("x,y\n1,2\n", r"no columns named 'a'; it has \['x', 'y'\]"),
        ("1,2\n3,4\n", "no header"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_ambiguous_and_broken_tables_name_the_cause(table_of, text, message):
    with pytest.raises(sb.InputError, match=message):
        table_of(text, "a").numbers("a")


def test_a_declared_decimal_mark_settles_it(table_of):
    assert [table_of("a;b\n1.234;1\n", decimal=mark).numbers("a")[0] for mark in ".,"] == [1.234, 1234]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(
        tmp_path / "out.csv", ["=a", "b"], [["=1+1", -1.5], ["@x", "-2.5"], ["-x", np.nan], [" +x", None]]
    )
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'=a", "b"], ["'=1+1", "-1.5"], ["'@x", "-2.5"], ["'-x", ""], ["' +x", ""]]


@given(
    st.lists(st.tuples(st.floats(), st.floats(), st.text("ab ,;\"'", min_size=1)), min_size=1, max_size=6),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_what_pandas_writes_is_read_back_exactly(tmp_path_factory, rows, style):
    assume(np.isfinite([row[:2] for row in rows]).any())  # a table with no finite number in it is refused
    frame, path = pd.DataFrame(rows, columns=["u", "w", "note"]), tmp_path_factory.mktemp("csv") / "table.csv"
    frame.assign(note="n" + frame.note + "n").to_csv(path, sep=style[0], decimal=style[1], index=False)
    table = named_table(path, ["u", "w"], Dialect())
    assert_array_equal([table.numbers("u"), table.numbers("w")], [frame.u, frame.w])
    assert table.texts("note") == [f"n{note}n" for note in frame.note]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_results_that_a_spreadsheet_saved_again(tmp_path, options):
    arrays = square_problem() | {"K": np.ones((3, 3)), "y": np.array([0.0, 50, 100])}
    with pytest.warns(sb.ModelMisfitWarning):
        results = sb.files.solve(arrays, output=tmp_path / "results.csv").to_pandas()
    saved = results.assign(rejected="TRUE", format_version=1).rename(columns=str.title)
    (tmp_path / "saved.csv").write_text("Run 7\n\n" + saved.to_csv(index=False, **options), encoding="utf-8")
    pd.testing.assert_frame_equal(sb.files.read_results(tmp_path / "saved.csv"), results, check_exact=True)
