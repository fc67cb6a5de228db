"""Each draw's effects, and the shares of the trait's variance that they explain.

    heritability          = var(Xb) / (var(Xb) + var(Ea) + var(offset) + s2)
    heritability_adjusted = var(MXb) / (var(MXb) + s2)

The additive part of each is the variance of Xb's regression on the included loci's allele counts,
and the rest is dominance.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner, kernel
from ..data.products import INTERCEPT, Columns, term_product
from ..models.codings import CODINGS
from ..samplers.chain import Chain
from ..samplers.draws import Draws
from ..samplers.effects import Effects, draw_effects
from ..samplers.state import restore
from ..samplers.terms import substitute_forward

SCALARS = (
    "heritability",
    "heritability_additive",
    "heritability_dominance",
    "heritability_adjusted",
    "heritability_adjusted_additive",
    "heritability_adjusted_dominance",
    "residual_variance",
    "model_size",
)
_ADDITIVE = CODINGS["A"]
_COLLINEAR = 1e-9


class Described(NamedTuple):
    scalars: Array  # (draws, SCALARS)
    effects: Array  # (draws, slots, 2): on heterozygotes and homozygotes, in the trait's units
    shares: Array  # (draws, slots): each slot's covariance with Xb, as a part of the heritability


def describe_draws(
    chain: Chain, effects: Effects, draws: Draws, rng: np.random.Generator
) -> Described:
    """Each draw has its own seed from `rng`, so it does not matter how a chain is cut up."""
    count, slots, _ = draws.states.shape
    by_slot = np.zeros((count, slots, 2), np.float32), np.zeros((count, slots), np.float32)
    described = Described(np.empty((count, len(SCALARS))), *by_slot)
    _describe(chain, effects, draws, described, rng.integers(2**32, size=count))
    return described


@inner
def _product(
    columns: Columns, slot: int, other: int, theirs: tuple[float, float], covariates: int
) -> tuple[float, float]:
    """A slot's two columns times a term, with the intercept and all but `covariates` taken out."""
    het = term_product(columns.gram, slot, (1.0, 0.0), other, theirs)
    hom = term_product(columns.gram, slot, (0.0, 1.0), other, theirs)
    sums = columns.sums
    for column in range(INTERCEPT + 1, INTERCEPT + 1 + covariates):
        along = theirs[0] * sums[other, 0, column] + theirs[1] * sums[other, 1, column]
        het, hom = het + sums[slot, 0, column] * along, hom + sums[slot, 1, column] * along
    return het, hom


@inner
def _genetic_squares(
    columns: Columns, effects: Array, size: int, covariates: int, lower: Array, parts: Array
) -> tuple[float, float]:
    """The sum of squares of Xb, which `parts` share, and of its regression on allele counts."""
    total, products = 0.0, lower[size]
    for slot in range(size):
        row, products[slot], part = lower[slot], 0.0, 0.0
        for other in range(size):
            het, hom = _product(
                columns, slot, other, (effects[other, 0], effects[other, 1]), covariates
            )
            part += effects[slot, 0] * het + effects[slot, 1] * hom
            products[slot] += _ADDITIVE[0] * het + _ADDITIVE[1] * hom
        total, parts[slot] = total + part, part
        for other in range(slot + 1):
            het, hom = _product(columns, slot, other, _ADDITIVE, covariates)
            row[other] = _ADDITIVE[0] * het + _ADDITIVE[1] * hom
        pivot = row[slot] - substitute_forward(lower, slot, row)
        row[slot] = np.sqrt(pivot) if pivot > _COLLINEAR * (1.0 + row[slot]) else np.inf
    return max(total, 0.0), min(substitute_forward(lower, size, products), max(total, 0.0))


@kernel
def _describe(
    chain: Chain, effects: Effects, draws: Draws, described: Described, seeds: Array
) -> None:
    samples, offset = len(chain.design.lanes), chain.prior.offset
    covariates = samples - chain.prior.contrasts - 1
    for draw in range(len(draws.states)):
        np.random.seed(seeds[draw])
        restore(chain, draws.hyperparameters[draw], draws.states[draw], draws.variances[draw])
        draw_effects(chain, effects)
        size, noise, out = chain.included.size[0], effects.variance[0], described.scalars[draw]
        explained = offset.var() if len(offset) else 0.0
        for column in range(INTERCEPT + 1, INTERCEPT + 1 + covariates):
            explained += effects.covariates[column] ** 2 / (samples - 1)
        parts = described.shares[draw]
        for first, kept, others in ((3, 0, noise), (0, covariates, noise + explained)):
            if first == 3 or covariates:
                total, additive = _genetic_squares(
                    chain.columns, effects.genotypes, size, kept, chain.factor.lower, parts
                )
            whole = total + (samples - 1) * others
            out[first], out[first + 1] = total / whole, additive / whole
            out[first + 2] = (total - additive) / whole
        out[6], out[7] = noise, size
        for slot in range(size):
            parts[slot] /= whole
            for plane in range(2):
                described.effects[draw, slot, plane] = effects.genotypes[slot, plane]
