"""The genotypes and covariates of samples that are to be scored. They need no trait."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .arrays import hard_calls
from .compiled import Array
from .errors import InputError
from .fileset import FEMALE, MALE, UNKNOWN_SEX, Fileset, read_fileset
from .frames import TableLike, sample_table
from .genotypes import Genotypes
from .plink import Opener
from .sample_tables import SampleTable
from .tables import PathLike, listed
from .traits import Coding, parse_covariates

_SEX_COLUMNS = {"fam_sex=male": MALE, "fam_sex=female": FEMALE}


class NewSamples(NamedTuple):
    calls: Callable[[Array], Genotypes]  # of some `variants`, counting their `effect_allele`
    variants: pl.DataFrame
    samples: pl.DataFrame
    sex: Array

    @staticmethod
    def from_files(source: PathLike | Opener, autosomes: int) -> "NewSamples":
        files = source(autosomes) if callable(source) else read_fileset(source, autosomes)
        variants = files.variants.filter(pl.col("base_pair_location") >= 0)
        if "multiallelic" in variants:
            variants = variants.filter(~pl.col("multiallelic"))

        def calls(positions: Array) -> Genotypes:
            rows, everyone = variants["row"].to_numpy()[positions], np.ones(len(files.sex), bool)
            if isinstance(files, Fileset):
                return files.genotypes.select_variants(rows)
            distinct = np.union1d(rows, variants["row"].to_numpy()[:1])  # It cannot convert none.
            return files.convert(distinct, everyone).select_variants(distinct.searchsorted(rows))

        return NewSamples(calls, variants, files.samples, files.sex)

    @staticmethod
    def from_copies(copies: Any, variants: pl.DataFrame, columns: int) -> "NewSamples":
        """An array with the `columns` of one that `Cohort.from_arrays` made `variants` from."""
        calls = hard_calls(copies)
        if calls.shape[1] != columns or not variants["effect_allele"].is_in(["A1", "A2"]).all():
            raise InputError(
                "An array of copies can be scored only by a fit to `Cohort.from_arrays`, and must "
                f"have the same {columns:,} columns. Otherwise give the prefix of a PLINK fileset."
            )
        variants = variants.with_columns(
            effect_allele=pl.lit("A1"), other_allele=pl.lit("A2"), file_id="variant_id"
        )
        names = [f"sample{position}" for position in range(len(calls))]
        return NewSamples(
            Genotypes.from_copies(calls[:, variants["row"].to_numpy()]).select_variants,
            variants,
            pl.DataFrame({"FID": names, "IID": names}),
            np.full(len(calls), UNKNOWN_SEX),
        )

    def design(
        self,
        names: Sequence[str],
        categories: Mapping[str, Sequence[str]],
        covar: TableLike | None,
        missing_code: str | float | None,
    ) -> Array:
        """(samples, names): a fit's covariate columns, with NaN where a value is not known."""
        columns = {
            name: np.where(self.sex == UNKNOWN_SEX, np.nan, self.sex == sex)
            for name, sex in _SEX_COLUMNS.items()
        }
        source_of = {f"{name}={level}": name for name in categories for level in categories[name]}
        wanted = dict.fromkeys(source_of.get(name, name) for name in names if name not in columns)
        if covar is not None and wanted:
            table = sample_table(covar, self.samples, "covar", "COVAR")
            _check_present(table, list(wanted))
            for name in wanted:
                columns |= _columns(table.select([name]), name, categories.get(name), missing_code)
        design = np.full((len(self.samples), len(names)), np.nan)
        for position, name in enumerate(names):
            design[:, position] = columns.get(name, np.nan)
        return design


def _check_present(table: SampleTable, wanted: list[str]) -> None:
    present = [column.name for column in table.columns]
    if lacking := [name for name in wanted if name.lower() not in map(str.lower, present)]:
        raise InputError(
            f"{table.source} lacks the fit's covariates {listed(lacking, 20)}. It has "
            f"{listed(present, 20) or 'only IDs'}. Add them, as NA where they are not known."
        )


def _columns(
    table: SampleTable, name: str, levels: Sequence[str] | None, missing_code: str | float | None
) -> dict[str, Array]:
    """The design's columns for a table of one covariate."""
    column = table.columns[0]
    if column.words().is_null().all():
        return {}
    (covariate,) = parse_covariates(table, Coding(missing_code, categorical=(column.name,)))
    known = ~np.isnan(covariate.values[table.positions])
    if levels is None:
        numbers = np.where(known, column.numbers(), np.nan)
        column.refuse(known & np.isnan(numbers), "is not a number, as it was in the fit.")
        return {name: table.spread(numbers)}
    words = column.words().fill_null("")
    column.refuse(
        known & ~words.is_in(list(levels)).to_numpy(),
        f"is not among the fit's categories ({listed(levels, 20)}). Correct it, or write NA to "
        "predict for their average.",
    )
    return {
        f"{name}={level}": table.spread(np.where(known, (words == level).to_numpy(), np.nan))
        for level in levels
    }
