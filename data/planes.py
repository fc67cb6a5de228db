"""Kernels on one variant's calls, held as bit planes.

A variant has three planes, which mark its heterozygotes, its minor homozygotes and its missing
calls. A sample's bit is its *lane*. Each word interleaves two runs of 32 samples, because that
is what masking a `.bed` gives without moving any bits.
"""

from typing import NamedTuple

import numpy as np

from .algebra import CACHE_LINE
from .compiled import Array, inlined, inner, kernel
from .intrinsics import (
    NARROW_BYTES,
    WIDE_BYTES,
    add_narrow_rows,
    add_wide_rows,
    lowest_bit,
    popcount,
    prefetch,
    word_at,
)

HETEROZYGOUS, HOMOZYGOUS, MISSING = 0, 1, 2
EVEN_BITS = np.uint64(0x5555555555555555)
ZERO, ONE = np.uint64(0), np.uint64(1)
_AHEAD = 8  # variants


class PackedCalls(NamedTuple):
    """What compiled code sees of a cohort's genotypes."""

    packed: Array  # (rows, bytes), in the coding of a .bed
    rows: Array  # each variant's row of `packed`
    flipped: Array  # whether each variant's minor allele is A2
    mask: Array  # the lanes of the analysed samples


def lanes_of(samples: Array) -> Array:
    """The lane of each of a file's samples."""
    return (samples & ~63) | ((samples & 31) << 1) | ((samples >> 5) & 1)


@kernel
def empty_planes(calls: PackedCalls) -> Array:
    return np.zeros((3, len(calls.mask)), np.uint64)


@kernel
def empty_lane_list(calls: PackedCalls) -> Array:
    """Room for `list_lanes`, which writes a few entries too many."""
    return np.zeros(64 * len(calls.mask) + 8, np.uint32)


