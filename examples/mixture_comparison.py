"""Optimal estimation, the mixture and strict bounds, when the assumptions hold and when they do not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from _mixture_setting import moved, parser, run, synthetic_discrepancy

import strictbounds as sb
from strictbounds.plots import head_to_head
from strictbounds.studies import ObservingSystem

INSTRUMENT = sb.datasets.OCO2Instrument()
PRIOR = INSTRUMENT.prior_mean, INSTRUMENT.prior_cov
AEROSOLS = [
    sb.Measurement(f"{kind}_log_aod", std=0.05, alpha=0.002) for kind in ("dust", "water", "sulphate")
]
ANOTHER_SEASON = {"co2_*": 4.0, "co2_19": 12.0, "co2_20": 16.0, "surface_pressure": -500.0, "*_log_aod": 1.0}
OPERATIONAL, MIXTURE = "optimal estimation", "mixture"
STRICT = {
    "version 1": sb.Simultaneous,
    "version 2": sb.OneAtATime,
    "version 3": lambda model: sb.SideInformation(model, AEROSOLS, reference=PRIOR[0], gamma=0.044),
    "default": lambda model: sb.Adaptive(model, PRIOR[0]),
}


@dataclass(frozen=True)
class Size:
    """Each fixed state gets the draws, and the average over states five times as many."""

    states: int
    template: int
    draws: int  # a quarter of these where the data are nonlinear
    iterated_template: int  # iterated retrievals are slow
    iterated_draws: int


SIZES = {
    "quick": Size(3, 80, 20, 22, 1),
    "medium": Size(5, 1_000, 320, 60, 16),
    "full": Size(10, 5_000, 2_000, 1_000, 100),
}


def contenders(model, template, y=None):
    """Every method on one linear model. The mixture learns from `template` and its spectra `y`."""
    operational = sb.OptimalEstimation(model, *PRIOR)
    mixture = sb.mixture.MixtureInterval.train(operational, template, y)
    return {OPERATIONAL: operational, MIXTURE: mixture} | {name: make(model) for name, make in STRICT.items()}


@dataclass
class Flawed:
    """Nature: the linear model, its noise, and a discrepancy."""

    model: sb.LinearModel
    discrepancy: sb.mixture.Discrepancy

    def simulate(self, x, draws, rng):
        return self.model.simulate(x, draws, rng) + self.discrepancy.sample(draws, rng)


@dataclass
class Relinearised:
    """A method run as in operations: after an iterated retrieval, on the tangent model at its state."""

    name: str
    planned: sb.Solver  # the same method on the fixed linearisation
    retrieve: sb.mixture.IteratedRetrieval
    retrievals: dict  # shared between the methods, so that each spectrum is retrieved once
    fit: sb.MixtureRegression

    def __getattr__(self, name):
        if name != "simulate_side":
            raise AttributeError(name)
        return self.planned.simulate_side

    def solve(self, y, **side):
        if (key := y.tobytes()) not in self.retrievals:
            if len(self.retrievals) > SIZES["full"].iterated_draws:  # the oldest is from an earlier chunk
                del self.retrievals[next(iter(self.retrievals))]
            found = self.retrieve(y)
            self.retrievals[key] = found, INSTRUMENT.linearise(found.state)
        found, tangent = self.retrievals[key]
        if not found.converged:
            return np.nan, np.nan
        if self.name == OPERATIONAL:
            return found.estimate - 1.959964 * found.std, found.estimate + 1.959964 * found.std
        if self.name == MIXTURE:
            return self.fit.condition(found.estimate).interval()
        data = tangent.compression.reduce(y)
        return STRICT[self.name](tangent).solve_reduced(data, **side)


def relinearised(solvers, template, jobs):
    system = ObservingSystem.for_instrument(INSTRUMENT)
    simulation = system.simulate(template, n_jobs=jobs)
    print(simulation, end="\n\n")
    fit, shared = sb.MixtureRegression.fit(simulation.theta, simulation.estimate, drop_missing=True), {}
    return {name: Relinearised(name, one, system.retrieve, shared, fit) for name, one in solvers.items()}


def estimated_discrepancy(model, nature, template, rng):
    """From the residuals of linear retrievals of nature's spectra, and of simulated ones."""
    operational, (actual, simulated) = sb.OptimalEstimation(model, *PRIOR), np.array_split(template, 2)
    y = np.vstack([nature.simulate(x, 1, rng) for x in actual])
    fitted = model.predict(operational.retrieve(model.simulate(simulated, rng=rng)))
    residuals = y - model.predict(operational.retrieve(y)), model.predict(simulated) - fitted
    return sb.mixture.Discrepancy.from_residuals(*residuals, noise_std=model.noise.std)


