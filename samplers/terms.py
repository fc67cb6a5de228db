"""The terms of the included loci, and their likelihood computed afresh.

Each term is multiplied by its prior SD, so that the matrix to factor is A = I + X'MX.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.products import RESPONSE, Columns, term_product
from ..models.space import EMPTY, Layout
from .included import Change, Included, leaves
from .prior import Prior


class Terms(NamedTuple):
    slot: Array
    coding: Array  # (terms, 2): the value in heterozygotes and homozygotes, times the prior SD


@inlined
def locus_scale(prior: Prior, variant: int, variance: float) -> float:
    """What multiplies the prior SD of one locus's terms."""
    return np.sqrt(variance) * (prior.variant_scale[variant] if len(prior.variant_scale) else 1.0)


@inlined
def append_terms(
    prior: Prior, layout: Layout, included: Included, slot: int, terms: Terms, count: int
) -> int:
    """List a slot's terms after the first `count`, and return the new count."""
    variant, kind = included.variant[slot], included.type[slot]
    rare, scale = layout.rare[variant], locus_scale(prior, variant, included.variance[slot])
    for term in range(2):
        if layout.kinds[rare, kind, term] != EMPTY:
            deviation = scale * prior.effect_scale[layout.kinds[rare, kind, term]]
            terms.slot[count] = slot
            terms.coding[count, 0] = deviation * layout.codings[rare, kind, term, 0]
            terms.coding[count, 1] = deviation * layout.codings[rare, kind, term, 1]
            count += 1
    return count


@inner
def list_terms(
    prior: Prior, layout: Layout, included: Included, change: Change, terms: Terms
) -> int:
    """List the terms that there would be after a change, and return their number."""
    count, shares = 0, 0.0
    for slot in range(included.size[0] + change.entering):
        if not leaves(included, change, slot):
            count = append_terms(prior, layout, included, slot, terms, count)
            if len(prior.variance_share):
                shares += prior.variance_share[included.variant[slot]]
    for term in range(count if len(prior.variance_share) else 0):
        terms.coding[term, 0] /= np.sqrt(shares)
        terms.coding[term, 1] /= np.sqrt(shares)
    return count


@inlined
def place_of(terms: Terms, term: int) -> tuple[int, int]:
    """A listed term's slot, and which of that slot's terms it is."""
    return terms.slot[term], int(term > 0 and terms.slot[term - 1] == terms.slot[term])


@inlined
def squared_length(terms: Terms, term: int) -> float:
    return terms.coding[term, 0] ** 2 + terms.coding[term, 1] ** 2


@inlined
def fill_products(gram: Array, terms: Terms, term: int, count: int, out: Array) -> None:
    """A term's products with the first `count` terms."""
    slot, coding = terms.slot[term], (terms.coding[term, 0], terms.coding[term, 1])
    for other in range(count):
        theirs = (terms.coding[other, 0], terms.coding[other, 1])
        out[other] = term_product(gram, slot, coding, terms.slot[other], theirs)


@inlined
def response_product(sums: Array, terms: Terms, term: int) -> float:
    slot, coding = terms.slot[term], terms.coding[term]
    return coding[0] * sums[slot, 0, RESPONSE] + coding[1] * sums[slot, 1, RESPONSE]


@inlined
def substitute_forward(lower: Array, count: int, row: Array) -> float:
    """Solve L x = row in place, and return x'x."""
    return _substitute_from(lower, 0, count, row)


@inlined
def _substitute_four(lower: Array, count: int) -> None:
    """Solve for the four rows under the first `count` at once, which reads L a quarter as often."""
    rows = lower[count], lower[count + 1], lower[count + 2], lower[count + 3]
    for position in range(count):
        above = lower[position]
        first = second = third = fourth = 0.0
        for earlier in range(position):
            first += above[earlier] * rows[0][earlier]
            second += above[earlier] * rows[1][earlier]
            third += above[earlier] * rows[2][earlier]
            fourth += above[earlier] * rows[3][earlier]
        totals, inverse = (first, second, third, fourth), 1.0 / above[position]
        for row in range(4):
            lower[count + row, position] = (lower[count + row, position] - totals[row]) * inverse


@inlined
def _substitute_from(lower: Array, solved: int, count: int, row: Array) -> float:
    squares = 0.0
    for position in range(solved):
        squares += row[position] ** 2
    for position in range(solved, count):
        above, value = lower[position], row[position]
        for earlier in range(position):
            value -= above[earlier] * row[earlier]
        row[position] = value / above[position]
        squares += row[position] ** 2
    return squares


@inner
def decompose(columns: Columns, terms: Terms, count: int, lower: Array) -> tuple[float, float]:
    """Return log|A| and c'A^-1 c. Leave A's Cholesky factor L in `lower`, and L^-1 c under it."""
    log_determinant = 0.0
    for term in range(count):
        fill_products(columns.gram, terms, term, term + 1, lower[term])
    for term in range(count):
        row, solved = lower[term], term & -4 if term | 3 < count else 0
        if term == solved and term:
            _substitute_four(lower, term)
        pivot = 1.0 + row[term] - _substitute_from(lower, solved, term, row)
        row[term] = np.sqrt(pivot)
        log_determinant += np.log(pivot)
    for term in range(count):
        lower[count, term] = response_product(columns.sums, terms, term)
    return log_determinant, substitute_forward(lower, count, lower[count])
