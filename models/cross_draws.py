"""Draws from the prior of a cross's terms, which `models.sites` defines."""

import itertools
from typing import Any, cast

import numpy as np

from ..data.compiled import Array
from .cross_space import CrossSpace
from .prior_draws import QUICK_TRIES, draw_subset
from .sites import BY_ENVIRONMENT, ENVIRONMENT_MAIN, HIERARCHIES, MAIN, PAIR, eligible_sites

type Site = tuple[int, int]


def draw_terms(
    space: CrossSpace, log_size: Array, rng: np.random.Generator
) -> list[tuple[int, int, int]]:
    """(locus, kind, partner) for each term. `log_size` has a row of log P(k) for each family."""
    terms: list[tuple[int, int, int]] = []
    mains: list[int] = []
    for family in np.flatnonzero(space.candidates).tolist():
        possible = log_size[
            family, : cast(Any, eligible_sites).py_func(space.layout, family, len(mains)) + 1
        ]
        size = int(np.argmax(possible + rng.gumbel(size=len(possible))))
        sites = _draw_sites(space, family, size, mains, rng)
        mains += [locus for locus, _ in sites if family == MAIN]
        kinds = np.flatnonzero(space.layout.family == family).tolist()
        for locus, partner in sites:
            chosen = rng.integers(1, 2 ** len(kinds))
            terms += [(locus, kind, partner) for bit, kind in enumerate(kinds) if chosen >> bit & 1]
    return terms


def draw_state(
    space: CrossSpace, terms: list[tuple[int, int, int]], rng: np.random.Generator
) -> Array:
    """A state that holds these terms, with genotypes from their law given the markers."""
    genotypes: dict[int, Array] = {}
    loci = (
        {locus for term in terms for locus in space.loci_of(np.array(term))}
        if space.sampled
        else ()
    )
    for locus in sorted(loci):
        chances = space.genotype_chances(locus, genotypes)
        genotypes[locus] = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).argmax(
            axis=1
        )
    return space.state_of(terms, genotypes)


def _draw_sites(
    space: CrossSpace, family: int, size: int, mains: list[int], rng: np.random.Generator
) -> list[Site]:
    """Independent draws by weight have the law of the set, given that they are distinct."""
    rule, environments = HIERARCHIES[space.layout.hierarchy], space.candidates[ENVIRONMENT_MAIN]
    cumulative = np.cumsum(space.layout.length)

    def loci(anchored: bool) -> list[int]:
        if anchored:
            return rng.choice(mains, size).tolist()
        return np.searchsorted(cumulative, rng.random(size) * cumulative[-1]).tolist()

    if family == ENVIRONMENT_MAIN:
        return [(0, column) for column in rng.choice(environments, size, replace=False).tolist()]
    if family == BY_ENVIRONMENT and rule != "none":
        return _choose(
            [(locus, column) for locus in mains for column in range(environments)], size, rng
        )
    if family == PAIR and rule == "both":
        return _choose(list(itertools.combinations(sorted(mains), 2)), size, rng)
    for _ in range(QUICK_TRIES):
        if family == PAIR:
            ends = zip(loci(rule == "one" and size > 0), loci(False), strict=True)
            sites = {(min(pair), max(pair)) for pair in ends if pair[0] != pair[1]}
        else:
            partners = rng.integers(environments if family == BY_ENVIRONMENT else 1, size=size)
            sites = set(zip(loci(False), partners.tolist(), strict=True))
        if len(sites) == size:
            return sorted(sites)
    listed, weight = _weighted_sites(space, family, mains if rule == "one" else None)
    return sorted(map(tuple, listed[draw_subset(len(listed), weight, size, rng)].tolist()))


def _weighted_sites(
    space: CrossSpace, family: int, anchors: list[int] | None
) -> tuple[Array, Array]:
    """All of a family's sites, for when so many are wanted that draws are seldom distinct."""
    length = space.layout.length
    if family == PAIR:
        first = length if anchors is None else np.isin(np.arange(len(length)), anchors)
        weights = np.triu(np.outer(first, length) + np.outer(length, first), 1)
    else:
        partners = space.candidates[ENVIRONMENT_MAIN] if family == BY_ENVIRONMENT else 1
        weights = np.outer(length, np.ones(partners))
    return np.argwhere(weights), weights[weights > 0]


def _choose(sites: list[Site], size: int, rng: np.random.Generator) -> list[Site]:
    return [sites[position] for position in rng.choice(len(sites), size, replace=False)]
