"""A short run of the fuzzer, and what longer runs and other spellings of files have found."""

import pytest
from filesets import SmallStudy, assert_same, write_rows
from fuzzing import outcome, sound_files

import bayesloci as bl
from bayesloci.analysis.genes import read_genes


def test_damaged_files_are_read_or_refused(tmp_path):
    for path, read in sound_files(tmp_path).items():
        read(path)
        outcomes = {outcome(path, read, seed) for seed in range(30)}
        assert "refused" in outcomes and not outcomes - {"read", "refused"}


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path)


@pytest.mark.parametrize("end", ["9" * 30, "9" * 5000, "1.000", "1.5e+00", "٣"], ids=len)
def test_a_gene_needs_a_plain_position(tmp_path, end):
    (path := tmp_path / "genes.bed").write_text(f"1 0 {end}\n", "utf-8")
    with pytest.raises(bl.InputError, match="line 1"):
        read_genes(path)


def test_genes_as_r_writes_them(tmp_path):
    genes = read_genes(write_rows(tmp_path / "genes.bed", [['"chr1"', "1e+05", 2.5e5, '"ABC"']]))
    assert genes.rows() == [("1", 100_000, 250_000, "ABC")]


def test_annotations_may_have_titles_comments_and_empty_columns(study):
    rows = [[row[1], at % 3, "", ""] for at, row in enumerate(study.bim)]
    above = [["Scores", "", "", ""], ["by", "SNP", "", ""], ["SNP", "score", "", ""]]
    path = write_rows(study.folder / "scores.csv", [*above, *rows, ["# end"]], ",")
    assert bl.read_annotations(path, study.read())["score"].to_list() == [0, 1, 2] * 4


def test_sex_as_pandas_writes_it(study):
    study.bim[-1][0] = "X"
    clean = study.read()
    for row in study.fam:
        row[4] = float(row[4])
    assert_same(study.read(), clean)


@pytest.mark.parametrize("column", [0, 1])
def test_a_variant_needs_a_chromosome_and_an_id(study, column):
    study.bim[2][column] = ""
    with pytest.raises(bl.InputError, match="line 3"):
        study.read()


def test_a_misspelt_category_shows_in_the_log_and_an_invisible_one_is_none(study):
    sites = ["nroth", "north\0", *["north", "south"] * 20]
    notes = study.read(covar=study.table("covar", site=sites)).notes
    assert notes == ("Covariate site is read as 3 categories: nroth (1), south (20), north (21).",)
