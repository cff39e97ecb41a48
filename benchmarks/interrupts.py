"""How soon Ctrl-C ends each kind of long run: ``python benchmarks/interrupts.py [NAME ...]``. POSIX only.

Each run is a process of its own, on a synthetic problem. It is measured in two ways:

- Ctrl-C is sent to its process group, as by a terminal, and timed until every process has gone.
- A timer signal comes every 20 ms. The longest that one waits is the wait of the worst-timed Ctrl-C.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import format_time, show

import strictbounds as sb

PRESSED_AFTER = (1.0, 3.0)  # seconds
WATCHED_SECONDS = 5.0
WATCHED_SET_UP_SECONDS = 60.0
POSITIVE = sb.Constraints(lower=0)


def problem(p, functionals=10, draws=1000):
    rng = np.random.default_rng(0)
    model = sb.LinearModel(
        rng.normal(size=(p + 10, p)), rng.normal(size=(functionals, p)), noise_var=1, constraints=POSITIVE
    )
    truth = 0.05 * rng.random(p)
    return model, truth, model.simulate(truth, draws, rng)


def batch(p=300, **options):
    model, _, y = problem(p)
    return partial(sb.OneAtATime(model, **options).solve, y)


def study(backend="threading", **options):
    import joblib

    joblib.parallel_config(backend=backend)
    model, truth, _ = problem(300)
    return partial(sb.coverage_study, model, sb.OneAtATime(model, **options), truth, n_jobs=2)


def stack(jobs):
    from strictbounds._cli.main import program

    model, _, y = problem(300, draws=500)
    K = np.broadcast_to(model.K.astype(np.float32), (len(y), *model.K.shape))
    np.savez("day.npz", K=K, h=model.h[0], y=y, noise_std=1.0, lower=0.0)
    sys.argv[1:] = ["solve", "day.npz", "--method", "conditional", "-o", "out.nc", "--jobs", str(jobs)]
    return program


def mixture():
    rng = np.random.default_rng(0)
    truth = rng.standard_t(3, size=1_000_000)
    return partial(sb.MixtureRegression.fit, truth, np.sin(truth)[:, None] + rng.normal(size=(len(truth), 4)))


def large_model(solver, draws=1):
    p = 5000
    rng = np.random.default_rng(0)
    K = rng.normal(size=(p + 1000, p))
    lower = np.where(np.arange(p) < p // 2, 0.0, -np.inf)

    def run():
        model = sb.LinearModel(K, np.ones(p), noise_var=1, constraints=sb.Constraints(lower=lower))
        solver(model).solve(np.tile(K @ np.ones(p), (draws, 1)))

    return run


def large_covariance():
    n = 10_000
    rng = np.random.default_rng(0)
    covariance = np.eye(n) + 0.5
    K = rng.normal(size=(n, 2000))
    return lambda: sb.LinearModel(K, K[0], noise_cov=covariance).rank


def optimal_estimation(model):
    return sb.OptimalEstimation(model, np.ones(model.p), np.eye(model.p) + 0.5)


RUNS = {
    "batch": batch,
    "clarabel": partial(batch, 600, engine="conic"),
    "ecos": partial(batch, 100, engine="conic", backend="ecos"),
    "osqp": partial(batch, 100, engine="conic", fit_backend="osqp"),
    "study-threads": study,
    "study-conic": partial(study, engine="conic"),
    "study-processes": partial(study, "loky"),
    "stack": partial(stack, 1),
    "stack-workers": partial(stack, 2),
    "mixture": mixture,
}
SET_UPS = {
    "compiling": partial(batch, 20),
    "large-model": partial(large_model, sb.OneAtATime),
    "large-batch": partial(large_model, sb.OneAtATime, 6000),
    "large-oe": partial(large_model, optimal_estimation),
    "large-covariance": large_covariance,
}


def child(name, watched_seconds):
    """Start a run. If it is watched, print how long a signal had to wait, and where."""
    run = (RUNS | SET_UPS)[name]()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("ready", flush=True)
    if not watched_seconds:
        run()
        return
    started = last = time.monotonic()
    longest = (0.0, "")

    def report():
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(*longest, flush=True)

    def tick(_, frame):
        nonlocal last, longest
        now = time.monotonic()
        longest = max(longest, (now - last, f"{Path(frame.f_code.co_filename).name}:{frame.f_code.co_name}"))
        last = now
        if now - started > watched_seconds:
            report()
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    run()
    report()


def started(name, folder, watched_seconds=0.0):
    command = [sys.executable, Path(__file__).resolve(), "--child", name, str(watched_seconds)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    empty_cache = {"NUMBA_CACHE_DIR": folder} if name == "compiling" else {}
    process = subprocess.Popen(
        command, env=os.environ | empty_cache, cwd=folder, text=True, start_new_session=True, **pipes
    )
    if process.stdout.readline() != "ready\n":
        raise SystemExit(f"{name} did not start")
    return process


def time_to_end(name, delay):
    with tempfile.TemporaryDirectory() as folder, started(name, folder) as process:
        time.sleep(delay)
        if process.poll() is not None:
            return "over already"
        pressed = time.monotonic()
        os.killpg(process.pid, signal.SIGINT)
        try:
            process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "over 30 s"
        if process.returncode not in (-signal.SIGINT, 130):
            return f"exit code {process.returncode}"
        return format_time(time.monotonic() - pressed)


def longest_wait(name):
    watched_seconds = WATCHED_SET_UP_SECONDS if name in SET_UPS else WATCHED_SECONDS
    with tempfile.TemporaryDirectory() as folder, started(name, folder, watched_seconds) as process:
        seconds, place = process.communicate()[0].splitlines()[-1].split()
    return format_time(float(seconds)), place


def main(names):
    rows = [[name, *(time_to_end(name, at) for at in PRESSED_AFTER), *longest_wait(name)] for name in names]
    header = ["run", *(f"Ctrl-C at {at:g} s" for at in PRESSED_AFTER), "longest wait", "in"]
    show("Time from Ctrl-C to the end of a run", header, rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        child(sys.argv[2], float(sys.argv[3]))
    else:
        main(sys.argv[1:] or RUNS | SET_UPS)
