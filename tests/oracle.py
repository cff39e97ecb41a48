"""Least values of c'x over {x : Ax <= b, misfit(x) <= radius²}, in rational arithmetic.

It shares no code with the package, and has no tolerance: every double is taken as the rational that it is.
The minimiser of ½ misfit(x) + λc'x over C is linear in λ between changes of the active set, and is followed
from λ = 0. Only the last λ is a square root. It is rounded down, so each state found is a true witness.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

ROOT_BITS = 256
MAX_PIVOTS = 1_000


def rational(number):
    return fmpq(*float(number).as_integer_ratio())


def matrix(array):
    """Doubles as an exact matrix. A vector becomes a column."""
    array = np.asarray(array, dtype=float)
    rows, columns = array.shape if array.ndim == 2 else (array.size, 1)
    return fmpq_mat(rows, columns, [rational(entry) for entry in array.flat])


def column(entries):
    return fmpq_mat(len(entries), 1, entries)


def doubles(vector):
    return np.array([float(entry) for entry in vector.entries()])


def dot(left, right):
    return (left.transpose() * right)[0, 0]


def root_from_below(square):
    """A rational just under the square root, good to ROOT_BITS bits."""
    shift = max(ROOT_BITS - (square.p.bit_length() - square.q.bit_length()) // 2, 0)
    return fmpq(((square.p << 2 * shift) // square.q).isqrt(), 1 << shift)


def null_vectors(system):
    """A basis of the null space, as lists. Each has a 1 in its own free column, and 0 in the others."""
    echelon, rank = system.rref()
    rows = echelon.tolist()[:rank]
    pivots = [next(j for j, entry in enumerate(row) if entry) for row in rows]
    for free in sorted(set(range(system.ncols())) - set(pivots)):
        vector = [fmpq(0)] * system.ncols()
        vector[free] = fmpq(1)
        for pivot, row in zip(pivots, rows, strict=True):
            vector[pivot] = -row[free]
        yield vector


@dataclass(frozen=True)
class Segment:
    """The minimiser is `state` + (λ − `start`)·`velocity` for λ from `start` to `stop`, which may be None."""

    start: fmpq
    stop: fmpq | None
    state: fmpq_mat
    velocity: fmpq_mat
    is_ray: bool = False  # instead, the state can follow `velocity` for ever, at no cost in misfit

    def at(self, level):
        return self.state + self.velocity * (level - self.start)


class ParametricProgram:
    """The minimiser of ½x'Gx + (q + λ·cost)'x over Ax <= b as λ grows from zero. G may be singular.

    `multipliers` maps independent active rows to their multipliers, which prove `state` optimal at λ = 0.
    """

    def __init__(self, G, A, b, cost, state, multipliers):
        self.G, self.A, self.cost = G, A, cost
        self.state = state
        self.slacks = b - A * state
        self.multipliers = dict(multipliers)
        self.level = fmpq(0)

    def segments(self, last=None):
        """Each piece of the path, up to λ = `last`. Ties go to the first row, so that pivots do not cycle."""
        for _ in range(MAX_PIVOTS):
            velocity, rates = self._direction()
            approach = self.A * velocity
            events = [
                (self.slacks[i, 0] / speed, i) for i, speed in enumerate(approach.entries()) if speed > 0
            ]
            events += [(-self.multipliers[i] / rate, i) for i, rate in (rates or {}).items() if rate < 0]
            if rates is not None and last is not None:
                events.append((last - self.level, -1))
            if not events:
                yield Segment(self.level, None, self.state, velocity, is_ray=rates is None)
                return
            step, row = min(events)
            if step and rates is not None:
                yield Segment(self.level, self.level + step, self.state, velocity)
                self.level += step
                self.multipliers = {i: value + step * rates[i] for i, value in self.multipliers.items()}
            self.state = self.state + velocity * step
            self.slacks = self.slacks - approach * step
            if row < 0:
                return
            if self.multipliers.pop(row, None) is None:
                self.multipliers[row] = fmpq(0)
        raise RuntimeError("the oracle's pivots cycle")

    def _direction(self):
        """The rates of the state and multipliers in λ; or a descent that G does not see, and None."""
        p, rows = self.G.nrows(), self.A.tolist()
        active = [rows[i] for i in self.multipliers]
        zeros = [0] * len(active)
        equations = [row + [a[j] for a in active] for j, row in enumerate(self.G.tolist())]
        equations += [a + zeros for a in active]
        costs = self.cost.entries() + zeros
        augmented = fmpq_mat([[*row, cost] for row, cost in zip(equations, costs, strict=True)])
        basis = list(null_vectors(augmented))
        if basis[-1][-1]:
            solution = basis[-1]
            return column(solution[:p]), dict(zip(self.multipliers, solution[p:-1], strict=True))
        unseen = next(d for d in (column(vector[:p]) for vector in basis) if dot(self.cost, d))
        return unseen * -dot(self.cost, unseen), None


def inequalities(lower, upper, A, b, A_eq, b_eq):
    """Bounds, rows and equalities as one exact system Ax <= b."""
    unit = np.eye(len(lower))
    rows = np.vstack([-unit, unit, A, A_eq, -A_eq])
    limits = np.concatenate([-lower, upper, b, b_eq, -b_eq])
    finite = np.isfinite(limits)
    return matrix(rows[finite]), matrix(limits[finite])


@dataclass(frozen=True)
class Extreme:
    """The least cost, and a state that has it. With a `ray`, the cost falls from there without limit."""

    value: fmpq | float
    state: fmpq_mat
    ray: fmpq_mat | None = None


class ExactProblem:
    """misfit(x) = (y − Kx)'Σ⁻¹(y − Kx) on Ax <= b. `guess` is any state; one in C saves a search."""

    def __init__(self, K, y, covariance, A, b, guess):
        self.K, self.y, self.A, self.b = K, y, A, b
        self.guess = guess
        self.precision = covariance.inv()
        weighted = K.transpose() * self.precision
        self.G = weighted * K
        self.pull = weighted * y

    def misfit(self, x):
        residual = self.y - self.K * x
        return dot(residual, self.precision * residual)

    def allows(self, x):
        return all(slack >= 0 for slack in (self.b - self.A * x).entries())

    @cached_property
    def member(self):
        """A state in C, or None. It minimises t >= 0 over Ax − t <= b."""
        if self.allows(self.guess):
            return self.guess
        p = self.guess.nrows()
        A = fmpq_mat([[*row, -1] for row in [*self.A.tolist(), [0] * p]])
        b = column([*self.b.entries(), 0])
        violation = max((self.A * self.guess - self.b).entries())
        start = column([*self.guess.entries(), violation])
        program = ParametricProgram(fmpq_mat(p + 1, p + 1), A, b, column([0] * p + [1]), start, {})
        *_, last = program.segments()
        *state, least_violation = last.state.entries()
        return None if least_violation else column(state)

    @cached_property
    def fit(self):
        """A program at the best fit. It slides the data there from those that `member` fits perfectly."""
        program = ParametricProgram(self.G, self.A, self.b, self.G * self.member - self.pull, self.member, {})
        list(program.segments(last=fmpq(1)))
        return program

    @cached_property
    def s2(self):
        return self.misfit(self.fit.state)

    def extremes(self, cost, squared_radii):
        """For each squared radius, the `Extreme` of cost'x, or None if no state fits that well."""
        found = dict.fromkeys(squared_radii)
        waiting = sorted(radius2 for radius2 in found if radius2 >= self.s2)
        program = ParametricProgram(self.G, self.A, self.b, cost, self.fit.state, self.fit.multipliers)
        misfit = self.s2
        for segment in program.segments():
            if segment.is_ray:
                found |= dict.fromkeys(waiting, Extreme(-math.inf, segment.state, segment.velocity))
                break
            growth = -dot(cost, segment.velocity)  # the misfit rises by growth·(λ² − start²)
            at_zero = misfit - growth * segment.start**2
            misfit = None if segment.stop is None else at_zero + growth * segment.stop**2
            while waiting and (misfit is None or waiting[0] < misfit):
                radius2 = waiting.pop(0)
                level = root_from_below((radius2 - at_zero) / growth) if growth else segment.start
                state = segment.at(max(level, segment.start))
                found[radius2] = Extreme(dot(cost, state), state)
            if not waiting:
                break
        return [found[radius2] for radius2 in squared_radii]
