"""Random-walk updates of the hyperparameters that the step owns."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.products import INTERCEPT
from .attempts import ACCEPTED, TRIED, accept
from .chain import Chain, log_hyperprior, read_prior
from .included import no_change
from .metropolis import fresh_log_likelihood
from .prior import log_likelihood
from .response import follow_weights
from .seam import log_prior
from .terms import list_terms, place_of, squared_length


class Given(NamedTuple):
    """A draw of the loci's effects b, and what they leave of the response: r = My - Xb."""

    lengths: Array  # as in `Effects`
    projection: Array  # r's product with each column of the design
    squares: float  # r'r


@inner
def spread_given(chain: Chain, given: Given) -> tuple[float, float, int]:
    """What take the places of log|A| and S when b is known, and the number of effects.

    With b ~ Normal(0, s2 D), they are log|D| and r'V^-1 r + b'D^-1 b.
    """
    terms, first = chain.factor.trial_terms, chain.design.shrinkage.first
    count = list_terms(chain.prior, chain.layout, chain.included, no_change(), terms)
    log_variances, squares, effects = 0.0, given.squares, 0
    for term in range(count):
        variance = squared_length(terms, term)
        if variance > 0.0:  # A scale of zero leaves no effect to know.
            squares += given.lengths[place_of(terms, term)] / variance
            log_variances, effects = log_variances + np.log(variance), effects + 1
    for column in range(INTERCEPT, first):
        squares -= given.projection[column] ** 2
    shrunk = given.projection[first:]
    for column, weight in enumerate(chain.prior.shrinkage):
        squares -= weight * shrunk[column] ** 2
    return log_variances, squares, effects


@inner
def _log_posterior(chain: Chain, given: Given | None) -> float:
    log_density = log_hyperprior(chain) + log_prior(chain)
    if given is None:
        return log_density + fresh_log_likelihood(chain, no_change())
    log_variances, squares, effects = spread_given(chain, given)
    return log_density + log_likelihood(chain.prior, log_variances, squares, effects)


@inlined
def _take_up(chain: Chain, given: Given | None, values: Array) -> None:
    read_prior(chain.graph, chain.prior, values)
    if given is None:
        follow_weights(chain)


@inner
def update_hyperparameters(
    chain: Chain,
    given: Given | None,
    values: Array,
    steps: Array,
    when: int,
    turns: range,
    tallies: Array,
) -> None:
    """One update of each in each of the `turns`, unless `Graph.updates` has none left for it.

    With the effects `given` an update is cheap, but leaves the chain's products out of date.
    """
    current, stale = np.nan, False
    for turn in turns:
        for position in range(len(steps)):
            if steps[position] == 0.0 or turn >= chain.graph.updates[position, when]:
                continue
            current = _log_posterior(chain, given) if np.isnan(current) else current
            old = values[position]
            values[position] += steps[position] * np.random.standard_normal()
            _take_up(chain, given, values)
            proposed = _log_posterior(chain, given)
            stale = not (proposed < np.inf and accept(proposed - current))
            values[position], current = (old, current) if stale else (values[position], proposed)
            tallies[TRIED, position] += 1
            tallies[ACCEPTED, position] += not stale
    if stale:
        _take_up(chain, given, values)
