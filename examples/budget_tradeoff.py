"""Sharing α between a side measurement (αᵢ) and the inner interval (γ)."""

import numpy as np
from _setting import run

import strictbounds as sb


def main(setting):
    model, reference, side_alphas = setting.model, setting.reference, np.geomspace(1e-5, 0.04, 30)
    figure, axes = sb.plots.panels(1, len(setting.elements), size=(5.6, 4.2), sharey=True, squeeze=False)
    for ax, (element, units, errors) in zip(axes[0], setting.elements, strict=True):
        sides = [sb.Measurement(element, std) for std in errors[[3, 9, 12, 15]]]
        sweeps = {
            f"std {side.std:.3g} {units}": sb.sweep_budget(model, reference, side, side_alphas)
            for side in sides
        }
        sb.plots.length_sweep(sweeps, ax)
    setting.save(figure, "budget_tradeoff")


if __name__ == "__main__":
    run(main, __doc__)
