"""Calls that are known only by their genotype probabilities, in a sparse table."""

from typing import Any, NamedTuple

import numpy as np

from .compiled import Array, inlined, kernel
from .planes import PackedCalls

# Probabilities are whole multiples of 1 / CERTAINTY, so their sums are exact in any order.
CERTAINTY = 2**15
type Weights = tuple[Any, Any, Any]  # of 0, 1 and 2 copies


class UncertainCalls(NamedTuple):
    """By row of a packed matrix, and within a row in the samples' order."""

    starts: Array  # (rows + 1,): each row's first entry. Empty if every call is hard.
    samples: Array  # positions in the matrix
    chances: Array  # (entries, 2): of one and of two copies of A1, times CERTAINTY


NO_UNCERTAIN_CALLS = UncertainCalls(
    np.empty(0, np.int64), np.empty(0, np.uint32), np.empty((0, 2), np.uint16)
)


class Uncertainty(NamedTuple):
    """What imputed genotypes hold besides the most likely calls."""

    table: UncertainCalls
    certain: Array  # the packed matrix again, with every uncertain call missing
    from_dosages: Array  # by row: whether a dosage is all that is known of some call


@inlined
def entries_of(calls: PackedCalls, table: UncertainCalls, variant: int) -> tuple[int, int]:
    """A variant's range of entries, which covers samples that are not analysed too."""
    if not len(table.starts):
        return 0, 0
    return table.starts[calls.rows[variant]], table.starts[calls.rows[variant] + 1]


@inlined
def chances_of(table: UncertainCalls, entry: int, flipped: bool) -> Weights:
    """An entry's chances of 0, 1 and 2 copies of the counted allele, times CERTAINTY."""
    one, two = np.int64(table.chances[entry, 0]), np.int64(table.chances[entry, 1])
    none = CERTAINTY - one - two
    return (two, one, none) if flipped else (none, one, two)


@inlined
def sample_in(lane: int) -> int:
    """The inverse of `lanes_of`."""
    return (lane & ~63) | ((lane & 63) >> 1) | ((lane & 1) << 5)


@kernel
def sum_chances(calls: PackedCalls, table: UncertainCalls, analysed: Array) -> Array:
    """(variants, 3): the expected number of each genotype among the uncertain calls."""
    sums = np.zeros((len(calls.rows), 3))
    for variant in range(len(sums)):
        start, stop = entries_of(calls, table, variant)
        for entry in range(start, stop):
            if analysed[table.samples[entry]]:
                for copies, chance in enumerate(chances_of(table, entry, calls.flipped[variant])):
                    sums[variant, copies] += chance / CERTAINTY
    return sums
