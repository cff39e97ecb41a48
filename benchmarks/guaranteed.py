"""What a proof costs: the length and coverage of each method, and the time of the guaranteed ones."""

import cvxpy as cp
import numpy as np
from common import best_time, format_time, reference_problem, show, worst_error
from scipy.special import ndtri

import strictbounds as sb
from strictbounds._engines.prepare import prepare

NAMES = ["oco2_ocean", "unfolding_80_smooth"]
DRAWS, CVXPY_DRAWS = 10_000, 20


def scene(name, draws):
    problem, known = reference_problem(name)
    return problem, known["truth"], problem.model.simulate(known["truth"], draws, rng=0)


def lengths(name):
    problem, x, y = scene(name, DRAWS)
    model, reference = problem.model, problem.prior_mean
    solvers = [sb.Simultaneous(model), sb.Simultaneous(model, reduced=True), sb.Conditional(model)]
    results = [
        solver.solve(y) for solver in (*solvers, sb.PriorOptimized(model, reference), sb.OneAtATime(model))
    ]
    labels = [result.method for result in results]
    results.append(sb.Adaptive(model).solve(y))
    labels.append("adaptive, no reference")
    for factor in (1, 0.1, 10):
        results.append(sb.Adaptive(model, factor * reference).solve(y))
        labels.append(f"adaptive, reference times {factor}")
    if name == "oco2_ocean":
        side = sb.SideInformation(model, [sb.Measurement("surface_pressure", std=10.0)], reference=reference)
        values = side.simulate_side(x, DRAWS, rng=1)
        joined = model.with_measurement("surface_pressure", std=10.0)
        results += [
            side.solve(y, side=values),
            sb.interval(joined, np.hstack([y, values]), reference=reference),
        ]
        labels += ["10 Pa of pressure, as side information", "10 Pa of pressure, as a row of K"]
    unit = results[4].length.mean()
    rows = []
    for label, result in zip(labels, results, strict=True):
        length, covered = np.nanmean(result.length), result.covers(model.h @ x).mean()
        absent = result.counts()["empty"] + result.counts()["failed"]
        rows.append([name, label, f"{length:.4g}", f"{length / unit:.2f}", f"{covered:.3f}", str(absent)])
    bound = sb.pratt_bound(model, x)
    return [*rows, [name, "Pratt's bound", f"{bound:.4g}", f"{bound / unit:.2f}", "", ""]]


def prior_optimized_in_cvxpy(model, reference, y):
    """The two design programs, reduced, scaled and parametrised, solved again for each draw."""
    prepared = prepare(model)
    K, cost = prepared.program.K, prepared.costs[0]
    y0, *draws = prepared.project(model.compression.reduce(np.vstack([model.predict(reference), y]))).y
    w, h, z = cp.Variable(len(K)), cp.Parameter(len(cost)), -ndtri(0.025)
    design = cp.Problem(cp.Maximize(w @ y0 - z * cp.norm(w)), [K.T @ w <= h])
    size, ends = np.abs(cost).max(), np.empty((2, len(y)))
    for i, draw in enumerate(draws):
        for side, sign in enumerate((1, -1)):
            h.value = sign * cost / size
            design.solve(solver="CLARABEL")
            ends[side, i] = sign * size * (w.value @ draw - z * np.linalg.norm(w.value))
    return ends


def times(name):
    problem, x, y = scene(name, DRAWS)
    model, reference, few = problem.model, problem.prior_mean, y[:1000]
    prior, weights = sb.PriorOptimized(model, reference), np.ones((2, model.n))
    ours, affine = best_time(lambda: prior.solve(y), repeats=9)
    _, product = best_time(lambda: weights @ y.T, repeats=9)
    theirs, in_cvxpy = best_time(
        lambda: prior_optimized_in_cvxpy(model, reference, y[:CVXPY_DRAWS]), repeats=3
    )
    difference = worst_error(ours.lower[:CVXPY_DRAWS], ours.upper[:CVXPY_DRAWS], *theirs)
    _, version_2 = best_time(lambda: sb.OneAtATime(model).solve(few))
    conditional, conditional_time = best_time(lambda: sb.Conditional(model).solve(few))
    speed_up = in_cvxpy / CVXPY_DRAWS / (affine / DRAWS)
    rows = [
        ["prior-optimized", affine / DRAWS, f"{affine / product:.1f}x one matrix product", ours],
        ["", affine / DRAWS, f"{speed_up:,.0f}x faster than cvxpy; ends differ by {difference:.0e}", ours],
        [
            "conditional",
            conditional_time / len(few),
            f"{conditional_time / version_2:.1f}x version 2",
            conditional,
        ],
    ]
    measurement = sb.Measurement("surface_pressure" if model.names else 44, std=10.0)
    for options in ({"reference": reference}, {}, {"base": sb.OneAtATime}):
        solver = sb.SideInformation(model, [measurement], **options)
        side = solver.simulate_side(x, len(few), rng=1)
        result, seconds = best_time(lambda solver=solver, side=side: solver.solve(few, side=side))
        rows.append([result.method, seconds / len(few), f"{seconds / version_2:.1f}x version 2", result])
    return [
        [name, method, format_time(each), text, str(result.fallbacks)] for method, each, text, result in rows
    ]


def main():
    header = ["problem", "method", "mean length", "over version 2", "coverage", "empty or failed"]
    show(f"95% intervals on {DRAWS:,} draws", header, [row for name in NAMES for row in lengths(name)])
    header = ["problem", "method", "time a draw", "compared", "fell back"]
    show("Time on one core", header, [row for name in NAMES for row in times(name)])


if __name__ == "__main__":
    main()
