"""Bayes factors, model probabilities, effects and p-values for a block of variants.

The work is done in steps, each a loop without branches over a tile of variants, because such loops
compile to vector instructions. So a model that is not fitted is computed too, and then discarded.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data.compiled import Array, inlined, inner, kernel, map_blocks
from ...models.codings import CODINGS, additive_only
from ...models.elementary import exp, log
from ...models.moments import NEGLIGIBLE, TASK, Moments
from ...models.polynomial import (
    Conjugate,
    Hyperparameters,
    Locus,
    ModelFit,
    conjugate,
    dot,
    effect_prior,
    fit_model,
    locus_of,
    times,
)
from ...models.scan_prior import (
    ADDITIVE,
    CODOMINANT,
    GENOTYPIC,
    MODELS,
    RECESSIVE,
    TERMS,
    ScanPrior,
)
from .p_values import log_student_p, log_two_term_p, student_p

STATUSES = ("ok", "additive_only", "no_variation", "collinear", "too_few_calls")
OK, ADDITIVE_ONLY, NO_VARIATION, COLLINEAR, TOO_FEW_CALLS = range(len(STATUSES))
SMALLEST_P = 1e-300
_MODELS = len(MODELS)
CODING_OF = tuple(CODINGS[TERMS[model][0]] for model in MODELS)  # of each model's first term
LOG10_E = math.log10(math.e)
_TILE = 200  # variants
_INDICATOR = _MODELS  # After the models' own tests comes that of the genotypic model's better term.


class Scores(NamedTuple):
    """One trait's results. The last axis is variants, and NaN stands for NA."""

    status: Array  # positions in STATUSES
    best_model: Array  # positions in MODELS, or -1
    log10_bf: Array  # (models, variants)
    log10_bf_average: Array
    probability: Array  # (models, variants), given an association
    probability_association: Array
    best_model_probability: Array
    effects: Array  # (4, variants): the best model's beta and its SD, then those of dominance
    least_squares: Array  # (2, variants): the additive effect (or log odds ratio) and its error
    p: Array  # (models, variants)
    p_least: Array
    neg_log10_p_least: Array


class Scorer(NamedTuple):
    """The settings that turn moments into scores."""

    prior: Hyperparameters
    prior_odds: float
    model_weights: Array
    log10_weights: Array
    min_genotype_count: int

    @classmethod
    def of(cls, prior: ScanPrior, min_genotype_count: int) -> "Scorer":
        odds, weights = float(prior.prior_odds), np.array(prior.model_weights, float)
        return cls(Hyperparameters.of(prior), odds, weights, np.log10(weights), min_genotype_count)

    def scores(self, moments: Moments, trait: int, threads: int | None = None) -> Scores:
        out = self.blank(moments.counts, moments.from_dosages)
        map_blocks(partial(_score, moments, trait, self, out), len(moments.counts), threads, TASK)
        return out

    def blank(self, counts: Array, from_dosages: Array) -> Scores:
        """Scores that are yet to be filled, for variants with these genotype counts."""
        variants = len(counts)

        def blank(*rows: int) -> Array:
            return np.full((*rows, variants), np.nan)

        restricted = additive_only(counts, self.min_genotype_count) | from_dosages
        status = np.where(restricted, ADDITIVE_ONLY, OK)
        return Scores(
            status=status.astype(np.uint8),
            best_model=np.full(variants, -1, np.int8),
            log10_bf=blank(_MODELS),
            log10_bf_average=blank(),
            probability=blank(_MODELS),
            probability_association=blank(),
            best_model_probability=blank(),
            effects=blank(4),
            least_squares=blank(2),
            p=blank(_MODELS),
            p_least=blank(),
            neg_log10_p_least=blank(),
        )


class _Tile(NamedTuple):
    """What the steps hand on. The last axis is variants."""

    loci: Array  # the numbers of a `Conjugate`
    fitted: Array  # (models, variants)
    shares: Array  # (tests, variants): of the trait, explained by least squares; -1 if untested
    freedom: Array  # (2, variants): what a model of one term leaves, and one of two
    indicator_p: Array


@kernel
def _score(
    moments: Moments, trait: int, scorer: Scorer, out: Scores, start: int, stop: int
) -> None:
    tile = _Tile(
        np.empty((9, _TILE)),
        np.empty((_MODELS, _TILE), np.bool_),
        np.empty((_MODELS + 1, _TILE)),
        np.empty((2, _TILE)),
        np.empty(_TILE),
    )
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        _prepare(moments, trait, scorer.prior, tile, out, first, last)
        for model in range(_MODELS):
            _fit(tile, scorer.prior, model, out.log10_bf[model][first:last])
        weigh_models(scorer, out, first, last)
        _estimate(tile, scorer.prior, out, first, last)
        _test_models(tile, out, first, last)
        _find_least_p(tile, out, first, last)


