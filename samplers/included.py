"""The loci that a chain includes now, and a proposed change to them."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined
from ..models.space import EMPTY

STAGED = 2  # The most loci that one move brings in.


class Included(NamedTuple):
    """The loci fill the first `size` slots. Proposed ones are staged in the next."""

    size: Array  # (1,)
    variant: Array
    type: Array
    variance: Array  # each locus's own multiplier
    tally: Array  # the loci of each type
    trial_tally: Array  # workspace


class Change(NamedTuple):
    leaving: tuple[int, int]  # slots, the higher first; EMPTY for none
    entering: int  # how many loci are staged
    proposal_ratio: float  # q(back) / q(forth); 0 for a proposal that is not worth judging


NO_SLOTS = (EMPTY, EMPTY)


def empty_included(slots: int, types: int) -> Included:
    size, variant, kind, tally, trial = (
        np.zeros(n, np.int64) for n in (1, slots, slots, types, types)
    )
    return Included(size, variant, kind, np.ones(slots), tally, trial)


@inlined
def no_change() -> Change:
    return Change(NO_SLOTS, 0, 0.0)


@inlined
def is_included(included: Included, variant: int) -> bool:
    found = False
    for slot in range(included.size[0]):
        found |= included.variant[slot] == variant
    return found
