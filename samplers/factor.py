"""The inverse of A, kept up to date by the sweep operator as terms come and go.

Row 0 of the swept matrix is the response's and row t + 1 is term t's:

    [ S     b'    ]       b = A^-1 c
    [ b    -A^-1  ]       S = y'My - c'b

Sweeping on a new term's row includes it, and sweeping on an old one's removes it. Either way
|A| is multiplied by the pivot's size. So a change is judged on the few rows that it touches,
and the whole matrix is swept only if the change is accepted. It is symmetric, so each row is
kept only up to the end of the block that holds its diagonal.
"""

from typing import NamedTuple

import numpy as np

from ..data.algebra import aligned_zeros
from ..data.compiled import Array, inlined, inner
from ..data.products import Columns
from .included import STAGED, Change, Included, leaves
from .terms import Terms, fill_products, response_product

_BLOCK = 16  # Rows are processed in whole blocks, so that their loops have no scalar tail.
_MOST_PIVOTS = 4 * STAGED


class Factor(NamedTuple):
    terms: Terms
    size: Array  # (1,): the included terms; staged ones follow them
    swept: Array
    drift: Array  # (1,): the summed condition of the updates since the matrix was made
    fresh: Array  # (2,): where no update can follow a change, the likelihood before and after it
    pivots: Array  # the rows that the change in hand touches, the leaving ones first
    vector: Array  # workspace, as is the rest
    corner: Array
    trial_terms: Terms
    lower: Array