@inner
def _prepare(
    moments: Moments,
    trait: int,
    prior: Hyperparameters,
    tile: _Tile,
    out: Scores,
    start: int,
    stop: int,
) -> None:
    """Fill the tile, the statuses and the least-squares effects."""
    for at in range(stop - start):
        variant = max(start, 0) + at  # The compiler then drops its tests for negative indices.
        locus, shares = locus_of(moments, trait, variant), tile.shares[:, at]
        out.status[variant] = status = _choose_models(locus, out.status[variant], shares)
        for model in range(_MODELS):
            tile.fitted[model, at] = status == OK if model == GENOTYPIC else shares[model] >= 0
        if shares[ADDITIVE] >= 0:
            _additive_least_squares(locus, shares[ADDITIVE], variant, out)
        if status == OK and _has_two_terms(locus):
            shares[GENOTYPIC] = both = max(_two_term_share(locus), 0.0)
            # Each indicator is tested given the other: the recessive or co-dominant coding.
            other = min(shares[RECESSIVE], shares[CODOMINANT])
            shares[_INDICATOR] = (both - other) / (1 - other)
        tile.freedom[0, at], tile.freedom[1, at] = locus.freedom - 1, locus.freedom - 2
        _keep_locus(conjugate(locus, prior), tile.loci, at)


@inlined
def _keep_locus(locus: Conjugate, loci: Array, at: int) -> None:
    loci[0, at], loci[1, at], loci[2, at] = locus.gram
    loci[3, at], loci[4, at] = locus.products
    loci[5, at], loci[6, at] = locus.total, locus.null_total
    loci[7, at], loci[8, at] = locus.exponent, locus.unit


@inlined
def _kept_locus(loci: Array, at: int) -> Conjugate:
    gram, products = (loci[0, at], loci[1, at], loci[2, at]), (loci[3, at], loci[4, at])
    return Conjugate(gram, products, loci[5, at], loci[6, at], loci[7, at], loci[8, at])


@inlined
def _choose_models(locus: Locus, status: int, shares: Array) -> int:
    """Fill `shares` for the models that the variant can inform, and return its status."""
    for test in range(_MODELS + 1):
        shares[test] = -1.0
    heterozygotes, homozygotes = locus.classes
    if max(heterozygotes, homozygotes, locus.called - heterozygotes - homozygotes) == locus.called:
        return NO_VARIATION
    if locus.freedom < 2 or locus.total == 0:
        return TOO_FEW_CALLS
    informed = False
    for model in range(1, _MODELS):
        coding = CODING_OF[model]
        spread = dot(coding, times(locus.gram, coding))
        varies = spread > NEGLIGIBLE * dot(coding, locus.classes) > 0
        if varies and (status == OK or model == ADDITIVE):
            shares[model] = dot(coding, locus.products) ** 2 / (spread * locus.total)
            informed = True
    return status if informed else COLLINEAR


@inner
def _fit(tile: _Tile, prior: Hyperparameters, model: int, log10_bf: Array) -> None:
    loci, fitted, effects = tile.loci, tile.fitted[model], effect_prior(prior, model)
    for at in range(len(log10_bf)):
        log_bf = fit_model(_kept_locus(loci, at), effects).log_bayes_factor
        log10_bf[at] = LOG10_E * log_bf if fitted[at] else math.nan


@inner
def weigh_models(scorer: Scorer, out: Scores, start: int, stop: int) -> None:
    """Probabilities and the best model, from those Bayes factors that are not NaN."""
    average, association = out.log10_bf_average[start:stop], out.probability_association[start:stop]
    best, best_probability = out.best_model[start:stop], out.best_model_probability[start:stop]
    largest, weights, total = average, association, best_probability  # They hold the working.
    for at in range(len(best)):
        largest[at], weights[at], total[at] = -math.inf, 0.0, 0.0
    for model in range(_MODELS):
        log10_bf, log10_weight = out.log10_bf[model][start:stop], scorer.log10_weights[model]
        for at in range(len(best)):
            mass, leader = log10_bf[at] + log10_weight, best[at]
            best[at] = model if mass > largest[at] else leader
            largest[at] = mass if mass > largest[at] else largest[at]
    for model in range(_MODELS):
        log10_bf, log10_weight = out.log10_bf[model][start:stop], scorer.log10_weights[model]
        probability, weight = out.probability[model][start:stop], scorer.model_weights[model]
        for at in range(len(best)):
            probability[at] = mass = exp((log10_bf[at] + log10_weight - largest[at]) / LOG10_E)
            total[at] += mass if mass >= 0 else 0.0
            weights[at] += weight if mass >= 0 else 0.0
    for at in range(len(best)):
        known = 1.0 if total[at] > 0 else math.nan
        average[at] = known * largest[at] + LOG10_E * log(total[at] / weights[at])
        association[at] = 1 / (1 + exp(-average[at] / LOG10_E) / scorer.prior_odds)
        best_probability[at] = known / total[at]
    for model in range(_MODELS):
        probability = out.probability[model][start:stop]
        for at in range(len(best)):
            probability[at] *= best_probability[at]


