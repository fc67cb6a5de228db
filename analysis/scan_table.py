"""The scan's table, a block of variants at a time."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
import polars as pl

from ..data.cohort import VARIANT_COLUMNS, Cohort
from ..data.compiled import Array
from ..models.moments import TRAITS_PER_PASS, moment_blocks
from ..models.scan_prior import MODELS
from .scan_scores import STATUSES, Scorer, Scores

_COUNT_COLUMNS = ("n_major_homozygous", "n_heterozygous", "n_minor_homozygous")
_EFFECT_COLUMNS = ("beta", "beta_sd", "beta_dominance", "beta_dominance_sd")


def table_blocks(
    cohorts: Sequence[Cohort], scorer: Scorer, threads: int | None
) -> Iterator[tuple[int, pl.DataFrame]]:
    """A cohort's position, with the next rows of its table."""
    for positions in _shared_passes(cohorts):
        cohort = cohorts[positions[0]]
        traits = np.column_stack([cohorts[position].trait for position in positions])
        for start, moments in moment_blocks(cohort, traits, threads):
            counts = _count_columns(moments.counts)
            for trait, position in enumerate(positions):
                variants = cohorts[position].variants.slice(start, len(moments.counts))
                scores = _score_columns(scorer.scores(moments, trait, threads))
                yield position, pl.DataFrame([*variants[list(VARIANT_COLUMNS)], *counts, *scores])


def _shared_passes(cohorts: Sequence[Cohort]) -> list[tuple[int, ...]]:
    """Groups of cohorts that differ only in their traits."""
    groups: dict[int, list[int]] = {}
    for position, cohort in enumerate(cohorts):
        leader = next((first for first in groups if _same_design(cohorts[first], cohort)), position)
        groups.setdefault(leader, []).append(position)
    return [batch for group in groups.values() for batch in batched(group, TRAITS_PER_PASS)]


def _same_design(first: Cohort, second: Cohort) -> bool:
    same_genotypes = first.genotypes is second.genotypes
    return same_genotypes and np.array_equal(first.covariates, second.covariates)


def _count_columns(counts: Array) -> list[pl.Series]:
    classes = np.array(counts[:, :3].T, np.int32, order="C")
    called = pl.Series("n", classes.sum(axis=0, dtype=np.int32))
    return [called, *map(pl.Series, _COUNT_COLUMNS, classes)]


def _score_columns(scores: Scores) -> list[pl.Series]:
    def numbers(columns: dict[str, Array]) -> list[pl.Series]:
        return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]

    def by_model(prefix: str, rows: Array) -> dict[str, Array]:
        return {f"{prefix}_{model}": row for model, row in zip(MODELS, rows, strict=True)}

    best = {
        "best_model_probability": np.fmax.reduce(scores.probability),
        **dict(zip(_EFFECT_COLUMNS, scores.effects, strict=True)),
    }
    bayesian = {
        **by_model("log10_bf", scores.log10_bf),
        "log10_bf_average": scores.log10_bf_average,
        "probability_association": scores.probability_association,
        **by_model("probability", scores.probability),
    }
    frequentist = {
        **by_model("p", scores.p),
        "p_least_uncorrected": scores.p_least,
        "neg_log10_p_least_uncorrected": scores.neg_log10_p_least,
        "ols_beta_additive": scores.least_squares[0],
        "ols_se_additive": scores.least_squares[1],
    }
    return [
        pl.Series("status", STATUSES).gather(scores.status),
        *numbers(bayesian),
        pl.Series("best_model", [*MODELS, None]).gather(scores.best_model),
        *numbers(best | frequentist),
    ]
