"""Sex chromosomes: no difference between the sexes may pass for a locus."""

import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from filesets import SmallStudy, all_copies, assert_same
from imputed_files import GT_OF_COPIES, certain, write_bgen, write_pgen, write_vcf

import bayesloci as bl
from bayesloci.data.fileset import read_fileset
from bayesloci.data.sex import sample_sexes
from bayesloci.data.vcf_file import open_vcf

SAMPLES, AUTOSOMAL = 300, 60
MALE = np.arange(SAMPLES) % 5 < 2
SEX = np.where(MALE, 1, 2)
needs_plink = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")


def sexed(folder, x=60, y=0, male=MALE, names=("X", "Y"), inbred=False, seed=0, founders=None):
    """No locus, males two SDs higher, and no sex in the .fam. With `founders`, X is one block."""
    random, variants = np.random.default_rng(seed), AUTOSOMAL + x + y
    study = SmallStudy.make(folder, SAMPLES, variants)
    alleles = random.random((2, SAMPLES, variants)) < random.uniform(0.15, 0.5, variants)
    if founders:
        alleles[..., AUTOSOMAL:] = alleles[
            0, random.integers(founders, size=(2, SAMPLES)), AUTOSOMAL:
        ]
    alleles[1, male, AUTOSOMAL:] = alleles[0, male, AUTOSOMAL:]
    study.copies = 2 * alleles[0] if inbred else alleles.sum(axis=0)
    study.copies[~male, AUTOSOMAL + x :] = -1
    study.trait = (study.trait + 2 * male).round(4)
    for row, name in zip(study.bim, [1] * AUTOSOMAL + [names[0]] * x + [names[1]] * y, strict=True):
        row[0], row[2] = name, 0
    for row, value in zip(study.fam, study.trait, strict=True):
        row[4:] = 0, value
    return study


def with_sex(study, sex=SEX):
    for row, code in zip(study.fam, sex, strict=True):
        row[4] = code
    return study


def assert_sex_is_the_covariate(cohort, male=MALE):
    assert cohort.covariate_names == ("fam_sex=female",)
    np.testing.assert_array_equal(cohort.covariates[:, 0], ~male)


def hard_vcf(study):
    return write_vcf(study, GT_OF_COPIES[study.copies.T])


@pytest.mark.parametrize(
    "names", [("X", "Y"), (23, 24), ("chrX", "chrY"), ("0X", "0Y"), ("chr23", "chr24")]
)
@pytest.mark.parametrize(("x", "y"), [(60, 0), (60, 5), (2, 5), (0, 5)])
def test_the_calls_give_what_the_fam_would(tmp_path, names, x, y):
    study = sexed(tmp_path, x, y, names=names)
    cohort = study.read()
    assert_sex_is_the_covariate(cohort)
    assert cohort.variant_count == AUTOSOMAL + x + y
    assert "300 samples is inferred" in cohort.notes[0]
    assert_same(cohort, with_sex(study).read())


@pytest.mark.parametrize("names", [("Z", "W"), ("chrZ", "chrW")])
def test_in_birds_the_females_have_one_copy(tmp_path, names):
    study = sexed(tmp_path, y=5, names=names)
    assert_sex_is_the_covariate(cohort := study.read(), ~MALE)
    assert cohort.variants["chromosome"].unique(maintain_order=True).to_list() == ["1", "Z", "W"]
    assert_same(cohort, with_sex(study, 3 - SEX).read())


def test_every_format_infers_sex_from_variants_that_are_not_analysed(tmp_path):
    study = sexed(tmp_path)
    options = {"pheno": study.table("pheno", y=study.trait), "extract": ["rs3", "rs70"]}
    for cohort in (
        study.read(**options),
        bl.read_pgen(write_pgen(study), **options),
        bl.read_vcf(hard_vcf(study), **options),
        bl.read_bgen(*write_bgen(study, certain(study.copies)), **options),
    ):
        assert_sex_is_the_covariate(cohort)
        assert cohort.counts.tolist() == study.read(**options).counts.tolist()
    assert study.read(chromosomes=1).covariate_names == ()


