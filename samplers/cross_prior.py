"""The prior of a cross's terms, as a chain meets it."""

import numpy as np

from ..data.compiled import inner
from ..models.sites import FAMILIES, log_placement
from .chain import Chain
from .included import Change, leaves, no_change


@inner
def _log_prior_after(chain: Chain, change: Change) -> float:
    included, sites, terms = chain.included, chain.layout.sites, 0
    for slot in range(included.size[0] + change.entering):
        if not leaves(included, change, slot):
            sites.locus[terms], sites.kind[terms] = included.variant[slot], included.type[slot]
            sites.partner[terms] = included.partner[slot]
            terms += 1
    log_density = log_placement(chain.layout, terms)
    log_size = chain.prior.log_size
    width = len(log_size) // len(FAMILIES)
    for family in range(len(FAMILIES) if log_density > -np.inf else 0):
        if sites.eligible[family]:
            log_density += log_size[family * width + sites.counts[family]]
        if 0 < sites.eligible[family] < width:  # P(k) is cut off at the eligible sites.
            possible = 0.0
            for size in range(sites.eligible[family] + 1):
                possible += np.exp(log_size[family * width + size])
            log_density -= np.log(possible)
    return log_density


@inner
def log_prior(chain: Chain) -> float:
    """Latent genotypes are left out: no hyperparameter changes their prior."""
    return _log_prior_after(chain, no_change())


@inner
def log_prior_ratio(chain: Chain, change: Change) -> float:
    """Latent genotypes and terms' own variances are proposed from their priors, which cancel."""
    known = chain.included.log_prior
    if np.isnan(known[0]):
        known[0] = log_prior(chain)
    known[1] = _log_prior_after(chain, change)
    return known[1] - known[0] if known[1] > -np.inf else known[1]
