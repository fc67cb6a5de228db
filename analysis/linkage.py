"""Linkage disequilibrium: correlations of allele counts, by popcount.

A pair's correlation is Pearson's, over the samples called at both variants, so copies of one SNP
have r = 1 whichever calls they lack. It is 0 if either variant is constant in those samples.
"""

import numpy as np

from ..data.cohort import Cohort
from ..data.compiled import Array, inlined, inner, kernel, map_blocks
from ..data.intrinsics import popcount
from ..data.planes import (
    HETEROZYGOUS,
    HOMOZYGOUS,
    MISSING,
    PackedCalls,
    empty_planes,
    load_planes,
)

# A pair is the stronger the further its r^2 passes this, which chance alone seldom reaches.
_WEAK_R2 = 0.3
# Every near pair is measured. A far pair stands for those at the distances skipped before it.
_LAGS = np.array([*range(1, 13), 14, 17, 21, 26, 32, 40, 50, 63])
_RING = 64


def correlations(cohort: Cohort, first: Array, second: Array) -> Array:
    """The correlation of each variant of `first` (rows) with each of `second` (columns)."""
    rows, columns = np.asarray(first, np.int64), np.asarray(second, np.int64)
    return _correlations(cohort.genotypes.calls, cohort.counts, rows, columns)


def linkage_across(cohort: Cohort, threads: int | None = None) -> Array:
    """For each variant, about how many pairs in strong LD a cut just before it would part.

    A pair up to 63 variants apart counts 1 at r^2 = 1, falling to 0 at r^2 = 0.3. Pairs more
    than 12 apart are sampled, which keeps the cost to 20 pairs a variant.
    """
    calls, counts = cohort.genotypes.calls, cohort.counts
    blocks = map_blocks(
        lambda start, stop: _linkage_across(calls, counts, start, stop), len(counts), threads
    )
    return np.concatenate(blocks)


@inlined
def _squared_distance(first: Array, second: Array) -> int:
    """The sum of squared differences of allele counts, with a missing call counted as 0."""
    total = 0
    for word in range(first.shape[1]):
        one_apart = first[HETEROZYGOUS, word] ^ second[HETEROZYGOUS, word]
        two_apart = (first[HOMOZYGOUS, word] ^ second[HOMOZYGOUS, word]) & ~one_apart
        total += popcount(one_apart) + 4 * popcount(two_apart)
    return total


@inlined
def _overlap(first: Array, first_plane: int, second: Array, second_plane: int) -> int:
    total = 0
    for word in range(first.shape[1]):
        total += popcount(first[first_plane, word] & second[second_plane, word])
    return total


@inlined
def _moments(planes: Array, counts: Array, other: Array, other_missing: int) -> tuple[int, int]:
    """The sum and the sum of squares of a variant's allele counts, where `other` is called."""
    one, two = counts[1], counts[2]
    if other_missing:
        one -= _overlap(planes, HETEROZYGOUS, other, MISSING)
        two -= _overlap(planes, HOMOZYGOUS, other, MISSING)
    return one + 2 * two, one + 4 * two


@inlined
def _correlation(first: Array, first_counts: Array, second: Array, second_counts: Array) -> float:
    """The correlation of two variants, from their planes and their rows of `Cohort.counts`."""
    called = first_counts[0] + first_counts[1] + first_counts[2] - second_counts[3]
    if first_counts[3] and second_counts[3]:
        called += _overlap(first, MISSING, second, MISSING)
    squares = first_counts[1] + second_counts[1] + 4 * (first_counts[2] + second_counts[2])
    sum_xy = (squares - _squared_distance(first, second)) // 2
    sum_x, sum_xx = _moments(first, first_counts, second, second_counts[3])
    sum_y, sum_yy = _moments(second, second_counts, first, first_counts[3])
    spread = float(called * sum_xx - sum_x**2) * float(called * sum_yy - sum_y**2)
    return (called * sum_xy - sum_x * sum_y) / np.sqrt(spread) if spread > 0 else 0.0


@kernel
def correlate_with(calls: PackedCalls, counts: Array, variant: int, others: Array) -> Array:
    """The correlations of one variant with each of `others`."""
    planes, other_planes, result = empty_planes(calls), empty_planes(calls), np.empty(len(others))
    load_planes(calls, variant, planes)
    for position, other in enumerate(others):
        load_planes(calls, other, other_planes)
        result[position] = _correlation(planes, counts[variant], other_planes, counts[other])
    return result


@kernel
def _correlations(calls: PackedCalls, counts: Array, first: Array, second: Array) -> Array:
    result = np.empty((len(first), len(second)))
    for row, variant in enumerate(first):
        for column, value in enumerate(correlate_with(calls, counts, variant, second)):
            result[row, column] = value
    return result


@inner
def _link_back(ring: Array, counts: Array, variant: int, first: int, changes: Array) -> None:
    """Add a variant's pairs with earlier ones to `changes`, whose running sum counts them."""
    planes, previous_lag = ring[variant % _RING], 0
    for lag in _LAGS:
        other = variant - lag
        if other < first:
            return
        r = _correlation(planes, counts[variant], ring[other % _RING], counts[other])
        pairs = (lag - previous_lag) * max(r * r - _WEAK_R2, 0.0) / (1 - _WEAK_R2)
        changes[other + 1 - first] += pairs
        changes[variant + 1 - first] -= pairs
        previous_lag = lag


@kernel
def _linkage_across(calls: PackedCalls, counts: Array, start: int, stop: int) -> Array:
    first, last = max(start - _RING, 0), min(stop + _RING, len(counts))
    ring = np.zeros((_RING, 3, len(calls.mask)), np.uint64)
    changes = np.zeros(last - first + 1)
    for variant in range(first, last):
        load_planes(calls, variant, ring[variant % _RING])
        _link_back(ring, counts, variant, first, changes)
    return np.cumsum(changes)[start - first : stop - first]
