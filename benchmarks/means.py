"""Means of many soundings: length and coverage on oco2_ocean, and the cost of a synthetic stack.

    python benchmarks/means.py [--draws 1000] [--soundings 300] [--large 3000]

The large file takes 1 MB for each sounding. Times are CPU times on one core.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import reference_problem, show
from scipy import stats
from soundings import write_stack
from threadpoolctl import threadpool_limits

import strictbounds as sb

COUNT = 100
ROUNDS = 5


def in_each_set():
    problem, _ = reference_problem("oco2_ocean")
    model = problem.model
    radius = np.sqrt(stats.chi2.ppf(0.999, model.p))
    ellipsoid = sb.Constraints.ellipsoid(problem.prior_mean, problem.prior_cov, radius)
    inside = model.replace(constraints=ellipsoid & sb.Constraints(lower=model.constraints.lower))
    return {"non-negative": problem, "99.9% ellipsoid": replace(problem, model=inside)}


def mean_at(problem, state, count, rng, alpha=0.05):
    soundings = (replace(problem, y=y) for y in problem.model.simulate(state, count, rng))
    return sb.mean_interval(soundings, alpha=alpha)


def worst_state(problem, alpha):
    """Where the lower end's bias is greatest: the extreme state of the noiseless problem that designs it."""
    level = 2 * stats.norm.sf(stats.norm.isf(alpha / 2) / np.sqrt(COUNT))
    noiseless = problem.model.predict(problem.prior_mean)
    return sb.OneAtATime(problem.model, level).solve(noiseless, certificates=True).lower_certificate.state


def report_lengths(problems, rng):
    counts = (1, 10, COUNT, 1000)
    rows = []
    for name, problem in problems.items():
        results = [mean_at(problem, problem.prior_mean, count, rng) for count in counts]
        rows.append([name, *(f"{result.length:.3f}" for result in results)])
    rows.append(["optimal estimation", *(f"{result.optimal_estimation.length:.3f}" for result in results)])
    show("95% length in ppm for N soundings at the prior mean", ["", *(f"N = {n}" for n in counts)], rows)


def report_coverage(problems, draws, rng):
    rows = []
    for name, problem in problems.items():
        from_prior = rng.multivariate_normal(problem.prior_mean, problem.prior_cov, draws, method="cholesky")
        cases = [("worst bias", alpha, [worst_state(problem, alpha)] * draws) for alpha in (0.05, 0.32)]
        for label, alpha, states in [*cases, ("drawn from the prior", 0.05, from_prior)]:
            outcomes = []
            for state in states:
                result = mean_at(problem, state, COUNT, rng, alpha)
                theta = problem.model.h @ state
                beside = result.optimal_estimation
                outcomes.append([result.covers(theta), bool(beside and beside.covers(theta)), result.count])
            ours, theirs, kept = np.mean(outcomes, axis=0)
            rows.append([name, label, f"{1 - alpha:.2f}", f"{ours:.3f}", f"{theirs:.3f}", f"{kept:.1f}"])
    header = ["set", "state that all share", "level", "coverage", "optimal estimation", "kept"]
    show(f"Coverage of the mean of {COUNT}, in {draws:,} draws", header, rows)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def report_cost(path, count):
    write_stack(path, count)
    runs = {
        "solve": lambda: sb.files.solve(path, progress=False),
        "mean": lambda: sb.mean_interval(path, progress=False),
    }
    rounds = [[cpu_seconds(run) for run in runs.values()] for _ in range(ROUNDS)]
    best = np.min(rounds, axis=0) / count
    rows = [
        [name, f"{1e3 * each:.2f}", f"{each / best[0]:.2f}"] for name, each in zip(runs, best, strict=True)
    ]
    show(f"{count:,} synthetic soundings, each with its own Jacobian", ["", "ms each", "over solve"], rows)


def report_memory(path, counts):
    rows = []
    for count in counts:
        write_stack(path, count)
        tracemalloc.start()
        sb.mean_interval(path, progress=False)
        rows.append([f"{count:,}", f"{tracemalloc.get_traced_memory()[1] / 2**20:.1f}"])
        tracemalloc.stop()
    show("Peak memory that a mean allocates", ["soundings", "MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=1000, help="0 skips coverage")
    parser.add_argument("--soundings", type=int, default=300)
    parser.add_argument("--large", type=int, default=3000, help="0 skips memory")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)  # chance rejects some soundings
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        problems = in_each_set()
        report_lengths(problems, rng)
        if arguments.draws:
            report_coverage(problems, arguments.draws, rng)
        report_cost(Path(folder) / "day.h5", arguments.soundings)
        if arguments.large:
            report_memory(Path(folder) / "day.h5", (arguments.soundings, arguments.large))


if __name__ == "__main__":
    main()
