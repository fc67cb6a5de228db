"""Inner products of loci with each other, the response and the covariates.

This is all that a collapsed likelihood needs of genotypes, so nothing above it reads a call.
A loaded locus is two columns, its indicators of heterozygotes and of minor homozygotes, in which
missing and uncertain calls take their latent values.
Every term is a combination of the two.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .algebra import aligned_copy, aligned_zeros, copy_values, residuals_of
from .compiled import Array, inlined, inner
from .intrinsics import add_to_marked, lowest_bit, sum_marked
from .planes import (
    EVEN_BITS,
    HETEROZYGOUS,
    HOMOZYGOUS,
    MISSING,
    ONE,
    PackedCalls,
    count_bits,
    empty_lane_list,
    joint_counts,
    load_planes,
    sum_rows,
)
from .uncertain import CERTAINTY, UncertainCalls, Weights, chances_of, entries_of, sample_in

if TYPE_CHECKING:
    from .cohort import Cohort
    from .population import Population

CALLS_PER_WORD = 15  # Latent calls are stored two bits each, in non-negative 32-bit words.
RESPONSE, INTERCEPT = 0, 1
# numba's `int` leaves an unsigned integer unsigned, and mixing the two kinds gives a float.
signed = cast(Callable[[Any], int], np.int64)


class Shrinkage(NamedTuple):
    """How far each column of a design's `matrix` is projected out. See `samplers.response`."""

    weights: Array  # 1 for a column with a flat prior
    taken: Array  # each column's multiple that the response loses
    squares: Array  # (1,): y'My
    first: int  # The shrunk columns begin here,
    stop: int  # and end here.


class Design(NamedTuple):
    """A cohort, for compiled code. M projects out the columns that have a flat prior."""

    calls: PackedCalls  # An uncertain call is missing here,
    uncertain: UncertainCalls  # and has its prior here.
    counts: Array  # (variants, 4): the frequencies of 0, 1 and 2 copies, as weights; latent calls
    lanes: Array  # each sample's row of `matrix`
    matrix: Array  # M times the response, then the flat columns, then the shrunk ones
    response: Array  # by lane: the first of those, or what a chain has put in its place
    projection: Array  # the response's product with each column of `matrix`: y'My, then Q'y
    shrinkage: Shrinkage
    sums: Array  # `matrix` summed by each variant's observed classes, or empty
    fixed_response: bool  # If not, `sums` do not hold the response's.


class Columns(NamedTuple):
    """The loaded loci, one to a slot."""

    planes: Array  # (slots, 3, words)
    sums: Array  # (slots, 2, width): products with the columns of Design.matrix
    gram: Array  # (slots, slots, 4): Z_a'M Z_b by rows, for slots a >= b
    weighted: Array  # workspace
    lanes: Array  # workspace


def response_columns(population: "Population") -> Array:
    """A design's `matrix`, with a row for each sample."""
    flat = population.flat_basis
    return np.column_stack([residuals_of(flat, population.trait), flat, population.shrunk_basis])


def response_products(population: "Population", width: int) -> tuple[Array, Shrinkage]:
    """A design's `projection` and `shrinkage`, before any prior has weighed the shrunk columns."""
    columns, first = response_columns(population), INTERCEPT + population.flat_basis.shape[1]
    projection, weights = np.zeros((2, width))
    projection[: columns.shape[1]] = columns[:, RESPONSE] @ columns
    projection[INTERCEPT:first] = population.trait @ population.flat_basis
    weights[INTERCEPT:first] = 1.0
    squares = projection[[RESPONSE]]
    return projection, Shrinkage(weights, np.zeros(width), squares, first, columns.shape[1])


def make_design(
    cohort: "Cohort", *, fixed_response: bool, tabulate: bool = True, threads: int | None = None
) -> Design:
    genotypes, columns = cohort.genotypes.certain, response_columns(cohort)
    sums = genotypes.class_sums(columns, threads) if tabulate else np.empty((0, 2, 0))
    counts = cohort.expected_counts
    if cohort.genotypes.uncertainty:
        counts = counts * [CERTAINTY, CERTAINTY, CERTAINTY, 1]  # Whole numbers again.
    calls = genotypes.calls, cohort.genotypes.uncertain_calls
    counts, matrix = np.ascontiguousarray(counts, np.int64), genotypes.spread(columns)
    products = response_products(cohort, matrix.shape[1])
    response = matrix[:, RESPONSE].copy()
    return Design(
        *calls, counts, genotypes.lanes, matrix, response, *products, sums, fixed_response
    )


def own_response(design: Any) -> Any:
    """A cohort's or a cross's design, with its own copy of all that a chain may change."""
    return design._replace(
        response=aligned_copy(design.response),
        projection=design.projection.copy(),
        shrinkage=deepcopy(design.shrinkage),
    )


