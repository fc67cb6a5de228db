"""The distributions that moves propose from. Tuning adapts them, and then they are frozen."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, kernel
from ..data.products import signed

ADD, REMOVE = range(2)  # Every model's first two moves.


class Table(NamedTuple):
    """A distribution over the variants, with no zeros."""

    cumulative: Array  # (variants + 1,), from 0 to 1
    guide: Array  # where each of as many equal shares begins, so that a draw takes one step


def make_table(rates: Array, floor: Array | None = None) -> Table:
    """Mostly the rates themselves, and partly their square roots and a floor, by default even."""
    floor, rates = np.ones(1, rates.dtype) if floor is None else floor, rates + 1e-30
    weights = np.sqrt(rates * floor)  # In place from here on: there may be millions.
    weights *= 0.2 / weights.mean()
    weights += rates * (0.75 / rates.mean())
    weights += 0.05 * floor / floor.mean()
    cumulative = np.zeros(len(weights) + 1)
    cumulative[1:] = weights
    cumulative.cumsum(out=cumulative)
    cumulative /= cumulative[-1]
    return Table(cumulative, _guide(cumulative))


@kernel
def _guide(cumulative: Array) -> Array:
    guide, variant = np.empty(len(cumulative) - 1, np.int32), 0
    for share in range(len(guide)):
        while cumulative[variant + 1] * len(guide) <= share:
            variant += 1
        guide[share] = variant
    return guide


@inlined
def mass(table: Table, variant: int) -> float:
    return table.cumulative[variant + 1] - table.cumulative[variant]


@inlined
def variant_at(table: Table, position: float) -> int:
    last = len(table.guide) - 1
    variant = signed(table.guide[min(signed(position * len(table.guide)), last)])
    while variant < last and table.cumulative[variant + 1] <= position:
        variant += 1
    return variant


@inlined
def pick_variant(table: Table) -> int:
    return variant_at(table, np.random.random())


@inlined
def pick_between(table: Table, start: int, stop: int) -> int:
    low, high = table.cumulative[start], table.cumulative[stop]
    return variant_at(table, low + np.random.random() * (high - low))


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
    return variant_at(table, position)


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
def pick_uniform(count: int) -> int:
    return int(np.random.random() * count)
