"""How often constrained problems on the classical ill-posed kernels fail, and whether any misses its truth.

The problems are synthetic and seeded: ``problem(i)`` builds number i again, and ``--replay i`` prints its
results. In the family "past the data" a convex state goes on where the kernel has all but died away.
"""

import argparse
import time
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from common import show
from joblib import Parallel, delayed
from scipy.special import ndtri

import strictbounds as sb

Z = ndtri(0.975)
FAMILIES = ("classical", "past the data")
GRAIN = 2.0**-40  # sums of its multiples are exact, so each truth lies exactly in its C


def midpoints(size):
    return (np.arange(size) + 0.5) / size


# Each kernel takes a column s of data positions and a row t of state positions, both in (0, 1).


def blur(s, t, rng):
    width = 10 ** rng.uniform(-2, -0.8)
    return np.exp(-0.5 * ((s - t) / width) ** 2)


def laplace(s, t, rng):
    return np.exp(-(10 * s) * (10 * t))


def nmr(s, t, rng):
    relaxation_times = 10 ** (5 * t - 4)
    return np.exp(-3 * s / relaxation_times)


def shaw(s, t, rng):
    outgoing = np.pi * (s - 0.5)
    incoming = np.pi * (t - 0.5)
    return ((np.cos(outgoing) + np.cos(incoming)) * np.sinc(np.sin(outgoing) + np.sin(incoming))) ** 2


def baart(s, t, rng):
    return np.exp(np.pi / 2 * s * np.cos(np.pi * t))


def heat(s, t, rng):
    conductivity = rng.choice([1.0, 5.0])
    lag = np.maximum(s - t, 1e-9)  # the kernel underflows to zero there, as it is for t > s
    return lag**-1.5 * np.exp(-1 / (4 * conductivity**2 * lag))


def gravity(s, t, rng):
    depth = rng.choice([0.1, 0.25, 0.5])
    return depth * (depth**2 + (s - t) ** 2) ** -1.5


def foxgood(s, t, rng):
    return np.hypot(s, t)


def phillips(s, t, rng):
    distance = 12 * (s - t)
    return np.where(np.abs(distance) < 3, 1 + np.cos(np.pi * distance / 3), 0.0)


KERNELS = (blur, laplace, nmr, shaw, baart, heat, gravity, foxgood, phillips)
LOCAL_KERNELS = (blur, heat, gravity, phillips)  # a datum sees the state only near, or before, its position


def on_grain(values):
    return np.round(values / GRAIN) * GRAIN


def peaks(t, rng):
    """One to three smooth peaks of height at most 1, half of the time with exact zeros between them."""
    count = rng.integers(1, 4)
    centres = rng.uniform(0.15, 0.85, (count, 1))
    widths = rng.uniform(0.04, 0.15, (count, 1))
    curve = rng.uniform(0.3, 1, count) @ np.exp(-0.5 * ((t - centres) / widths) ** 2)
    floor = rng.choice([0.0, 0.1])
    return np.maximum(curve / curve.max() - floor, 0.0)


# Each shape returns constraints, and a state within them.


def non_negative(t, rng):
    return sb.Constraints(lower=0), peaks(t, rng)


def box(t, rng):
    return sb.Constraints(lower=0, upper=1), np.minimum(rng.uniform(0.7, 1.5) * peaks(t, rng), 1.0)


def monotone(t, rng):
    steps = peaks(t, rng)
    return sb.Constraints.increasing() & sb.Constraints(lower=0), np.cumsum(on_grain(steps / steps.sum()))


def convex(t, rng):
    bends = peaks(t, rng)
    slopes = np.cumsum(on_grain(bends / bends.sum() / len(t)))
    curve = np.cumsum(slopes - on_grain(rng.uniform() * slopes[-1]))
    bounds = sb.Constraints(lower=0 if rng.random() < 0.5 else None)
    return sb.Constraints.convex() & bounds, curve - curve.min() + rng.choice([0.0, 0.25])


def simplex(t, rng):
    weights = peaks(t, rng)
    shares = on_grain(weights / weights.sum())
    shares[shares.argmax()] += 1 - shares.sum()
    return sb.Constraints(lower=0, A_eq=np.ones(len(t)), b_eq=1), shares


SHAPES = (non_negative, box, monotone, convex, simplex)


def functional(p, rng):
    """A name, and h."""
    kind = rng.choice(["sum", "partial sum", "bin", "random"])
    first, last = np.sort(rng.choice(p, 2, replace=False))
    weights = {
        "sum": np.ones(p),
        "partial sum": np.eye(p)[first : last + 1].sum(axis=0),
        "bin": np.eye(p)[rng.integers(p)],
        "random": rng.standard_normal(p),
    }
    return kind, weights[kind]


