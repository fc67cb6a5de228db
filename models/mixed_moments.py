"""The scan's moments under a polygenic background, by generalised least squares.

As in `moments`, each variant uses its called samples. Leaving out the set m is the same as giving
each of them a covariate, which turns P into P - P[:, m] P[m, m]^-1 P[m, :].
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..data.cohort import Cohort
from ..data.compiled import Array, map_blocks
from ..data.expected_codings import class_counts, expected_indicators
from .background import Decorrelator
from .moments import NEGLIGIBLE, Moments

BLOCK, DENSE_TASK = 4096, 128  # variants


class Responses(NamedTuple):
    products: Array  # (samples, traits): P y
    total: Array  # (traits,): y'P y


def restricted_deviance(cohort: Cohort, covariance: Array) -> float:
    """-2 log likelihood of the null model's contrasts, at the best noise variance."""
    white = Decorrelator.of(covariance, cohort.basis, np.ones(cohort.sample_count))
    residuals = white.fit(cohort.residualise(cohort.trait))[1]
    contrasts = cohort.sample_count - cohort.basis.shape[1]
    return contrasts * np.log(residuals @ residuals) + white.log_determinant


def gram_under(precision: Array, classes: Array) -> tuple[Array, Array]:
    """Z'PZ as in `Moments`, and PZ in the shape of `classes`."""
    weighted = (classes.reshape(-1, len(precision)) @ precision).reshape(classes.shape)
    pairs = ((0, 0), (0, 1), (1, 1))
    return np.column_stack([np.vecdot(classes[a], weighted[b]) for a, b in pairs]), weighted


def mixed_moment_blocks(
    cohort: Cohort, variants: range, precision: Array, responses: Responses, threads: int | None
) -> Iterator[tuple[int, Moments]]:
    """Each block's first variant and its moments."""
    for start in variants[::BLOCK]:
        block = np.arange(start, min(start + BLOCK, variants.stop))
        yield start, _block(cohort, block, precision, responses, threads)


def _block(
    cohort: Cohort, variants: Array, precision: Array, responses: Responses, threads: int | None
) -> Moments:
    size, traits = len(variants), len(responses.total)
    out = Moments(
        counts=class_counts(cohort, variants),
        freedom=np.full(size, cohort.sample_count - cohort.basis.shape[1]),
        gram=np.empty((size, 3)),
        products=np.empty((traits, size, 2)),
        total=np.repeat(responses.total[:, None], size, axis=1),
        mean=np.zeros((traits, size)),  # Only the literal prior reads it.
        from_dosages=cohort.genotypes.select_variants(variants).from_dosages,
    )
    informative = precision.diagonal() > NEGLIGIBLE

    def fill(start: int, stop: int) -> None:
        classes, uncalled = expected_indicators(cohort.genotypes, variants[start:stop])
        out.gram[start:stop], weighted = gram_under(precision, classes)
        out.products[:, start:stop] = (classes @ responses.products).T
        for at in np.flatnonzero(out.counts[start:stop, 3]).tolist():
            if len(missing := np.flatnonzero(uncalled[at] & informative)):
                columns = np.hstack([weighted[:, at, missing].T, responses.products[missing]])
                _remove_samples(precision[np.ix_(missing, missing)], columns, start + at, out)

    map_blocks(fill, size, threads, DENSE_TASK)
    out.total[out.total < NEGLIGIBLE * responses.total[:, None]] = 0.0
    return out


def _remove_samples(precision: Array, columns: Array, variant: int, out: Moments) -> None:
    """`precision` is P[m, m], which can be singular, and `columns` is P[m, :] [Z y]."""
    factor, order, rank, _ = lapack.dpstrf(precision, tol=NEGLIGIBLE)
    white = lapack.dtrtrs(factor[:rank, :rank], columns[order[:rank] - 1], trans=1)[0]
    classes, traits = white[:, :2], white[:, 2:]
    out.freedom[variant] -= rank
    out.gram[variant] -= (classes.T @ classes).ravel()[[0, 1, 3]]
    out.products[:, variant] -= traits.T @ classes
    out.total[:, variant] -= np.square(traits).sum(axis=0)
