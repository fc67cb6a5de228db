"""The loop of Metropolis-Hastings moves on the loci."""

from typing import Any, NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from .chain import Chain
from .included import STAGED, Change, Included
from .metropolis import apply_change, log_likelihood_ratio, refresh_factor
from .proposals import ADD, REMOVE, pick_index, pick_uniform
from .seam import log_prior_ratio, propose

TRIED, ACCEPTED = 0, 1


class Record(NamedTuple):
    """What a draw reports. Each array's first axis is TRIED, ACCEPTED."""

    moves: Array  # (2, moves)
    hyperparameters: Array  # (2, hyperparameters)
    entries: Array  # (2, variants) while tuning: adds tried, and their summed odds, capped at 1
    exits: Array  # likewise for removals
    out_of_slots: Array  # (1,): the moves that were refused for lack of a slot


@inlined
def accept(log_ratio: float) -> bool:
    return log_ratio >= 0.0 or np.random.random() < np.exp(log_ratio)


@inner
def _note_odds(included: Included, record: Record, change: Change, odds: float) -> None:
    """Learn how readily a variant enters or leaves, from an add's or a removal's posterior odds."""
    variant = included.variant[included.size[0] if change.entering else included.leaving[0]]
    tallies = record.entries if change.entering else record.exits
    tallies[TRIED, variant] += 1
    tallies[ACCEPTED, variant] += min(odds, 1.0)


@inner
def _attempt(chain: Chain, proposals: Any, record: Record, move: int) -> bool:
    included, change = chain.included, propose(chain, proposals, move)
    if change.proposal_ratio == 0.0:
        return False
    log_odds = log_prior_ratio(chain, change)
    if not log_odds > -np.inf:
        return False
    size = change.entering - change.leaving
    for count in included.tally:
        size += count
    if size > len(included.variant) - STAGED:
        record.out_of_slots[0] += 1
        return False
    log_likelihoods, leaving, touched = log_likelihood_ratio(chain, change)
    log_odds += log_likelihoods
    if record.entries.size and move <= REMOVE and not np.isnan(log_odds):
        _note_odds(included, record, change, np.exp(log_odds))
    if not accept(log_odds + np.log(change.proposal_ratio)):
        return False
    apply_change(chain, change, leaving, touched)
    return True


@inner
def update_loci(
    chain: Chain, proposals: Any, moves: Array, attempts: range, variances: Array, record: Record
) -> None:
    """Adds and removals are lifted: one of them is tried until it fails, and then the other.

    The chain stays exact, and its size sweeps back and forth where it would diffuse.
    `moves` has their probabilities. Each of a draw's attempts has its own part of `variances`.
    """
    refresh_factor(chain)
    included, direction = chain.included, pick_uniform(2)
    included.log_prior[0], renewed = np.nan, proposals.renewed if len(variances) else 0
    for attempt in attempts:
        for staged in range(renewed):
            included.variance[included.size[0] + staged] = variances[renewed * attempt + staged]
        move = pick_index(moves)
        move = direction if move <= REMOVE else move
        accepted = _attempt(chain, proposals, record, move)
        record.moves[TRIED, move] += 1
        record.moves[ACCEPTED, move] += accepted
        if move == direction and not accepted:
            direction = ADD + REMOVE - direction