def scenarios(size, jobs):
    """Each is a title, the assumed model, the solvers, nature, a shift of the truths, and the draws."""
    rng, model = np.random.default_rng(0), INSTRUMENT.linearise(INSTRUMENT.true_mean)
    template, draws = INSTRUMENT.sample(size.template, rng), size.draws
    solvers = contenders(model, template)
    yield "Template right", model, solvers, None, 0.0, draws
    season = moved(INSTRUMENT, **ANOTHER_SEASON)
    yield "Template shifted", model, solvers, None, season, draws
    trained = contenders(model, template, INSTRUMENT.simulate(template, rng=rng))
    yield "Nonlinear, one linearisation", model, trained, INSTRUMENT, 0.0, draws // 4
    yield "Nonlinear and shifted, one linearisation", model, trained, INSTRUMENT, season, draws // 4
    iterated = relinearised(solvers, template[: size.iterated_template], jobs)
    title = "Nonlinear and shifted, linearised at each retrieval"
    yield title, model, iterated, INSTRUMENT, season, size.iterated_draws
    nature = Flawed(model, synthetic_discrepancy(INSTRUMENT))
    yield "Small discrepancy, ignored", model, solvers, nature, 0.0, draws
    nature = Flawed(model, synthetic_discrepancy(INSTRUMENT, size=10))
    yield "Large discrepancy, ignored", model, solvers, nature, 0.0, draws
    estimate = estimated_discrepancy(model, nature, template[:1_000], rng)
    for how, discrepancy in (
        ("estimated from residuals", estimate),
        ("known and in the model", nature.discrepancy),
    ):
        mended = discrepancy.added_to(model)
        yield f"Large discrepancy, {how}", mended, contenders(mended, template), nature, 0.0, draws


def summary(title, fixed, averaged):
    at_states, on_average = (study.to_frame().groupby("solver", sort=False) for study in (fixed, averaged))
    lost = ["empty", "unbounded", "failed"]
    table = pd.DataFrame(
        {
            "averaged": on_average.coverage.mean(),
            "lowest fixed": at_states.coverage.min(),
            "highest fixed": at_states.coverage.max(),
            "length (ppm)": on_average.mean_length.mean(),
        }
    ).join(at_states[lost].sum() + on_average[lost].sum())
    note = f"{averaged.draws:,} drawn states; {fixed.draws:,} draws at each of {len(fixed.theta)} fixed ones."
    return "\n".join([title, table.to_string(float_format="{:.3f}".format, index_names=False), note])


def main(output, size):
    states, tables = INSTRUMENT.sample(SIZES[size].states, rng=1), []
    figure, axes = sb.plots.panels(5, 2, size=(6.4, 2.3))
    figure.get_layout_engine().set(wspace=0.05, hspace=0.05)
    for ax, scenario in zip(axes.flat, scenarios(SIZES[size], output.jobs), strict=False):
        title, model, solvers, nature, shift, draws = scenario

        def sample(count, rng, shift=shift):
            return INSTRUMENT.sample(count, rng) + shift

        options = {"data_from": nature, "n_jobs": output.jobs, "chunk_size": min(draws, 500)}
        fixed = sb.coverage_study(model, solvers, states + shift, draws, rng=2, **options)
        averaged = sb.coverage_study(model, solvers, sample, 5 * draws, rng=3, **options)
        box = head_to_head(fixed, averaged, ax, title=title).get_legend()
        box.remove()
        tables.append(summary(title, fixed, averaged))
    axes.flat[-1].axis("off")
    axes.flat[-1].legend(
        box.legend_handles, [text.get_text() for text in box.texts], loc="center", frameon=False
    )
    output.report("mixture_comparison", *tables)
    output.save(figure, "mixture_comparison")


if __name__ == "__main__":
    run(main, parser(__doc__), "Synthetic OCO-2 instrument, 95% intervals")
