"""Coverage of the mixture on synthetic pairs that repeat values: ``python benchmarks/mixture_ties.py``."""

import time

import numpy as np

import strictbounds as sb
from strictbounds._support.table import Table

PAIRS, FRESH, SEEDS = 2_000, 20_000, 3


def cases(count, rng):
    """The truth and the predictors of each case."""
    w, noise, other = rng.normal(size=(3, count))
    u = w + 0.3 * noise
    flags = rng.integers(2, size=(count, 3))
    flag = flags[:, 0]
    tally = rng.poisson(3, count)
    clipped = np.maximum(w, 0)
    return {
        "No ties": (w, u),
        "An irrelevant 0/1 predictor": (w, np.c_[u, flag]),
        "Three of them": (w, np.c_[u, flags]),
        "A 0/1 predictor that sets bias and noise": (w, np.c_[w + flag + (0.2 + 0.6 * flag) * noise, flag]),
        "An irrelevant count": (w, np.c_[u, tally]),
        "A count that sets bias and noise": (w, np.c_[w + 0.3 * tally + 0.1 * (1 + tally) * noise, tally]),
        "Retrieval rounded to whole numbers": (w, u.round()),
        "Retrieval clipped at 0": (w, np.maximum(u, 0)),
        "The same, up to 1e-8 above the bound": (w, np.maximum(u, 0) + 1e-8 * rng.random(count)),
        "An irrelevant predictor clipped at 0": (w, np.c_[u, np.maximum(other, 0)]),
        "Truth rounded to whole numbers": (w.round(), u),
        "Truth and retrieval rounded to halves": ((2 * w).round() / 2, (2 * u).round() / 2),
        "Truth and retrieval clipped at 0": (clipped, np.maximum(clipped + 0.3 * noise, 0)),
        "A 0/1 truth": (flag, flag + 0.5 * noise),
    }


def main():
    sb.MixtureRegression.fit(*cases(50, np.random.default_rng(0))["No ties"])  # imports scikit-learn
    measured = {}
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        training = cases(PAIRS, rng)
        for name, (truth, predictors) in cases(FRESH, rng).items():
            began = time.process_time()
            fit = sb.MixtureRegression.fit(*training[name])
            seconds = time.process_time() - began
            lower, upper = fit.condition(predictors).interval()
            coverage = np.mean((lower <= truth) & (truth <= upper))
            measured.setdefault(name, []).append([coverage, np.mean(upper - lower), seconds])
    rows = [[name, *(f"{mean:.3f}" for mean in np.mean(runs, axis=0))] for name, runs in measured.items()]
    title = f"Means of {SEEDS} fits to {PAIRS:,} pairs, each judged on {FRESH:,} others"
    print(Table(title, ["case", "95% coverage", "length", "CPU seconds to fit"], rows))


if __name__ == "__main__":
    main()
