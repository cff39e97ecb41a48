"""Length against a deterministic and a probabilistic range for surface pressure (version 3)."""

from _setting import run

import strictbounds as sb


def main(setting):
    model, reference, (element, units, errors) = setting.model, setting.reference, setting.element
    certain = sb.sweep_range(model, reference, element, errors)
    measured = sb.sweep_measurement(model, reference, element, errors)
    figure, (left, right) = sb.plots.panels(1, 2, sharey=True)
    sb.plots.length_sweep({"a range that always holds": certain}, left, units=units)
    sb.plots.length_sweep({"a Gaussian measurement": measured}, right, units=units)
    setting.save(figure, "pressure_ranges")

    # The curves are formulas for the guaranteed form. Simulate it, and the talk's form, at three errors.
    solvers = {
        f"{form}, std {std:.3g}": sb.SideInformation(
            model, sb.Measurement(element, std), reference=reference, base=base
        )
        for form, base in (("guaranteed", None), ("the talk's", sb.OneAtATime))
        for std in errors[4:17:6]
    }
    study = sb.coverage_study(model, solvers, reference, setting.size(10_000), n_jobs=setting.jobs)
    setting.report("pressure_ranges", certain, measured, study)


if __name__ == "__main__":
    run(main, __doc__)
