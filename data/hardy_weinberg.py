"""The exact test of Hardy-Weinberg proportions (Wigginton, Cutler and Abecasis 2005)."""

import math

import numpy as np

from .compiled import Array, inner, kernel, map_blocks

_TIE = 1e-9
_NEGLIGIBLE = 1e-17


def hardy_weinberg_p(counts: Array, threads: int | None = None) -> Array:
    """Two-sided p-values, from each variant's samples with 0, 1 and 2 copies.

    Given the allele counts, this is the probability of a number of heterozygotes that is no more
    likely than the one seen.
    """
    counts, p = np.ascontiguousarray(counts[:, :3], np.int64), np.empty(len(counts))
    map_blocks(lambda start, stop: _test(counts[start:stop], p[start:stop]), len(p), threads)
    return p


@kernel
def _test(counts: Array, p: Array) -> None:
    for variant in range(len(p)):
        first, hets, second = counts[variant, 0], counts[variant, 1], counts[variant, 2]
        rare, common = hets + 2 * min(first, second), hets + 2 * max(first, second)
        # Starting at the mode, no term can overflow.
        mode = rare * common // max(1, rare + common)
        mode += (rare - mode) % 2
        seen = math.exp(_log_weight(hets, rare, common) - _log_weight(mode, rare, common))
        limit = seen * (1 + _TIE)
        total_up, tail_up = _walk(mode, 2, rare, common, limit)
        total_down, tail_down = _walk(mode, -2, rare, common, limit)
        p[variant] = min(1.0, ((limit >= 1) + tail_up + tail_down) / (1 + total_up + total_down))


@inner
def _log_weight(hets: int, rare: int, common: int) -> float:
    homozygous = math.lgamma((rare - hets) // 2 + 1) + math.lgamma((common - hets) // 2 + 1)
    return hets * math.log(2) - math.lgamma(hets + 1) - homozygous


@inner
def _walk(hets: int, step: int, rare: int, common: int, limit: float) -> tuple[float, float]:
    """Sum the weights on one side of `hets`, relative to its own: all, and those up to `limit`."""
    weight, total, tail = 1.0, 0.0, 0.0
    while 0 <= hets + step <= rare and weight > max(_NEGLIGIBLE * limit, 1e-300):
        fewer = min(hets, hets + step)
        ratio = (rare - fewer) * (common - fewer) / ((fewer + 1) * (fewer + 2))
        weight *= ratio if step > 0 else 1 / ratio
        hets += step
        total += weight
        tail += weight if weight <= limit else 0.0
    return total, tail