def test_new_samples_get_their_sex_in_the_same_way(tmp_path):
    study = sexed(tmp_path)
    for files in (read_fileset(study.write(), 22), open_vcf(hard_vcf(study), 22)):
        np.testing.assert_array_equal(sample_sexes(files), SEX)


def test_x_alone_and_pseudoautosomal_variants(tmp_path):
    study = sexed(tmp_path, x=200)
    study.copies, study.bim = study.copies[:, AUTOSOMAL - 8 :], study.bim[AUTOSOMAL - 8 :]
    for row in study.bim:
        row[0] = "X"
    assert_sex_is_the_covariate(study.read())


@pytest.mark.parametrize(
    "given", [SEX * (np.arange(SAMPLES) % 3 > 0), SEX * MALE, np.ones(SAMPLES, int)]
)
def test_the_calls_complete_a_fam(tmp_path, given):
    assert_sex_is_the_covariate(with_sex(sexed(tmp_path), given).read())


def test_a_numbered_z_takes_its_sexes_from_those_given(tmp_path):
    study = with_sex(sexed(tmp_path), (3 - SEX) * (np.arange(SAMPLES) < 100))
    assert_sex_is_the_covariate(study.read(), ~MALE)


@pytest.mark.parametrize("design", [{"x": 2}, {"x": 200, "founders": 3}])
def test_sex_is_asked_for_where_the_calls_cannot_settle_it(tmp_path, design):
    study = sexed(tmp_path, **design)
    with pytest.raises(bl.InputError, match=r"300 of 300 samples.*covariate named sex"):
        study.read()
    for name, values in (
        ("Sex", SEX),
        ("sex", np.where(MALE, "M", "F")),
        ("c1", 1 * MALE),
        ("is_male", 1 * MALE),
    ):
        cohort = study.read(covar={"IID": [row[1] for row in study.fam], name: values})
        assert len(cohort.covariate_names) == 1
        assert not any("inferred" in note or "given" in note for note in cohort.notes)
    with pytest.raises(bl.InputError, match="covariate named sex"):
        study.read(covar={"sex_hormones": np.arange(SAMPLES) % 2})
    assert study.read(keep=[f"I{at}" for at in np.flatnonzero(MALE)]).covariate_names == ()


def test_a_few_samples_of_unsettled_sex_are_left_out(tmp_path):
    study = sexed(tmp_path, x=8, male=(male := MALE | (np.arange(SAMPLES) < 22)))
    cohort = with_sex(study, np.where(male, 1, 2) * (np.arange(SAMPLES) >= 30)).read()
    assert cohort.samples_left_out == {"of unknown sex, which the sex chromosomes need": 30}
    assert_sex_is_the_covariate(cohort, male[30:])
    np.testing.assert_array_equal(cohort.trait, study.trait[30:])


@pytest.mark.parametrize("x", [1, 5, 60])
@pytest.mark.parametrize(
    "design", [{"male": MALE | True, "y": 3}, {"male": MALE & False, "y": 3}, {"inbred": True}]
)
def test_one_sex_and_inbred_lines_need_no_sex(tmp_path, design, x):
    cohort = sexed(tmp_path, x, **design).read()
    assert (cohort.sample_count, cohort.covariate_names) == (SAMPLES, ())


def test_y_settles_the_sex_of_inbred_lines(tmp_path):
    assert_sex_is_the_covariate(sexed(tmp_path, y=4, inbred=True).read())


