"""Figures show the numbers of the result that they are given, hide nothing, and keep text as text."""

import io
from functools import partial

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

import strictbounds as sb
from strictbounds import plots

ODD = r"_cost $\nosuch$ in $"  # as mathtext it cannot be drawn, and legends skip names that begin with "_"
TRUTHS = np.array([[[0.5, 1.0], [3.0, 1.0], [6.0, 2.0]], [[1.0, 4.0], [0.0, 0.0], [2.0, 2.0]]])


@pytest.fixture(scope="module")
def model():
    K, positive = [[1, 0.5], [0.5, 1]], sb.Constraints(lower=0)
    labels = {"names": [ODD, "b"], "functional_names": [ODD], "units": ODD}
    return sb.LinearModel(K, [1, 0], noise_std=1, constraints=positive, **labels)


@pytest.fixture(scope="module")
def grid(model):
    solvers = {ODD: sb.OptimalEstimation(model, [1, 1], np.eye(2)), "v1": sb.Simultaneous(model)}
    return sb.studies.grid_study(model, solvers, TRUTHS, 200, keep_intervals=True, distance_units=ODD)


@pytest.fixture
def ax():
    return plots.panels()[1]


def texts(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


FIGURES = {
    "against length": lambda model, grid, ax: plots.coverage_against_length(grid.study, ax),
    "by truth": lambda model, grid, ax: plots.coverage_by_truth(grid.study, ax),
    "coverages": lambda model, grid, ax: plots.coverage_distribution(grid.study, ax, solver=ODD),
    "biases": lambda model, grid, ax: plots.bias_distribution(grid.study, ax, solver=ODD),
    "ladder": lambda model, grid, ax: plots.interval_ladder(grid.study, ax, solver=ODD),
    "coverage map": lambda model, grid, ax: plots.coverage_map(grid, ax, solver=ODD),
    "bias map": lambda model, grid, ax: plots.bias_map(grid, ax, solver=ODD),
    "ranking": lambda model, grid, ax: plots.element_ranking(sb.rank_elements(model, [5, 5]), ax),
    "sweep": lambda model, grid, ax: plots.length_sweep(sb.sweep_range(model, [5, 5], 0, [0, 1]), ax),
    "singular": lambda model, grid, ax: plots.singular_values([3, 1, 0], ax, label=ODD),
}


@pytest.mark.parametrize("name", FIGURES)
def test_users_text_stays_text_and_no_setting_changes(model, grid, ax, name):
    before = dict(mpl.rcParams.copy())
    assert FIGURES[name](model, grid, ax) is ax
    assert ODD in texts(ax)
    assert dict(mpl.rcParams.copy()) == before


def test_without_axes_a_pyplot_figure_is_made(grid):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plots.coverage_by_truth(grid.study).figure is pyplot.gcf()
    pyplot.close()


def test_points_are_the_studys_and_series_differ_in_more_than_colour(grid, ax):
    first, second = plots.coverage_against_length(grid.study, ax).lines[:2]
    wanted = np.column_stack([grid.study.mean_length["v1"], grid.study.coverage["v1"]])
    np.testing.assert_array_equal(second.get_xydata(), wanted)
    assert first.get_marker() != second.get_marker()
    np.testing.assert_allclose(
        grid.study.chance_range["v1"], np.array(stats.binom.interval(0.95, 200, 0.95)) / 200
    )


def test_a_ladder_separates_hits_from_misses(grid, ax):
    held, missed = plots.interval_ladder(grid.study, ax, solver=ODD, truth=1, count=50).collections
    covers = grid.study.intervals[ODD].covers(3.0)[1, :50]
    assert 0 < covers.sum() < 50
    for lines, chosen in ((held, covers), (missed, ~covers)):
        lower_ends = np.array(lines.get_segments())[:, 0, 1]
        np.testing.assert_array_equal(lower_ends, grid.study.intervals[ODD].lower[1, :50][chosen])


def test_a_map_marks_the_soundings_that_undercover(grid, ax):
    plots.coverage_map(grid, ax, solver=ODD)
    np.testing.assert_array_equal(ax.collections[0].get_array(), grid.coverage[ODD])
    assert ax.lines[0].get_xydata()[:, ::-1].tolist() == np.argwhere(grid.coverage[ODD] < 0.95).tolist() != []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ends", "on_ladder"),
    [((0, np.inf), "unbounded"), ((np.nan, np.nan), "empty or failed (20)"), ((1, 1), "misses (20)")],
)
def test_unbounded_failed_and_point_intervals_are_shown(model, ends, on_ladder):
    grid = sb.studies.grid_study(model, {"odd": lambda y: ends}, TRUTHS, 20, keep_intervals=True)
    axes = plots.panels(2, 3)[1].ravel()
    plots.interval_ladder(grid.study, axes[0])
    plots.coverage_against_length(grid.study, axes[1])
    plots.bias_distribution(grid.study, axes[2])
    plots.coverage_distribution(grid.study, axes[3])
    plots.bias_map(grid, axes[4])
    shown = texts(plots.coverage_map(grid, axes[5]))
    assert on_ladder in shown
    assert "6 off the scale" in shown


def test_missing_intervals_are_counted_beside_coverage_and_length(model):
    def half(y):
        return (np.nan, np.nan) if y[0] > 9 else (0, 1)

    study = sb.coverage_study(model, half, [[0, 0], [99, 0]], 10)
    for draw in (plots.coverage_against_length, plots.coverage_by_truth, partial(plots.head_to_head, study)):
        assert "50% failed" in texts(draw(study, plots.panels()[1]))


def test_a_sweep_states_its_gain_whatever_the_scale(model, ax):
    sweep = sb.sweep_range(model, [5, 5], 1, [0, 1])  # by hand: a standard error of 2/√5, against 2√5/3
    assert "At best 40.0% shorter" in texts(plots.length_sweep(sweep, ax))


def test_infinite_lengths_are_labelled():
    model, (left, right) = sb.LinearModel([[1, 1, 0]], [1, 0, 0], noise_std=1), plots.panels(1, 2)[1]
    plots.element_ranking(sb.rank_elements(model, [0, 0, 0]), left)
    shown = texts(plots.length_sweep({"unseen": sb.sweep_range(model, [0, 0, 0], 2, [1, 2])}, right))
    assert "inf" in shown
    assert "unseen (2 unbounded)" in shown


def test_one_of_several_functionals_over_a_distribution(ax):
    model = sb.LinearModel(np.eye(2), np.eye(2), noise_std=1, functional_names=["a", "b"])
    study = sb.coverage_study(
        model, lambda y: (y - [9, -8], y + 9), stats.multivariate_normal([50, 50]), 30, keep_intervals=True
    )
    assert "misses (30)" in texts(plots.interval_ladder(study, ax, functional="b"))
    assert ax.get_ylabel() == "b less the truth"


def test_mistakes_are_named(model, grid, ax, tmp_path):
    with pytest.raises(sb.InputError, match="solver must be one of"):
        plots.interval_ladder(grid.study, ax)
    with pytest.raises(sb.InputError, match="keep_intervals=True"):
        plots.interval_ladder(sb.coverage_study(model, sb.Simultaneous(model), [1, 1], 5), ax)
    with pytest.raises(sb.InputError, match="figure format"):
        plots.save(ax, tmp_path / "figure.docx")
    plots.save(ax, tmp_path / "figure.pdf")
    with pytest.raises(sb.InputError, match="exists"):
        plots.save(ax.figure, tmp_path / "figure.pdf")
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
