"""The exact test of Hardy-Weinberg proportions (Wigginton, Cutler and Abecasis 2005), and its
extension to X (Graffelman and Weir 2016)."""

import math

import numpy as np

from .compiled import Array, inner, kernel, map_blocks

_TIE = 1e-9
_NEGLIGIBLE = 1e-17


def hardy_weinberg_p(
    counts: Array, threads: int | None = None, hemizygous: Array | None = None
) -> Array:
    """Two-sided p-values, from each variant's diploid samples with 0, 1 and 2 copies.

    Given the allele counts, this is the probability of a table that is no more likely than the one
    seen. `hemizygous` counts the samples with one X in the same way, so a difference between the
    sexes' frequencies counts too. Their heterozygous calls are ignored.
    """
    table, p = np.zeros((len(counts), 5), np.int64), np.empty(len(counts))
    table[:, :3] = counts[:, :3]
    if hemizygous is not None:
        table[:, 3:] = hemizygous[:, [0, 2]]
    map_blocks(lambda start, stop: _test(table[start:stop], p[start:stop]), len(p), threads)
    return p


@kernel
def _test(table: Array, p: Array) -> None:
    for variant in range(len(p)):
        none, hets, two, without, carriers = table[variant]
        singles, diploid = without + carriers, 2 * (none + hets + two)
        alleles = carriers + hets + 2 * two
        seen = _log_choices(singles, carriers) + _log_weight(hets, hets + 2 * two, hets + 2 * none)
        # Weights are relative to a table near the mode, so that none can overflow.
        centre = singles * alleles // max(1, singles + diploid)
        peak = _log_choices(singles, centre) + _mode(alleles - centre, diploid)[1]
        limit, total, tail = math.exp(seen - peak) * (1 + _TIE), 0.0, 0.0
        for step in (1, -1):
            carriers = centre if step > 0 else centre - 1
            while max(0, alleles - diploid) <= carriers <= min(singles, alleles):
                copies = alleles - carriers
                mode, log_weight = _mode(copies, diploid)
                weight = math.exp(_log_choices(singles, carriers) + log_weight - peak)
                if weight < max(_NEGLIGIBLE * limit, 1e-300):
                    break
                every, unlikely = _sums(mode, copies, diploid - copies, limit / weight)
                total, tail = total + weight * every, tail + weight * unlikely
                carriers += step
        p[variant] = min(1.0, tail / total)


@inner
def _log_choices(samples: int, carriers: int) -> float:
    return -math.lgamma(carriers + 1) - math.lgamma(samples - carriers + 1)


@inner
def _mode(copies: int, alleles: int) -> tuple[int, float]:
    """About the likeliest number of heterozygotes, and its log weight."""
    hets = copies * (alleles - copies) // max(1, alleles)
    hets += (copies - hets) % 2
    return hets, _log_weight(hets, copies, alleles - copies)


@inner
def _sums(mode: int, first: int, second: int, limit: float) -> tuple[float, float]:
    """Sum the weights of every number of heterozygotes, and of those up to `limit`, as `_walk`."""
    rare, common = min(first, second), max(first, second)
    total_up, tail_up = _walk(mode, 2, rare, common, limit)
    total_down, tail_down = _walk(mode, -2, rare, common, limit)
    return 1 + total_up + total_down, (limit >= 1) + tail_up + tail_down


@inner
def _log_weight(hets: int, rare: int, common: int) -> float:
    homozygous = math.lgamma((rare - hets) // 2 + 1) + math.lgamma((common - hets) // 2 + 1)
    return hets * math.log(2) - math.lgamma(hets + 1) - homozygous


@inner
def _walk(hets: int, step: int, rare: int, common: int, limit: float) -> tuple[float, float]:
    """Sum the weights on one side of `hets`, relative to its own: all, and those up to `limit`."""
    weight, total, tail = 1.0, 0.0, 0.0
    while 0 <= hets + step <= rare and weight > max(_NEGLIGIBLE * min(limit, 1.0), 1e-300):
        fewer = min(hets, hets + step)
        ratio = (rare - fewer) * (common - fewer) / ((fewer + 1) * (fewer + 2))
        weight *= ratio if step > 0 else 1 / ratio
        hets += step
        total += weight
        tail += weight if weight <= limit else 0.0
    return total, tail
