"""Finding relatives and ancestry, and the corrections that `with_structure` makes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from bed_reader import to_bed
from structured import families, group_trait, mapped_cohort, two_populations
from typer.testing import CliRunner

import bayesloci as bl
from bayesloci.cli import make_app
from bayesloci.data import components, markers, relatedness, structure
from bayesloci.data.fingerprints import fingerprints
from bayesloci.data.relatedness import measure_relatedness

SHORT = {"chains": 2, "tune": 10, "progress": False}


@pytest.fixture(scope="module")
def sibs():
    rng = np.random.default_rng(1)
    copies, family = families(rng, 70, 4, 400)
    copies[rng.random(copies.shape) < 0.02] = -1
    return mapped_cohort(copies, group_trait(rng, family, 0.5), rng.normal(size=(280, 1)))


@pytest.fixture(scope="module")
def stratified():
    rng = np.random.default_rng(2)
    copies, population = two_populations(rng, 300, 600)
    return mapped_cohort(copies, group_trait(rng, population, 0.3)), population


def centred(cohort):
    copies = cohort.genotypes.copies(np.arange(cohort.variant_count))
    masked = np.ma.masked_less(copies, 0)
    return (masked - masked.mean(axis=0)).filled(0), masked.mean(axis=0).data


def test_the_excess_of_sibs_is_their_summed_squared_kinship(sibs):
    found = measure_relatedness(sibs)
    assert found.detected and found.excess == pytest.approx(3 * 0.5**2, rel=0.2)


def test_a_subset_of_the_samples_estimates_the_whole_excess(sibs, monkeypatch):
    monkeypatch.setattr(relatedness, "_MOST_SAMPLES", 180)
    found = measure_relatedness(sibs)
    assert found.detected and found.excess == pytest.approx(3 * 0.5**2, rel=0.3)


def test_populations_are_found_unless_the_covariates_hold_them(stratified):
    cohort, population = stratified
    assert measure_relatedness(cohort).detected
    assert not measure_relatedness(replace(cohort, covariates=population[:, None] * 1.0)).detected


@pytest.mark.parametrize("shape", [(1500, 150), (1500, 250), (800, 1500), (60, 4000), (400, 4000)])
def test_linkage_disequilibrium_is_not_taken_for_structure(shape):
    for seed in range(10):
        cohort = bl.simulate(*shape, loci=1, covariates=20, missing=0.02, seed=seed).cohort
        assert not measure_relatedness(cohort).detected


def test_the_kinship_is_that_of_centred_genotypes(sibs):
    corrected, columns = bl.with_structure(sibs), sibs.residualise(centred(sibs)[0])
    expected = columns @ columns.T
    vectors, values = corrected.kinship
    expected *= len(expected) / np.trace(expected)
    assert np.allclose(expected @ vectors, vectors * values)
    assert values.sum() >= 0.995 * len(expected)
    assert len(corrected.structure.markers) == sibs.variant_count


def test_populations_get_their_component_and_families_none(sibs, stratified):
    assert bl.with_structure(sibs).structure.pcs == 0
    corrected = bl.with_structure(stratified[0])
    assert corrected.kinship and corrected.covariate_names == ("genotype_pc1",)


def test_threads_do_not_change_a_bit(sibs):
    one, three = (bl.with_structure(sibs, pcs=2, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.kinship.vectors, three.kinship.vectors)
    assert np.array_equal(one.covariates, three.covariates)


def test_a_correction_stays_until_another_is_asked_for(sibs):
    corrected = bl.with_structure(sibs, pcs=3)
    assert bl.with_structure(corrected) is corrected
    assert bl.with_structure(corrected, pcs=3).notes == corrected.notes
    plain = bl.with_structure(corrected, "none")
    assert fingerprints(plain) == fingerprints(sibs) != fingerprints(corrected)
    assert plain.kinship is None and plain.notes == sibs.notes
    assert bl.with_structure(plain) is plain


@pytest.mark.parametrize("dense_limit", [1000, 0])
def test_components_are_the_singular_vectors(stratified, monkeypatch, dense_limit):
    monkeypatch.setattr(components, "_MOST_DENSE_SAMPLES", dense_limit)
    monkeypatch.setattr(markers, "_BLOCK_ENTRIES", 10_000)
    cohort, population = stratified
    columns, means = centred(cohort)
    left = np.linalg.svd(columns / np.sqrt(means * (1 - means / 2)), full_matrices=False)[0]
    found = bl.with_structure(cohort, "pcs", pcs=3).covariates
    assert np.abs(found.T @ left[:, :3]) / 300**0.5 == pytest.approx(np.eye(3), abs=0.02)
    assert abs(np.corrcoef(found[:, 0], population)[0, 1]) > 0.95


def test_components_stand_in_above_the_sample_limit(sibs, stratified, monkeypatch):
    monkeypatch.setattr(structure, "MOST_MIXED_SAMPLES", 100)
    ancestry, relatives = bl.with_structure(stratified[0]), bl.with_structure(sibs)
    assert ancestry.kinship is None and len(ancestry.covariate_names) == 10
    assert "limit is 100 samples" in " ".join(ancestry.notes)
    assert "remains" in relatives.notes[-1] and "remains" not in ancestry.notes[-1]


def test_the_components_of_a_kinship_are_capped(sibs, monkeypatch):
    monkeypatch.setattr(structure, "_COMPONENTS_BYTES", 500_000)
    corrected = bl.with_structure(sibs)
    assert 0 < 16 * sibs.variant_count * len(corrected.kinship.values) <= 500_000
    assert "To bound memory" in corrected.notes[-1]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Files whose first 30 samples have no trait, and a kinship of all 120."""
    rng, prefix = np.random.default_rng(3), tmp_path_factory.mktemp("study") / "study"
    copies, family = families(rng, 30, 4, 300)
    trait = np.r_[["NA"] * 30, group_trait(rng, family, 0.5)[30:].astype(str)]
    names = [f"s{sample}" for sample in range(120)]
    properties = {"fid": names, "iid": names, "pheno": trait, "bp_position": np.arange(300) + 1}
    properties["chromosome"] = (np.arange(300) // 30 + 1).astype(str)
    to_bed(f"{prefix}.bed", copies.astype(float), properties)
    return prefix, np.cov(copies)


def write_rows(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def test_kinship_files_are_matched_to_the_analysed_samples(study, tmp_path):
    prefix, matrix = study
    cohort, order = bl.read_plink(prefix), np.random.default_rng(0).permutation(120)
    shuffled = matrix[np.ix_(order, order)]
    write_rows(tmp_path / "a.rel.id", [("#FID", "IID"), *((f"s{at}",) * 2 for at in order)])
    write_rows(tmp_path / "b.rel.id", [("#IID",), *((f"s{at}",) for at in order)])
    for source in (
        write_rows(tmp_path / "k.cXX.txt", matrix),
        write_rows(tmp_path / "a.rel", (row[: at + 1] for at, row in enumerate(shuffled))),
        write_rows(tmp_path / "b.rel", shuffled),
        matrix[30:, 30:],
    ):
        corrected = bl.with_structure(cohort, kinship=source)
        assert np.allclose(corrected.structure.matrix, matrix[30:, 30:]) and corrected.kinship


SPOILED = {
    "expected 120 numbers but found 90": lambda matrix: matrix[30:, 30:],
    "has 119 rows": lambda matrix: matrix[:-1],
    "line 41: 'NA' is not a number": lambda matrix: [*matrix[:40], ["NA"] * 120, *matrix[41:]],
    "not a finite number": lambda matrix: matrix * np.nan,
    "mirror image": np.triu,
    "s30 and s30, 0, is not positive": lambda matrix: 1 - np.eye(120),
    "larger than": lambda matrix: 2 - np.eye(120),
    "no more than the intercept": np.ones_like,
}


@pytest.mark.parametrize("message", SPOILED)
def test_a_bad_kinship_file_is_refused(study, tmp_path, message):
    path = write_rows(tmp_path / "k.txt", SPOILED[message](study[1]))
    with pytest.raises(bl.InputError, match=message):
        bl.with_structure(bl.read_plink(study[0]), kinship=path)


def test_a_rel_file_needs_every_sample_among_its_ids(study, tmp_path):
    cohort, path = bl.read_plink(study[0]), write_rows(tmp_path / "k.rel", study[1])
    with pytest.raises(bl.InputError, match=r"Cannot read .*k\.rel\.id"):
        bl.with_structure(cohort, kinship=path)
    write_rows(tmp_path / "k.rel.id", [(f"s{at}",) for at in range(119)] + [("other",)])
    with pytest.raises(bl.InputError, match="does not for 1 of them: s119"):
        bl.with_structure(cohort, kinship=path)


@pytest.mark.parametrize(
    "settings", [{"structure": "mixed"}, {"pcs": -1}, {"structure": "none", "kinship": "k.txt"}]
)
def test_bad_settings_are_refused(sibs, settings):
    with pytest.raises(bl.InputError, match="--"):
        bl.with_structure(sibs, **settings)


def test_an_uncorrected_model_of_relatives_is_refused(sibs):
    with pytest.raises(bl.InputError, match=r"related or stratified.*with_structure\(cohort\)"):
        bl.fit(bl.peltola(sibs))


def test_loci_no_longer_stand_in_for_a_difference_between_populations(stratified):
    cohort, settings = stratified[0], SHORT | {"tune": 50, "draws": 100}
    default, plain = (
        bl.summary(bl.fit(cohort, structure=how, **settings)) for how in ("auto", "none")
    )
    assert default["heritability_sparse"]["mean"] < 0.1 < plain["heritability"]["lower"]


def test_a_checkpoint_survives_last_digits_but_not_another_kinship(sibs, tmp_path, caplog):
    bl.fit(sibs, pcs=2, draws=10, checkpoint=tmp_path, **SHORT)
    assert "polygenic term" in caplog.text
    cohort = bl.with_structure(sibs, pcs=2)
    moved = replace(
        cohort,
        covariates=cohort.covariates * [1, 1 + 1e-14, 1 - 1e-14],
        kinship=cohort.kinship._replace(values=cohort.kinship.values * (1 + 1e-13)),
    )
    assert bl.fit(moved, draws=12, checkpoint=tmp_path, **SHORT)["posterior"].sizes["draw"] == 12
    with pytest.raises(bl.InputError, match="differs in: kinship"):
        bl.fit(sibs, pcs=2, kinship=np.eye(280) + 0.5, draws=14, checkpoint=tmp_path, **SHORT)


def test_the_command_corrects_by_default_and_says_so(study, tmp_path):
    options = "--chains 2 --tune 10 --draws 10 --no-report --out"
    done = CliRunner().invoke(
        make_app(), ["fit", "--bfile", str(study[0]), *options.split(), str(tmp_path)]
    )
    assert done.exit_code == 0, done.output
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["data"]["structure"]["polygenic"] and "heritability_polygenic" in summary
    assert "related or stratified" in (tmp_path / "run.log").read_text()
