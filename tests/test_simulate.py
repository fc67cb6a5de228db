"""The simulator gives what it says it gives."""

import shutil

import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed
from filesets import all_copies, assert_same
from scipy import stats

from bayesloci import InputError
from bayesloci.cli import main
from bayesloci.data.hardy_weinberg import hardy_weinberg_p
from bayesloci.data.plink import read_plink
from bayesloci.data.simulate import simulate


def test_the_truth_table_rebuilds_the_trait_from_the_files(tmp_path):
    simulation = simulate(601, 2000, loci=12, heritability=0.4, types="ADRH", prefix=tmp_path / "s")
    truth, bed = pl.read_csv(tmp_path / "s.truth.tsv", separator="\t"), open_bed(tmp_path / "s.bed")
    genetic = np.zeros(601)
    for locus in truth.iter_rows(named=True):
        row = list(bed.sid).index(locus["variant_id"])
        copies = bed.read(row, "float64")[:, 0]
        copies = copies if bed.allele_1[row] == locus["effect_allele"] else 2 - copies
        assert copies.mean() <= 1 and row == locus["row"]
        coding = {"A": copies, "D": copies > 0, "R": copies == 2, "H": copies == 1}
        genetic += locus["effect"] * coding[locus["type"]]
    trait = bed.pheno.astype(float)
    assert set(truth["type"]) == set("ADRH")
    np.testing.assert_allclose(genetic, simulation.genetic_values, atol=1e-12)
    assert genetic.var() / trait.var() == pytest.approx(0.4)
    assert np.corrcoef(genetic, trait)[0, 1] ** 2 == pytest.approx(0.4)


def test_the_command_writes_the_cohort_that_the_seed_gives(tmp_path):
    flags = "--samples 203 --variants 2100 --missing 0.05 --covariates 2 --seed 3"
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", "--out", str(tmp_path), *flags.split()])
    files = {name: tmp_path / f"cohort.{name}" for name in ("pheno", "covar")}
    cohort = read_plink(tmp_path / "cohort", min_frequency=0, max_missing=1, **files)
    again, other = (simulate(203, 2100, missing=0.05, covariates=2, seed=seed) for seed in (3, 4))
    assert_same(cohort, again.cohort)
    assert not np.allclose(cohort.trait, other.cohort.trait)
    assert (
        stats.binomtest(int(cohort.counts[:, 3].sum()), int(cohort.counts.sum()), 0.05).pvalue
        > 1e-3
    )


def test_genotypes_look_like_unrelated_samples_on_an_array():
    cohort = simulate(300, 6000).cohort
    frequency, copies = cohort.variants["effect_allele_frequency"], all_copies(cohort)
    assert (np.diff(np.histogram(frequency, np.linspace(0, 0.5, 5))[0]) < 0).all()
    scaled = stats.zscore(copies[:, frequency > 0.05].astype(float))
    r2 = [
        ((scaled[:, :-gap] * scaled[:, gap:]).mean(axis=0) ** 2).mean() for gap in (1, 10, 50, 1500)
    ]
    assert r2[0] > 0.2 and (np.diff(r2) < 0).all() and r2[-1] < 2 / 300
    kinship = scaled @ scaled.T / scaled.shape[1]
    assert np.triu(kinship, 1).max() < 0.35  # Siblings have 0.5.
    assert (hardy_weinberg_p(cohort.counts) < 0.01).mean() < 0.02


@pytest.mark.parametrize(("effects", "other"), [("normal", "laplace"), ("laplace", "normal")])
def test_effects_follow_their_distribution(effects, other):
    sizes = simulate(50, 3000, loci=1500, effects=effects).truth["effect"].to_numpy()
    families = {"normal": stats.norm, "laplace": stats.laplace}
    fit = {
        name: family.logpdf(sizes, *family.fit(sizes)).sum() for name, family in families.items()
    }
    assert fit[effects] > fit[other]


def test_no_loci_is_a_null_trait():
    simulation = simulate(50, 100, loci=0)
    assert simulation.truth.is_empty() and not simulation.genetic_values.any()
    assert simulation.cohort.trait.var() == pytest.approx(1)


@pytest.mark.parametrize(
    "settings", [{"types": ["AH"]}, {"effects": "t"}, {"missing": 1}, {"variants": 50, "loci": 50}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match="Cannot simulate"):
        simulate(**settings)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"samples": 10**12}, "at most 1,000,000"),
        ({"variants": 10**12}, "at most 50,000,000"),
        ({"samples": 10**6, "variants": 5 * 10**7}, "of memory"),
        ({"samples": 10**6, "variants": 10**6, "loci": 10**6}, "of memory"),
    ],
)
def test_an_oversized_simulation_is_refused(settings, reason):
    with pytest.raises(InputError, match=reason):
        simulate(**settings)


def test_a_simulation_that_the_disk_cannot_hold_is_refused(tmp_path, capsys, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", "--out", str(tmp_path / "new")])
    assert "whose disk has room for" in capsys.readouterr().err and not any(tmp_path.iterdir())
