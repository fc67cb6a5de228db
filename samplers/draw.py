"""One draw of the step method: rounds of updates to the hyperparameters, the calls and the loci."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner, kernel
from ..models.space import EMPTY
from .chain import Chain, read_prior, restore, store
from .effects import Effects, update_missing_calls
from .included import STAGED, Change, no_change
from .metropolis import apply_change, fresh_log_likelihood, log_likelihood_ratio, refresh_factor
from .moves import ADD, REMOVE, propose
from .prior import log_prior, log_prior_ratio
from .proposals import Proposals, pick_index

ROUNDS = 4
TRIED, ACCEPTED = 0, 1


class Record(NamedTuple):
    """What a draw reports. Each array's first axis is TRIED, ACCEPTED."""

    moves: Array  # (2, moves)
    hyperparameters: Array  # (2, hyperparameters)
    entries: Array  # (2, variants) while tuning: adds tried, and their summed odds, capped at 1
    exits: Array  # likewise for removals
    out_of_slots: Array  # (1,): the moves that were refused for lack of a slot


@inlined
def _accept(log_ratio: float) -> bool:
    return log_ratio >= 0.0 or np.random.random() < np.exp(log_ratio)


@inner
def _log_posterior(chain: Chain) -> float:
    log_density = log_prior(chain.prior, chain.layout, chain.included)
    return log_density + fresh_log_likelihood(chain, no_change())


@inner
def _update_hyperparameters(chain: Chain, values: Array, steps: Array, tallies: Array) -> None:
    """A random-walk update of each one that this step owns, with the effects collapsed."""
    current, stale = np.nan, False
    for position in range(len(steps)):
        if steps[position] == 0.0:
            continue
        current = _log_posterior(chain) if np.isnan(current) else current
        old = values[position]
        values[position] += steps[position] * np.random.standard_normal()
        read_prior(chain.graph, chain.prior, values)
        proposed = _log_posterior(chain)
        stale = not (proposed < np.inf and _accept(proposed - current))
        values[position], current = (old, current) if stale else (values[position], proposed)
        tallies[TRIED, position] += 1
        tallies[ACCEPTED, position] += not stale
    if stale:
        read_prior(chain.graph, chain.prior, values)


@inner
def _note_odds(
    chain: Chain, proposals: Proposals, record: Record, change: Change, odds: float
) -> None:
    """Learn how readily a variant enters or leaves, from an add's or a removal's posterior odds."""
    slot = chain.included.size[0] if change.entering else change.leaving[0]
    variant = chain.included.variant[slot]
    type_chance = proposals.types[variant, chain.included.type[slot]]
    tallies = record.entries if change.entering else record.exits
    tallies[TRIED, variant] += 1
    tallies[ACCEPTED, variant] += min(
        odds / type_chance if change.entering else odds * type_chance, 1.0
    )


@inner
def _update_loci(chain: Chain, proposals: Proposals, variances: Array, record: Record) -> None:
    included = chain.included
    for attempt in range(proposals.moves_per_round):
        move = pick_index(proposals.moves)
        record.moves[TRIED, move] += 1
        change = propose(move, chain, proposals)
        if change.proposal_ratio == 0.0:
            continue
        log_odds = log_prior_ratio(chain.prior, chain.layout, included, change)
        if not log_odds > -np.inf:
            continue
        growth = change.entering - (change.leaving[0] != EMPTY) - (change.leaving[1] != EMPTY)
        if included.size[0] + growth > len(included.variant) - STAGED:
            record.out_of_slots[0] += 1
            continue
        for staged in range(change.entering if len(variances) else 0):
            included.variance[included.size[0] + staged] = variances[STAGED * attempt + staged]
        log_likelihoods, leaving, touched = log_likelihood_ratio(chain, change)
        log_odds += log_likelihoods
        if record.entries.size and move in (ADD, REMOVE) and not np.isnan(log_odds):
            _note_odds(chain, proposals, record, change, np.exp(log_odds))
        if _accept(log_odds + np.log(change.proposal_ratio)):
            apply_change(chain, change, leaving, touched)
            record.moves[ACCEPTED, move] += 1


@kernel
def advance(
    chain: Chain,
    effects: Effects,
    proposals: Proposals,
    record: Record,
    hyperparameters: Array,
    state: Array,
    variances: Array,
    supply: Array,
    seed: int,
) -> None:
    """Replace `state`, `variances` and the hyperparameters by the next draw's.

    `supply` has, for each round, enough draws from the prior of a locus's own variance.
    """
    np.random.seed(seed)
    restore(chain, hyperparameters, state, variances)
    for turn in range(ROUNDS):
        _update_hyperparameters(chain, hyperparameters, proposals.steps, record.hyperparameters)
        update_missing_calls(chain, effects)
        refresh_factor(chain)
        _update_loci(chain, proposals, supply[turn], record)
    store(chain, state, variances)
