"""Inner products of a cross's terms, and the Markov law of its genotypes given the markers.

A term is one dense column: a locus's coding, times another locus's or an environment. The loci's
codings are their expectations (Haley-Knott), or those of latent genotypes.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .compiled import Array, inlined, inner
from .products import Shrinkage, response_columns, response_products, shrink_response

if TYPE_CHECKING:
    from .cross import Cross

# What a term's two factors can be.
ABSENT, ADDITIVE, DOMINANCE, ENVIRONMENT = -1, 0, 1, 2
# A slot's planes: the term's values, then the latent genotypes at its locus and at its partner.
VALUES, GENOTYPES = 0, 1
_STATES, _HORIZON_STEP, _HORIZON_REACH = 3, 5, 50
_INDEPENDENT = 1e-6  # About what single precision loses over a stretch of the map.


class CrossDesign(NamedTuple):
    """A cross, for compiled code. The first four fields are as in a cohort's Design."""

    lanes: Array
    matrix: Array
    projection: Array
    shrinkage: Shrinkage
    expected: Array  # (loci, coding, samples)
    environments: Array  # (columns, samples)
    codings: Array  # (autosome or X, additive or dominance, 3, samples)
    is_x: Array
    chromosome: Array
    probabilities: Array  # (loci, 3, samples); empty unless genotypes are sampled, as is `tree`
    horizon: (
        Array  # the first locus whose genotypes are independent of each one's, given the markers
    )
    tree: Array  # (2 loci, 3, 3, samples): node loci + j leads into locus j; node i is 2i, 2i + 1


class CrossColumns(NamedTuple):
    """As a cohort's Columns, with each slot's second column zero."""

    planes: Array  # (slots, 3, samples)
    sums: Array
    gram: Array
    trial: Array  # workspace, like `planes`
    nodes: Array  # workspace
    messages: Array  # workspace


def make_cross_design(cross: "Cross", *, sampled: bool) -> CrossDesign:
    loci, samples, states = cross.probabilities.shape
    is_x = cross.is_x.astype(np.int64)
    expected = np.empty((loci, 2, samples))
    for kind, codings in enumerate(cross.codings):
        chosen = cross.probabilities[is_x == kind]
        expected[is_x == kind] = np.einsum("lis,isc->lci", chosen, codings)
    probabilities = np.zeros((loci * sampled, _STATES, samples), np.float32)
    tree = np.zeros((2 * len(probabilities), _STATES, _STATES, samples), np.float32)
    if sampled:
        probabilities[:, :states] = cross.probabilities.transpose(0, 2, 1)
        tree[loci:, :states, :states] = cross.transitions().transpose(0, 2, 3, 1)
        for node in range(loci - 1, 0, -1):
            np.einsum("abi,bci->aci", tree[2 * node], tree[2 * node + 1], out=tree[node])
    matrix = np.ascontiguousarray(response_columns(cross))
    chromosome = cross.loci["chromosome"].rle_id().to_numpy().astype(np.int64)
    return CrossDesign(
        np.arange(samples),
        matrix,
        *response_products(cross, matrix.shape[1]),
        expected,
        np.array(cross.environments.T, order="C"),
        np.pad(
            cross.codings.transpose(0, 3, 2, 1), ((0, 0), (0, 0), (0, _STATES - states), (0, 0))
        ).copy(),
        is_x,
        chromosome,
        probabilities,
        _horizon(tree[len(probabilities) :], probabilities, chromosome),
        tree,
    )


def _horizon(steps: Array, probabilities: Array, chromosome: Array) -> Array:
    """A few typed markers between two loci leave them independent, which saves work.

    What is independent of one locus is so of all before it, so every few loci are enough to try.
    """
    horizon = np.searchsorted(chromosome, chromosome, "right")
    for start in range(0, len(steps) - 1, _HORIZON_STEP):
        product, possible = steps[start + 1].astype(float), probabilities[start, :, None] > 0
        for locus in range(start + 2, min(horizon[start], start + _HORIZON_REACH)):
            product = np.einsum("abi,bci->aci", product, steps[locus])
            spread = np.where(possible, product, 0).max(0) - np.where(possible, product, 1).min(0)
            if spread.max() < _INDEPENDENT:
                horizon[: start + 1] = np.minimum(horizon[: start + 1], locus)
                break
    return horizon


def empty_cross_columns(design: CrossDesign, slots: int) -> CrossColumns:
    planes = np.zeros((slots, 3, len(design.lanes)))
    sums, gram = np.zeros((slots, 2, design.matrix.shape[1])), np.zeros((slots, slots, 4))
    messages = np.zeros((3, _STATES, len(design.lanes)), np.float32)
    return CrossColumns(planes, sums, gram, planes.copy(), np.zeros(128, np.int64), messages)


