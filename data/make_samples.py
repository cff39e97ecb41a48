"""Write the synthetic sample files: ``python data/make_samples.py [FOLDER]``."""

import argparse
from pathlib import Path

import numpy as np

import strictbounds as sb
from strictbounds._support.storage import atomic_path

SAMPLES = {
    "synthetic_oco2.npz": sb.datasets.oco2_scene,
    "synthetic_peaks.npz": lambda: sb.datasets.unfolding("peaks"),
    "synthetic_falling.npz": lambda: sb.datasets.unfolding(
        "falling", true_bins=60, smeared_bins=30, shape="convex"
    ),
    "counterexample_12.npz": lambda: sb.datasets.counterexample(12),
}


def arrays_of(problem: sb.Problem) -> dict:
    """The arrays of a problem file, named like the arguments of `LinearModel` and `Problem`."""
    model, C = problem.model, problem.model.constraints
    arrays = {
        name: getattr(model, name) for name in ("K", "h", "offset", "names", "functional_names", "units")
    }
    arrays |= {"noise_std": model.noise.std, "lower": C.lower, "upper": C.upper, "A": C.A, "b": C.b}
    arrays |= {name: getattr(problem, name) for name in ("y", "prior_mean", "prior_cov", "truth", "id")}
    return {name: value for name, value in arrays.items() if value is not None and np.size(value)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    arguments = parser.parse_args()
    for name, make in SAMPLES.items():
        with atomic_path(arguments.folder / name, arguments.overwrite) as scratch:
            np.savez_compressed(scratch, **arrays_of(make()))
        print(arguments.folder / name)


if __name__ == "__main__":
    main()
