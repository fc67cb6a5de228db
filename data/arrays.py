"""A cohort from genotypes that are already in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .assembly import Study, assemble
from .cohort import Cohort
from .compiled import Array
from .errors import InputError
from .fileset import UNKNOWN_SEX
from .filters import Filters, Tally
from .frames import TableLike, sample_table
from .genotypes import Genotypes
from .joins import check_overlap
from .traits import Coding, parse_covariates, parse_trait


def cohort_from_arrays(
    copies: Any,
    trait: TableLike,
    covariates: TableLike | None,
    sample_ids: Sequence[str] | None,
    variant_ids: Sequence[str] | None,
    filters: Filters,
    coding: Coding,
) -> Cohort:
    genotypes = Genotypes.from_copies(hard_calls(copies))
    count = genotypes.sample_count
    names = _names(sample_ids, "sample", count)
    samples = pl.DataFrame({"FID": names, "IID": names})
    traits = sample_table(trait, samples, "trait", "trait").select(None)
    check_overlap(traits, names, np.ones(count, bool))
    if len(traits.columns) > 1:
        raise InputError(f"trait has {len(traits.columns)} columns. Give one.")
    parsed = []
    if covariates is not None and np.shape(covariates)[1:] != (0,):
        table = sample_table(covariates, samples, "covariates", "COVAR")
        check_overlap(table, names, traits.has_row())
        parsed = parse_covariates(table, coding)
    variants = _unplaced_variants(_names(variant_ids, "variant", genotypes.variant_count))
    sex, everyone = np.full(count, UNKNOWN_SEX), Tally(np.ones(count, bool), {})
    study = Study(genotypes, variants, samples, sex, parsed, filters, everyone)
    return assemble(study, [parse_trait(traits, traits.columns[0], coding)])[0]


def hard_calls(copies: Any) -> Array:
    calls = np.asarray(copies)
    if calls.ndim != 2 or calls.size == 0 or calls.dtype.kind not in "biuf":
        raise InputError(
            f"copies must be a (samples, variants) array of numbers, but has shape {calls.shape} "
            f"and type {calls.dtype}."
        )
    if calls.dtype.kind == "f":
        calls = np.where(np.isnan(calls), -1, calls)
    if np.ma.is_masked(copies):
        calls = np.where(copies.mask, np.int8(-1), calls)
    if (wrong := (calls != 0) & (calls != 1) & (calls != 2) & (calls != -1)).any():
        sample, variant = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"copies[{sample}, {variant}] is {calls[sample, variant]}. "
            "Expected 0, 1 or 2 copies of an allele, or -1 or NaN for a missing call."
        )
    return calls.astype(np.int8, copy=False)


def _names(given: Sequence[str] | None, kind: str, count: int) -> pl.Series:
    if given is None:
        return pl.Series([f"{kind}{position}" for position in range(count)])
    if len(given) != count:
        raise InputError(f"{kind}_ids has {len(given):,} names, but copies has {count:,} {kind}s.")
    names = pl.Series([str(name) for name in given])
    if (repeated := names.is_duplicated()).any():
        raise InputError(f"{kind}_ids repeats {names.filter(repeated)[0]}. Make them distinct.")
    return names


def _unplaced_variants(names: pl.Series) -> pl.DataFrame:
    """Chromosome and position 0 are PLINK's "unknown". The allele that was counted is A1."""
    return pl.DataFrame({"variant_id": names, "row": np.arange(len(names))}).with_columns(
        chromosome=pl.lit("0"),
        base_pair_location=pl.lit(0, pl.Int64),
        effect_allele=pl.lit("A1"),
        other_allele=pl.lit("A2"),
        cm=pl.lit(0.0),
    )
