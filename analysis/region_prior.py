"""The prior probability that a region holds a locus."""

import numpy as np
import scipy.optimize

from ..data.compiled import Array, inner, kernel
from ..data.errors import InputError
from .groups import Groups
from .regions import Regions

_REGIONS_AT_ONCE = 2048


def prior_probability(
    regions: Regions,
    size_probability: Array,
    multiplicity: Array | None = None,
    weight: Array | None = None,
) -> Array:
    """The exact probability, for each region, that the model includes a candidate from it.

    `size_probability[k]` is P(k). Variant j offers `multiplicity[j]` candidates, each of weight
    `weight[j]`, and a set of k candidates has probability P(k) prod(w) / e_k(w), where e_k is the
    elementary symmetric polynomial. A region is therefore empty with probability

        sum over k of P(k) e_k(weights outside the region) / e_k(all weights)

    Sizes above the number of candidates cannot occur, and P(k) is normalised over the rest.
    """
    offered = np.ones(regions.variant_count, np.int64)
    if multiplicity is not None:
        offered *= multiplicity
    if weight is not None:
        offered *= weight > 0
    sizes = np.trim_zeros(np.asarray(size_probability, float)[: offered.sum() + 1], "b")
    sizes = sizes / sizes.sum()
    if weight is None or len(sizes) == 1:
        inside = np.add.reduceat(offered[regions.members], regions.offsets[:-1])
        return _equal_weights(inside, int(offered.sum()), sizes)
    scaled = _scaled_weights(np.asarray(weight, float), offered, len(sizes) - 1)
    with np.errstate(all="ignore"):
        empty = _empty_probability(regions.groups, scaled, offered, sizes)
    if not np.isfinite(empty).all():
        raise InputError(
            f"The variants' prior weights, from {weight[offered > 0].min():.3g} to "
            f"{weight.max():.3g}, span too wide a range for models of up to {len(sizes) - 1} "
            "loci. Bring the weights closer together, or allow fewer loci."
        )
    return np.clip(1 - empty, 0, 1)


def _equal_weights(inside: Array, candidates: int, sizes: Array) -> Array:
    """k candidates, drawn without replacement, miss a region with hypergeometric probability."""
    distinct, position = np.unique(inside, return_inverse=True)
    hit_next = np.minimum(distinct[:, None] / (candidates - np.arange(len(sizes) - 1)), 1)
    hit = 1 - np.cumprod(1 - hit_next, axis=1)
    return (hit @ sizes[1:])[position]


def _scaled_weights(weight: Array, offered: Array, largest: int) -> Array:
    """The weights' scale cancels, so choose one that keeps e_0 to e_largest within a float."""
    relative = weight / weight.max()

    def surplus(log_scale: float) -> float:
        odds = relative * np.exp(log_scale)
        return float(np.sum(offered * odds / (1 + odds))) - largest / 2

    lowest = np.log(largest / 4 / offered.sum())
    highest = 1 - np.log(relative[offered > 0].min())
    return relative * np.exp(scipy.optimize.brentq(surplus, lowest, highest, xtol=0.01))


def _empty_probability(groups: Groups, weight: Array, offered: Array, sizes: Array) -> Array:
    """Sum e_i(variants before a region) * c_i over i, where c_i is the sum over k of
    P(k) / e_k(all) * e_(k-i)(variants after it).

    Both factors grow a variant at a time by sums of positive terms, so nothing cancels, and a
    few sweeps of the genome serve every region. `e` is held from its highest degree down, which
    gives it the same recurrence as `c`. Regions are taken in batches to bound the memory.
    """
    count, backward = len(weight), (weight[::-1].copy(), offered[::-1].copy())
    starts, stops = groups.members[groups.offsets[:-1]], groups.members[groups.offsets[1:] - 1] + 1
    before, reached = (np.arange(len(sizes)) == len(sizes) - 1).astype(float), 0
    whole = _sweep(before, weight, offered, 0, np.array([count]))[0, ::-1]
    batches = np.split(np.argsort(starts), range(_REGIONS_AT_ONCE, len(starts), _REGIONS_AT_ONCE))
    ends = np.array([count - stops[batch].max() for batch in batches])
    checkpoints = _sweep(sizes / np.where(np.isfinite(whole), whole, np.nan), *backward, 0, ends)
    empty = np.empty(len(starts))
    for batch, end, checkpoint in zip(batches, ends, checkpoints, strict=True):
        befores = _sweep(before, weight, offered, reached, starts[batch])
        before, reached = befores[-1].copy(), starts[batch[-1]]
        afters = _sweep(checkpoint, *backward, end, count - stops[batch])
        _absorb_gaps(afters, weight, offered, groups, batch)
        empty[batch] = np.einsum("ij,ij->i", befores[:, ::-1], afters)
    return empty


@inner
def _absorb(terms: Array, weight: Array, offered: Array, start: int, stop: int) -> None:
    """Multiply a polynomial by 1 + w z for each candidate of the variants from start to stop."""
    for variant in range(start, stop):
        factor = weight[variant]
        for _ in range(offered[variant]):
            for degree in range(len(terms) - 1):
                terms[degree] += factor * terms[degree + 1]


def _sweep(terms: Array, weight: Array, offered: Array, start: int, stops: Array) -> Array:
    """For each stop, `terms` after absorbing the variants from `start` up to it."""
    return _sweep_in_order(terms.copy(), weight, offered, start, stops, np.argsort(stops))


@kernel
def _sweep_in_order(
    terms: Array, weight: Array, offered: Array, start: int, stops: Array, order: Array
) -> Array:
    snapshots = np.empty((len(stops), len(terms)))
    for row in order:
        _absorb(terms, weight, offered, start, stops[row])
        start = stops[row]
        for degree in range(len(terms)):
            snapshots[row, degree] = terms[degree]
    return snapshots


@kernel
def _absorb_gaps(terms: Array, weight: Array, offered: Array, groups: Groups, batch: Array) -> None:
    """Absorb the variants that lie between a region's members without being members."""
    members = groups.members
    for row, region in enumerate(batch):
        for entry in range(groups.offsets[region] + 1, groups.offsets[region + 1]):
            _absorb(terms[row], weight, offered, members[entry - 1] + 1, members[entry])
