"""Reading .pgen, VCF, BCF and BGEN."""

import logging
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from filesets import SmallStudy, all_copies, write_rows
from imputed_files import (
    GT_OF_COPIES,
    blurred,
    certain,
    dosages_of,
    ds_cells,
    gp_cells,
    recode,
    write_bgen,
    write_pgen,
    write_vcf,
)

import bayesloci as bl
from bayesloci.data.fingerprints import fingerprints
from bayesloci.data_options import DataOptions


@pytest.fixture
def study(tmp_path):
    """With missing calls, a variant whose A1 is the major allele, and rows out of order."""
    made = SmallStudy.make(tmp_path, samples=70)
    made.copies[:, 3] = 2 - made.copies[:, 3]
    made.copies[[2, 40, 69], [0, 3, 3]] = -1
    made.bim[1][0], made.bim[5][3] = 2, 5
    for row in made.bim:
        row[2] = 0
    return made


@pytest.fixture
def pheno(study):
    return study.table("pheno", y=study.trait)


def some_calls(study, share=0.3):
    return np.random.default_rng(1).random(study.copies.shape) < share


def assert_same_calls(cohort, expected):
    assert cohort.samples["IID"].equals(expected.samples["IID"])
    assert cohort.variants.equals(expected.variants)
    assert cohort.genotypes.uncertainty is None
    np.testing.assert_array_equal(cohort.trait, expected.trait)
    np.testing.assert_array_equal(cohort.counts, expected.counts)
    np.testing.assert_array_equal(all_copies(cohort), all_copies(expected))


def read_back(cohort):
    """Each variant's probabilities, by row of the file, for the file's ALT allele."""
    found = {}
    for at, (row, allele) in enumerate(cohort.variants.select("row", "effect_allele").rows()):
        found[row] = cohort.genotypes.probabilities(at)[:, :: 1 if allele == "A" else -1]
    return np.array([found[row] for row in sorted(found)])


def adjacent(dosages):
    return np.nan_to_num(np.maximum(1 - np.abs(dosages[:, :, None] - np.arange(3)), 0))


def hard_vcf(study, **settings):
    return write_vcf(study, GT_OF_COPIES[study.copies.T], **settings)


HARD_CALLS = {
    "pgen": lambda study: {"pfile": write_pgen(study)},
    "vcf": lambda study: {"vcf": hard_vcf(study)},
    "vcf.gz": lambda study: {"vcf": recode(hard_vcf(study), ".vcf.gz")},
    "bcf": lambda study: {"vcf": recode(hard_vcf(study), ".bcf")},
    "DS": lambda study: {"vcf": write_vcf(study, ds_cells(certain(study.copies)), "DS")},
    "GP": lambda study: {"vcf": write_vcf(study, gp_cells(certain(study.copies)), "GP")},
    "bgen": lambda study: {"bgen": write_bgen(study, certain(study.copies))[0]},
    "bgen with .sample": lambda study: dict(
        zip(("bgen", "sample"), write_bgen(study, certain(study.copies), False), strict=True)
    ),
}


