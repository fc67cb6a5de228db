"""Monte Carlo errors of many probabilities at once, each the share of draws that visit something.

The estimator is that of ArviZ's `mcse` (Vehtari et al. 2021): autocorrelations over split chains,
raised by the variance between them, and summed along Geyer's initial monotone sequence. It is
applied to the means of up to 512 batches of each half chain, which have the same grand mean as
the draws. Four chains then have several batches for each effective draw that a verdict needs, so
near the thresholds the estimate is about as steady as one from the whole trace. Only the batches
that hold a visit are touched.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner, kernel
from .groups import Groups

_MOST_BATCHES = 512


@dataclass(frozen=True, eq=False)
class Precision:
    """How well the draws pin down each of some probabilities.

    One that is 0 or 1 in every chain has no error, an R-hat of 1 and an ESS of all the draws.
    With fewer than four draws in a chain, those three figures are NaN.
    """

    chain_probability: Array  # (probabilities, chains)
    error: Array  # the Monte Carlo standard error
    rhat: Array  # over split chains; infinite where they differ and none of them moves
    ess: Array

    def columns(self, name: str) -> dict[str, Array]:
        """For a table whose column `name` holds the probabilities."""
        return {f"{name}_{figure}": getattr(self, figure) for figure in ("error", "rhat", "ess")}


class _Batches(NamedTuple):
    """One indicator's means over batches, and a list of those that are not zero."""

    means: Array  # (half chains, batches)
    half_means: Array
    half: Array
    batch: Array


def precision(visits: Groups, chains: int, draws: int) -> Precision:
    """The precision of each group's share of the draws, given the draws that visit it."""
    chain_probability = _chain_visits(visits, chains, draws) / draws
    if draws < 4:
        unknown = np.full(len(chain_probability), np.nan)
        return Precision(chain_probability, unknown, unknown, unknown)
    size = -(-(draws // 2) // _MOST_BATCHES)
    batches = draws // 2 // size
    # Each chain's first few draws, which do not fill a batch, have the place -1.
    unused = draws - 2 * batches * size
    place: Array = np.arange(2 * chains * batches).repeat(size).reshape(chains, -1)
    place = np.pad(place, ((0, 0), (unused, 0)), constant_values=-1).ravel()
    half, batch = np.divmod(place.astype(np.int32), np.int32(batches))
    variance, rhat = _variances(visits, half, batch, 2 * chains, batches, size)
    variance *= 1 - unused / draws
    probability = np.diff(visits.offsets) / (chains * draws)
    ess = np.full(len(variance), float(chains * draws))
    np.divide(probability * (1 - probability), variance, out=ess, where=variance > 0)
    return Precision(chain_probability, np.sqrt(variance), rhat, ess)


@kernel
def _chain_visits(visits: Groups, chains: int, draws: int) -> Array:
    counts = np.zeros((len(visits.offsets) - 1, chains), np.int32)
    for group in range(len(counts)):
        chain = 0
        for entry in range(visits.offsets[group], visits.offsets[group + 1]):
            while visits.members[entry] >= (chain + 1) * draws:
                chain += 1
            counts[group, chain] += 1
    return counts


@inner
def _fill(batches: _Batches, draws: Array, half: Array, batch: Array, size: int) -> int:
    """Reduce an indicator to batch means, and return how many are not zero."""
    filled = 0
    batches.half_means[:] = 0
    for draw in draws:
        if half[draw] >= 0:
            batches.half[filled], batches.batch[filled] = half[draw], batch[draw]
            filled += batches.means[half[draw], batch[draw]] == 0
            batches.means[half[draw], batch[draw]] += 1
    for entry in range(filled):
        row, column = batches.half[entry], batches.batch[entry]
        batches.half_means[row] += batches.means[row, column]
        batches.means[row, column] /= size
    for row in range(len(batches.half_means)):
        batches.half_means[row] /= size * batches.means.shape[1]
    return filled


@inner
def _autocovariance(batches: _Batches, filled: int, lag: int) -> float:
    """About each half chain's own mean, averaged over the half chains."""
    length, total = batches.means.shape[1], 0.0
    for entry in range(filled):
        row, column = batches.half[entry], batches.batch[entry]
        value, mean = batches.means[row, column], batches.half_means[row]
        if column + lag < length:
            total += value * (batches.means[row, column + lag] - mean)
        if column >= lag:
            total -= value * mean
    for mean in batches.half_means:
        total += (length - lag) * mean * mean
    return total / batches.means.size


@inner
def _spread(half_means: Array) -> tuple[float, float]:
    """An indicator's variance within half chains, and the variance of their means."""
    count, centre, within, between = len(half_means), 0.0, 0.0, 0.0
    for mean in half_means:
        centre += mean / count
    for mean in half_means:
        within += max(mean * (1 - mean), 0.0) / count
        between += (mean - centre) ** 2 / (count - 1)
    return within, between


@inner
def _variance_of_mean(batches: _Batches, filled: int, between: float) -> float:
    length, count = batches.means.shape[1], batches.means.size
    within = _autocovariance(batches, filled, 0)
    total = within + between
    shared = between - within / (length - 1)  # what the half chains' means add at every lag
    pair = total + shared + _autocovariance(batches, filled, 1)
    pairs = pair
    for lag in range(2, length - 1, 2):
        lagged = _autocovariance(batches, filled, lag) + _autocovariance(batches, filled, lag + 1)
        pair = min(pair, 2 * shared + lagged)
        if pair <= 0:
            break
        pairs += pair
    return max(2 * pairs - total, total / np.log10(count), 0.0) / count


@kernel
def _variances(
    visits: Groups, half: Array, batch: Array, halves: int, length: int, size: int
) -> tuple[Array, Array]:
    """The variance of each share of the draws, and its split R-hat."""
    variance, rhat = np.zeros(len(visits.offsets) - 1), np.ones(len(visits.offsets) - 1)
    listed = np.zeros((2, halves * length + 1), np.uint32)
    batches = _Batches(np.zeros((halves, length)), np.zeros(halves), listed[0], listed[1])
    for group in range(len(variance)):
        draws = visits.members[visits.offsets[group] : visits.offsets[group + 1]]
        if len(draws) == 0:
            continue
        filled = _fill(batches, draws, half, batch, size)
        within, between = _spread(batches.half_means)
        if within + between > 1e-12:  # Less is rounding, about a constant indicator.
            variance[group] = _variance_of_mean(batches, filled, between)
            rhat[group] = np.sqrt((1 + between / within) * (1 - 1 / (length * size)))
        for entry in range(filled):
            batches.means[batches.half[entry], batches.batch[entry]] = 0
    return variance, rhat
