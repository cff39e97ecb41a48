"""Changing variables so that as many constraints as possible become plain bounds.

A monotone cone, convex or not, ends up with bounds only, even if rows are redundant. C itself is unchanged.
"""

import numpy as np

from .._model.arrays import Array, Indices, Mask

CANCELLED = 1e-12  # a sum this small beside its terms is zero
SMALLEST_PIVOT = 1e-3  # beside the largest entry of its row


def product_without_noise(left: Array, right: Array) -> Array:
    """A matrix product in which entries that cancel to rounding error are exactly zero."""
    product = left @ right
    product[np.abs(product) <= CANCELLED * (np.abs(left) @ np.abs(right))] = 0.0
    return product


class Presolve:
    """The set lower <= (s, rows·s) <= upper, where the original variables are basis·s.

    Slot j < p is variable j, and slot p + i is row i. `kept` marks the rows that still constrain anything,
    and `labels` says which original slot each one now holds.
    """

    def __init__(self, rows: Array, lower: Array, upper: Array) -> None:
        self.p = rows.shape[1]
        self.lower, self.upper = lower, upper
        self.labels = np.arange(len(lower))
        self._stack = np.vstack([rows, np.eye(self.p)])
        self.rows, self.basis = self._stack[: len(rows)], self._stack[len(rows) :]
        self.kept = np.ones(len(rows), dtype=bool)
        self.changed = False

    def simplify(self, rows: Indices) -> None:
        """Absorb these rows into bounds where that is possible, sparsest first, until nothing changes."""
        while len(rows):
            sparsest_first = rows[np.argsort(np.count_nonzero(self.rows[rows], axis=1), kind="stable")]
            progress = [self._absorb(row) for row in sparsest_first]
            rows = rows[self.kept[rows]] if any(progress) else rows[:0]

    def place_cuts(self, labels: Indices, exact_rows: Mask) -> Indices:
        """The slot whose bounds can carry later limits on each label. A cut's row is pivoted if it can be."""
        for label in labels[labels >= self.p]:
            row = label - self.p
            used = np.flatnonzero(self.rows[row])
            unbounded = np.isinf(self.lower[used]) & np.isinf(self.upper[used])
            column = self._best_pivot(row, used[unbounded & ~np.isin(self.labels[used], labels)])
            if column is not None and exact_rows[row]:
                self._pivot(row, column)
                self.kept[row] = False
        return np.argsort(self.labels)[labels]

    def _absorb(self, row: int) -> bool:
        """Whether anything changed. A row is dropped if the bounds imply it, which could only ever widen."""
        slot = self.p + row
        used = np.flatnonzero(self.rows[row])
        fixed = self.lower[used] == self.upper[used]
        moving = used[~fixed]
        if len(moving):
            # rows·s − t = 0 has one term for each variable and one for the row's own value t.
            implied = self._implied(np.append(used, slot), np.append(self.rows[row, used], -1.0))
            if not implied[-1]:
                column = self._best_pivot(row, used[implied[:-1] & ~fixed])
                if column is not None:
                    self._pivot(row, column)
                elif self.lower[slot] == self.upper[slot]:
                    self._pivot(row, moving[np.abs(self.rows[row, moving]).argmax()])
                    return True
                else:
                    return False
        self.kept[row] = False
        return True

    def _implied(self, slots: Indices, weights: Array) -> Array:
        """Given Σ weights·value = 0, which slots have bounds that follow from the others' bounds."""
        ends = np.array([self.lower[slots], self.upper[slots]]) * weights
        ends.sort(axis=0)
        others = np.zeros_like(ends)
        others[:, 1:] += ends[:, :-1].cumsum(axis=1)
        others[:, :-1] += ends[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return (-others[1] >= ends[0]) & (-others[0] <= ends[1])

    def _best_pivot(self, row: int, columns: Indices) -> int | None:
        sizes = np.abs(self.rows[row])
        if not len(columns) or sizes[columns].max() < SMALLEST_PIVOT * sizes.max():
            return None
        return int(columns[sizes[columns].argmax()])

    def _pivot(self, row: int, column: int) -> None:
        """The row's value becomes variable `column`, and the row expresses the variable that was there."""
        expression = -self.rows[row] / self.rows[row, column]
        expression[column] = 1.0 / self.rows[row, column]
        used = np.flatnonzero(expression)
        factors = self._stack[:, column].copy()
        self._stack[:, column] = 0.0
        before = self._stack[:, used]
        after = before + np.outer(factors, expression[used])
        self._stack[:, used] = after * (np.abs(after) > CANCELLED * np.abs(before))
        self.rows[row] = expression
        slot = self.p + row
        for by_slot in (self.lower, self.upper, self.labels):
            by_slot[[column, slot]] = by_slot[[slot, column]]
        self.changed = True
