"""The scan's table, a block of variants at a time."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import polars as pl

from ...data.cohort import VARIANT_COLUMNS, Cohort
from ...data.compiled import Array
from ...data.expected_codings import class_counts
from ...data.workers import Task, Workers
from ...models.moments import LEAST_BLOCK, TRAITS_PER_PASS, Design, moment_blocks
from ...models.scan_prior import MODELS
from .scores import STATUSES, Scorer, Scores

_COUNT_COLUMNS = ("n_major_homozygous", "n_heterozygous", "n_minor_homozygous")
_EFFECT_COLUMNS = ("beta", "beta_sd", "beta_dominance", "beta_dominance_sd")
_LOGISTIC_COLUMNS = {"ols_beta_additive": "ml_beta_additive", "ols_se_additive": "ml_se_additive"}
_STATUSES = pl.Series("status", STATUSES, pl.Enum(STATUSES))
_BEST_MODELS = pl.Series("best_model", [*MODELS, "NA"], pl.Enum([*MODELS, "NA"]))


class Rows(NamedTuple):
    """A block of one trait's table, as it is computed."""

    variants: pl.DataFrame  # the leading columns: one object for all the traits of a pass
    scores: pl.DataFrame  # with NaN and "NA" for null, which would cost a copy

    def table(self) -> pl.DataFrame:
        scores = self.scores.fill_nan(None).with_columns(
            pl.col("status", "best_model").cast(pl.String).replace("NA", None)
        )
        return self.variants.hstack(scores)

    def take(self, rows: Array) -> "Rows":
        return Rows(self.variants[rows], self.scores[rows])


def table_blocks(
    cohorts: Sequence[Cohort], scorer: Scorer, workers: Workers
) -> Iterator[tuple[int, Rows]]:
    """A cohort's position, with the next rows of its table."""

    def tasks() -> Iterator[Task]:
        for positions in shared_passes(cohorts):
            cohort = cohorts[positions[0]]
            traits = np.column_stack([cohorts[position].trait for position in positions])
            shared, design = workers.share(cohort), Design.of(cohort, traits)
            for variants in workers.pieces(range(cohort.variant_count), LEAST_BLOCK):
                yield shared, design, variants, positions, scorer, workers.threads

    for blocks in workers.map(_score_pass, tasks()):
        for position, start, counts, scores in blocks:
            if counts is not None:
                variants = _leading_columns(cohorts[position], start, counts)
            yield position, Rows(variants, pl.DataFrame(_score_columns(scores)))


def _score_pass(
    cohort: Cohort,
    design: Design,
    variants: range,
    positions: Sequence[int],
    scorer: Scorer,
    threads: int | None,
) -> Iterator[tuple[int, int, Array | None, Scores]]:
    """A trait's position, a block's start, its counts if they are new, and its scores."""
    for start, moments in moment_blocks(cohort, design, variants, threads):
        for trait, position in enumerate(positions):
            counts = None if trait else moments.counts
            yield position, start, counts, scorer.scores(moments, trait, threads)


def rows_of(cohort: Cohort, start: int, scores: Scores) -> Rows:
    """The rows of a trait that has a pass of its own, from the variant `start`."""
    counts = class_counts(cohort, slice(start, start + len(scores.status)))
    frame = pl.DataFrame(_score_columns(scores))
    frame = frame if cohort.case is None else frame.rename(_LOGISTIC_COLUMNS)
    return Rows(_leading_columns(cohort, start, counts), frame)


def shared_passes(cohorts: Sequence[Cohort]) -> list[tuple[int, ...]]:
    """Groups of cohorts that differ only in their traits."""
    groups: dict[int, list[int]] = {}
    for position, cohort in enumerate(cohorts):
        leader = next((first for first in groups if _same_design(cohorts[first], cohort)), position)
        groups.setdefault(leader, []).append(position)
    return [batch for group in groups.values() for batch in batched(group, TRAITS_PER_PASS)]


def _same_design(first: Cohort, second: Cohort) -> bool:
    shared = ("genotypes", "variants", "samples")
    same_calls = all(getattr(first, part) is getattr(second, part) for part in shared)
    return same_calls and np.array_equal(first.covariates, second.covariates)


def _leading_columns(cohort: Cohort, start: int, counts: Array) -> pl.DataFrame:
    named = cohort.variants[list(VARIANT_COLUMNS)].slice(start, len(counts))
    classes = np.array(counts[:, :3].round().T, np.int32, order="C")
    called = pl.Series("n", (counts[:, 0] + counts[:, 1] + counts[:, 2]).astype(np.int32))
    return named.hstack([called, *map(pl.Series, _COUNT_COLUMNS, classes)])


def _score_columns(scores: Scores) -> list[pl.Series]:
    def numbers(columns: dict[str, Array]) -> list[pl.Series]:
        return [pl.Series(name, values) for name, values in columns.items()]

    def by_model(prefix: str, rows: Array) -> dict[str, Array]:
        return {f"{prefix}_{model}": row for model, row in zip(MODELS, rows, strict=True)}

    best = {
        "best_model_probability": scores.best_model_probability,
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
        _STATUSES.gather(scores.status.astype(np.uint32)),
        *numbers(bayesian),
        _BEST_MODELS.gather(scores.best_model),
        *numbers(best | frequentist),
    ]
