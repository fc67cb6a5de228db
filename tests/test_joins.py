"""Finding a table's IDs, and joins that lose most samples."""

import numpy as np
import pytest
from filesets import SmallStudy, assert_same, write_rows
from imputed_files import GT_OF_COPIES, write_vcf

import bayesloci as bl
from bayesloci.data.kinship_file import given_kinship

SAMPLES = 120


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path, SAMPLES)


def rename(study, ids):
    for at, row in enumerate(study.fam):
        row[:2] = ids(at)
    return study


def shuffled(study, seed=0):
    return [study.fam[at] for at in np.random.default_rng(seed).permutation(SAMPLES)]


LAYOUTS = {
    "write.csv": (["", "animal", "y"], lambda at, row: [at + 1, row[1], row[5]]),
    "write.csv, sorted": (["", "animal", "y"], lambda at, row: [7 * at % 120 + 1, row[1], row[5]]),
    "write.table": (["animal", "y"], lambda at, row: [at + 1, row[1], row[5]]),
    "pandas": (["Unnamed: 0", "fam", "id", "y"], lambda at, row: [at, *row[:2], row[5]]),
    "row names": (["", "y"], lambda at, row: [row[1], row[5]]),
    "row names, one short": (["y"], lambda at, row: [row[1], row[5]]),
    "row names twice": (["", "animal", "y"], lambda at, row: [row[1], row[1], row[5]]),
    "named": (["animal", "y"], lambda at, row: [row[1], row[5]]),
    "two IDs": (["family", "animal", "y"], lambda at, row: [*row[:2], row[5]]),
}
NAMINGS = [
    lambda at: (at + 1, at + 1),
    lambda at: (0, at + 1),
    lambda at: (at // 4 + 1, at + 1),
    lambda at: (f"F{at // 4}", f"I{at}"),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("naming", range(len(NAMINGS)))
def test_every_layout_joins_by_id_and_never_by_row_number(study, layout, naming):
    header, cells = LAYOUTS[layout]
    rows = [cells(*each) for each in enumerate(shuffled(rename(study, NAMINGS[naming]), naming))]
    cohort = study.read(pheno=write_rows(study.folder / "pheno", [header, *rows], ","))
    assert_same(cohort, study.read())
    assert (cohort.trait_name, cohort.notes) == ("y", ())


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        (["", "y"], lambda at, row: [at + 1, row[5]], "begins with row numbers"),
        (["", "tag", "y"], lambda at, row: [at, f"t{at}", row[5]], "begins with row numbers"),
        (["plot", "animal", "y"], lambda at, row: [at + 1, row[1], row[5]], "either of the first"),
    ],
)
def test_numbers_that_only_might_be_ids_ask(study, header, cells, message):
    rows = [cells(*each) for each in enumerate(shuffled(rename(study, NAMINGS[0])))]
    with pytest.raises(bl.InputError, match=f"{message}.* IID"):
        study.read(pheno=write_rows(study.folder / "pheno", [header, *rows], ","))


def test_text_ids_may_be_in_any_column(study):
    rows = [["y", "note", "mouse"], *([row[5], "ok", row[1]] for row in shuffled(study))]
    assert_same(study.read(pheno=write_rows(study.folder / "p", rows), trait="y"), study.read())


@pytest.mark.parametrize("header", [["line", 2019, 2020], ["x1", 2019, 2020], ["id", 7, 14]])
def test_traits_headed_by_numbers(study, header):
    rows = [header, *([row[1], 1.5, row[5]] for row in shuffled(study))]
    for name in (header[2], str(header[2]), 2):
        cohort = study.read(pheno=write_rows(study.folder / "pheno", rows), trait=name)
        assert_same(cohort, study.read())
        assert (cohort.trait_name, cohort.notes) == (str(header[2]), ())


@pytest.mark.parametrize(
    ("own", "given", "cause"),
    [
        (lambda at: (0, f"{at:03}"), lambda at: (0, at), "read them as numbers"),
        (lambda at: (0, at), lambda at: (0, f"{at}.0"), "read them as numbers"),
        (lambda at: (0, f"Ab{at}"), lambda at: (0, f"{'AB' if at > 9 else 'Ab'}{at}"), "case"),
        (lambda at: (0, f"1-{at}"), lambda at: (0, f"X1.{at}"), "punctuation"),
        (lambda at: (at // 4, at), lambda at: (at // 2, at), "Only the FIDs differ"),
        (lambda at: (0, at), lambda at: (0, at + 100), "only 20 samples.*120, 0 121.*0, 1, 2"),
    ],
)
def test_a_join_that_loses_most_samples_names_the_cause(study, own, given, cause):
    header, *rows = rename(study, given).rows(y=study.trait)
    frame = dict(zip(header, zip(*rows, strict=True), strict=True))
    rename(study, own)
    for options in ({"pheno": write_rows(study.folder / "p", [header, *rows])}, {"covar": frame}):
        with pytest.raises(bl.InputError, match=cause):
            study.read(**options)


def test_a_table_of_few_samples_or_of_many_more_is_ordinary(study):
    header, *rows = study.rows(y=study.trait)
    others = [[f"G{at}", f"J{at}", 0.5] for at in range(500)]
    few = write_rows(study.folder / "few", [header, *rows[:20]])
    more = write_rows(study.folder / "more", [header, *others, *rows[:20]])
    assert study.read(pheno=few).sample_count == 20
    assert study.read(pheno=more, keep=more).sample_count == 20


def test_a_cross_refuses_phenotypes_of_mostly_other_samples(tmp_path):
    calls = [[at, "AHB"[at % 3], "AHB"[at // 3 % 3]] for at in range(40)]
    path = write_rows(tmp_path / "g", [["id", "m1", "m2"], ["", 1, 1], ["", 0, 9], *calls], ",")
    rows = [["id", "y"], *([at + 30, at / 7] for at in range(40))]
    with pytest.raises(bl.InputError, match="only 10 samples"):
        bl.read_cross(path, pheno=write_rows(tmp_path / "p", rows, ","))


@pytest.mark.parametrize("ids", [lambda at: (at // 3 + 1, at % 3 + 1), *NAMINGS])
def test_a_headerless_keep_is_fid_and_iid(study, ids):
    kept = [row[:2] for at, row in enumerate(rename(study, ids).fam) if at % 3 < 2]
    cohort = study.read(keep=write_rows(study.folder / "keep", kept + kept[:1], " "))
    assert cohort.samples.rows() == [tuple(map(str, row)) for row in kept]


@pytest.mark.parametrize("header", [[], [["#FID", "IID"]]])
@pytest.mark.parametrize("joined", [False, True])
def test_lists_with_fids_beside_a_vcf(study, header, joined):
    names = [f"{row[0]}_{row[1]}" if joined else row[1] for row in study.fam]
    vcf = write_vcf(study, GT_OF_COPIES[study.copies.T], names=names)
    ids = [row[:2] for row in study.fam]
    keep = write_rows(study.folder / "keep", header + ids[20:])
    cohort = bl.read_vcf(vcf, pheno=study.trait, keep=keep)
    np.savetxt(study.folder / "k.rel", np.diag(np.arange(SAMPLES, 0, -1)))
    write_rows(study.folder / "k.rel.id", header + ids[::-1])
    matrix = given_kinship(study.folder / "k.rel", cohort)
    np.testing.assert_array_equal(matrix.diagonal(), np.arange(21, SAMPLES + 1))
