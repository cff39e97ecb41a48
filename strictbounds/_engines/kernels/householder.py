"""The triangle of a Householder QR of a tall matrix, by blocks of rows that stay in the cache.

Each block is reflected into the triangle of the rows before it, and then forgotten, so Q is never stored.
A reflection's vector is a *lead* in one row of the triangle, and a column of the block. It adds a *share*
of that vector to each later column. Four reflections, a *panel*, are applied in one pass.
"""

import math

from ..._model.arrays import Array
from .jit import entry_point, inlined
from .vectors import add_multiple, clear, dot

ROWS = 208  # of a block, which is stored column after column
PANEL = 4
SMALLEST_SQUARE = 1e-280  # below it a sum of squares may have lost digits, so its terms are left out


@entry_point
def fold_rows(K: Array, y: Array, std: Array, triangle: Array, block: Array, work: Array) -> None:
    """Make `triangle` the R of [K y] / std, padded with zeros to whole panels.

    The last three arguments start as zeros. `work` is (columns + PANEL + 2, PANEL).
    """
    (n, p), width = K.shape, len(triangle)
    shares, gram, leads, factors = work[:width], work[width:], work[-2], work[-1]
    for first in range(0, n, ROWS):
        if n - first < ROWS:
            clear(block)
        for i in range(first, min(first + ROWS, n)):
            row, weight, target = K[i], 1.0 / std[i], block[i - first :]
            for j in range(p):
                target[j * ROWS] = row[j] * weight
            target[p * ROWS] = y[i] * weight
        for j in range(0, width, PANEL):
            panel, later = block[j * ROWS :], range(j + PANEL, width, 2)
            for a in range(PANEL):
                leads[a], factors[a] = _reflect_panel(panel, a, triangle[j + a][j:], gram[a])
            for k in later:
                _products(panel, block[k * ROWS :], shares[k], shares[k + 1])
            for k in range(j + PANEL, width):
                for a in range(PANEL):  # the Gram matrix accounts for the panel's earlier reflections
                    product = leads[a] * triangle[j + a, k] + shares[k, a] + dot(gram[a, :a], shares[k])
                    shares[k, a] = share = factors[a] * product
                    triangle[j + a, k] += share * leads[a]
            for k in later:
                _add_shares(panel, block[k * ROWS :], shares[k], shares[k + 1])


@inlined
def _reflect_panel(panel: Array, a: int, top: Array, gram: Array) -> tuple[float, float]:
    """Reflect column `a` into the triangle's row `top`. Returns the lead, and −2 over the squared vector.

    `gram` gets the column's inner products with the panel.
    """
    own = panel[a * ROWS : (a + 1) * ROWS]
    for b in range(PANEL):
        gram[b] = dot(own, panel[b * ROWS :])
    square = top[a] ** 2 + gram[a]
    if square < SMALLEST_SQUARE:
        return 0.0, 0.0
    diagonal = -math.copysign(math.sqrt(square), top[a])
    lead = top[a] - diagonal
    factor, top[a] = 1.0 / (diagonal * lead), diagonal
    for b in range(a + 1, PANEL):
        share = factor * (lead * top[b] + gram[b])
        top[b] += share * lead
        add_multiple(panel[b * ROWS : (b + 1) * ROWS], share, own)
    return lead, factor


@inlined
def _products(panel: Array, pair: Array, left: Array, right: Array) -> None:
    """The panel's inner products with two columns. Eight sums at once keep the processor busy."""
    l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = 0.0
    for i in range(ROWS):
        v0, v1, v2, v3 = panel[i], panel[ROWS + i], panel[2 * ROWS + i], panel[3 * ROWS + i]
        a, b = pair[i], pair[ROWS + i]
        l0, l1, l2, l3 = l0 + a * v0, l1 + a * v1, l2 + a * v2, l3 + a * v3
        r0, r1, r2, r3 = r0 + b * v0, r1 + b * v1, r2 + b * v2, r3 + b * v3
    left[0], left[1], left[2], left[3] = l0, l1, l2, l3
    right[0], right[1], right[2], right[3] = r0, r1, r2, r3


@inlined
def _add_shares(panel: Array, pair: Array, left: Array, right: Array) -> None:
    """Add these shares of the panel to two columns."""
    l0, l1, l2, l3 = left[0], left[1], left[2], left[3]
    r0, r1, r2, r3 = right[0], right[1], right[2], right[3]
    for i in range(ROWS):
        v0, v1, v2, v3 = panel[i], panel[ROWS + i], panel[2 * ROWS + i], panel[3 * ROWS + i]
        pair[i] += l0 * v0 + l1 * v1 + l2 * v2 + l3 * v3
        pair[ROWS + i] += r0 * v0 + r1 * v1 + r2 * v2 + r3 * v3
