"""The moves of a cross. Each stages the terms that would enter, and returns its change.

Sites enter and leave whole. A site pays for its place once, so several of its terms may be
probable together where none is alone.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.cross_law import ABSENT
from ..models.sites import BY_ENVIRONMENT, ENVIRONMENT_MAIN, MAIN, PAIR
from .chain import Chain
from .cross_genotypes import locus_at, settle_genotypes
from .included import STAGED, Change, leaves, no_change, replacing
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

MOVES = ("add", "remove", "shift", "switch", "toggle")
SHIFT, SWITCH, TOGGLE = range(REMOVE + 1, len(MOVES))
_REACHES = (3, 12, 50, 1 << 30)  # How many loci away a shift may go; each draws one.
_AT_AN_END = 0.3  # How often an interaction's locus is one that is in already.
_BY_CELL = 0.6  # How often a pair comes from the table of cells.


class _Site(NamedTuple):
    family: int
    locus: int
    partner: int


class CrossProposals(NamedTuple):
    entry: Table  # where to add a main effect
    presence: Table  # where else to put a locus
    cells: Table  # where to add a pair: a symmetric square of stretches of the map, by rows
    exit: Array  # (cell, a pair's other cell or 0, family): a site's weight for removal, by term
    kinds: Array  # (cell, likewise, kind): the chance that an entering site has it
    cell_of: Array  # (loci,)
    cell_starts: Array  # (cells + 1,)
    families: Array  # the probability of adding to each
    moves: Array
    steps: Array
    moves_per_round: int
    sweeps: int = 0  # A cross has too few loci for windows.
    sweep_moves: int = 0
    renewed: int = 4  # the most new terms in one move


@inner
def propose(chain: Chain, proposals: CrossProposals, move: int) -> Change:
    if move == ADD:
        return _add(chain, proposals)
    if not chain.included.size[0]:
        return no_change()
    if move == REMOVE:
        return _remove(chain, proposals)
    slot = pick_uniform(chain.included.size[0])
    if move == SHIFT:
        return _shift(chain, proposals, slot)
    return _switch(chain, slot) if move == SWITCH else _toggle(chain, slot)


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
def _end_probability(chain: Chain, proposals: CrossProposals, locus: int, change: Change) -> float:
    """The chance that `_pick_end` gives this locus, without the slots that a change empties."""
    included, matches = chain.included, 0
    for end in range(2 * included.size[0]):
        matches += locus_at(chain, end) == locus and not leaves(included, change, end >> 1)
    ends = 2 * (included.size[0] - change.leaving)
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


@inlined
def _site_of(chain: Chain, slot: int) -> _Site:
    included = chain.included
    family = chain.layout.family[included.type[slot]]
    return _Site(family, included.variant[slot], included.partner[slot])


@inlined
def _list_slots(chain: Chain, site: _Site) -> int:
    """List a site's slots as leaving, and count them."""
    included, count = chain.included, 0
    for slot in range(included.size[0] - 1, -1, -1):
        if included.variant[slot] == site.locus and _site_of(chain, slot) == site:
            included.leaving[count] = slot
            count += 1
    return count


@inlined
def _cells(proposals: CrossProposals, site: _Site) -> tuple[int, int]:
    other = proposals.cell_of[site.partner] if site.family == PAIR else 0
    return proposals.cell_of[site.locus], other


@inlined
def _pick_site(chain: Chain, proposals: CrossProposals) -> _Site:
    family, locus, partner = pick_index(proposals.families), 0, 0
    if family == MAIN:
        return _Site(family, pick_variant(proposals.entry), 0)
    if family != PAIR:
        locus = _pick_end(chain, proposals) if family == BY_ENVIRONMENT else 0
        return _Site(family, locus, pick_uniform(len(chain.design.environments)))
    if np.random.random() < _BY_CELL:
        row, column = divmod(pick_variant(proposals.cells), len(proposals.cell_starts) - 1)
        locus, partner = _pick_in_cell(proposals, row), _pick_in_cell(proposals, column)
    else:
        locus, partner = _pick_end(chain, proposals), _pick_end(chain, proposals)
    return _Site(family, min(locus, partner) if locus != partner else ABSENT, max(locus, partner))


