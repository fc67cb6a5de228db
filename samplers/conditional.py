"""Rao-Blackwellised estimates: each variant's posterior given the rest of a draw, averaged.

For a draw of the effects b and of s2, a variant faces the residual r = M(y - Xb), with its own
terms put back if it is included. `add_terms` gives each type's Bayes factor against r, and the
model's own prior gives its odds. A variant that is not included takes its missing calls and its
own variance from their priors; an included one keeps the draw's. Any polygenic background is
drawn too, and taken off the residual.
"""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner, kernel
from ..data.planes import sum_rows
from ..data.products import load_locus, residual_product, take_products
from ..data.reference import by_reference
from ..models.single_locus import LocusFit, Pair, Symmetric, add_terms
from ..models.space import EMPTY, Layout
from .chain import Chain, read_prior
from .draws import Draws
from .effects import Effects, draw_effects
from .prior import Prior
from .response import condition_on_shrunk, fill_residual
from .snp_prior import counted_size, log_size_prior, type_probability, variant_weight
from .state import restore
from .target import Target, new_seed
from .terms import locus_scale

# The columns of the sums: two effects' first and second moments, then each type's probability.
AVERAGE, AVERAGE_SQUARED, DOMINANCE, DOMINANCE_SQUARED, TYPES = range(5)
BATCH = 32
_BLOCK = 30_000
_LARGEST_EXPONENT = 500.0


class Context(NamedTuple):
    """What a variant needs to know of the other loci."""

    deviation: float  # the residual SD
    shares: float  # their summed `variance_share`
    terms: int
    squares: float  # their `Effects.squares`, summed


class Batch(NamedTuple):
    """Some draws, ready to meet the variants that they leave out."""

    residuals: Array  # (lanes, draws), over the residual SD
    contexts: Array  # (draws, fields of Context)
    odds: Array  # (draws, types + 1): the prior weights of each type, then of absence
    included: Array  # (draws, slots): the variants, then EMPTY


def sum_conditionals(
    target: Target, draws: Draws, variants: Array, rng: np.random.Generator
) -> Array:
    """(variants, TYPES + types): the conditional posteriors of some variants, summed over draws."""
    chain, effects = target.workspace()
    types, genotypes = len(target.space.types), target.space.cohort.genotypes
    sums = np.zeros((len(variants), TYPES + types))
    place = np.full(genotypes.variant_count, EMPTY, np.int32)
    place[variants] = np.arange(len(variants))
    size, width = min(BATCH, len(draws.states)), min(_BLOCK, len(variants))
    batch = Batch(
        genotypes.spread(np.zeros((genotypes.sample_count, size)), np.float32),
        np.zeros((size, len(Context._fields))),
        np.zeros((size, types + 1)),
        np.zeros((size, draws.states.shape[1]), np.int64),
    )
    batch = by_reference(batch)
    grams = np.empty((width, 4))
    products = np.empty((batch.residuals.shape[1], width, 2), np.float32)
    for first in range(0, len(draws.states), size):
        some = draws.take(slice(first, first + size))
        _prepare(chain, effects, some, batch, place, sums, new_seed(rng))
        supply = np.array([target.draw_variances(row, 256, rng) for row in some.hyperparameters])
        for start in range(0, len(variants), _BLOCK):
            block, totals = variants[start : start + _BLOCK], sums[start : start + _BLOCK]
            _take_products(chain, batch.residuals, block, grams, products, new_seed(rng))
            _add_excluded(
                chain, some.hyperparameters, batch, block, grams, products, supply, totals
            )
    return sums


@inner
def _fill_odds(prior: Prior, layout: Layout, tally: Array, odds: Array) -> None:
    size = counted_size(layout, tally)
    odds[-1] = largest = log_size_prior(prior, layout, size)
    for kind in range(len(tally)):
        odds[kind] = log_size_prior(prior, layout, size + layout.units[kind])
        largest = max(largest, odds[kind])
    odds[-1] = np.exp(odds[-1] - largest)
    for kind in range(len(tally)):
        odds[kind] = np.exp(odds[kind] - largest) * type_probability(prior, tally, kind)