@inner
def _estimate(tile: _Tile, prior: Hyperparameters, out: Scores, start: int, stop: int) -> None:
    for at in range(stop - start):
        variant = max(start, 0) + at
        best = out.best_model[variant]
        if best >= 0:
            fit = fit_model(_kept_locus(tile.loci, at), effect_prior(prior, best))
            write_effects(fit, variant, out)


@inlined
def write_effects(fit: ModelFit, variant: int, out: Scores) -> None:
    """From the fit of the variant's best model."""
    best = out.best_model[variant]
    # Contrasts of the class effects that give the coefficients of the model's terms.
    first = (0.0, 0.5) if best == GENOTYPIC else (0.0, 1.0) if best == RECESSIVE else (1.0, 0.0)
    for term in range(2 if best == GENOTYPIC else 1):
        contrast = (1.0, -0.5) if term else first
        out.effects[2 * term, variant] = dot(contrast, fit.effects)
        out.effects[2 * term + 1, variant] = math.sqrt(
            dot(contrast, times(fit.covariance, contrast))
        )


@inner
def _test_models(tile: _Tile, out: Scores, start: int, stop: int) -> None:
    for model in range(1, _MODELS):
        student_p(tile.shares[model], tile.freedom[0], out.p[model][start:stop])
    student_p(tile.shares[_INDICATOR], tile.freedom[1], tile.indicator_p[: stop - start])
    both, freedom, p = tile.shares[GENOTYPIC], tile.freedom[1], out.p[GENOTYPIC][start:stop]
    for at in range(len(p)):
        value = exp(log_two_term_p(both[at], freedom[at]))
        p[at] = value if both[at] >= 0 else math.nan
    for model in range(_MODELS):
        p = out.p[model][start:stop]
        for at in range(len(p)):
            p[at] = SMALLEST_P if p[at] < SMALLEST_P else p[at]


@inner
def _find_least_p(tile: _Tile, out: Scores, start: int, stop: int) -> None:
    least, neg_log10 = out.p_least[start:stop], out.neg_log10_p_least[start:stop]
    for test in range(1, _MODELS + 1):
        p = tile.indicator_p if test == _INDICATOR else out.p[test][start:stop]
        for at in range(len(least)):
            least[at] = p[at] if (p[at] < least[at]) | math.isnan(least[at]) else least[at]
    for at in range(len(least)):
        value = abs(LOG10_E * log(least[at]))
        neg_log10[at] = value if least[at] >= 0 else math.nan
    for at in range(len(least)):
        if least[at] <= SMALLEST_P:
            least[at], neg_log10[at] = SMALLEST_P, -LOG10_E * _least_log_p(tile, at)


@inner
def _least_log_p(tile: _Tile, at: int) -> float:
    least = 0.0
    for test in range(1, _MODELS + 1):
        freedom = tile.freedom[int(test == _INDICATOR), at]
        least = min(least, log_student_p(tile.shares[test, at], freedom))
    return least


@inlined
def _additive_least_squares(locus: Locus, share: float, variant: int, out: Scores) -> None:
    coding = CODING_OF[ADDITIVE]
    spread = dot(coding, times(locus.gram, coding))
    noise = locus.total * max(1 - share, 0.0) / (locus.freedom - 1)
    out.least_squares[0, variant] = dot(coding, locus.products) / spread
    out.least_squares[1, variant] = math.sqrt(noise / spread)


@inlined
def _has_two_terms(locus: Locus) -> bool:
    g11, g12, g22 = locus.gram
    floor = NEGLIGIBLE * (g11 * locus.classes[1] + g22 * locus.classes[0])
    return locus.freedom > 2 and min(g11, g22) > 0 and g11 * g22 - g12 * g12 > floor


@inlined
def _two_term_share(locus: Locus) -> float:
    g11, g12, g22 = locus.gram
    explained = dot(locus.products, times((g22, -g12, g11), locus.products))
    return explained / ((g11 * g22 - g12 * g12) * locus.total)