@inlined
def _code_bits(first: np.uint64, second: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The low and the high bits of 64 calls, by lane."""
    low = (first & EVEN_BITS) | ((second & EVEN_BITS) << ONE)
    return low, ((first >> ONE) & EVEN_BITS) | (second & ~EVEN_BITS)


@inlined
def _whole_word(row: Array, word: int) -> tuple[np.uint64, np.uint64]:
    return _code_bits(word_at(row, 16 * word), word_at(row, 16 * word + 8))


@inlined
def _last_word(row: Array) -> tuple[np.uint64, np.uint64]:
    start = len(row) & ~15
    return _code_bits(_last_bytes(row, start), _last_bytes(row, start + 8))


@inlined
def _last_bytes(row: Array, start: int) -> np.uint64:
    """Up to eight, without reading beyond the row."""
    if len(row) >= max(8, start + 1):
        inside = min(start, len(row) - 8)
        return word_at(row, inside) >> np.uint64(8 * (start - inside))
    word = ZERO
    for byte in range(start, len(row)):
        word |= np.uint64(row[byte]) << np.uint64(8 * byte)
    return word


@inlined
def _split_word(
    bits: tuple[np.uint64, np.uint64], flip: np.uint64, mask: Array, planes: Array, word: int
) -> None:
    (low, high), analysed = bits, mask[word]
    planes[HETEROZYGOUS, word] = high & ~low & analysed
    planes[HOMOZYGOUS, word] = ~(high ^ flip) & ~(low ^ flip) & analysed
    planes[MISSING, word] = low & ~high & analysed


@inner
def load_planes(calls: PackedCalls, variant: int, planes: Array) -> None:
    """Fill `planes` with a variant's calls."""
    row = calls.packed[calls.rows[variant]]
    flip = ~ZERO if calls.flipped[variant] else ZERO
    whole = len(row) // 16
    for word in range(whole):
        _split_word(_whole_word(row, word), flip, calls.mask, planes, word)
    if whole < len(calls.mask):
        _split_word(_last_word(row), flip, calls.mask, planes, whole)


@inlined
def _add_counts(
    counts: tuple[int, int, int], bits: tuple[np.uint64, np.uint64], analysed: np.uint64
) -> tuple[int, int, int]:
    low, high = bits[0] & analysed, bits[1] & analysed
    return counts[0] + popcount(low), counts[1] + popcount(high), counts[2] + popcount(low & high)


@kernel
def count_calls(calls: PackedCalls, counts: Array, start: int, stop: int) -> None:
    """Fill rows of `Genotypes.counts`. Storing the planes would cost as much as counting them."""
    samples, whole = count_bits(calls.mask), calls.packed.shape[1] // 16
    for variant in range(start, stop):
        read_ahead(calls, variant)
        row, found = calls.packed[calls.rows[variant]], (0, 0, 0)
        for word in range(whole):
            found = _add_counts(found, _whole_word(row, word), calls.mask[word])
        if whole < len(calls.mask):
            found = _add_counts(found, _last_word(row), calls.mask[whole])
        low, high, both = found
        without_first = 2 * calls.flipped[variant]
        counts[variant, without_first] = both
        counts[variant, 2 - without_first] = samples - low - high + both
        counts[variant, 1], counts[variant, 3] = high - both, low - both


@inlined
def read_ahead(calls: PackedCalls, variant: int) -> None:
    """In a pass over the variants, begin to fetch calls that it will soon need."""
    row = calls.packed[calls.rows[min(variant + _AHEAD, len(calls.rows) - 1)]]
    for byte in range(0, len(row), CACHE_LINE):
        prefetch(row, byte)


@inlined
def count_bits(plane: Array) -> int:
    total = 0
    for word in range(len(plane)):
        total += popcount(plane[word])
    return total


@inlined
def joint_counts(first: Array, second: Array) -> tuple[int, int, int, int]:
    """Samples in each pair of two variants' classes: het-het, het-hom, hom-het, hom-hom."""
    het_het = het_hom = hom_het = hom_hom = 0
    for word in range(first.shape[1]):
        het_het += popcount(first[HETEROZYGOUS, word] & second[HETEROZYGOUS, word])
        het_hom += popcount(first[HETEROZYGOUS, word] & second[HOMOZYGOUS, word])
        hom_het += popcount(first[HOMOZYGOUS, word] & second[HETEROZYGOUS, word])
        hom_hom += popcount(first[HOMOZYGOUS, word] & second[HOMOZYGOUS, word])
    return het_het, het_hom, hom_het, hom_hom


@inner
def list_lanes(plane: Array, lanes: Array) -> int:
    """Write the set lanes of a plane into `lanes`, and return how many there are."""
    count = 0
    for word in range(len(plane)):
        bits = plane[word]
        position = np.uint64(count)
        count += popcount(bits)
        while bits:  # Eight at a time, wanted or not: that mispredicts fewer branches.
            for offset in range(8):
                lanes[position + np.uint64(offset)] = 64 * word + lowest_bit(bits)
                bits &= bits - ONE
            position += np.uint64(8)
    return count


@inner
def sum_rows(plane: Array, matrix: Array, lanes: Array, out: Array) -> None:
    """Set `out` to the sum of the rows that a plane marks, in a matrix from `Genotypes.spread`."""
    sum_listed_rows(lanes, list_lanes(plane, lanes), matrix, out)


@inlined
def sum_listed_rows(lanes: Array, count: int, matrix: Array, out: Array) -> None:
    lanes[count] = len(matrix) - 1  # The row of zeros, to complete the last pair.
    pairs, width = (count + 1) // 2, matrix.shape[1]
    wide, narrow = WIDE_BYTES // matrix.itemsize, NARROW_BYTES // matrix.itemsize
    for column in range(0, width - width % wide, wide):
        add_wide_rows(matrix, lanes, pairs, column, out)
    for column in range(width - width % wide, width, narrow):
        add_narrow_rows(matrix, lanes, pairs, column, out)
