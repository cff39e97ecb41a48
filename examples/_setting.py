"""What the example scripts share: their arguments, their problem, and where their results go."""

import argparse
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import strictbounds as sb

OPERATIONAL, VERSION_2 = "optimal estimation", "version 2"


def output_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-o", "--output", type=Path, default=Path("figures"), help="the folder (figures)")
    parser.add_argument("--quick", action="store_true", help="few draws, for a first look; results are rough")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png")
    parser.add_argument("-j", "--jobs", type=int, default=-1, help="workers; by default, every core")
    return parser


def parser(description):
    parser = output_parser(description)
    parser.add_argument("file", nargs="?", help="a problem file; by default, the synthetic OCO-2 scene")
    parser.add_argument("--config", help="a TOML file of names and bounds, as for sb.load")
    parser.add_argument("--sounding", help="one sounding of a stack")
    parser.add_argument("--functional", type=int, default=0, help="the row of h, if it has several")
    parser.add_argument("--element", help="the state element that has side information")
    parser.add_argument("--element-units", help="the units of --element, for the axes")
    return parser


def run(script, description):
    """Call `script` with a `Setting` from the command line."""
    with plain_errors():
        script(Setting(parser(description).parse_args()))


@contextmanager
def plain_errors():
    """Unusable input gets one line and exit code 2."""
    try:
        yield
    except (sb.StrictBoundsError, OSError) as error:
        print(f"{Path(sys.argv[0]).name}: error: {error}", file=sys.stderr)
        sys.exit(2)


class Output:
    """Where a script's tables and figures go. Each is headed by `label`."""

    def __init__(self, arguments, label):
        self.arguments, self.jobs = arguments, arguments.jobs
        self.label = f"{label} (quick mode: results are rough)" if arguments.quick else label
        arguments.output.mkdir(parents=True, exist_ok=True)

    def save(self, figure, name, subtitle=""):
        title = f"{self.label}; {subtitle}" if subtitle else self.label
        figure.suptitle(title, x=0.01, ha="left", color="0.35", fontsize="small", parse_math=False)
        path = self.arguments.output / f"{name}.{self.arguments.format}"
        sb.plots.save(figure, path, overwrite=True)
        print(f"Wrote {path}")

    def report(self, name, *tables):
        text = "\n\n".join(map(str, [self.label, *tables]))
        (self.arguments.output / f"{name}.txt").write_text(text + "\n", encoding="utf-8")
        print(text)


class Setting(Output):
    def __init__(self, arguments):
        self.synthetic = arguments.file is None
        if self.synthetic:
            self.problem = sb.datasets.oco2_scene()
        else:
            self.problem = sb.load(arguments.file, config=arguments.config, sounding=arguments.sounding)
        model, row = self.problem.model, arguments.functional
        if row not in range(len(model.H)):
            raise sb.InputError(f"--functional must be from 0 to {len(model.H) - 1}")
        self.model = model.replace(h=model.H[row], functional_names=model.functional_names[row])
        self.has_prior = self.problem.prior_mean is not None and self.problem.prior_cov is not None
        super().__init__(arguments, "Synthetic OCO-2 scene" if self.synthetic else Path(arguments.file).name)

    def size(self, full):
        """A number of draws or states, cut down in quick mode."""
        return full // 20 if self.arguments.quick else full

    @cached_property
    def operational(self):
        return sb.OptimalEstimation(self.model, self.problem.prior_mean, self.problem.prior_cov)

    @cached_property
    def pair(self):
        """The two methods that the talk compares."""
        return {OPERATIONAL: self.operational, VERSION_2: sb.OneAtATime(self.model)}

    @cached_property
    def populations(self):
        """The mean and covariance of true states, by name. Only the synthetic scene knows nature's."""
        if not self.has_prior:
            raise sb.InputError("this figure needs prior_mean and prior_cov in the problem file")
        prior = {"prior": (self.problem.prior_mean, self.problem.prior_cov)}
        if not self.synthetic:
            return prior
        instrument = sb.datasets.OCO2Instrument()
        return {"nature": (instrument.true_mean, instrument.true_cov)} | prior

    def sample(self, population):
        return sb.studies.gaussian_truths(self.model, *self.populations[population], self.size(10_000))

    def ten_states(self, population):
        """Sampled states from the lowest operational coverage to the highest. One is the nearest to 95%."""
        states = self.sample(population)
        coverage = self.operational.coverage(states)
        wanted = np.linspace(coverage.min(), coverage.max(), 10)
        wanted[1 + np.abs(wanted[1:-1] - 0.95).argmin()] = np.clip(0.95, coverage.min(), coverage.max())
        chosen = linear_sum_assignment((coverage - wanted[:, None]) ** 2)[1]  # the nearest, and none twice
        return states[chosen[np.argsort(coverage[chosen])]]

    @cached_property
    def reference(self):
        """The state at which lengths are planned."""
        source = None if self.problem.prior_mean is None else "mean"
        return sb.studies.plausible_truths(self.problem, source=source)[0][0]

    @cached_property
    def elements(self):
        """For side information: surface pressure if there is one, then the element that matters most."""
        states, chosen = self.model.states, self.arguments.element
        if chosen is not None:
            return [self._side(states.select(int(chosen) if chosen.isdigit() else chosen, "--element")[0])]
        pressure = [i for i in range(self.model.p) if states.label(i) == "surface_pressure"]
        first = int(sb.rank_elements(self.model, self.reference).indices[0])
        return [self._side(index) for index in dict.fromkeys([*pressure, first])]

    def _side(self, index):
        """An element's position, its units, and errors around that which gives half the possible gain."""
        middle = abs(self.reference[index]) or 1.0
        wide = sb.sweep_range(self.model, self.reference, index, middle * np.logspace(-8, 8, 33))
        if np.isfinite(wide.baseline) and wide.lengths[0] < wide.baseline * (1 - 1e-6):
            middle = wide.values[np.abs(wide.lengths - (wide.lengths[0] + wide.baseline) / 2).argmin()]
        known = "Pa" if self.synthetic and self.model.names[index] == "surface_pressure" else ""
        units = self.arguments.element and self.arguments.element_units
        return index, units or known, float(f"{middle:.1g}") * np.logspace(-2.5, 1.5, 25)
