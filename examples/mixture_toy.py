"""The toy problem of Braverman et al. (2020): W ~ N(5, 1) and U = 1.75^W + N(1, variance 2)."""

from functools import partial

import numpy as np
from _mixture_setting import parser, run

import strictbounds as sb
from strictbounds.plots import conditional_density, mixture_components

RETRIEVALS = (13.76, 22.41)


def simulate(count, rng):
    w = rng.normal(5, 1, count)
    return w, 1.75**w + rng.normal(1, np.sqrt(2), count)


def exact_density(u, w):
    """Bayes' rule, normalised by quadrature."""

    def joint(w):
        return np.exp(-((w - 5) ** 2) / 2 - (u - 1 - 1.75**w) ** 2 / 4)

    everywhere = np.linspace(0, 10, 10_001)
    return joint(w) / np.trapezoid(joint(everywhere), everywhere)


def main(output, size):
    rng = np.random.default_rng(0)
    w, u = simulate(1_000 if size == "quick" else 5_000, rng)
    fit = sb.MixtureRegression.fit(w, u)
    given = fit.condition(RETRIEVALS)
    fresh_w, fresh_u = simulate(100_000, rng)
    lower, upper = fit.condition(fresh_u).interval()
    coverage = np.mean((lower <= fresh_w) & (fresh_w <= upper))

    figure, axes = sb.plots.panels(1, 3, size=(4.2, 3.6))
    mixture_components(fit, axes[0], truth=w, retrieved=u)
    for i, value in enumerate(RETRIEVALS):
        axes[0].axvline(value, color="0.2", linestyle=":", linewidth=1)
        kde = partial(given[i].kde, rng=rng)
        conditional_density(given[i], axes[i + 1], kde=kde, exact=partial(exact_density, value))
    held_out = f"95% intervals cover {coverage:.4f} of {len(fresh_w):,} fresh pairs."
    output.report("mixture_toy", fit, given, held_out)
    output.save(figure, "mixture_toy", "dotted lines on the left mark the two retrievals")


if __name__ == "__main__":
    run(main, parser(__doc__), "Synthetic toy problem")
