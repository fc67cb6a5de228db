"""The genotypes of samples that are to be scored. They need no trait."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .arrays import hard_calls
from .compiled import Array
from .errors import InputError
from .fileset import UNKNOWN_SEX, Fileset, read_fileset
from .genotypes import Genotypes
from .plink import Opener
from .sex import sample_sexes
from .tables import PathLike


class NewSamples(NamedTuple):
    calls: Callable[[Array], Genotypes]  # of some `variants`, counting their `effect_allele`
    variants: pl.DataFrame
    samples: pl.DataFrame
    sexes: Callable[[], Array]  # from their file, or else from their calls
    ordered: bool  # whether the order of a variant's alleles says which is the reference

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

        return NewSamples(
            calls,
            variants,
            files.samples,
            partial(sample_sexes, files),
            not isinstance(files, Fileset),
        )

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
            partial(np.full, len(calls), UNKNOWN_SEX),
            False,
        )
