"""Moves on one stretch of the genome at a time, which is faster where there are many loci.

A collapsed move costs a product with every locus, and the square of their number. Given a draw of
s2 and of the other loci's effects, the loci of a window have the same model for what those leave
of the response, so the same moves serve at the cost of a few loci. The windows' ends are drawn
afresh for each sweep, and never depend on the state. Between windows all effects are known, so the
hyperparameters can cheaply keep pace with the number of loci.
"""

from typing import NamedTuple

import numpy as np

from ..data.algebra import copy_values, inner_product
from ..data.compiled import Array, inner
from ..data.products import INTERCEPT, copy_locus, empty_columns, own_response, subtract_effects
from ..data.reference import by_reference
from .attempts import Record, update_loci
from .chain import BETWEEN_WINDOWS, Chain
from .effects import Effects, draw_effects, draw_variance, empty_effects
from .factor import empty_factor
from .hyperparameters import Given, spread_given, update_hyperparameters
from .included import empty_included
from .proposals import variant_at
from .response import weigh_columns
from .snp_moves import Proposals

_UPDATES = 8  # of the hyperparameters in a sweep, at most


class Window(NamedTuple):
    """A chain for one window's loci. It shares the whole chain's prior and tally of types.

    Its response is what the loci outside it leave, with the covariates' part of their effects.
    """

    chain: Chain
    effects: Effects


def empty_window(whole: Chain) -> Window:
    room, tally = len(whole.included.variant), whole.included.tally
    chain = whole._replace(
        prior=whole.prior._replace(residual_variance=np.ones(1)),
        design=own_response(whole.design)._replace(fixed_response=False),
        columns=empty_columns(whole.design, room),
        included=empty_included(room, len(tally))._replace(tally=tally),
        factor=empty_factor(len(whole.factor.terms.slot)),
    )
    return by_reference(Window(chain, empty_effects(chain)))


@inner
def _copy_slot(
    source: Chain, effects: Effects, slot: int, target: Chain, its_effects: Effects, place: int
) -> None:
    target.included.variant[place] = source.included.variant[slot]
    target.included.type[place] = source.included.type[slot]
    target.included.variance[place] = source.included.variance[slot]
    copy_locus(source.columns, slot, target.columns, place)
    copy_values(effects.genotypes[slot], its_effects.genotypes[place])
    copy_values(effects.lengths[slot], its_effects.lengths[place])


@inner
def _take_off(chain: Chain, effects: Effects, sign: float, part: Chain) -> None:
    """Take a chain's effects off the window's response, or with a sign of -1 put them back."""
    projection = part.design.projection
    for slot in range(chain.included.size[0]):
        het, hom = sign * effects.genotypes[slot, 0], sign * effects.genotypes[slot, 1]
        subtract_effects(chain.columns.planes[slot], het, hom, part.design.response)
        sums = chain.columns.sums[slot]
        for column in range(len(projection)):
            projection[column] -= het * sums[0, column] + hom * sums[1, column]


@inner
def _open(whole: Chain, effects: Effects, window: Window) -> None:
    """Hand the window the loci of its span."""
    part, size, count = window.chain, whole.included.size[0], 0
    for slot in range(size - 1, -1, -1):
        if part.included.span[0] <= whole.included.variant[slot] < part.included.span[1]:
            _copy_slot(whole, effects, slot, part, window.effects, count)
            _copy_slot(whole, effects, size - 1, whole, effects, slot)
            size, count = size - 1, count + 1
    whole.included.size[0], part.included.size[0] = size, count
    _take_off(part, window.effects, -1.0, part)
    for column in range(INTERCEPT, part.design.shrinkage.first):
        part.design.shrinkage.taken[column] = part.design.projection[column]
    weigh_columns(part)


@inner
def _close(whole: Chain, effects: Effects, window: Window) -> None:
    """Take the window's loci back, with a draw of their effects."""
    draw_effects(window.chain, window.effects)
    _take_off(window.chain, window.effects, 1.0, window.chain)
    for slot in range(window.chain.included.size[0]):
        _copy_slot(window.chain, window.effects, slot, whole, effects, whole.included.size[0])
        whole.included.size[0] += 1


@inner
def _update_variances(
    whole: Chain, effects: Effects, part: Chain, values: Array, steps: Array, record: Record
) -> None:
    """The hyperparameters with s2 integrated out, and then s2."""
    residual = part.design.response
    given = Given(effects.lengths, part.design.projection, inner_product(residual, residual))
    tallies = record.hyperparameters
    update_hyperparameters(whole, given, values, steps, BETWEEN_WINDOWS, range(1), tallies)
    _, squares, known = spread_given(whole, given)
    part.prior.residual_variance[0] = draw_variance(whole.prior, squares, known)


@inner
def update_by_windows(
    whole: Chain,
    effects: Effects,
    window: Window,
    proposals: Proposals,
    hyperparameters: Array,
    variances: Array,
    record: Record,
) -> None:
    """Windows hold about as many loci each. The whole chain's products are left out of date."""
    part, windows, attempt = window.chain, proposals.windows, 0
    draw_effects(whole, effects)
    part.prior.residual_variance[0] = effects.variance[0]
    copy_values(whole.design.response, part.design.response)
    for column, product in enumerate(whole.design.projection):
        part.design.projection[column] = product * (column >= whole.design.shrinkage.first)
    _take_off(whole, effects, 1.0, part)
    for sweep in range(proposals.sweeps):
        span, shift = part.included.span, np.random.random()
        span[1] = 0
        for number in range(windows + 1):
            share, span[0] = min((number + shift) / windows, 1.0), span[1]
            span[1] = variant_at(proposals.presence, share) + (share == 1.0)
            if span[1] > span[0]:
                stop = int((sweep + share) * proposals.sweep_moves)
                attempts, attempt = range(attempt, stop), stop
                _open(whole, effects, window)
                update_loci(part, proposals, proposals.window_moves, attempts, variances, record)
                _close(whole, effects, window)
            if number % (windows // _UPDATES + 1) == 0:
                _update_variances(whole, effects, part, hyperparameters, proposals.steps, record)
