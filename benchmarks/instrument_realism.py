"""The synthetic instrument beside real ones: ``python benchmarks/instrument_realism.py [FILE ...]``.

Each FILE is a problem with a prior, such as a real sounding.
"""

import argparse
import re
from pathlib import Path

import numpy as np

import strictbounds as sb
from strictbounds._support.table import Table

SURFACES = ("land", "forest", "desert", "ocean")
SINGULAR_VALUES = (1, 5, 10, 15, 20, 25, 30, 35)
DRAWS = 1000


def version_2_length(model, x):
    result = sb.OneAtATime(model).solve(model.simulate(x, DRAWS, rng=0))
    failed = np.count_nonzero(result.status != "ok")
    return f"{np.mean(result.upper - result.lower):.1f}" + f" ({failed} not ok)" * bool(failed)


def length_if_known(model, x, pattern):
    fixed = {i: x[i] for i, name in enumerate(model.names or ()) if re.search(pattern, name, re.IGNORECASE)}
    known = model.replace(constraints=model.constraints & sb.Constraints(lower=fixed, upper=fixed))
    return version_2_length(known, x) if fixed else "-"


def describe(problem):
    model, x = problem.model, problem.prior_mean if problem.truth is None else problem.truth
    oe = sb.OptimalEstimation(model, problem.prior_mean, problem.prior_cov)
    # In units of the noise and the prior, so that the units of x and y do not matter.
    singular = np.linalg.svd(model.compression.R @ np.linalg.cholesky(problem.prior_cov), compute_uv=False)
    return {
        "channels × states": f"{model.n} × {model.p}",
        "rank": str(model.rank),
        **{
            f"singular value {i}": f"{singular[i - 1]:.1e}" if i <= len(singular) else "-"
            for i in SINGULAR_VALUES
        },
        "degrees of freedom": f"{oe.degrees_of_freedom:.1f}",
        "  of the CO2 profile": f"{oe.averaging_kernel.diagonal()[model.h != 0].sum():.2f}",
        "posterior standard deviation": f"{oe.posterior_std:.2f}",
        "standard error": f"{oe.standard_error:.2f}",
        "version-2 length": version_2_length(model, x),
        "  surface pressure known": length_if_known(model, x, "pressure"),
        "  aerosols known": length_if_known(model, x, "aerosol|aod|height|width"),
    }


def operational_coverage():
    instrument = sb.datasets.OCO2Instrument()
    model = instrument.linearise(instrument.true_mean)
    oe = sb.OptimalEstimation(model, instrument.prior_mean, instrument.prior_cov)
    steps = np.random.default_rng(0).standard_normal((10_000, model.p))
    ensembles = {
        "true states": instrument.sample(len(steps), rng=0),
        "the prior": instrument.prior_mean + steps @ np.linalg.cholesky(instrument.prior_cov).T,
    }
    rows = [
        [
            name,
            f"{oe.bias(x).std():.2f}",
            f"{oe.coverage(x).min():.3f}",
            f"{np.mean(oe.coverage(x) < 0.95):.2%}",
        ]
        for name, x in ensembles.items()
    ]
    header = ["10,000 states from", "spread of bias", "lowest coverage", "below 0.95"]
    return Table("Optimal estimation over land", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    problems = {surface: sb.datasets.oco2_scene(surface=surface) for surface in SURFACES}
    problems |= {path.stem: sb.load(path) for path in parser.parse_args().files}
    columns = [describe(problem) for problem in problems.values()]
    rows = [[quantity, *(column[quantity] for column in columns)] for quantity in columns[0]]
    print(Table("Synthetic scenes, then files", ["", *problems], rows), operational_coverage(), sep="\n\n")


if __name__ == "__main__":
    main()
