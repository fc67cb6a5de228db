"""What each sample's calls say of its sex.

One sex is hemizygous: it has a single X, so no heterozygous calls there, and it alone has calls
on Y. In birds that sex is the female, and the chromosomes are Z and W.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from .chromosomes import NOT_AUTOSOMAL
from .compiled import Array
from .conversion import Record, Unconverted
from .fileset import FEMALE, MALE, UNKNOWN_SEX, Fileset

_X, _Y, _AUTOSOMES = range(3)
_MOST_PROBES = (1000, 100, 500)
_LEAST_FREQUENCY = 0.05  # At rarer variants, errors make up too many of the heterozygotes.
# Heterozygosity as a share of that expected. Errors and pseudoautosomal variants stay below it.
_HOMOZYGOUS = 0.25
_ENOUGH_HETEROZYGOTES = 8  # expected of a sample, for their absence to count
_NEGLIGIBLE_SHARE = 0.05  # of the samples
_HAPLOID_SHARE = 0.2  # of the calls on X. plink2 writes those near a dosage of one half as diploid.
_ABOVE_ONE, _OFTEN_ABOVE_ONE = 1.1, 3  # a dosage, and a number of variants
_MANY_HAPLOTYPES = 10_000_000  # base pairs, over which nobody lacks a homozygote through LD alone
_FEW_CALLS, _MANY_CALLS = 0.4, 0.7  # on Y, as a share of the most that any sample has


class SexSystem(NamedTuple):
    """The names of a species' sex chromosomes, and the sex that is hemizygous."""

    x: str = "X"
    y: str = "Y"
    hemizygous: int = MALE

    @staticmethod
    def of(chromosomes: pl.Series) -> "SexSystem":
        names = set(chromosomes.unique())
        if names & {"Z", "W"}:
            return SexSystem("Z", "W", FEMALE)
        # Among Roman numerals, X is the tenth autosome.
        return SexSystem(x="") if names & {"IX", "chrIX"} else SexSystem()

    @property
    def diploid(self) -> int:
        return MALE + FEMALE - self.hemizygous

    def linked(self, chromosomes: pl.Series) -> Array:
        return chromosomes.is_in([self.x, self.y]).to_numpy()


@dataclass(frozen=True)
class SexCalls:
    """For each sample, a summary of its calls. X and Y stand for Z and W too."""

    system: SexSystem
    heterozygosity: Array  # on X, relative to its autosomes; NaN if it is inbred or has no calls
    expected: Array  # heterozygous calls on X, if it had two copies
    haploid: Array  # whether the file writes its calls on X with one allele
    x_calls: Array
    y_calls: Array

    def sexes(self) -> Array:
        """Each sample's sex, where the calls settle it."""
        single, double = self._by_heterozygosity()
        single, double = single | self.haploid, double & ~self.haploid
        if self.haploid.any() and self.one_sex(rest := ~single & ~double):
            double |= rest & self._mostly_diploid(rest) & (self.x_calls > 0)
        with_y, without_y = self._by_calls_on_y()
        return np.select(
            [single, double, with_y, without_y],
            [self.system.hemizygous, self.system.diploid] * 2,
            UNKNOWN_SEX,
        )

    def one_sex(self, group: Array) -> bool:
        """Whether a group's calls on X show no mixture of sexes, and so cannot stand in for sex.

        Mean heterozygosity estimates the share of the group that has two copies of X.
        """
        values = self._known(group)
        if values[values > _HOMOZYGOUS].sum() <= _NEGLIGIBLE_SHARE * len(values):
            return True
        return bool(1 - values.mean() <= 2.5 * min(1, values.std()) / np.sqrt(len(values)))

    def _known(self, group: Array) -> Array:
        return self.heterozygosity[group & ~np.isnan(self.heterozygosity)]

    def _mostly_diploid(self, group: Array) -> bool:
        values = self._known(group)
        return bool(values.sum() > len(values) / 2)

    def _by_heterozygosity(self) -> tuple[Array, Array]:
        """Who has one X, and who has two.

        With few variants, or strong LD, some samples with two copies have no heterozygous call.
        The others then have more than expected, and that excess estimates how many are hidden.
        """
        informed = (self.expected >= _ENOUGH_HETEROZYGOTES) & ~np.isnan(self.heterozygosity)
        double = informed & (self.heterozygosity > _HOMOZYGOUS)
        single, excess = informed & ~double, self.heterozygosity[double] - 1
        hidden = min(excess.sum() - 2 * np.linalg.norm(excess), single.sum())
        if hidden > _NEGLIGIBLE_SHARE * informed.sum():
            return np.zeros_like(single), np.zeros_like(double)
        return single, double

    def _by_calls_on_y(self) -> tuple[Array, Array]:
        """Who has a Y, and who has none, if the samples fall into those two groups."""
        share = self.y_calls / max(1, self.y_calls.max())
        many, few = share >= _MANY_CALLS, share <= _FEW_CALLS
        apart = many.any() and few.any() and np.mean(~many & ~few) <= _NEGLIGIBLE_SHARE
        settled = apart and self.one_sex(many) and not self._mostly_diploid(many)
        return many & settled, few & settled


