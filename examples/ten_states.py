"""The ten-state table: optimal estimation beside version 2, from its lowest coverage to its highest."""

import pandas as pd
from _setting import OPERATIONAL, VERSION_2, run

import strictbounds as sb


def main(setting):
    for population in setting.populations:
        truths = setting.ten_states(population)
        study = sb.coverage_study(
            setting.model, setting.pair, truths, setting.size(10_000), n_jobs=setting.jobs
        )
        table = pd.DataFrame(
            {
                "operational bias": study.analytic_bias[OPERATIONAL],
                "operational coverage": study.analytic_coverage[OPERATIONAL],
                "(simulated)": study.coverage[OPERATIONAL],
                "version 2 coverage": study.coverage[VERSION_2],
                "version 2 length": study.mean_length[VERSION_2],
            }
        )
        errors = (
            f"Truths from {population}; posterior std {setting.operational.posterior_std:.3f}, "
            f"standard error {setting.operational.standard_error:.3f} {setting.model.units}"
        )
        setting.report(
            f"ten_states_{population}", errors, table.to_string(float_format="{:.3f}".format), study
        )
        figure, ax = sb.plots.panels(size=(5.8, 4.4))
        sb.plots.coverage_by_truth(study, ax)
        setting.save(figure, f"ten_states_{population}", f"truths from {population}")


if __name__ == "__main__":
    run(main, __doc__)
