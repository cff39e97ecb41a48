"""What the mixture examples share: their arguments, and a synthetic flaw in the forward model."""

import numpy as np
from _setting import Output, output_parser, plain_errors

import strictbounds as sb


def parser(description):
    parser = output_parser(description)
    parser.add_argument("--medium", action="store_true", help="a size between --quick and the full one")
    return parser


def run(script, parser, label):
    """Call `script` with an `Output` and a size: "quick", "medium" or "full"."""
    arguments = parser.parse_args()
    size = "quick" if arguments.quick else "medium" if arguments.medium else "full"
    with plain_errors():
        script(Output(arguments, label), size)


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
