"""The moves of a cohort. Each stages the loci that would enter, and returns its change.

A move that has a separate reverse (add and remove, split and merge) is tried as often as it.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.products import copy_calls, copy_products, load_locus, squared_correlation
from ..models.space import EMPTY
from .chain import Chain
from .included import Change, Included, no_change, replacing
from .proposals import (
    ADD,
    REMOVE,
    Table,
    mass,
    neighbour_probability,
    pick_between,
    pick_index,
    pick_neighbour,
    pick_uniform,
)

MOVES = ("add", "remove", "swap", "shift", "switch", "split", "merge")
SWAP, SHIFT, SWITCH, SPLIT, MERGE = range(REMOVE + 1, len(MOVES))
REACHES = (4, 24, 160)  # How many variants away a neighbour may be; each move draws one.
_SAME_TYPE = 0.6
_CLOSE_LINKAGE, _LOOSE_LINKAGE = 0.5, 0.1


class Proposals(NamedTuple):
    entry: Table  # which variant to add
    presence: Table  # which variant to put in another's place
    exit: Array  # each variant's weight for removal
    unrest: Array  # each variant's weight for replacement
    types: Array  # (variants, types): the probabilities of an entering locus's type
    moves: Array  # the probability of each move
    steps: Array  # the random walk's SD for each hyperparameter; 0 if another step owns it
    moves_per_round: int
    sweeps: int  # over the windows of `samplers.windows`, in a draw
    sweep_moves: int
    windows: int
    window_moves: Array  # the probability of each move there
    renewals: float  # the share of switches that renew a locus's own variance, and not its type
    renewed: int = 2  # the most loci in one move that need a new variance

    def __deepcopy__(self, _: object) -> "Proposals":
        """PyMC copies a step's state to save it, but the tables are large and never change."""
        return self._replace(steps=self.steps.copy())


@inner
def propose(chain: Chain, proposals: Proposals, move: int) -> Change:
    if move == ADD:
        return _add(chain, proposals)
    if move == REMOVE:
        return _remove(chain, proposals)
    if move == SWITCH and chain.included.size[0] and np.random.random() < proposals.renewals:
        return _switch(chain, pick_uniform(chain.included.size[0]), np.bool_(True))
    total = _total_weight(chain.included, proposals.unrest)
    slot = _pick_slot(chain.included, proposals.unrest, total)
    if slot == EMPTY:
        return no_change()
    if move == SWITCH:
        return _switch(chain, slot, np.bool_(False))
    reach = REACHES[pick_uniform(len(REACHES))]
    if move == SWAP:
        return _swap(chain, proposals, slot, total)
    if move == SHIFT:
        return _shift(chain, proposals, slot, total, reach)
    if move == SPLIT:
        return _split(chain, proposals, slot, total, reach)
    return _merge(chain, proposals, slot, total, reach)


@inlined
def _is_barred(included: Included, variant: int) -> bool:
    """Whether a variant is in already, or out of the moves' reach."""
    found = not included.span[0] <= variant < included.span[1]
    for slot in range(included.size[0]):
        found |= included.variant[slot] == variant
    return found


@inlined
def _total_weight(included: Included, weights: Array) -> float:
    total = 0.0
    for slot in range(included.size[0]):
        total += weights[np.uint64(included.variant[slot])]
    return total


@inlined
def _pick_slot(included: Included, weights: Array, total: float) -> int:
    """Draw an included locus by its variant's weight; EMPTY if there are none."""
    position = np.random.random() * total
    for slot in range(included.size[0] - 1):
        position -= weights[np.uint64(included.variant[slot])]
        if position < 0.0:
            return slot
    return included.size[0] - 1 if included.size[0] else EMPTY


@inner
def _stage(chain: Chain, position: int, variant: int, kind: int) -> int:
    slot = chain.included.size[0] + position
    chain.included.variant[slot], chain.included.type[slot] = variant, kind
    load_locus(chain.design, chain.columns, slot, variant)
    return slot


