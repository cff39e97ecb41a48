"""What the example scripts share: their arguments, their problem, and where their results go."""

import argparse
import sys
from functools import cached_property
from pathlib import Path

import numpy as np

import strictbounds as sb

OPERATIONAL, VERSION_2 = "optimal estimation", "version 2"


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", nargs="?", help="a problem file; by default, the synthetic OCO-2 scene")
    parser.add_argument("-o", "--output", type=Path, default=Path("figures"), help="the folder (figures)")
    parser.add_argument("--quick", action="store_true", help="fewer draws, for a first look")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="workers; -1 for every core")
    parser.add_argument("--config", help="a TOML file of names and bounds, as for sb.load")
    parser.add_argument("--sounding", help="one sounding of a stack")
    parser.add_argument("--functional", type=int, default=0, help="the row of h, if it has several")
    parser.add_argument("--element", help="the state with side information; by default, surface pressure")
    parser.add_argument("--element-units", help="its units, for the axes")
    return parser


def run(script, description):
    """Call `script` with a `Setting` from the command line. Unusable input gets one line and exit code 2."""
    try:
        script(Setting(parser(description).parse_args()))
    except (sb.StrictBoundsError, OSError) as error:
        print(f"{Path(sys.argv[0]).name}: error: {error}", file=sys.stderr)
        sys.exit(2)


class Setting:
    def __init__(self, arguments):
        self.arguments, self.jobs, self.synthetic = arguments, arguments.jobs, arguments.file is None
        if self.synthetic:
            self.problem = sb.datasets.oco2_scene()
        else:
            self.problem = sb.load(arguments.file, config=arguments.config, sounding=arguments.sounding)
        model, row = self.problem.model, arguments.functional
        if row not in range(len(model.H)):
            raise sb.InputError(f"--functional must be from 0 to {len(model.H) - 1}")
        self.model = model.replace(h=model.H[row], functional_names=model.functional_names[row])
        self.has_prior = self.problem.prior_mean is not None and self.problem.prior_cov is not None
        self.label = "Synthetic OCO-2 scene" if self.synthetic else Path(arguments.file).name
        arguments.output.mkdir(parents=True, exist_ok=True)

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
        """Sampled states whose operational coverage runs evenly from lowest to highest. One is the nearest to 95%."""
        states = self.sample(population)
        coverage = self.operational.coverage(states)
        wanted = np.linspace(coverage.min(), coverage.max(), 10)
        wanted[1 + np.abs(wanted[1:-1] - 0.95).argmin()] = np.clip(0.95, coverage.min(), coverage.max())
        return states[np.abs(coverage - np.sort(wanted)[:, None]).argmin(axis=1)]

    @cached_property
    def reference(self):
        """The state at which lengths are planned."""
        source = None if self.problem.prior_mean is None else "mean"
        return sb.studies.plausible_truths(self.problem, source=source)[0][0]

    @cached_property
    def element(self):
        """The name of the element with side information, its units, and a range of errors worth trying."""
        name = self.arguments.element
        if name is None and "surface_pressure" in (self.model.names or ()):
            name = "surface_pressure"
        name = name or sb.rank_elements(self.model, self.reference).names[0]
        weights = self.model.states.weights(int(name) if name.isdigit() else name, "--element")
        spread = abs(weights @ self.reference) or 1.0
        if self.has_prior:
            spread = np.sqrt(weights @ self.problem.prior_cov @ weights)
        units = self.arguments.element_units or (
            "Pa" if self.synthetic and name == "surface_pressure" else ""
        )
        return int(weights.argmax()), units, spread * np.geomspace(1 / 400, 10, 25)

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