@pytest.mark.parametrize("name", HARD_CALLS)
def test_hard_calls_are_the_same_in_every_format(name, study, pheno):
    keep = write_rows(study.folder / "keep", [row[:2] for row in study.fam[20:]])
    for chosen in ({}, {"keep": keep, "chr": "1", "maf": 0.22}):
        shared = {"pheno": pheno, "structure": "none", **chosen}
        expected = DataOptions(bfile=study.write(), **shared).cohort()
        assert_same_calls(DataOptions(**HARD_CALLS[name](study), **shared).cohort(), expected)


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_what_plink_exports_is_read_as_its_bed(study):
    study.bim[1][0], study.bim[5][3] = 1, 600
    study.bim[-1][0] = "X"
    study.copies[::2, -1] = 2 * (study.copies[::2, -1] > 0)  # males, who are haploid
    expected, out = study.read(), study.folder / "out"
    for export in ("--make-pgen vzs", "--export bcf", "--export bgen-1.2", "--export vcf bgz"):
        command = ["plink2", "--bfile", study.prefix, "--out", out, *export.split()]
        subprocess.run([*command, "--memory", "640", "--threads", "1"], check=True)
    pheno = study.table("pheno", y=study.trait)
    for cohort in (bl.read_pgen(out), bl.read_bgen(f"{out}.bgen", f"{out}.sample")):
        assert_same_calls(cohort, expected)
        assert cohort.covariate_names == expected.covariate_names != ()
    for suffix in ("bcf", "vcf.gz"):
        cohort = bl.read_vcf(f"{out}.{suffix}", pheno=pheno)  # Its IDs are FID_IID.
        np.testing.assert_array_equal(all_copies(cohort), all_copies(expected))
        np.testing.assert_array_equal(cohort.trait, expected.trait)
        np.testing.assert_array_equal(cohort.covariates, expected.covariates)


def test_probabilities_are_kept(study, pheno):
    uncertain = some_calls(study)
    uncertain[:, :2] = False  # The table begins part of the way through the file.
    chances = blurred(study.copies, uncertain)
    trait = np.where(np.arange(70) % 3, study.trait, np.nan)
    pheno, analysed = study.table("pheno", y=trait), chances[:, ~np.isnan(trait)]
    vcf = write_vcf(study, gp_cells(chances), "GP")
    cohorts = [
        bl.read_vcf(vcf, pheno=pheno),
        bl.read_bgen(*write_bgen(study, chances), pheno=pheno),
    ]
    for cohort in (*cohorts, pickle.loads(pickle.dumps(cohorts[0]))):
        np.testing.assert_array_equal(read_back(cohort), analysed)
        assert not cohort.genotypes.from_dosages.any()
        in_order = analysed[cohort.variants["row"].to_numpy()]
        frequency = np.nanmean(dosages_of(in_order), axis=1) / 2
        np.testing.assert_allclose(
            cohort.variants["effect_allele_frequency"], np.minimum(frequency, 1 - frequency)
        )
        np.testing.assert_array_equal(cohort.counts[:, 3], (~in_order.any(axis=2)).sum(axis=1))
        np.testing.assert_array_equal(
            cohort.genotypes.certain.counts()[:, 3], (in_order.max(axis=2) < 1).sum(axis=1)
        )


def test_dosages_give_adjacent_genotypes_and_are_flagged(study, pheno):
    uncertain = some_calls(study)
    uncertain[:, 4] = False
    chances = blurred(study.copies, uncertain)
    vcf, dosages = write_vcf(study, ds_cells(chances), "DS"), dosages_of(chances)
    for cohort in (bl.read_vcf(vcf, pheno=pheno), bl.read_pgen(write_pgen(study, dosages))):
        np.testing.assert_array_equal(read_back(cohort), adjacent(dosages))
        flagged = (cohort.variants["row"] != 4).to_numpy()
        np.testing.assert_array_equal(cohort.genotypes.from_dosages, flagged)
        assert "11 variants have dosages" in cohort.notes[-1]


CELLS = {
    "0/0:0.3:0.25,0.25,0.5": (0.25, 0.25, 0.5),
    "0/0:1.25:.": (0, 0.75, 0.25),
    "1/1:.:.": (0, 0, 1),
    "0/1": (0, 1, 0),
    "./.:0.5": (0.5, 0.5, 0),
    "./1": (0, 0, 0),
    "./.:.:0,0,0": (0, 0, 0),
    "0/1:0.99:0.005,0.99,0.005": (0, 1, 0),
    "0/0:0.01": (1, 0, 0),
    "0/0:0.015625": (63 / 64, 1 / 64, 0),
    "1": (0, 0, 1),
    "0:0.25": (0.75, 0, 0.25),
    "1:0.5:0.25,0.75": (0.25, 0, 0.75),
}