@inner
def _multiply(
    design: CrossDesign, factor: int, index: int, genotypes: Array, values: Array
) -> None:
    if factor == ABSENT:
        return
    if factor != ENVIRONMENT and len(design.tree):
        codings = design.codings[design.is_x[index], factor]
        for sample in range(len(values)):
            first, second, third = codings[0, sample], codings[1, sample], codings[2, sample]
            state = genotypes[sample]
            values[sample] *= first if state == 0 else second if state == 1 else third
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


@inlined
def _column_product(values: Array, matrix: Array, column: np.uint64) -> float:
    """A strided sum is not vectorised, so four run side by side."""
    first = second = third = fourth = 0.0
    quarter = len(values) // 4
    for sample in range(quarter):
        first += values[4 * sample] * matrix[4 * sample, column]
        second += values[4 * sample + 1] * matrix[4 * sample + 1, column]
        third += values[4 * sample + 2] * matrix[4 * sample + 2, column]
        fourth += values[4 * sample + 3] * matrix[4 * sample + 3, column]
    for sample in range(4 * quarter, len(values)):
        first += values[sample] * matrix[sample, column]
    return first + second + third + fourth


@inner
def take_dense_products(design: CrossDesign, columns: CrossColumns, slot: int) -> None:
    """Find every product of a filled term, given those of the slots before it."""
    values, matrix, sums = columns.planes[slot, VALUES], design.matrix, columns.sums
    for column in range(matrix.shape[1]):
        sums[slot, 0, column] = _column_product(values, matrix, np.uint64(column))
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
def _scramble(bits: np.uint32) -> np.uint32:
    """Two rounds of xorshift and multiplication, with the constants of Wellons's lowbias32."""
    bits = np.uint32((bits ^ bits >> np.uint32(16)) * np.uint32(0x7FEB352D))
    return np.uint32((bits ^ bits >> np.uint32(15)) * np.uint32(0x846CA68B))


@inlined
def _uniform(keys: tuple[np.uint32, np.uint32], sample: int) -> np.float32:
    """A hash of the sample under random keys, which unlike a generator can be vectorised."""
    bits = _scramble(np.uint32(_scramble(np.uint32(sample + keys[0])) + keys[1]))
    return np.float32(np.int32(bits >> np.uint32(9))) * np.float32(2.0**-23) + np.float32(2.0**-24)


@inner
def _pass_along(
    design: CrossDesign, columns: CrossColumns, span: tuple[int, int], known: Array, side: int
) -> None:
    """Carry known genotypes from one side of a span to the other, into that side's message.

    From the left that is the law at the right end. From the right it is their chance, given each
    genotype at the left end.
    """
    count = _list_nodes(len(design.chromosome), span[0], span[1], columns.nodes)
    source, target = (side, 2) if count & 1 == 0 else (2, side)
    for state in range(_STATES):
        out = columns.messages[source, state]
        for sample in range(len(out)):
            out[sample] = 1.0 if known[sample] == state else 0.0
    for position in range(count):
        step = design.tree[columns.nodes[count - 1 - position if side else position]]
        message = columns.messages[source]
        first, second, third = message[0], message[1], message[2]
        for state in range(_STATES):
            out = columns.messages[target, state]
            if side:
                of_first, of_second, of_third = step[state, 0], step[state, 1], step[state, 2]
            else:
                of_first, of_second, of_third = step[0, state], step[1, state], step[2, state]
            for sample in range(len(out)):
                total = first[sample] * of_first[sample] + second[sample] * of_second[sample]
                out[sample] = total + third[sample] * of_third[sample]
        source, target = target, source


@inner
def draw_genotypes(
    design: CrossDesign,
    columns: CrossColumns,
    locus: int,
    flanks: tuple[int, int],
    flanking: tuple[Array, Array],
    out: Array,
) -> None:
    """Draw a locus's genotypes given the markers and those `flanking` it, or ABSENT, each side."""
    weights = design.probabilities[locus]
    if flanks[0] != ABSENT:
        _pass_along(design, columns, (flanks[0], locus), flanking[0], 0)
        weights = columns.messages[0]
    if flanks[1] != ABSENT:
        _pass_along(design, columns, (locus, flanks[1]), flanking[1], 1)
        for state in range(_STATES):
            left, right = weights[state], columns.messages[1, state]
            for sample in range(len(out)):
                right[sample] *= left[sample]
        weights = columns.messages[1]
    keys = np.uint32(np.random.random() * 2**32), np.uint32(np.random.random() * 2**32)
    for sample in range(len(out)):
        first, two = weights[0, sample], weights[0, sample] + weights[1, sample]
        position = _uniform(keys, sample) * (two + weights[2, sample])
        out[sample] = (1.0 if position > first else 0.0) + (1.0 if position > two else 0.0)


def transition(design: CrossDesign, start: int, end: int) -> Array:
    """(samples, 3, 3): P(genotype at `end` | that at `start`, and the markers)."""
    steps = design.tree[len(design.chromosome) :][start + 1 : end + 1]
    return functools.reduce(np.matmul, steps.transpose(0, 3, 1, 2).astype(float))
