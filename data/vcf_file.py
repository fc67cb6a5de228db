"""VCF and BCF, through cyvcf2. Each call comes from GP, or else from DS, or else from GT."""

import gzip
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from .chromosomes import NOT_AUTOSOMAL, chromosome_name, declared_autosomes
from .compiled import Array
from .conversion import (
    Record,
    Site,
    Unconverted,
    existing_file,
    haploid_probabilities,
    library,
    named_samples,
    reading,
    site_frame,
)
from .errors import InputError
from .tables import PathLike

_ROUNDING = 0.02  # How far numbers that were written with two decimals may stray.
_NO_ALLELE = -2  # what pads a haploid GT in cyvcf2; a missing allele is -1


def open_vcf(file: PathLike, autosomes: int) -> Unconverted:
    cyvcf2 = library("cyvcf2", "vcf")
    path = existing_file(file, "--vcf takes a .vcf, .vcf.gz or .bcf.")
    with reading(path, "VCF or BCF"):
        with closing(cyvcf2.VCF(str(path))) as reader:
            names = reader.samples
        described = named_samples(names, path)
        autosomes = declared_autosomes(_header(path), autosomes)
        with closing(cyvcf2.VCF(str(path), samples=[])) as reader:
            sites = (_site(line, path) for line in reader)
            variants = site_frame(sites, autosomes, path)
    total = len(variants)  # `records` outlives their table.

    def records(rows: Array) -> Iterator[Record]:
        wanted = np.zeros(total, bool)
        wanted[rows] = True
        with reading(path, "VCF or BCF"), closing(cyvcf2.VCF(str(path))) as reader:
            for is_wanted, line in zip(wanted, reader, strict=True):
                if is_wanted:
                    yield _Line(line, path, names, autosomes).record()

    return Unconverted(path, records, variants, *described, autosomes)


def _header(path: Path) -> list[str]:
    """As it is written, since htslib drops plink2's `##chrSet` line."""
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
    with opener(path, "rt", encoding="latin-1") as text:
        return list(takewhile(lambda line: not line.startswith("#CHROM"), text))


def _site(line: Any, path: Path) -> Site:
    # htslib lets a line without REF through, and cyvcf2 would crash on reading its alleles.
    if line.end <= line.start:
        raise InputError(f"{path} has a line that is blank, or ends before REF. Remove it.")
    return Site(line.CHROM, line.POS, line.ID, [line.REF, *line.ALT])


class _Line:
    """One variant, with what a message needs to point at one of its calls."""

    def __init__(self, variant: Any, path: Path, names: list[str], autosomes: int) -> None:
        self.variant, self.names, self.autosomes = variant, names, autosomes
        self.place = f"{path}, variant {variant.CHROM}:{variant.POS}"

    def record(self) -> Record:
        fields = self.variant.FORMAT
        if not {"GT", "DS", "GP"}.intersection(fields):
            raise InputError(f"{self.place} has none of the fields GT, DS and GP. Call genotypes.")
        dosages = np.full(len(self.names), np.nan, np.float32)
        single = np.zeros(len(self.names), bool)
        if "GT" in fields:
            dosages, single = self._hard_calls()
        haploid = single & ~np.isnan(dosages)
        if not self.variant.ALT or not {"DS", "GP"}.intersection(fields):
            return Record(dosages, haploid=haploid)
        probabilities = np.zeros((len(dosages), 3), np.float32)
        if "DS" in fields:
            given = self._dosages(haploid)
            if self._dots_are_haploid(single, np.isnan(dosages), given):
                haploid |= single & ~np.isnan(given)
            dosages = np.where(np.isnan(given), dosages, given)
            probabilities = haploid_probabilities(given, haploid & ~np.isnan(given))
        if "GP" in fields:
            given = self._probabilities()
            np.copyto(probabilities, given, where=given.sum(axis=1, keepdims=True) > 0)
        return Record(dosages, probabilities, haploid, {"GT", "GP"}.isdisjoint(fields))

    def _hard_calls(self) -> tuple[Array, Array]:
        """Copies of ALT, and whose GT has a single allele. Those count 0 or 2, as in PLINK."""
        alleles = self.variant.genotype.array()[:, :-1]  # The last column is the phase.
        if alleles.shape[1] > 2:
            self._refuse(alleles[:, 2] != _NO_ALLELE, "GT has more than two alleles.")
        first, last = alleles[:, 0], alleles[:, -1]
        single = (last == _NO_ALLELE) | (alleles.shape[1] == 1)
        second = np.where(single, first, last)
        too_high = np.maximum(first, second) > len(self.variant.ALT)
        self._refuse(too_high, "GT names an allele that ALT does not list.")
        copies = np.where(np.minimum(first, second) < 0, np.nan, first + second)
        return copies.astype(np.float32), single

    def _dots_are_haploid(self, single: Array, missing: Array, dosages: Array) -> bool:
        """plink2 writes a missing haploid GT as `.`, but some programs write any missing GT so."""
        dots = single & missing
        if not dots.any() or (dosages[dots] > 1 + _ROUNDING).any():
            return False
        if (single & ~missing).any():
            return True
        shows_ploidy = single.all() or bool((missing & ~single).any())
        return shows_ploidy and chromosome_name(self.variant.CHROM, self.autosomes) in NOT_AUTOSOMAL

    def _dosages(self, haploid: Array) -> Array:
        dosages = self._numbers("DS", widths=(1,))[:, 0]
        outside = (dosages < 0) | (dosages > 2 - haploid + _ROUNDING)
        self._refuse(outside, "DS must be from 0 to 2, or to 1 if GT is haploid.")
        return dosages

    def _probabilities(self) -> Array:
        """(samples, 3), with NaN or zeros for a call that has none."""
        given = self._numbers("GP", widths=(1, 2, 3))
        padded = np.full((len(given), 3), np.nan, np.float32)
        padded[:, : given.shape[1]] = given
        haploid = np.isnan(padded[:, 2])
        padded[haploid, 2] = padded[haploid, 1]
        padded[haploid, 1] = 0
        total = padded.sum(axis=1)
        self._refuse(
            (padded < 0).any(axis=1) | ((total > 0) & (np.abs(total - 1) > _ROUNDING)),
            "GP must be probabilities that sum to 1. If it is Phred-scaled, remove it with "
            "bcftools annotate -x FORMAT/GP.",
        )
        return padded

    def _numbers(self, field: str, widths: tuple[int, ...]) -> Array:
        values = self.variant.format(field)
        if values is None or values.dtype.kind != "f":
            raise InputError(f"{self.place}: declare {field} in the header, with Type=Float.")
        if values.shape[1] not in widths:
            raise InputError(
                f"{self.place}: {field} has {values.shape[1]} values for a sample, but a variant "
                f"with two alleles has at most {max(widths)}."
            )
        return values

    def _refuse(self, wrong: Array, problem: str) -> None:
        if wrong.any():
            raise InputError(f"{self.place}, sample {self.names[int(wrong.argmax())]}: {problem}")