@inner
def _site_probability(
    chain: Chain, proposals: CrossProposals, site: _Site, change: Change
) -> float:
    """The chance that `_pick_site` gives it, without the slots that a change empties."""
    family, locus, partner = site
    if family == MAIN:
        return proposals.families[family] * mass(proposals.entry, locus)
    ends = 1.0 if family == ENVIRONMENT_MAIN else _end_probability(chain, proposals, locus, change)
    if family != PAIR:
        return proposals.families[family] * ends / len(chain.design.environments)
    ends *= _end_probability(chain, proposals, partner, change)
    row, column = _cells(proposals, site)
    by_cell = mass(proposals.cells, row * (len(proposals.cell_starts) - 1) + column)
    by_cell *= _share_of_cell(proposals, locus) * _share_of_cell(proposals, partner)
    return proposals.families[family] * 2 * (_BY_CELL * by_cell + (1 - _BY_CELL) * ends)


@inlined
def _kinds_probability(chain: Chain, proposals: CrossProposals, site: _Site, marks: int) -> float:
    """The chance that a site enters with the kinds whose bits are set, given that it has any."""
    (first, kinds), chances = _kinds(chain, site.family), proposals.kinds[_cells(proposals, site)]
    these = none = 1.0
    for kind in range(first, first + kinds):
        these *= chances[kind] if marks >> kind & 1 else 1.0 - chances[kind]
        none *= 1.0 - chances[kind]
    return these / (1.0 - none)


@inlined
def _exit_weight(proposals: CrossProposals, site: _Site) -> float:
    return proposals.exit[_cells(proposals, site)][site.family]


@inner
def _total_exit_weight(chain: Chain, proposals: CrossProposals) -> float:
    total = 0.0
    for slot in range(chain.included.size[0]):
        total += _exit_weight(proposals, _site_of(chain, slot))
    return total


@inner
def _add(chain: Chain, proposals: CrossProposals) -> Change:
    site = _pick_site(chain, proposals)
    if site.locus == ABSENT or _list_slots(chain, site):
        return no_change()
    (first, kinds), chances = _kinds(chain, site.family), proposals.kinds[_cells(proposals, site)]
    marks = count = 0
    while not count:
        for kind in range(first, first + kinds):
            if kinds == 1 or np.random.random() < chances[kind]:
                _stage(chain, chain.included.size[0] + count, kind, site.locus, site.partner)
                marks, count = marks | 1 << kind, count + 1
    forth = _site_probability(chain, proposals, site, no_change())
    forth *= _kinds_probability(chain, proposals, site, marks)
    weight = count * _exit_weight(proposals, site)
    return Change(0, count, weight / (_total_exit_weight(chain, proposals) + weight) / forth, 0)


@inner
def _remove(chain: Chain, proposals: CrossProposals) -> Change:
    included, total = chain.included, _total_exit_weight(chain, proposals)
    position, marks = np.random.random() * total, 0
    for slot in range(included.size[0]):
        site = _site_of(chain, slot)
        position -= _exit_weight(proposals, site)
        if position < 0.0:
            break
    count = _list_slots(chain, site)
    for slot in included.leaving[:count]:
        marks |= 1 << included.type[slot]
    back = _site_probability(chain, proposals, site, Change(count, 0, 0.0, 0))
    back *= _kinds_probability(chain, proposals, site, marks)
    return Change(count, 0, back * total / (count * _exit_weight(proposals, site)), 0)


@inlined
def _other_kind(chain: Chain, slot: int) -> int:
    """Of the same family. If that has only one, it is the same."""
    own = chain.included.type[slot]
    first, kinds = _kinds(chain, chain.layout.family[own])
    return first + (own - first + 1 + pick_uniform(max(kinds - 1, 1))) % kinds


@inner
def _switch(chain: Chain, slot: int) -> Change:
    """Give a term another kind. With only one, this still renews its own variance."""
    included, site = chain.included, _site_of(chain, slot)
    _stage(chain, included.size[0], _other_kind(chain, slot), site.locus, site.partner)
    return replacing(included, slot, 1, 1.0)


@inner
def _toggle(chain: Chain, slot: int) -> Change:
    """Add a term of another kind beside this one, or remove it if it is in."""
    included, size = chain.included, chain.included.size[0]
    site, kind = _site_of(chain, slot), _other_kind(chain, slot)
    if kind == included.type[slot]:
        return no_change()
    for sibling in included.leaving[: _list_slots(chain, site)]:
        if included.type[sibling] == kind:
            return replacing(included, sibling, 0, size / (size - 1))
    _stage(chain, size, kind, site.locus, site.partner)
    return Change(0, 1, size / (size + 1), 0)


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
