"""Version 2 against the tuned peer on the reference problems: 1,000 draws, one functional, one core.

Both times run from the arrays to the intervals, so they include preparation. Ours includes verification.
"""

import numpy as np
from common import best_time, format_time, reference_problem, show, worst_error
from peers import Peer, faster_backend

import strictbounds as sb

DRAWS = 1000
FLOORS = {
    "oco2_ocean": 20,
    "unfolding_40": 20,
    "unfolding_80_smooth": 15,
    "jet_nonnegative": 15,
    "jet_convex": 5,
}


def compare(name):
    problem, known = reference_problem(name)
    alpha, functional = float(known.get("alpha", 0.05)), len(problem.model.H) // 2
    y = problem.y
    if "y" in known:
        y = np.vstack([known["y"], problem.model.simulate(known["truth"], DRAWS - len(known["y"]), rng=0)])
    wanted = known["one_at_a_time"].reshape(len(known["one_at_a_time"]), -1, 2)[:, functional].T

    def fresh():
        return problem.model.replace(h=problem.model.H[functional])

    backend = faster_backend(fresh(), y[:200], alpha)  # on few draws, noise can pick the slower one
    ours, our_time = best_time(lambda: sb.OneAtATime(fresh(), alpha).solve(y), repeats=7)
    theirs, their_time = best_time(lambda: Peer(fresh(), backend, alpha).solve(y)[:, :, 0], repeats=2)
    checked = slice(wanted.shape[1])
    return [
        name,
        format_time(our_time / DRAWS),
        f"{format_time(their_time / DRAWS)} ({backend})",
        f"{their_time / our_time:.0f}",
        str(FLOORS[name]),
        f"{worst_error(ours.lower[checked], ours.upper[checked], *wanted):.0e}",
        f"{worst_error(*theirs[:, checked], *wanted):.0e}",
        f"{ours.fallbacks / (2 * DRAWS):.2%}",
    ]


def main():
    header = ["problem", "ours", "peer", "times faster", "floor", "our error", "peer error", "fell back"]
    note = (
        "Errors are the worst against the reference answers, as a share of the length. "
        "The unfolding answers are published values, themselves good to about 2e-4."
    )
    show("Version 2, time for one interval", header, [compare(name) for name in FLOORS], [note])


if __name__ == "__main__":
    main()
