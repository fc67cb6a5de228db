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


def test_alleles_of_one_name_are_ambiguous():
    assert last_match(["5 a A A"], ["5 a A A"])[0] == "ambiguous"
