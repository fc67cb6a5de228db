"""A cohort's SNPs in a chain's slots, and their latent missing calls."""

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.products import (
    call_at,
    copy_calls,
    copy_products,
    draw_call,
    list_missing,
    prior_of_call,
    set_call,
    signed,
    subtract_effects,
    take_products,
    write_latent_calls,
)
from ..data.uncertain import entries_of
from ..models.space import CALLS, ROW, load_entry
from .chain import Chain
from .effects import Effects, draw_effects, start_residual


@inlined
def load_slot(chain: Chain, slot: int, entry: Array) -> None:
    variant = chain.included.variant[slot] = signed(chain.layout.variant_of_row[entry[ROW]])
    load_entry(chain.design, chain.columns, slot, variant, entry)


@inlined
def store_slot(chain: Chain, slot: int, entry: Array) -> None:
    variant = chain.included.variant[slot]
    entry[ROW] = chain.layout.rows[variant]
    if chain.design.counts[variant, 3]:
        write_latent_calls(chain.columns.planes[slot], chain.columns.lanes, entry[CALLS:])


@inlined
def take_slot_products(chain: Chain, slot: int) -> None:
    take_products(chain.design, chain.columns, slot, chain.included.variant[slot])


@inner
def move_last(chain: Chain, last: int, hole: int) -> None:
    copy_calls(chain.columns.planes[last], chain.columns.planes[hole])
    copy_products(chain.columns, last, hole, last)


@inner
def subtract_slot(chain: Chain, slot: int, effects: Array, vector: Array) -> None:
    subtract_effects(chain.columns.planes[slot], effects[0], effects[1], vector)


@inner
def update_missing_calls(chain: Chain, effects: Effects) -> None:
    """Gibbs updates of the included loci's latent calls, given a fresh draw of the effects."""
    included, columns, residual = chain.included, chain.columns, effects.residual
    missing = 0
    for slot in range(included.size[0]):
        missing += chain.design.counts[included.variant[slot], 3]
    if not missing:
        return
    draw_effects(chain, effects)
    start_residual(chain, effects, np.bool_(True))
    for slot in range(included.size[0]):
        subtract_slot(chain, slot, effects.genotypes[slot], residual)
    spread = 2 * effects.variance[0]
    for slot in range(included.size[0]):
        planes, variant = columns.planes[slot], included.variant[slot]
        entries = entries_of(chain.design.calls, chain.design.uncertain, variant)
        means = (0.0, effects.genotypes[slot, 0], effects.genotypes[slot, 1])
        for index in range(list_missing(planes, columns.lanes)):
            lane = signed(columns.lanes[index])
            prior, entries = prior_of_call(chain.design, variant, lane, entries)
            rest = residual[lane] + means[call_at(planes, lane)]
            misfits = (rest**2, (rest - means[1]) ** 2, (rest - means[2]) ** 2)
            least = misfits[call_at(planes, lane)]
            copies = draw_call(
                prior[0] * np.exp(min((least - misfits[0]) / spread, 300.0)),
                prior[1] * np.exp(min((least - misfits[1]) / spread, 300.0)),
                prior[2] * np.exp(min((least - misfits[2]) / spread, 300.0)),
            )
            set_call(planes, lane, copies)
            residual[lane] = rest - means[copies]
    for slot in range(included.size[0]):
        take_slot_products(chain, slot)
