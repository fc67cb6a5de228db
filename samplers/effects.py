"""Draws of what the likelihood integrates out, and the update of missing calls that needs them."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner
from ..data.products import (
    INTERCEPT,
    RESPONSE,
    call_at,
    draw_call,
    list_missing,
    set_call,
    subtract_effects,
)
from .chain import Chain, retake_products
from .included import no_change
from .terms import decompose, list_terms


class Effects(NamedTuple):
    """One draw of s2, b and a, given the loci."""

    variance: Array  # (1,): s2
    genotypes: Array  # (slots, 2): each locus's effect on heterozygotes and on homozygotes
    squares: Array  # (slots,): the sum of its terms' squared effects, over their prior variances
    overlap: Array  # Q'Xb, for the covariates' basis Q, in the columns of Design.matrix
    covariates: Array  # a in that basis, likewise
    residual: Array  # by lane; `fill_residual` sets it


def empty_effects(chain: Chain) -> Effects:
    slots, (lanes, width) = len(chain.included.variant), chain.design.matrix.shape
    return Effects(*(np.zeros(shape) for shape in (1, (slots, 2), slots, width, width, lanes)))


@inner
def draw_effects(chain: Chain, effects: Effects) -> None:
    """s2 | loci, then b | s2 ~ Normal(A^-1 c, s2 A^-1), then a | b, s2."""
    prior, terms, lower = chain.prior, chain.factor.trial_terms, chain.factor.lower
    count = list_terms(prior, chain.layout, chain.included, no_change(), terms)
    remaining = chain.design.projection[RESPONSE] - decompose(chain.columns, terms, count, lower)[1]
    if len(prior.residual_variance):
        effects.variance[0] = prior.residual_variance[0]
    else:
        freedom, scale = prior.residual_prior[0], prior.residual_prior[1]
        chi_square = np.random.chisquare(freedom + prior.contrasts)
        effects.variance[0] = (freedom * scale + remaining) / chi_square
    deviation, solution = np.sqrt(effects.variance[0]), lower[count]

    for slot in range(chain.included.size[0]):
        effects.genotypes[slot, 0] = effects.genotypes[slot, 1] = effects.squares[slot] = 0.0
    for term in range(count - 1, -1, -1):
        effect = (solution[term] + deviation * np.random.standard_normal()) / lower[term, term]
        for earlier in range(term):
            solution[earlier] -= lower[term, earlier] * effect
        for plane in range(2):
            effects.genotypes[terms.slot[term], plane] += terms.coding[term, plane] * effect
        effects.squares[terms.slot[term]] += effect**2 / effects.variance[0]

    for column in range(INTERCEPT, INTERCEPT + len(chain.design.lanes) - prior.contrasts):
        overlap = 0.0
        for slot in range(chain.included.size[0]):
            for plane in range(2):
                overlap += chain.columns.sums[slot, plane, column] * effects.genotypes[slot, plane]
        noise = deviation * np.random.standard_normal()
        effects.overlap[column] = overlap
        effects.covariates[column] = chain.design.projection[column] - overlap + noise


@inner
def fill_residual(chain: Chain, effects: Effects, with_drawn_covariates: bool) -> None:
    """Set the residual to y - Xb - Ea, or else to M(y - Xb)."""
    matrix, columns, residual = chain.design.matrix, chain.columns, effects.residual
    for lane in range(len(residual)):
        residual[lane] = matrix[lane, RESPONSE]
    for column in range(INTERCEPT, INTERCEPT + len(chain.design.lanes) - chain.prior.contrasts):
        drawn = chain.design.projection[column] - effects.covariates[column]
        coefficient = drawn if with_drawn_covariates else effects.overlap[column]
        for lane in range(len(residual)):
            residual[lane] += coefficient * matrix[lane, column]
    for slot in range(chain.included.size[0]):
        subtract_effects(columns.planes[slot], columns.lanes, effects.genotypes[slot], residual)


@inner
def update_missing_calls(chain: Chain, effects: Effects) -> None:
    """Gibbs updates of the included loci's latent calls, given a fresh draw of the effects."""
    included, columns, residual = chain.included, chain.columns, effects.residual
    missing = 0
    for slot in range(included.size[0]):
        missing += chain.design.counts[included.variant[slot], 3]
    if not missing:
        return
    draw_effects(chain, effects)
    fill_residual(chain, effects, np.bool_(True))
    spread = 2 * effects.variance[0]
    for slot in range(included.size[0]):
        planes, counts = columns.planes[slot], chain.design.counts[included.variant[slot]]
        means = (0.0, effects.genotypes[slot, 0], effects.genotypes[slot, 1])
        for index in range(list_missing(planes, columns.lanes)):
            lane = np.int64(columns.lanes[index])
            rest = residual[lane] + means[call_at(planes, lane)]
            misfits = (rest**2, (rest - means[1]) ** 2, (rest - means[2]) ** 2)
            least = misfits[call_at(planes, lane)]
            copies = draw_call(
                counts[0] * np.exp(min((least - misfits[0]) / spread, 300.0)),
                counts[1] * np.exp(min((least - misfits[1]) / spread, 300.0)),
                counts[2] * np.exp(min((least - misfits[2]) / spread, 300.0)),
            )
            set_call(planes, lane, copies)
            residual[lane] = rest - means[copies]
    retake_products(chain.design, columns, included)
