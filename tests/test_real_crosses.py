"""Three crosses of R/qtl (Broman et al. 2003), whose QTL are well known."""

from pathlib import Path

import pytest

import bayesloci as bl

CROSSES = Path(__file__).parents[2] / "shared" / "data" / "crosses"
pytestmark = pytest.mark.skipif(not CROSSES.exists(), reason="needs R/qtl's crosses")


def fitted(name, trait, **settings):
    result = bl.fit(bl.read_cross(CROSSES / f"{name}.csv", trait=trait), **settings)
    assert bl.summary(result)["converged"]
    return result


def test_hyper_has_qtl_on_1_and_4_and_its_leading_pair_is_6_by_15():
    result = fitted("hyper", "bp", epistasis=True, time_limit=300)
    assert set(bl.table(result, "qtl")["chromosome"]) == {"1", "4"}
    assert bl.table(result, "pairs").select("chromosome_1", "chromosome_2").row(0) == ("6", "15")


@pytest.mark.parametrize(
    ("name", "trait", "peaks"),
    [
        ("listeria", "T264", {"5": 28, "13": 26}),
        ("multitrait", "X3.Hydroxypropyl", {"4": 10, "5": 37}),
    ],
)
@pytest.mark.slow
def test_the_highest_lod_peaks_are_declared(name, trait, peaks):
    qtl = bl.table(fitted(name, trait, time_limit=300), "qtl")
    for chromosome, cm in peaks.items():
        (found,) = qtl.filter(chromosome=chromosome).iter_rows(named=True)
        assert found["lower_cm"] <= cm <= found["upper_cm"]
