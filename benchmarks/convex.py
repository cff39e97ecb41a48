"""Lengths and speed in ellipsoids, boxes and norm balls: ``python benchmarks/convex.py``."""

from dataclasses import replace

import clarabel
import numpy as np
from common import best_time, format_time, reference_problem, show
from scipy import sparse, stats

import strictbounds as sb
from strictbounds._engines.ridge import Ridge
from strictbounds._engines.search import search_for
from strictbounds._solvers.noiseless import noiseless_data

C = sb.Constraints
Z = stats.norm.ppf(0.975)
DRAWS = 200


def within(problem, constraints):
    return problem.model.replace(constraints=problem.model.constraints & constraints)


def mean_lengths(model, reference, y):
    solvers = [
        sb.Adaptive(model, reference),
        sb.Adaptive(model),
        sb.PriorOptimized(model, reference, bias_aware=True),
        sb.PriorOptimized(model, reference, bias_aware=False),
        sb.OneAtATime(model),
    ]
    return [f"{solver.solve(y).length.mean():.4g}" for solver in solvers]


def lengths(ocean, unfolding):
    mean, std = ocean.prior_mean, np.sqrt(ocean.prior_cov.diagonal())
    radii = [1, 3, 5, stats.chi.ppf(0.999, len(mean)), 50]
    sets = {f"ellipsoid, radius {radius:.3g}": C.ellipsoid(mean, ocean.prior_cov, radius) for radius in radii}
    sets |= {"box of ±3σ": C(mean - 3 * std, mean + 3 * std), "nothing more": C()}
    y = ocean.model.simulate(mean, DRAWS, rng=0)
    rows = [["oco2_ocean", name, *mean_lengths(within(ocean, own), mean, y)] for name, own in sets.items()]
    y = unfolding.model.simulate(unfolding.truth, DRAWS, rng=0)
    for name, own in (shapes(unfolding.truth) | {"nothing more": C()}).items():
        rows.append(
            ["unfolding_80_smooth", name, *mean_lengths(within(unfolding, own), unfolding.prior_mean, y)]
        )
    header = ["problem", "x ≥ 0 and", "default", "no reference", "bias-aware", "one-sided", "version 2"]
    show(f"Mean length at 95%, over {DRAWS} draws", header, rows)


def shapes(truth):
    """Bounds that are twice the truth's own."""
    return {
        "smooth": C.smooth(2 * np.linalg.norm(np.diff(truth, 2))),
        "total variation": C.total_variation(2 * np.abs(np.diff(truth)).sum()),
    }


def clarabel_design(K, cost):
    """A function that finds the weights of both ends in the unit ball. Building its matrices is not timed."""
    n, p = K.shape
    matrix = sparse.csc_array(np.vstack([np.zeros(p), K, np.zeros(p), np.eye(p)]))
    limits = np.concatenate([[Z], np.zeros(n), [1.0], np.zeros(p)])
    cones = [clarabel.SecondOrderConeT(n + 1), clarabel.SecondOrderConeT(p + 1)]
    no_square = sparse.csc_array((p, p))
    settings = clarabel.DefaultSettings()
    settings.verbose = False

    def length():
        solvers = (
            clarabel.DefaultSolver(no_square, c, matrix, limits, cones, settings) for c in (cost, -cost)
        )
        return -sum(solver.solve().obj_val for solver in solvers)

    return length


def design_speed(ocean):
    """Each row starts from what its label names, and nothing is kept between repeats."""
    mean = ocean.prior_mean
    radius = stats.chi.ppf(0.999, len(mean))
    ellipsoid = C.ellipsoid(mean, ocean.prior_cov, radius)
    model = ocean.model.replace(constraints=ellipsoid)
    axes = radius * np.linalg.cholesky(ocean.prior_cov)
    prepared = search_for(model).prepared
    y = prepared.project(noiseless_data(model, mean)).y

    def from_K():
        design = sb.PriorOptimized(model.replace(constraints=ellipsoid), mean, bias_aware=False).design
        lower, upper = design.ends(model.offset)
        return (upper - lower)[0]

    def proposal(ridge):
        states, _, _ = ridge.ends(y, np.array([Z**2]), prepared.signed.on_program)
        return -np.vdot(states, prepared.signed.on_program)

    ridge = Ridge.of(prepared)
    on_channels = clarabel_design(model.K / model.noise.std[:, None] @ axes, model.h @ axes)
    reduced = clarabel_design(model.compression.R @ axes, model.h @ axes)
    cases = {
        "from K: model, QR, SVD and proof": (from_K, on_channels),
        "from the 47 × 47 R: SVD and search": (lambda: proposal(Ridge.of(prepared)), reduced),
        "each further design, with the SVD kept": (lambda: proposal(ridge), reduced),
    }
    rows = []
    for name, works in cases.items():
        (length, ours), (their_length, theirs) = (best_time(work, 20) for work in works)
        agreement = f"{abs(length / their_length - 1):.0e}"
        rows.append([name, format_time(ours), format_time(theirs), f"{theirs / ours:.1f}", agreement])
    header = ["work", "strictbounds", "Clarabel", "times faster", "lengths differ by"]
    show("Designing both ends in the ellipsoid of oco2_ocean", header, rows)


def batch_speed(ocean, unfolding):
    ellipsoid = C.ellipsoid(ocean.prior_mean, ocean.prior_cov, stats.chi.ppf(0.999, ocean.model.p))
    cases = [("oco2_ocean, ellipsoid", ocean, ellipsoid, ocean.prior_mean, 2000)]
    cases += [
        (f"unfolding_80_smooth, {name}", unfolding, own, unfolding.truth, 30)
        for name, own in shapes(unfolding.truth).items()
    ]
    rows = []
    for name, problem, constraints, truth, draws in cases:
        model = within(problem, constraints)
        y = model.simulate(truth, draws, rng=0)
        solvers = sb.Adaptive(model, problem.prior_mean), sb.OneAtATime(model)
        times = [best_time(lambda solver=solver, y=y: solver.solve(y), 3)[1] / draws for solver in solvers]
        rows.append([name, *map(format_time, times)])
    show("Time for each draw of a batch, with its fit", ["problem, with x ≥ 0", "default", "version 2"], rows)


if __name__ == "__main__":
    sounding, _ = reference_problem("oco2_ocean")
    spectrum, known = reference_problem("unfolding_80_smooth")
    spectrum = replace(spectrum, truth=known["truth"])
    lengths(sounding, spectrum)
    design_speed(sounding)
    batch_speed(sounding, spectrum)
