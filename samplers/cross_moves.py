"""The moves of a cross. Each stages the terms that would enter, and returns its change."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.cross_law import ABSENT
from ..models.sites import BY_ENVIRONMENT, ENVIRONMENT_MAIN, MAIN, PAIR
from .chain import Chain
from .cross_genotypes import locus_at, settle_genotypes
from .included import STAGED, Change, no_change, replacing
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
    pick_variant,
)

MOVES = ("add", "remove", "shift", "switch")
SHIFT, SWITCH = range(REMOVE + 1, len(MOVES))
_REACHES = (3, 12, 50, 1 << 30)  # How many loci away a shift may go; each draws one.
_AT_AN_END = 0.3  # How often an interaction's locus is one that is in already.
_BY_CELL = 0.6  # How often a pair comes from the table of cells.


class CrossProposals(NamedTuple):
    entry: Table  # where to add a main effect
    presence: Table  # where else to put a locus
    cells: Table  # where to add a pair: a symmetric square of stretches of the map, by rows
    exit: Array  # (kind, cell, a pair's other cell or 0): a term's weight for removal
    cell_of: Array  # (loci,)
    cell_starts: Array  # (cells + 1,)
    families: Array  # the probability of adding to each, and last, to a site that is in
    moves: Array
    steps: Array
    moves_per_round: int
    sweeps: int = 0  # A cross has too few loci for windows.
    sweep_moves: int = 0


@inner
def propose(chain: Chain, proposals: CrossProposals, move: int) -> Change:
    if move == ADD:
        return _add(chain, proposals)
    if not chain.included.size[0]:
        return no_change()
    if move == REMOVE:
        return _remove(chain, proposals)
    slot = pick_uniform(chain.included.size[0])
    return _switch(chain, slot) if move == SWITCH else _shift(chain, proposals, slot)


@inner
def _stage(chain: Chain, slot: int, kind: int, locus: int, partner: int) -> None:
    included = chain.included
    if chain.layout.family[kind] == PAIR and partner < locus:
        kind, locus, partner = chain.layout.mirrored[kind], partner, locus
    included.type[slot], included.variant[slot], included.partner[slot] = kind, locus, partner
    settle_genotypes(chain, chain.columns.genotypes, 2 * slot)
    settle_genotypes(chain, chain.columns.genotypes, 2 * slot + 1)


@inlined
def _kinds(chain: Chain, family: int) -> tuple[int, int]:
    """A family's first kind, and how many it has."""
    first_kind = chain.layout.first_kind
    return first_kind[family], first_kind[family + 1] - first_kind[family]


@inner
def _pick_end(chain: Chain, proposals: CrossProposals) -> int:
    if np.random.random() >= _AT_AN_END:
        return pick_variant(proposals.presence)
    size = chain.included.size[0]
    return locus_at(chain, pick_uniform(2 * size)) if size else ABSENT


@inner
def _end_probability(chain: Chain, proposals: CrossProposals, locus: int, without: int) -> float:
    """The chance that `_pick_end` gives this locus, when the slot `without` is not in."""
    size, matches = chain.included.size[0], 0
    for end in range(2 * size):
        matches += end >> 1 != without and locus_at(chain, end) == locus
    ends = 2 * (size - (without < size))
    return (1 - _AT_AN_END) * mass(proposals.presence, locus) + _AT_AN_END * matches / max(ends, 1)


@inlined
def _pick_in_cell(proposals: CrossProposals, cell: int) -> int:
    starts = proposals.cell_starts
    return pick_between(proposals.presence, starts[cell], starts[cell + 1])


@inlined
def _share_of_cell(proposals: CrossProposals, locus: int) -> float:
    cumulative, cell = proposals.presence.cumulative, proposals.cell_of[locus]
    whole = cumulative[proposals.cell_starts[cell + 1]] - cumulative[proposals.cell_starts[cell]]
    return mass(proposals.presence, locus) / whole


@inner
def _add(chain: Chain, proposals: CrossProposals) -> Change:
    included, size = chain.included, chain.included.size[0]
    family, locus, partner = pick_index(proposals.families), 0, 0
    environments = len(chain.design.environments)
    if family == MAIN:
        locus = pick_variant(proposals.entry)
    elif family == PAIR and np.random.random() < _BY_CELL:
        row, column = divmod(pick_variant(proposals.cells), len(proposals.cell_starts) - 1)
        locus, partner = _pick_in_cell(proposals, row), _pick_in_cell(proposals, column)
    elif family == PAIR:
        locus, partner = _pick_end(chain, proposals), _pick_end(chain, proposals)
    elif family == BY_ENVIRONMENT:
        locus, partner = _pick_end(chain, proposals), pick_uniform(environments)
    elif family == ENVIRONMENT_MAIN:
        partner = pick_uniform(environments)
    elif size:
        slot = pick_uniform(size)
        family = chain.layout.family[included.type[slot]]
        locus, partner = included.variant[slot], included.partner[slot]
    else:
        return no_change()
    if locus == ABSENT or partner == ABSENT or (family == PAIR and locus == partner):
        return no_change()
    first, kinds = _kinds(chain, family)
    _stage(chain, size, first + pick_uniform(kinds), locus, partner)
    back = _exit_weight(chain, proposals, size) / _total_exit_weight(chain, proposals, size + 1)
    return Change(0, 1, back / _entry_probability(chain, proposals, size), 0)


