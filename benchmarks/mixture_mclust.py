"""Our fit beside mclust's on the same samples, on one core: ``python benchmarks/mixture_mclust.py``.

It needs R with the mclust package (Debian: r-cran-mclust).
"""

import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from mixture import toy
from threadpoolctl import threadpool_limits

import strictbounds as sb
from strictbounds._support.table import Table

TRAINING, HELD_OUT = 5_000, 50_000
R_SCRIPT = """
suppressMessages(library(mclust)); set.seed(0)
seconds <- system.time(fit <- Mclust(read.table("training"), verbose = FALSE))[["elapsed"]]
p <- fit$parameters
held <- mean(dens(data = read.table("held"), modelName = fit$modelName, parameters = p, logarithm = TRUE))
cat(fit$modelName, fit$G, sprintf("%.17g", c(seconds, held, p$pro, p$mean, p$variance$sigma)))
"""


def cases(rng):
    count = TRAINING + HELD_OUT
    yield "toy problem", np.column_stack(toy(count, rng))
    yield "toy problem, truth × 1e-6", np.column_stack(toy(count, rng)) * [1e-6, 1]
    roots = rng.normal(size=(4, 5, 7))
    law = sb.mixture.GaussianMixture([0.1, 0.2, 0.3, 0.4], rng.normal(0, 2, (4, 5)), roots @ roots.mT)
    yield "4 Gaussians in 5 dimensions", law.sample(count, rng)
    w = rng.normal(400, 2, count)
    yield "heavy-tailed errors", np.column_stack([w, w + 0.5 * rng.standard_t(3, count)])


def mclust(training, held):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/training", training)
        np.savetxt(f"{folder}/held", held)
        run = subprocess.run(
            ["Rscript", "-"], input=R_SCRIPT, cwd=folder, text=True, stdout=subprocess.PIPE, check=True
        )
    family, size, *numbers = run.stdout.split()
    k, d = int(size), training.shape[1]
    (seconds, score), pro, mean, sigma = np.split(np.array(numbers, float), np.cumsum([2, k, k * d]))
    fit = sb.MixtureRegression.from_mclust(
        pro, mean.reshape(d, k, order="F"), sigma.reshape(d, d, k, order="F")
    )
    assert np.isclose(fit.joint.log_density(held).mean(), score), (
        "from_mclust disagrees with mclust's density"
    )
    return fit, family, seconds


def ours(training, held):
    began = time.perf_counter()
    fit = sb.MixtureRegression.fit(training[:, 0], training[:, 1:])
    return fit, fit.selection.best.family, time.perf_counter() - began


def main():
    import sklearn.mixture  # noqa: F401  (so that its import is not timed)

    rows = []
    for name, samples in cases(np.random.default_rng(0)):
        training, held = samples[:TRAINING], samples[TRAINING:]
        for program, method in (("strictbounds", ours), ("mclust", mclust)):
            fit, family, seconds = method(training, held)
            given = fit.condition(held[:, 1:])
            scores = (
                fit.joint.log_density(held),
                given.log_density(held[:, 0]),
                abs(given.cdf(held[:, 0]) - 0.5) < 0.475,
            )
            chosen = f"{len(fit.joint.weights)} {family}"
            rows.append(
                [name, program, chosen, f"{seconds:.1f}", *(f"{score.mean():.4f}" for score in scores)]
            )
    header = ["samples", "program", "model", "seconds", "joint", "conditional", "95% coverage"]
    print(
        Table(
            f"Mean log-likelihood of {HELD_OUT:,} held-out samples, after fitting {TRAINING:,}", header, rows
        )
    )


if __name__ == "__main__":
    if not shutil.which("Rscript"):
        sys.exit("This comparison needs Rscript, with the mclust package.")
    with threadpool_limits(1):
        main()
