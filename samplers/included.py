"""What a chain includes now, and a proposed change to it."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined

STAGED = 8  # The most slots that one move fills, or empties.


class Included(NamedTuple):
    """The first `size` slots are in the model. Proposed ones are staged in the next."""

    size: Array  # (1,)
    variant: Array  # a SNP, or a locus of a cross
    type: Array
    partner: Array  # in a cross, an interaction's other locus or its environment
    variance: Array  # each slot's own multiplier
    tally: Array  # the loci of each type, those outside `span` too
    span: Array  # (2,): the range of variants that the slots hold, and that moves may reach
    leaving: Array  # the slots that the proposed change empties, in descending order
    log_prior: Array  # (2,): in a cross, before and after that change; NaN if unknown
    trial_tally: Array  # workspace


class Change(NamedTuple):
    leaving: int  # how many slots `Included.leaving` lists
    entering: int  # how many are staged
    proposal_ratio: float  # q(back) / q(forth); 0 for a proposal that is not worth judging
    copied: int  # how many of the first staged ones have their products already


def empty_included(slots: int, types: int) -> Included:
    def integers(length: int) -> Array:
        return np.zeros(length, np.int64)

    by_slot = integers(slots), integers(slots), integers(slots), np.ones(slots)
    span = np.array([0, np.iinfo(np.int64).max])
    proposed = integers(STAGED), np.zeros(2), integers(types)
    return Included(integers(1), *by_slot, integers(types), span, *proposed)


@inlined
def no_change() -> Change:
    return Change(0, 0, 0.0, 0)


@inlined
def replacing(included: Included, slot: int, entering: int, proposal_ratio: float) -> Change:
    included.leaving[0] = slot
    return Change(1, entering, proposal_ratio, 0)


@inlined
def leaves(included: Included, change: Change, slot: int) -> bool:
    found = False
    for position in range(change.leaving):
        found |= included.leaving[position] == slot
    return found
