import io

import numpy as np
import pandas as pd
import pytest

import strictbounds as sb
from strictbounds._cli.main import main

FIT = [
    "mixture",
    "fit",
    "pairs.csv",
    "--truth",
    "true",
    "--retrieved",
    "seen",
    "--components",
    "1",
    "-o",
    "fit.npz",
]


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    true = rng.normal(400, 2, 80)
    ids = [f"0{2019012305211301 + i}" for i in range(80)]
    seen = true + np.tile([1, -1], 40) + rng.normal(0, 0.3, 80)
    table = pd.DataFrame({"id": ids, "site": ["=north", "south"] * 40, "true": true, "seen": seen})
    table.to_csv("pairs.csv", index=False)
    return table


def applied(capsys, *words, code=0):
    capsys.readouterr()
    assert main(["mixture", "apply", "fit.npz", *words]) == code
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"id": str})


def test_the_commands_give_the_library_result_and_keep_every_column(pairs, capsys):
    assert main(FIT) == 0
    result = applied(capsys, "pairs.csv", "--alpha", "0.5")
    given = sb.MixtureRegression.fit(pairs.true, pairs.seen, components=1).condition(pairs.seen)
    assert result.true_mean.to_numpy() == pytest.approx(given.mean)
    assert result.true_upper.to_numpy() == pytest.approx(given.quantile(0.75))
    assert result.id.tolist() == pairs.id.tolist()
    assert result.site[0] == "'=north"


def test_a_european_spreadsheet_gives_the_same_result(pairs, capsys):
    main(FIT)
    pairs.to_csv("other.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(applied(capsys, "other.csv"), applied(capsys, "pairs.csv"))


def test_strata_and_bad_rows(pairs, capsys):
    pairs.loc[:1, "seen"] = [-999999, np.nan]
    pairs.to_csv("pairs.csv", index=False)
    assert main([*FIT, "--by", "site"]) == 0
    assert [
        fit.selection.excluded for fit in sb.mixture.StratifiedRegression.load("fit.npz").fits.values()
    ] == [1, 1]
    new = {"site": ["=north", "south", "east", "south", "south"], "xco2": [400, 400, 400, 900, -999999]}
    pd.DataFrame(new).to_csv("new.csv", index=False)
    result = applied(capsys, "new.csv", "--retrieved", "xco2", code=1)
    assert result.mixture_status.tolist() == ["ok", "ok", "no model", "extrapolated", "missing"]
    assert result.true_mean[:2].tolist() == pytest.approx([399, 401], abs=0.2)


def test_labels_from_a_spreadsheet(pairs, capsys):
    sites = ["Park Falls", "Park\u00a0Falls"] * 40
    pairs.assign(site=sites, id="2.01901E+15").to_csv("pairs.csv", index=False)
    assert main([*FIT, "--group", "id"]) == 2
    assert "2.01901E+15 has lost digits" in capsys.readouterr().err
    assert main([*FIT, "--by", "site"]) == 0
    assert len(sb.mixture.StratifiedRegression.load("fit.npz").fits) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--retrieved", "absent"], "no columns named 'absent'"),
        (["--retrieved", "site"], "line 2"),
        (["--retrieved", "true"], "different columns"),
        (["--by", "id"], "too few samples"),
        (["--seed", "-1"], "--seed must be"),
        (["-o", "pairs.csv"], "exists"),
    ],
)
def test_bad_input_is_named(pairs, capsys, words, message):
    assert main([*FIT, *words]) == 2
    assert message in capsys.readouterr().err
