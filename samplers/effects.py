"""Draws of what the likelihood integrates out."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner
from ..data.products import INTERCEPT, RESPONSE
from .chain import Chain
from .included import no_change
from .terms import decompose, list_terms


class Effects(NamedTuple):
    """One draw of s2, b and a, given the loci."""

    variance: Array  # (1,): s2
    genotypes: Array  # (slots, 2): each locus's effect on heterozygotes and on homozygotes
    squares: Array  # (slots,): the sum of its terms' squared effects, over their prior variances
    overlap: Array  # Q'Xb, for the covariates' basis Q, in the columns of Design.matrix
    covariates: Array  # a in that basis, likewise
    residual: Array  # by lane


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
def start_residual(chain: Chain, effects: Effects, with_drawn_covariates: bool) -> None:
    """Set the residual to what becomes y - Xb - Ea, or else M(y - Xb), once Xb is taken off."""
    matrix, residual = chain.design.matrix, effects.residual
    for lane in range(len(residual)):
        residual[lane] = matrix[lane, RESPONSE]
    for column in range(INTERCEPT, INTERCEPT + len(chain.design.lanes) - chain.prior.contrasts):
        drawn = chain.design.projection[column] - effects.covariates[column]
        coefficient = drawn if with_drawn_covariates else effects.overlap[column]
        for lane in range(len(residual)):
            residual[lane] += coefficient * matrix[lane, column]