class SexProbe:
    """Adds up each sample's calls at a bounded set of a file's variants, whichever are analysed."""

    def __init__(self, files: Fileset | Unconverted, system: SexSystem) -> None:
        self.files, self.system = files, system
        self.part_of_row = _probed_rows(files.variants, system)
        self.called, self.heterozygous, self.expected, self.haploid = np.zeros(
            (4, 3, len(files.sex))
        )
        self.above_one = np.zeros(len(files.sex))  # on X, among dosages of unknown ploidy

    def read(self) -> SexCalls:
        """Summarise the calls, after reading those that `passing` has not seen."""
        rows = np.array(sorted(self.part_of_row), int)
        if isinstance(self.files, Fileset):
            genotypes = self.files.genotypes
            for row in rows:
                self._add(row, genotypes.copies(np.array([row]))[:, 0])
        elif len(rows):
            for row, record in zip(rows, self.files.records(rows), strict=True):
                self._add_record(row, record)
        return self._summary()

    def passing(self, files: Unconverted, rows: Array) -> Iterator[Record]:
        """The records of some rows, so that one pass through the file serves both purposes."""
        both = np.union1d(rows, np.array(list(self.part_of_row), int))
        for row, wanted, record in zip(both, np.isin(both, rows), files.records(both), strict=True):
            if row in self.part_of_row:
                self._add_record(row, record)
            if wanted:
                yield record

    def _add_record(self, row: int, record: Record) -> None:
        if record.ploidy_unknown and self.part_of_row[row] == _X:
            self.above_one += record.dosages > _ABOVE_ONE
        self._add(row, record.confident_copies(), record.haploid)

    def _halved(self) -> Array:
        """Whose dosages on X never pass 1, where others' often do, across many haplotypes."""
        places = self.files.variants.filter(chromosome=self.system.x)["base_pair_location"]
        others = self.above_one[self.above_one > 0]
        often = len(others) and np.quantile(others, _NEGLIGIBLE_SHARE) >= _OFTEN_ABOVE_ONE
        wide = often and np.ptp(places.to_numpy()) >= _MANY_HAPLOTYPES
        return (self.above_one == 0) & (self.called[_X] > 0) & bool(wide)

    def _add(self, row: int, copies: Array, haploid: Array | bool = False) -> None:
        part, called = self.part_of_row.pop(row), copies >= 0
        self.called[part] += copies != -1
        self.haploid[part] += haploid
        frequency = copies[called].sum() / max(1, 2 * np.count_nonzero(called))
        if min(frequency, 1 - frequency) >= _LEAST_FREQUENCY:
            self.heterozygous[part] += copies == 1
            self.expected[part] += 2 * frequency * (1 - frequency) * called

    def _summary(self) -> SexCalls:
        seen, expected = self.heterozygous[_AUTOSOMES], self.expected[_AUTOSOMES]
        # Shrinking towards the mean steadies the estimate where there are few autosomal variants.
        mean, weight = (seen.sum() + 1) / (expected.sum() + 1), _ENOUGH_HETEROZYGOTES
        autosomal = (seen + weight * mean) / (expected + weight)
        on_x = self.expected[_X] * autosomal
        informed = (autosomal > _HOMOZYGOUS) & (on_x > 0)
        relative = self.heterozygous[_X] / np.where(informed, on_x, np.nan)
        haploid = (self.haploid[_X] > _HAPLOID_SHARE * self.called[_X]) | self._halved()
        return SexCalls(self.system, relative, on_x, haploid, self.called[_X], self.called[_Y])


def _probed_rows(variants: pl.DataFrame, system: SexSystem) -> dict[int, int]:
    """Rows of the file that are spread evenly over X, over Y and over the autosomes."""
    chromosomes, usable = variants["chromosome"], variants["base_pair_location"] >= 0
    if "multiallelic" in variants:
        usable &= ~variants["multiallelic"]
    parts: Iterable[pl.Series] = (
        chromosomes == system.x,
        chromosomes == system.y,
        ~chromosomes.is_in(NOT_AUTOSOMAL),
    )
    part_of_row: dict[int, int] = {}
    for part, (within, most) in enumerate(zip(parts, _MOST_PROBES, strict=True)):
        rows = variants["row"].filter(within & usable)
        part_of_row |= dict.fromkeys(rows.gather_every(1 + len(rows) // most), part)
    return part_of_row