@pytest.mark.parametrize("seed", range(25))
def test_no_design_gives_a_false_association(tmp_path, seed):
    random = np.random.default_rng(seed)
    male = random.random(SAMPLES) < random.choice([0.02, 0.1, 0.3, 0.5, 0.9])
    x, founders = random.choice([1, 4, 15, 30, 100]), random.choice([0, 3, 8, 30])
    study = sexed(tmp_path, x, random.choice([0, 0, 3]), male, seed=seed, founders=founders)
    with_sex(study, np.where(male, 1, 2) * (random.random(SAMPLES) < random.choice([0, 0.5, 0.95])))
    study.copies[random.random(study.copies.shape) < 0.02] = -1
    try:
        cohort = study.read()
    except bl.InputError as error:
        assert "covariate named sex" in str(error) and (x < 30 or founders)
        return
    trait, hets = cohort.residualise(cohort.trait), cohort.residualise(all_copies(cohort) == 1.0)
    scores = trait @ hets / trait.std() / np.maximum(np.linalg.norm(hets, axis=0), 1e-9)
    assert np.abs(scores).max() < 4.5


@pytest.mark.parametrize("binary", [False, True])
def test_a_scan_finds_the_locus_on_y_and_no_other(tmp_path, binary):
    study = sexed(tmp_path, y=5)
    trait = study.trait + 1.2 * np.maximum(study.copies[:, -1], 0)
    table = bl.scan(
        study.read(pheno=1.0 * (trait > 2.5) if binary else trait), structure="none"
    ).table
    assert table.filter(table["p_least_uncorrected"] < 1e-5)["variant_id"].to_list() == ["rs124"]


@pytest.mark.parametrize("halved", [True, False])
def test_dosages_without_calls_settle_sex_on_either_scale(tmp_path, halved):
    study = sexed(tmp_path, x=120)
    for at, row in enumerate(study.bim):
        row[3] = 500_000 * (at + 1)
    dosages = study.copies.T.astype(float)
    dosages[AUTOSOMAL:, MALE] /= 1 + halved
    pheno = study.table("pheno", y=study.trait)
    assert_sex_is_the_covariate(
        bl.read_vcf(write_vcf(study, dosages.astype(str), "DS"), pheno=pheno)
    )


