"""Codes for a missing value are asked about, and ordinary extreme values are not."""

import numpy as np
import pytest
from filesets import SmallStudy, assert_same, write_rows

import bayesloci as bl

SAMPLES = 200
RANDOM = np.random.default_rng(3)
NORMAL = RANDOM.normal(size=SAMPLES)
MEASURES = {
    "standard": NORMAL,
    "bmi": 27 + 4 * NORMAL,
    "binary": 1.0 * (NORMAL > 0),
    "score": np.clip(3 + NORMAL.round(), 1, 5),
    "skewed": np.exp(NORMAL),
}


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path, SAMPLES)


def coded(values, *codes, times=6):
    return np.concatenate([np.repeat(codes, times), values[times * len(codes) :]])


@pytest.mark.parametrize("code", [-99, -999, -999.9, 999, 9999, 9998, 777])
@pytest.mark.parametrize("measure", MEASURES)
def test_a_code_is_asked_about_in_traits_and_covariates(study, measure, code):
    values = coded(MEASURES[measure], code)
    for role in ("pheno", "covar"):
        with pytest.raises(bl.InputError, match=f"6 samples.*--missing-phenotype {code} if"):
            study.read(**{role: study.table(role, x=values)})
        clean = study.read(**{role: coded(MEASURES[measure], np.nan)})
        assert_same(study.read(**{role: values}, missing_code=code), clean)
    assert study.read(covar=values, missing_code="none").sample_count == SAMPLES


@pytest.mark.parametrize(
    "values",
    [
        coded(MEASURES["binary"], 9),
        coded(MEASURES["bmi"], -1),
        coded(1000 * MEASURES["skewed"], -99),
        coded(NORMAL, -999, times=1),
        coded(NORMAL, -999, times=150),
        coded(NORMAL, -32768),
        coded(NORMAL, 998, 999),
        coded(NORMAL, -999, 999, times=40),
        coded(np.ones(SAMPLES), -999),
    ],
)
def test_other_codes_and_shares(study, values):
    with pytest.raises(bl.InputError, match="stands far"):
        bl.Cohort.from_arrays(study.copies, values)


def test_several_codes(study):
    values = coded(NORMAL, -9, -999)
    for given in (None, -999):
        with pytest.raises(bl.InputError, match=r"--missing-phenotype (-9,-999|-999,-9) if"):
            study.read(pheno=values, missing_code=given)
    for given in ("-9,-999", [-9, -999]):
        assert study.read(pheno=values, missing_code=given).sample_count == SAMPLES - 12
    assert study.read(pheno=values, missing_code="-999,none").trait[0] == -9


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_data_are_not_asked_about(study, seed):
    random = np.random.default_rng(seed)
    normal, rare = random.normal(size=SAMPLES), np.arange(SAMPLES) < random.integers(2, 120)
    ordinary = {
        "indicator": rare * random.choice([1, 9, 99, -1, 1000]),
        "contrast": np.where(rare, random.choice([-1, 1], SAMPLES), 0),
        "ordinal": random.choice([0, 1, 2, 9, 5], SAMPLES),
        "doses": np.where(rare, 500, random.choice([0, 1, 5], SAMPLES)),
        "counts": random.negative_binomial(1, 0.4, SAMPLES),
        "floor": np.where(rare, 0, 50 + 5 * normal),
        "detection": np.maximum(normal, -1),
        "censored": np.where(rare, 999, random.uniform(0, 900, SAMPLES)),
        "survived": np.where(normal > 0, 1825, random.uniform(0, 30, SAMPLES)),
        "age": random.integers(18, 100, SAMPLES),
        "saturation": random.integers(95, 101, SAMPLES),
        "heavy": random.standard_cauchy(SAMPLES) ** 2,
    }
    assert study.read(covar=ordinary).sample_count == SAMPLES


def test_a_declared_category_may_be_any_number(study):
    cohort = study.read(covar={"site": coded(MEASURES["score"], 999)}, categorical="site")
    assert (cohort.sample_count, cohort.basis.shape[1]) == (SAMPLES, 6)


def test_plinks_none_is_missing_and_an_ordinary_none_is_a_level(study):
    batch = np.array(["NONE", "a", "b", "b"] * 50)
    cohort = study.read(covar={"batch": batch})
    assert (cohort.sample_count, cohort.covariate_names) == (150, ("batch=b",))
    for options in (
        {"covar": {"smoking": np.char.capitalize(batch)}},
        {"covar": {"smoking": batch}, "missing_code": "none"},
        {"pheno": {"grade": batch}, "ordinal": ["none", "a", "b"]},
    ):
        assert study.read(**options).sample_count == SAMPLES


def test_a_cross_asks_too_but_its_minus_nine_is_a_number(tmp_path):
    def read(values, **options):
        calls = RANDOM.choice(list("AHHB"), (SAMPLES, 2))
        rows = [["y", "m1", "m2"], ["", 1, 1], ["", 0, 20], *np.column_stack([values, calls])]
        return bl.read_cross(write_rows(tmp_path / "cross.csv", rows, ","), **options)

    with pytest.raises(bl.InputError, match="--missing-phenotype -999 if"):
        read(coded(NORMAL, -999))
    assert read(coded(NORMAL, -999), missing_code=-999).sample_count == SAMPLES - 6
    assert read(coded(NORMAL, -9)).trait[0] == -9
