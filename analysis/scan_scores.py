"""Bayes factors, model probabilities, effects and p-values for a block of variants."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, kernel, map_blocks
from ..models.codings import CODINGS, additive_only
from ..models.moments import NEGLIGIBLE, TASK, Moments
from ..models.polynomial import (
    Hyperparameters,
    Locus,
    ModelFit,
    conjugate,
    dot,
    fit_model,
    locus_of,
    times,
)
from ..models.scan_prior import (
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


class Scores(NamedTuple):
    """One trait's results. The last axis is variants, and NaN stands for NA."""

    status: Array  # positions in STATUSES
    best_model: Array  # positions in MODELS, or -1
    log10_bf: Array  # (models, variants)
    log10_bf_average: Array
    probability: Array  # (models, variants), given an association
    probability_association: Array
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
    min_genotype_count: int

    @classmethod
    def of(cls, prior: ScanPrior, min_genotype_count: int) -> "Scorer":
        weights = np.array(prior.model_weights, float)
        return cls(Hyperparameters.of(prior), float(prior.prior_odds), weights, min_genotype_count)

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
            effects=blank(4),
            least_squares=blank(2),
            p=blank(_MODELS),
            p_least=blank(),
            neg_log10_p_least=blank(),
        )


@kernel
def _score(
    moments: Moments, trait: int, scorer: Scorer, out: Scores, start: int, stop: int
) -> None:
    # The share of the trait that each model explains by least squares, or -1 if it is not fitted.
    shares = np.empty(_MODELS)
    for variant in range(start, stop):
        locus = locus_of(moments, trait, variant)
        out.status[variant] = _choose_models(locus, out.status[variant], shares)
        if out.status[variant] > ADDITIVE_ONLY:
            continue
        shared = conjugate(locus, scorer.prior)
        for model in range(_MODELS):
            if shares[model] >= 0:
                log_bf = fit_model(shared, scorer.prior, model).log_bayes_factor
                out.log10_bf[model, variant] = LOG10_E * log_bf
        weigh_models(scorer, shares, variant, out)
        write_effects(fit_model(shared, scorer.prior, out.best_model[variant]), variant, out)
        _test_models(locus, shares, variant, out)


@inlined
def _choose_models(locus: Locus, status: int, shares: Array) -> int:
    """Fill `shares` for the models that the variant can inform, and return its status."""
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
        else:
            shares[model] = -1.0
    shares[GENOTYPIC] = 0.0 if status == OK else -1.0
    return status if informed else COLLINEAR


@inlined
def weigh_models(scorer: Scorer, shares: Array, variant: int, out: Scores) -> None:
    """Probabilities from the Bayes factors of the models whose `shares` are not negative."""
    largest = -math.inf
    for model in range(_MODELS):
        if shares[model] >= 0:
            largest = max(largest, out.log10_bf[model, variant] / LOG10_E)
    total = total_weight = most = 0.0
    for model in range(_MODELS):
        if shares[model] >= 0:
            relative = math.exp(out.log10_bf[model, variant] / LOG10_E - largest)
            out.probability[model, variant] = mass = scorer.model_weights[model] * relative
            total, total_weight = total + mass, total_weight + scorer.model_weights[model]
            if mass > most:
                most, out.best_model[variant] = mass, model
    for model in range(_MODELS):
        out.probability[model, variant] /= total
    average = largest + math.log(total / total_weight)
    out.log10_bf_average[variant] = LOG10_E * average
    out.probability_association[variant] = 1 / (1 + math.exp(-average) / scorer.prior_odds)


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


@inlined
def _test_models(locus: Locus, shares: Array, variant: int, out: Scores) -> None:
    least, strongest, freedom = 2.0, 0.0, locus.freedom - 1
    for model in range(1, _MODELS):
        if shares[model] >= 0:
            p = student_p(shares[model], freedom)
            out.p[model, variant] = max(p, SMALLEST_P)
            least, strongest = min(least, p), max(strongest, shares[model])
    log_least = _log_p(least, strongest, freedom)
    if shares[ADDITIVE] >= 0:
        _additive_least_squares(locus, shares[ADDITIVE], variant, out)
    if shares[GENOTYPIC] >= 0 and _has_two_terms(locus):
        both = _two_term_share(locus)
        out.p[GENOTYPIC, variant] = max(math.exp(log_two_term_p(both, freedom - 1)), SMALLEST_P)
        # Each indicator is tested given the other, which is the recessive or co-dominant coding.
        other = min(shares[RECESSIVE], shares[CODOMINANT])
        added = (both - other) / (1 - other)
        if added > strongest:  # With one degree of freedom less, it cannot win otherwise.
            p = student_p(added, freedom - 1)
            least, log_least = min(least, p), min(log_least, _log_p(p, added, freedom - 1))
    out.p_least[variant] = max(least, SMALLEST_P)
    out.neg_log10_p_least[variant] = abs(LOG10_E * log_least)


@inlined
def _log_p(p: float, share: float, freedom: int) -> float:
    return math.log(p) if p > SMALLEST_P else log_student_p(share, freedom)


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
