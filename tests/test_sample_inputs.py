"""Trait, covariate and sample tables: ordinary ones read the same, and ambiguous ones ask."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from filesets import SmallStudy, all_copies, assert_same, write_rows

from bayesloci import Cohort, InputError
from bayesloci.data.plink import read_plink_traits


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path)


def read_trait(study, values, **options):
    """Read a trait that repeats `values` down the file."""
    column = [values[at % len(values)] for at in range(len(study.fam))]
    return study.read(pheno=study.table("pheno", y=column), **options)


def with_cell(values, row, cell):
    return [*values[:row], cell, *values[row + 1 :]]


def test_rows_are_joined_by_id_and_accounted_for(study):
    header, *rows = study.rows(y=with_cell(study.trait, 5, "NA"))
    pheno = write_rows(study.folder / "pheno", [header, ["F99", "I99", 1.0], *rows[:1:-1]])
    covar = study.table("covar", age=with_cell(range(42), 7, "."))
    keep = write_rows(study.folder / "keep", [row[:2] for row in rows[:-1]])
    cohort = study.read(pheno=pheno, covar=covar, keep=keep)

    kept = [at for at in range(2, 41) if at not in (5, 7)]
    assert cohort.samples["IID"].to_list() == [f"I{at}" for at in kept]
    np.testing.assert_array_equal(cohort.trait, study.trait[kept])
    np.testing.assert_array_equal(cohort.covariates[:, 0], kept)
    np.testing.assert_array_equal(all_copies(cohort), study.copies[kept])
    left_out = {
        "not in --keep": 1,
        "not in --pheno": 2,
        "with a missing trait": 1,
        "with a missing covariate (age)": 1,
    }
    account = json.loads(json.dumps(cohort.accounting()))
    assert account["samples"] == {"read": 42, "kept": 37, "left_out": left_out}
    log = "\n".join(cohort.log_lines())
    assert "37 kept of 42" in log and "1 samples of --pheno have no genotypes" in log


def without_fid(text):
    return "".join(line.split("\t", 1)[1] for line in text.splitlines(keepends=True))


def without_header(text):
    return text.split("\n", 1)[1]


def as_r_writes(text):
    header, *rows = (line.split("\t") for line in text.splitlines())
    lines = [f'"{at}","{fid}","{iid}",{y}' for at, (fid, iid, y) in enumerate(rows, 1)]
    return "\n".join(['"","' + '","'.join(header) + '"', *lines])


SPELLINGS = {
    "#FID": lambda text: "#" + text,
    "IID": without_fid,
    "#IID": lambda text: "#" + without_fid(text),
    "another ID name": lambda text: without_fid(text).replace("IID", "mouse"),
    "no header": without_header,
    "no header or FID": lambda text: without_header(without_fid(text)),
    "lower case": lambda text: text.replace("FID\tIID", "fid\tIid"),
    "spaces": lambda text: text.replace("\t", " "),
    "padded": lambda text: text.replace("\t", "   ").replace("\n", " \n "),
    "spaces and tabs": lambda text: text.replace("\tI", " I"),
    "commas": lambda text: text.replace("\t", ", "),
    "semicolons": lambda text: text.replace("\t", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(".", ","),
    "trailing separators": lambda text: text.replace("\t", ",").replace("\n", ",,\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\t\t\n\n"),
    "title": lambda text: "Lipids, spring visit\nby FID and IID\n" + text,
    "padded title": lambda text: "Lipids\t\n" + without_fid(text).replace("IID", "mouse"),
    "comments": lambda text: "## version 2\n" + text + "# end\n",
    "R": as_r_writes,
    "R, read and written again": lambda text: as_r_writes(text).replace('""', '"X"', 1),
    "R's write.table": lambda text: as_r_writes(text).replace(",", " ")[3:],
    "IDs as row names": lambda text: without_fid(text).replace("IID\t", ""),
    "SID": lambda text: re.sub(r"(\tI\d+)", r"\1\t1", text.replace("IID", "IID\tSID")),
    "FIDs of 0": lambda text: re.sub(r"F\d+", "0", text),
    "FID_IID": lambda text: text.replace("FID\t", "").replace("\tI", "_I"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_read_the_same(study, spelling):
    path = study.table("pheno", y=study.trait)
    path.write_bytes(SPELLINGS[spelling](path.read_text()).encode())
    cohort = study.read(pheno=path)
    assert_same(cohort, study.read())
    assert cohort.trait_name == ("PHENO1" if spelling.startswith("no header") else "y")
    assert not cohort.notes


def test_gzip(study):
    packed, path = (
        gzip.compress(study.table("p", y=study.trait).read_bytes()),
        study.folder / "p.gz",
    )
    path.write_bytes(packed)
    assert_same(study.read(pheno=path), study.read())
    path.write_bytes(packed[:-20])
    with pytest.raises(InputError, match="not a whole gzip"):
        study.read(pheno=path)


@pytest.mark.parametrize("header", [True, False])
def test_ids_are_text(study, header):
    for row, name in enumerate(["007", "7", "1e5", "100000", "NA"]):
        study.fam[row][:2] = name, name
    names, *rows = study.rows(y=study.trait)
    pheno = write_rows(study.folder / "pheno", [names] * header + rows[::-1])
    assert_same(study.read(pheno=pheno), study.read())


def test_a_second_id_column_is_never_taken_for_the_trait(study):
    for at, row in enumerate(study.fam):
        row[:2] = 0, at + 1
    pheno = write_rows(study.folder / "pheno", [[row[1], row[1], row[5]] for row in study.fam])
    assert_same(study.read(pheno=pheno), study.read())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID y\nmouse1 1\nmouse2 3\n", "no sample in common.*mouse1, mouse2.*I0, I1"),
        ("IID y\nI1 1\nI2 3\nI1 4\n", "I1 is repeated, on lines 2, 4.*I0, I1"),
        ("IID y\nI1 1\nI2\nI3 4\n", "line 3: expected 2 columns"),
        ("IID,y\nI1,1\nI2,3,5\nI3,4\n", "line 3: expected 2 columns"),
        ('IID,y\nI1,"1\nI2,3\n', "line 2: a quote is not closed"),
        ("IID\ty\nI1\t1,234\nI2\t987\nI3\t5\n", "line 2.*decimals or thousands"),
        ("IID;y\nI1;1.234\nI2;987\nI3;5\n", "line 2.*decimals or thousands"),
        ("IID y y\nI1 1 2\n", "several traits"),
        ("IID\nI1\n", "only sample IDs"),
        ("IID y\n", "no sample in common.*no rows"),
        ("\n", "empty"),
        ("IID y\nI1 0.5\nI2 0.7\n", "2 samples for y are left.*40 not in --pheno"),
    ],
)
def test_broken_tables_are_refused(study, text, message):
    (path := study.folder / "pheno").write_text(text)
    with pytest.raises(InputError, match=message):
        study.read(pheno=path)


def test_iids_shared_between_families_need_fids(study):
    for row in study.fam:
        row[1] = "1"
    assert_same(study.read(pheno=study.table("pheno", y=study.trait)), study.read())
    with pytest.raises(InputError, match="Add an FID column"):
        study.read(pheno={"IID": ["1"], "y": [0.5]})


@pytest.mark.parametrize("cell", ["NA", "nan", "NaN", ".", "", "-9", "-9.0", "#N/A"])
def test_missing_values(study, cell):
    cohort = read_trait(study, with_cell(study.trait, 3, cell))
    np.testing.assert_array_equal(cohort.trait, np.delete(study.trait, 3))


def test_minus_nine_among_its_neighbours_asks(study):
    values = with_cell(10 * study.trait, 3, -9)
    with pytest.raises(InputError, match=r"line 5.*--missing-phenotype none"):
        read_trait(study, values)
    assert read_trait(study, values, missing_code="none").trait[3] == -9
    assert read_trait(study, values, missing_code=-9).sample_count == 41
    assert read_trait(study, with_cell(values, 4, "ND"), missing_code="ND").sample_count == 41


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["NA", -9], "column y: every value is missing"),
        ([2.5], "column y is constant"),
        ([0.5, 1.5, "inf"], "column y, line 4: 'inf' is infinite"),
        ([0.5, 1.5, 2, "<0.1"], "column y, line 5: '<0.1' is not a number"),
        (["case", "control"] * 5 + ["cse"], "column y, line 12: 'cse'"),
        ([0, 1, 2], "--case 2.*--quantitative"),
    ],
)
def test_unusable_traits_are_refused(study, values, message):
    with pytest.raises(InputError, match=message):
        read_trait(study, values)


def test_each_trait_equals_its_own_run(study):
    gappy = with_cell(study.trait**2, 0, "NA")
    pheno = study.table("pheno", a=study.trait, b=gappy, c=-study.trait)
    options = {"pheno": pheno, "covar": study.table("covar", age=range(42))}
    a, b, c = read_plink_traits(study.write(), **options)
    assert a.genotypes is c.genotypes and a.counts is c.counts and a.variants is c.variants
    assert (a.sample_count, b.sample_count) == (42, 41)
    for cohort, name in ((a, "A"), (b, "b"), (c, 3)):
        assert_same(cohort, study.read(trait=name, **options))
    with pytest.raises(InputError, match=r"--pheno-name.*a, b, c"):
        study.read(pheno=pheno)
    with pytest.raises(InputError, match=r"no column d.*a, b, c"):
        study.read(pheno=pheno, trait="d")


def test_further_fam_columns_are_traits_by_number(study):
    for at, row in enumerate(study.fam):
        row.append(at**2)
    np.testing.assert_array_equal(study.read().trait, study.trait)
    np.testing.assert_array_equal(study.read(trait="2").trait, np.arange(42) ** 2)


@pytest.mark.parametrize(
    ("values", "options", "case"),
    [
        ([2, 1, 1], {}, "2"),
        ([1, 0, 0], {}, "1"),
        (["1.0", "0.0", "0.0"], {}, "1"),
        (["Case", "control", "Control"], {}, "case"),
        (["sick", "well", "well"], {}, "sick"),
        (["no", "yes", "yes"], {"case": "NO"}, "no"),
        ([1, 2, 2], {"case": 1}, "1"),
    ],
)
def test_binary_traits(study, values, options, case):
    cohort = read_trait(study, values, **options)
    np.testing.assert_array_equal(cohort.trait, [1, 0, 0] * 14)
    assert cohort.case == case
    assert f"14 cases (the value {case})" in cohort.log_lines()[0]


@pytest.mark.parametrize("words", [["A", "B", "B"], ["M", "F"], ["n", "s"], ["yes", "case"]])
def test_two_words_that_do_not_name_the_case_ask(study, words):
    with pytest.raises(InputError, match=f"--case {words[0].lower()}"):
        read_trait(study, words)
    assert read_trait(study, words, case=words[0]).trait[:2].tolist() == [1, 0]


def test_a_fam_of_zero_and_two_has_no_controls(study):
    for at, row in enumerate(study.fam):
        row[5] = 2 * (at % 2)
    with pytest.raises(InputError, match=r"no controls.*--case 2"):
        study.read()
    assert study.read(case=2).trait.tolist() == [0, 1] * 21
    assert study.read(pheno=study.trait).sample_count == 42


def test_unusable_columns_do_not_stop_the_other_traits(study):
    unusable = {"empty": ["NA"] * 42, "one": [7.25] * 42, "few": [1.5, 2] + ["NA"] * 40}
    pheno = study.table("pheno", a=study.trait, **unusable, word=["no"] * 42, b=-study.trait)
    a, b = read_plink_traits(study.write(), pheno=pheno)
    assert_same(a, study.read())
    assert b.trait_name == "b" and b.notes == (
        "Traits that are left out: empty (every value is missing), word (constant), "
        "one (constant), few (too few samples).",
    )
    with pytest.raises(InputError, match="every value is missing"):
        read_plink_traits(study.prefix, pheno=pheno, traits=["a", "empty"])
    with pytest.raises(InputError, match="every value is missing"):
        read_plink_traits(study.prefix, pheno=study.table("pheno", **unusable))


def test_ranges_of_columns(study):
    names = ["age", "PC1", "PC2", "age-2", "PC10", "PC11"]
    values = np.random.default_rng(0).normal(size=(6, 42))
    covar = study.table("covar", **dict(zip(names, values, strict=True)))
    for chosen, expected in (
        (["PC1-PC10"], names[1:5]),
        (["age-2", "pc1-2"], ["age-2", "PC1"]),
        (["age-2-PC11", "PC10"], names[3:]),
    ):
        assert list(study.read(covar=covar, covar_names=chosen).covariate_names) == expected
    with pytest.raises(InputError, match="no column PC10-PC1"):
        study.read(covar=covar, covar_names="PC10-PC1")
    with pytest.raises(InputError, match="range of 2 traits"):
        study.read(pheno=covar, trait="PC1-PC2")


def test_zero_one_two(study):
    score = read_trait(study, [0, 1, 2], quantitative=True)
    assert score.case is None and score.trait.tolist() == [0, 1, 2] * 14
    stated = read_trait(study, [0, 1, 2], case=2)
    assert stated.trait.tolist() == [0, 1] * 14
    for at, row in enumerate(study.fam):
        row[5] = at % 3
    assert_same(study.read(), stated)


def test_text_covariates_are_categories(study):
    batch = np.arange(42) % 3
    words = np.array(["north wing", "South", "east"])[batch].tolist()
    cohort = study.read(covar=study.table("covar", batch=["north\xa0 wing", "south.", *words[2:]]))
    assert cohort.covariate_names == ("batch=north wing", "batch=south")
    assert_same(cohort, study.read(covar=np.eye(3)[batch]))
    assert_same(cohort, study.read(covar=study.table("covar", batch=batch), categorical="batch"))
    assert_same(cohort, study.read(covar=pd.Series(batch, dtype="category")))


@pytest.mark.parametrize("cells", [with_cell(range(42), 0, "old"), [f"{n} kg" for n in range(42)]])
def test_damaged_numbers_are_not_categories(study, cells):
    with pytest.raises(InputError, match=r"column x, line 2.*--covar-categorical x"):
        study.read(covar=study.table("covar", x=cells))


def test_redundant_covariates_and_their_units_change_nothing(study):
    age, height = np.random.default_rng(1).integers(20, 200, (2, 42))
    messy = {"age": age * 1e140, "height": height + 1e12, "one": [0.1] * 42, "sum": age + height}
    cohort = study.read(covar=study.table("covar", **messy))
    assert_same(cohort, study.read(covar=np.column_stack([age, height])))
    assert cohort.accounting()["redundant_covariates"] == 2


def test_a_trait_cannot_be_its_own_covariate(study):
    table = study.table("both", y=study.trait, age=range(42))
    with pytest.raises(InputError, match=r"fully explained.*--covar-name"):
        study.read(pheno=table, trait="y", covar=table)
    assert study.read(pheno=table, trait="y", covar=table, covar_names="age").basis.shape[1] == 2


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_a_trait_keeps_its_units(study, scale, shift):
    values = study.trait * scale + shift
    np.testing.assert_array_equal(read_trait(study, values).trait, values)


OBJECTS = {
    "polars": lambda ids, y: pl.DataFrame({"y": y, "IID": ids}),
    "polars, any ID name": lambda ids, y: pl.DataFrame({"mouse": ids, "y": y}),
    "pandas": lambda ids, y: pd.DataFrame({"iid": ids, "y": y}, index=np.arange(len(y))[::-1]),
    "pandas index": lambda ids, y: pd.Series(y, ids, dtype="Float64"),
    "pandas MultiIndex": lambda ids, y: pd.Series(y, [["F" + name[1:] for name in ids], ids]),
    "DataArray": lambda ids, y: xr.DataArray(y, {"sample": ids}),
    "DataArray matrix": lambda ids, y: xr.DataArray(y[:, None], {"sample": ids, "trait": ["y"]}),
    "Dataset": lambda ids, y: xr.Dataset({"y": ("row", y)}, {"IID": ("row", ids)}),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_python_objects_are_joined_by_id(study, kind):
    values = np.array(with_cell(study.trait, 3, np.nan))
    table = OBJECTS[kind]([row[1] for row in study.fam][::-1], values[::-1])
    cohort = study.read(pheno=table)
    np.testing.assert_array_equal(cohort.trait, np.delete(study.trait, 3))
    assert_same(cohort, study.read(pheno=values))


def test_objects_without_ids_must_match_the_fam(study):
    with pytest.raises(InputError, match="41 rows and no IDs"):
        study.read(pheno=study.trait[1:])
    with pytest.raises(InputError, match="IDs or row numbers"):
        study.read(pheno=pd.Series(study.trait).sort_values())
    for at, row in enumerate(study.fam):
        row[1] = 100 + at
    with pytest.raises(InputError, match="could be IDs"):
        study.read(covar=pl.DataFrame({"mouse": range(141, 99, -1), "age": study.trait**2}))


def test_keep_takes_a_list_of_iids_or_a_fam(study):
    kept = study.fam[:20]
    expected = study.read(keep=write_rows(study.folder / "keep", [row[1:2] for row in kept]))
    assert expected.sample_count == 20
    assert_same(study.read(keep=write_rows(study.folder / "keep", kept, " ")), expected)
    assert_same(study.read(keep=[row[1] for row in kept]), expected)
    assert_same(study.read(keep={row[1] for row in kept}), expected)


def test_from_arrays(study):
    copies = study.copies.astype(float)
    copies[:, 0], copies[:, 1], copies[0, 2] = 2 - copies[:, 0], 0, np.nan
    cohort = Cohort.from_arrays(copies, with_cell(study.trait, 1, np.nan), np.arange(42))
    study.copies[0, 2] = -1
    expected = np.delete(np.delete(study.copies, 1, axis=0), 1, axis=1)
    np.testing.assert_array_equal(all_copies(cohort), expected)
    assert cohort.variants["row"].to_list() == [0, *range(2, 12)]
    assert cohort.variants["effect_allele"][:2].to_list() == ["A2", "A1"]
    copies[4, 5] = 0.7
    with pytest.raises(InputError, match=r"copies\[4, 5\] is 0.7"):
        Cohort.from_arrays(copies, study.trait)


def test_with_trait(study):
    binary = study.read().with_trait(study.trait > 0)
    assert binary.case == "1" and binary.with_trait(study.trait).case is None
    for values in (study.trait[1:], study.trait * np.nan, np.ones(42)):
        with pytest.raises(InputError):
            binary.with_trait(values)
