"""Simulated calls with linkage disequilibrium, for unrelated samples.

Founders stand in a row, with a height between neighbours at which their lineages join: a
genealogy. A variant is a mutation on one clade, so most are rare and neighbours are correlated.
Along a chromosome the heights are redrawn and founders change places, and each sampled haplotype
now and then starts to copy another founder. All three make the correlation decay with distance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .compiled import Array, kernel

_FOUNDERS = 128
_MOST_CLADES = 16
# Rates from one variant to the next: for each height, each founder and each sampled haplotype.
_REDRAW_RATE, _MOVE_RATE, _SWITCH_RATE = 0.02, 0.005, 0.005
_BLOCK_BYTES = 2**22


class _Ancestry(NamedTuple):
    order: Array  # the founders, as they stand in the genealogy
    heights: Array
    copied: Array  # the founder that each haplotype copies; a sample's two are adjacent


def chromosome_blocks(samples: int, variants: int, random: np.random.Generator) -> Iterator[Array]:
    """One chromosome as blocks of .bed rows, in which A1 is the derived allele."""
    copied = random.integers(_FOUNDERS, size=2 * samples, dtype=np.uint8)
    ancestry = _Ancestry(np.arange(_FOUNDERS), random.random(_FOUNDERS - 1), copied)
    row_bytes = -(-samples // 4)
    block = max(1, _BLOCK_BYTES // row_bytes)
    for start in range(0, variants, block):
        packed = np.zeros((min(block, variants - start), row_bytes), np.uint8)
        _fill(packed, ancestry, int(random.integers(2**32)))
        yield packed


@kernel
def _fill(packed: Array, ancestry: _Ancestry, seed: int) -> None:
    np.random.seed(seed)
    derived, copied = np.zeros(_FOUNDERS, np.uint8), ancestry.copied
    for row in packed:
        _recombine(ancestry)
        _mutate(ancestry, derived)
        for sample in range(len(copied) // 2):
            copies = derived[copied[2 * sample]] + derived[copied[2 * sample + 1]]
            code = (3 - copies) * (copies < 2)
            row[sample >> 2] |= code << 2 * (sample & 3)


@kernel
def _gap(rate: float) -> int:
    """The distance to the next of some events that each happen with probability `rate`."""
    return 1 + int(min(np.log1p(-np.random.random()) / np.log1p(-rate), 2.0**60))


@kernel
def _recombine(ancestry: _Ancestry) -> None:
    order, heights, copied = ancestry
    for at in range(len(heights)):
        if np.random.random() < _REDRAW_RATE:
            heights[at] = np.random.random()
    if np.random.random() < _MOVE_RATE * _FOUNDERS / 2:
        first, second = np.random.randint(_FOUNDERS), np.random.randint(_FOUNDERS)
        order[first], order[second] = order[second], order[first]
    at = _gap(_SWITCH_RATE) - 1
    while at < len(copied):
        copied[at] = np.random.randint(_FOUNDERS)
        at += _gap(_SWITCH_RATE)


@kernel
def _mutate(ancestry: _Ancestry, derived: Array) -> None:
    """Cut the genealogy into a few clades, and mark the founders of one."""
    heights, cuts = ancestry.heights, 0
    level = 1.0
    while cuts == 0:
        level = 1 - _MOST_CLADES ** np.random.random() / _FOUNDERS
        for height in heights:
            cuts += height > level
        if cuts == 0 and np.random.random() < 0.01:  # Every height may be below every level.
            heights[np.random.randint(len(heights))] = np.random.random()
    chosen, clade = np.random.randint(cuts + 1), 0
    for at in range(_FOUNDERS):
        derived[ancestry.order[at]] = clade == chosen
        clade += at < len(heights) and heights[at] > level


@kernel
def hide_calls(packed: Array, samples: int, share: float, seed: int) -> None:
    """Make each call missing with probability `share`."""
    np.random.seed(seed)
    call = _gap(share) - 1
    while call < len(packed) * samples:
        variant, sample = divmod(call, samples)
        byte, shift = packed[variant, sample >> 2], 2 * (sample & 3)
        packed[variant, sample >> 2] = byte & ~(3 << shift) | 1 << shift
        call += _gap(share)
