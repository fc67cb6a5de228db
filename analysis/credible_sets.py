"""Credible sets: for each signal, a few correlated variants of which most draws include one."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..data.cohort import VARIANT_COLUMNS, Cohort
from ..data.compiled import Array, inner, kernel
from ..data.intrinsics import popcount
from ..data.planes import ONE, PackedCalls
from .groups import Groups, variant_visits
from .linkage import correlate_with, correlations

_REACH = 1000  # variants on each side of a lead
_FAR_CANDIDATES = 200  # the most probable variants, which may share a set at any distance
_LEAST_LEAD = 0.002  # below this share of the draws, a lead's set would pass 500 variants
_LEADS, _LEADS_PER_LOCUS = 2000, 5  # With hundreds of loci, chance alone passes that share.
_SUBSTITUTE = 0.75
_IDENTICAL = 1 - 1e-9


class _Search(NamedTuple):
    calls: PackedCalls
    counts: Array
    visits: Groups
    draws: int
    needed: int  # the draws that a set must cover
    min_purity: float


def credible_sets(
    cohort: Cohort,
    included: Array,
    inclusion_probability: Array,
    coverage: float = 0.95,
    min_purity: float = 0.5,
) -> pl.DataFrame:
    """A row for each variant of each set. Sets are numbered from 1 in map order, and are disjoint.

    A set's `coverage` is the share of draws that include any of its variants, and its `purity`
    is the least |r| between two of them.

    Each set grows from a lead, the most probable variant not yet tried. Variants of one signal
    stand in for each other, so they avoid each other in the draws, whereas those of two signals
    come and go independently, even when they are in LD. A variant may therefore join only if
    the draws that have the set include it at most 3/4 as often as the other draws do, and if it
    keeps the purity. Of those, the one with the most negative covariance with the set joins, until
    the coverage is reached; a set that cannot reach it is dropped. Variants identical to a member
    then join too, since the data cannot tell them apart.

    Members lie within 1,000 variants of the lead on its chromosome, except that the 200 most
    probable variants may share a set from anywhere.
    """
    draws = included.shape[0] * included.shape[1]
    visits = variant_visits(included, cohort.variant_count)
    needed = int(np.ceil(coverage * draws - 1e-6))
    search = _Search(cohort.genotypes.calls, cohort.counts, visits, draws, needed, min_purity)
    pip = np.asarray(inclusion_probability, float)
    chromosome = cohort.variants["chromosome"].rle_id().to_numpy()
    found = sorted(_find_sets(search, pip, chromosome), key=lambda entry: entry[0].min())
    rows = [
        (variant, number, pip[variant], len(members), covered / draws, linkage.min(), r)
        for number, (members, covered) in enumerate(found, 1)
        for linkage in [np.abs(correlations(cohort, members, members))]
        for variant, r in zip(members, linkage[0], strict=True)
    ]
    counts = dict.fromkeys(("variant", "set"), pl.Int64)
    shares = dict.fromkeys(("coverage", "purity", "abs_r_with_lead"), pl.Float64)
    schema = {**counts, "pip": pl.Float64, "set_size": pl.Int64, **shares}
    table = pl.DataFrame(rows, schema, orient="row")
    variants = cohort.variants.select(VARIANT_COLUMNS)[table["variant"]]
    return variants.hstack(table.drop("variant"))


def _find_sets(search: _Search, pip: Array, chromosome: Array) -> list[tuple[Array, int]]:
    """Each set's members, the most probable first, and the number of draws that it covers."""
    offsets = search.visits.offsets
    visited = np.diff(offsets)
    leads = np.flatnonzero(visited >= _LEAST_LEAD * search.draws)
    most = _LEADS + int(_LEADS_PER_LOCUS * offsets[-1] / search.draws)
    leads = leads[np.argsort(-pip[leads], kind="stable")[:most]]
    probable = leads[:_FAR_CANDIDATES]
    free, tried, found = np.ones(len(pip), bool), np.zeros(len(pip), bool), []
    starts = np.maximum(leads - _REACH, chromosome.searchsorted(chromosome[leads]))
    stops = np.minimum(leads + _REACH + 1, chromosome.searchsorted(chromosome[leads], "right"))
    for rank, (lead, start, stop) in enumerate(zip(leads, starts, stops, strict=True)):
        if tried[lead]:
            continue
        pool = np.arange(start, stop)
        if rank < _FAR_CANDIDATES:
            pool = np.concatenate([pool, probable[(probable < start) | (probable >= stop)]])
        elif offsets[stop] - offsets[start] < search.needed:
            continue
        members, covered = _grow(search, int(lead), pool[free[pool]])
        tried[members] = True
        if covered >= search.needed:
            free[members] = False
            found.append((members[np.argsort(-pip[members], kind="stable")], covered))
    return found


@kernel
def _draw_bits(search: _Search, variants: Array) -> Array:
    """A bit for each draw that includes each variant."""
    visits = search.visits
    bits = np.zeros((len(variants), (search.draws + 63) // 64), np.uint64)
    for row, variant in enumerate(variants):
        for draw in visits.members[visits.offsets[variant] : visits.offsets[variant + 1]]:
            bits[row, draw >> 6] |= ONE << np.uint64(draw & 63)
    return bits


@inner
def _best_substitute(
    bits: Array, allowed: Array, covered_bits: Array, covered: int, draws: int
) -> int:
    """The allowed row of `bits` that most avoids the covered draws, or -1 if none does enough."""
    best, best_avoidance = -1, 0.0
    for row in range(len(bits)):
        if not allowed[row]:
            continue
        beside = instead = 0
        for word in range(len(covered_bits)):
            beside += popcount(bits[row, word] & covered_bits[word])
            instead += popcount(bits[row, word] & ~covered_bits[word])
        with_set, without_set = beside / covered, instead / (draws - covered)
        if with_set <= _SUBSTITUTE * without_set and without_set - with_set > best_avoidance:
            best, best_avoidance = row, without_set - with_set
    return best


@inner
def _cover(covered_bits: Array, bits: Array) -> int:
    """Add a variant's draws to those covered, and count them all."""
    covered = 0
    for word in range(len(bits)):
        covered_bits[word] |= bits[word]
        covered += popcount(covered_bits[word])
    return covered


@kernel
def _grow(search: _Search, lead: int, pool: Array) -> tuple[Array, int]:
    """Grow a set from a lead, among a pool that holds it, and count the draws that it covers."""
    pool = pool[
        np.abs(correlate_with(search.calls, search.counts, lead, pool)) >= search.min_purity
    ]
    if (search.visits.offsets[pool + 1] - search.visits.offsets[pool]).sum() < search.needed:
        return np.full(1, lead), 0
    bits = _draw_bits(search, pool)
    covered_bits = np.zeros(bits.shape[1], np.uint64)
    chosen = np.zeros(len(pool), np.bool_)
    allowed, identical = ~chosen, chosen.copy()
    row, covered = int(np.argmax(pool == lead)), 0
    while row >= 0:
        linkage = np.abs(correlate_with(search.calls, search.counts, pool[row], pool))
        allowed &= linkage >= search.min_purity
        identical |= linkage >= _IDENTICAL
        chosen[row], allowed[row] = True, False
        covered = _cover(covered_bits, bits[row])
        if covered >= search.needed:
            twins = identical & allowed
            if not twins.any():
                break
            row = int(np.argmax(twins))
        else:
            row = _best_substitute(bits, allowed, covered_bits, covered, search.draws)
    return pool[chosen], covered
