"""A cross's terms in a chain's slots, and the latent genotypes behind them.

A term has up to two ends: its locus, and in a pair its partner. Where genotypes are sampled,
every end holds its own copy of its locus's.
"""

import numpy as np

from ..data.algebra import copy_values
from ..data.compiled import Array, inlined, inner
from ..data.cross_law import ABSENT, draw_genotypes
from ..data.cross_products import ADDITIVE, DOMINANCE, fill_term, take_dense_products
from ..data.products import CALLS_PER_WORD, copy_products, signed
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


@inner
def settle_genotypes(chain: Chain, genotypes: Array, end: int) -> None:
    """Give an end its locus's genotypes: an earlier end's, or a draw given all of theirs."""
    locus, law = locus_at(chain, end), chain.design.law
    if locus == ABSENT or not chain.design.sampled:
        return
    left = right = ABSENT
    left_end = right_end = end
    for earlier in range(end):
        other = locus_at(chain, earlier)
        if other == locus:
            copy_values(genotypes[earlier], genotypes[end])
            return
        if other != ABSENT and max(other, locus) < law.horizon[min(other, locus)]:
            if left < other < locus:
                left, left_end = other, earlier
            if other > locus and (right == ABSENT or other < right):
                right, right_end = other, earlier
    flanking = genotypes[left_end], genotypes[right_end]
    draw_genotypes(law, chain.columns.law_work, locus, (left, right), flanking, genotypes[end])


@inner
def _fill(chain: Chain, slot: int, genotypes: Array, values: Array) -> None:
    included = chain.included
    factors = chain.layout.factors[included.type[slot]]
    indices = included.variant[slot], included.partner[slot]
    fill_term(chain.design, factors, indices, genotypes[2 * slot : 2 * slot + 2], values)


@inner
def take_products(chain: Chain, slot: int) -> None:
    _fill(chain, slot, chain.columns.genotypes, chain.columns.values[slot])
    take_dense_products(chain.design, chain.columns, slot)


@inner
def move_last(chain: Chain, last: int, hole: int) -> None:
    columns = chain.columns
    copy_values(columns.values[last], columns.values[hole])
    for side in range(2):
        copy_values(columns.genotypes[2 * last + side], columns.genotypes[2 * hole + side])
    copy_products(columns, last, hole, last)


@inlined
def _stored_samples(chain: Chain, end: int) -> int:
    stored = chain.design.sampled and locus_at(chain, end) != ABSENT
    return len(chain.design.lanes) if stored else 0


@inner
def load_slot(chain: Chain, slot: int, entry: Array) -> None:
    chain.included.variant[slot], chain.included.partner[slot] = entry[ROW], entry[PARTNER]
    field, bits, left = LATENT, 0, 0
    for end in range(2 * slot, 2 * slot + 2):
        genotypes = chain.columns.genotypes[end]
        for sample in range(_stored_samples(chain, end)):
            if not left:
                field, bits, left = field + 1, entry[field], CALLS_PER_WORD
            genotypes[sample], bits, left = bits & 3, bits >> 2, left - 1


@inner
def store_slot(chain: Chain, slot: int, entry: Array) -> None:
    entry[ROW], entry[PARTNER] = chain.included.variant[slot], chain.included.partner[slot]
    field, bits, place = LATENT, 0, 0
    for end in range(2 * slot, 2 * slot + 2):
        for genotype in chain.columns.genotypes[end, : _stored_samples(chain, end)]:
            bits, place = bits | signed(genotype) << place, place + 2
            if place == 2 * CALLS_PER_WORD:
                entry[field] = bits
                field, bits, place = field + 1, 0, 0
    if place:
        entry[field] = bits


@inner
def subtract_slot(chain: Chain, slot: int, effects: Array, vector: Array) -> None:
    for sample, value in enumerate(chain.columns.values[slot]):
        vector[sample] -= effects[0] * value


@inner
def update_genotypes(chain: Chain, effects: Effects) -> None:
    """Propose the genotypes of all included loci jointly, from their law given the markers.

    Given a draw of the effects the samples are independent, so each accepts for itself.
    """
    size, columns, residual = chain.included.size[0], chain.columns, effects.residual
    if not (size and chain.design.sampled):
        return
    draw_effects(chain, effects)
    start_residual(chain, effects, np.bool_(True))
    trial, values, proposed = (
        columns.trial_genotypes,
        columns.trial_values[0],
        columns.trial_values[1],
    )
    copy_values(residual, proposed)
    for slot in range(size):
        settle_genotypes(chain, trial, 2 * slot)
        settle_genotypes(chain, trial, 2 * slot + 1)
        _fill(chain, slot, trial, values)
        subtract_slot(chain, slot, effects.genotypes[slot], residual)
        effect = effects.genotypes[slot, 0]
        for sample in range(len(values)):
            proposed[sample] -= effect * values[sample]
    accepted, spread = trial[-1], 2 * effects.variance[0]  # No included slot reaches that row.
    for sample in range(len(values)):
        loss = proposed[sample] ** 2 - residual[sample] ** 2
        accepted[sample] = loss <= spread * np.random.standard_exponential()
    for end in range(2 * size):
        old, new = columns.genotypes[end], trial[end]
        for sample in range(len(old)):
            old[sample] ^= (old[sample] ^ new[sample]) * accepted[sample]
    for slot in range(size):
        take_products(chain, slot)
