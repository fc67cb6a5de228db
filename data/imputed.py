"""Cohorts from the formats that can hold imputed genotypes: .pgen, VCF, BCF and BGEN.

The options are those of `read_plink` and `read_plink_traits`. Variants with more than two alleles
are left out and counted.
"""

from functools import partial
from typing import Any

from .bgen_file import open_bgen
from .cohort import Cohort
from .pgen_file import open_pgen
from .plink import read_plink, read_plink_traits
from .tables import PathLike
from .vcf_file import open_vcf


def read_pgen(prefix: PathLike, **options: Any) -> Cohort:
    """`read_plink` for a .pgen, .pvar and .psam. Dosages support only the additive type."""
    return read_plink(partial(open_pgen, prefix), **options)


def read_pgen_traits(prefix: PathLike, **options: Any) -> list[Cohort]:
    """`read_plink_traits` for a .pgen, .pvar and .psam."""
    return read_plink_traits(partial(open_pgen, prefix), **options)


def read_vcf(path: PathLike, **options: Any) -> Cohort:
    """`read_plink` for a VCF or BCF. A call is its GP, or else its DS, or else its GT."""
    return read_plink(partial(open_vcf, path), **options)


def read_vcf_traits(path: PathLike, **options: Any) -> list[Cohort]:
    """`read_plink_traits` for a VCF or BCF."""
    return read_plink_traits(partial(open_vcf, path), **options)


def read_bgen(path: PathLike, sample: PathLike | None = None, **options: Any) -> Cohort:
    """`read_plink` for a BGEN. `sample` is its .sample, needed unless it names its samples."""
    return read_plink(partial(open_bgen, path, sample), **options)


def read_bgen_traits(
    path: PathLike, sample: PathLike | None = None, **options: Any
) -> list[Cohort]:
    """`read_plink_traits` for a BGEN."""
    return read_plink_traits(partial(open_bgen, path, sample), **options)
