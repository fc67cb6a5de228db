"""Cohorts from a PLINK 1 fileset, with trait and covariate tables joined by ID."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .assembly import Assembler, Study
from .chromosomes import HUMAN_AUTOSOMES, chosen_chromosomes
from .cohort import Cohort
from .conversion import Unconverted
from .errors import InputError, UnusableTraitError
from .fileset import Fileset, read_fileset
from .filters import Filters, Tally
from .frames import TableLike, sample_table
from .joins import check_overlap
from .missing_values import MissingCode
from .sample_tables import Names, SampleTable, as_names
from .sex import find_sexes, sex_probe
from .tables import Column, PathLike, listed, read_text
from .traits import Coding, Ordinal, Trait, parse_covariates, parse_trait

# Another format's files: a function that opens them, given the number of autosomes.
type Opener = Callable[[int], Unconverted]

# The first trait, where nobody chose it: that is an error if a table offers several.
_UNCHOSEN: Names = [1]


def read_plink(
    prefix: PathLike | Opener,
    *,
    pheno: TableLike | None = None,
    trait: str | int | None = None,
    **options: Any,
) -> Cohort:
    """Read one trait's cohort.

    `trait` is a column's name, or its number from 1 among the traits. It can be left out if
    `pheno` has one trait; without `pheno`, it defaults to the sixth column of the .fam.
    `options` are those of `read_plink_traits`: `covar`, `covar_names`, `keep`, `extract`,
    `chromosomes`, `min_frequency`, `max_missing`, `min_hwe_p`, `threads` and the rest.
    """
    traits = _UNCHOSEN if trait is None else [trait]
    cohorts = read_plink_traits(prefix, pheno=pheno, traits=traits, **options)
    if len(cohorts) > 1:
        raise InputError(f"--pheno-name {trait} is a range of {len(cohorts)} traits. Choose one.")
    return cohorts[0]


def read_plink_traits(
    prefix: PathLike | Opener,
    *,
    pheno: TableLike | None = None,
    traits: Names | None = None,
    covar: TableLike | None = None,
    covar_names: Names | None = None,
    categorical: Names = (),
    keep: TableLike | None = None,
    extract: PathLike | Iterable[str] | None = None,
    chromosomes: Names | None = None,
    autosomes: int = HUMAN_AUTOSOMES,
    min_frequency: float = 0.01,
    max_missing: float = 0.1,
    min_hwe_p: float = 0.0,
    missing_code: MissingCode = None,
    case: str | int | None = None,
    quantitative: bool = False,
    ordinal: Ordinal = False,
    keep_uninformative: bool = False,
    threads: int | None = None,
) -> list[Cohort]:
    """Read a cohort for each of several traits, each on its own samples.

    Files are parsed once, and traits with the same samples share `genotypes`, `counts`,
    `variants` and `covariates`.

    Args:
        prefix: What the paths of the .bed, .bim and .fam share.
        pheno: A path, array, frame or xarray object. By default, the traits of the .fam.
        traits: Names, numbers from 1, or ranges such as `"PC1-PC10"`. By default, all but those
            that are empty or constant, which each cohort's `notes` list.
        covar: Covariates, in any form that `pheno` takes. Text is read as categories.
        covar_names: Names, numbers or ranges. By default, all.
        categorical: Covariates that hold categories although they look like numbers.
        keep: The samples to analyse: a path, a frame or a list of IIDs.
        extract: The variants to analyse: a path or a list of IDs.
        chromosomes: Such as `17`, `"1-22,X"` or a list.
        autosomes: The species' autosomes. The next four numbers mean X, Y, XY and MT.
        min_frequency: The least minor allele frequency among the analysed samples.
        max_missing: The largest share of missing calls.
        min_hwe_p: The least p-value of the exact Hardy-Weinberg test.
        missing_code: One or more codes for missing, in place of -9. `"none"` says that every other
            value is real.
        case: The value of a binary trait that marks a case.
        quantitative: Read 0/1, 1/2 and 0/1/2 as measurements.
        ordinal: True if the trait's numbers are ordered classes; or its levels, from the lowest up.
        keep_uninformative: Keep variants that do not vary or that the covariates explain, if
            they pass the thresholds above.
        threads: By default, every available core.
    """
    filters = Filters(min_frequency, max_missing, min_hwe_p, keep_uninformative)
    coding = Coding(missing_code, case, quantitative, as_names(categorical), ordinal)
    if autosomes < 1:
        raise InputError(f"--chr-set (autosomes) must be at least 1, but is {autosomes}.")
    if covar is None and (covar_names is not None or coding.categorical):
        raise InputError("Covariates are named, but there is no table of them. Give --covar.")
    fileset = prefix(autosomes) if callable(prefix) else read_fileset(prefix, autosomes)
    autosomes = fileset.autosomes
    tables = _sample_tables(fileset.samples, keep, pheno, covar)

    eligible, sample_notes = _eligible_samples(tables, fileset.samples["IID"])
    usable = _UsableTraits(every=traits is None)
    parsed = _traits(fileset.traits, tables.get("--pheno"), traits, coding, usable)
    covariates = []
    if covar is not None:
        covariates = parse_covariates(tables["--covar"].select(covar_names), coding)

    chosen, variant_notes = _chosen_variants(fileset.variants, chromosomes, extract, autosomes)
    variants = fileset.variants.filter(chosen.kept)
    rows, probe = variants["row"].to_numpy(), sex_probe(fileset, variants["chromosome"])
    if isinstance(fileset, Fileset):
        genotypes = fileset.genotypes.select_variants(rows)
    else:
        records = probe.passing(fileset, rows) if probe else None
        genotypes = fileset.convert(rows, eligible.kept, records)
    sex, sexing = find_sexes(fileset, probe, covariates)
    study = Study(
        genotypes=genotypes,
        variants=variants,
        samples=fileset.samples,
        sex=sex,
        sexing=sexing,
        founders=fileset.founders,
        covariates=covariates,
        filters=filters,
        eligible=eligible,
        variants_left_out=chosen.left_out,
        notes=(*sample_notes, *variant_notes),
        autosomes=autosomes,
    )
    cohorts = usable.map(Assembler(study, threads).cohort, parsed)
    return [replace(cohort, notes=(*cohort.notes, *usable.notes())) for cohort in cohorts]


class _UsableTraits:
    """Where `every` trait of a table is read, one that cannot be analysed is noted and left out."""

    def __init__(self, every: bool) -> None:
        self._every = every
        self._errors: dict[str, UnusableTraitError] = {}

    def map[T: (Column, Trait), R](self, step: Callable[[T], R], traits: list[T]) -> list[R]:
        results = []
        for trait in traits:
            try:
                results.append(step(trait))
            except UnusableTraitError as error:
                if not self._every:
                    raise
                self._errors[trait.name] = error
        if not results:
            raise next(iter(self._errors.values()))
        return results

    def notes(self) -> list[str]:
        named = ", ".join(f"{name} ({error.reason})" for name, error in self._errors.items())
        return [f"Traits that are left out: {named}."] if named else []


def _sample_tables(
    samples: pl.DataFrame, keep: TableLike, pheno: TableLike, covar: TableLike
) -> dict[str, SampleTable]:
    """The tables that were given, by flag."""
    if keep is not None and not isinstance(keep, str | os.PathLike) and np.ndim(keep) < 2:
        keep = {"IID": list(map(str, keep))}
    given = {"keep": keep, "pheno": pheno, "covar": covar}
    return {
        f"--{name}": sample_table(table, samples, name, name.upper(), listing=name == "keep")
        for name, table in given.items()
        if table is not None
    }


def _traits(
    own: SampleTable,
    pheno: SampleTable | None,
    names: Names | None,
    coding: Coding,
    usable: _UsableTraits,
) -> list[Trait]:
    if not pheno and not own.columns:
        raise InputError(f"{own.source} holds no trait. Give one with --pheno.")
    if pheno and names is _UNCHOSEN and len(pheno.columns) > 1:
        raise InputError(
            f"{pheno.source} has several traits. Choose one with --pheno-name (trait in "
            f"Python): {listed((column.name for column in pheno.columns), 20)}."
        )
    table = pheno or own
    plink_coded = pheno is None and len(table.columns) == 1
    columns = table.select(names).columns
    return usable.map(lambda column: parse_trait(table, column, coding, plink_coded), columns)


def _eligible_samples(tables: dict[str, SampleTable], ids: pl.Series) -> tuple[Tally, list[str]]:
    tally, notes = Tally(np.ones(len(ids), bool), {}), []
    for flag, table in tables.items():
        if flag != "--keep":  # A list may well be of a larger study's samples.
            check_overlap(table, ids, tally.kept)
        tally.leave_out(~table.has_row(), f"not in {flag}")
        if table.extra_rows:
            notes.append(f"{table.extra_rows:,} samples of {flag} have no genotypes.")
    return tally, notes


def _chosen_variants(
    variants: pl.DataFrame,
    chromosomes: Names | None,
    extract: PathLike | Iterable[str] | None,
    autosomes: int,
) -> tuple[Tally, list[str]]:
    tally, notes = Tally(np.ones(len(variants), bool), {}), []
    tally.leave_out((variants["base_pair_location"] < 0).to_numpy(), "with a negative position")
    if chromosomes is not None:
        choices = as_names(chromosomes)
        wanted = variants["chromosome"].is_in(list(chosen_chromosomes(choices, autosomes)))
        if not wanted.any():
            present = listed(variants["chromosome"].unique(maintain_order=True), 30)
            raise InputError(f"No variant is on --chr {listed(choices)}. The file has {present}.")
        tally.leave_out(~wanted.to_numpy(), "not on --chr")
    if extract is not None:
        ids = _listed_ids(extract)
        wanted = variants["file_id"].is_in(ids) | variants["variant_id"].is_in(ids)
        if not wanted.any():
            raise InputError(
                f"--extract has no variant in common with the genotypes. It has "
                f"{listed(ids, 3) or 'none'}; they have {listed(variants['file_id'], 3)}."
            )
        tally.leave_out(~wanted.to_numpy(), "not in --extract")
        found = variants.filter(wanted)
        if absent := len(set(ids).difference(found["file_id"], found["variant_id"])):
            notes.append(f"{absent:,} IDs of --extract have no genotypes.")
    if "multiallelic" in variants:
        tally.leave_out(variants["multiallelic"].to_numpy(), "with more than two alleles")
    tally.require(1, "variants")
    if renamed := (variants["variant_id"] != variants["file_id"]).sum():
        notes.append(f"{renamed:,} variant IDs repeat or are '.', and get position and alleles.")
    return tally, notes


def _listed_ids(extract: PathLike | Iterable[str]) -> list[str]:
    if isinstance(extract, str | os.PathLike):
        return [word.strip('",;') for word in read_text(extract).split()]
    return [str(name) for name in extract]