@inner
def _linked(chain: Chain, slot: int, other: int, enough: float) -> bool:
    """Let a pair through with a chance that grows with r^2: it is the same in both directions."""
    planes, samples = chain.columns.planes, len(chain.design.lanes)
    return (
        np.random.random()
        < (squared_correlation(planes[slot], planes[other], samples) / enough) ** 2
    )


@inlined
def _span(included: Included, table: Table) -> tuple[int, int]:
    return included.span[0], min(included.span[1], len(table.guide))


@inlined
def _pick_in_span(included: Included, table: Table) -> int:
    start, stop = _span(included, table)
    return pick_between(table, start, stop)


@inlined
def _entry_probability(chain: Chain, proposals: Proposals, variant: int, kind: int) -> float:
    table, (start, stop) = proposals.entry, _span(chain.included, proposals.entry)
    within = mass(table, variant) / (table.cumulative[stop] - table.cumulative[start])
    return within * proposals.types[variant, kind]


@inner
def _add(chain: Chain, proposals: Proposals) -> Change:
    variant = _pick_in_span(chain.included, proposals.entry)
    if _is_barred(chain.included, variant):
        return no_change()
    kind = pick_index(proposals.types[variant])
    _stage(chain, 0, variant, kind)
    weight = proposals.exit[variant]
    back = weight / (_total_weight(chain.included, proposals.exit) + weight)
    return Change(0, 1, back / _entry_probability(chain, proposals, variant, kind), 0)


@inner
def _remove(chain: Chain, proposals: Proposals) -> Change:
    total = _total_weight(chain.included, proposals.exit)
    slot = _pick_slot(chain.included, proposals.exit, total)
    if slot == EMPTY:
        return no_change()
    variant, kind = chain.included.variant[slot], chain.included.type[slot]
    back = _entry_probability(chain, proposals, variant, kind)
    return replacing(chain.included, slot, 0, back / (proposals.exit[variant] / total))


@inner
def _switch(chain: Chain, slot: int, renew: np.bool_) -> Change:
    """Give a locus another type, or else the variance that has been staged."""
    included = chain.included
    staged, types = included.size[0], len(included.tally)
    kind = included.type[slot]
    if not renew:
        kind = (kind + 1 + pick_uniform(max(types - 1, 1))) % types
        included.variance[staged] = included.variance[slot]
    included.variant[staged], included.type[staged] = included.variant[slot], kind
    copy_calls(chain.columns.planes[slot], chain.columns.planes[staged])
    copy_products(chain.columns, slot, staged, staged)
    included.leaving[0] = slot
    return Change(1, 1, 1.0, 1)


@inner
def _replace(chain: Chain, proposals: Proposals, slot: int, total: float, new: int) -> float:
    """Stage `new` for a slot, with its variance and mostly its type.

    Return the proposal ratio, but for the variants' part.
    """
    old, old_kind = chain.included.variant[slot], chain.included.type[slot]
    kind = old_kind if np.random.random() < _SAME_TYPE else pick_index(proposals.types[new])
    chain.included.variance[_stage(chain, 0, new, kind)] = chain.included.variance[slot]
    kept = _SAME_TYPE * (kind == old_kind)
    type_back = kept + (1 - _SAME_TYPE) * proposals.types[old, old_kind]
    type_forth = kept + (1 - _SAME_TYPE) * proposals.types[new, kind]
    unrest = proposals.unrest
    slot_back = unrest[new] / (total - unrest[old] + unrest[new])
    return type_back * slot_back / (type_forth * unrest[old] / total)


@inner
def _swap(chain: Chain, proposals: Proposals, slot: int, total: float) -> Change:
    """Replace a locus by a variant anywhere."""
    old, new = chain.included.variant[slot], _pick_in_span(chain.included, proposals.presence)
    if _is_barred(chain.included, new):
        return no_change()
    ratio = mass(proposals.presence, old) / mass(proposals.presence, new)
    return replacing(chain.included, slot, 1, ratio * _replace(chain, proposals, slot, total, new))


