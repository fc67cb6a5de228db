"""Whether samples are related or stratified, from a bounded part of their genotypes.

Two distant thirds of the genome each give a kinship, A and B. Among unrelated samples they are
independent, however strong the linkage disequilibrium within each. Relatives and populations make
them covary. The samples' number times the mean of A_ij B_ij over pairs is the *excess*: about what
a fully heritable polygenic trait would add to the inflation of single-variant tests.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .cohort import Cohort
from .compiled import Array
from .markers import centred_copies, choose_markers
from .population import covariate_basis

_MOST_SAMPLES = 10_000
_MOST_PER_THIRD, _FEWEST_PER_THIRD, _LEAST_FREQUENCY = 512, 30, 0.05
_LEAST_EXCESS, _LEAST_ERRORS = 0.01, 6.0
# Thirds of one chromosome are distant if this far apart; in variants, if they have no positions.
_DISTANT_BASES, _DISTANT_VARIANTS = 5_000_000, 1000


class Relatedness(NamedTuple):
    excess: float | None  # None if there are too few common variants to tell
    detected: bool


def measure_relatedness(cohort: Cohort) -> Relatedness:
    """The resemblance between samples that the covariates leave."""
    markers = choose_markers(cohort, 3 * _MOST_PER_THIRD, _LEAST_FREQUENCY)
    if (third := len(markers) // 3) < _FEWEST_PER_THIRD:
        return Relatedness(None, False)
    subset, basis = _some_samples(cohort)
    first, last = (_residuals(subset, basis, part) for part in (markers[:third], markers[-third:]))
    across = _covariance(first, last, basis)
    if (record := cohort.structure) and record.markers is not None:
        across -= record.pcs / len(record.markers) ** 2  # Components tie the thirds by their noise.
    excess = round((cohort.sample_count - 1) * across, 4)
    if excess < _LEAST_EXCESS:
        return Relatedness(excess, False)
    within = np.sqrt(abs(_covariance(first, first, basis) * _covariance(last, last, basis)))
    error = within * np.sqrt(2) / (len(basis) - basis.shape[1])
    # Nearby thirds covary by linkage too, but then far less than markers of one third do.
    unlinked = _are_distant(cohort, markers[third - 1], markers[-third])
    unlinked |= across > (within - 1 / third) / 2
    return Relatedness(excess, bool(unlinked and across > _LEAST_ERRORS * error))


def _some_samples(cohort: Cohort) -> tuple[Cohort, Array]:
    """A random choice, because even thinning would part relatives, who tend to be adjacent."""
    if cohort.sample_count <= _MOST_SAMPLES:
        return cohort, cohort.basis
    chosen = np.sort(np.random.default_rng(0).choice(cohort.sample_count, _MOST_SAMPLES, False))
    subset = replace(cohort, genotypes=cohort.genotypes.select_samples(chosen))
    return subset, covariate_basis(cohort.covariates[chosen])


def _residuals(cohort: Cohort, basis: Array, markers: Array) -> Array:
    """Columns whose outer product is a kinship with a diagonal of about 1."""
    columns, basis = centred_copies(cohort, markers, np.float32).T, basis.astype(np.float32)
    columns -= (columns @ basis) @ basis.T
    squares = np.einsum("ij,ij->i", columns, columns)
    scales = (len(basis) - basis.shape[1]) / len(markers) / np.maximum(squares, 1e-3)
    columns *= np.sqrt(scales)[:, None]
    return columns.T


def _covariance(first: Array, second: Array, basis: Array) -> float:
    """The mean of A_ij B_ij over pairs, less what projecting out the covariates gives to both."""
    diagonals = np.einsum("ij,ij->i", first, first) * np.einsum("ij,ij->i", second, second)
    left = np.maximum(1 - np.square(basis).sum(axis=1), 1e-6)
    total, freedom = np.square(first.T @ second).sum(dtype=float), len(basis) - basis.shape[1]
    return float(total - (diagonals / left).sum()) / (freedom * (freedom - 1))


def _are_distant(cohort: Cohort, first: int, second: int) -> bool:
    chromosomes, positions = cohort.variants[[first, second], ["chromosome", "base_pair_location"]]
    if chromosomes[0] != chromosomes[1]:
        return True
    if positions[1] == 0:
        return bool(second - first >= _DISTANT_VARIANTS)
    return positions[1] - positions[0] >= _DISTANT_BASES
