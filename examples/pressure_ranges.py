"""Length against a deterministic and a probabilistic range (version 3), for surface pressure."""

from _setting import run

import strictbounds as sb


def main(setting):
    model, reference, sweeps = setting.model, setting.reference, []
    figure, axes = sb.plots.panels(len(setting.elements), 2, sharey=True, squeeze=False)
    for (left, right), (element, units, errors) in zip(axes, setting.elements, strict=True):
        sweeps += [
            sweep(model, reference, element, errors) for sweep in (sb.sweep_range, sb.sweep_measurement)
        ]
        sb.plots.length_sweep({"a range that always holds": sweeps[-2]}, left, units=units)
        sb.plots.length_sweep({"a Gaussian measurement": sweeps[-1]}, right, units=units)
    setting.save(figure, "pressure_ranges")

    # The curves are formulas for the guaranteed form. Simulate it, and the talk's form, at one error.
    solvers = {}
    for element, _, errors in setting.elements:
        side = sb.Measurement(element, errors[9])
        for form, base in (("guaranteed", None), ("the talk's", sb.OneAtATime)):
            name = f"{form}, {model.states.label(element)} ± {side.std:.3g}"
            solvers[name] = sb.SideInformation(model, side, reference=reference, base=base)
    study = sb.coverage_study(model, solvers, reference, setting.size(10_000), n_jobs=setting.jobs)
    setting.report("pressure_ranges", *sweeps, study)


if __name__ == "__main__":
    run(main, __doc__)
