"""The places where a family of terms can lie, as a graph whose connected parts are intervals."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ..data.compiled import Array


class Sites(NamedTuple):
    """Loci along chromosomes, or pairs of loci on a surface."""

    tests: Array  # how many each site spans
    edges: Array  # (2, edges): neighbours on one chromosome, or on one pair of chromosomes
    probability: Array
    visits: csr_array | None = None  # (draws, sites), where draws are at hand

    def intervals(self, positive: Array) -> Array:
        """Number the connected parts, of the positive sites and of the others."""
        first, second = self.edges[:, positive[self.edges[0]] == positive[self.edges[1]]]
        graph = coo_array((np.ones(len(first), bool), (first, second)), (len(positive),) * 2)
        return connected_components(graph, directed=False)[1]

    def interval_probability(self, intervals: Array) -> Array:
        """The share of draws with a term in each interval; without draws, the capped sum."""
        if self.visits is None:
            return np.minimum(np.bincount(intervals, self.probability), 1)
        visits = self.visits
        entries = visits.data.copy(), intervals[visits.indices], visits.indptr.copy()
        merged = csr_array(entries, (visits.shape[0], intervals.max() + 1))
        merged.sum_duplicates()
        return visited_share(merged)


def visit_matrix(draw: Array, site: Array, draws: int, sites: int) -> csr_array:
    """A site that several terms of a draw share is visited once."""
    return coo_array((np.ones(len(draw), bool), (draw, site)), (draws, sites)).tocsr()


def visited_share(visits: csr_array) -> Array:
    return np.bincount(visits.indices, minlength=visits.shape[1]) / visits.shape[0]


def line_edges(chromosomes: Array) -> Array:
    left = np.flatnonzero(chromosomes[1:] == chromosomes[:-1])
    return np.array([left, left + 1])


def pair_numbers(loci: int) -> Array:
    """(loci, loci): each pair's site, in the order of `np.triu_indices`; -1 below the diagonal."""
    numbers = np.full((loci, loci), -1, np.int32)
    numbers[np.triu_indices(loci)] = np.arange(loci * (loci + 1) // 2)
    return numbers


def pair_edges(chromosomes: Array) -> Array:
    numbers, line = pair_numbers(len(chromosomes)), line_edges(chromosomes)
    edges = np.hstack([each[line].reshape(2, -1) for each in (numbers, numbers.T)])
    return edges[:, (edges >= 0).all(axis=0)]
