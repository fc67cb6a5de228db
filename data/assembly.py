"""From genotypes, traits and covariates to cohorts: the one road that every reader takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import polars as pl

from .chromosomes import HUMAN_AUTOSOMES
from .cohort import VARIANT_COLUMNS, Cohort
from .compiled import Array
from .design import analysed_samples, check_rank, design_columns, design_matrix, design_rank
from .errors import InputError
from .explained import explained_by
from .filters import Filters, Tally
from .genotypes import Genotypes
from .origins import compacted
from .population import covariate_basis
from .sex import Sexing, check_haploid, sex_columns, sex_notes, unsexed
from .traits import Covariate, Trait
from .variant_statistics import VariantStatistics


@dataclass(frozen=True)
class Study:
    """What all the traits of one read share."""

    genotypes: Genotypes  # every sample, and the rows of `variants`, counting `effect_allele`
    variants: pl.DataFrame
    samples: pl.DataFrame
    sex: Array
    covariates: Sequence[Covariate]
    filters: Filters
    eligible: Tally  # of the samples, before their traits and covariates are looked at
    variants_left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    autosomes: int = HUMAN_AUTOSOMES
    sexing: Sexing = field(default_factory=Sexing)
    founders: Array | None = None  # None if all are


def assemble(study: Study, traits: Sequence[Trait], threads: int | None = None) -> list[Cohort]:
    """A cohort for each trait."""
    return list(map(Assembler(study, threads).cohort, traits))


class Assembler:
    """Makes a study's cohorts. Those with the same samples share all but the trait."""

    def __init__(self, study: Study, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, but is {threads}.")
        self._study, self._threads = study, threads
        self._cohort_of: dict[bytes, Cohort] = {}

    def cohort(self, trait: Trait) -> Cohort:
        tally = analysed_samples(self._study.eligible, trait, self._study.covariates)
        if (key := tally.kept.tobytes()) not in self._cohort_of:
            self._cohort_of[key] = _cohort(self._study, tally.kept, trait, self._threads)
        shared = self._cohort_of[key]
        cohort = replace(
            shared,
            trait=trait.values[shared.sample_rows],
            trait_name=trait.name,
            case=trait.case,
            ordinal=trait.ordinal,
            level_names=trait.level_names,
            samples_left_out=tally.left_out | shared.samples_left_out,
        )
        cohort.check_trait(trait.source)
        return cohort


def _filtered(
    study: Study, analysed: Array, threads: int | None
) -> tuple[VariantStatistics, Tally]:
    genotypes, chromosomes = study.genotypes.select_samples(analysed), study.variants["chromosome"]
    sex = study.sex[analysed]
    check_haploid(genotypes, chromosomes, sex, threads)
    founders = np.ones(len(sex), bool) if study.founders is None else study.founders[analysed]
    calls = VariantStatistics(genotypes, chromosomes, sex, study.sexing.system, founders, threads)
    tally = Tally(np.ones(len(chromosomes), bool), dict(study.variants_left_out))
    study.filters.apply(tally, calls)
    tally.require(1, "variants")
    return calls, tally


def _cohort(study: Study, eligible: Array, trait: Trait, threads: int | None) -> Cohort:
    samples, linked = Tally(eligible, {}), study.sexing.system.linked(study.variants["chromosome"])
    calls, tally = _filtered(study, eligible, threads)
    if (tally.kept & linked).any():
        unknown = unsexed(study.sex, study.sexing, study.covariates, eligible)
        samples.leave_out(unknown, "of unknown sex, which the sex chromosomes need")
        if unknown.any():
            calls, tally = _filtered(study, samples.kept, threads)
    analysed, genotypes, counts = samples.kept, calls.genotypes, calls.counts
    expected = genotypes.expected_counts if genotypes.uncertainty else counts

    design, notes = design_columns(study.covariates, analysed)
    notes += calls.founder_notes(study.filters.min_frequency > 0, study.filters.min_hwe_p > 0)
    if (tally.kept & linked).any():
        on_x = genotypes.select_variants(tally.kept & calls.on_x)
        notes += sex_notes(study.sex, study.sexing, analysed, on_x, threads)
        adjusted = design | sex_columns(calls.sex, study.covariates)
        if design_rank(len(calls.sex), adjusted) > design_rank(len(calls.sex), design):
            design = adjusted
            notes.append("Sex is a covariate, because there are variants on a sex chromosome.")
    covariates = design_matrix(design, len(calls.sex))
    basis = covariate_basis(covariates)
    check_rank(basis)
    if not study.filters.keep_uninformative:
        kept, explained = tally.kept, np.zeros(len(counts), bool)
        explained[kept] = explained_by(
            basis, genotypes.select_variants(kept), counts[kept], threads
        )
        tally.leave_out(explained, "fully explained by the covariates")
        tally.require(1, "variants")

    variants = study.variants
    if not tally.kept.all():
        counts, variants = counts[tally.kept], variants.filter(tally.kept)
        genotypes = genotypes.select_variants(tally.kept)
    expected = expected[tally.kept] if genotypes.uncertainty else counts
    flipped = _counts_major_allele(expected, variants)
    _swap_homozygotes(counts, flipped)
    if genotypes.uncertainty:
        _swap_homozygotes(expected, flipped)
        notes += _uncertainty_notes(genotypes, expected[:, 3] - counts[:, 3])
    return Cohort(
        genotypes=compacted(genotypes.flip(flipped)),
        counts=counts,
        variants=_oriented(variants, flipped, expected),
        samples=study.samples.filter(analysed),
        trait=trait.values[analysed],
        trait_name=trait.name,
        covariates=covariates,
        covariate_names=tuple(design),
        samples_left_out=samples.left_out,
        variants_left_out=tally.left_out,
        notes=(*study.notes, *notes),
        autosomes=study.autosomes,
        categories={
            each.name: _present(each, analysed) for each in study.covariates if each.levels
        },
        sample_rows=np.flatnonzero(analysed),
    )


def _present(covariate: Covariate, analysed: Array) -> tuple[str, ...]:
    return tuple(covariate.levels[int(at)] for at in np.unique(covariate.values[analysed]))


def _uncertainty_notes(genotypes: Genotypes, uncertain: Array) -> list[str]:
    notes = [
        f"{uncertain.mean() / genotypes.sample_count:.1%} of calls are uncertain, at "
        f"{np.count_nonzero(uncertain):,} variants, and keep their probabilities."
    ]
    if dosages := np.count_nonzero(genotypes.from_dosages):
        notes.append(f"{dosages:,} variants have dosages and no probabilities: additive only.")
    return notes


def _swap_homozygotes(counts: Array, flipped: Array) -> None:
    swapped = np.flatnonzero(flipped)
    counts[swapped, 0], counts[swapped, 2] = counts[swapped, 2], counts[swapped, 0]


def _counts_major_allele(counts: Array, variants: pl.DataFrame) -> Array:
    """At a frequency of one half, the allele whose name sorts first counts as the minor one."""
    later = (variants["effect_allele"] > variants["other_allele"]).to_numpy()
    return (counts[:, 2] > counts[:, 0]) | ((counts[:, 2] == counts[:, 0]) & later)


def _oriented(variants: pl.DataFrame, flipped: Array, counts: Array) -> pl.DataFrame:
    """Column by column: a query would copy the chunks of every column into one."""
    columns, swapped = variants.to_dict(), np.flatnonzero(flipped)
    if len(swapped):
        for own, other in permutations(("effect_allele", "other_allele")):
            columns[own] = variants[own].clone().scatter(swapped, variants[other].gather(swapped))
    none, one, two, _ = counts.T
    with np.errstate(invalid="ignore"):
        frequency = (one / 2 + two) / (none + one + two)
    columns["effect_allele_frequency"] = pl.Series(frequency, nan_to_null=True)
    return pl.DataFrame({name: columns[name] for name in (*VARIANT_COLUMNS, "cm", "row")})