def empty_columns(design: Design, slots: int) -> Columns:
    return Columns(
        aligned_zeros((slots, 3, len(design.calls.mask)), np.uint64),
        aligned_zeros((slots, 2, design.matrix.shape[1])),
        aligned_zeros((slots, slots, 4)),
        aligned_zeros((2, design.matrix.shape[1])),
        empty_lane_list(design.calls),
    )


@inner
def list_missing(planes: Array, lanes: Array) -> int:
    """Write the lanes of the missing calls, in the samples' order, and return their number."""
    count = 0
    for word in range(planes.shape[1]):
        for half in (EVEN_BITS, ~EVEN_BITS):
            bits = planes[MISSING, word] & half
            while bits:
                lanes[count] = 64 * word + lowest_bit(bits)
                count += 1
                bits &= bits - ONE
    return count


@inlined
def call_at(planes: Array, lane: int) -> int:
    word, shift = lane >> 6, np.uint64(lane & 63)
    heterozygous = signed((planes[HETEROZYGOUS, word] >> shift) & ONE)
    return heterozygous + 2 * signed((planes[HOMOZYGOUS, word] >> shift) & ONE)


@inlined
def set_call(planes: Array, lane: int, copies: int) -> None:
    word, shift = lane >> 6, np.uint64(lane & 63)
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        kept = planes[plane, word] & ~(ONE << shift)
        planes[plane, word] = kept | (np.uint64(copies == plane + 1) << shift)


@inlined
def draw_call(none: float, one: float, two: float) -> int:
    """Draw 0, 1 or 2 copies in proportion to these weights."""
    position = np.random.random() * (none + one + two)
    return signed(position >= none) + signed(position >= none + one)


@inlined
def prior_of_call(
    design: Design, variant: int, lane: int, entries: tuple[int, int]
) -> tuple[Weights, tuple[int, int]]:
    """A latent call's prior weights, and what is left of `entries_of` for the later calls."""
    table, (entry, stop), sample = design.uncertain, entries, sample_in(lane)
    while entry < stop and table.samples[entry] < sample:
        entry += 1
    if entry < stop and table.samples[entry] == sample:
        return chances_of(table, entry, design.calls.flipped[variant]), (entry + 1, stop)
    counts = design.counts
    return (counts[variant, 0], counts[variant, 1], counts[variant, 2]), (entry, stop)


@inner
def load_locus(design: Design, columns: Columns, slot: int, variant: int) -> None:
    """Load a variant, and draw its missing calls from their prior."""
    planes = columns.planes[slot]
    load_planes(design.calls, variant, planes)
    if design.counts[variant, 3]:
        entries = entries_of(design.calls, design.uncertain, variant)
        for index in range(list_missing(planes, columns.lanes)):
            prior, entries = prior_of_call(design, variant, columns.lanes[index], entries)
            set_call(planes, columns.lanes[index], draw_call(prior[0], prior[1], prior[2]))


@inner
def read_latent_calls(planes: Array, lanes: Array, words: Array) -> None:
    for index in range(list_missing(planes, lanes)):
        word, place = divmod(index, CALLS_PER_WORD)
        set_call(planes, lanes[index], (words[word] >> 2 * place) & 3)


@inner
def write_latent_calls(planes: Array, lanes: Array, words: Array) -> None:
    """Pack a locus's latent calls into `words`, which must hold zeros."""
    for index in range(list_missing(planes, lanes)):
        word, place = divmod(index, CALLS_PER_WORD)
        words[word] |= call_at(planes, lanes[index]) << 2 * place


@inner
def sum_classes(design: Design, columns: Columns, slot: int, variant: int) -> None:
    """Find a loaded locus's products with the response and the covariates."""
    planes, sums = columns.planes[slot], columns.sums[slot]
    if not len(design.sums):
        for plane in (HETEROZYGOUS, HOMOZYGOUS):
            sum_rows(planes[plane], design.matrix, columns.lanes, sums[plane])
        return
    width = design.sums.shape[2]
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        copy_values(design.sums[variant, plane], sums[plane])
    if design.counts[variant, 3]:
        for index in range(list_missing(planes, columns.lanes)):
            lane = columns.lanes[index]
            copies = call_at(planes, lane)
            for column in range(width if copies else 0):
                sums[copies - 1, column] += design.matrix[lane, column]
    for plane in range(0 if design.fixed_response else 2):
        total = 0.0
        for word, bits in enumerate(planes[plane]):
            if bits:
                total += sum_marked(design.response, word, bits)
        sums[plane, RESPONSE] = total


@inlined
def shrink_response(shrinkage: Shrinkage, sums: Array) -> None:
    """Take from one column's product with the response what the other columns explain."""
    taken = 0.0
    for column in range(np.uint64(INTERCEPT), np.uint64(shrinkage.stop)):
        taken += shrinkage.taken[column] * sums[column]
    sums[RESPONSE] -= taken


