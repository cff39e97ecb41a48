"""One template of nonlinear retrievals on two cores: ``python benchmarks/mixture_template.py [DRAWS]``."""

import sys
import tempfile
import time

import numpy as np

import strictbounds as sb
from strictbounds._support.table import Table
from strictbounds.studies import ObservingSystem, mixture_pipeline


def main(draws=5_000):
    instrument, rows = sb.datasets.OCO2Instrument(), []
    system = ObservingSystem.for_instrument(instrument)
    archive, fresh = (system.simulate(instrument.sample(400, seed), seed, n_jobs=2) for seed in (1, 2))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("from the start", "resumed when complete"):
            began = time.perf_counter()
            pipeline = mixture_pipeline(system, archive.states, draws=draws, n_jobs=2, checkpoint=folder)
            seconds = time.perf_counter() - began
            lower, upper = pipeline.apply(fresh.states).interval()
            coverage = np.mean((lower <= fresh.theta) & (fresh.theta <= upper))
            converged = pipeline.strata["all"].simulation.converged.sum()
            rows.append([name, f"{seconds:.1f}", f"{converged:,}", f"{coverage:.3f}"])
    header = ["run", "seconds", "converged", "95% coverage of 400 fresh soundings"]
    print(Table(f"Template, {draws:,} retrievals and fit", header, rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
