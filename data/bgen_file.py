"""BGEN, through the bgen library, with Oxford's .sample file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .compiled import Array
from .conversion import (
    Record,
    Site,
    Unconverted,
    existing_file,
    library,
    named_samples,
    reading,
    site_frame,
)
from .errors import InputError
from .fileset import SampleFile, described_samples
from .tables import PathLike, read_rows

_ID_TYPE, _TRAIT_TYPES, _COVARIATE_TYPES = "0", ("P", "B"), ("D", "C")


def open_bgen(file: PathLike, sample: PathLike | None, autosomes: int) -> Unconverted:
    bgen = library("bgen", "bgen")
    path = existing_file(file, "--bgen takes a .bgen.")
    with _reader(bgen, path) as reader:
        count = reader.header.nsamples
        names = reader.samples if reader.header.has_sample_ids else None
        described = _samples(path, count, names, sample)
        variants = site_frame(map(_site, reader), autosomes, path)
    total = len(variants)  # `records` outlives their table.

    def records(rows: Array) -> Iterator[Record]:
        wanted = np.zeros(total, bool)
        wanted[rows] = True
        with _reader(bgen, path) as reader:
            for is_wanted, variant in zip(wanted, reader, strict=True):
                if is_wanted:
                    yield Record(
                        probabilities=_probabilities(variant, path), haploid=variant.ploidy == 1
                    )

    return Unconverted(path, records, variants, *described, autosomes)


@contextmanager
def _reader(bgen: Any, path: Path) -> Iterator[Any]:
    """The library logs to the root logger. Without a handler there, that would install one for
    good, which would repeat every later message."""
    root, handler = logging.getLogger(), logging.StreamHandler()
    root.addHandler(handler)
    try:
        with reading(path, "BGEN"), bgen.BgenReader(path, delay_parsing=True) as reader:
            yield reader
    finally:
        root.removeHandler(handler)


def _site(variant: Any) -> Site:
    name = variant.varid if variant.rsid in ("", ".") else variant.rsid
    return Site(variant.chrom or "0", variant.pos, name, variant.alleles)


def _probabilities(variant: Any, path: Path) -> Array:
    """Of 0, 1 and 2 copies of the second allele. A haploid call counts 0 or 2, as in PLINK."""
    given, ploidy = variant.probabilities, variant.ploidy
    if ploidy.max() > 2 or len(variant.alleles) < 2:
        raise InputError(
            f"{path}, variant {variant.chrom}:{variant.pos}: expected two alleles, and haploid or "
            "diploid samples. Leave it out with --extract."
        )
    found = np.zeros((len(given), 3), np.float32)
    if ploidy.max() == 2 and variant.is_phased:
        first, second = given[:, 1], given[:, 3]
        found[:, 0], found[:, 2] = (1 - first) * (1 - second), first * second
        found[:, 1] = first * (1 - second) + second * (1 - first)
    elif ploidy.max() == 2:
        found[:] = given
    if (haploid := ploidy == 1).any():
        found[haploid] = given[haploid, :2] @ [[1, 0, 0], [0, 0, 1]]
    found[ploidy == 0] = 0
    return np.maximum(found, 0)  # The last one is a remainder, which rounding can make negative.


def _samples(
    path: Path, count: int, names: list[str] | None, sample: PathLike | None
) -> SampleFile:
    if sample is None:
        if names is None:
            raise InputError(f"{path} does not name its samples. Give its .sample, with --sample.")
        return named_samples(names, path)
    described = _read_sample(existing_file(sample, "--sample takes a .sample."))
    samples = described.samples
    advice = "Use the .sample that was written with it, and choose samples with --keep."
    if len(samples) != count:
        raise InputError(
            f"{sample} lists {len(samples):,} samples, but {path} has {count:,}. {advice}"
        )
    for ids in (samples["IID"], samples["FID"] + "_" + samples["IID"]):
        if names and names != ids.to_list() and set(names) == set(ids):
            raise InputError(f"{sample} lists the samples of {path} in another order. {advice}")
    return described


def _read_sample(path: Path) -> SampleFile:
    """Its first line names the columns, and its second gives their types."""
    rows = read_rows(path, separators="\t")
    types = [cell.upper() for row in rows.cells[1:2] for cell in row]
    known = {_ID_TYPE, *_TRAIT_TYPES, *_COVARIATE_TYPES}
    if types[:1] != [_ID_TYPE] or not known.issuperset(types) or len(types) != len(rows.cells[0]):
        raise InputError(
            f"{path} does not begin as a .sample. Expected a line of names, such as "
            "'ID_1 ID_2 missing sex', and then each column's type, such as '0 0 0 D'."
        )
    columns = rows.take(range(2, len(rows.cells))).columns(rows.cells[0])
    two_ids = types[1:2] == [_ID_TYPE] and columns[1].name.lower() != "missing"
    sex = next((column for column in columns if column.name.lower() == "sex"), None)
    traits = [
        column
        for column, kind in zip(columns, types, strict=True)
        if kind in _TRAIT_TYPES and column is not sex
    ]
    parents = [column for column in columns if column.name.lower() in ("father", "mother")]
    return described_samples(columns[: 1 + two_ids], parents, sex, traits)
