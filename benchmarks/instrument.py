"""Speed and numerical error of the synthetic instrument, on one core: ``python benchmarks/instrument.py``."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from strictbounds._support.table import Table
from strictbounds.datasets import OCO2Instrument, oco2_scene, unfolding


def milliseconds(call, repeat=30):
    return f"{1e3 * min(timeit.repeat(call, number=1, repeat=repeat)):.1f}"


def main():
    first_scene = milliseconds(oco2_scene, repeat=1)
    instrument, finer = OCO2Instrument(), OCO2Instrument()
    finer._refinement = 6.0
    x, stack = instrument.true_mean, instrument.sample(200, rng=0)
    radiance, K = instrument.forward_and_jacobian(x)
    grid_error = np.abs(radiance - finer.forward(x)) / instrument.noise_std(radiance)
    steps = np.diag(1e-3 * np.sqrt(instrument.true_cov.diagonal()))
    numeric = (instrument.forward(x + steps) - instrument.forward(x - steps)).T / (2 * steps.diagonal())
    slope_error = (np.abs(numeric - K).max(axis=0) / np.abs(K).max(axis=0)).max()
    rows = [
        ["oco2_scene, first call", first_scene, ""],
        ["oco2_scene, later calls", milliseconds(oco2_scene), ""],
        [
            "forward",
            milliseconds(lambda: instrument.forward(x)),
            f"against a 6× finer grid: rms {np.sqrt(np.mean(grid_error**2)):.2f}, "
            f"worst {grid_error.max():.1f} noise standard deviations",
        ],
        ["forward, 200 states", milliseconds(lambda: instrument.forward(stack), repeat=3), ""],
        [
            "forward_and_jacobian",
            milliseconds(lambda: instrument.forward_and_jacobian(x)),
            f"against central differences: {slope_error:.0e} of a column's largest entry",
        ],
        ["unfolding, 40 × 40", milliseconds(unfolding), ""],
        [
            "unfolding, 10,000 × 1,400",
            milliseconds(lambda: unfolding(true_bins=1400, smeared_bins=10_000), 1),
            "",
        ],
    ]
    print(Table("Synthetic problems", ["call", "ms", "error"], rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
