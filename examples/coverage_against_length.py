"""Coverage against length for all the linear methods."""

import numpy as np
from _setting import OPERATIONAL, VERSION_2, run

import strictbounds as sb


def enlarge(ax, frame):
    """The shortest strict bounds lie on top of one another in the whole picture."""
    strict = frame[(frame.solver != OPERATIONAL) & frame.mean_length.between(0, np.inf, "neither")]
    near = strict[strict.mean_length <= 1.4 * strict.mean_length.min()]
    ax.get_legend().remove()
    if len(near):
        ax.set_xscale("linear")
        ax.set_xlim(0.98 * near.mean_length.min(), 1.02 * near.mean_length.max())
        ax.set_ylim(near.coverage.min() - 0.01, near.coverage.max() + 0.01)
        ax.set_title("The shortest strict bounds, enlarged", loc="left", fontsize="medium")


def main(setting):
    model, reference = setting.model, setting.problem.prior_mean
    solvers = {OPERATIONAL: setting.operational} if setting.has_prior else {}
    solvers |= {
        "version 1": sb.Simultaneous(model),
        "version 1, reduced": sb.Simultaneous(model, reduced=True),
        VERSION_2: sb.OneAtATime(model),
        "conditional": sb.Conditional(model),
    }
    if reference is not None:
        element, units, errors = setting.elements[-1]
        side = sb.Measurement(element, errors[9])
        label = f"version 3, {model.states.label(element)} ± {side.std:.2g} {units}".strip()
        solvers["prior-optimized"] = sb.PriorOptimized(model, reference)
        solvers[label] = sb.SideInformation(model, side, reference=reference, base=sb.PriorOptimized)
    if setting.has_prior:
        truths, origin = setting.ten_states("prior"), "from the prior, spanning the operational coverage"
    else:
        truths, origin = sb.studies.plausible_truths(setting.problem)
    study = sb.coverage_study(model, solvers, truths, setting.size(10_000), n_jobs=setting.jobs)
    setting.report("coverage_against_length", study.summary())
    figure, (whole, detail) = sb.plots.panels(2, 1, size=(9.0, 3.4))
    sb.plots.coverage_against_length(study, whole)
    enlarge(sb.plots.coverage_against_length(study, detail), study.to_frame())
    setting.save(figure, "coverage_against_length", f"truths: {origin}")


if __name__ == "__main__":
    run(main, __doc__)
