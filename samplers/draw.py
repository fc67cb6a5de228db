"""One draw of the step: rounds of updates to the hyperparameters, genotypes and loci."""

from typing import Any, NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner, kernel
from .chain import Chain, read_prior
from .effects import Effects
from .included import RENEWED, STAGED, Change, Included, no_change
from .liability import update_liabilities
from .metropolis import apply_change, fresh_log_likelihood, log_likelihood_ratio, refresh_factor
from .proposals import ADD, REMOVE, pick_index, pick_uniform
from .response import follow_weights
from .seam import log_prior, log_prior_ratio, propose, update_genotypes
from .state import restore, store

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
    log_density = chain.prior.log_density[0] + log_prior(chain)
    return log_density + fresh_log_likelihood(chain, no_change())


@inlined
def _is_among(value: int, values: Array) -> bool:
    found = False
    for each in values:
        found |= each == value
    return found


@inlined
def _take_up(chain: Chain, hyperparameters: Array) -> None:
    read_prior(chain.graph, chain.prior, hyperparameters)
    follow_weights(chain)


@inner
def _update_hyperparameters(
    chain: Chain, values: Array, steps: Array, tallies: Array, turn: int
) -> None:
    """A random-walk update of each one that this step owns, with the effects collapsed.

    Those that reach every variant have only the first turn of a draw.
    """
    current, stale = np.nan, False
    for position in range(len(steps)):
        if steps[position] == 0.0 or (turn and _is_among(position, chain.graph.by_variant.inputs)):
            continue
        current = _log_posterior(chain) if np.isnan(current) else current
        old = values[position]
        values[position] += steps[position] * np.random.standard_normal()
        _take_up(chain, values)
        proposed = _log_posterior(chain)
        stale = not (proposed < np.inf and _accept(proposed - current))
        values[position], current = (old, current) if stale else (values[position], proposed)
        tallies[TRIED, position] += 1
        tallies[ACCEPTED, position] += not stale
    if stale:
        _take_up(chain, values)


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
    if included.size[0] + change.entering - change.leaving > len(included.variant) - STAGED:
        record.out_of_slots[0] += 1
        return False
    log_likelihoods, leaving, touched = log_likelihood_ratio(chain, change)
    log_odds += log_likelihoods
    if record.entries.size and move <= REMOVE and not np.isnan(log_odds):
        _note_odds(included, record, change, np.exp(log_odds))
    if not _accept(log_odds + np.log(change.proposal_ratio)):
        return False
    apply_change(chain, change, leaving, touched)
    return True


@inner
def _update_loci(chain: Chain, proposals: Any, variances: Array, record: Record) -> None:
    """Adds and removals are lifted: one of them is tried until it fails, and then the other.

    The chain stays exact, and its size sweeps back and forth where it would diffuse.
    """
    included, direction = chain.included, pick_uniform(2)
    for attempt in range(proposals.moves_per_round):
        for staged in range(RENEWED if len(variances) else 0):
            included.variance[included.size[0] + staged] = variances[RENEWED * attempt + staged]
        move = pick_index(proposals.moves)
        move = direction if move <= REMOVE else move
        accepted = _attempt(chain, proposals, record, move)
        record.moves[TRIED, move] += 1
        record.moves[ACCEPTED, move] += accepted
        if move == direction and not accepted:
            direction = ADD + REMOVE - direction


@kernel
def advance(
    chain: Chain,
    effects: Effects,
    proposals: Any,
    record: Record,
    hyperparameters: Array,
    state: Array,
    variances: Array,
    supply: Array,
    seed: int,
) -> None:
    """Replace `state`, `variances` and the hyperparameters by the next draw's.

    `supply` has a row for each round, with enough draws from the prior of a locus's own variance.
    """
    np.random.seed(seed)
    restore(chain, hyperparameters, state, variances)
    latent = hyperparameters[chain.graph.latent_start : chain.graph.latent_stop]
    for turn in range(len(supply)):
        if len(latent):
            update_liabilities(chain, effects, latent)
        _update_hyperparameters(
            chain, hyperparameters, proposals.steps, record.hyperparameters, turn
        )
        update_genotypes(chain, effects)
        refresh_factor(chain)
        _update_loci(chain, proposals, supply[turn], record)
    store(chain, state, variances)
