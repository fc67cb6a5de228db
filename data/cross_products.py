"""Inner products of a cross's terms, and the Markov law of its genotypes given the markers.

A term is one dense column: a locus's coding, times another locus's or an environment. The loci's
codings are their expectations (Haley-Knott), or those of latent genotypes.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .compiled import Array, inlined, inner
from .products import Shrinkage, draw_call, response_columns, response_products, shrink_response

if TYPE_CHECKING:
    from .cross import Cross

# What a term's two factors can be.
ABSENT, ADDITIVE, DOMINANCE, ENVIRONMENT = -1, 0, 1, 2
# A slot's planes: the term's values, then the latent genotypes at its locus and at its partner.
VALUES, GENOTYPES = 0, 1
_STATES = 3

type Weights = tuple[float, float, float]


class CrossDesign(NamedTuple):
    """A cross, for compiled code. The first four fields are as in a cohort's Design."""

    lanes: Array
    matrix: Array
    projection: Array
    shrinkage: Shrinkage
    expected: Array  # (loci, coding, samples)
    environments: Array  # (columns, samples)
    codings: Array  # as in Cross
    is_x: Array
    chromosome: Array
    probabilities: Array  # (loci, samples, 3); empty unless genotypes are sampled, as is `tree`
    tree: Array  # (2 loci, samples, 3, 3): node loci + j leads into locus j; node i is 2i, 2i + 1


class CrossColumns(NamedTuple):
    """As a cohort's Columns, with each slot's second column zero."""

    planes: Array  # (slots, 3, samples)
    sums: Array
    gram: Array
    trial: Array  # workspace, like `planes`
    nodes: Array  # workspace


def make_cross_design(cross: "Cross", *, sampled: bool) -> CrossDesign:
    loci, samples, states = cross.probabilities.shape
    is_x = cross.is_x.astype(np.int64)
    expected = np.empty((loci, 2, samples))
    for kind, codings in enumerate(cross.codings):
        chosen = cross.probabilities[is_x == kind]
        expected[is_x == kind] = np.einsum("lis,isc->lci", chosen, codings)
    probabilities = np.zeros((loci * sampled, samples, _STATES))
    tree = np.zeros((2 * len(probabilities), samples, _STATES, _STATES))
    if sampled:
        probabilities[:, :, :states] = cross.probabilities
        tree[loci:, :, :states, :states] = cross.transitions()
        for node in range(loci - 1, 0, -1):
            tree[node] = tree[2 * node] @ tree[2 * node + 1]
    matrix = np.ascontiguousarray(response_columns(cross))
    return CrossDesign(
        np.arange(samples),
        matrix,
        *response_products(cross, matrix.shape[1]),
        expected,
        np.array(cross.environments.T, order="C"),
        np.array(cross.codings, order="C"),
        is_x,
        cross.loci["chromosome"].rle_id().to_numpy().astype(np.int64),
        probabilities,
        tree,
    )


def empty_cross_columns(design: CrossDesign, slots: int) -> CrossColumns:
    planes = np.zeros((slots, 3, len(design.lanes)))
    sums, gram = np.zeros((slots, 2, design.matrix.shape[1])), np.zeros((slots, slots, 4))
    return CrossColumns(planes, sums, gram, planes.copy(), np.zeros((2, 128), np.int64))


@inner
def _multiply(
    design: CrossDesign, factor: int, index: int, genotypes: Array, values: Array
) -> None:
    if factor == ABSENT:
        return
    if factor != ENVIRONMENT and len(design.tree):
        codings = design.codings[design.is_x[index]]
        for sample in range(len(values)):
            values[sample] *= codings[sample, np.uint64(genotypes[sample]), factor]
        return
    known = design.environments[index] if factor == ENVIRONMENT else design.expected[index, factor]
    for sample in range(len(values)):
        values[sample] *= known[sample]


@inner
def fill_term(design: CrossDesign, factors: Array, locus: int, partner: int, planes: Array) -> None:
    """Set a slot's VALUES, from its latent genotypes if they are sampled."""
    values = planes[VALUES]
    for sample in range(len(values)):
        values[sample] = 1.0
    _multiply(design, factors[0], locus, planes[GENOTYPES], values)
    _multiply(design, factors[1], partner, planes[GENOTYPES + 1], values)


@inner
def take_dense_products(design: CrossDesign, columns: CrossColumns, slot: int) -> None:
    """Find every product of a filled term, given those of the slots before it."""
    values, matrix, sums = columns.planes[slot, VALUES], design.matrix, columns.sums
    for column in range(matrix.shape[1]):
        total = 0.0
        for sample in range(len(values)):
            total += values[sample] * matrix[sample, np.uint64(column)]
        sums[slot, 0, column] = total
    shrink_response(design.shrinkage, sums[slot, 0])
    weights = design.shrinkage.weights
    for other in range(slot + 1):
        theirs, total = columns.planes[other, VALUES], 0.0
        for sample in range(len(values)):
            total += values[sample] * theirs[sample]
        for column in range(len(weights)):
            total -= weights[column] * sums[slot, 0, column] * sums[other, 0, column]
        columns.gram[slot, other, 0] = total


@inner
def _list_nodes(loci: int, start: int, end: int, nodes: Array) -> int:
    """List, in order, the tree's nodes that lead from locus `start` to locus `end`."""
    low, high, count, later = start + 1 + loci, end + 1 + loci, 0, len(nodes)
    while low < high:
        if low & 1:
            nodes[count], count = low, count + 1
        if high & 1:
            nodes[later - 1], later = high - 1, later - 1
        low, high = (low + 1) >> 1, high >> 1
    for position in range(later, len(nodes)):
        nodes[count], count = nodes[position], count + 1
    return count


@inlined
def _certain(state: float) -> Weights:
    return 1.0 * (state == 0), 1.0 * (state == 1), 1.0 * (state == 2)


@inlined
def _mix(weights: Weights, entries: Array) -> float:
    return weights[0] * entries[0] + weights[1] * entries[1] + weights[2] * entries[2]


@inner
def draw_genotypes(
    design: CrossDesign,
    nodes: Array,
    locus: int,
    flanks: tuple[int, int],
    flanking: tuple[Array, Array],
    out: Array,
) -> None:
    """Draw a locus's genotypes given the markers and those `flanking` it, or ABSENT, each side."""
    loci, tree = len(design.chromosome), design.tree
    before = _list_nodes(loci, flanks[0], locus, nodes[0]) if flanks[0] != ABSENT else 0
    after = _list_nodes(loci, locus, flanks[1], nodes[1]) if flanks[1] != ABSENT else 0
    for sample in range(len(out)):
        marginal = design.probabilities[locus, sample]
        left = _certain(flanking[0][sample]) if before else (marginal[0], marginal[1], marginal[2])
        for position in range(before):
            step = tree[nodes[0, position], sample]
            left = (_mix(left, step[:, 0]), _mix(left, step[:, 1]), _mix(left, step[:, 2]))
        right = _certain(flanking[1][sample]) if after else (1.0, 1.0, 1.0)
        for position in range(after - 1, -1, -1):
            step = tree[nodes[1, position], sample]
            right = (_mix(right, step[0]), _mix(right, step[1]), _mix(right, step[2]))
        out[sample] = draw_call(left[0] * right[0], left[1] * right[1], left[2] * right[2])


def transition(design: CrossDesign, start: int, end: int) -> Array:
    """(samples, 3, 3): P(genotype at `end` | that at `start`, and the markers)."""
    steps = design.tree[len(design.chromosome) :][start + 1 : end + 1]
    return functools.reduce(np.matmul, steps)
