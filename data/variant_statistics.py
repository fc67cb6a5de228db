"""The statistics that --geno, --maf and --hwe look at, each over the samples that plink2 counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from .compiled import Array
from .genotypes import Genotypes
from .hardy_weinberg import hardy_weinberg_p
from .sex_calls import SexSystem

# Fewer founders than both of these say too little of the analysed samples' frequencies.
_ENOUGH_FOUNDERS, _ENOUGH_FOUNDER_SHARE = 50, 0.1


@dataclass(frozen=True)
class VariantStatistics:
    """Of the analysed samples. X and Y stand for Z and W too, with the sexes exchanged."""

    genotypes: Genotypes
    chromosomes: pl.Series
    sex: Array
    system: SexSystem
    founders: Array
    threads: int | None

    @cached_property
    def counts(self) -> Array:
        return self.genotypes.counts(self.threads)

    @cached_property
    def on_x(self) -> Array:
        return (self.chromosomes == self.system.x).to_numpy()

    @cached_property
    def on_y(self) -> Array:
        return (self.chromosomes == self.system.y).to_numpy()

    def missing_shares(self) -> Array:
        """On Y, only males count."""
        shares = self.counts[:, 3] / len(self.sex)
        carriers = self._with_y()
        shares[self.on_y] = self._counts(self.on_y, carriers)[:, 3] / carriers.sum()
        return shares

    def minor_frequencies(self) -> Array:
        """Among founders. A male has one allele on X, and on Y only males count."""
        samples = self.founders if self._has_enough_founders() else np.ones(len(self.sex), bool)
        counts = self._counts(np.ones(len(self.counts), bool), samples, expected=True)
        frequencies = _minor_frequencies(counts)
        males = self._counts(self.on_x, samples & self._hemizygous(), expected=True)
        frequencies[self.on_x] = _minor_frequencies(counts[self.on_x] - males / 2)
        on_y = self._counts(self.on_y, samples & self._with_y(), expected=True)
        frequencies[self.on_y] = _minor_frequencies(on_y)
        return frequencies

    def hardy_weinberg_p(self, tested: Array) -> Array:
        """Among founders, and on X among those of known sex. Y, MT and untested variants get 1."""
        p, on_x = np.ones(len(tested)), tested & self.on_x
        diploid = tested & ~(self.on_x | self.on_y | (self.chromosomes == "MT").to_numpy())
        p[diploid] = hardy_weinberg_p(self._counts(diploid, self.founders), self.threads)
        females = self._counts(on_x, self.founders & (self.sex == self.system.diploid))
        males = self._counts(on_x, self.founders & self._hemizygous())
        p[on_x] = hardy_weinberg_p(females, self.threads, males)
        return p

    def founder_notes(self, by_frequency: bool, by_hardy_weinberg: bool) -> list[str]:
        used = {"--maf": by_frequency and self._has_enough_founders(), "--hwe": by_hardy_weinberg}
        flags = " and ".join(flag for flag in used if used[flag])
        if self.founders.all() or not flags:
            return []
        return [f"Only the {self.founders.sum():,} samples without parents count for {flags}."]

    def _has_enough_founders(self) -> bool:
        least = min(_ENOUGH_FOUNDERS, _ENOUGH_FOUNDER_SHARE * len(self.founders))
        return bool(self.founders.sum() >= least)

    def _hemizygous(self) -> Array:
        return self.sex == self.system.hemizygous

    def _with_y(self) -> Array:
        males = self._hemizygous()
        return males if males.any() else ~males

    def _counts(self, variants: Array, samples: Array, expected: bool = False) -> Array:
        """`expected` shares an uncertain call among the genotypes."""
        expected = expected and self.genotypes.uncertainty is not None
        if samples.all() or not variants.any():
            counts = self.genotypes.expected_counts if expected else self.counts
            return counts if variants.all() else counts[variants]
        chosen = self.genotypes.select_variants(variants).select_samples(samples)
        return chosen.expected_counts if expected else chosen.counts(self.threads)


def _minor_frequencies(counts: Array) -> Array:
    """A variant without calls gets one half, as in plink2."""
    none, one, two = counts[:, 0], counts[:, 1], counts[:, 2]
    alleles = 2 * (none + one + two)
    minor = one + 2 * np.minimum(none, two)
    return np.divide(minor, alleles, out=np.full(len(counts), 0.5), where=alleles > 0)
