"""Inner products of a cross's terms.

A term is one dense column: a locus's coding, times another locus's or an environment. The loci's
codings are their expectations (Haley-Knott), or those of latent genotypes.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .algebra import aligned_copy, aligned_zeros, inner_product
from .compiled import Array, inlined, inner
from .cross_law import ABSENT, GenotypeLaw, LawWork, empty_law_work, make_law
from .products import (
    RESPONSE,
    Shrinkage,
    response_columns,
    response_products,
    shrink_response,
)

if TYPE_CHECKING:
    from .cross import Cross

ADDITIVE, DOMINANCE, ENVIRONMENT = range(3)  # What a term's two factors can be, if not ABSENT.
# From values at 0, 1 and 2 to a polynomial's coefficients. A choice of values would not vectorise.
_TO_POLYNOMIAL = np.array([[1, 0, 0], [-1.5, 2, -0.5], [0.5, -1, 0.5]])


class CrossDesign(NamedTuple):
    """A cross, for compiled code. The first five fields are as in a cohort's Design."""

    lanes: Array
    matrix: Array
    response: Array
    projection: Array
    shrinkage: Shrinkage
    transposed: Array  # of `matrix`
    expected: Array  # (loci, coding, samples)
    environments: Array  # (columns, samples)
    codings: Array  # (autosome or X, additive or dominance, power of the state, samples)
    is_x: Array
    chromosome: Array
    law: GenotypeLaw
    sampled: bool


class CrossColumns(NamedTuple):
    """`sums` and `gram` are as a cohort's, with each slot's second column zero."""

    values: Array  # (slots, samples)
    genotypes: Array  # a row for each of a slot's two ends
    sums: Array
    gram: Array
    trial_genotypes: Array  # workspace, as is the rest
    trial_values: Array  # (2, samples)
    law_work: LawWork


def make_cross_design(cross: "Cross", *, sampled: bool) -> CrossDesign:
    loci, samples, states = cross.probabilities.shape
    is_x = cross.is_x.astype(np.int64)
    expected = np.empty((loci, 2, samples))
    for kind, codings in enumerate(cross.codings):
        chosen = cross.probabilities[is_x == kind]
        expected[is_x == kind] = np.einsum("lis,isc->lci", chosen, codings)
    matrix = np.ascontiguousarray(response_columns(cross))
    chromosome = cross.loci["chromosome"].rle_id().to_numpy().astype(np.int64)
    codings = np.einsum("ps,xisc->xcpi", _TO_POLYNOMIAL[:, :states], cross.codings)
    # Expected codings need no law, so it is made for one locus, to keep the kernels' types.
    used = slice(loci if sampled else 1)
    is_marker = cross.loci["marker"].is_not_null().to_numpy()
    return CrossDesign(
        np.arange(samples),
        matrix,
        matrix[:, RESPONSE].copy(),
        *response_products(cross, matrix.shape[1]),
        aligned_copy(matrix.T),
        expected,
        np.array(cross.environments.T, order="C"),
        np.ascontiguousarray(codings, np.float32),
        is_x,
        chromosome,
        make_law(cross.multipoint.take(used), is_marker[used], chromosome[used]),
        sampled,
    )


def empty_cross_columns(design: CrossDesign, slots: int) -> CrossColumns:
    genotypes = np.zeros((2 * slots, design.law.ahead.shape[-1]), np.uint8)
    return CrossColumns(
        aligned_zeros((slots, len(design.lanes))),
        genotypes,
        np.zeros((slots, 2, design.matrix.shape[1])),
        np.zeros((slots, slots, 4)),
        genotypes.copy(),
        np.zeros((2, len(design.lanes))),
        empty_law_work(design.law),
    )


@inlined
def _apply_factor(
    design: CrossDesign, factor: int, index: int, genotypes: Array, values: Array, first: bool
) -> None:
    """The first factor sets the values, and the second multiplies them."""
    if factor != ENVIRONMENT and design.sampled:
        codings = design.codings[design.is_x[index], factor]
        for sample in range(len(values)):
            state = np.float32(genotypes[sample])
            coding = codings[0, sample] + state * (codings[1, sample] + state * codings[2, sample])
            values[sample] = coding if first else values[sample] * coding
        return
    known = design.environments[index] if factor == ENVIRONMENT else design.expected[index, factor]
    for sample in range(len(values)):
        values[sample] = known[sample] if first else values[sample] * known[sample]


@inner
def fill_term(
    design: CrossDesign, factors: Array, indices: tuple[int, int], ends: Array, values: Array
) -> None:
    """A term's values, from the latent genotypes at its two `ends` if they are sampled."""
    side = int(factors[0] == ABSENT)
    _apply_factor(design, factors[side], indices[side], ends[side], values, True)
    if factors[0] != ABSENT and factors[1] != ABSENT:
        _apply_factor(design, factors[1], indices[1], ends[1], values, False)


@inner
def take_dense_products(design: CrossDesign, columns: CrossColumns, slot: int) -> None:
    """Find every product of a filled term, given those of the slots before it."""
    values, sums, weights = columns.values[slot], columns.sums, design.shrinkage.weights
    for column in range(len(weights)):
        theirs = design.response if column == RESPONSE else design.transposed[column]
        sums[slot, 0, column] = inner_product(values, theirs)
    shrink_response(design.shrinkage, sums[slot, 0])
    for other in range(slot + 1):
        total = inner_product(values, columns.values[other])
        for column in range(len(weights)):
            total -= weights[column] * sums[slot, 0, column] * sums[other, 0, column]
        columns.gram[slot, other, 0] = total
