"""A cohort: one trait, its covariates, and the genotypes of the samples that have both."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
import scipy.linalg

from .compiled import Array
from .genotypes import Genotypes

VARIANT_COLUMNS = (
    "chromosome",
    "base_pair_location",
    "variant_id",
    "effect_allele",
    "other_allele",
    "effect_allele_frequency",
)
_COLLINEAR = 1e-8


@dataclass(frozen=True, eq=False)
class Cohort:
    """What a model is fitted to. Genotypes count the minor allele, which is `effect_allele`."""

    genotypes: Genotypes
    counts: Array  # (variants, 4): samples with 0, 1 and 2 copies, and with a missing call
    variants: pl.DataFrame  # VARIANT_COLUMNS, `cm`, and `row` of the .bim; in map order
    samples: pl.DataFrame  # FID and IID
    trait: Array
    trait_name: str
    covariates: Array  # (samples, columns), without the intercept
    covariate_names: tuple[str, ...] = ()
    samples_left_out: dict[str, int] = field(default_factory=dict)  # by reason
    variants_left_out: dict[str, int] = field(default_factory=dict)

    @property
    def sample_count(self) -> int:
        return self.genotypes.sample_count

    @property
    def variant_count(self) -> int:
        return self.genotypes.variant_count

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the intercept, which is first, and the covariates."""
        return covariate_basis(self.covariates)

    def residualise(self, values: Array) -> Array:
        """What the intercept and the covariates leave of a vector, or of each column."""
        centred = values - values.mean(axis=0)
        return centred - self.basis @ (self.basis.T @ centred)


def covariate_basis(covariates: Array) -> Array:
    """An orthonormal basis, intercept first, that ignores units and redundant columns."""
    samples = len(covariates)
    varying = covariates[:, np.ptp(covariates, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    span = scipy.linalg.orth(centred / np.linalg.norm(centred, axis=0), rcond=_COLLINEAR)
    return np.column_stack([np.full(samples, samples**-0.5), span])
