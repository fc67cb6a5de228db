"""A cohort: one trait, its covariates, and the genotypes of the samples that have both."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from .chromosomes import HUMAN_AUTOSOMES
from .compiled import Array
from .filters import Filters
from .genotypes import Genotypes
from .missing_values import MissingCode
from .population import Population
from .traits import Coding, Ordinal

if TYPE_CHECKING:
    from .structure import Structure

VARIANT_COLUMNS = (
    "chromosome",
    "base_pair_location",
    "variant_id",
    "effect_allele",
    "other_allele",
    "effect_allele_frequency",
)


@dataclass(frozen=True, eq=False)
class Cohort(Population):
    """One trait, its covariates, and the genotypes of the samples that have both.

    Get one from `read_plink` and its like, from `simulate` or from `Cohort.from_arrays`.
    `samples`, `trait` and `covariates` have a row for each analysed sample, and `variants` one for
    each analysed variant. Genotypes count the minor allele, which is `effect_allele`. They stay
    packed: `genotypes.copies(positions)` unpacks some rows of `variants`.
    """

    genotypes: Genotypes
    counts: Array  # (variants, 4): samples with 0, 1 and 2 copies, and with a missing call
    variants: pl.DataFrame  # VARIANT_COLUMNS, `cm`, and `row` of the .bim; in map order
    variants_left_out: dict[str, int] = field(default_factory=dict)
    autosomes: int = HUMAN_AUTOSOMES  # to read other files' chromosome numbers in the same way
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each text covariate
    sample_rows: Array | None = None  # each sample's line of the .fam, from 0
    structure: "Structure | None" = None  # what `with_structure` found and did

    @staticmethod
    def from_arrays(
        copies: Any,
        trait: Any,
        covariates: Any = None,
        *,
        sample_ids: Sequence[str] | None = None,
        variant_ids: Sequence[str] | None = None,
        min_frequency: float = 0.0,
        max_missing: float = 1.0,
        min_hwe_p: float = 0.0,
        missing_code: MissingCode = None,
        case: str | int | None = None,
        quantitative: bool = False,
        ordinal: Ordinal = False,
        keep_uninformative: bool = False,
    ) -> "Cohort":
        """A cohort from (samples, variants) copies of an allele, with -1 or NaN for missing.

        The allele is called A1 and the other A2, and `row` is a variant's column of `copies`.
        A trait or covariates that have IDs are joined to `sample_ids`. The options are those of
        `read_plink`, but no threshold applies by default.
        """
        from .arrays import cohort_from_arrays  # It builds on this module.

        filters = Filters(min_frequency, max_missing, min_hwe_p, keep_uninformative)
        coding = Coding(missing_code, case, quantitative, ordinal=ordinal)
        return cohort_from_arrays(
            copies, trait, covariates, sample_ids, variant_ids, filters, coding
        )

    @property
    def expected_counts(self) -> Array:
        """See `Genotypes.expected_counts`. `counts` takes uncertain calls at their most likely."""
        return self.genotypes.expected_counts if self.genotypes.uncertainty else self.counts

    def __repr__(self) -> str:
        return (
            f"<Cohort {self.trait_name}: {self.sample_count:,} samples, "
            f"{self.variant_count:,} variants, {len(self.covariate_names)} covariates>"
        )

    @property
    def variant_count(self) -> int:
        return self.genotypes.variant_count

    def accounting(self) -> dict[str, Any]:
        return super().accounting() | {"structure": self.structure and self.structure.account()}

    def _tallies(self) -> dict[str, tuple[int, dict[str, int]]]:
        return super()._tallies() | {"variants": (self.variant_count, self.variants_left_out)}
