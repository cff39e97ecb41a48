"""Small seeded problems on which rounding matters. ``draw(seed)`` builds one again."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from oracle import doubles, matrix, rational
from scipy.special import ndtri

import strictbounds as sb

SIDE_ALPHA = 0.01
SIDE_GAMMA = 0.03


@dataclass(frozen=True)
class HardProblem:
    """`arguments` are those of `sb.LinearModel`. `side` is an item, its value and its range."""

    arguments: dict
    y: np.ndarray
    truth: np.ndarray
    reference: np.ndarray
    alpha: float = 0.05
    engine: str = "auto"
    side: tuple | None = None
    kinds: tuple[str, ...] = ()


def pick(rng, options):
    return options[rng.integers(len(options))]


def decades(rng, low, high, size=None):
    return 10 ** rng.uniform(low, high, size)


def shortened(values, bits):
    """Rounded to so few bits that small sums and products of them are exact."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(fractions, bits)), exponents - bits)


def rounded_up(exact):
    nearest = float(exact)
    return nearest if rational(nearest) >= exact else np.nextafter(nearest, np.inf)


# Each design returns K with one more row, to predict, and a state.


def plain(rng, n, p):
    return rng.standard_normal((n + 1, p)), rng.standard_normal(p)


def polynomial(rng, n, p):
    origin = pick(rng, [2000.0, 1.7e9, np.round(decades(rng, 0, 8))])
    step = pick(rng, [1.0, 1.0, 0.1, 3600.0])
    axis = origin + step * np.append(np.arange(n), n * rng.uniform(0, 2))
    centred = Polynomial(rng.standard_normal(p), domain=[origin, origin + n * step])
    return np.vander(axis, p, increasing=True), np.resize(centred.convert().coef, p)


def nearly_collinear(rng, n, p):
    K, x = plain(rng, n, p)
    mixed = K[:, :-1] @ rng.standard_normal(p - 1) if rng.random() < 0.5 else K[:, 0]
    K[:, -1] = mixed + decades(rng, -17, -3) * K[:, -1]
    x[-1] *= decades(rng, 0, pick(rng, [0, 8]))
    return K, x


def far_origin(rng, n, p):
    K, x = plain(rng, n, p)
    K += np.round(decades(rng, 2, 15, p))
    K[:, 0] = 1.0
    x[0] -= K[0] @ x
    return K, x


def repeated(rng, n, p):
    K, x = pick(rng, [plain, plain, polynomial, nearly_collinear])(rng, n, p)
    source, copy = rng.choice(p, 2, replace=False)
    K[:, copy] = pick(rng, [1.0, 1.0, -1.0, 0.5, 0.0]) * K[:, source]
    return K, x


def dependent(rng, n, p):
    rank = rng.integers(1, p)
    basis = shortened(rng.uniform(1, 8, (n + 1, rank)), pick(rng, [3, 30]))
    return basis @ rng.integers(-3, 4, (rank, p)), rng.standard_normal(p)


def graded(rng, n, p):
    """Singular values that fall evenly over up to 18 decades."""
    left = np.linalg.qr(rng.standard_normal((n + p, p)))[0][: n + 1]
    right = np.linalg.qr(rng.standard_normal((p, p)))[0]
    return left * np.geomspace(1, decades(rng, -18, -2), p) @ right, rng.standard_normal(p)


def decays(rng, n, p):
    times = np.linspace(0.005, 3, n + 1)[:, None]
    return np.exp(-times / np.geomspace(decades(rng, -4, 0), 10, p)), rng.random(p)


DESIGNS = (plain, polynomial, polynomial, nearly_collinear, far_origin, repeated, dependent, graded, decays)


def slacks(rng, size):
    """Room between the truth and its limits, relative to their terms. Often there is none."""
    return np.where(rng.random(size) < 0.3, 0.0, decades(rng, pick(rng, [-12, -2]), 1, size))


def some(rng, bounds, absent):
    return np.where(rng.random(len(bounds)) < pick(rng, [0.4, 1.0]), bounds, absent)


