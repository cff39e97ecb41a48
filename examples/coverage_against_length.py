"""Coverage against length for all the linear methods."""

from _setting import OPERATIONAL, VERSION_2, run

import strictbounds as sb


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
        solvers[label] = sb.SideInformation(model, side, reference=reference)
    if setting.has_prior:
        truths, origin = setting.ten_states("prior"), "from the prior, spanning the operational coverage"
    else:
        truths, origin = sb.studies.plausible_truths(setting.problem)
    study = sb.coverage_study(model, solvers, truths, setting.size(10_000), n_jobs=setting.jobs)
    setting.report("coverage_against_length", study.summary())
    figure, ax = sb.plots.panels(size=(9.0, 4.4))
    sb.plots.coverage_against_length(study, ax)
    setting.save(figure, "coverage_against_length", f"truths: {origin}")


if __name__ == "__main__":
    run(main, __doc__)