@inlined
def _exit_weight(chain: Chain, proposals: CrossProposals, slot: int) -> float:
    included, kind, cell_of = chain.included, chain.included.type[slot], proposals.cell_of
    other = cell_of[included.partner[slot]] if chain.layout.family[kind] == PAIR else 0
    return proposals.exit[kind, cell_of[included.variant[slot]], other]


@inner
def _total_exit_weight(chain: Chain, proposals: CrossProposals, slots: int) -> float:
    total = 0.0
    for slot in range(slots):
        total += _exit_weight(chain, proposals, slot)
    return total


@inner
def _remove(chain: Chain, proposals: CrossProposals) -> Change:
    size = chain.included.size[0]
    total, slot = _total_exit_weight(chain, proposals, size), 0
    position = np.random.random() * total - _exit_weight(chain, proposals, slot)
    while position >= 0.0 and slot + 1 < size:
        slot += 1
        position -= _exit_weight(chain, proposals, slot)
    forth = _exit_weight(chain, proposals, slot) / total
    return replacing(chain.included, slot, 0, _entry_probability(chain, proposals, slot) / forth)


@inner
def _entry_probability(chain: Chain, proposals: CrossProposals, slot: int) -> float:
    """The chance that `_add` proposes a slot's term, when that slot is not in."""
    included, size, family_of = chain.included, chain.included.size[0], chain.layout.family
    locus, partner, family = (
        included.variant[slot],
        included.partner[slot],
        family_of[included.type[slot]],
    )
    if family == MAIN:
        site = mass(proposals.entry, locus)
    elif family == PAIR:
        cell = (
            proposals.cell_of[locus] * (len(proposals.cell_starts) - 1) + proposals.cell_of[partner]
        )
        within = _share_of_cell(proposals, locus) * _share_of_cell(proposals, partner)
        ends = _end_probability(chain, proposals, locus, slot)
        ends *= _end_probability(chain, proposals, partner, slot)
        site = 2 * (_BY_CELL * mass(proposals.cells, cell) * within + (1 - _BY_CELL) * ends)
    else:
        site = _end_probability(chain, proposals, locus, slot) if family == BY_ENVIRONMENT else 1.0
        site /= len(chain.design.environments)
    siblings = 0
    for other in range(size):
        same_place = included.variant[other] == locus and included.partner[other] == partner
        siblings += other != slot and same_place and family_of[included.type[other]] == family
    beside = proposals.families[-1] * siblings / max(size - (slot < size), 1)
    return (proposals.families[family] * site + beside) / _kinds(chain, family)[1]


@inner
def _switch(chain: Chain, slot: int) -> Change:
    """Give a term another kind of its family. With only one, this still renews its own variance."""
    included = chain.included
    first, kinds = _kinds(chain, chain.layout.family[included.type[slot]])
    kind = first + (included.type[slot] - first + 1 + pick_uniform(max(kinds - 1, 1))) % kinds
    _stage(chain, included.size[0], kind, included.variant[slot], included.partner[slot])
    return replacing(included, slot, 1, 1.0)


@inner
def _shift(chain: Chain, proposals: CrossProposals, slot: int) -> Change:
    """Move one of a term's loci to a vacant place, with every term that acts there."""
    included, size, table = chain.included, chain.included.size[0], proposals.presence
    is_pair = chain.layout.family[included.type[slot]] == PAIR
    old = locus_at(chain, 2 * slot + (pick_uniform(2) if is_pair else 0))
    if old == ABSENT:
        return no_change()
    reach = _REACHES[pick_uniform(len(_REACHES))]
    new, moved = pick_neighbour(table, old, reach), 0
    for end in range(2 * size - 1, -1, -1):
        if locus_at(chain, end) == new or (locus_at(chain, end) == old and moved == STAGED):
            return no_change()
        if locus_at(chain, end) == old:
            included.leaving[moved] = end
            moved += 1
    for position in range(moved):
        source, side = divmod(included.leaving[position], 2)
        locus, partner = (
            (included.variant[source], new) if side else (new, included.partner[source])
        )
        _stage(chain, size + position, included.type[source], locus, partner)
        included.leaving[position], included.variance[size + position] = (
            source,
            included.variance[source],
        )
    back = neighbour_probability(table, new, reach, old)
    return Change(moved, moved, back / neighbour_probability(table, old, reach, new), 0)