def rows_around(rng, A, x):
    room = slacks(rng, len(A)) * (np.abs(A) @ np.abs(x))
    limits = matrix(A) * matrix(x) + matrix(room)
    return sb.Constraints(A=A, b=[rounded_up(limit) for limit in limits.entries()])


def random_rows(rng, count, sizes):
    whole = rng.integers(-2, 3, (count, len(sizes)))
    return pick(rng, [whole, rng.standard_normal(whole.shape)]) / sizes


# Each kind of constraint takes a state and powers of two near its elements' sizes.
# It returns constraints and a state that meets them: the same one, except for those in RESHAPING.


def unconstrained(rng, x, sizes):
    return sb.Constraints(), x


def non_negative(rng, x, sizes):
    return sb.Constraints(lower=0), np.where(rng.random(len(x)) < 0.3, 0.0, np.abs(x))


def signs(rng, x, sizes):
    lower = some(rng, np.where(x >= 0, 0.0, -np.inf), -np.inf)
    upper = some(rng, np.where(x < 0, 0.0, np.inf), np.inf)
    return sb.Constraints(lower, upper), x


def one_sided(rng, x, sizes):
    return sb.Constraints(lower=some(rng, x - sizes * slacks(rng, len(x)), -np.inf)), x


def two_sided(rng, x, sizes):
    lower = some(rng, x - sizes * slacks(rng, len(x)), -np.inf)
    upper = some(rng, x + sizes * slacks(rng, len(x)), np.inf)
    return sb.Constraints(lower, upper), x


def far_bounds(rng, x, sizes):
    reach = np.abs(x) + sizes * decades(rng, 3, 20)
    return sb.Constraints(some(rng, -reach, -np.inf), some(rng, reach, np.inf)), x


def rows(rng, x, sizes):
    return rows_around(rng, random_rows(rng, rng.integers(1, len(x) + 3), sizes), x), x


def opposite_rows(rng, x, sizes):
    row, tilt = random_rows(rng, 2, sizes)
    return rows_around(rng, np.array([row, decades(rng, -16, -3) * tilt - row]), x), x


def equalities(rng, x, sizes):
    A_eq = random_rows(rng, rng.integers(1, min(len(x), 3)), sizes)
    if rng.random() < 0.2:
        A_eq = np.vstack([A_eq, -2 * A_eq[0]])
    short = sizes * np.round(x / sizes * 2**30) / 2**30  # so that rows of whole numbers hold exactly
    return sb.Constraints(A_eq=A_eq, b_eq=doubles(matrix(A_eq) * matrix(short))), short


def rises(rng, count):
    return rng.integers(1, 1000, count) * (rng.random(count) < 0.7) / 1024


def monotone(rng, x, sizes):
    curve = sizes.min() * np.cumsum(rises(rng, len(x)))
    return pick(rng, [(sb.Constraints.increasing(), curve), (sb.Constraints.decreasing(), -curve)])


def convex(rng, x, sizes):
    steps = decades(rng, -pick(rng, [0, 1, 4]), 0, len(x))
    grid = pick(rng, [0.0, 2000.0]) + np.cumsum(steps)
    slopes = np.cumsum(rises(rng, len(x))) - 1
    return sb.Constraints.convex(grid), sizes.min() * np.cumsum(slopes * steps)


KEEPING = (signs, one_sided, two_sided, far_bounds, rows, opposite_rows)
RESHAPING = (non_negative, equalities, monotone, convex)


def draw_constraints(rng, x, sizes):
    """One or two kinds together, a state, and the kinds' names."""
    kinds = [pick(rng, (unconstrained, *KEEPING, *RESHAPING))]
    if rng.random() < 0.3:
        kinds.append(pick(rng, KEEPING))
    constraints = sb.Constraints()
    for kind in kinds:
        part, x = kind(rng, x, sizes)
        constraints &= part
    return constraints, x, [kind.__name__ for kind in kinds]


def draw_functional(rng, K, prediction, sizes):
    n, p = K.shape
    element = np.eye(p)[rng.integers(p)]
    seen = [K[rng.integers(n)], rng.standard_normal(n) @ K]  # the second only to within rounding
    h = pick(rng, [prediction, prediction, element, np.ones(p), rng.standard_normal(p) / sizes, *seen])
    return h if h.any() else element


