"""Coverage studies: against a tuned loop, on two cores, with every method, and at ten million draws.

Run it on a quiet machine with two cores or more.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from common import best_time, format_time, reference_problem, show, worst_error
from peers import Peer, faster_backend

import strictbounds as sb
from strictbounds._solvers.registry import METHODS, make_solver
from strictbounds._support.sampling import seed_from
from strictbounds.studies._draws import DrawPlan, Draws

PEER_DRAWS = 1000


def ocean():
    problem = reference_problem("oco2_ocean")[0]
    return problem, sb.studies.plausible_truths(problem, 10, source="prior")[0]


def against_the_peer():
    problem, truths = ocean()
    model, solver = problem.model, {"v2": sb.OneAtATime(problem.model)}
    peer = Peer(model, faster_backend(model, model.simulate(truths[0], 100, rng=0)))

    def peer_loop():  # it too draws only sufficient statistics, and the same ones as the study
        draws = Draws(
            DrawPlan(model, truths, None, seed_from(0)), range(len(truths)), 0, PEER_DRAWS // len(truths)
        )
        return peer.solve_reduced(draws.reduced)[..., 0]

    wanted, peer_time = best_time(peer_loop)
    kept = sb.coverage_study(model, solver, truths, PEER_DRAWS // len(truths), keep_intervals=True).intervals[
        "v2"
    ]
    gap = worst_error(kept.lower.ravel(), kept.upper.ravel(), *wanted)
    per_draw = peer_time / PEER_DRAWS
    rows, first = [[f"{peer.backend} loop", format_time(per_draw), "1", "", ""]], None
    for label, backend, n_jobs in (
        ("one core", None, 1),
        ("two threads", None, 2),
        ("two processes", "loky", 2),
    ):
        with joblib.parallel_config(**({"backend": backend} if backend else {})):
            study, seconds = best_time(
                lambda n=n_jobs: sb.coverage_study(model, solver, truths, 10_000, 0, n)
            )
        first = first or (study.to_frame(), seconds)
        gains = f"{per_draw * 100_000 / seconds:.1f}", f"{first[1] / seconds:.2f}"
        rows.append([label, format_time(seconds / 100_000), *gains, str(study.to_frame().equals(first[0]))])
    header = ["how", "each draw", "times the loop", "times one core", "identical"]
    note = f"On the same {PEER_DRAWS:,} draws, ends differ from the loop's by {gap:.1e} of the length."
    show("A version-2 study on oco2_ocean: 10 truths, 10,000 draws", header, rows, [note])


def every_method():
    rows = []
    for label, problem, truths in (("oco2_ocean", *ocean()), ("synthetic scene", *synthetic())):

        def study(n_jobs, problem=problem, truths=truths):
            solvers = {
                name: make_solver(name, problem) for name in METHODS if name not in ("default", "adaptive")
            }
            side = sb.Measurement("surface_pressure", 10.0)
            solvers["version 3"] = sb.SideInformation(problem.model, side, reference=problem.prior_mean)
            return sb.coverage_study(problem.model, solvers, truths, n_jobs=n_jobs)

        (found, one), (_, two) = (best_time(lambda n=n: study(n), repeats=1) for n in (1, 2))
        gap = np.abs(found.coverage["oe"] - found.analytic_coverage["oe"]).max()
        failed = found.columns()["failed"].sum()
        rows.append([label, format_time(one), format_time(two), f"{gap:.4f}", str(failed)])
    header = ["problem", "one core", "two cores", "largest gap to the analytic coverage", "failed"]
    show("Seven linear methods: 10 truths, 10,000 draws", header, rows)


def synthetic():
    return sb.datasets.oco2_scene(), sb.datasets.OCO2Instrument().sample(10, rng=0)


def one_long_run(draws):
    """In a process of its own, so that the peak is this run's."""
    problem, truths = ocean()
    solvers = {name: make_solver(name, problem) for name in ("one-at-a-time", "oe")}
    study, seconds = best_time(
        lambda: sb.coverage_study(problem.model, solvers, truths[0], draws, n_jobs=2), 1
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    shares = study.coverage["one-at-a-time"], study.coverage["oe"], study.analytic_coverage["oe"]
    print(
        f"{draws:,}", format_time(seconds), f"{peak:.0f}", *(f"{share[0]:.5f}" for share in shares), sep="|"
    )


def memory():
    runs = ([sys.executable, __file__, str(draws)] for draws in (10**4, 10**6, 10**7))
    rows = [subprocess.check_output(run, text=True).strip().split("|") for run in runs]
    header = ["draws", "time", "peak MiB", "version 2", "optimal estimation", "its analytic coverage"]
    show("Memory against draws: oco2_ocean, two cores", header, rows)


def commands():
    rows, figures = [], Path(__file__).parents[1] / "examples" / "all_figures.py"
    for label, words in (("strictbounds demo", ["-m", "strictbounds", "demo"]), (figures.name, [figures])):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            code = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True).returncode
            rows.append([label, format_time(time.perf_counter() - start), str(code)])
    show("Commands, once compiled", ["command", "time", "exit code"], rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        one_long_run(int(sys.argv[1]))
    else:
        against_the_peer()
        every_method()
        memory()
        commands()