def test_haploid_calls_settle_sex_and_keep_their_dosage(tmp_path):
    study = sexed(tmp_path, x=2)
    cells = GT_OF_COPIES[study.copies.T].astype(object)
    cells[AUTOSOMAL:, MALE] = (study.copies[MALE, AUTOSOMAL:].T // 2).astype(str)
    cells[-1, 0], cells[0, :2] = ".:0.75", (".:0.75", "./.:0.75")
    pheno = study.table("pheno", y=study.trait)
    cohort = bl.read_vcf(write_vcf(study, cells, "GT:DS"), pheno=pheno)
    assert_sex_is_the_covariate(cohort)
    for variant, dosage in ((0, 0.75), (AUTOSOMAL + 1, 1.5)):
        copies = cohort.genotypes.probabilities(variant)[0] @ [0, 1, 2]
        assert copies == (
            dosage if cohort.variants["effect_allele"][variant] == "A" else 2 - dosage
        )


@pytest.mark.parametrize("names", [(23, 24), (23, 26), ("X", "0M")])
def test_heterozygotes_on_y_or_mt_ask_for_the_species(tmp_path, names):
    study = sexed(tmp_path, 5, 5, MALE & False, names)
    study.copies[:, -5:] = study.copies[:, :5]
    with pytest.raises(bl.InputError, match=r"full of heterozygotes.*--chr-set"):
        study.read()
    assert study.read(chromosomes="1,X").variant_count == AUTOSOMAL + 5


def test_a_chr_set_header_rules(tmp_path):
    study = sexed(tmp_path, y=5, names=(27, 24))
    study.copies[:, -5:] = study.copies[:, :5]
    expected = study.read(autosomes=26)
    vcf, line = hard_vcf(study), "##chrSet=<ID=1,autosomePairCt=26,X,Y,XY,M>\n#CHROM"
    for path in (vcf, write_pgen(study) and study.path("pvar")):
        path.write_text(path.read_text().replace("#CHROM", line))
    pheno = study.table("pheno", y=study.trait)
    for cohort in (bl.read_vcf(vcf, pheno=pheno), bl.read_pgen(study.prefix)):
        assert cohort.variants.equals(expected.variants) and cohort.autosomes == 26
        assert_sex_is_the_covariate(cohort)


def test_x_among_roman_numerals_is_an_autosome(tmp_path):
    study = with_sex(sexed(tmp_path, male=MALE & False))
    study.bim[0][0] = "chrIX"
    assert study.read().covariate_names == ()


def plink(study, *options):
    out = study.folder / "out"
    command = ["plink2", "--bfile", study.prefix, "--out", out, "--memory", 640, "--threads", 1]
    subprocess.run([*map(str, command), *map(str, options)], check=True, capture_output=True)
    return out


@needs_plink
def test_plinks_exports_of_another_species(tmp_path):
    study = with_sex(sexed(tmp_path, x=2, names=(27, 28)))
    study.bim[AUTOSOMAL - 1][0] = 24
    expected, export = study.read(autosomes=26), partial(plink, study, "--chr-set", 26)
    read = partial(bl.read_vcf, pheno=study.table("pheno", y=study.trait))
    for cohort in (
        bl.read_pgen(export("--make-pgen", "vzs")),
        read(f"{export('--export', 'vcf', 'bgz', '--output-chr', 26)}.vcf.gz"),
        read(f"{export('--export', 'bcf')}.bcf"),
        bl.read_bgen(f"{export('--export', 'bgen-1.2')}.bgen", autosomes=26, **read.keywords),
    ):
        assert cohort.variants.equals(expected.variants)
        assert_sex_is_the_covariate(cohort)


@needs_plink
def test_a_males_dosage_is_the_same_in_a_pgen_and_in_its_vcf(tmp_path):
    study = with_sex(sexed(tmp_path, x=3))
    dosages = np.random.default_rng(0).integers(33, size=study.copies.T.shape) / 16
    prefix = write_pgen(study, dosages)
    command = ["plink2", "--pfile", prefix, "--out", prefix, "--export", "vcf", "vcf-dosage=DS"]
    subprocess.run([*command, "--memory", "640", "--threads", "1"], check=True, capture_output=True)
    cohorts = bl.read_pgen(prefix), bl.read_vcf(study.path("vcf"), pheno=study.trait)
    for cohort in cohorts:
        assert_sex_is_the_covariate(cohort)
        for at in range(AUTOSOMAL, AUTOSOMAL + 3):
            copies = cohort.genotypes.probabilities(at) @ [0, 1, 2]
            counted = (
                dosages[at] if cohort.variants["effect_allele"][at] == "A" else 2 - dosages[at]
            )
            np.testing.assert_allclose(copies, counted, atol=2e-3)


@needs_plink
@pytest.mark.parametrize("with_parents", [0, 200])
def test_thresholds_keep_what_plink_keeps(tmp_path, with_parents):
    study, random = with_sex(sexed(tmp_path, x=80, y=40)), np.random.default_rng(1)
    study.copies[random.random(study.copies.shape) < 0.05] = -1
    study.copies[0, AUTOSOMAL : AUTOSOMAL + 80] = 1  # a male's heterozygous calls
    for row in study.bim[-10:]:
        row[0] = "MT"
    study.copies[:, -10:] = 2 * (study.copies[:, :10] > 0)
    for row in study.fam[:with_parents]:
        row[2 + random.integers(2)] = "I299"
    study.write()
    for flag, option, values in (
        ("--maf", "min_frequency", (0.2, 0.3, 0.4)),
        ("--geno", "max_missing", (0.04, 0.06)),
        ("--hwe", "min_hwe_p", (0.05, 0.3, 0.7)),
    ):
        for value in values:
            kept = plink(study, flag, value, "--write-snplist").with_suffix(".snplist").read_text()
            cohort = bl.read_plink(study.prefix, **{"max_missing": 1, option: value})
            assert cohort.variants["variant_id"].to_list() == kept.split()


def test_frequencies_are_everyones_where_founders_are_few(tmp_path):
    study = sexed(tmp_path, x=0)
    expected = study.read(min_frequency=0.3)
    for row in study.fam[2:]:
        row[2:4] = "I0", "I1"
    assert_same(study.read(min_frequency=0.3), expected)
