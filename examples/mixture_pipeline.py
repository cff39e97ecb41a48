"""The whole simulation approach on the built-in nonlinear instrument, validated at synthetic sites.

Nature has a discrepancy that the retrieval does not know. The pipeline sees only retrieved states and
residuals. It is run once with the discrepancy estimated from those, and once with the true one.
"""

from dataclasses import replace

import numpy as np
from _mixture_setting import moved, parser, run, synthetic_discrepancy

import strictbounds as sb
from strictbounds.plots import centrality, coverage_by_site, validation_bias
from strictbounds.studies import ObservingSystem, mixture_pipeline, validate

SITES = {
    "plain": {},
    "bright": {"co2_*": 3.0, "albedo_wco2": 0.2, "albedo_sco2": 0.2},
    "hazy": {"co2_*": -2.0, "*_log_aod": 0.5},
}
SOUNDINGS_AN_OVERPASS = 5
# Sites, and for each: archived soundings (a template needs 80), overpasses, pilot draws and synthetic truths.
SIZES = {"quick": (1, 82, 3, 20, 22), "medium": (2, 88, 14, 20, 80), "full": (3, 200, 25, 100, 500)}
TOLERANCES = {"quick": 10.0, "medium": 1.0, "full": 0.01}  # the smaller runs stop each retrieval sooner


def overpasses(instrument, count, rng):
    """The soundings of one overpass see the same CO2 profile, and so share a reference value."""
    states, co2 = instrument.sample(count * SOUNDINGS_AN_OVERPASS, rng), instrument.h > 0
    states[:, co2] = np.repeat(states[:count, co2], SOUNDINGS_AN_OVERPASS, axis=0)
    return states


def main(output, size):
    arguments, (count, soundings, passes, pilot_draws, draws) = output.arguments, SIZES[size]
    sites = dict(list(SITES.items())[:count])
    instrument, rng = sb.datasets.OCO2Instrument(), np.random.default_rng(0)
    retrieve = sb.mixture.IteratedRetrieval.for_instrument(instrument, tolerance=TOLERANCES[size])
    assumed = replace(ObservingSystem.for_instrument(instrument), retrieve=retrieve)
    nature = replace(assumed, discrepancy=synthetic_discrepancy(instrument, size=0.5))
    shifts = [moved(instrument, **changes) for changes in sites.values()]

    def running(name):
        folder = arguments.checkpoint and f"{arguments.checkpoint}/{name}"
        return {"rng": rng, "n_jobs": arguments.jobs, "checkpoint": folder}

    truths = np.vstack([instrument.sample(soundings, rng) + shift for shift in shifts])
    archive = nature.simulate(truths, keep_spectra=True, label="archive", **running("archive"))
    inputs = archive.states, np.repeat(list(sites), soundings), arguments.draws or draws
    residuals = archive.measured - archive.fitted
    pipelines = {
        "simulated, δ estimated": mixture_pipeline(
            assumed, *inputs, residuals=residuals, pilot_draws=pilot_draws, **running("estimated")
        ),
        "simulated, δ known": mixture_pipeline(nature, *inputs, **running("known")),
    }

    truths = np.vstack([overpasses(instrument, passes, rng) + shift for shift in shifts])
    new = nature.simulate(truths, label="overpasses", **running("overpasses"))
    where = np.repeat(list(sites), passes * SOUNDINGS_AN_OVERPASS)
    methods = {name: pipeline.apply(new.states, where) for name, pipeline in pipelines.items()}
    overpass = np.arange(len(truths)) // SOUNDINGS_AN_OVERPASS
    validation = validate(
        new.theta, {"operational": (new.estimate, new.std)} | methods, where, groups=overpass
    )

    figure, axes = sb.plots.panels(2, 2, size=(5.2, 4.2))
    coverage_by_site(validation, axes[0, 0])
    coverage_by_site(validation, axes[0, 1], level=0.5)
    centrality(validation, axes[1, 0])
    validation_bias(validation, axes[1, 1]).set_xlabel("Mean less the reference value (ppm)")
    tables = [f"{name}\n{pipeline}" for name, pipeline in pipelines.items()]
    output.report("mixture_pipeline", *tables, validation)
    sizes = f"{len(validation.sites)} soundings; mixtures fitted to {inputs[-1]} synthetic truths a site"
    output.save(figure, "mixture_pipeline", f"{sizes}; bars are 95% limits")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--draws", type=int, help="synthetic truths for each site: 500 at full size")
    options.add_argument("--checkpoint", metavar="FOLDER", help="keep finished retrievals there, and resume")
    run(main, options, "Synthetic instrument and sites")
