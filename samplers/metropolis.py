"""Judging a change to the loci on the collapsed posterior, and carrying it out."""

import numpy as np

from ..data.compiled import inner
from ..data.products import RESPONSE
from .chain import Chain
from .factor import commit, foresee, list_pivots, rebuild, renumber, stage
from .included import Change, no_change
from .prior import log_likelihood
from .seam import move_last, take_products
from .terms import append_terms, decompose, list_terms

# An update's relative error is about 1e-16 times its term's squared, scaled length.
_MOST_DRIFT = 1e7


@inner
def fresh_log_likelihood(chain: Chain, change: Change) -> float:
    """The likelihood after a change, without the running factor."""
    factor = chain.factor
    count = list_terms(chain.prior, chain.layout, chain.included, change, factor.trial_terms)
    log_determinant, explained = decompose(chain.columns, factor.trial_terms, count, factor.lower)
    remaining = chain.design.projection[RESPONSE] - explained
    return log_likelihood(chain.prior, log_determinant, remaining, 0)


@inner
def refresh_factor(chain: Chain) -> None:
    if len(chain.prior.variance_share):
        chain.factor.fresh[0] = fresh_log_likelihood(chain, no_change())
        return
    count = list_terms(chain.prior, chain.layout, chain.included, no_change(), chain.factor.terms)
    rebuild(chain.factor, chain.columns, count, chain.design.projection[RESPONSE])


@inner
def log_likelihood_ratio(chain: Chain, change: Change) -> tuple[float, int, int]:
    """The ratio, and for `apply_change`, the numbers of leaving and of all touched terms."""
    prior, included, columns, factor = chain.prior, chain.included, chain.columns, chain.factor
    size, count = included.size[0], factor.size[0]
    for slot in range(size + change.copied, size + change.entering):
        take_products(chain, slot)
    if len(prior.variance_share):  # The change rescales every term, so no update can follow it.
        factor.fresh[1] = fresh_log_likelihood(chain, change)
        return factor.fresh[1] - factor.fresh[0], 0, 0
    staged = count
    for slot in range(size, size + change.entering):
        staged = append_terms(prior, chain.layout, included, slot, factor.terms, staged)
    for term in range(count, staged):
        stage(factor.swept, columns.gram, columns.sums, factor.terms, count, term, factor.vector)
    leaving, touched = list_pivots(factor, included, change, staged)
    determinant_ratio, remaining = foresee(factor, touched)
    after = log_likelihood(prior, np.log(determinant_ratio), remaining, 0)
    return after - log_likelihood(prior, 0.0, factor.swept[0, 0], 0), leaving, touched


@inner
def _drop_slot(chain: Chain, slot: int) -> None:
    """Empty a slot. The last one takes its place."""
    included = chain.included
    last = included.size[0] - 1
    included.tally[included.type[slot]] -= 1
    included.size[0] = last
    if slot != last:
        move_last(chain, last, slot)
        included.variant[slot], included.type[slot] = included.variant[last], included.type[last]
        included.partner[slot] = included.partner[last]
        included.variance[slot] = included.variance[last]


@inner
def apply_change(chain: Chain, change: Change, leaving: int, touched: int) -> None:
    included, factor = chain.included, chain.factor
    commit(factor, chain.columns.gram, leaving, touched)
    factor.fresh[0], included.log_prior[0] = factor.fresh[1], included.log_prior[1]
    for _ in range(change.entering):
        included.tally[included.type[included.size[0]]] += 1
        included.size[0] += 1
    for position in range(change.leaving):
        _drop_slot(chain, included.leaving[position])
        renumber(factor, included.size[0], included.leaving[position])
    if factor.drift[0] > _MOST_DRIFT:
        refresh_factor(chain)
