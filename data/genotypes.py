"""Hard calls that stay packed, two bits each, and mapped from their file."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .algebra import aligned_zeros
from .class_sums import sum_classes
from .compiled import Array, kernel, map_blocks
from .intrinsics import NARROW_BYTES
from .planes import PackedCalls, count_calls, lanes_of
from .uncertain import CERTAINTY, NO_UNCERTAIN_CALLS, UncertainCalls, Uncertainty, sum_chances

BED_HEADER = b"\x6c\x1b\x01"
CODE_OF_COPIES, MISSING_CODE = (3, 2, 0), 1  # a .bed's, for 0, 1 and 2 copies of A1
_CODES = np.array([*CODE_OF_COPIES, MISSING_CODE], np.uint8)
_COPIES_OF_CODE = np.array([2, -1, 1, 0], np.int8)
# Masking unused samples costs every later inner product, so a small enough subset is repacked.
_REPACK_BELOW_SHARE, _REPACK_MOST_BYTES = 0.8, 2**28
_LEAST_READ = 32  # For fewer variants, opening a .bed again takes longer than unpacking them.


class _Map(NamedTuple):
    """A .bed's rows, which outlive its name."""

    content: Array
    status: os.stat_result

    @classmethod
    def of(cls, path: Path) -> "_Map":
        with path.open("rb") as file:
            content = np.memmap(file, np.uint8, "r", len(BED_HEADER))
            return cls(np.asarray(content), os.fstat(file.fileno()))

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(path.stat(), self.status)


