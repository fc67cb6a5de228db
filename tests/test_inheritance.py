"""Genotype probabilities, against R/qtl's and against a sum over every path."""

import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cross_sheets import SmallCross, assert_same_cross

from bayesloci import read_cross

CROSSES = Path(__file__).parents[2] / "shared" / "data" / "crosses"
needs_crosses = pytest.mark.skipif(not CROSSES.is_dir(), reason="R/qtl's data sets are absent")


@needs_crosses
@pytest.mark.parametrize("map_function", ["haldane", "kosambi"])
@pytest.mark.parametrize(
    ("name", "kind"), [("hyper", "bc"), ("listeria", "f2"), ("multitrait", "riself")]
)
def test_probabilities_match_rqtl(name, kind, map_function):
    cross = read_cross(CROSSES / f"{name}.csv", trait=1, map_function=map_function)
    path = CROSSES / f"{name}_genoprob_chr4_{map_function}.csv.gz"
    samples = cross.samples.select(individual=pl.col("IID").cast(int)).with_row_index("sample")
    theirs = pl.read_csv(path, infer_schema_length=None).join(samples, "individual")
    loci = cross.loci.with_row_index().filter(chromosome="4")
    distance = abs(theirs["cM"].to_numpy()[:, None] - loci["cm"].to_numpy())
    nearest = distance.argmin(axis=1)
    assert cross.kind == kind and theirs["sample"].n_unique() > 15
    assert distance.min(axis=1).max() < 1e-6 and len(set(nearest)) == len(loci)
    ours = cross.probabilities[loci["index"].to_numpy()[nearest], theirs["sample"].to_numpy()]
    np.testing.assert_allclose(ours, theirs[list(cross.genotype_names)], rtol=0, atol=1e-8)


@needs_crosses
def test_rqtl_s_three_layouts_hold_one_cross():
    whole = read_cross(CROSSES / "listeria.csv")
    assert_same_cross(read_cross(CROSSES / "listeria_rotated.csv"), whole)
    parts = read_cross(CROSSES / "listeria_gen.csv", pheno=CROSSES / "listeria_phe.csv")
    assert_same_cross(parts, whole)


def path_chances(cm, meioses, expand):
    """Each sequence of counts of B alleles, from every pattern of crossovers in each gamete."""
    switch = expand((1 - np.exp(-2 * np.diff(cm) / 100)) / 2)
    gametes = np.array(list(itertools.product([0, 1], repeat=len(cm))))
    chance = np.where(np.diff(gametes) != 0, switch, 1 - switch).prod(axis=1) / 2
    if meioses == 1:
        return gametes, chance
    return (gametes[:, None] + gametes).reshape(-1, len(cm)), np.outer(chance, chance).ravel()


@pytest.mark.parametrize(
    ("kind", "chromosome", "codes", "expand"),
    [
        ("bc", "3", "AH", lambda r: r),
        ("f2", "3", "AHB", lambda r: r),
        ("f2", "X", "AH", lambda r: r),
        ("f2", "X", "BH", lambda r: r),
        ("f2", "X", "AB", lambda r: r),
        ("riself", "3", "AB", lambda r: 2 * r / (1 + 2 * r)),
        ("risib", "3", "AB", lambda r: 4 * r / (1 + 6 * r)),
        ("risib", "X", "AB", lambda r: 8 / 3 * r / (1 + 4 * r)),
    ],
)
def test_probabilities_match_a_sum_over_paths(tmp_path, kind, chromosome, codes, expand):
    small, error = SmallCross.make(tmp_path, "AHHB" if kind == "f2" else codes), 0.03
    calls = np.random.default_rng(1).choice([*codes, "-"], (24, 3))
    for cm, column in zip((0, 14, 30), calls.T, strict=True):
        small.add_marker(f"at{cm}", chromosome, cm, column)
    cross = small.read(kind=kind, step=10, error_rate=error)
    own = np.flatnonzero(cross.loci["chromosome"] == chromosome)
    paths, prior = path_chances([0, 10, 14, 20, 30], len(codes) - 1, expand)
    right = np.array(list(codes))[paths[:, [0, 2, 4]]] == calls[:, None]
    fit = np.where(calls[:, None] == "-", 1, np.where(right, 1 - error, error / (len(codes) - 1)))
    posterior = prior * fit.prod(axis=2)
    posterior /= posterior.sum(axis=1, keepdims=True)
    is_in = np.eye(cross.probabilities.shape[2])[paths]
    marginal = np.einsum("ip,pjg->jig", posterior, is_in)
    np.testing.assert_allclose(cross.probabilities[own], marginal, atol=1e-12)
    joint = np.einsum("ip,pjg,pjh->jigh", posterior, is_in[:, :-1], is_in[:, 1:])
    chained = marginal[:-1, ..., None] * cross.transitions()[own[1:]]
    np.testing.assert_allclose(chained, joint, atol=1e-12)


def test_a_long_chromosome_of_contradictory_calls_does_not_underflow(tmp_path):
    small = SmallCross.make(tmp_path)
    for at in range(400):
        small.add_marker(f"d{at}", "3", at // 2 * 1e-3, "AB"[at // 2 % 2] * 24)
    cross = small.read(kind="f2", error_rate=1e-12)
    np.testing.assert_allclose(cross.probabilities.sum(axis=2), 1)
