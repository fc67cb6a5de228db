"""Matching variants between two studies."""

import polars as pl
import pytest

from bayesloci.data.matching import STATUSES, match_variants

COLUMNS = ["chromosome", "base_pair_location", "variant_id", "effect_allele", "other_allele"]


def variants(*rows):
    """Each row is "position ID alleles"."""
    cells = [("1", int(at), *rest) for at, *rest in map(str.split, rows)]
    return pl.DataFrame(cells, COLUMNS, orient="row")


def last_match(wanted, offered):
    found = match_variants(variants(*wanted), variants(*offered))
    return STATUSES[found.status[-1]], found.position[-1], found.swapped[-1]


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        (["5 other A G"], ("same", 0, False)),
        (["5 rs1 g a"], ("swapped", 0, True)),
        (["5 rs1 T C"], ("flipped", 0, False)),
        (["5 rs1 C T"], ("flipped and swapped", 0, True)),
        (["5 rs1 0 G"], ("same", 0, False)),
        (["5 rs1 0 A"], ("swapped", 0, True)),
        (["5 rs1 . T"], ("flipped and swapped", 0, True)),
        (["5 rs1 0 0"], ("mismatch", -1, False)),
        (["5 rs1 A C"], ("mismatch", -1, False)),
        (["6 rs1 A G"], ("absent", -1, False)),
        (["5 a A C", "5 b T C", "5 c 0 G", "5 d G A"], ("swapped", 3, True)),
        (["5 a A G", "5 rs1 A G"], ("same", 1, False)),
        (["5 a A G", "5 b A G"], ("ambiguous", -1, False)),
    ],
)
def test_alleles_at_a_position(offered, expected):
    assert last_match(["5 rs1 A G"], offered) == expected


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (["1 a A G", "2 b C A"], ("same", 2, False)),
        (["1 a T C", "2 b G T"], ("flipped and swapped", 2, True)),
        (["1 a A G", "2 b G T"], ("ambiguous", -1, False)),
        ([], ("ambiguous", -1, False)),
    ],
)
def test_a_palindrome_takes_the_strand_of_the_rest(others, expected):
    assert last_match(["1 a A G", "2 b A C", "3 c A T"], [*others, "3 c A T"]) == expected


def test_ids_stand_in_for_unknown_positions():
    assert last_match(["0 b A G"], ["0 a A G", "7 b G A"]) == ("swapped", 1, True)


def test_an_insertion_has_no_other_strand():
    assert last_match(["5 a A AG"], ["5 a AG A"]) == ("swapped", 0, True)
    assert last_match(["5 a A AG"], ["5 a T TC"])[0] == "mismatch"


SNPS = [f"{at} v{at} A G" for at in range(10, 13)]
TURNED = [f"{at} v{at} G A" for at in range(10, 13)]


@pytest.mark.parametrize(
    ("offered", "ordered", "expected"),
    [
        ([*SNPS, "5 other TG T"], True, ("same", 3, False)),
        ([*SNPS, "5 other T TG"], True, ("mismatch", -1, False)),
        ([*SNPS, "5 rs1 T TG"], True, ("mismatch", -1, False)),
        ([*SNPS, "5 rs1 T TG", "5 other TG T"], True, ("same", 4, False)),
        ([*SNPS, "5 other 0 TG"], True, ("mismatch", -1, False)),
        ([*SNPS, "5 other T TG"], False, ("mismatch", -1, False)),
        ([*SNPS, "5 rs1 T TG"], False, ("swapped", 3, True)),
        ([*TURNED, "5 other T TG"], True, ("swapped", 3, True)),
        ([*TURNED, "5 other TG T"], True, ("mismatch", -1, False)),
        ([SNPS[0], *TURNED[1:], "5 other TG T"], True, ("ambiguous", -1, False)),
        ([SNPS[0], *TURNED[1:], "5 rs1 T TG"], True, ("swapped", 3, True)),
    ],
)
def test_an_insertion_is_not_a_deletion(offered, ordered, expected):
    wanted = variants(*SNPS, "5 rs1 TG T").with_columns(effect_is_first=True)
    found = match_variants(wanted, variants(*offered), ordered)
    assert (STATUSES[found.status[-1]], found.position[-1], found.swapped[-1]) == expected


def test_an_id_made_of_the_position_does_not_tell_indels_apart():
    assert last_match(["5 1:5 TG T"], ["5 1:5 T TG"])[0] == "ambiguous"


@pytest.mark.parametrize(("stem", "matched"), [("rs", True), ("snp", False)])
def test_another_build_is_matched_by_dbsnp_ids_alone(stem, matched):
    """Each old position holds the next variant, with the same alleles."""
    wanted, offered = (
        variants(*(f"{at + shift} {stem}{at} A G" for at in range(2, 30))) for shift in (0, -1)
    )
    found = match_variants(wanted, offered)
    assert found.other_build
    assert found.position.tolist() == (list(range(28)) if matched else [-1] * 28)


def test_chance_meetings_of_two_builds_are_not_matches():
    wanted = variants(*(f"{at} a{at} A G" for at in range(1, 40)))
    offered = variants(*(f"{at} b{at} A {'GC'[at % 2]}" for at in range(1, 40)))
    assert not match_variants(wanted, offered).usable.any()


def test_a_variant_that_has_moved_leaves_its_place_to_another():
    assert last_match(["5 a A G"], ["5 b A G", "6 a A G"])[0] == "absent"


def test_alleles_of_one_name_are_ambiguous():
    assert last_match(["5 a A A"], ["5 a A A"])[0] == "ambiguous"
