"""Finding one study's variants in another's, whatever the order and strand of the alleles."""

from typing import NamedTuple

import numpy as np
import polars as pl

from .compiled import Array
from .genotypes import Genotypes

STATUSES = ("same", "swapped", "flipped", "flipped and swapped", "ambiguous", "mismatch", "absent")
UNSEEN_ALLELES = ("0", ".")  # PLINK writes these for an allele that no sample has.
_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_STRAY_SHARE = 0.01  # of variants that differ in strand or order, in files taken to share it
_CLEARLY_MINOR, _FEWEST_CALLS = 0.4, 50  # for a frequency to tell the strands apart
_FEWEST_MOVED = 10  # IDs at other positions, to tell of another genome build
_FEWEST_MET, _MOST_MISMATCHED = 20, 0.25  # Chance meetings have other alleles half of the time.
_WAYS = [(False, False), (False, True), (True, False), (True, True)]  # flipped, swapped
_PLACE = ["chromosome", "base_pair_location"]
_SAME_ID = pl.col("variant_id") == pl.col("variant_id_new")


class Matches(NamedTuple):
    """For each wanted variant."""

    position: Array  # among the offered variants, or -1 if it cannot be used
    swapped: Array  # whether its effect allele is the offered `other_allele`
    status: Array  # a position in STATUSES
    unsure: Array  # whether its alleles could be the other way round, for all that the files say
    other_build: bool  # whether the two studies' positions seem to be of different genome builds

    @property
    def usable(self) -> Array:
        return self.position >= 0

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.status, minlength=len(STATUSES))
        return dict(zip(STATUSES, counts.tolist(), strict=True))


def match_variants(wanted: pl.DataFrame, offered: pl.DataFrame, ordered: bool = False) -> Matches:
    """Match by chromosome, position and alleles. IDs stand in where positions cannot serve.

    An A/T or C/G variant reads the same on both strands. It takes the strand of the other variants
    if they agree, and is ambiguous if they do not. So is one with several equally good matches.

    An insertion has the alleles of a deletion, in the other order. `wanted` may say, in a column
    `effect_is_first`, which order its file had. `ordered` says that `offered` marks REF by order.
    """
    pairs, other_build = _candidates(_keys(wanted), _keys(offered))
    fitting = pl.concat(
        pairs.filter(_fits(*way)).with_columns(flipped=way[0], swapped=way[1]) for way in _WAYS
    ).with_columns(reordered=pl.col("swapped") == pl.col("effect_is_first"), unsure=_palindromic())
    clear = _best(fitting.filter(~_palindromic(), ~_indel()))
    indels = _same_indels(fitting.filter(_indel()), clear["reordered"], ordered)
    found = [clear, _best(indels.filter("certain").drop("certain"))]
    if (flipped := _agreed(clear["flipped"])) is not None:
        found.append(_best(fitting.filter(_palindromic(), flipped=flipped)))
    matched = pl.concat(found)

    status, position = np.full(len(wanted), STATUSES.index("absent")), np.full(len(wanted), -1)
    status[pairs["at"].to_numpy()] = STATUSES.index("mismatch")
    for doubtful in (fitting.filter(~_indel()), indels):
        status[doubtful["at"].to_numpy()] = STATUSES.index("ambiguous")
    at, (swapped, unsure) = matched["at"].to_numpy(), np.zeros((2, len(wanted)), bool)
    position[at], swapped[at], unsure[at] = matched.select("at_new", "swapped", "unsure")
    status[at] = 2 * matched["flipped"].to_numpy() + swapped[at]
    return Matches(position, swapped, status, unsure, other_build)


def without_contradicted(
    matches: Matches, wanted: pl.DataFrame, calls: Genotypes, threads: int | None
) -> tuple[Matches, Genotypes]:
    """Make unsure variants ambiguous where the minor allele has become the major one.

    That is what a file looks like if only its other variants were put on the right strand.
    `calls` count the effect alleles of the usable variants, both before and after.
    """
    doubted = matches.unsure & (wanted["effect_allele_frequency"].to_numpy() < _CLEARLY_MINOR)
    none, one, two, _ = calls.select_variants(doubted[matches.usable]).counts(threads).T
    called = none + one + two
    turned = (called >= _FEWEST_CALLS) & (2 * none + one < _CLEARLY_MINOR * 2 * called)
    doubted[doubted.copy()] = turned
    checked = matches._replace(
        position=np.where(doubted, -1, matches.position),
        status=np.where(doubted, STATUSES.index("ambiguous"), matches.status),
    )
    return checked, calls.select_variants(~doubted[matches.usable])