def empty_factor(terms: int) -> Factor:
    order = _BLOCK * (terms // _BLOCK + 1) + _BLOCK // 2  # This stride spreads rows over the cache.
    return Factor(
        Terms(np.zeros(terms, np.int64), np.zeros((terms, 2))),
        np.zeros(1, np.int64),
        aligned_zeros((order, order)),
        np.zeros(1),
        np.zeros(2),
        np.zeros(_MOST_PIVOTS + 1, np.int64),
        aligned_zeros((order,)),
        np.zeros((_MOST_PIVOTS + 1, _MOST_PIVOTS + 1)),
        Terms(np.zeros(terms, np.int64), np.zeros((terms, 2))),
        aligned_zeros((order, order)),
    )


@inlined
def _block_end(position: int) -> int:
    return (position + _BLOCK) & -_BLOCK


@inlined
def _pad(vector: Array, length: int) -> None:
    """Zero a vector from `length` to the end of its block."""
    for position in range(length, _block_end(length - 1)):
        vector[position] = 0.0


@inlined
def _read_row(swept: Array, order: int, row: int, vector: Array) -> None:
    for position in range(row):
        vector[position] = swept[row, position]
    for position in range(row, order):
        vector[position] = swept[position, row]


@inlined
def _write_row(swept: Array, order: int, row: int, vector: Array, multiple: float) -> None:
    for position in range(min(order, _block_end(row))):
        swept[row, position] = multiple * vector[position]
    for position in range(row & -_BLOCK, order):
        swept[position, row] = multiple * vector[position]


@inner
def _sweep(swept: Array, order: int, pivot: int, vector: Array) -> None:
    """A removed row is about to be dropped, so the sign that would tell the two apart is moot."""
    _read_row(swept, order, pivot, vector)
    _pad(vector, order)
    reciprocal = 1.0 / vector[pivot]
    for position in range(order):
        row, multiple = swept[position], vector[position] * reciprocal
        for column in range(_block_end(position)):
            row[column] -= multiple * vector[column]
    vector[pivot] = -1.0
    _write_row(swept, order, pivot, vector, reciprocal)


@inlined
def _mirror(swept: Array, row: int) -> None:
    for column in range(row & -_BLOCK, row):
        swept[column, row] = swept[row, column]


@inner
def rebuild(factor: Factor, columns: Columns, count: int, total_squares: float) -> None:
    """Make the matrix afresh for the first `count` of `factor.terms`."""
    swept = factor.swept
    swept[0, 0] = total_squares
    for term in range(count):
        row = swept[term + 1]
        row[0] = response_product(columns.sums, factor.terms, term)
        fill_products(columns.gram, factor.terms, term, term + 1, row[1:])
        row[term + 1] += 1.0
        _mirror(swept, term + 1)
    for term in range(count):
        _sweep(swept, count + 1, term + 1, factor.vector)
    factor.size[0], factor.drift[0] = count, 0.0


@inner
def stage(
    swept: Array, gram: Array, sums: Array, terms: Terms, count: int, term: int, vector: Array
) -> None:
    """Fill a staged term's row, up to the diagonal, as sweeping the first `count` leaves it."""
    row = swept[term + 1]
    row[0] = response_product(sums, terms, term)
    fill_products(gram, terms, term, term + 1, row[1:])
    row[term + 1] += 1.0
    vector[0] = 0.0
    for position in range(count):
        vector[position + 1], row[position + 1] = row[position + 1], 0.0
    _pad(vector, count + 1)
    for position in range(count + 1):
        other, multiple, total, start = swept[position], vector[position], 0.0, position & -_BLOCK
        for column in range(start):
            total += other[column] * vector[column]
            row[column] -= other[column] * multiple
        for offset in range(_BLOCK):
            total += other[np.uint64(start + offset)] * vector[np.uint64(start + offset)]
        row[position] -= total
    for position in range(count + 1, term + 2):
        other, total = swept[position], 0.0
        for column in range(_block_end(count)):
            total += other[column] * vector[column]
        row[position] -= total


@inlined
def list_pivots(
    factor: Factor, included: Included, change: Change, staged_count: int
) -> tuple[int, int]:
    """List the rows that a change touches. Return how many leave, and how many there are."""
    pivots, count, found = factor.pivots, factor.size[0], 0
    for term in range(count - 1 if change.leaving else -1, -1, -1):
        if leaves(included, change, factor.terms.slot[term]):
            pivots[found] = term + 1
            found += 1
    for term in range(count, staged_count):
        pivots[found + term - count] = term + 1
    return found, found + staged_count - count


@inlined
def foresee(factor: Factor, pivot_count: int) -> tuple[float, float]:
    """The ratio of |A|, and the new S, if the listed pivots were swept."""
    pivots, corner = factor.pivots, factor.corner
    pivots[pivot_count] = 0
    for row in range(pivot_count + 1):
        for column in range(row + 1):
            high, low = max(pivots[row], pivots[column]), min(pivots[row], pivots[column])
            corner[row, column] = factor.swept[high, low]
    ratio = 1.0
    for pivot in range(pivot_count):
        ratio *= abs(corner[pivot, pivot])
        for row in range(pivot + 1, pivot_count + 1):
            multiple = corner[row, pivot] / corner[pivot, pivot]
            for column in range(pivot + 1, row + 1):
                corner[row, column] -= multiple * corner[column, pivot]
    return ratio, corner[pivot_count, pivot_count]


@inner
def commit(factor: Factor, gram: Array, leaving_count: int, pivot_count: int) -> None:
    """Sweep the listed pivots, and drop the rows of the terms that leave."""
    swept, terms = factor.swept, factor.terms
    order = 1 + factor.size[0] + pivot_count - leaving_count
    for row in range(1 + factor.size[0], order):
        _mirror(swept, row)
    for pivot in factor.pivots[:pivot_count]:
        slot, coding = terms.slot[pivot - 1], terms.coding[pivot - 1]
        factor.drift[0] += (
            coding[0] ** 2 * gram[slot, slot, 0] + coding[1] ** 2 * gram[slot, slot, 3]
        )
        _sweep(swept, order, pivot, factor.vector)
    for hole in factor.pivots[:leaving_count]:
        order -= 1
        swept[order, hole] = swept[order, order]
        _write_row(swept, order, hole, swept[order], 1.0)
        terms.slot[hole - 1] = terms.slot[order - 1]
        for plane in range(2):
            terms.coding[hole - 1, plane] = terms.coding[order - 1, plane]
    factor.size[0] = order - 1


@inlined
def renumber(factor: Factor, old_slot: int, new_slot: int) -> None:
    for term in range(factor.size[0]):
        if factor.terms.slot[term] == old_slot:
            factor.terms.slot[term] = new_slot