@inlined
def _type_prior(prior: Prior, layout: Layout, rare: int, kind: int, variance: float) -> Symmetric:
    first = between = second = 0.0
    for term in range(2):
        if layout.kinds[rare, kind, term] != EMPTY:
            scaled = variance * prior.effect_scale[layout.kinds[rare, kind, term]] ** 2
            het, hom = layout.codings[rare, kind, term, 0], layout.codings[rare, kind, term, 1]
            first += scaled * het * het
            between += scaled * het * hom
            second += scaled * hom * hom
    return first, between, second


@inlined
def _allele_contrast(counts: Array) -> Pair:
    """The regression of a locus's values on its allele count, as weights on its two effects."""
    called = counts[0] + counts[1] + counts[2]
    mean = (counts[1] + 2.0 * counts[2]) / called
    het, hom = counts[1] * (1.0 - mean), counts[2] * (2.0 - mean)
    return het / (het + 2.0 * hom), hom / (het + 2.0 * hom)


@inlined
def _moments(fit: LocusFit, contrast: Pair) -> Pair:
    first, second = contrast
    mean = first * fit.effects[0] + second * fit.effects[1]
    variance = first * (first * fit.covariance[0] + 2.0 * second * fit.covariance[1])
    return mean, mean * mean + variance + second * second * fit.covariance[2]


@inlined
def _add_conditional(
    chain: Chain,
    variant: int,
    gram: Symmetric,
    products: Pair,
    own_variance: float,
    context: Context,
    odds: Array,
    work: Array,
    sums: Array,
) -> None:
    """Add one variant's conditional posterior in one draw to its `sums`."""
    prior, layout, rare = chain.prior, chain.layout, chain.layout.rare[variant]
    variance, log_others = locus_scale(prior, variant, own_variance) ** 2, 0.0
    if len(prior.variance_share):  # Its entry would shrink the other loci's variances.
        share = prior.variance_share[variant]
        variance /= context.shares + share
        if context.terms:
            growth = share / context.shares
            log_others = (context.terms * np.log1p(growth) - context.squares * growth) / 2
    contrast, types = _allele_contrast(chain.design.counts[variant]), len(odds) - 1
    excess = 0.0
    for kind in range(types):
        fit = add_terms(gram, products, _type_prior(prior, layout, rare, kind, variance))
        work[kind, AVERAGE], work[kind, AVERAGE_SQUARED] = _moments(fit, contrast)
        work[kind, DOMINANCE], work[kind, DOMINANCE_SQUARED] = _moments(fit, (1.0, -0.5))
        weight = odds[kind] * variant_weight(prior, layout, variant, kind)
        work[kind, TYPES] = weight / np.sqrt(fit.determinant)
        work[kind, TYPES + 1] = fit.explained / 2 + log_others if weight else -np.inf
        excess = max(excess, work[kind, TYPES + 1] - _LARGEST_EXPONENT)
    total = odds[types] * np.exp(-excess) if excess else odds[types]
    for kind in range(types):
        work[kind, TYPES] *= np.exp(work[kind, TYPES + 1] - excess)
        total += work[kind, TYPES]
    for kind in range(types):
        probability = work[kind, TYPES] / total
        sums[TYPES + kind] += probability
        for column in (AVERAGE, DOMINANCE):
            sums[column] += probability * work[kind, column] * context.deviation
            sums[column + 1] += probability * work[kind, column + 1] * context.deviation**2


@inner
def _context(chain: Chain, effects: Effects, without: int) -> Context:
    included, layout, share = chain.included, chain.layout, chain.prior.variance_share
    shares, terms, squares, everyone = 0.0, 0, 0.0, 0.0
    for slot in range(included.size[0] if len(share) else 0):
        variant = included.variant[slot]
        everyone += share[variant]
        if slot != without:
            shares, squares = shares + share[variant], squares + effects.squares[slot]
            terms += 1 + (layout.kinds[layout.rare[variant], included.type[slot], 1] != EMPTY)
    squares *= shares / everyone if terms else 0.0
    return Context(np.sqrt(effects.variance[0]), shares, terms, squares)


