"""The default method: its length, its coverage where that is hardest, and its time."""

import argparse
import itertools
import time
import warnings
from functools import partial

import numpy as np
from common import best_time, format_time, reference_problem, show

import strictbounds as sb
from strictbounds._solvers.ladder import RUNGS
from strictbounds._solvers.sliding import inward_path

NAMES = [
    "oco2_ocean",
    "unfolding_80_smooth",
    "unfolding_40",
    "jet_nonnegative",
    "jet_decreasing",
    "jet_convex",
]
LEVELS = (0.32, 0.05)
POSITIVE = sb.Constraints(lower=0)
LENGTH_DRAWS, TIMED_DRAWS, COVERAGE_DRAWS = 2000, 1000, 20_000

cpu_time = partial(best_time, clock=time.process_time)


def scene(name, draws):
    problem, known = reference_problem(name)
    return problem, problem.model.simulate(known["truth"], draws, rng=0)


def mean_length(solver, y):
    """For each functional. An interval that is missing makes it NaN."""
    return np.atleast_1d(solver.solve(y).length.mean(axis=0))


def spread(ratios):
    return f"{ratios[0]:.2f}" if len(ratios) == 1 else f"{ratios.min():.2f} to {ratios.max():.2f}"


def length_row(name, model, y, reference):
    solvers = [
        sb.Adaptive(model),
        sb.Conditional(model),
        sb.Adaptive(model, reference),
        sb.PriorOptimized(model, reference),
    ]
    version_2 = mean_length(sb.OneAtATime(model), y)
    lengths = [mean_length(solver, y) for solver in solvers]
    shuffled = np.random.default_rng(0).permutation(reference)
    poor = [0 * reference, 1e-3 * reference, 1e3 * reference, shuffled]
    worst = max((mean_length(sb.Adaptive(model, guess), y) / lengths[1]).max() for guess in poor)
    return [name, *(spread(length / version_2) for length in lengths), f"{worst:.2f}"]


