"""The normalising constant of a prior over sets of weighted candidates."""

import numpy as np

from ..data.compiled import Array, inner, kernel

# A weight is light if `sizes` of it are at most this share of all the light weights. Each term of
# Newton's identity is then under a fifteenth of the one before, so nothing cancels.
_LIGHT_SHARE = 1 / 16
_POWERS, _ROUNDING = 14, 1e-17
_BLOCK = 1024
_TINY = 1e-290


@inner
def fill_log_subsets(weight: Array, multiplicity: Array, out: Array) -> None:
    """Set `out[k]` to log e_k: the sum, over sets of k candidates, of their weights' product.

    Variant j offers `multiplicity[j]` candidates. Without weights, e_k is a binomial coefficient.
    With them, the light ones, which in a genome are nearly all, enter together through their
    power sums. Each heavy one enters by e_k += w e_(k-1). Both steps are exact to rounding, and
    run on the ratios e_k / e_(k-1), which cannot overflow.
    """
    if len(weight):
        limit = _light_limit(weight, multiplicity, len(out))
        _fill_light_ratios(weight, multiplicity, limit, out)
        _absorb_heavy(weight, multiplicity, limit, out)
    else:
        candidates = 0
        for offered in multiplicity:
            candidates += offered
        for size in range(1, len(out)):
            out[size] = max(candidates - size + 1, 0) / size
    out[0] = 0.0
    for size in range(1, len(out)):
        out[size] = out[size - 1] + np.log(out[size])


@inner
def _light_limit(weight: Array, multiplicity: Array, sizes: int) -> float:
    """A bound under which weights are light. Lowering it lowers their sum, so it is iterated."""
    limit = np.inf
    while True:
        total = 0.0
        for variant in range(len(weight)):
            total += multiplicity[variant] * (weight[variant] if weight[variant] <= limit else 0.0)
        if total < _TINY:
            return 0.0
        if limit * sizes <= _LIGHT_SHARE * total:
            return limit
        limit = 0.8 * _LIGHT_SHARE * total / sizes


@kernel
def _fill_light_ratios(weight: Array, multiplicity: Array, limit: float, out: Array) -> None:
    """Newton's identity, k e_k = p_1 e_(k-1) - p_2 e_(k-2) + ..., by Horner's rule."""
    out[:] = 0.0
    if limit == 0.0:
        return
    sums, work = np.zeros(_POWERS), np.empty((2, _BLOCK))
    for start in range(0, len(weight), _BLOCK):
        stop = start + _BLOCK
        _add_power_sums(weight[start:stop], multiplicity[start:stop], limit, work, sums)
    for size in range(1, len(out)):
        series = 0.0
        for power in range(min(size, _POWERS) - 1, 0, -1):
            series = (sums[power] - series) * (limit / out[size - power])
        out[size] = limit * (sums[0] - series) / size


@inner
def _add_power_sums(
    weight: Array, multiplicity: Array, limit: float, work: Array, sums: Array
) -> None:
    """Add the powers of the light weights, in units of `limit`, until they no longer count."""
    scaled, terms = work[0], work[1]
    for variant in range(len(weight)):
        scaled[variant] = weight[variant] / limit if weight[variant] <= limit else 0.0
        terms[variant] = multiplicity[variant]
    first, reach = 0.0, 1.0
    for power in range(len(sums)):
        total = 0.0
        for variant in range(len(weight)):
            term = terms[variant] * scaled[variant]
            terms[variant] = term
            total += term
        sums[power] += total
        first, reach = max(first, total), reach * _LIGHT_SHARE
        if total * reach <= _ROUNDING * first:
            return


@inner
def _absorb_heavy(weight: Array, multiplicity: Array, limit: float, ratios: Array) -> None:
    for variant in range(len(weight)):
        value = weight[variant]
        if value > limit:
            for _ in range(multiplicity[variant]):
                for size in range(len(ratios) - 1, 1, -1):
                    before = ratios[size - 1]
                    ratios[size] = before * ((ratios[size] + value) / (before + value))
                ratios[1] += value


@kernel
def log_subsets(weight: Array, multiplicity: Array, size: int) -> float:
    out = np.empty(size + 2)
    fill_log_subsets(weight, multiplicity, out)
    return out[size]


@kernel
def log_subset_table(weight: Array, sizes: int) -> Array:
    """log e_k for each k below `sizes`, for one candidate to a weight."""
    out = np.empty(sizes)
    fill_log_subsets(weight, np.ones(len(weight), np.int8), out)
    return out