@inner
def _shift(chain: Chain, proposals: Proposals, slot: int, total: float, reach: int) -> Change:
    """Replace a locus by a neighbour in linkage disequilibrium with it."""
    table, old = proposals.presence, chain.included.variant[slot]
    new = pick_neighbour(table, old, reach)
    if _is_barred(chain.included, new):
        return no_change()
    ratio = _replace(chain, proposals, slot, total, new)
    if not _linked(chain, slot, chain.included.size[0], _CLOSE_LINKAGE):
        return no_change()
    ratio *= neighbour_probability(table, new, reach, old)
    return replacing(chain.included, slot, 1, ratio / neighbour_probability(table, old, reach, new))


@inlined
def _is_near(variant: int, other: int, reach: int) -> bool:
    return 0 < abs(variant - other) <= 2 * reach


@inner
def _split_ratio(
    chain: Chain, proposals: Proposals, one: int, pair: tuple[int, int], others: float, reach: int
) -> float:
    """q(merge) / q(split) for the slots `one` and `pair`, or 0 if they are not linked.

    `others` is the unrest of the loci that stay.
    """
    included, table, unrest = chain.included, proposals.presence, proposals.unrest
    whole, first, second = (
        included.variant[one],
        included.variant[pair[0]],
        included.variant[pair[1]],
    )
    split = unrest[whole] / (others + unrest[whole])
    for slot in pair:
        if not _linked(chain, one, slot, _LOOSE_LINKAGE):
            return 0.0
        split *= neighbour_probability(table, whole, reach, included.variant[slot])
        split *= proposals.types[included.variant[slot], included.type[slot]]
    partners = 1
    for slot in range(included.size[0]):
        if slot != one and slot != pair[1]:
            partners += _is_near(first, included.variant[slot], reach)
    merge = unrest[first] / (others + unrest[first] + unrest[second]) / partners
    merge *= neighbour_probability(table, first, reach, whole)
    return merge * proposals.types[whole, included.type[one]] / split


@inner
def _split(chain: Chain, proposals: Proposals, slot: int, total: float, reach: int) -> Change:
    """Replace a locus by two neighbours that may carry its signal between them."""
    old = chain.included.variant[slot]
    first = pick_neighbour(proposals.presence, old, reach)
    second = pick_neighbour(proposals.presence, old, reach)
    if first == second or _is_barred(chain.included, first) or _is_barred(chain.included, second):
        return no_change()
    pair = (
        _stage(chain, 0, first, pick_index(proposals.types[first])),
        _stage(chain, 1, second, pick_index(proposals.types[second])),
    )
    ratio = _split_ratio(chain, proposals, slot, pair, total - proposals.unrest[old], reach)
    return replacing(chain.included, slot, 2, ratio)


@inner
def _merge(chain: Chain, proposals: Proposals, slot: int, total: float, reach: int) -> Change:
    """Replace two neighbouring loci by one."""
    included, first = chain.included, chain.included.variant[slot]
    partner, partners = EMPTY, 0
    for other in range(included.size[0]):
        if _is_near(first, included.variant[other], reach):
            partners += 1
            partner = other if np.random.random() * partners < 1.0 else partner
    if partner == EMPTY:
        return no_change()
    second, new = included.variant[partner], pick_neighbour(proposals.presence, first, reach)
    if abs(second - new) > reach or _is_barred(included, new):
        return no_change()
    one = _stage(chain, 0, new, pick_index(proposals.types[new]))
    others = total - proposals.unrest[first] - proposals.unrest[second]
    ratio = _split_ratio(chain, proposals, one, (slot, partner), others, reach)
    included.leaving[0], included.leaving[1] = max(slot, partner), min(slot, partner)
    return Change(2, 1, 1.0 / ratio if ratio else 0.0, 0)
