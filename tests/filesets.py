"""Small filesets for tests, written by bed-reader and not by the code under test."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from bed_reader import to_bed

from bayesloci.data.plink import read_plink


def write_bed(path, copies):
    """`copies` counts A1, with -1 for missing."""
    to_bed(path, np.where(copies < 0, -127, copies).astype(np.int8))


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def all_copies(cohort):
    return cohort.genotypes.copies(np.arange(cohort.variant_count))


def assert_same(cohort, other):
    assert cohort.samples.equals(other.samples)
    assert cohort.variants.drop("row").equals(other.variants.drop("row"))
    assert cohort.case == other.case
    np.testing.assert_array_equal(cohort.trait, other.trait)
    np.testing.assert_array_equal(cohort.counts, other.counts)
    np.testing.assert_array_equal(all_copies(cohort), all_copies(other))
    projection, expected = (each.basis @ each.basis.T for each in (cohort, other))
    np.testing.assert_allclose(projection, expected, atol=1e-9)


@dataclass
class SmallStudy:
    """Edit `copies`, `bim` and `fam`, then `read`."""

    folder: Path
    copies: np.ndarray
    bim: list
    fam: list
    trait: np.ndarray

    @classmethod
    def make(cls, folder, samples=42, variants=12):
        random = np.random.default_rng(5)
        trait = random.normal(size=samples).round(4)
        bim = [[1, f"rs{at}", at / 10, 100 * (at + 1), "A", "G"] for at in range(variants)]
        fam = [[f"F{at}", f"I{at}", 0, 0, 1 + at % 2, trait[at]] for at in range(samples)]
        return cls(folder, random.binomial(2, 0.25, (samples, variants)), bim, fam, trait)

    @property
    def prefix(self):
        return self.folder / "study.v1"

    def path(self, suffix):
        return Path(f"{self.prefix}.{suffix}")

    def write(self):
        self.path("bed").unlink(missing_ok=True)  # An earlier cohort keeps its own mapping.
        write_bed(self.path("bed"), self.copies)
        write_rows(self.path("bim"), self.bim)
        write_rows(self.path("fam"), self.fam)
        return self.prefix

    def read(self, **options):
        return read_plink(self.write(), **options)

    def rows(self, **columns):
        """A table with a header, FID and IID."""
        lines = zip(self.fam, *columns.values(), strict=True)
        return [["FID", "IID", *columns], *([*fam[:2], *values] for fam, *values in lines)]

    def table(self, name, **columns):
        return write_rows(self.folder / name, self.rows(**columns))
