"""Every method against an exact oracle, on small seeded problems where rounding matters.

An interval is wrong if a state that its method promises to hold, for the numbers taken as exact, lies
outside it. The problems are synthetic, and ``--replay SEED`` prints one. It needs the test extra.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from common import show
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # first, since that folder has an oracle.py too

from hard_problems import draw
from verdicts import exact_intervals, exact_problem, judge, results

import strictbounds as sb

SHOWN = 12


def run(seed):
    problem = draw(seed)
    try:
        return problem.kinds, judge(problem)
    except Exception as error:
        raise RuntimeError(f"the problem with seed {seed} raised an error") from error


def counts(verdicts):
    return [
        f"{len(verdicts):,}",
        f"{sum(verdict.shortfall > 0 for verdict in verdicts):,}",
        f"{sum(verdict.shortfall > 1e-3 for verdict in verdicts):,}",
        f"{np.mean([verdict.status == 'failed' for verdict in verdicts]):.2%}",
        f"{np.mean([verdict.needlessly_unbounded for verdict in verdicts]):.2%}",
    ]


def lengths(verdicts):
    ratios = np.array([verdict.length_ratio for verdict in verdicts])
    ratios = ratios[~np.isnan(ratios)]
    if not len(ratios):
        return ["", "", ""]
    return [*(f"{ratio:.7g}" for ratio in np.quantile(ratios, [0.5, 0.99])), f"{np.mean(ratios > 1.01):.2%}"]


def report(seeds, jobs):
    """Print the tables, and return the number of problems with a wrong interval."""
    start = time.perf_counter()
    outcomes = Parallel(jobs)(delayed(run)(seed) for seed in seeds)
    by_method, by_kind, examples = defaultdict(list), defaultdict(list), defaultdict(Counter)
    for seed, (kinds, verdicts) in zip(seeds, outcomes, strict=True):
        if not verdicts or verdicts[0].status == "refused":
            examples["refused" if verdicts else "with no state in C"][seed] = 1
            continue
        for kind in set(kinds):
            by_kind[kind] += verdicts
        for verdict in verdicts:
            by_method[verdict.method].append(verdict)
            examples["wrong"][seed] += verdict.shortfall
            examples["where version 2 is short of the exact one"][seed] += verdict.short_of_version_2
            examples["failed"][seed] += verdict.status == "failed"
            examples["needlessly unbounded"][seed] += verdict.needlessly_unbounded
    header = ["intervals", "wrong", "by over 0.1%", "failed", "needlessly unbounded"]
    show(
        "By kind of problem", ["kind", *header], [[kind, *counts(by_kind[kind])] for kind in sorted(by_kind)]
    )
    notes = [
        f"{len(+found):,} problem(s) {name}, such as {[seed for seed, _ in (+found).most_common(SHOWN)]}"
        for name, found in examples.items()
    ]
    notes.append('Lengths are over the exact version 2, or version 1 for "simultaneous".')
    notes.append(f"{1e3 * (time.perf_counter() - start) / len(seeds):.1f} ms a problem with {jobs} job(s)")
    rows = [[method, *counts(verdicts), *lengths(verdicts)] for method, verdicts in by_method.items()]
    header = ["method", *header, "median length", "99th percentile", "over 1.01"]
    show(f"{len(seeds):,} problems from seed {seeds[0]}", header, rows, notes)
    return len(+examples["wrong"])


def replay(seed):
    problem = draw(seed)
    model = sb.LinearModel(**problem.arguments)
    exact = exact_problem(problem, model)
    with np.printoptions(floatmode="unique"):
        print(problem, model.constraints, f"Exact s² = {float(exact.s2)}", sep="\n")
    for ball, ends in exact_intervals(problem, exact).items():
        print(f"Exact, {ball}:", ends and [float(end) for end in ends])
    for result, verdict in zip(results(problem, model).values(), judge(problem), strict=True):
        print(
            verdict, np.ravel([result.lower, result.upper]).tolist(), *result.notes, *result.reasons.values()
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="how many problems")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this problem and its results")
    options = parser.parse_args()
    if options.replay is not None:
        replay(options.replay)
    elif report(range(options.first, options.first + options.count), options.jobs):
        raise SystemExit("Some intervals are wrong.")
