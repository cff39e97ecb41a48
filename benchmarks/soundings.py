"""A stack of synthetic soundings, each with its own 3048 × 39 Jacobian: time, error and peak memory.

    python benchmarks/soundings.py [--soundings 1000] [--large 10000] [--folder DIR] [--profile]

The large file takes 1 MB for each sounding. Everything runs on one core, with the file in the page cache.
"""

import argparse
import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import cvxpy as cp
import h5py
import numpy as np
from common import best_time
from scipy.linalg import lapack
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

import strictbounds as sb
from strictbounds._solvers.registry import default_methods, make_solver

CHECKED = 5  # soundings that cvxpy solves too
ROUNDS = 5
RUNS = {name: name for name in ("one-at-a-time", "conditional", "default")} | {
    "default,oe (no --method)": None
}


def write_stack(path, count):
    """The built-in scene, with each sounding's channels and state elements rescaled at random."""
    scene, rng = sb.datasets.oco2_scene(), np.random.default_rng(0)
    model, (n, p) = scene.model, scene.model.K.shape
    with h5py.File(path, "w") as file:
        file.update(h=model.h, lower=model.constraints.lower, id=2021030100000000 + np.arange(count))
        shapes = {"K": (n, p), "y": (n,), "noise_std": (n,), "prior_mean": (p,), "prior_cov": (p, p)}
        stored = {name: file.create_dataset(name, (count, *shape), "f8") for name, shape in shapes.items()}
        for i in range(count):
            K = model.K * rng.uniform(0.9, 1.1, (n, 1)) * rng.uniform(0.9, 1.1, p)
            std = model.noise.std * rng.uniform(0.8, 1.25)
            y = K @ scene.truth + std * rng.standard_normal(n)
            for dataset, value in zip(
                stored.values(), (K, y, std, scene.prior_mean, scene.prior_cov), strict=True
            ):
                dataset[i] = value
    return n, p


def read_and_factor(path):
    """The floor: read each Jacobian, and take one Householder QR with LAPACK's dgeqrf."""
    with h5py.File(path) as file:
        K = file["K"]
        work = int(lapack.dgeqrf_lwork(*K.shape[1:])[0])
        for i in range(len(K)):
            lapack.dgeqrf(K[i], lwork=work)


def plain_cvxpy(path, count):
    """Version 2 as the method is stated: three cvxpy problems on the whitened, unreduced K."""
    ends = np.full((count, 2), np.nan)
    with h5py.File(path) as file, warnings.catch_warnings(action="ignore"):
        h, lower = file["h"][()], file["lower"][()]
        for i in range(count):
            x, bounded, std = cp.Variable(len(h)), np.isfinite(lower), file["noise_std"][i]
            misfit = cp.norm(file["y"][i] / std - (file["K"][i] / std[:, None]) @ x)
            inside = [x[bounded] >= lower[bounded]]
            with suppress(cp.SolverError):
                s = cp.Problem(cp.Minimize(misfit), inside).solve(solver="CLARABEL")
                inside.append(misfit <= np.hypot(s, ndtri(0.975)))
                for j, sense in enumerate((cp.Minimize, cp.Maximize)):
                    ends[i, j] = cp.Problem(sense(h @ x), inside).solve(solver="CLARABEL")
    return ends


def error(path, methods, ends):
    """The largest gap on the first soundings, over the length, from ends found with LAPACK's QR and cvxpy."""
    exact = []
    for i in range(CHECKED):
        problem = sb.load(path, sounding=i)
        for name in [methods] if methods else default_methods(problem):
            engine = "path" if name == "conditional" else "conic"  # it has no conic form
            result = make_solver(name, problem, engine=engine).solve(problem.y)
            exact.append((result.lower, result.upper))
    return np.max(np.abs(ends[: len(exact)] - exact) / np.diff(exact))


def command_line(path, output):
    """Seconds and peak resident MB of the whole command, start-up and writing included."""
    # Linux starts a child's peak at its parent's, so a small process stands between this one and the command.
    launcher = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [
        sys.executable,
        "-c",
        launcher,
        sys.executable,
        "-m",
        "strictbounds",
        "solve",
        path,
        "-o",
        output,
    ]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    peak, seconds = best_time(lambda: subprocess.check_output(words, env=env), repeats=1)
    return seconds, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def report_speed(path, count):
    # The floor and the methods take turns, so that a change in the machine's speed reaches them all.
    work = {label: partial(sb.files.solve, path, methods, progress=False) for label, methods in RUNS.items()}
    work["floor"] = partial(read_and_factor, path)
    rounds = [{label: best_time(run, repeats=1) for label, run in work.items()} for _ in range(ROUNDS)]
    best = {label: min(times[label][1] for times in rounds) / count for label in work}
    floor = best["floor"]
    ends, seconds = best_time(lambda: plain_cvxpy(path, CHECKED), repeats=1)
    plain = seconds / CHECKED
    print(f"{'':26}{'ms each':>9}{'× floor':>9}{'speed-up':>10}{'error':>9}{'not ok':>8}")

    def line(label, each, gap, bad):
        print(f"{label:26}{1e3 * each:9.2f}{each / floor:9.2f}{plain / each:10.0f}{gap:9.0e}{bad:8}")

    print(f"{'floor: read K, dgeqrf':26}{1e3 * floor:9.2f}")
    line("plain cvxpy", plain, error(path, "one-at-a-time", ends), np.isnan(ends).any(axis=1).sum())
    for label, methods in RUNS.items():
        results = rounds[-1][label][0]
        ends = np.array([(row.lower, row.upper) for row in results])
        counts = results.counts()
        solved = counts["ok"] + counts["rejected"]  # chance rejects up to one sounding in a thousand
        line(label, best[label], error(path, methods, ends), len(results) - solved)
    slowest = [max(seconds for _, seconds in times.values()) / times["floor"][1] for times in rounds]
    print("The slowest over the floor, round by round:", *(f"{ratio:.2f}" for ratio in slowest))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--soundings", type=int, default=1000)
    parser.add_argument("--large", type=int, default=10_000, help="0 skips the large file")
    parser.add_argument("--folder", help="where to put the temporary files")
    parser.add_argument("--profile", action="store_true", help="also show where the time goes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)  # chance rejects one sounding in a thousand
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder, threadpool_limits(1):
        path = Path(folder) / "day.h5"
        n, p = write_stack(path, arguments.soundings)
        print(f"{arguments.soundings:,} synthetic soundings, each with its own {n} × {p} Jacobian")
        sb.files.solve(path, ["default", "one-at-a-time"], sounding=0)  # compile first
        report_speed(path, arguments.soundings)
        if arguments.profile:
            with cProfile.Profile() as profile:
                sb.files.solve(path, progress=False)
            pstats.Stats(profile).sort_stats("cumulative").print_stats("strictbounds", 45)
        for count in filter(None, (arguments.soundings, arguments.large)):
            if count != arguments.soundings:
                write_stack(path, count)
            seconds, peak = command_line(path, Path(folder) / f"{count}.nc")
            print(f"strictbounds solve -o, {count:,} soundings: {seconds:.1f} s, peak memory {peak:.0f} MB")


if __name__ == "__main__":
    main()