def test_each_vcf_call_uses_the_best_field_that_it_has(study, pheno):
    cells = GT_OF_COPIES[study.copies.T].tolist()
    cells[2][: len(CELLS)] = CELLS
    vcf = write_vcf(study, cells, "GT:DS:GP")
    for path in (vcf, recode(vcf, ".bcf")):
        found = read_back(bl.read_vcf(path, pheno=pheno))
        np.testing.assert_array_equal(found[2, : len(CELLS)], list(CELLS.values()))


def test_phased_and_haploid_bgen(study):
    first, second = np.random.default_rng(2).integers(1, 4, (2, 12, 70)) / 8
    ploidy = np.where(np.arange(70) % 4, 2, 1).astype(np.uint8)
    haplotypes = np.stack([1 - first, first, 1 - second, second], axis=2)
    haplotypes[:, ploidy == 1, 2:] = np.nan
    second = np.where(ploidy == 1, np.nan, second)
    two = np.where(ploidy == 1, first, first * second)
    none = np.where(ploidy == 1, 1 - first, (1 - first) * (1 - second))
    files = write_bgen(study, haplotypes, phased=True, ploidy=ploidy)
    cohort = bl.read_bgen(*files, keep_uninformative=True)
    np.testing.assert_array_equal(read_back(cohort), np.stack([none, 1 - none - two, two], axis=2))


def test_filters_and_the_minor_allele_use_expected_counts(study, pheno):
    chances = certain(study.copies)
    chances[0], chances[0, 0] = (0.75, 0.25, 0), (0, 1, 0)  # rare only by its likeliest calls
    chances[2], chances[2, :40] = (0, 0, 1), (0.5, 0.25, 0.25)  # A1 is minor only by them
    chances[4, :8] = 0
    vcf = write_vcf(study, gp_cells(chances), "GP")
    cohort = bl.read_vcf(vcf, pheno=pheno, min_frequency=0.1)
    assert cohort.variants_left_out == {"with more than 0.1 of calls missing (--geno)": 1}
    alleles = dict(cohort.variants.select("variant_id", "effect_allele").rows())
    assert (alleles["rs0"], alleles["rs2"]) == ("A", "G") and "rs4" not in alleles


def test_the_fingerprint_covers_the_probabilities(study, pheno):
    chances, found = certain(study.copies), set()
    for call in ((0.75, 0.25, 0), (0.625, 0.375, 0)):
        chances[0, 0] = call
        cohort = bl.read_vcf(write_vcf(study, gp_cells(chances), "GP"), pheno=pheno)
        found.add(fingerprints(cohort)["genotypes"])
    assert len(found) == 2


def test_multiallelic_sites_are_left_out_and_counted(study, pheno):
    expected = study.read(extract=[f"rs{at}" for at in range(12) if at != 2])
    study.bim[2][4] = "A,T"
    cells, chances = GT_OF_COPIES[study.copies.T], list(certain(study.copies))
    cells[2, 0], chances[2] = "1/2", np.pad(chances[2], ((0, 0), (0, 3)))
    for cohort in (
        bl.read_vcf(write_vcf(study, cells), pheno=pheno),
        bl.read_pgen(write_pgen(study)),
        bl.read_bgen(*write_bgen(study, chances)),
    ):
        assert_same_calls(cohort, expected)
        assert cohort.variants_left_out == {"with more than two alleles": 1}


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("0/1:1:30,0,45", "1:300, sample I7: GP must be probabilities.*Phred"),
        ("0/1:2.5", "sample I7: DS must be from 0 to 2"),
        ("0/1:-1", "sample I7: DS must be from 0 to 2"),
        ("1:2", "sample I7: DS must be.*haploid"),
        ("0/1/1", "sample I7: GT has more than two"),
        ("0/2", "sample I7: GT names an allele"),
        ("0/1:0.5,0.5", "DS has 2 values"),
        ("0/1:x", "cannot be read as VCF"),
    ],
)
def test_a_bad_vcf_call_is_named(study, pheno, cell, message):
    cells = GT_OF_COPIES[study.copies.T].tolist()
    cells[2][7] = cell
    with pytest.raises(bl.InputError, match=message):
        bl.read_vcf(write_vcf(study, cells, "GT:DS:GP"), pheno=pheno)


