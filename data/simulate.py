"""Simulated cohorts whose causal loci are known."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from .assembly import Study, assemble
from .cohort import VARIANT_COLUMNS, Cohort
from .compiled import Array
from .errors import InputError, check_rules
from .fileset import FEMALE, MALE
from .filters import Filters, Tally
from .genotypes import BED_HEADER, Genotypes
from .haplotypes import chromosome_blocks, hide_calls
from .owned_folder import OwnedFolder
from .room import check_disk, check_memory
from .sizes import MOST_COVARIATES, MOST_SAMPLES, MOST_VARIANTS
from .tables import PathLike
from .traits import Covariate, Trait

_CODINGS = {"A": (0, 1, 2), "D": (0, 1, 1), "R": (0, 0, 1), "H": (0, 1, 0)}
_EFFECTS = ("normal", "laplace")
_SUFFIXES = ("bed", "bim", "fam", "pheno", "covar", "truth.tsv")
_AUTOSOMES, _LEAST_PER_CHROMOSOME = 22, 1000
_MEAN_SPACING, _BASES_PER_CM = 5000, 1e6
_LEAST_CAUSAL_FREQUENCY, _LEAST_HOMOZYGOTES = 0.05, 5
_ROW_BYTES, _CELL_BYTES = 300, 16  # of memory, for a sample or a variant, and for a value
_COVARIATE_SHARE = 0.1  # of the variance that the loci leave


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort, and the loci behind its trait.

    `truth` has a row for each causal locus: the variant's columns, `row` of the .bim, `index` in
    the cohort, `type`, the `effect` of that type's coding, and the `variance_explained` by it
    alone. `genetic_values` is the loci's summed effect on each sample.
    """

    cohort: Cohort
    truth: pl.DataFrame
    genetic_values: Array


