"""A cross's terms in a chain's slots, and the latent genotypes behind them.

A term has up to two ends: its locus, and in a pair its partner. Where genotypes are sampled,
every end holds its own copy of its locus's.
"""

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.cross_products import (
    ABSENT,
    ADDITIVE,
    DOMINANCE,
    GENOTYPES,
    VALUES,
    draw_genotypes,
    fill_term,
    take_dense_products,
)
from ..data.products import CALLS_PER_WORD, signed
from ..models.cross_space import LATENT, PARTNER
from ..models.space import ROW
from .chain import Chain
from .effects import Effects, draw_effects, start_residual


@inlined
def locus_at(chain: Chain, end: int) -> int:
    """The locus at end `2 slot` or `2 slot + 1`, or ABSENT."""
    slot, side, included = end >> 1, end & 1, chain.included
    factor = chain.layout.factors[included.type[slot], side]
    if factor != ADDITIVE and factor != DOMINANCE:
        return ABSENT
    return included.partner[slot] if side else included.variant[slot]


@inlined
def _plane_of(end: int) -> tuple[int, int]:
    return end >> 1, GENOTYPES + (end & 1)


@inner
def settle_genotypes(chain: Chain, planes: Array, end: int) -> None:
    """Give an end its locus's genotypes: an earlier end's, or a draw given all of theirs."""
    locus, design, out = locus_at(chain, end), chain.design, planes[_plane_of(end)]
    if locus == ABSENT or not len(design.tree):
        return
    left = right = ABSENT
    left_end = right_end = end
    for earlier in range(end):
        other = locus_at(chain, earlier)
        if other == locus:
            known = planes[_plane_of(earlier)]
            for sample in range(len(out)):
                out[sample] = known[sample]
            return
        if other != ABSENT and max(other, locus) < design.horizon[min(other, locus)]:
            if left < other < locus:
                left, left_end = other, earlier
            if other > locus and (right == ABSENT or other < right):
                right, right_end = other, earlier
    flanking = planes[_plane_of(left_end)], planes[_plane_of(right_end)]
    draw_genotypes(design, chain.columns, locus, (left, right), flanking, out)


@inlined
def _fill(chain: Chain, slot: int, planes: Array) -> None:
    included = chain.included
    factors = chain.layout.factors[included.type[slot]]
    fill_term(chain.design, factors, included.variant[slot], included.partner[slot], planes[slot])


@inner
def take_products(chain: Chain, slot: int) -> None:
    _fill(chain, slot, chain.columns.planes)
    take_dense_products(chain.design, chain.columns, slot)


@inlined
def _place_of(call: int) -> tuple[np.uint64, int]:
    """The field of a state's row that holds a latent genotype, and its first bit."""
    word = np.uint64(call) // np.uint64(CALLS_PER_WORD)
    return word + np.uint64(LATENT), 2 * (call - CALLS_PER_WORD * signed(word))


@inner
def load_slot(chain: Chain, slot: int, entry: Array) -> None:
    chain.included.variant[slot], chain.included.partner[slot] = entry[ROW], entry[PARTNER]
    samples = len(chain.design.lanes)
    for side in range(2 if len(chain.design.tree) else 0):
        genotypes = chain.columns.planes[_plane_of(2 * slot + side)]
        for sample in range(samples if locus_at(chain, 2 * slot + side) != ABSENT else 0):
            word, place = _place_of(side * samples + sample)
            genotypes[sample] = (entry[word] >> place) & 3


@inner
def store_slot(chain: Chain, slot: int, entry: Array) -> None:
    entry[ROW], entry[PARTNER] = chain.included.variant[slot], chain.included.partner[slot]
    samples = len(chain.design.lanes)
    for side in range(2 if len(chain.design.tree) else 0):
        genotypes = chain.columns.planes[_plane_of(2 * slot + side)]
        for sample in range(samples if locus_at(chain, 2 * slot + side) != ABSENT else 0):
            word, place = _place_of(side * samples + sample)
            entry[word] |= np.int32(genotypes[sample]) << place


@inner
def fill_residual(chain: Chain, effects: Effects, with_drawn_covariates: np.bool_) -> None:
    start_residual(chain, effects, with_drawn_covariates)
    for slot in range(chain.included.size[0]):
        for sample, value in enumerate(chain.columns.planes[slot, VALUES]):
            effects.residual[sample] -= effects.genotypes[slot, 0] * value


@inner
def update_genotypes(chain: Chain, effects: Effects) -> None:
    """Propose the genotypes of all included loci jointly, from their law given the markers.

    Given a draw of the effects the samples are independent, so each accepts for itself.
    """
    size, planes, trial = chain.included.size[0], chain.columns.planes, chain.columns.trial
    if not (size and len(chain.design.tree)):
        return
    draw_effects(chain, effects)
    fill_residual(chain, effects, np.bool_(True))
    for slot in range(size):
        settle_genotypes(chain, trial, 2 * slot)
        settle_genotypes(chain, trial, 2 * slot + 1)
        _fill(chain, slot, trial)
    for sample in range(len(chain.design.lanes)):
        current = proposed = effects.residual[sample]
        for slot in range(size):
            change = trial[slot, VALUES, sample] - planes[slot, VALUES, sample]
            proposed -= effects.genotypes[slot, 0] * change
        if np.random.random() < np.exp((current**2 - proposed**2) / (2 * effects.variance[0])):
            for slot in range(size):
                for plane in (GENOTYPES, GENOTYPES + 1):
                    planes[slot, plane, sample] = trial[slot, plane, sample]
    for slot in range(size):
        take_products(chain, slot)
