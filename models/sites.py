"""The prior of a cross's terms, given each family's number of sites.

A site is where terms act: a locus, a pair of loci, a locus in an environment, or an environment.
A family's k sites have probability prod(w) / e_k(w) among those that are eligible, where a locus
weighs the map length that it covers and a pair the product. Each site has any of the non-empty
sets of its family's kinds of term, with equal probability.

The rule that interactions need main effects makes fewer sites eligible. A pair of loci with main
effects then weighs 1 if both must have them. If one must, a pair weighs the length of its other
locus, once for each of its ends that has them. A locus with main effects weighs 1 in each
environment.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner, kernel

FAMILIES = ("main", "pair", "locus_by_environment", "environment")
MAIN, PAIR, BY_ENVIRONMENT, ENVIRONMENT_MAIN = range(len(FAMILIES))
HIERARCHIES = ("none", "one", "both")  # how many of a pair's loci need main effects
_ONE, _BOTH = 1, 2


class Sites(NamedTuple):
    """A list of terms, and what `log_placement` finds of it."""

    locus: Array
    kind: Array
    partner: Array
    counts: Array  # (family,): the sites that have terms
    eligible: Array  # (family,): the sites that could
    mains: Array  # the loci with main effects
    work: Array  # (2, terms + 1)


class CrossLayout(NamedTuple):
    """The space of a cross's models, for compiled code. The first three are as for a cohort."""

    rare: Array
    kinds: Array
    codings: Array
    factors: Array  # (kind, 2): what multiplies to give the term
    family: Array  # (kind,)
    mirrored: Array  # (kind,): the same term, when a pair's loci change places
    first_kind: Array  # (families + 1,): a family's kinds are consecutive
    length: Array  # (loci,), with mean 1
    power_sums: Array  # of `length`
    log_subsets: Array  # (family, k): log e_k without the hierarchy
    candidates: Array  # (family,): the sites without the hierarchy
    hierarchy: int
    sites: Sites  # workspace


def empty_sites(terms: int) -> Sites:
    lengths = (terms, terms, terms, len(FAMILIES), len(FAMILIES), terms)
    locus, kind, partner, counts, eligible, mains = (np.zeros(n, np.int64) for n in lengths)
    return Sites(locus, kind, partner, counts, eligible, mains, np.zeros((2, terms + 1)))


@inlined
def _has_main(sites: Sites, locus: int) -> bool:
    found = False
    for position in range(sites.counts[MAIN]):
        found |= sites.mains[position] == locus
    return found


@inlined
def _weight(layout: CrossLayout, sites: Sites, family: int, locus: int, partner: int) -> float:
    length = layout.length
    if family == ENVIRONMENT_MAIN:
        return 1.0
    if family == MAIN or not layout.hierarchy:
        return length[locus] * (length[partner] if family == PAIR else 1.0)
    first = _has_main(sites, locus)
    if family == BY_ENVIRONMENT:
        return 1.0 * first
    second = _has_main(sites, partner)
    if layout.hierarchy == _BOTH:
        return 1.0 * (first and second)
    return first * length[partner] + second * length[locus]


@inner
def _log_anchored_subsets(layout: CrossLayout, sites: Sites) -> float:
    """log e_k of the pairs with one or two main effects, by Newton's identities."""
    mains, size = sites.counts[MAIN], sites.counts[PAIR]
    powers, subsets = sites.work[0], sites.work[1]
    subsets[0] = 1.0
    for order in range(1, size + 1):
        powers[order] = mains * layout.power_sums[order]
        for first in range(mains):
            own = layout.length[sites.mains[first]]
            powers[order] -= mains * own**order
            for second in range(first):
                powers[order] += (own + layout.length[sites.mains[second]]) ** order
        subsets[order] = 0.0
        for power in range(1, order + 1):
            sign = 1.0 if power & 1 else -1.0
            subsets[order] += sign * subsets[order - power] * powers[power] / order
    return np.log(subsets[size])


@inlined
def eligible_sites(layout: CrossLayout, family: int, mains: int) -> int:
    """How many sites a family could have, beside this many loci with main effects."""
    if not (layout.hierarchy and family in (PAIR, BY_ENVIRONMENT) and layout.candidates[family]):
        return layout.candidates[family]
    if family == BY_ENVIRONMENT:
        return mains * layout.candidates[ENVIRONMENT_MAIN]
    unanchored = len(layout.length) - mains if layout.hierarchy == _ONE else 0
    return mains * (mains - 1) // 2 + mains * unanchored


@inner
def _log_subsets(layout: CrossLayout, sites: Sites, family: int) -> float:
    """log e_k of the weights of a family's eligible sites."""
    size = sites.counts[family]
    if not (layout.hierarchy and family in (PAIR, BY_ENVIRONMENT)):
        return layout.log_subsets[family, size]
    if family == PAIR and layout.hierarchy == _ONE:
        return _log_anchored_subsets(layout, sites)
    subsets = 1.0
    for taken in range(size):
        subsets *= (sites.eligible[family] - taken) / (taken + 1)
    return np.log(subsets)


@inner
def log_placement(layout: CrossLayout, terms: int) -> float:
    """log P(the first `terms` of `layout.sites` | the numbers of sites), which it also counts."""
    sites = layout.sites
    for family in range(len(FAMILIES)):
        sites.counts[family] = 0
    product = 1.0
    for mains in (True, False):  # Other sites' weights depend on the main effects.
        for term in range(terms):
            locus, partner, family = (
                sites.locus[term],
                sites.partner[term],
                layout.family[sites.kind[term]],
            )
            is_new = (family == MAIN) == mains
            for earlier in range(term if is_new else 0):
                if sites.locus[earlier] == locus and sites.partner[earlier] == partner:
                    is_new &= layout.family[sites.kind[earlier]] != family
                    product *= sites.kind[earlier] != sites.kind[term]
            if is_new:
                if mains:
                    sites.mains[sites.counts[MAIN]] = locus
                sites.counts[family] += 1
                kinds = layout.first_kind[family + 1] - layout.first_kind[family]
                product *= _weight(layout, sites, family, locus, partner) / ((1 << kinds) - 1)
    if product == 0.0:
        return -np.inf
    log_density = np.log(product)
    for family in range(len(FAMILIES)):
        sites.eligible[family] = eligible_sites(layout, family, sites.counts[MAIN])
        log_density -= _log_subsets(layout, sites, family)
    return log_density


@kernel
def placement_of(layout: CrossLayout, terms: int) -> float:
    return log_placement(layout, terms)
