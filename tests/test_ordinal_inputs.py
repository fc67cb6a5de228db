"""Reading ordered classes, in cohorts and crosses."""

import numpy as np
import pytest
from filesets import SmallStudy
from test_sample_inputs import read_trait

import bayesloci as bl
from bayesloci.cross_options import CrossOptions
from bayesloci.data_options import DataOptions

GRADES = ["none", "mild", "severe"]


@pytest.fixture
def study(tmp_path):
    return SmallStudy.make(tmp_path)


def test_numbers_are_levels_in_their_own_order(study):
    cohort = read_trait(study, [10, 2, "NA", 0, "2.0", -9], ordinal=True)
    assert cohort.trait.tolist() == [10, 2, 0, 2] * 7
    assert cohort.log_lines()[0] == "Trait y: ordinal; 0 (7) < 2 (14) < 10 (7)."


@pytest.mark.parametrize("order", [["None", "slight", "mild", "severe"], "none,slight,mild,severe"])
def test_named_levels_take_the_given_order_and_absent_ones_do_not_count(study, order):
    cohort = read_trait(study, ["Severe", "none", "mild"], ordinal=order)
    assert cohort.trait.tolist() == [4, 1, 3] * 14
    assert cohort.accounting()["trait"]["levels"] == GRADES


def test_two_levels_are_binary(study):
    cohort = read_trait(study, ["mild", "none", "mild"], ordinal=GRADES)
    assert (cohort.case, cohort.ordinal, cohort.trait.tolist()) == ("mild", False, [1, 0, 1] * 14)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([0, 1, 2], {}, "--ordinal if they are ordered"),
        (GRADES, {}, "--levels"),
        (GRADES, {"ordinal": True}, "line 2: 'none' is not a number.*--levels"),
        ([*GRADES, "mlid"], {"ordinal": GRADES}, "line 5: 'mlid' is not among the levels"),
        (GRADES, {"ordinal": [*GRADES, "Mild"]}, "each once"),
        (GRADES, {"ordinal": []}, "two levels or more"),
        (range(21), {"ordinal": True}, "21 levels.*limit is 20"),
        ([3], {"ordinal": True}, "the same class"),
        ([0, 1, 2], {"ordinal": True, "case": 2}, "cannot go with --case"),
        ([0, 1, 2], {"ordinal": True, "quantitative": True}, "cannot go with --quantitative"),
    ],
)
def test_refusals(study, values, options, message):
    with pytest.raises(bl.InputError, match=message):
        read_trait(study, values, **options)


def test_only_the_order_of_levels_counts_so_none_is_an_outlier(study):
    cohort = read_trait(study, [0, 1] * 20 + [1, 1000], ordinal=True)
    assert bl.guard_outliers(cohort) is cohort and bl.rank_normal(cohort) is cohort


def test_another_trait_is_ordinal_only_if_it_has_the_same_levels(study):
    cohort = read_trait(study, GRADES, ordinal=GRADES)
    assert cohort.with_trait(cohort.trait[::-1]).accounting() == cohort.accounting()
    assert cohort.with_trait(study.trait).accounting()["trait"]["type"] == "quantitative"


def test_the_command_reads_a_cross_with_levels(tmp_path):
    rows = ["y,m1,m2", ",1,1", ",0,20"]
    rows += [f"{GRADES[at % 3]},{'AH'[at % 2]},{'AH'[at // 2 % 2]}" for at in range(12)]
    (path := tmp_path / "cross.csv").write_text("\n".join(rows))
    cross = CrossOptions(path).read(DataOptions(levels="severe, mild, none"))
    np.testing.assert_array_equal(cross.trait, [3, 2, 1] * 4)
    assert cross.accounting()["trait"]["levels"] == GRADES[::-1]
