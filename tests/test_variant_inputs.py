"""The .bim and .bed, and the filters on variants."""

from fractions import Fraction
from itertools import product
from math import comb
from pathlib import Path

import numpy as np
import pytest
from filesets import SmallStudy, all_copies, assert_same, write_rows

import bayesloci as bl
from bayesloci import InputError
from bayesloci.data.explained import explained_by
from bayesloci.data.genotypes import Genotypes
from bayesloci.data.hardy_weinberg import hardy_weinberg_p
from bayesloci.data.plink import read_plink
from bayesloci.data.population import covariate_basis
from bayesloci.models.space import Space

MICE = Path(__file__).parents[2] / "shared/data/mouse/mouse_hs1940.bed"


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path)


def set_column(rows, column, values):
    for row, value in zip(rows, values, strict=False):
        row[column] = value


def test_allele_order_never_matters(study):
    study.copies[:, 0] = [0, 1, 2] * 14  # a frequency of exactly one half
    study.copies[3, 1] = -1
    clean = study.read()
    np.testing.assert_array_equal(all_copies(clean), study.copies)
    assert set(clean.variants["effect_allele"]) == {"A"}
    assert clean.variants["effect_allele_frequency"][1] == (study.copies[:, 1].sum() + 1) / 82
    study.copies = np.where(study.copies < 0, -1, 2 - study.copies)
    for row in study.bim:
        row[4:] = "G", "A"
    assert_same(study.read(), clean)


def test_the_minor_allele_is_that_of_the_analysed_samples(study):
    study.copies[:, 0] = [2] * 9 + [1] + [0] * 32
    cohort = study.read(keep=[f"I{at}" for at in range(10)])
    assert cohort.variants["effect_allele"][0] == "G"
    assert cohort.counts[0].tolist() == [9, 1, 0, 0]


def test_uninformative_variants_are_left_out_or_kept_on_request(study):
    study.copies[:, :3] = 0, 1, -1
    covar = np.column_stack([study.copies[:, 3] + np.arange(42), np.arange(42)])
    study.copies[0, 3] = -1
    cohort = study.read(covar=covar)
    assert cohort.variants["row"].to_list() == list(range(4, 12))
    assert cohort.variants_left_out == {
        "with no calls": 1,
        "with no variation": 2,
        "fully explained by the covariates": 1,
    }
    kept = study.read(covar=covar, keep_uninformative=True, min_frequency=0, max_missing=1)
    assert kept.variant_count == 12


@pytest.mark.parametrize("missing", [0, 0.03, 0.3])
def test_screening_finds_what_regressing_every_variant_finds(missing):
    random = np.random.default_rng(2)
    copies = random.binomial(2, random.uniform(0.02, 0.5, 900), (400, 900))
    batch = np.arange(400) // 100
    basis = covariate_basis(np.column_stack([np.eye(4)[batch], random.normal(size=400)]))
    copies[:, :200] = random.permuted(np.tile([[0], [1], [2], [0]], 200), axis=0)[batch]
    near = random.integers(400, size=100), np.arange(100)
    copies[near] = (copies[near] + 1) % 3
    copies[random.random(copies.shape) < missing] = -1
    fits = [(basis[column >= 0], column[column >= 0]) for column in copies.T]
    expected = [np.allclose(rows @ np.linalg.lstsq(rows, x)[0], x, atol=1e-6) for rows, x in fits]
    assert 100 <= sum(expected) < 200
    genotypes = Genotypes.from_copies(copies)
    np.testing.assert_array_equal(explained_by(basis, genotypes, genotypes.counts()), expected)


def test_identical_variants_and_those_without_minor_homozygotes_stay(study):
    study.copies[:, 0] = study.copies[:, 1] = np.minimum(study.copies[:, 0], 1)
    cohort = study.read()
    assert cohort.variant_count == 12 and cohort.counts[:2, 2].tolist() == [0, 0]


def test_repeated_ids_are_kept_apart(study):
    set_column(study.bim, 1, [".", ".", "twin", "twin", "same", "same"])
    study.bim[5][3] = study.bim[4][3]
    expected = ["1:100:A:G", "1:200:A:G", "twin:1:300:A:G", "twin:1:400:A:G"]
    expected += ["same:1:500:A:G:5", "same:1:500:A:G:6", "rs6"]
    assert study.read().variants["variant_id"][:7].to_list() == expected
    assert study.read(extract=["twin", "1:200:A:G"]).variants["row"].to_list() == [1, 2, 3]


def test_variants_come_in_map_order(study):
    codes = [
        "scaffold10",
        "chrM",
        "25",
        "Y",
        "23",
        "chr10",
        "2",
        "Chr2",
        "0",
        "scaffold9",
        "2",
        "2",
    ]
    set_column(study.bim, 0, codes)
    study.bim[10][3], study.bim[11][3] = 5, -9
    cohort = study.read()
    rows = [8, 10, 6, 7, 5, 4, 3, 2, 1, 9, 0]
    names = ["0", "2", "2", "2", "10", "X", "Y", "XY", "MT", "scaffold9", "scaffold10"]
    assert cohort.variants["row"].to_list() == rows
    assert cohort.variants["chromosome"].to_list() == names
    assert cohort.variants_left_out == {"with a negative position": 1}
    np.testing.assert_array_equal(all_copies(cohort), study.copies[:, rows])
    assert study.read(chromosomes="3-10,chrX").variants["row"].to_list() == [5, 4]