def draw_noise(rng, signal):
    """The model's argument, and a square root of the covariance."""
    n = len(signal)
    spread = decades(rng, 0, pick(rng, [0, 1, 10]), n)
    level = np.abs(signal / spread).max() or 1.0
    std = shortened(spread * level / decades(rng, 0, 13), 8)  # short, since long ones slow the oracle
    if rng.random() < 0.8:
        return pick(rng, [{"noise_std": std}, {"noise_var": shortened(std**2, 12)}]), np.diag(std)
    lags = np.abs(np.arange(n) - np.arange(n)[:, None])
    correlation = (1 - decades(rng, -pick(rng, [1, 6]), 0)) ** lags
    return {"noise_cov": correlation * np.outer(std, std)}, std[:, None] * np.linalg.cholesky(correlation)


def draw_offset(rng, K, x, std):
    """The model's argument, if any."""
    offset = std * decades(rng, 0, 13) * rng.standard_normal(len(K))
    x0 = x * (1 + decades(rng, -8, 0) * rng.standard_normal(len(x)))
    return pick(rng, [{}, {}, {}, {"offset": offset}, {"linearised_at": (x0, offset)}])


def exact_offset(arguments):
    K = matrix(arguments["K"])
    if "linearised_at" in arguments:
        x0, y0 = arguments["linearised_at"]
        return matrix(y0) - K * matrix(x0)
    return matrix(arguments.get("offset", np.zeros(K.nrows())))


def draw_side(rng, x, sizes):
    """An item on one element, its value, and doubles (low, high) within the range that it gives."""
    j = int(rng.integers(len(x)))
    width = sizes[j] * decades(rng, -6, 1)
    low, high = x[j] - width * rng.random(), x[j] + width * rng.random()
    reach = -ndtri(SIDE_ALPHA / 2) * width * (1 - 1e-12)
    measured = np.nextafter([low - reach, low + reach], low)
    options = [
        (sb.Exact(j), x[j], (x[j], x[j])),
        (sb.Range(j), (low, high), (low, high)),
        (sb.Measurement(j, width, SIDE_ALPHA), low, tuple(measured)),
    ]
    return pick(rng, options)


def draw(seed):
    rng = np.random.default_rng(seed)
    p = pick(rng, [2, 2, 3, 3, 3, 4, 4, 5, 6])
    n = int(rng.integers(1, p) if rng.random() < 0.2 else rng.integers(p, p + 5))
    design = pick(rng, DESIGNS)
    extended, x = design(rng, n, p)
    units = 2.0 ** rng.integers(-30, 31, p) if rng.random() < 0.2 else np.ones(p)
    K, prediction = extended[:-1] / units, extended[-1] / units
    sizes = units * 2.0 ** np.frexp(x)[1]
    constraints, truth, kinds = draw_constraints(rng, x * units, sizes)
    signal = matrix(K) * matrix(truth)
    noise, root = draw_noise(rng, doubles(signal))
    arguments = {"K": K, "h": draw_functional(rng, K, prediction, sizes), "constraints": constraints}
    arguments |= noise | draw_offset(rng, K, truth, root.diagonal())
    # Most noise is short, since some promises bind only for residuals within z. A little rejects the model.
    white = rng.standard_normal(n) * rng.choice([0.0, n**-0.5, 1.0, 5.0], p=[0.15, 0.6, 0.22, 0.03])
    y = doubles(signal + exact_offset(arguments) + matrix(root @ white))
    reference = pick(rng, [truth, np.zeros(p), truth + sizes * decades(rng, -6, 1) * rng.standard_normal(p)])
    side = draw_side(rng, truth, sizes) if rng.random() < 0.08 else None
    alpha = 0.05 if side else pick(rng, [0.05, 0.05, 0.32, 0.001])
    engine = "conic" if rng.random() < 0.005 else "auto"
    names = (design.__name__, *kinds, *(["side information"] if side else []))
    return HardProblem(arguments, y, truth, reference, alpha, engine, side, names)
