"""The peaks of a family of terms, and which of them are declared.

A locus's own probability depends on the grid and on how sharply its QTL is placed, so one level
of it cannot both keep a broad, certain peak whole and leave out a narrow, doubtful one. A peak is
therefore a connected stretch or area where the posterior, averaged over a few cM, is denser than
the prior. What is thresholded is the probability of the peak in which a site lies, if the data
have raised it enough to count as evidence.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.compiled import Array
from ..bayes_error import Declaration, Rule, declare
from ..evidence import has_evidence
from ..sites import Sites, line_edges, pair_edges, pair_numbers, visit_matrix, visited_share
from .term_draws import Terms
from .track import Track

REACH = 3.0  # cM on each side of a window
_CELL, _MOST_CELLS = 2.5, 1000
_LEVELS = 100  # Thresholds are whole percentages: draws can tell no finer ones apart.
_VALLEY = 0.5  # of the lower summit


class Family(NamedTuple):
    """Terms that share a threshold: main effects, pairs, or one environment's interactions."""

    terms: Terms
    site: Array  # of each term
    sites: Sites
    site_counts: Array  # the prior's probabilities of 0, 1, 2... sites
    peak: Array  # each site's, or -1
    peak_probability: Array  # for each site; 0 outside the peaks
    declaration: Declaration

    def prior_probability(self, tests: Array) -> Array:
        return prior_probability(self.site_counts, tests / self.sites.tests.sum())


def prior_probability(site_counts: Array, share: Array) -> Array:
    """That some site falls in this share of the map, if each is placed independently."""
    return np.clip(1 - np.polynomial.polynomial.polyval(1 - share, site_counts), 0, 1)


def line_family(track: Track, terms: Terms, prior: Terms, width: float, rule: Rule) -> Family:
    visits = visit_matrix(terms.draw, terms.locus, terms.draws, len(track))
    sites = Sites(track.length / width, line_edges(track.chromosome), visited_share(visits), visits)
    site_counts = prior.site_counts(prior.locus)
    density = track.density(sites.probability, REACH)
    raised = density > _mean(site_counts) / track.length.sum()
    runs = sites.intervals(raised)
    for run in np.flatnonzero(sites.interval_probability(runs) >= rule.clear):
        loci = np.flatnonzero(raised & (runs == run))
        if len(loci):
            raised[list(_valleys(terms, density, loci[0], loci[-1] + 1, rule.clear))] = False
    return _family(terms, terms.locus, sites, site_counts, raised, rule)


def _valleys(terms: Terms, density: Array, start: int, stop: int, clear: float) -> Iterator[int]:
    """The loci that part linked QTL: deep dips with a clear QTL on each side."""
    inside = terms.where((terms.locus >= start) & (terms.locus < stop))
    first, last = np.full(terms.draws, stop), np.full(terms.draws, start - 1)
    np.minimum.at(first, inside.draw, inside.locus)
    np.maximum.at(last, inside.draw, inside.locus)
    loci, height = np.arange(start, stop), density[start:stop]
    left = np.searchsorted(np.sort(first), loci) / terms.draws
    right = 1 - np.searchsorted(np.sort(last), loci, "right") / terms.draws
    summit = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    dips = loci[(np.minimum(left, right) >= clear) & (height <= _VALLEY * summit)]
    if len(dips):
        yield (lowest := int(dips[density[dips].argmin()]))
        yield from _valleys(inside, density, start, lowest, clear)
        yield from _valleys(inside, density, lowest + 1, stop, clear)


def pair_cells(track: Track) -> tuple[Track, Array]:
    """Pairs of single loci are too many for the draws, so the surface is made of cells."""
    return track.cells(max(_CELL, track.length.sum() / _MOST_CELLS))


def pair_family(track: Track, terms: Terms, prior: Terms, width: float, rule: Rule) -> Family:
    """Its sites are the pairs of `pair_cells`, in the order of `np.triu_indices`."""
    cells, cell_of = pair_cells(track)
    upper = np.triu_indices(len(cells))
    area = np.outer(cells.length, cells.length)
    np.fill_diagonal(area, (cells.length**2 - np.bincount(cell_of, track.length**2)) / 2)
    site = pair_numbers(len(cells))[cell_of[terms.locus], cell_of[terms.other]]
    visits = visit_matrix(terms.draw, site, terms.draws, len(upper[0]))
    sites = Sites(
        area[upper] / width**2, pair_edges(cells.chromosome), visited_share(visits), visits
    )
    site_counts = prior.site_counts(prior.locus * len(track) + prior.other)

    def smoothed(values: Array) -> Array:
        square = np.zeros_like(area)
        square[upper] = values
        return cells.window_sum(cells.window_sum(square, REACH).T, REACH).T[upper]

    expected = _mean(site_counts) * sites.tests / sites.tests.sum()
    raised = smoothed(sites.probability) > smoothed(expected)
    return _family(terms, site, sites, site_counts, raised, rule)


def _mean(site_counts: Array) -> float:
    return float(site_counts @ np.arange(len(site_counts)))


def _family(
    terms: Terms, site: Array, sites: Sites, site_counts: Array, raised: Array, rule: Rule
) -> Family:
    parts = sites.intervals(raised)
    probability = sites.interval_probability(parts)[parts] * raised
    prior = prior_probability(site_counts, np.bincount(parts, sites.tests) / sites.tests.sum())
    score = np.floor(probability * _LEVELS + 1e-9) / _LEVELS
    declaration = declare(sites, score * has_evidence(probability, prior[parts]), 0, rule)
    peak = np.where(raised, parts, -1)
    return Family(terms, site, sites, site_counts, peak, probability, declaration)