@dataclass(frozen=True, eq=False)
class Genotypes:
    """A selection of the samples and variants of a packed matrix. It counts one allele of each.

    Where imputed calls are uncertain, the matrix holds the most likely genotype.
    """

    source: Path | Array  # a .bed, or its rows in memory
    source_samples: int
    samples: Array  # positions in the source, ascending
    rows: Array  # positions in the source, in any order
    flipped: Array  # whether each variant counts A2 and not A1
    uncertainty: Uncertainty | None = None
    # Selections share a file's memory map, because each new one would fault its pages in again.
    _maps: dict[Path, _Map] = field(default_factory=dict, repr=False)

    @classmethod
    def whole(cls, source: Path | Array, samples: int, variants: int) -> Self:
        """Every call of a source, counting A1."""
        flipped = np.zeros(variants, bool)
        return cls(source, samples, np.arange(samples), np.arange(variants), flipped)

    @classmethod
    def from_copies(cls, copies: Array) -> Self:
        """Pack a (samples, variants) matrix of 0, 1 or 2 copies of A1, with -1 for missing."""
        samples, variants = copies.shape
        codes = np.pad(_CODES[copies.T], ((0, 0), (0, -samples % 4)))
        packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
        return cls.whole(np.ascontiguousarray(packed), samples, variants)

    def __getstate__(self) -> dict[str, Any]:
        """A file travels to another process as its path."""
        views = ("calls", "uncertain_calls")
        state = {name: value for name, value in vars(self).items() if name not in views}
        return state | {"_maps": {}}

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    @property
    def variant_count(self) -> int:
        return len(self.rows)

    @cached_property
    def lanes(self) -> Array:
        """Each sample's bit in a plane."""
        return lanes_of(self.samples)

    @cached_property
    def calls(self) -> PackedCalls:
        """The view for compiled code."""
        if isinstance(self.source, Path):
            if self.source not in self._maps:
                self._maps[self.source] = _Map.of(self.source)
            packed = self._maps[self.source].content.reshape(-1, -(-self.source_samples // 4))
        else:
            packed = _read_only(self.source)
        analysed = np.zeros(64 * -(-self.source_samples // 64), bool)
        analysed[self.lanes] = True
        mask = np.packbits(analysed, bitorder="little").view(np.uint64)
        rows, flipped = (
            np.require(self.rows, np.int64, ["C", "W"]),
            np.require(self.flipped, bool, ["C", "W"]),
        )
        return PackedCalls(packed, rows, flipped, mask)

    @cached_property
    def uncertain_calls(self) -> UncertainCalls:
        """Their view for compiled code."""
        table = self.uncertainty.table if self.uncertainty else NO_UNCERTAIN_CALLS
        return UncertainCalls(*map(_read_only, table))

    @property
    def certain(self) -> Self:
        """The same selection, in which uncertain calls are missing."""
        if self.uncertainty is None:
            return self
        return replace(self, source=self.uncertainty.certain, uncertainty=None)

    @property
    def from_dosages(self) -> Array:
        """Whether each variant has calls of which only a dosage is known."""
        if self.uncertainty is None:
            return np.zeros(self.variant_count, bool)
        return self.uncertainty.from_dosages[self.rows]

    @cached_property
    def expected_counts(self) -> Array:
        """(variants, 4): the expected samples with 0, 1 and 2 copies, then the latent calls.

        A call is latent if it is missing or uncertain, so an uncertain one counts on both sides.
        """
        analysed = np.zeros(self.source_samples, bool)
        analysed[self.samples] = True
        counts = self.certain.counts(threads=1).astype(float)
        counts[:, :3] += sum_chances(self.calls, self.uncertain_calls, analysed)
        return counts

    def probabilities(self, variant: int) -> Array:
        """(samples, 3): one variant's probabilities of 0, 1 and 2 copies; all 0 if missing."""
        found = np.zeros((self.source_samples, 3))
        found[self.samples] = self.copies(np.array([variant])) == np.arange(3)
        if self.uncertainty:
            starts, samples, chances = self.uncertainty.table
            entries = slice(*starts[self.rows[variant] :][:2])
            one, two = chances[entries].T / CERTAINTY
            of_first = np.column_stack([1 - one - two, one, two])
            found[samples[entries]] = of_first[:, ::-1] if self.flipped[variant] else of_first
        return found[self.samples]

    def select_samples(self, chosen: Array) -> Self:
        """Keep the samples that a mask or ascending positions choose."""
        return replace(self, samples=self.samples[chosen])

    def select_variants(self, chosen: Array) -> Self:
        """Keep the variants that a mask or positions choose, in that order."""
        return replace(self, rows=self.rows[chosen], flipped=self.flipped[chosen])

    def flip(self, variants: Array) -> Self:
        """Count the other allele where the mask `variants` is true."""
        return replace(self, flipped=self.flipped ^ variants)

    def compacted(self) -> Self:
        """The same calls, repacked in memory where that is small and makes later work faster."""
        size = self.variant_count * self.sample_count // 4
        share = self.sample_count / self.source_samples
        if share >= _REPACK_BELOW_SHARE or size > _REPACK_MOST_BYTES or self.uncertainty:
            return self
        packed = _repack(self.calls, self.samples)
        return self.whole(packed, self.sample_count, self.variant_count).flip(self.flipped)

    def counts(self, threads: int | None = None) -> Array:
        """(variants, 4): the samples with 0, 1 and 2 copies, and with a missing call."""
        counts = np.empty((self.variant_count, 4), np.int64)
        map_blocks(partial(count_calls, self.calls, counts), len(counts), threads)
        return counts

    def copies(self, variants: Array) -> Array:
        """(samples, variants): the copies at a few positions, unpacked, with -1 for missing."""
        copies = self._unpacked(self.rows[variants])
        return np.where(self.flipped[variants] & (copies >= 0), 2 - copies, copies)

    def _unpacked(self, rows: Array) -> Array:
        """The copies of A1. bed-reader opens a path, so the mapped file must still be there."""
        packed, path = self.calls.packed, self.source
        if len(rows) >= _LEAST_READ and isinstance(path, Path) and self._maps[path].is_at(path):
            from bed_reader import open_bed  # It imports SciPy, which a scan does without.

            with open_bed(path, self.source_samples, len(packed), num_threads=1) as bed:
                return np.maximum(bed.read((self.samples, rows), "int8"), -1, order="C")
        packed = packed[rows][:, self.samples >> 2]
        return _COPIES_OF_CODE[(packed >> (2 * (self.samples & 3)).astype(np.uint8)) & 3].T

    def spread(self, columns: Array, dtype: type = np.float64) -> Array:
        """Lay a (samples, columns) matrix out for `sum_rows`: a row per lane, padded with zeros."""
        itemsize = np.dtype(dtype).itemsize
        width = columns.shape[1] + -columns.shape[1] % (NARROW_BYTES // itemsize)
        matrix = aligned_zeros((64 * len(self.calls.mask) + 1, width), dtype)
        matrix[self.lanes, : columns.shape[1]] = columns
        return matrix

    def class_sums(self, columns: Array, threads: int | None = None) -> Array:
        """(variants, 2, columns): each column's sum over heterozygotes and over homozygotes."""
        calls, matrix = self.calls, self.spread(columns)
        sums = np.empty((self.variant_count, 2, columns.shape[1]))

        def fill(start: int, stop: int) -> None:
            sums[start:stop] = sum_classes(calls, matrix, start, stop)[:, :, : columns.shape[1]]

        map_blocks(fill, len(sums), threads)
        return sums


def _read_only(array: Array) -> Array:
    """One array type, whether mapped or in memory, so that kernels are compiled once."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _repack(calls: PackedCalls, samples: Array) -> Array:
    packed = np.zeros((len(calls.rows), (len(samples) + 3) // 4), np.uint8)
    for variant, source in enumerate(calls.rows):
        row = calls.packed[source]
        for position, sample in enumerate(samples):
            code = (row[sample >> 2] >> 2 * (sample & 3)) & 3
            packed[variant, position >> 2] |= code << 2 * (position & 3)
    return packed