def test_chromosome_numbers_that_cannot_be_human_ask(study):
    set_column(study.bim, 0, [23, 29, 30])
    with pytest.raises(InputError, match="--chr-set"):
        study.read()
    assert study.read(autosomes=29).variants["chromosome"][-3:].to_list() == ["23", "29", "X"]


def test_sex_is_a_covariate_once_if_x_is_analysed(study):
    male = np.arange(42) % 2 == 0
    study.bim[11][0] = "X"
    study.copies[male, 11] = 2 * (study.copies[male, 11] > 1)
    cohort = study.read()
    assert_same(cohort, stated := study.read(covar={"sex": np.where(male, "M", "F")}))
    assert len(cohort.covariate_names) == len(stated.covariate_names) == 1
    assert set(all_copies(cohort)[male, 11]) == {0, 2}
    assert study.read(chromosomes=1).covariate_names == ()
    study.copies[0, 11] = 1
    assert "1 calls of males on X are heterozygous" in study.read().notes[0]


def test_an_empty_map_keeps_the_files_order(study):
    for column in (0, 2, 3):
        set_column(study.bim, column, [0] * 12)
    assert study.read().variants["row"].to_list() == list(range(12))


@pytest.mark.parametrize("separator", [" ", "   ", "\t "])
def test_spaces_and_sex_as_letters(study, separator):
    study.bim[11][0], study.fam[0][4] = "X", 0
    clean = study.read()
    set_column(study.fam, 4, ["NA", *["F", "m"] * 21])
    write_rows(study.path("bim"), [*study.bim, []], separator)
    write_rows(study.path("fam"), [["#", "spring", "visit"], *study.fam], separator)
    assert_same(read_plink(study.path("bed")), clean)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("bed", lambda data: data[:-1], "cut short"),
        ("bed", lambda data: data[:2] + b"\0" + data[3:], "sample-major"),
        ("bed", lambda data: b"", "does not begin"),
        ("bim", lambda data: data.split(b"\n", 1)[1], "119 variants"),
        ("bim", lambda data: data.replace(b"\t300\t", b"\t3x\t"), "line 3: '3x'"),
        ("bim", lambda data: data.replace(b"\t300\t", b"\t"), "line 3: expected 6"),
        ("bim", lambda data: data.replace(b"\t300\t", b"\t300.5\t"), "line 3: '300.5'"),
        ("bim", lambda data: data.replace(b"\tG\n", b"\n"), "line 1: '100' is not an allele"),
        ("bim", lambda data: data[:-1] + b"\tT\n", "line 120: expected 6"),
        ("bim", lambda data: b"x\x01" + data[5:], "line 1: expected 6"),  # begins as zlib does
        ("bim", lambda data: b"\xff" + data, "not UTF-8"),
        ("fam", lambda data: data.split(b"\n", 1)[1], "more samples than"),
        ("fam", lambda data: data.split(b"\n", 4)[4], "38 samples"),
        ("fam", lambda data: data + b"F I 0 0 1 0.5\n", "no calls for the last sample"),
        ("fam", lambda data: data.replace(b"F1\tI1\t", b"F0\tI0\t"), "F0 I0 is repeated"),
    ],
)
def test_files_that_do_not_match_are_refused(tmp_path, suffix, damage, message):
    study = SmallStudy.make(tmp_path, variants=120)
    study.write()
    study.path(suffix).write_bytes(damage(study.path(suffix).read_bytes()))
    with pytest.raises(InputError, match=message):
        read_plink(study.prefix)


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: [row[:2] + row[3:] for row in rows],
        lambda rows: [[*row, "imputed"] for row in rows],
        lambda rows: [["#CHROM", "ID", "CM", "POS", "ALT", "REF"], ["# build 38"], *rows],
        lambda rows: [["#1", "old", 0, 5, "A", "G"], *rows],
    ],
)
def test_a_bim_with_other_columns_or_comments(study, edit):
    set_column(study.bim, 2, [0] * 12)
    clean = study.read()
    write_rows(study.path("bim"), edit(study.bim), " ")
    assert read_plink(study.prefix).variants.equals(clean.variants)


@pytest.mark.parametrize("genotypes", [(0, 1, 1, 2), (0, 1), (0, 0, 0, 2)])
def test_the_last_sample_of_a_cross_may_be_a_parent(tmp_path, genotypes):
    study = SmallStudy.make(tmp_path, variants=120)
    study.copies = np.random.default_rng(0).choice(genotypes, study.copies.shape)
    study.copies[-1] = 2
    assert study.read().sample_count == 42


