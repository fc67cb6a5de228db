"""Sums of a matrix's rows by genotype class, for a block of variants at a time.

`sum_rows` costs an addition for each sample of a class. Over many variants it is cheaper to
tabulate the 256 possible sums of each eight samples, and pay an addition for each byte of a plane
(the "four Russians" method). Only sparse planes are left to `sum_rows`.
"""

import numpy as np

from .compiled import Array, inlined, inner, kernel
from .intrinsics import NARROW_BYTES, add_entries
from .planes import (
    HETEROZYGOUS,
    HOMOZYGOUS,
    PackedCalls,
    count_bits,
    empty_lane_list,
    empty_planes,
    load_planes,
    sum_rows,
)

_STRIP = NARROW_BYTES // 8  # columns that are added at once
_BATCH = 4088  # Planes that share tables. A power of two would make their words clash in the cache.


@kernel
def sum_classes(calls: PackedCalls, matrix: Array, start: int, stop: int) -> Array:
    """(variants, 2, width): sums over heterozygotes and homozygotes of a float64 `spread`."""
    sums = np.empty((stop - start, 2, matrix.shape[1]))
    planes, lanes = empty_planes(calls), empty_lane_list(calls)
    out = sums.reshape(-1, matrix.shape[1])
    words, targets = np.empty((len(calls.mask), _BATCH), np.uint64), np.empty(_BATCH, np.int64)
    waiting = 0
    for variant in range(len(sums)):
        load_planes(calls, start + variant, planes)
        for plane in (HETEROZYGOUS, HOMOZYGOUS):
            if count_bits(planes[plane]) <= len(words):
                sum_rows(planes[plane], matrix, lanes, out[2 * variant + plane])
                continue
            for word in range(len(words)):
                words[word, waiting] = planes[plane, word]
            targets[waiting] = 2 * variant + plane
            waiting += 1
            if waiting == _BATCH:
                _sum_batch(words, targets, matrix, out)
                waiting = 0
    _sum_batch(words, targets[:waiting], matrix, out)
    return sums


@kernel
def _sum_batch(words: Array, targets: Array, matrix: Array, out: Array) -> None:
    """Sum the rows that each column of `words` marks into its target row of `out`."""
    strips = matrix.shape[1] // _STRIP
    table = np.zeros((4 * 256, _STRIP))  # Half a word's tables fit the fastest cache.
    for strip in range(strips):
        totals = np.zeros((len(targets), _STRIP))
        for half in range(2 * len(words)):
            _tabulate(matrix, 32 * half * strips + strip, strips, table)
            _look_up(words[half >> 1], 32 * (half & 1), table, totals)
        for position in range(len(targets)):
            for column in range(_STRIP):
                out[targets[position], _STRIP * strip + column] = totals[position, column]


@inner
def _tabulate(matrix: Array, first: int, step: int, table: Array) -> None:
    """The sums for every value of four bytes. `first` and `step` count strips."""
    for lane in range(32):
        empty, bit = 256 * (lane >> 3), 1 << (lane & 7)
        for without in range(empty, empty + bit):
            add_entries(table, without + bit, without, matrix, (first + lane * step,))


@inlined
def _entry(bits: np.int64, byte: int) -> np.int64:
    return 256 * byte + ((bits >> 8 * byte) & 255)


@inner
def _look_up(words: Array, shift: int, table: Array, totals: Array) -> None:
    for position in range(len(totals)):
        bits = np.int64(words[position]) >> shift
        entries = _entry(bits, 0), _entry(bits, 1), _entry(bits, 2), _entry(bits, 3)
        add_entries(totals, position, position, table, entries)
