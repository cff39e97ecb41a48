"""Bias and coverage over 8 × 8 soundings with spatially correlated truths."""

from _setting import run

import strictbounds as sb


def main(setting):
    for population, (mean, cov) in setting.populations.items():
        truths = sb.studies.correlated_truths(setting.model, mean, cov, (8, 8), correlation_length=2)
        grid = sb.studies.grid_study(
            setting.model, setting.pair, truths, setting.size(4_000), n_jobs=setting.jobs
        )
        setting.report(f"grid_maps_{population}", grid)
        limits = min(0.9, *(coverage.min() for coverage in grid.coverage.values())), 1.0
        figure, axes = sb.plots.panels(2, 2, size=(4.4, 3.9))
        for (left, right), name in zip(axes, setting.pair, strict=True):
            sb.plots.bias_map(grid, left, solver=name)
            sb.plots.coverage_map(grid, right, solver=name, limits=limits)
        setting.save(
            figure, f"grid_maps_{population}", f"truths from {population}; version 2's bias is its midpoint's"
        )


if __name__ == "__main__":
    run(main, __doc__)
