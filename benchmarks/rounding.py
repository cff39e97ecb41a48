"""The rounding error that reducing y really makes, beside the allowance for it.

The problems are synthetic. Three in four have constant and nearly constant columns, whose sums gather the
most error. Errors are in units of ε times Σ‖K_j‖|x_j|, and include the rounding of y itself.
"""

import numpy as np
from common import show

import strictbounds as sb
from strictbounds._engines.folding import folded

SHAPES = [(3, 2), (30, 5), (30, 30), (128, 4), (128, 100), (300, 300), (2300, 3), (2300, 47), (300_000, 3)]
EPSILON = np.finfo(float).eps


def problem(n, p, trial, rng):
    K = rng.standard_normal((n, p))
    if wobble := [1e-6, 1e-3, 1.0, 0.0][trial % 4]:
        K[:, 0] = rng.uniform(1, 2)
        K[:, 1] = rng.uniform(1, 2) * (1 + wobble * K[:, 1])
    x = np.zeros(p)
    x[rng.choice([0, 1, p - 1])] = rng.uniform(1, 2)
    bounds = sb.Constraints(lower=0)
    return sb.LinearModel(K, np.ones(p), noise_std=rng.uniform(1, 2), constraints=bounds), x


def error(model, y, x):
    data = model.compression.reduce(y)
    inside = data.coordinates[0] - model.compression.R.astype(np.longdouble) @ x
    size = np.linalg.norm(model.K / model.noise.std[:, None], axis=0) @ x
    return float(np.sqrt(inside @ inside + data.outside[0]) / size / EPSILON)


def row(n, p, rng):
    errors = []
    for trial in range(max(8, 3_000_000 // (n * p + 5000))):
        model, x = problem(n, p, trial, rng)
        y = model.predict(x)
        errors.append([error(model, y, x), error(*folded(model, y), x)])
    largest = [*np.max(errors, axis=0), model.compression.precision / EPSILON]
    return [f"{n:,} × {p}", str(len(errors)), *(f"{value:.1f}" for value in largest)]


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    header = ["K", "problems", "largest error", "in a stack", "allowance"]
    show("Rounding in the reduced data", header, [row(n, p, generator) for n, p in SHAPES])
