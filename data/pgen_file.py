"""A PLINK 2 fileset, through pgenlib. It holds hard calls and dosages, but no probabilities."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .chromosomes import declared_autosomes
from .compiled import Array
from .conversion import (
    Record,
    Site,
    Unconverted,
    existing_file,
    haploid_probabilities,
    library,
    reading,
    site_frame,
)
from .errors import InputError
from .fileset import MALE, SampleFile, described_samples, read_fam
from .sample_tables import id_name, split_ids
from .tables import PathLike, read_rows

_NOT_TRAITS = ("SID", "PAT", "MAT", "SEX")


def open_pgen(prefix: PathLike, autosomes: int) -> Unconverted:
    pgenlib = library("pgenlib", "pgen")
    pgen, pvar, psam = _paths(prefix)
    described = _read_psam(psam)
    with reading(pvar, "a .pvar"), pgenlib.PvarReader(os.fsencode(pvar)) as sites:
        _check_positions(pvar, header := _header(pvar))
        autosomes = declared_autosomes(header, autosomes)
        variants = site_frame(_sites(sites), autosomes, pvar)
        offsets = sites.get_allele_idx_offsets() if sites.get_max_allele_ct() > 2 else None
    sizes = len(described.samples), len(variants)  # `records` outlives their tables.
    on_x, single = (
        set(variants["row"].filter(variants["chromosome"].is_in(names)))
        for names in (["X"], ["Y", "MT"])
    )
    males = described.sex == MALE

    def records(rows: Array) -> Iterator[Record]:
        dosages = np.empty(sizes[0], np.float32)
        with (
            reading(pgen, f"the .pgen of {pvar.name} and {psam.name}"),
            pgenlib.PgenReader(os.fsencode(pgen), *sizes, allele_idx_offsets=offsets) as reader,
        ):
            for row in rows:
                reader.read_dosages(row, dosages)
                if row in single or row in on_x:
                    yield _partly_haploid(dosages, males | (row in single))
                else:
                    yield Record(dosages)

    return Unconverted(pgen, records, variants, *described, autosomes)


def _partly_haploid(dosages: Array, haploid: Array) -> Record:
    """PLINK doubles a haploid dosage. A call of exactly 1 is heterozygous, as in a .bed."""
    doubled = haploid & (dosages >= 0) & (dosages != 1)
    return Record(dosages, haploid_probabilities(dosages / 2, doubled))


def _paths(prefix: PathLike) -> list[Path]:
    stem = str(Path(prefix).expanduser())
    if stem.endswith((".pgen", ".pvar", ".psam")) and not Path(f"{stem}.pgen").exists():
        stem = stem[:-5]
    compressed = Path(f"{stem}.pvar.zst").exists() and not Path(f"{stem}.pvar").exists()
    advice = "--pfile takes the prefix that a .pgen, a .pvar or .pvar.zst, and a .psam share."
    suffixes = ("pgen", "pvar.zst" if compressed else "pvar", "psam")
    return [existing_file(f"{stem}.{suffix}", advice) for suffix in suffixes]


def _header(pvar: Path) -> pl.Series:
    """pgenlib does not give it. plink2 writes `##chrSet` last, after a line for each contig."""
    comments = pl.scan_lines(pvar, glob=False).filter(pl.first().str.starts_with("#"))
    return comments.collect(engine="streaming").to_series()


def _check_positions(pvar: Path, header: pl.Series) -> None:
    """pgenlib stops at the first character that is no digit, so R's 1e+05 would be position 1."""
    names = header[-1].split() if len(header) else []
    if "POS" in names:
        field = rf"^(?:[^#\t ][^\t ]*[\t ]+){{{names.index('POS')}}}([^\t ]+)"
        cells = pl.scan_lines(pvar, glob=False).select(pl.first().str.extract(field))
        wrong = cells.filter(~pl.first().str.contains(r"^-?[0-9]+$"))
        for (cell,) in wrong.head(1).collect(engine="streaming").rows():
            raise InputError(f"{pvar} has the position {cell!r}. Write each in plain digits.")


def _sites(pvar: Any) -> Iterator[Site]:
    for row in range(pvar.get_variant_ct()):
        alleles = [pvar.get_allele_code(row, at).decode() for at in range(pvar.get_allele_ct(row))]
        chromosome, name = pvar.get_variant_chrom(row).decode(), pvar.get_variant_id(row).decode()
        yield Site(chromosome, pvar.get_variant_pos(row), name, alleles)


def _read_psam(path: Path) -> SampleFile:
    rows = read_rows(path, separators="\t")
    headers = [at for at, row in enumerate(rows.cells) if {"FID", "IID"} & set(map(id_name, row))]
    if not headers:
        return read_fam(path)
    body = rows.take(range(headers[0] + 1, len(rows.cells)))
    ids, others = split_ids(body.columns(rows.cells[headers[0]]))
    if not ids:
        raise InputError(f"{path} has no IID column. Begin its header with #IID, or #FID IID.")
    sex = next((column for column in others if id_name(column.name) == "SEX"), None)
    traits = [column for column in others if id_name(column.name) not in _NOT_TRAITS]
    parents = [column for column in others if id_name(column.name) in ("PAT", "MAT")]
    return described_samples(ids, parents, sex, traits)
