"""The options of `bayesloci fit --cross`."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from .data.errors import InputError
from .data_options import DataOptions
from .options import changed, comma_list, flag

if TYPE_CHECKING:
    from .data.cross import Cross

_SHARED = (
    "pheno",
    "pheno_name",
    "covar_name",
    "covar_categorical",
    "missing_phenotype",
    "case",
    "quantitative",
    "ordinal",
    "levels",
    "rank_normal",
    "keep_outliers",
)


@dataclass(frozen=True)
class CrossOptions:
    """Where a cross is, and how its calls become genotype probabilities."""

    cross: Annotated[
        Path | None, flag("Crosses", "FILE", "R/qtl's csv or csvr; with --pheno, its csvs.")
    ] = None
    environment: Annotated[
        str | None, flag("Crosses", "A,B", "Phenotypes that may interact with loci.")
    ] = None
    cross_type: Annotated[
        str | None, flag("Crosses", "bc|f2|riself|risib", "By default the genotype codes tell.")
    ] = None
    genotype_codes: Annotated[
        str | None, flag("Crosses", "A,H,B", "The codes of AA, AB, BB, not BB and not AA.")
    ] = None
    step: Annotated[float, flag("Crosses", "CM", "Between pseudomarkers; 0 for none.")] = 1.0
    map_function: Annotated[str, flag("Crosses", "NAME", "haldane or kosambi.")] = "haldane"
    error_rate: Annotated[float, flag("Crosses", "P", "The chance that a call is wrong.")] = 1e-4

    def read(self, data: DataOptions) -> "Cross":
        """Covariates are phenotypes of the cross's own file, which --covar-name lists."""
        from .data.outliers import guard_outliers, rank_normal
        from .data.rqtl import read_cross

        shared = (*_SHARED, "structure") if data.structure == "none" else _SHARED
        refuse_flags(changed(data, but=shared), "cannot go with --cross")
        cross = read_cross(
            str(self.cross),
            pheno=data.pheno,
            trait=data.pheno_name,
            covariates=comma_list(data.covar_name) or (),
            environments=comma_list(self.environment) or (),
            kind=self.cross_type,
            genotypes=comma_list(self.genotype_codes),
            step=self.step,
            map_function=self.map_function,
            error_rate=self.error_rate,
            categorical=comma_list(data.covar_categorical) or (),
            **data.coding(),
        )
        return guard_outliers(rank_normal(cross) if data.rank_normal else cross, data.keep_outliers)


@dataclass(frozen=True)
class CrossPriorOptions:
    """The arguments of `shriner` that a cohort's priors lack."""

    epistasis: Annotated[
        bool, flag("Crosses", None, "Let pairs of loci interact.", "--epistasis")
    ] = False
    expected_pairs: Annotated[
        float | None, flag("Crosses", "N", "The prior mean of interacting pairs. By default 1.5.")
    ] = None
    hierarchy: Annotated[
        str | None, flag("Crosses", "none|one|both", "How many of a pair need main effects.")
    ] = None
    genotypes: Annotated[
        str | None,
        flag("Crosses", "sampled|expected", "Latent (the default), or Haley-Knott codings."),
    ] = None


def refuse_flags(given: Collection[str], reason: str) -> None:
    if flags := [f"--{name.replace('_', '-')}" for name in sorted(given)]:
        hint = " A cross's covariates are among its phenotypes: use --covar-name."
        raise InputError(f"{', '.join(flags)} {reason}.{hint * ('covar' in given)}")
