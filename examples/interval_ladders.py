"""Repeated intervals at the states of minimum, nominal and maximum operational coverage."""

import numpy as np
from _setting import run

import strictbounds as sb


def main(setting):
    for population in setting.populations:
        states = setting.ten_states(population)
        nominal = np.abs(setting.operational.coverage(states) - 0.95).argmin()
        truths, draws = states[[0, nominal, -1]], setting.size(10_000)
        study = sb.coverage_study(
            setting.model, setting.pair, truths, draws, n_jobs=setting.jobs, keep_intervals=True
        )
        figure, axes = sb.plots.panels(2, 3, size=(4.7, 3.4))
        for row, name in zip(axes, setting.pair, strict=True):
            for truth, ax in enumerate(row):
                sb.plots.interval_ladder(study, ax, solver=name, truth=truth)
        subtitle = (
            f"truths from {population} with minimum, nearest to nominal, and maximum operational coverage"
        )
        subtitle += "; each panel has its own scale"
        setting.save(figure, f"interval_ladders_{population}", subtitle)


if __name__ == "__main__":
    run(main, __doc__)
