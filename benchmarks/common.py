"""What the benchmarks share: the reference problems, timing and printing."""

import os
import platform
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import strictbounds as sb
from strictbounds._support.table import Table

REFERENCE = Path(os.environ.get("STRICTBOUNDS_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))


def reference_problem(name):
    """A reference problem, and its known answers."""
    if not REFERENCE.is_dir():
        raise SystemExit("The reference problems are absent; set STRICTBOUNDS_REFERENCE to their folder.")
    return sb.load(REFERENCE / f"{name}.npz"), dict(np.load(REFERENCE / f"{name}.expected.npz"))


def best_time(work, repeats=5, clock=time.perf_counter):
    """The result of `work`, and its least time in seconds on one core."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = clock()
            result = work()
            times.append(clock() - start)
    return result, min(times)


def worst_error(lower, upper, wanted_lower, wanted_upper):
    """The largest error of an end, as a share of the length. An end that is missing counts as infinite."""
    error = np.maximum(np.abs(lower - wanted_lower), np.abs(upper - wanted_upper))
    return np.max(np.where(np.isnan(error), np.inf, error) / (wanted_upper - wanted_lower))


def format_time(seconds):
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def show(title, header, rows, notes=()):
    machine = f"{platform.machine()}, Python {platform.python_version()}, NumPy {np.__version__}"
    print(Table(title, header, rows, [*notes, machine]), end="\n\n", flush=True)