def test_few_heterozygotes_allow_only_one_alleles_effect(tmp_path):
    study = SmallStudy.make(tmp_path, samples=120)
    study.copies = 2 * (study.copies > 0)
    study.copies[:2] = 1
    trait = study.trait + study.copies[:, 3] + 4 * (np.arange(120) < 2)
    cohort = study.read(pheno=trait)
    table = bl.scan(cohort, keep_outliers=True, structure="none").table
    assert set(table["status"]) == {"additive_only"} and table["p_codominant"].is_null().all()
    assert table["beta"].abs()[3] == pytest.approx(1, abs=0.25)
    space = Space(cohort, ["R", "D", "AH"], min_genotype_count=5, slots=2)
    assert space.rare.all() and space.reported_types == ("A",)


def test_thresholds_keep_the_boundary(tmp_path):
    study = SmallStudy.make(tmp_path, samples=50)
    study.copies[:5, 0] = study.copies[:6, 1] = -1
    study.copies[:, 2], study.copies[:, 3] = np.arange(50) < 7, np.arange(50) < 6
    cohort = study.read(min_frequency=0.07)
    assert cohort.variants["row"].to_list() == [0, 2, *range(4, 12)]
    assert list(cohort.variants_left_out.values()) == [1, 1]


def test_extract(study):
    cohort = study.read(extract=write_rows(study.folder / "ids", [["rs7"], ["rs2"], ["rs99"]]))
    assert cohort.variants["variant_id"].to_list() == ["rs2", "rs7"]
    assert cohort.notes == ("1 IDs of --extract have no genotypes.",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_frequency": 0.7}, "--maf"),
        ({"max_missing": float("nan")}, "--geno"),
        ({"min_frequency": 0.5}, "No variants are left.*12 with a minor"),
        ({"chromosomes": 7}, "--chr 7.*has 1"),
        ({"extract": ["snp1"]}, "snp1.*rs0"),
        ({"covar_names": "age"}, "--covar"),
        ({"pheno": "absent.tsv"}, "Cannot read absent.tsv"),
    ],
)
def test_impossible_settings_are_refused(study, options, message):
    with pytest.raises(InputError, match=message):
        study.read(**options)


def exact_p(none, one, two):
    """Count the ways to deal the alleles to the samples, in whole numbers."""
    samples, alleles = none + one + two, one + 2 * two
    ways = {
        hets: 2**hets * comb(samples, hets) * comb(samples - hets, (alleles - hets) // 2)
        for hets in range(alleles % 2, min(alleles, 2 * samples - alleles) + 1, 2)
    }
    return float(
        Fraction(sum(w for w in ways.values() if w <= ways[one]), comb(2 * samples, alleles))
    )


def test_hardy_weinberg_equals_exact_counting():
    counts = [*product(range(9), repeat=3), (900, 400, 100), (300, 0, 300), (0, 700, 0)]
    counts += [(1500, 1000, 170), (3000, 0, 1), (2000, 0, 2000)]
    expected = [exact_p(*row) for row in counts]
    np.testing.assert_allclose(hardy_weinberg_p(np.array(counts)), expected, rtol=1e-8)


def exact_p_on_x(none, one, two, without, carriers):
    """As `exact_p`, with males who have one allele each."""
    females, males, alleles = none + one + two, without + carriers, one + 2 * two + carriers
    ways = {
        (hets, held): 2**hets
        * comb(females, hets)
        * comb(females - hets, pairs)
        * comb(males, held)
        for hets, pairs in product(range(females + 1), repeat=2)
        if 0 <= (held := alleles - hets - 2 * pairs) <= males
    }
    unlikely = sum(w for w in ways.values() if w <= ways[one, carriers])
    return float(Fraction(unlikely, comb(2 * females + males, alleles)))


def test_hardy_weinberg_on_x_equals_exact_counting():
    tables = np.array([*product(range(4), repeat=5), (60, 50, 9, 70, 30), (90, 0, 20, 5, 100)])
    found = hardy_weinberg_p(tables[:, :3], hemizygous=tables[:, [3, 0, 4]])
    np.testing.assert_allclose(found, [exact_p_on_x(*row) for row in tables.tolist()], rtol=1e-8)


def test_hardy_weinberg_ignores_haploid_calls(study):
    study.copies[:, :3] = 2 * (np.arange(42) < 20)[:, None]
    study.copies[1::2, 1] = [0] * 6 + [1] * 10 + [2] * 5
    study.copies[:, 3] = study.copies[:, 1]
    set_column(study.bim, 0, ["X", "X", "MT", "1"])
    cohort = study.read(min_hwe_p=0.002)
    assert set(range(12)) - set(cohort.variants["row"]) == {0, 3}


@pytest.mark.skipif(not MICE.exists(), reason="the heterogeneous-stock mice are not here")
def test_the_mice():
    cohort = read_plink(MICE)
    assert (cohort.sample_count, cohort.variant_count) == (1410, 9100)
