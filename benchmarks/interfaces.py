"""Version 2 against the tuned peer on synthetic problems, for one y and for a batch, on one core.

Both sides get a prepared solver, and their times include reducing y. Pass --large to add a 10,000 × 1,400
problem with 175 functionals, which takes minutes.
"""

import sys
import time
import warnings

import numpy as np
from common import best_time, format_time, show, worst_error
from peers import Peer, faster_backend

import strictbounds as sb

C = sb.Constraints
DRAWS, PEER_DRAWS = 1000, 20


def smearing(n, p, constraints=None, functionals=1, width=0.04, correlated=False):
    """A falling spectrum seen through a Gaussian blur; the functionals are sums of neighbouring bins."""
    seen, true = np.linspace(0, 1, n), np.linspace(0, 1, p)
    K = np.exp(-0.5 * ((seen[:, None] - true) / width) ** 2)
    K /= K.sum(axis=0)
    x = 4e4 / p * (0.05 + np.exp(-4 * true))
    groups = max(functionals, min(p, 10))
    H = 1.0 * (np.arange(p) * groups // p == np.arange(groups)[:, None])
    std = np.sqrt(K @ x + 1)
    noise = {"noise_std": std}
    if correlated:
        noise = {"noise_cov": np.outer(std, std) * 0.6 ** np.abs(np.subtract.outer(range(n), range(n)))}
    h = H if functionals > 1 else H[groups // 2]
    return sb.LinearModel(K, h, constraints=constraints(x) if constraints else C(lower=0), **noise), x


def scene():
    problem = sb.datasets.oco2_scene()
    return problem.model, problem.truth


def uneven_rows(x):
    A = np.random.default_rng(0).normal(size=(20, len(x)))
    return C(lower=0, A=A, b=A @ x + 0.5 * np.linalg.norm(x))


CASES = {
    "p = 2": lambda: smearing(2, 2, width=0.8),
    "OCO-2 scene, 3048 × 39": scene,
    "bounds, 50 × 50": lambda: smearing(50, 50),
    "10 functionals": lambda: smearing(50, 50, functionals=10),
    "dense covariance, 500 × 50": lambda: smearing(500, 50, correlated=True),
    "two-sided bounds": lambda: smearing(50, 50, lambda x: C(0.2 * x, 3 * x)),
    "p = 320, 40 rows": lambda: smearing(40, 320),
    "equality": lambda: smearing(50, 50, lambda x: C(lower=0, A_eq=np.ones(50), b_eq=x.sum())),
    "decreasing, convex": lambda: smearing(50, 50, lambda x: C(lower=0) & C.decreasing() & C.convex()),
    "convex only": lambda: smearing(50, 50, lambda x: C(lower=0) & C.convex()),
    "20 dense rows": lambda: smearing(50, 50, uneven_rows),
}


def compare(name):
    model, x = CASES[name]()
    y = model.simulate(x, DRAWS // len(model.H), rng=1)
    few = y[: max(PEER_DRAWS // len(model.H), 4)]
    solver, peer = sb.OneAtATime(model), Peer(model, faster_backend(model, few[:4]))
    ours, batch = best_time(lambda: solver.solve(y), repeats=3)
    _, single = best_time(lambda: [solver.solve(row) for row in few], repeats=9)
    _, peer_single = best_time(lambda: [peer.solve(row[None]) for row in few], repeats=3)
    theirs, peer_batch = best_time(lambda: peer.solve(few), repeats=3)
    certified = (end[: len(few)].reshape(len(few), -1) for end in (ours.lower, ours.upper))
    return [
        name,
        format_time(single / len(few)),
        f"{peer_single / single:.1f}",
        format_time(batch / len(y)),
        f"{peer_batch / len(few) / (batch / len(y)):.0f}",
        f"{worst_error(*theirs, *certified):.0e}",
        f"{ours.fallbacks / (2 * ours.lower.size):.2%}",
        str(ours.counts()["failed"]),
    ]


def large():
    """The peer solves one functional, and its time is multiplied by 175."""
    model, x = smearing(10_000, 1400, functionals=175, width=0.002)
    y = model.simulate(x, rng=1)
    ours, seconds = best_time(lambda: sb.OneAtATime(model).solve(y), repeats=1)
    one = model.replace(h=model.H[87])
    rows = []
    for backend in ("ecos", "clarabel"):
        peer = Peer(one, backend)
        data, start = one.compression.reduce(y), time.perf_counter()
        peer.least_misfit(peer.prepared.project(data).y[0] @ peer.rotation)
        fit = time.perf_counter() - start
        theirs, total = best_time(lambda peer=peer, data=data: peer.solve_reduced(data), repeats=1)
        estimate = fit + 175 * (total - fit)
        error = worst_error(*theirs[:, 0, 0], ours.lower[87], ours.upper[87])
        rows.append(
            [
                format_time(seconds),
                backend,
                format_time(estimate),
                f"{estimate / seconds:.0f}",
                f"{error:.0e}",
                str(ours.fallbacks),
            ]
        )
    show(
        "10,000 × 1,400 with 175 functionals, one y",
        ["ours", "peer", "peer time", "times faster", "peer error", "fell back"],
        rows,
    )


def main():
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)
    header = [
        "problem",
        "one y",
        "times faster",
        "a draw in a batch",
        "times faster",
        "peer error",
        "fell back",
        "failed",
    ]
    note = "The peer's error is against our verified ends, as a share of the length."
    show("Version 2 on synthetic problems", header, [compare(name) for name in CASES], [note])
    if "--large" in sys.argv:
        large()


if __name__ == "__main__":
    main()
