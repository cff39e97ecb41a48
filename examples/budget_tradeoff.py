"""Sharing α between a side measurement (αᵢ) and the inner interval (γ)."""

import numpy as np
from _setting import run

import strictbounds as sb


def main(setting):
    element, units, errors = setting.element
    side_alphas = np.geomspace(1e-5, 0.04, 30)
    sweeps = {
        f"std {std:.2g} {units}": sb.sweep_budget(
            setting.model, setting.reference, sb.Measurement(element, std), side_alphas
        )
        for std in errors[4:17:4]
    }
    figure, ax = sb.plots.panels(size=(6.0, 4.2))
    sb.plots.length_sweep(sweeps, ax)
    setting.save(figure, "budget_tradeoff")


if __name__ == "__main__":
    run(main, __doc__)
