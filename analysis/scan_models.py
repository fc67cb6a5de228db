"""The scans that take a pass for each trait: with a polygenic background, or of a binary trait."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from ..data.cohort import Cohort
from ..data.compiled import Array
from ..models.background import Background, Decorrelator
from ..models.binary_moments import (
    LOGISTIC_VARIANCE,
    binary_moment_blocks,
    fit_null,
    score_misfit,
)
from ..models.mixed_moments import Responses, mixed_moment_blocks, restricted_deviance
from .scan_binary import binary_scores
from .scan_scores import Scorer, Scores

_PERMUTATIONS_PER_PASS = 512
_STRATUM = 0.25  # the width in log odds within which cases and controls change places


class MixedScan:
    """A quantitative trait with a polygenic background."""

    def __init__(self, cohort: Cohort, scorer: Scorer, threads: int | None) -> None:
        self._cohort, self._scorer, self._threads = cohort, scorer, threads
        self._background = Background(cohort, threads)
        self._share = self._background.best_share(partial(restricted_deviance, cohort), 1.0)

    def account(self) -> dict[str, Any]:
        return _account(self._background, self._share)

    def _nulls(self) -> Iterator[tuple[range, Decorrelator, Array]]:
        """Each chromosome, with the trait's decorrelated residuals."""
        cohort = self._cohort
        # These weights make the mean variance 1, so the prior has its usual scale.
        roots = np.full(cohort.sample_count, (1 - self._share) ** -0.5)
        for variants, covariance in self._background.covariances(self._share, 1 - self._share):
            white = Decorrelator.of(covariance, cohort.basis, roots)
            yield variants, white, white.fit(cohort.residualise(cohort.trait))[1]

    def _scores(
        self, variants: range, white: Decorrelator, residuals: Array
    ) -> Iterator[tuple[int, int, Scores]]:
        """A block's first variant, a column of `residuals`, and its scores."""
        responses = Responses(white.back(residuals), np.square(residuals).sum(axis=0))
        for start, moments in mixed_moment_blocks(
            self._cohort, variants, white.precision(), responses, self._threads
        ):
            for column in range(residuals.shape[1]):
                yield start, column, self._scorer.scores(moments, column, self._threads)

    def blocks(self) -> Iterator[tuple[int, Scores]]:
        for variants, white, residuals in self._nulls():
            for start, _, scores in self._scores(variants, white, residuals[:, None]):
                yield start, scores

    def permuted(self, count: int, seed: int) -> Iterator[tuple[int, Scores]]:
        """Every chromosome permutes its own decorrelated residuals, by the same permutations."""
        for variants, white, residuals in self._nulls():
            rng = np.random.default_rng(seed)
            for batch in batched(range(count), _PERMUTATIONS_PER_PASS):
                shuffled = white.project(np.array([rng.permutation(residuals) for _ in batch]).T)
                for _, column, scores in self._scores(variants, white, shuffled):
                    yield batch[column], scores


class BinaryScan:
    """A binary trait, with or without a polygenic background."""

    def __init__(self, cohort: Cohort, scorer: Scorer, threads: int | None) -> None:
        self._cohort, self._scorer, self._threads = cohort, scorer, threads
        self._background, self._share = None, 0.0
        if cohort.structure and cohort.structure.polygenic:
            self._background, misfit = (
                Background(cohort, threads),
                partial(score_misfit, cohort),
            )
            self._share = self._background.best_share(misfit, LOGISTIC_VARIANCE)

    def account(self) -> dict[str, Any]:
        return _account(self._background, self._share) if self._background else {}

    def _scores(
        self, cohort: Cohort, variants: range, covariance: Array | None
    ) -> Iterator[tuple[int, Scores]]:
        for start, moments in binary_moment_blocks(cohort, variants, covariance, self._threads):
            yield start, binary_scores(self._scorer, moments, self._threads)

    def blocks(self) -> Iterator[tuple[int, Scores]]:
        if self._background is None:
            yield from self._scores(self._cohort, range(self._cohort.variant_count), None)
            return
        for variants, covariance in self._background.covariances(self._share, LOGISTIC_VARIANCE):
            yield from self._scores(self._cohort, variants, covariance)

    def permuted(self, count: int, seed: int) -> Iterator[tuple[int, Scores]]:
        """Cases and controls change places with samples of about the same fitted risk."""
        cohort, rng = self._cohort, np.random.default_rng(seed)
        log_odds = fit_null(cohort, None)[0].log_odds
        strata = np.rint((log_odds - log_odds.min()) / _STRATUM)
        for permutation in range(count):
            trait = np.empty(cohort.sample_count)
            trait[np.argsort(strata)] = cohort.trait[np.lexsort((rng.random(len(trait)), strata))]
            shuffled = replace(cohort, trait=trait)
            for _, scores in self._scores(shuffled, range(cohort.variant_count), None):
                yield permutation, scores


def _account(background: Background, share: float) -> dict[str, Any]:
    return {"polygenic_share": share, "leaves_chromosome_out": background.leaves_chromosome_out}