def blurred(p, constraints=POSITIVE):
    K = np.exp(-(np.subtract.outer(range(p), range(p)) ** 2) / 4)
    return sb.LinearModel(K, np.arange(p) // 2 == 1, noise_std=1, constraints=constraints)


def lengths():
    rows = []
    for name in NAMES:
        problem, y = scene(name, LENGTH_DRAWS)
        rows.append(length_row(name, problem.model, y, problem.prior_mean))
    model = blurred(12)
    for name, x in (
        ("no constraint near", np.full(12, 1e4)),
        ("two spikes", 1e4 * np.eye(12)[[3, 8]].sum(0)),
    ):
        y = model.simulate(x, LENGTH_DRAWS, rng=0)
        rows.append(length_row(f"synthetic: {name}", model, y, np.full(12, x.mean())))
    header = [
        "problem",
        "no reference",
        "Conditional",
        "with one",
        "PriorOptimized",
        "poor, over Conditional",
    ]
    notes = [
        "A range is over the functionals. The synthetic problems have a flat reference. The last column is "
        "the worst of four references: zero, the usual one times 0.001 and 1,000, and that one shuffled."
    ]
    show(f"The default's mean length over version 2's, at 95% on {LENGTH_DRAWS:,} draws", header, rows, notes)


def counterexamples():
    for p in (3, 6, 12, 24, 48):
        h = np.append(np.ones(p - 1), -1.0)
        model = sb.LinearModel(np.eye(p), h, noise_var=1, constraints=POSITIVE)
        yield from ((model, size * np.eye(p)[-1]) for size in (0, 1, 5))


def corners():
    upper = np.array([1.0, 5, 9, 30])
    for lower in (0.0, -4.0):  # the reference slides from the first, and is the centre for the second
        model = blurred(4, sb.Constraints(lower, upper))
        yield from ((model, np.where(corner, upper, lower)) for corner in np.ndindex(2, 2, 2, 2))


def around_rungs():
    """Flat truths and spikes, whose S is on a rung or a half or a quarter of the way to the next."""
    model = blurred(8)
    gains = inward_path(model).heading @ model.compression.R
    signals = np.outer(np.append(RUNGS[0] / 2, RUNGS[:8]), [1, 1.25, 1.5]).ravel()
    for signal, shape in itertools.product(signals, [np.ones(8), *np.eye(8)[[1, 3, 5]]]):
        yield model, signal * shape / (gains @ shape)


def ellipsoid_edge():
    """Both ends of the axis along which each end's bias is worst."""
    model = blurred(6, sb.Constraints.ellipsoid(np.zeros(6), np.eye(6), 4))
    weights = sb.PriorOptimized(model, np.zeros(6)).design.weights[:, 0]
    for bias in weights @ model.K - [model.h, -model.h]:
        yield from ((model, sign * 4 * bias / np.linalg.norm(bias)) for sign in (1, -1))


def coverage_at(model, x, reference, alpha):
    result = sb.Adaptive(model, reference, alpha).solve(model.simulate(x, COVERAGE_DRAWS, rng=1))
    return result.covers(model.h @ x).mean(), result.counts()["failed"]


def family_rows(name, cases):
    for label, guess in (("none", lambda x: None), ("the truth", np.copy), ("flat", lambda x: x * 0 + 9)):
        found = np.array([[coverage_at(model, x, guess(x), alpha) for alpha in LEVELS] for model, x in cases])
        lowest = (f"{value:.3f}" for value in found[..., 0].min(axis=0))
        yield [name, label, str(len(cases)), *lowest, f"{found[..., 1].sum():.0f}"]


def search_row(name, model, top):
    search = partial(sb.studies.worst_case_search, model, region=(0, top), draws=100, progress=False)
    states = {alpha: search(solver=sb.Adaptive(model, alpha=alpha)).state for alpha in LEVELS}
    found = np.array([coverage_at(model, x, None, alpha) for alpha, x in states.items()])
    return [name, "none", "1", *(f"{value:.3f}" for value in found[:, 0]), f"{found[:, 1].sum():.0f}"]


def coverage():
    rows = []
    for family in (counterexamples, corners, around_rungs, ellipsoid_edge):
        rows += family_rows(family.__name__.replace("_", " "), list(family()))
    problem, known = reference_problem("unfolding_80_adversarial")
    for label, guess in (("none", None), ("prior mean", problem.prior_mean)):
        results = [sb.Adaptive(problem.model, guess, alpha).solve(problem.y) for alpha in LEVELS]
        covered = (f"{result.covers(known['theta']).mean():.3f}" for result in results)
        failed = sum(result.counts()["failed"] for result in results)
        rows.append(["adversarial spectrum, its 1,000 draws", label, "1", *covered, str(failed)])
    counterexample = sb.LinearModel(np.eye(6), [1, 1, 1, 1, 1, -1], noise_var=1, constraints=POSITIVE)
    rows.append(search_row("search: counterexample", counterexample, 10))
    rows += [search_row(f"search: blurred, up to {top}", blurred(8), top) for top in (5, 50)]
    errors = " and ".join(f"{np.sqrt(alpha * (1 - alpha) / COVERAGE_DRAWS):.4f}" for alpha in LEVELS)
    header = ["truths", "reference", "how many", "at 68%", "at 95%", "failed"]
    notes = [f"The truths are synthetic. Standard errors are {errors}."]
    show(f"The lowest coverage, on {COVERAGE_DRAWS:,} draws at each truth", header, rows, notes)


def time_row(name):
    problem, y = scene(name, TIMED_DRAWS)
    model = problem.model
    version_2 = sb.OneAtATime(model)
    row = [name]
    for reference in (None, problem.prior_mean):
        solver = sb.Adaptive(model, reference)
        rounds = [[cpu_time(partial(each.solve, y), 1)[1] for each in (solver, version_2)] for _ in range(5)]
        ours, theirs = np.min(rounds, axis=0)
        _, first = cpu_time(lambda guess=reference: sb.interval(model.replace(), y[0], reference=guess))
        _, later = cpu_time(partial(sb.interval, model, y[0], reference=reference))
        row += [format_time(ours / len(y)), f"{ours / theirs:.2f}", format_time(first), format_time(later)]
    return row


def times():
    columns = ["a draw", "over version 2", "first y", "next y"]
    notes = [
        "Without a reference, then with one. A draw is one of a batch. The first y includes building and "
        "factorising the model, and all set-up; the next is another call of sb.interval on that model."
    ]
    show("The default's CPU time", ["problem", *columns, *columns], list(map(time_row, NAMES)), notes)


TABLES = {"lengths": lengths, "coverage": coverage, "times": times}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, help="print one table")
    only = parser.parse_args().only
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)
    for table in [only] if only else TABLES:
        TABLES[table]()
