"""The distributions that moves propose from. Tuning adapts them, and then they are frozen."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined
from ..models.space import EMPTY
from .included import Included


class Table(NamedTuple):
    """A distribution over the variants, with no zeros."""

    cumulative: Array  # (variants + 1,), from 0 to 1
    guide: Array  # where each of as many equal shares begins, so that a draw takes one step


class Proposals(NamedTuple):
    entry: Table  # which variant to add
    presence: Table  # which variant to put in another's place
    exit: Array  # each variant's weight for removal
    unrest: Array  # each variant's weight for replacement
    types: Array  # (variants, types): the probabilities of an entering locus's type
    moves: Array  # the probability of each move
    steps: Array  # the random walk's SD for each hyperparameter; 0 if another step owns it
    moves_per_round: int


def make_table(weights: Array) -> Table:
    cumulative = np.r_[0.0, np.cumsum(weights, dtype=float)]
    cumulative /= cumulative[-1]
    starts = np.ceil(cumulative * len(weights)).astype(np.int32)
    return Table(cumulative, np.repeat(np.arange(len(weights), dtype=np.int32), np.diff(starts)))


@inlined
def mass(table: Table, variant: int) -> float:
    return table.cumulative[variant + 1] - table.cumulative[variant]


@inlined
def _variant_at(table: Table, position: float) -> int:
    last = len(table.guide) - 1
    variant = np.int64(table.guide[min(np.int64(position * len(table.guide)), last)])
    while variant < last and table.cumulative[variant + 1] <= position:
        variant += 1
    return variant


@inlined
def pick_variant(table: Table) -> int:
    return _variant_at(table, np.random.random())


@inlined
def _window(table: Table, centre: int, reach: int) -> tuple[float, float]:
    """Where the variants within `reach` of `centre` begin, and their mass without it."""
    start = table.cumulative[max(centre - reach, 0)]
    stop = table.cumulative[min(centre + reach + 1, len(table.guide))]
    return start, stop - start - mass(table, centre)


@inlined
def pick_neighbour(table: Table, centre: int, reach: int) -> int:
    """Draw another variant within `reach`. If there is none, the result is `centre` itself."""
    start, total = _window(table, centre, reach)
    position = start + np.random.random() * total
    if position >= table.cumulative[centre]:
        position += mass(table, centre)
    return _variant_at(table, position)


@inlined
def neighbour_probability(table: Table, centre: int, reach: int, variant: int) -> float:
    if abs(variant - centre) > reach:
        return 0.0
    return mass(table, variant) / _window(table, centre, reach)[1]


@inlined
def pick_index(probabilities: Array) -> int:
    position, index = np.random.random() - probabilities[0], 0
    while position >= 0.0 and index + 1 < len(probabilities):
        index += 1
        position -= probabilities[index]
    return index


@inlined
def total_weight(included: Included, weights: Array) -> float:
    total = 0.0
    for slot in range(included.size[0]):
        total += weights[np.uint64(included.variant[slot])]
    return total


@inlined
def pick_slot(included: Included, weights: Array, total: float) -> int:
    """Draw an included locus by its variant's weight; EMPTY if there are none."""
    position = np.random.random() * total
    for slot in range(included.size[0] - 1):
        position -= weights[np.uint64(included.variant[slot])]
        if position < 0.0:
            return slot
    return included.size[0] - 1 if included.size[0] else EMPTY
