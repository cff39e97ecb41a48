"""What the mixture examples share: their arguments, and a synthetic flaw in the forward model."""

import argparse
from pathlib import Path

import numpy as np

import strictbounds as sb


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-o", "--output", type=Path, default=Path("figures"), help="the folder (figures)")
    parser.add_argument("--quick", action="store_true", help="fewer draws, for a first look")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png")
    parser.add_argument("-j", "--jobs", type=int, default=-1, help="workers; by default, every core")
    return parser


def publish(arguments, name, figure, title, *tables):
    """Print the tables, and write them and the figure."""
    text = "\n\n".join(map(str, [title, *tables]))
    print(text)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / f"{name}.txt").write_text(text + "\n", encoding="utf-8")
    figure.suptitle(title, x=0.01, ha="left", color="0.35", fontsize="small")
    sb.plots.save(figure, path := arguments.output / f"{name}.{arguments.format}", overwrite=True, dpi=130)
    print(f"Wrote {path}")


def synthetic_discrepancy(instrument, size=1):
    """Three errors, each with a mean and a standard deviation of `size` units.

    The units are 0.3% in the weak band's CO2 line strengths, −0.1% in the strong band's, and stray light of
    0.1% of the brightest channel in the O2 band.
    """
    x = instrument.true_mean
    radiance, K = instrument.forward_and_jacobian(x)
    oxygen, weak, strong = np.repeat(np.eye(3), instrument.n // 3, axis=1)
    co2 = instrument.h > 0
    absorption = K[:, co2] @ x[co2]
    patterns = [
        3e-3 * weak * absorption,
        -1e-3 * strong * absorption,
        1e-3 * oxygen * (oxygen * radiance).max(),
    ]
    return sb.mixture.Discrepancy(size * np.sum(patterns, axis=0), size * np.array(patterns))


def moved(instrument, **changes):
    """A shift of the state, from amounts for state names or patterns."""
    return instrument.linearise(instrument.true_mean).states.vector(changes, "the shift", default=0.0)