@dataclass(frozen=True)
class KernelProblem:
    family: str
    description: str
    model: sb.LinearModel
    y: np.ndarray
    truth: np.ndarray
    reference: np.ndarray
    quiet: bool  # the whitened noise is shorter than z, so every method must cover


def problem(i, largest=300):
    """Problem number i, with at most `largest` states. It is past the data if i % 4 == 3."""
    rng = np.random.default_rng(i)
    p = round(10 * (largest / 10) ** rng.random())
    n = round(p * rng.choice([0.5, 1, 1, 2]))
    past_the_data = i % 4 == 3
    kernel = rng.choice(LOCAL_KERNELS if past_the_data else KERNELS)
    shape = convex if past_the_data else rng.choice(SHAPES)
    reach = rng.uniform(0.4, 0.8) if past_the_data else 1.0
    t = midpoints(p)
    K = kernel(reach * midpoints(n)[:, None], t, rng) / p
    constraints, truth = shape(t, rng)
    _, reference = shape(t, rng)
    target, h = functional(p, rng)
    signal_to_noise = 10 ** rng.uniform(1, 8)
    signal = K @ truth
    std = np.abs(K).sum(axis=1).max() * truth.mean() / signal_to_noise
    noise = rng.standard_normal(n)
    quiet = rng.random() < 1 / 3
    if quiet:
        noise *= 0.99 * Z * rng.random() / np.linalg.norm(noise)
    model = sb.LinearModel(K, h, noise_std=std, constraints=constraints)
    description = f"{kernel.__name__}, {n} × {p}, {shape.__name__}, {target}, S/N {signal_to_noise:.0e}"
    family = FAMILIES[past_the_data]
    return KernelProblem(family, description, model, signal + std * noise, truth, reference, quiet)


METHODS = {
    "interval": lambda case: sb.interval(case.model, case.y),
    "interval, reference": lambda case: sb.interval(case.model, case.y, reference=case.reference),
    "one-at-a-time": lambda case: sb.OneAtATime(case.model).solve(case.y),
}


def events(case, result):
    """The names of what happened to one result."""
    theta = case.model.h @ case.truth
    rounding = case.model.p * np.finfo(float).eps * (np.abs(case.model.h) @ np.abs(case.truth))
    beyond = theta + rounding < result.lower or theta - rounding > result.upper
    happened = {
        "solved": True,
        "failed": result.status == "failed",
        "unbounded": np.isinf(result.length),
        "widened": any("widened" in note for note in result.notes),
        "quiet": case.quiet,
        "missed": case.quiet and (beyond or result.status == "empty"),
    }
    return [name for name, occurred in happened.items() if occurred]


def run(i, largest):
    """The family of problem i, and the events of each method."""
    warnings.simplefilter("ignore", sb.ModelMisfitWarning)
    case = problem(i, largest)
    return case.family, {method: events(case, solve(case)) for method, solve in METHODS.items()}


def report(numbers, largest, jobs):
    """Print the table, and return how many results missed."""
    start = time.perf_counter()
    outcomes = Parallel(jobs)(delayed(run)(i, largest) for i in numbers)
    counts = defaultdict(Counter)
    examples = defaultdict(set)
    for i, (family, by_method) in zip(numbers, outcomes, strict=True):
        for method, names in by_method.items():
            counts[family, method].update(names)
            for name in names:
                examples[name].add(i)
    shares = ["failed", "unbounded", "widened"]
    rows = [
        [
            *key,
            f"{count['solved']:,}",
            *(f"{count[name] / count['solved']:.2%}" for name in shares),
            f"{count['missed']} of {count['quiet']:,}",
        ]
        for key, count in sorted(counts.items())
    ]
    notes = [f"First problems {name}: {sorted(examples[name])[:20]}" for name in ("failed", "missed")]
    notes.append(f"{time.perf_counter() - start:.0f} s with {jobs} job(s)")
    header = ["family", "method", "problems", *shares, "missed with quiet noise"]
    show(f"Classical kernels, p from 10 to {largest}", header, rows, notes)
    return len(examples["missed"])


def replay(i, largest):
    case = problem(i, largest)
    print(f"{case.description}; quiet: {case.quiet}; θ = {case.model.h @ case.truth:.12g}")
    for solve in METHODS.values():
        print(solve(case))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4000, help="how many problems")
    parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
    parser.add_argument("--largest", type=int, default=300, help="the largest p")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--replay", type=int, metavar="I", help="print the results of this problem alone")
    options = parser.parse_args()
    if options.replay is not None:
        replay(options.replay, options.largest)
    elif report(range(options.first, options.first + options.count), options.largest, options.jobs):
        raise SystemExit("An interval missed a truth that it must cover.")
