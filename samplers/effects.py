"""Draws of what the likelihood integrates out."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner
from ..data.products import INTERCEPT, RESPONSE
from .chain import Chain
from .included import no_change
from .prior import Prior
from .terms import decompose, list_terms, place_of, squared_length


class Effects(NamedTuple):
    """One draw of s2, b and a, given the loci."""

    variance: Array  # (1,): s2
    genotypes: Array  # (slots, 2): each locus's effect on heterozygotes and on homozygotes
    lengths: Array  # (slots, 2): the squared length of each of its terms' parts of those
    squares: Array  # (slots,): the sum of its terms' squared effects, over their prior variances
    overlap: Array  # Xb's product with each column of Design.matrix
    covariates: Array  # each such column's effect: a, or u for a shrunk one
    multiples: Array  # workspace, which stays 0 for the response's column
    residual: Array  # by lane


def empty_effects(chain: Chain) -> Effects:
    slots, (lanes, width) = len(chain.included.variant), chain.design.matrix.shape
    shapes = [(1,), (slots, 2), (slots, 2), (slots,), (width,), (width,), (width,), (lanes,)]
    return Effects(*map(np.zeros, shapes))


@inner
def factor_terms(chain: Chain) -> tuple[int, float]:
    """Factor A afresh, for `draw_given_variance`. Return the number of terms, and S."""
    terms = chain.factor.trial_terms
    count = list_terms(chain.prior, chain.layout, chain.included, no_change(), terms)
    explained = decompose(chain.columns, terms, count, chain.factor.lower)[1]
    return count, chain.design.projection[RESPONSE] - explained


@inner
def draw_variance(prior: Prior, remaining: float, effects: int) -> float:
    """s2, from the arguments of `log_likelihood`."""
    if len(prior.residual_variance):
        return prior.residual_variance[0]
    freedom, scale = prior.residual_prior[0], prior.residual_prior[1]
    return (freedom * scale + remaining) / np.random.chisquare(freedom + prior.contrasts + effects)


@inner
def draw_effects(chain: Chain, effects: Effects) -> None:
    """s2 | loci, and then the rest."""
    count, remaining = factor_terms(chain)
    draw_given_variance(chain, effects, count, draw_variance(chain.prior, remaining, 0))


@inner
def draw_given_variance(chain: Chain, effects: Effects, count: int, variance: float) -> None:
    """b | s2 ~ Normal(A^-1 c, s2 A^-1), and then each column's effect given b and s2."""
    terms, lower, weights = (
        chain.factor.trial_terms,
        chain.factor.lower,
        chain.design.shrinkage.weights,
    )
    effects.variance[0], deviation, solution = variance, np.sqrt(variance), lower[count]
    for slot in range(chain.included.size[0]):
        effects.genotypes[slot, 0] = effects.genotypes[slot, 1] = effects.squares[slot] = 0.0
    for term in range(count - 1, -1, -1):
        effect = (solution[term] + deviation * np.random.standard_normal()) / lower[term, term]
        for earlier in range(term):
            solution[earlier] -= lower[term, earlier] * effect
        for plane in range(2):
            effects.genotypes[terms.slot[term], plane] += terms.coding[term, plane] * effect
        effects.lengths[place_of(terms, term)] = effect**2 * squared_length(terms, term)
        effects.squares[terms.slot[term]] += effect**2 / effects.variance[0]

    overlap = effects.overlap
    for column in range(len(overlap)):
        overlap[column] = 0.0
    for slot in range(chain.included.size[0]):
        for plane in range(2):
            sums, effect = chain.columns.sums[slot, plane], effects.genotypes[slot, plane]
            for column in range(len(overlap)):
                overlap[column] += sums[column] * effect
    for column in range(INTERCEPT, chain.design.shrinkage.stop):
        mean = weights[column] * (chain.design.projection[column] - overlap[column])
        noise = deviation * np.sqrt(weights[column]) * np.random.standard_normal()
        effects.covariates[column] = mean + noise


@inner
def start_residual(chain: Chain, effects: Effects, with_drawn_covariates: np.bool_) -> None:
    """Set the residual to what becomes y - Xb - Bu - Ea, or else M(y - Xb - Bu), less Xb."""
    design, multiples = chain.design, effects.multiples
    for column in range(INTERCEPT, design.shrinkage.first):
        drawn = design.projection[column] - effects.covariates[column]
        multiples[column] = drawn if with_drawn_covariates else effects.overlap[column]
    for column in range(design.shrinkage.first, design.shrinkage.stop):
        multiples[column] = -effects.covariates[column]
    for lane in design.lanes:
        row, total = design.matrix[lane], 0.0
        for column in range(len(row)):
            total += multiples[column] * row[column]
        effects.residual[lane] = design.response[lane] + total