def _keys(variants: pl.DataFrame) -> pl.DataFrame:
    order = "effect_is_first" if "effect_is_first" in variants else pl.lit(None, pl.Boolean)
    return variants.select(
        *_PLACE,
        "variant_id",
        first=pl.col("effect_allele").str.to_uppercase(),
        second=pl.col("other_allele").str.to_uppercase(),
        effect_is_first=order,
    ).with_row_index("at")


def _candidates(wanted: pl.DataFrame, offered: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The pairs that may be one variant, and whether the genome builds differ."""
    placed = (pl.col("base_pair_location") > 0) & (pl.col("base_pair_location_new") > 0)
    in_place = pl.all_horizontal(pl.col(name) == pl.col(f"{name}_new") for name in _PLACE)
    by_place, by_id = (
        some.join(offered, on=keys, suffix="_new", coalesce=False)
        for some, keys in (
            (wanted.filter(pl.col("base_pair_location") > 0), _PLACE),
            (wanted, ["variant_id"]),
        )
    )
    unplaced, moved = by_id.filter(~placed), by_id.filter(placed, ~in_place)
    fit = by_place.group_by("at").agg(fit=pl.any_horizontal(_fits(*way) for way in _WAYS).any())
    mismatched = len(fit) >= _FEWEST_MET and (~fit["fit"]).sum() > _MOST_MISMATCHED * len(fit)
    most_moved = len(moved) >= _FEWEST_MOVED and 2 * len(moved) > len(by_id) - len(unplaced)
    if not (mismatched or most_moved):
        # Whatever stands at the old place of a variant that has moved is another variant.
        return pl.concat([unplaced, by_place.join(moved, on="at", how="anti")]), False
    # Only dbSNP's IDs are known to mean the same variant in every file.
    stable = moved.filter(pl.col("variant_id").str.contains(r"^rs\d+$"))
    return pl.concat([unplaced, by_place.filter(_SAME_ID), stable]), True


def _agreed(marks: pl.Series) -> bool | None:
    """The value that nearly all have, if there is one."""
    share = marks.sum() / len(marks) if len(marks) else 0.5
    return share > 0.5 if min(share, 1 - share) <= _STRAY_SHARE else None


def _same_indels(pairs: pl.DataFrame, reordered: pl.Series, ordered: bool) -> pl.DataFrame:
    """Those that are not an insertion and a deletion, or that are not `certain` to be one variant.

    If the other variants have kept the order of their alleles, or all changed it, so must an
    indel. Where order says nothing, or need not be kept, an ID of its own does.
    """
    usual = _agreed(reordered.drop_nulls()) if len(reordered) else False
    in_order = pl.col("reordered") == pl.lit(usual, pl.Boolean)  # Null if either is unknown.
    place = pl.col("base_pair_location").cast(pl.String)
    named = _SAME_ID & ~pl.col("variant_id").str.contains(r"(^|[:_-])" + place + r"($|[:_-])")
    certain = in_order.fill_null(named) if ordered else (in_order | named).fill_null(False)
    judged = pairs.with_columns(certain=certain, unsure=~in_order.fill_null(False))
    return judged.filter(pl.col("certain") | in_order.is_null())


def _palindromic() -> pl.Expr:
    return pl.col("first") == _complement("second")


def _indel() -> pl.Expr:
    first, second = pl.col("first"), pl.col("second")
    nested = first.str.starts_with(second) | second.str.starts_with(first)
    return (first != second) & (nested | (first == "-") | (second == "-"))


def _complement(allele: str) -> pl.Expr:
    """Only a single base has one. Others become a word that matches nothing."""
    return pl.col(allele).replace_strict(_COMPLEMENT, default="none", return_dtype=pl.String)


def _fits(flipped: bool, swapped: bool) -> pl.Expr:
    ours = [_complement(name) if flipped else pl.col(name) for name in ("first", "second")]
    theirs = [pl.col("first_new"), pl.col("second_new")][:: -1 if swapped else 1]
    equal = [one == other for one, other in zip(ours, theirs, strict=True)]
    unseen = [allele.is_in(UNSEEN_ALLELES) for allele in theirs]
    return (equal[0] & (equal[1] | unseen[1])) | (unseen[0] & equal[1])


def _best(fitting: pl.DataFrame) -> pl.DataFrame:
    """The variants with one best match: on the same strand, with both alleles, of the same ID."""
    partial = pl.any_horizontal(pl.col("first_new", "second_new").is_in(UNSEEN_ALLELES))
    doubt = 4 * pl.col("flipped").cast(int) + 2 * partial.cast(int) + (~_SAME_ID).cast(int)
    return fitting.filter(doubt == doubt.min().over("at")).filter(pl.col("at").is_unique())
