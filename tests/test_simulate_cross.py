"""The simulator of crosses gives what it says it gives."""

import numpy as np
import polars as pl
import pytest
from cross_sheets import assert_same_cross
from scipy import stats

from bayesloci import Effect, InputError, read_cross, simulate_cross
from bayesloci.cli import main


def written(path):
    return pl.read_csv(path, skip_rows_after_header=2)


@pytest.mark.parametrize(
    ("kind", "codes", "expand"),
    [
        ("bc", "AH", lambda r: r),
        ("f2", "AHB", lambda r: r),
        ("riself", "AB", lambda r: 2 * r / (1 + 2 * r)),
        ("risib", "AB", lambda r: 4 * r / (1 + 6 * r)),
    ],
)
def test_genotypes_follow_mendel_and_haldane(tmp_path, kind, codes, expand):
    samples, path = 5000, tmp_path / "cross.csv"
    simulate_cross(kind, samples, markers={"1": [0, 10, 40], "2": [0]}, step=0, path=path)
    calls = written(path).drop("trait")
    counts = calls.select(pl.all().replace_strict(list(codes), range(len(codes)))).to_numpy()
    mendel = samples * stats.binom.pmf(range(len(codes)), len(codes) - 1, 0.5)
    for column in counts.T:
        assert stats.chisquare(np.bincount(column), mendel).pvalue > 1e-3
    switch = expand((1 - np.exp(-2 * np.array([0.1, 0.3, np.inf]))) / 2)
    linkage = np.diag(np.corrcoef(counts.T), 1)
    np.testing.assert_allclose(linkage, 1 - 2 * switch, atol=3.5 / samples**0.5)


def test_the_trait_is_the_stated_effects_plus_unit_noise(tmp_path):
    effects = [
        Effect("a", 0.7, (1, 0)),
        Effect("d", -0.4, (2, 0)),
        Effect("ad", 0.9, (1, 50), (2, 0)),
        Effect("aE", 0.5, (2, 0), environment=1),
        Effect("E", -2.0),
    ]
    path, markers = tmp_path / "cross.csv", {"1": [0, 50], "2": [0]}
    simulation = simulate_cross("f2", 2000, effects, markers=markers, environments=2, path=path)
    file = written(path)
    a, d = (
        file.select(pl.col("m1", "m2", "m3").replace_strict(list("AHB"), coding)).to_numpy().T
        for coding in ([-1, 0, 1], [-0.5, 0.5, -0.5])
    )
    genetic = 0.7 * a[0] - 0.4 * d[2] + 0.9 * a[1] * d[2] + 0.5 * a[2] * file["E2"].to_numpy()
    np.testing.assert_allclose(simulation.genetic_values, genetic, atol=1e-12)
    noise = (file["trait"] + 2 * file["E1"]).to_numpy() - genetic
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    explained = simulation.truth["variance_explained"][0]
    assert explained == pytest.approx((0.7 * a[0]).var() / file["trait"].var(ddof=0))
    assert_same_cross(read_cross(path, environments=["E1", "E2"]), simulation.cross)


def test_heritability_scales_a_locus_between_markers():
    simulation = simulate_cross("bc", 2000, [Effect("a", 1, (1, 15))], heritability=0.2, step=5)
    cross = simulation.cross
    assert simulation.genetic_values.var() == pytest.approx(0.25)
    fits = [np.corrcoef(p[:, 1], simulation.genetic_values)[0, 1] for p in cross.probabilities]
    assert cross.loci.row(int(np.argmax(fits)))[:3] == ("1", 15, None)


def test_x_follows_sex_and_direction(tmp_path):
    path = tmp_path / "cross.csv"
    simulate_cross("f2", 300, markers={"1": [0, 9], "X": [0]}, missing=0.2, path=path)
    file = written(path)
    groups = file.filter(pl.col("m3") != "-").group_by("sex", "pgm").agg(pl.col("m3").unique())
    assert {(sex, pgm): "".join(sorted(calls)) for sex, pgm, calls in groups.rows()} == {
        ("female", 0): "AH",
        ("female", 1): "BH",
        ("male", 0): "AB",
        ("male", 1): "AB",
    }
    assert stats.binomtest((file[:, -3:].to_numpy() == "-").sum(), 900, 0.2).pvalue > 1e-3


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "bc", "effects": [Effect("d", 1, (1, 0))]},
        {"effects": [Effect("aa", 1, (1, 0))]},
        {"effects": [Effect("a", 1, (9, 0))]},
        {"effects": [Effect("a", np.nan, (1, 0))]},
        {"effects": [Effect("a", 1, (1, np.nan))]},
        {"effects": [Effect("E", 1)]},
        {"markers": {"1": [0, np.inf]}},
        {"heritability": 1},
        {"samples": 3},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match="Cannot simulate"):
        simulate_cross(**settings)


def run(folder, flags):
    with pytest.raises(SystemExit) as stop:
        main(["simulate", "--out", str(folder), *flags.split()])
    return stop.value.code


def test_the_command_writes_a_cross_and_its_truth(tmp_path):
    flags = "--cross-type bc --samples 400 --chromosomes 3 --loci 2 --pairs 1 --environments 1"
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert run(tmp_path / name, f"{flags} --seed {seed}") == 0
    first, again, other = ((tmp_path / name / "cross.csv").read_text() for name in "abc")
    assert first == again != other
    cross = read_cross(tmp_path / "a" / "cross.csv", environments="E1")
    truth = pl.read_csv(tmp_path / "a" / "cross.truth.tsv", separator="\t", null_values="NA")
    assert (cross.kind, cross.sample_count, cross.marker_count) == ("bc", 400, 33)
    assert truth["kind"].to_list() == ["a", "a", "aa", "E", "aE"]

    def coding(chromosome, cm):
        if chromosome is None:
            return np.ones(400)
        distance = abs(cross.loci["cm"] - cm) + 1e3 * (cross.loci["chromosome"] != str(chromosome))
        return cross.probabilities[distance.arg_min(), :, 1] - 0.5

    terms = [
        coding(*row[1:3]) * coding(*row[3:5]) * (cross.environments[:, 0] if row[5] else 1)
        for row in truth.rows()
    ]
    design = np.column_stack([*terms, np.ones(400)])
    estimates, (squares,), *_ = np.linalg.lstsq(design, cross.trait)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 394)
    assert (abs(estimates[:5] - truth["effect"].to_numpy()) < 3.5 * errors[:5]).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pairs 1", "--pairs is for a cross"),
        ("--cross-type f2 --variants 50", "--variants is for a cohort"),
        ("--cross-type f3", "kind of cross"),
        ("--cross-type f2 --loci -1", "loci must be"),
        ("--cross-type f2 --markers 2", "a marker for each chromosome"),
    ],
)
def test_the_command_refuses_flags_that_do_not_fit(tmp_path, capsys, flags, message):
    assert run(tmp_path, flags) == 2 and message in capsys.readouterr().err
