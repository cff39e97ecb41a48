"""How time and memory grow with channels, states and draws, and how long the commands take to start."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

from common import best_time, format_time, show
from interfaces import smearing

import strictbounds as sb

SIZES = [(3000, 40, 1000), (30_000, 40, 1000), (3000, 400, 1000), (3000, 40, 10_000)]


def growth(n, p, draws):
    """The blur narrows with the bins, so that the rank grows with p."""
    model, x = smearing(n, p, width=1.6 / p)
    y = model.simulate(x, draws, rng=0)

    def work():
        return sb.OneAtATime(model.replace()).solve(y)

    result, seconds = best_time(work, repeats=2)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    megabytes = (f"{size / 1e6:.0f}" for size in (y.nbytes, peak))
    return [f"{n:,}", str(p), f"{draws:,}", format_time(seconds), *megabytes, str(result.fallbacks)]


def start_up():
    sample = Path(__file__).parents[1] / "data" / "synthetic_oco2.npz"
    with tempfile.TemporaryDirectory() as cache:

        def seconds(*words, repeats=5):
            command, environment = (
                [sys.executable, "-m", "strictbounds", *words],
                os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            return format_time(
                best_time(
                    lambda: subprocess.run(command, env=environment, capture_output=True, check=True), repeats
                )[1]
            )

        return [
            ["--help", seconds("--help")],
            ["solve, first time (compiles)", seconds("solve", sample, repeats=1)],
            ["solve, afterwards", seconds("solve", sample)],
        ]


def main():
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)
    header = ["channels", "states", "draws", "time", "y, MB", "more memory at the peak, MB", "fell back"]
    show("Version 2, from arrays to intervals", header, [growth(*size) for size in SIZES])
    show("Starting the command line", ["command", "time"], start_up())


if __name__ == "__main__":
    main()
