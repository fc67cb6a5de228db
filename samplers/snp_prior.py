"""The prior of a cohort's loci and types, as a chain meets it."""

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..models.space import Layout
from ..models.subsets import fill_log_subsets
from .chain import Chain
from .included import Change, Included
from .prior import Prior

_SUBSETS_AHEAD = 16


@inner
def log_size_prior(prior: Prior, layout: Layout, size: int) -> float:
    """log(P(k) / e_k)."""
    if size >= prior.subsets_known[0]:
        known = min(size + _SUBSETS_AHEAD, len(prior.log_subsets))
        fill_log_subsets(prior.weight, layout.multiplicity, prior.log_subsets[:known])
        prior.subsets_known[0] = known
    if prior.log_subsets[size] == -np.inf:
        return -np.inf
    return prior.log_size[size] - prior.log_subsets[size]


@inlined
def counted_size(layout: Layout, tally: Array) -> int:
    """The k that the prior counts: loci, or their terms in BMA pseudo."""
    size = 0
    for kind in range(len(tally)):
        size += layout.units[kind] * tally[kind]
    return size


@inlined
def type_probability(prior: Prior, tally: Array, kind: int) -> float:
    """The chance that one more locus has this type."""
    total = 0.0
    if len(prior.type_weights):
        for other in range(len(tally)):
            total += prior.type_weights[other] + tally[other]
        return (prior.type_weights[kind] + tally[kind]) / total
    if len(prior.type_probabilities):
        for share in prior.type_probabilities:
            total += share
        return prior.type_probabilities[kind] / total
    return 1.0


@inlined
def variant_weight(prior: Prior, layout: Layout, variant: int, kind: int) -> float:
    weight = layout.allowed[layout.rare[variant], kind]
    for _ in range(layout.units[kind] if len(prior.weight) else 0):
        weight *= prior.weight[variant]
    return weight


@inlined
def _trial_factor(prior: Prior, layout: Layout, included: Included, slot: int) -> float:
    """A slot's factor in the prior, given the trial tally of the others."""
    variant, kind = included.variant[slot], included.type[slot]
    weight = variant_weight(prior, layout, variant, kind)
    return weight * type_probability(prior, included.trial_tally, kind)


@inner
def log_prior_ratio(chain: Chain, change: Change) -> float:
    """Latent calls and loci's own variances are proposed from their priors, which cancel."""
    prior, layout, included = chain.prior, chain.layout, chain.included
    tally, ratio = included.trial_tally, 1.0
    for kind in range(len(tally)):
        tally[kind] = included.tally[kind]
    for position in range(change.leaving):
        tally[included.type[included.leaving[position]]] -= 1
        ratio /= _trial_factor(prior, layout, included, included.leaving[position])
    for slot in range(included.size[0], included.size[0] + change.entering):
        ratio *= _trial_factor(prior, layout, included, slot)
        tally[included.type[slot]] += 1
    after = log_size_prior(prior, layout, counted_size(layout, tally))
    before = log_size_prior(prior, layout, counted_size(layout, included.tally))
    return np.log(ratio) + after - before


@inner
def log_prior(chain: Chain) -> float:
    """The density of the loci, up to what no hyperparameter can change."""
    prior, layout, included, log_density = chain.prior, chain.layout, chain.included, 0.0
    for kind in range(len(included.tally)):
        included.trial_tally[kind] = 0
    for slot in range(included.size[0]):
        log_density += np.log(_trial_factor(prior, layout, included, slot))
        included.trial_tally[included.type[slot]] += 1
    return log_density + log_size_prior(prior, layout, counted_size(layout, included.tally))
