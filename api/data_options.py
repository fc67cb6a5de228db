"""The options that say where a cohort is, and how to read it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from .data.errors import InputError
from .limits import check_size
from .options import comma_list, flag, for_json

if TYPE_CHECKING:
    from .data.cohort import Cohort
    from .data.plink import Opener


@dataclass(frozen=True)
class DataOptions:
    """Where the cohort is, and which of its samples and variants to analyse."""

    bfile: Annotated[
        Path | None, flag("Data", "PREFIX", "The prefix of a .bed, .bim and .fam.")
    ] = None
    pfile: Annotated[
        Path | None, flag("Data", "PREFIX", "The prefix of a .pgen, .pvar and .psam.")
    ] = None
    vcf: Annotated[Path | None, flag("Data", "FILE", "A VCF or BCF, with GP, DS or GT.")] = None
    bgen: Annotated[Path | None, flag("Data", "FILE", "A BGEN.")] = None
    sample: Annotated[Path | None, flag("Data", "FILE", "The .sample of --bgen.")] = None
    pheno: Annotated[
        Path | None, flag("Data", "FILE", "Traits, by sample ID. By default, those of the .fam.")
    ] = None
    pheno_name: Annotated[
        str | None, flag("Data", "NAME", "The trait: its name, or its number from 1.")
    ] = None
    covar: Annotated[Path | None, flag("Data", "FILE", "Covariates, by sample ID.")] = None
    covar_name: Annotated[
        str | None, flag("Data", "A,B", "Such as age,PC1-PC10. By default, all.")
    ] = None
    covar_categorical: Annotated[
        str | None, flag("Data", "A,B", "Covariates whose numbers stand for categories.")
    ] = None
    missing_phenotype: Annotated[
        str | None,
        flag("Data", "CODES", "What means missing in place of -9; 'none' says the rest is real."),
    ] = None
    case: Annotated[
        str | None, flag("Data", "VALUE", "The value of a binary trait that marks a case.")
    ] = None
    quantitative: Annotated[
        bool, flag("Data", None, "Read 0/1, 1/2 and 0/1/2 as measurements.", "--quantitative")
    ] = False
    ordinal: Annotated[
        bool, flag("Data", None, "The trait's numbers are ordered classes.", "--ordinal")
    ] = False
    levels: Annotated[
        str | None, flag("Data", "LOW,MID,HIGH", "An ordinal trait's levels, from the lowest up.")
    ] = None
    rank_normal: Annotated[
        bool, flag("Data", None, "Analyse the trait's ranks, as normal scores.", "--rank-normal")
    ] = False
    keep_outliers: Annotated[
        bool,
        flag("Data", None, "Do not rank-normalise a trait with extreme values.", "--keep-outliers"),
    ] = False
    structure: Annotated[
        str,
        flag("Structure", "auto|none|polygenic|pcs", "auto corrects for it where it is found."),
    ] = "auto"
    pcs: Annotated[
        int, flag("Structure", "N", "Principal components of the genotypes, as covariates.")
    ] = 0
    kinship: Annotated[
        Path | None,
        flag("Structure", "FILE", "For the polygenic term: GEMMA's matrix, or PLINK's .rel."),
    ] = None
    chr_set: Annotated[
        int, flag("Data", "N", "The species' autosomes; the next number means X.")
    ] = 22
    keep: Annotated[Path | None, flag("Filters", "FILE", "Only these samples.")] = None
    extract: Annotated[Path | None, flag("Filters", "FILE", "Only these variant IDs.")] = None
    chr: Annotated[str | None, flag("Filters", "1-22,X", "Only these chromosomes.")] = None
    maf: Annotated[float, flag("Filters", "SHARE", "The least minor allele frequency.")] = 0.01
    geno: Annotated[float, flag("Filters", "SHARE", "The most missing calls of a variant.")] = 0.1
    hwe: Annotated[float, flag("Filters", "P", "The least Hardy-Weinberg p-value.")] = 0.0

    def cohort(self, threads: int | None = None) -> "Cohort":
        """The cohort of one trait."""
        from .data.plink import read_plink
        from .data.structure import with_structure

        read = read_plink(self.source(), trait=self.pheno_name, threads=threads, **self._shared())
        return with_structure(self._prepared(read), self.structure, self.pcs, self.kinship, threads)

    def cohorts(
        self, threads: int | None = None, keep_uninformative: bool = False
    ) -> list["Cohort"]:
        """A cohort for each trait that --pheno-name lists. Without it, for every trait.

        A polygenic term is recorded, but lacks the eigenvectors that only `fit` needs.
        """
        from .data.plink import read_plink_traits
        from .data.structure import plan_structure

        read = read_plink_traits(
            self.source(),
            traits=comma_list(self.pheno_name) or None,
            keep_uninformative=keep_uninformative,
            threads=threads,
            **self._shared(),
        )
        prepared = list(map(self._prepared, read))
        return plan_structure(prepared, self.structure, self.pcs, self.kinship, threads)

    @property
    def path(self) -> Path:
        """Of the genotypes."""
        given = [path for path in (self.bfile, self.pfile, self.vcf, self.bgen) if path]
        if len(given) != 1:
            raise InputError(
                "Give the genotypes, as --bfile PREFIX, --pfile PREFIX, --vcf FILE or --bgen FILE"
                + (", and only one of them." if given else ".")
            )
        if self.sample and not self.bgen:
            raise InputError("--sample goes with --bgen. Choose samples with --keep.")
        return given[0]

    def source(self) -> "Path | Opener":
        """The genotypes, as `read_plink` takes them."""
        from .data.imputed import open_bgen, open_pgen, open_vcf

        path = self.path
        if self.bgen:
            return partial(open_bgen, path, self.sample)
        return path if self.bfile else partial(open_pgen if self.pfile else open_vcf, path)

    def _prepared(self, cohort: "Cohort") -> "Cohort":
        from .data.outliers import guard_outliers, rank_normal

        check_size(cohort)
        cohort = rank_normal(cohort) if self.rank_normal else cohort
        return guard_outliers(cohort, self.keep_outliers)

    def as_dict(self) -> dict[str, Any]:
        """For JSON, with absolute paths. `DataOptions(**these)` reads the same data again."""
        return for_json(vars(self))

    def coding(self) -> dict[str, Any]:
        """What the trait's cells mean, as every reader takes it."""
        return {
            "missing_code": self.missing_phenotype,
            "case": self.case,
            "quantitative": self.quantitative,
            "ordinal": self.ordinal if self.levels is None else comma_list(self.levels),
        }

    def _shared(self) -> dict[str, Any]:
        return {
            "pheno": self.pheno,
            "covar": self.covar,
            "covar_names": comma_list(self.covar_name),
            "categorical": comma_list(self.covar_categorical) or (),
            **self.coding(),
            "autosomes": self.chr_set,
            "keep": self.keep,
            "extract": self.extract,
            "chromosomes": self.chr,
            "min_frequency": self.maf,
            "max_missing": self.geno,
            "min_hwe_p": self.hwe,
        }
