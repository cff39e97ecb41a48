"""The distributions of optimal estimation's bias and coverage over true states."""

from _setting import OPERATIONAL, run

import strictbounds as sb


def main(setting):
    for population in setting.populations:
        truths = setting.sample(population)
        # Bias and coverage come from formulas here, so one draw at each state is enough.
        study = sb.coverage_study(setting.model, {OPERATIONAL: setting.operational}, truths, draws=1)
        figure, (left, right) = sb.plots.panels(1, 2, size=(5.6, 3.8))
        sb.plots.bias_distribution(study, left)
        sb.plots.coverage_distribution(study, right)
        setting.save(figure, f"operational_bias_{population}", f"{len(truths):,} truths from {population}")


if __name__ == "__main__":
    run(main, __doc__)