def simulate(
    samples: int = 1000,
    variants: int = 10_000,
    *,
    loci: int = 10,
    heritability: float = 0.5,
    types: Sequence[str] = ("A",),
    effects: str = "normal",
    missing: float = 0.0,
    covariates: int = 0,
    seed: int = 0,
    prefix: PathLike | None = None,
    overwrite: bool = True,
    threads: int | None = None,
) -> Simulation:
    """Simulate unrelated samples with linkage disequilibrium, and a trait of variance 1.

    Args:
        loci: How many variants are causal. They have a minor allele frequency of at least 0.05.
        heritability: The loci's exact share of the trait's variance in this sample.
        types: The loci take these in turn: additive A, dominant D, recessive R, heterozygous H.
        effects: The distribution of the effects, `"normal"` or `"laplace"`.
        missing: The share of calls that are hidden, at random, after the trait is made.
        covariates: How many standard normal covariates affect the trait.
        prefix: Write `.bed`, `.bim`, `.fam`, `.pheno`, `.covar` and `.truth.tsv` files here.
            The calls then go to disk in blocks, and are never all in memory.
        overwrite: Replace an earlier simulation at `prefix`. No other file is ever replaced.
    """
    _check_settings(
        samples, variants, loci, heritability, types, effects, missing, covariates, seed
    )
    place = None if prefix is None else Path(f"{prefix}.bed").absolute()
    _check_room(samples, variants, loci + covariates, place)
    random = np.random.default_rng(seed)
    with _staged(place, covariates, overwrite) as bed:
        sizes = _chromosome_sizes(variants)
        table = _variant_table(sizes, random)
        sex = random.choice([MALE, FEMALE], samples)
        blocks = (block for size in sizes for block in chromosome_blocks(samples, size, random))
        packed = _store(blocks, (variants, -(-samples // 4)), bed)
        genotypes = Genotypes.whole(bed or packed, samples, variants)

        kinds = [types[locus % len(types)] for locus in range(loci)]
        causal = _choose_loci(genotypes.counts(threads), kinds, random)
        copies = genotypes.copies(causal)
        missing_seed = int(random.integers(2**32))  # Always drawn: `missing` changes nothing else.
        if missing:
            hide_calls(packed, samples, missing, missing_seed)
        design = random.normal(size=(samples, covariates))
        cohort = _cohort(genotypes, table, sex, design, random.normal(size=samples), threads)
        simulation = _with_loci(cohort, causal, copies, kinds, heritability, effects, random)
        if bed:
            _write_tables(str(bed).removesuffix(".bed"), simulation, table, sex)
    return _reading_from(place.resolve(), simulation) if place else simulation


@contextmanager
def _staged(bed: Path | None, covariates: int, overwrite: bool) -> Iterator[Path | None]:
    """Where to write a .bed, so that it and its tables reach their places together."""
    if bed is None:
        yield None
        return
    stem = bed.name.removesuffix(".bed")
    names = [f"{stem}.{suffix}" for suffix in _SUFFIXES]
    writes = [name for name in names if covariates or not name.endswith(".covar")]
    folder = OwnedFolder(bed.parent, names, overwrite, writes=writes, label=stem)
    with folder, folder.staging() as scratch:
        yield scratch / bed.name


def _reading_from(bed: Path, simulation: Simulation) -> Simulation:
    """The same cohort, which maps the .bed at once, before a later simulation can replace it."""
    genotypes = replace(simulation.cohort.genotypes, source=bed, _maps={})
    _ = genotypes.calls
    return replace(simulation, cohort=replace(simulation.cohort, genotypes=genotypes))


def _check_settings(
    samples: int,
    variants: int,
    loci: int,
    heritability: float,
    types: Sequence[str],
    effects: str,
    missing: float,
    covariates: int,
    seed: int,
) -> None:
    rules = {
        "samples must be at least 10": samples >= 10,
        "variants must be at least 1": variants >= 1,
        f"samples must be at most {MOST_SAMPLES:,}": samples <= MOST_SAMPLES,
        f"variants must be at most {MOST_VARIANTS:,}": variants <= MOST_VARIANTS,
        f"covariates must be at most {MOST_COVARIATES:,}": covariates <= MOST_COVARIATES,
        "loci must be between 0 and the number of variants": 0 <= loci <= variants,
        "heritability must be at least 0 and below 1": 0 <= heritability < 1,
        f"types must be among {', '.join(_CODINGS)}": bool(types) and set(types) <= set(_CODINGS),
        f"effects must be {' or '.join(_EFFECTS)}": effects in _EFFECTS,
        "missing must be between 0 and 0.5": 0 <= missing <= 0.5,
        "covariates must be between 0 and half the samples": 0 <= covariates <= samples / 2,
        "seed must be at least 0": seed >= 0,
    }
    check_rules(rules, "Cannot simulate: ")


def _check_room(samples: int, variants: int, columns: int, bed: Path | None) -> None:
    calls = variants * -(-samples // 4)
    tables = _ROW_BYTES * (samples + variants) + _CELL_BYTES * samples * columns
    advice = "Ask for fewer samples, variants, loci or covariates"
    if bed:
        check_disk(calls, bed.parent, f"{advice}.")
        check_memory(tables, f"{advice}.")
    else:
        check_memory(tables + 2 * calls, f"{advice}, or give a `prefix` to keep the calls on disk.")


def _chromosome_sizes(variants: int) -> list[int]:
    count = min(_AUTOSOMES, max(1, variants // _LEAST_PER_CHROMOSOME))
    return [len(range(chromosome, variants, count)) for chromosome in range(count)]


def _variant_table(sizes: list[int], random: np.random.Generator) -> pl.DataFrame:
    positions = np.concatenate([random.geometric(1 / _MEAN_SPACING, n).cumsum() for n in sizes])
    rows, bases = pl.Series(np.arange(len(positions))), pl.Series(list("ACGT"))
    derived = random.integers(4, size=len(rows))
    return pl.DataFrame(
        {
            "chromosome": pl.Series(np.repeat(np.arange(len(sizes)) + 1, sizes)).cast(pl.String),
            "variant_id": "snp" + rows.cast(pl.String),
            "cm": positions / _BASES_PER_CM,
            "base_pair_location": positions,
            "effect_allele": bases.gather(derived),
            "other_allele": bases.gather(derived ^ 2),  # Transitions, so the strand is clear.
            "row": rows,
        }
    )


def _store(blocks: Iterator[Array], shape: tuple[int, int], bed: Path | None) -> Array:
    if bed is None:
        return np.concatenate(list(blocks))
    with bed.open("wb") as file:
        file.write(BED_HEADER)
        file.writelines(block.tobytes() for block in blocks)
    return np.asarray(np.memmap(bed, np.uint8, "r+", offset=len(BED_HEADER), shape=shape))


def _choose_loci(counts: Array, kinds: list[str], random: np.random.Generator) -> Array:
    homozygotes = np.minimum(counts[:, 0], counts[:, 2])
    frequency = (counts[:, 1] + 2 * homozygotes) / (2 * counts[0].sum())
    eligible = (frequency >= _LEAST_CAUSAL_FREQUENCY) & (counts[:, 1] > 0)
    if set(kinds) - {"A"}:  # Without minor homozygotes, the types cannot be told apart.
        eligible &= homozygotes >= _LEAST_HOMOZYGOTES
    if eligible.sum() < len(kinds):
        raise InputError(
            f"Cannot simulate {len(kinds):,} loci: only {eligible.sum():,} variants are common "
            "enough to be causal. Ask for more variants or samples, or fewer loci."
        )
    return np.sort(random.choice(np.flatnonzero(eligible), len(kinds), replace=False))


def _cohort(
    genotypes: Genotypes,
    table: pl.DataFrame,
    sex: Array,
    design: Array,
    noise: Array,
    threads: int | None,
) -> Cohort:
    """The cohort with a trait of pure noise. Variants that came out constant are left out."""
    names = pl.Series([f"sample{position}" for position in range(len(sex))])
    study = Study(
        genotypes=genotypes,
        variants=table,
        samples=pl.DataFrame({"FID": names, "IID": names}),
        sex=sex,
        covariates=[Covariate(f"covariate{at}", column) for at, column in enumerate(design.T, 1)],
        filters=Filters(min_frequency=0, max_missing=1, min_hwe_p=0, keep_uninformative=False),
        eligible=Tally(np.ones(len(sex), bool), {}),
    )
    return assemble(study, [Trait("trait", "The trait", noise, None)], threads)[0]


def _with_loci(
    cohort: Cohort,
    causal: Array,
    copies: Array,
    kinds: list[str],
    heritability: float,
    effects: str,
    random: np.random.Generator,
) -> Simulation:
    rows = cohort.variants["row"].to_numpy()
    if not np.isin(causal, rows).all():
        raise InputError(
            "Cannot simulate: missing calls hid a causal variant. Ask for more samples."
        )
    indices = np.searchsorted(rows, causal)
    minor = np.where(cohort.genotypes.flipped[indices], 2 - copies, copies)
    codings = np.array([_CODINGS[kind] for kind in kinds], np.int8).reshape(-1, 3)
    terms = codings[np.arange(len(kinds)), minor]
    sizes = getattr(random, effects)(size=len(kinds))
    share = heritability if kinds else 0.0
    sizes *= np.sqrt(share / ((terms @ sizes).var() or 1))
    genetic = terms @ sizes
    trait = genetic + np.sqrt(1 - share) * _environment(cohort, genetic, random)
    truth = cohort.variants[indices].select(
        *VARIANT_COLUMNS,
        "row",
        index=pl.Series(indices),
        type=pl.Series(kinds, dtype=pl.String),
        effect=pl.Series(sizes),
        variance_explained=pl.Series(terms.var(axis=0) * sizes**2),
    )
    return Simulation(replace(cohort, trait=trait), truth, genetic)


def _environment(cohort: Cohort, genetic: Array, random: np.random.Generator) -> Array:
    """Noise and the covariates' effects, with variance 1 and uncorrelated with the loci."""
    count = cohort.covariates.shape[1]
    weights = random.choice([-1, 1], count) * np.sqrt(_COVARIATE_SHARE / max(count, 1))
    values = np.sqrt(1 - _COVARIATE_SHARE) * cohort.trait + cohort.covariates @ weights
    known = np.column_stack([np.ones(len(values)), genetic])
    values = values - known @ np.linalg.lstsq(known, values)[0]
    return values / values.std()


def _write_tables(prefix: str, simulation: Simulation, table: pl.DataFrame, sex: Array) -> None:
    cohort = simulation.cohort
    ids, trait = cohort.samples, pl.Series(cohort.trait_name, cohort.trait)
    tables = {
        "bim": table.drop("row"),
        "fam": ids.with_columns(father=0, mother=0, sex=pl.Series(sex), trait=trait),
        "pheno": ids.with_columns(trait),
        "truth.tsv": simulation.truth.drop("index"),
    }
    if cohort.covariate_names:
        covariates = pl.from_numpy(cohort.covariates, list(cohort.covariate_names), orient="row")
        tables["covar"] = ids.hstack(covariates)
    for suffix, frame in tables.items():
        has_header = suffix not in ("bim", "fam")
        frame.write_csv(f"{prefix}.{suffix}", separator="\t", include_header=has_header)
