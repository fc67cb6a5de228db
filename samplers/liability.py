"""Updates of the latent liabilities behind a binary or ordinal trait, and of its cut points.

The liabilities are followed by the cut points above the first, which is 0. An update rescales
them all (Liu and Wu's parameter expansion), draws the effects, moves each cut point with the
liabilities integrated out (as Cowles does), and draws the liabilities anew.
"""

import math

import numpy as np

from ..data.compiled import Array, inlined, inner
from .chain import Chain
from .effects import Effects, draw_given_variance, factor_terms
from .response import fill_residual, set_response, weigh_columns

_CUT_STEP = 4.0  # over the root of the number of samples


@inner
def truncated_normal(low: float, high: float) -> float:
    """A standard normal between two bounds, by rejection from whichever envelope fits."""
    sign = 1.0 if low + high >= 0 else -1.0
    low, high = min(sign * low, sign * high), max(sign * low, sign * high)
    nearest = max(low, 0.0)
    rate = (nearest + math.sqrt(nearest**2 + 4)) / 2
    while True:
        if (high - low) * rate < 1.5:
            value = low + (high - low) * np.random.random()
            log_chance = (nearest**2 - value**2) / 2
        elif low > 0.25:
            value = low + np.random.standard_exponential() / rate
            log_chance = -((value - rate) ** 2) / 2
        else:
            value, log_chance = np.random.standard_normal(), 0.0
        if low < value <= high and (not log_chance or np.random.random() < math.exp(log_chance)):
            return sign * value


@inlined
def _bound(cuts: Array, level: int) -> float:
    """Where a level begins."""
    if level < 2:
        return 0.0 if level else -np.inf
    return cuts[level - 2] if level - 2 < len(cuts) else np.inf


@inlined
def _chance_between(low: float, high: float) -> float:
    if low + high < 0:
        low, high = -high, -low
    return max(math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2)), 1e-300) / 2


@inner
def _update_cuts(levels: Array, means: Array, cuts: Array) -> None:
    for upper in range(2, len(cuts) + 2):
        below, old, above = _bound(cuts, upper - 1), cuts[upper - 2], _bound(cuts, upper + 1)
        new = old + _CUT_STEP / math.sqrt(len(levels)) * np.random.standard_normal()
        if not below < new < above:
            continue
        log_ratio = 0.0
        for sample, mean in enumerate(means):
            if levels[sample] == upper - 1:
                chance = _chance_between(below - mean, new - mean)
                log_ratio += math.log(chance / _chance_between(below - mean, old - mean))
            elif levels[sample] == upper:
                chance = _chance_between(new - mean, above - mean)
                log_ratio += math.log(chance / _chance_between(old - mean, above - mean))
        if math.log(np.random.random()) < log_ratio:
            cuts[upper - 2] = new


@inner
def update_liabilities(chain: Chain, effects: Effects, latent: Array) -> None:
    levels, lanes = chain.graph.trait, chain.design.lanes
    values, cuts = latent[: len(levels)], latent[len(levels) :]
    count, remaining = factor_terms(chain)
    scale = 1.0  # An offset does not scale with the liabilities.
    if not len(chain.prior.offset):
        scale = math.sqrt(np.random.chisquare(len(latent)) / remaining)
    draw_given_variance(chain, effects, count, scale**-2)
    fill_residual(chain, effects, np.bool_(True))
    for sample, lane in enumerate(lanes):
        values[sample] = scale * (values[sample] - effects.residual[lane])
    for position in range(len(cuts)):
        cuts[position] *= scale
    _update_cuts(levels, values, cuts)
    for sample, mean in enumerate(values):
        level = int(levels[sample])
        values[sample] += truncated_normal(
            _bound(cuts, level) - mean, _bound(cuts, level + 1) - mean
        )
    set_response(chain, values)
    weigh_columns(chain)
