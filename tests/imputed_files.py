"""A small study in the formats that can hold imputed genotypes. Its A1 is their ALT."""

import bgen
import cyvcf2
import numpy as np
import pgenlib
from filesets import write_rows

VCF_HEADER = [
    "##fileformat=VCFv4.3",
    *(f"##contig=<ID={name}>" for name in ("1", "2", "X")),
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">',
]
GT_OF_COPIES = np.array(["0/0", "1|0", "1/1", "./."])


def certain(copies):
    """(variants, samples, 3) probabilities, all 0 for a missing call."""
    return (copies.T[:, :, None] == np.arange(3)).astype(float)


def blurred(copies, uncertain, seed=0):
    """The same with some calls uncertain, in 64ths, which every format can hold exactly."""
    rng, chances = np.random.default_rng(seed), certain(copies)
    chosen = uncertain.T & (copies.T >= 0)
    noise = 1 + rng.multinomial(37, [1 / 3] * 3, chosen.sum())
    chances[chosen] = (24 * chances[chosen] + noise) / 64
    return chances


def dosages_of(chances):
    return np.where(chances.any(axis=2), chances @ [0, 1, 2], np.nan)


def gp_cells(chances):
    return [[",".join(map(str, call)) if call.any() else "." for call in row] for row in chances]


def ds_cells(chances):
    return [["." if np.isnan(call) else call for call in row] for row in dosages_of(chances)]


def write_vcf(study, cells, fields="GT", names=None):
    """`cells` has a row for each variant. `fields` is their FORMAT, or a list with each row's."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    formats = [fields] * len(cells) if isinstance(fields, str) else fields
    lines = [
        [chromosome, position, name, ref, alt, ".", ".", ".", own, *row]
        for (chromosome, name, _, position, alt, ref), own, row in zip(
            study.bim, formats, cells, strict=True
        )
    ]
    header = [*([line] for line in VCF_HEADER), columns + (names or [row[1] for row in study.fam])]
    return write_rows(study.path("vcf"), header + lines)


def recode(vcf, suffix):
    reader, path = cyvcf2.VCF(str(vcf)), vcf.with_suffix(suffix)
    writer = cyvcf2.Writer(str(path), reader)
    for line in reader:
        writer.write_record(line)
    writer.close()
    return path


def write_pgen(study, dosages=None):
    path, (samples, variants) = bytes(study.path("pgen")), study.copies.shape
    with pgenlib.PgenWriter(path, samples, variants, dosage_present=dosages is not None) as writer:
        if dosages is None:
            calls = np.where(study.copies < 0, -9, study.copies).T
            writer.append_biallelic_batch(np.ascontiguousarray(calls, np.int8))
        else:
            writer.append_dosages_batch(np.ascontiguousarray(np.nan_to_num(dosages, nan=-9)))
    sites = [[row[at] for at in (0, 3, 1, 5, 4)] for row in study.bim]
    write_rows(study.path("pvar"), [["#CHROM", "POS", "ID", "REF", "ALT"], *sites])
    people = [[*row[:2], *row[4:]] for row in study.fam]
    write_rows(study.path("psam"), [["#FID", "IID", "SEX", "PHENO1"], *people])
    return study.prefix


def write_bgen(study, chances, named=True, **encoding):
    """Returns the .bgen and its .sample."""
    names = [row[1] for row in study.fam] if named else []
    with bgen.BgenWriter(str(study.path("bgen")), len(study.fam), samples=names) as writer:
        for (chromosome, name, _, position, alt, ref), calls in zip(
            study.bim, chances, strict=True
        ):
            given = np.where(calls.any(axis=1, keepdims=True), calls, np.nan)
            site = name, name, str(chromosome), position, [ref, *alt.split(",")]
            writer.add_variant(*site, given, **{"bit_depth": 24} | encoding)
    header = [["ID_1", "ID_2", "missing", "sex", "PHENO1"], [0, 0, 0, "D", "P"]]
    people = [[*row[:2], 0, *row[4:]] for row in study.fam]
    return study.path("bgen"), write_rows(study.path("sample"), header + people, " ")