@inner
def _add_included(
    chain: Chain, effects: Effects, place: Array, odds: Array, work: Array, sums: Array
) -> None:
    included, columns, tally = chain.included, chain.columns, chain.included.trial_tally
    for slot in range(included.size[0]):
        variant = included.variant[slot]
        if place[variant] == EMPTY:
            continue
        for kind in range(len(tally)):
            tally[kind] = included.tally[kind] - (kind == included.type[slot])
        _fill_odds(chain.prior, chain.layout, tally, odds)
        context = _context(chain, effects, slot)
        het = residual_product(columns, slot, 0, effects.genotypes, included.size[0])
        hom = residual_product(columns, slot, 1, effects.genotypes, included.size[0])
        block, own = columns.gram[slot, slot], effects.genotypes[slot]
        het += block[0] * own[0] + block[1] * own[1]
        hom += block[2] * own[0] + block[3] * own[1]
        products = (het / context.deviation, hom / context.deviation)
        gram, variance = (block[0], block[1], block[3]), included.variance[slot]
        target = sums[place[variant]]
        _add_conditional(chain, variant, gram, products, variance, context, odds, work, target)


@kernel
def _prepare(
    chain: Chain, effects: Effects, draws: Draws, batch: Batch, place: Array, sums: Array, seed: int
) -> None:
    """Draw each draw's effects, fill the batch, and add the included variants' conditionals."""
    np.random.seed(seed)
    included, work = chain.included, np.empty((len(chain.included.tally), TYPES + 2))
    batch.included[:] = EMPTY
    for draw in range(len(draws.states)):
        restore(chain, draws.hyperparameters[draw], draws.states[draw], draws.variances[draw])
        draw_effects(chain, effects)
        condition_on_shrunk(chain, effects)
        fill_residual(chain, effects, np.bool_(False))
        _add_included(chain, effects, place, batch.odds[draw], work, sums)
        _fill_odds(chain.prior, chain.layout, included.tally, batch.odds[draw])
        context = _context(chain, effects, EMPTY)
        saved = batch.contexts[draw]
        saved[0], saved[1], saved[2], saved[3] = context
        for lane in chain.design.lanes:
            batch.residuals[lane, draw] = effects.residual[lane] / context.deviation
        for slot in range(included.size[0]):
            batch.included[draw, slot] = included.variant[slot]


@kernel
def _take_products(
    chain: Chain,
    residuals: Array,
    variants: Array,
    grams: Array,
    products: Array,
    seed: int,
) -> None:
    """Each variant's Z'MZ, and Z'r for each of a batch's residuals."""
    np.random.seed(seed)
    design, columns = chain.design, chain.columns
    row = np.empty(residuals.shape[1], residuals.dtype)
    for position, variant in enumerate(variants):
        load_locus(design, columns, 0, variant)
        take_products(design, columns, 0, variant)
        for entry in range(4):
            grams[position, entry] = columns.gram[0, 0, entry]
        for plane in range(2):
            sum_rows(columns.planes[0, plane], residuals, columns.lanes, row)
            for draw in range(len(row)):
                products[draw, position, plane] = row[draw]


@kernel
def _add_excluded(
    chain: Chain,
    hyperparameters: Array,
    batch: Batch,
    variants: Array,
    grams: Array,
    products: Array,
    supply: Array,
    sums: Array,
) -> None:
    work = np.empty((len(chain.included.tally), TYPES + 2))
    is_in = np.zeros(len(chain.layout.rare) + 1, np.bool_)  # The last one is EMPTY's.
    for draw in range(len(hyperparameters)):
        read_prior(chain.graph, chain.prior, hyperparameters[draw])
        saved, odds = batch.contexts[draw], batch.odds[draw]
        context = Context(saved[0], saved[1], int(saved[2]), saved[3])
        for variant in batch.included[draw]:
            is_in[variant] = True
        for position, variant in enumerate(variants):
            if not is_in[variant]:
                gram = (grams[position, 0], grams[position, 1], grams[position, 3])
                pair = (
                    np.float64(products[draw, position, 0]),
                    np.float64(products[draw, position, 1]),
                )
                variance = supply[draw, position % supply.shape[1]] if supply.size else 1.0
                _add_conditional(
                    chain, variant, gram, pair, variance, context, odds, work, sums[position]
                )
        for variant in batch.included[draw]:
            is_in[variant] = False