@inner
def _cross_with_earlier(columns: Columns, weights: Array, slot: int) -> None:
    """Fill a slot's row of the Gram matrix, up to itself."""
    planes, sums, own = columns.planes, columns.sums, columns.weighted
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        for column in range(len(weights)):
            own[plane, column] = sums[slot, plane, column] * weights[column]
    for other in range(slot + 1):
        counts = joint_counts(planes[slot], planes[other])
        het_het, het_hom = float(counts[0]), float(counts[1])
        hom_het, hom_hom = float(counts[2]), float(counts[3])
        for column in range(len(weights)):
            het, hom = sums[other, HETEROZYGOUS, column], sums[other, HOMOZYGOUS, column]
            het_het -= own[HETEROZYGOUS, column] * het
            het_hom -= own[HETEROZYGOUS, column] * hom
            hom_het -= own[HOMOZYGOUS, column] * het
            hom_hom -= own[HOMOZYGOUS, column] * hom
        block = columns.gram[slot, other]
        block[0], block[1], block[2], block[3] = het_het, het_hom, hom_het, hom_hom


@inner
def take_products(design: Design, columns: Columns, slot: int, variant: int) -> None:
    """Find every product of a loaded locus, given those of the slots before it."""
    sum_classes(design, columns, slot, variant)
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        shrink_response(design.shrinkage, columns.sums[slot, plane])
    weights, stop = design.shrinkage.weights, design.shrinkage.stop
    used = stop if weights[stop - 1] else design.shrinkage.first  # Drawn columns have no weight.
    _cross_with_earlier(columns, weights[:used], slot)


@inlined
def term_product(
    gram: Array, slot: int, coding: tuple[float, float], other: int, theirs: tuple[float, float]
) -> float:
    """The product under M of two terms, each a coding of a slot's two columns."""
    if slot < other:
        slot, coding, other, theirs = other, theirs, slot, coding
    by_het = gram[slot, other, 0] * theirs[0] + gram[slot, other, 1] * theirs[1]
    by_hom = gram[slot, other, 2] * theirs[0] + gram[slot, other, 3] * theirs[1]
    return coding[0] * by_het + coding[1] * by_hom


@inner
def residual_product(columns: Columns, slot: int, plane: int, effects: Array, size: int) -> float:
    """One of a slot's columns times M(y - Xb), for these effects of the first `size` slots."""
    product, column = columns.sums[slot, plane, RESPONSE], (1.0 - plane, 1.0 * plane)
    for other in range(size):
        theirs = (effects[other, HETEROZYGOUS], effects[other, HOMOZYGOUS])
        product -= term_product(columns.gram, slot, column, other, theirs)
    return product


@inner
def squared_correlation(first: Array, second: Array, samples: int) -> float:
    """r^2 between the allele counts of two loaded loci."""
    het_het, het_hom, hom_het, hom_hom = joint_counts(first, second)
    het, hom = count_bits(first[HETEROZYGOUS]), count_bits(first[HOMOZYGOUS])
    their_het, their_hom = count_bits(second[HETEROZYGOUS]), count_bits(second[HOMOZYGOUS])
    total, their_total = het + 2.0 * hom, their_het + 2.0 * their_hom
    covariance = samples * (het_het + 2.0 * (het_hom + hom_het) + 4 * hom_hom) - total * their_total
    variance = samples * (het + 4.0 * hom) - total**2
    their_variance = samples * (their_het + 4.0 * their_hom) - their_total**2
    return covariance**2 / max(variance * their_variance, 1.0)


@inlined
def copy_calls(source: Array, target: Array) -> None:
    for plane in range(3):
        copy_values(source[plane], target[plane])


@inner
def copy_locus(source: Columns, slot: int, target: Columns, place: int) -> None:
    """Its calls and sums, but not its products with other loci."""
    copy_calls(source.planes[slot], target.planes[place])
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        copy_values(source.sums[slot, plane], target.sums[place, plane])


@inner
def copy_products(columns: Any, source: int, target: int, count: int) -> None:
    """Give a slot another's sums, and its products with the first `count` slots."""
    for plane in (HETEROZYGOUS, HOMOZYGOUS):
        copy_values(columns.sums[source, plane], columns.sums[target, plane])
    gram = columns.gram
    for other in range(count):
        old = gram[max(source, other), min(source, other)]
        new = gram[max(target, other), min(target, other)]
        turned = (source < other) != (target < other)
        new[0], new[1], new[2], new[3] = old[0], old[1 + turned], old[2 - turned], old[3]
    copy_values(gram[source, source], gram[target, target])


@inner
def subtract_effects(planes: Array, het: float, hom: float, vector: Array) -> None:
    """Take a locus's effects on heterozygotes and homozygotes from a vector over the lanes."""
    for word in range(planes.shape[1]):
        add_to_marked(vector, word, planes[HETEROZYGOUS, word], -het)
        if planes[HOMOZYGOUS, word]:
            add_to_marked(vector, word, planes[HOMOZYGOUS, word], -hom)
