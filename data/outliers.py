"""Traits whose extreme values would pass for the effects of rare genotypes.

The linear model takes its noise for normal. When a few samples hold much of a trait's variance,
some variant among thousands is carried by those few, and looks certain. In a cross, the latent
genotypes of those few bend to fit them. Ranks have no such samples.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from .cohort import Cohort
from .compiled import Array
from .errors import InputError
from .population import Population

_MOST_KURTOSIS = 7.0  # The normal has 3, the Laplace 6 and the exponential 9.
_MOST_SKEWNESS = 1.2  # of a cross's trait. One dominant QTL in an F2 can give 1.15.
_FALSE_ALARMS = 1e-4  # A bound on the share of normal traits that seem to have an outlier.
_FEWEST_CARRIERS = 5
_WAY_OUT = "--keep-outliers (keep_outliers=True in Python)"
_GUARDED = f"rank-normalised, on the scale of the bulk of its values. {_WAY_OUT} prevents this."


def rank_normal[P: Population](cohort: P) -> P:
    """The cohort with its trait's ranks as standard normal scores. Ties share a score.

    A binary or ordinal trait stays as it is.
    """
    if len(cohort.levels):
        return cohort
    note = f"Trait {cohort.trait_name} is rank-normalised, as asked. Effects are in its SDs."
    return _noted(replace(cohort, trait=_normal_scores(cohort.trait)), note)


def guard_outliers[P: Population](cohort: P, keep_outliers: bool = False) -> P:
    """The cohort or cross itself if its trait is ordinary, or else with the trait rank-normalised.

    The scores are scaled to follow the bulk of the values, so effects keep about their units.
    `fit` and `scan` call this, and `cohort.notes` says what it did.
    """
    if keep_outliers or not (fault := heavy_tails(cohort)):
        return cohort
    guarded = replace(cohort, trait=_in_own_units(cohort.trait))
    if heavy_tails(guarded) and _is_ordinary(guarded.trait - guarded.trait.mean(), 1):
        residual = guarded.residualise(guarded.trait)  # It is extreme only for its covariates.
        guarded = replace(cohort, trait=guarded.trait - residual + _in_own_units(residual))
    if _has_outlier(guarded.residualise(guarded.trait), cohort.basis.shape[1]):
        raise InputError(
            f"Trait {cohort.trait_name} {fault}, and so many of its values are tied that ranks do "
            f"not help. A few samples would decide the result. To accept that, give {_WAY_OUT}. "
            + furthest(cohort)
        )
    logging.getLogger(__package__).warning(furthest(cohort), extra={"private": True})
    return _noted(
        guarded,
        f"Trait {cohort.trait_name} {fault}, which could create false findings. So it is "
        + _GUARDED,
    )


def is_guarded(notes: Iterable[str]) -> bool:
    """Whether a cohort's notes say that `guard_outliers` has replaced its trait."""
    return any(note.endswith(_GUARDED) for note in notes)


def heavy_tails(cohort: Population) -> str | None:
    """What is wrong with the tails that the covariates leave, unless one SNP accounts for it."""
    residual, rank = cohort.residualise(cohort.trait), cohort.basis.shape[1]
    residual = residual / np.abs(residual).max()
    if len(cohort.levels):
        return None
    if _is_ordinary(residual, rank):
        return None if isinstance(cohort, Cohort) else _skew(residual)
    if isinstance(cohort, Cohort) and _is_major_locus(cohort, residual):
        return None
    return f"has outliers or a long tail (kurtosis {_kurtosis(residual):.1f})"


def _skew(residual: Array) -> str | None:
    """Latent genotypes absorb a skew that is too mild to single out a cohort's rare genotypes."""
    skewness = np.mean(residual**3) / np.mean(residual**2) ** 1.5
    if abs(skewness) <= max(_MOST_SKEWNESS, 4 * (6 / len(residual)) ** 0.5):  # Or four SEs.
        return None
    return f"has a long tail (skewness {skewness:.1f})"


def furthest(cohort: Population) -> str:
    """For the terminal, and never for a result, which names no sample."""
    at = int(np.abs(cohort.residualise(cohort.trait)).argmax())
    return (
        f"The furthest value of {cohort.trait_name} is that of sample {cohort.samples['IID'][at]}: "
        f"{cohort.trait[at]:g}."
    )


def _is_ordinary(residual: Array, rank: int) -> bool:
    return _kurtosis(residual) <= _MOST_KURTOSIS and not _has_outlier(residual, rank)


def _shares(residual: Array) -> Array:
    """Each sample's share of the sum of squares."""
    squares = (residual / np.abs(residual).max()) ** 2
    return squares / squares.sum()


def _kurtosis(residual: Array) -> float:
    return float(len(residual) * (_shares(residual) ** 2).sum())


def _has_outlier(residual: Array, rank: int) -> bool:
    """Grubbs's test, with the tail of a share of squares bounded by (1 - share)^(freedom / 2)."""
    samples = len(residual)
    share, freedom = _shares(residual).max() * samples / (samples - 1), samples - rank - 1
    return bool(samples * max(1 - share, 0) ** (freedom / 2) < _FALSE_ALARMS)


def _is_major_locus(cohort: Cohort, residual: Array) -> bool:
    """Whether the best SNP explains half of the variance, and leaves ordinary noise."""
    counts, sums = cohort.counts[:, 1:3], cohort.genotypes.class_sums(residual[:, None])[:, :, 0]
    carriers = counts.sum(axis=1)
    between = (sums**2 / np.maximum(counts, 1)).sum(axis=1)
    between += sums.sum(axis=1) ** 2 / np.maximum(len(residual) - carriers, 1)
    best = int(np.argmax(between * (carriers >= _FEWEST_CARRIERS)))
    if carriers[best] < _FEWEST_CARRIERS:
        return False
    copies = cohort.genotypes.copies(np.array([best]))[:, 0]
    dominance = [copies == 1] * int(counts[best].min() >= _FEWEST_CARRIERS)
    design, called = np.column_stack([cohort.basis, copies, *dominance]), copies >= 0
    left = residual[called] - design[called] @ np.linalg.lstsq(design[called], residual[called])[0]
    unexplained = left @ left / (residual[called] @ residual[called])
    return unexplained < 1e-12 or (unexplained < 0.5 and _is_ordinary(left, design.shape[1]))


def _normal_scores(values: Array) -> Array:
    from scipy.special import ndtri  # Slow to import, and most traits do not need it.

    return ndtri((pl.Series(values).rank("average").to_numpy() - 0.5) / len(values))


def _in_own_units(values: Array) -> Array:
    scores, middle = _normal_scores(values), np.median(values)
    scores -= np.median(scores)
    return middle + scores * np.median((values - middle)[scores != 0] / scores[scores != 0])


def _noted[P: Population](cohort: P, note: str) -> P:
    return cohort if note in cohort.notes else replace(cohort, notes=(*cohort.notes, note))
