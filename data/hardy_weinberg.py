"""The exact test of Hardy-Weinberg proportions (Wigginton, Cutler and Abecasis 2005), and its
extension to X (Graffelman and Weir 2016)."""

import math

import numpy as np

from .compiled import Array, inner, kernel, map_blocks

_TIE = 1e-9
_NEGLIGIBLE, _SMALLEST = 1e-13, 1e-300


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
        singles, diploid, copies = without + carriers, 2 * (none + hets + two), hets + 2 * two
        seen, alleles = _log_probability(hets, copies, diploid - copies), copies + carriers
        if not singles:
            p[variant] = _tail(copies, diploid - copies, seen)
            continue
        # The number of hemizygous carriers is hypergeometric. Given it, the test is the usual one.
        splits = _log_choose(singles + diploid, alleles)
        seen += _log_choose(singles, carriers) + _log_choose(diploid, copies) - splits
        centre, p[variant] = singles * alleles // (singles + diploid), 0.0
        for step in (1, -1):
            carriers = centre if step > 0 else centre - 1
            while max(0, alleles - diploid) <= carriers <= min(singles, alleles):
                copies = alleles - carriers
                chance = _log_choose(singles, carriers) + _log_choose(diploid, copies) - splits
                if chance < max(seen + math.log(_NEGLIGIBLE), math.log(_SMALLEST)):
                    break
                p[variant] += math.exp(chance) * _tail(copies, diploid - copies, seen - chance)
                carriers += step
        p[variant] = min(p[variant], 1.0)


@inner
def _tail(first: int, second: int, log_limit: float) -> float:
    """Given two alleles' counts, add up the tables' probabilities that are within a limit."""
    if log_limit >= 0:
        return 1.0
    rare, common = min(first, second), max(first, second)
    # Starting at the mode, no term can overflow.
    mode = rare * common // max(1, rare + common)
    mode += (rare - mode) % 2
    limit = math.exp(log_limit - _log_probability(mode, rare, common)) * (1 + _TIE)
    total_up, tail_up = _walk(mode, 2, rare, common, limit)
    total_down, tail_down = _walk(mode, -2, rare, common, limit)
    return min(1.0, ((limit >= 1) + tail_up + tail_down) / (1 + total_up + total_down))


@inner
def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


@inner
def _log_probability(hets: int, first: int, second: int) -> float:
    samples = (first + second) // 2
    genotypes = _log_choose(samples, hets) + _log_choose(samples - hets, (first - hets) // 2)
    return hets * math.log(2) + genotypes - _log_choose(first + second, first)


@inner
def _walk(hets: int, step: int, rare: int, common: int, limit: float) -> tuple[float, float]:
    """Sum the weights on one side of `hets`, relative to its own: all, and those up to `limit`."""
    weight, total, tail = 1.0, 0.0, 0.0
    while 0 <= hets + step <= rare and weight > max(_NEGLIGIBLE * min(limit, 1.0), _SMALLEST):
        fewer = min(hets, hets + step)
        ratio = (rare - fewer) * (common - fewer) / ((fewer + 1) * (fewer + 2))
        weight *= ratio if step > 0 else 1 / ratio
        hets += step
        total += weight
        tail += weight if weight <= limit else 0.0
    return total, tail
