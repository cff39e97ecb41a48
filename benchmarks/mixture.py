"""Fitting and conditioning a mixture, on one core: ``python benchmarks/mixture.py``.

The comparison needs ``pip install gmr``.
"""

import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc

import numpy as np
from common import best_time
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

import strictbounds as sb
from strictbounds._support.table import Table

ROWS, LOOPED = 100_000, 2_000


def toy(count, rng):
    w = rng.normal(5, 1, count)
    return w, 1.75**w + rng.normal(1, np.sqrt(2), count)


def conditioned(fit, u):
    given = fit.condition(u)
    return given.mean, given.std, *given.interval()


def against_gmr(fit, u, ours):
    try:
        from gmr import GMM
    except ImportError:
        return ["gmr is not installed", "-", "-", ""]
    joint = fit.joint
    peer = GMM(len(joint.weights), joint.weights.copy(), joint.means.copy(), joint.covariances.copy())
    theirs, seconds = best_time(lambda: [peer.condition([1], [value]) for value in u[:LOOPED]], repeats=1)
    mean, _, lower, _ = conditioned(fit, u[:LOOPED])
    means = [one.priors @ one.means[:, 0] for one in theirs]
    tails = [
        one.priors @ ndtr((end - one.means[:, 0]) / np.sqrt(one.covariances[:, 0, 0]))
        for one, end in zip(theirs, lower, strict=True)
    ]
    seconds *= ROWS / LOOPED
    note = (
        f"{seconds / ours:.0f}× ours; means differ by {np.abs(mean - means).max():.0e}, "
        f"its CDF at our lower end is off by {np.abs(np.subtract(tails, 0.025)).max():.0e}"
    )
    return [f"gmr condition, no limits, scaled from {LOOPED:,}", f"{ROWS:,}", f"{seconds:.3g}", note]


def commands(rng):
    with tempfile.TemporaryDirectory() as folder:
        for name, count in (("pairs", 5_000), ("few", 10), ("many", 1_000_000)):
            table = np.column_stack(toy(count, rng))
            np.savetxt(f"{folder}/{name}.csv", table, "%.6f", ",", header="w,u", comments="")
            words = f"apply fit.npz {name}.csv -o {name}_out.csv"
            if name == "pairs":
                words = "fit pairs.csv --truth w --retrieved u -o fit.npz"
            began = time.perf_counter()
            command = [sys.executable, "-m", "strictbounds", "mixture", *words.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            yield [
                f"strictbounds mixture {words.split()[0]}",
                f"{count:,}",
                f"{time.perf_counter() - began:.3g}",
                "",
            ]


def main():
    rng, rows = np.random.default_rng(0), []
    sb.MixtureRegression.fit(*toy(50, rng), components=1)  # imports scikit-learn
    for count in (50_000, 500, 5_000):
        pairs = toy(count, rng)
        fit, seconds = best_time(lambda pairs=pairs: sb.MixtureRegression.fit(*pairs), repeats=1)
        error = np.abs(fit.condition([13.76, 22.41]).mean - [4.5364, 5.4567]).max()
        rows.append(
            [
                "fit",
                f"{count:,}",
                f"{seconds:.3g}",
                f"{len(fit.joint.weights)} components, mean off by {error:.3f}",
            ]
        )
    for count in (1, 2_000_000, ROWS):
        u = toy(count, rng)[1]
        seconds = min(
            timeit.repeat(lambda u=u: conditioned(fit, u), number=1, repeat=1 if count > ROWS else 5)
        )
        tracemalloc.start()
        conditioned(fit, u)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        memory = f"peak {peak:.1f} MB, of which input and results are {5 * u.nbytes / 1e6:.1f}"
        rows.append(["mean, std and 95% limits", f"{count:,}", f"{seconds:.3g}", memory])
    rows += [against_gmr(fit, u, seconds), *commands(rng)]
    print(
        Table("Mixture regression on the toy problem", ["call", "rows", "seconds", "error or memory"], rows)
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