@pytest.mark.parametrize("name", ["pgen", "vcf", "vcf.gz", "bcf", "bgen"])
def test_a_file_that_is_cut_short_is_refused(name, study, pheno):
    options = HARD_CALLS[name](study)
    path = study.path(name)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(bl.InputError, match=f"{path.name} cannot be read"):
        DataOptions(**options, pheno=pheno).cohort()


def test_sample_files_must_belong_to_their_genotypes(study):
    bgen, sample = write_bgen(study, certain(study.copies))
    lines = sample.read_text().splitlines(keepends=True)
    for kept, message in (
        (lines[:-1], "lists 69 samples, but .* has 70"),
        (lines[:2] + lines[:1:-1], "in another order"),
        (lines[:1] + lines[2:], "does not begin as a .sample"),
    ):
        sample.write_text("".join(kept))
        with pytest.raises(bl.InputError, match=message):
            bl.read_bgen(bgen, sample)
    with pytest.raises(bl.InputError, match="with --sample"):
        bl.read_bgen(write_bgen(study, certain(study.copies), named=False)[0])
    prefix, psam = write_pgen(study), study.path("psam")
    psam.write_text("".join(psam.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(bl.InputError, match=r"cannot be read as the \.pgen of"):
        bl.read_pgen(prefix)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("pvar", lambda text: text.replace("\t1000\t", "\t1e+03\t"), r"position '1e\+03'"),
        ("psam", lambda text: text.split("\n")[0], "no samples"),
    ],
)
def test_a_damaged_pvar_or_psam_is_refused(study, suffix, damage, message):
    prefix = write_pgen(study)
    study.path(suffix).write_text(damage(study.path(suffix).read_text()))
    with pytest.raises(bl.InputError, match=message):
        bl.read_pgen(prefix)


def test_reading_a_bgen_leaves_logging_as_it_was(study, monkeypatch):
    files = write_bgen(study, certain(study.copies))
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    bl.read_bgen(*files)
    assert not logging.getLogger().handlers


def test_a_vcf_with_part_of_a_line_is_refused(study, pheno):
    vcf = hard_vcf(study)
    text = vcf.read_text()
    last = text.splitlines()[-1].split("\t")
    for columns in range(12):
        vcf.write_text(text + "\t".join(last[:columns]) + "\n")
        with pytest.raises(bl.InputError, match=vcf.name):
            bl.read_vcf(vcf, pheno=pheno)


def test_a_vcf_field_must_be_declared(study, pheno):
    vcf = write_vcf(study, ds_cells(certain(study.copies)), "DS")
    vcf.write_text(vcf.read_text().replace("ID=DS", "ID=XX"))
    with pytest.raises(bl.InputError, match="declare DS in the header"):
        bl.read_vcf(vcf, pheno=pheno)


def test_options_that_do_not_fit_are_refused(study):
    vcf = hard_vcf(study)
    for options, message in (
        ({"vcf": vcf}, "holds no trait. Give one with --pheno"),
        ({"vcf": vcf, "bfile": vcf}, "only one of them"),
        ({"vcf": vcf, "sample": vcf}, "--sample goes with --bgen"),
        ({"pfile": study.prefix}, "pgen is not a file"),
    ):
        with pytest.raises(bl.InputError, match=message):
            DataOptions(**options).cohort()


@pytest.mark.parametrize(
    ("module", "extra"), [("pgenlib", "pgen"), ("cyvcf2", "vcf"), ("bgen",) * 2]
)
def test_a_missing_extra_says_what_to_install(module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(bl.InputError, match=rf"pip install 'bayesloci\[{extra}\]'"):
        getattr(bl, f"read_{extra}")("any")
