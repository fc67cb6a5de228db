"""Finding one study's variants in another's, whatever the order and strand of the alleles."""

from typing import NamedTuple

import numpy as np
import polars as pl

from .compiled import Array
from .genotypes import Genotypes

STATUSES = ("same", "swapped", "flipped", "flipped and swapped", "ambiguous", "mismatch", "absent")
UNSEEN_ALLELES = ("0", ".")  # PLINK writes these for an allele that no sample has.
_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_STRAY_SHARE = 0.01  # of variants on the other strand, in files that are taken to share one
_CLEARLY_MINOR, _FEWEST_CALLS = 0.4, 50  # for a frequency to tell the strands apart
_WAYS = [(False, False), (False, True), (True, False), (True, True)]  # flipped, swapped


class Matches(NamedTuple):
    """For each wanted variant."""

    position: Array  # among the offered variants, or -1 if it cannot be used
    swapped: Array  # whether its effect allele is the offered `other_allele`
    status: Array  # a position in STATUSES

    @property
    def usable(self) -> Array:
        return self.position >= 0

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.status, minlength=len(STATUSES))
        return dict(zip(STATUSES, counts.tolist(), strict=True))


def match_variants(wanted: pl.DataFrame, offered: pl.DataFrame) -> Matches:
    """Match by chromosome, position and alleles. Where the wanted position is 0, IDs stand in.

    An A/T or C/G variant reads the same on both strands. It takes the strand of the other variants
    if they agree, and is ambiguous if they do not. So is one with several equally good matches.
    """
    pairs = _at_same_place(_keys(wanted), _keys(offered))
    fitting = pl.concat(
        pairs.filter(_fits(*way)).with_columns(flipped=way[0], swapped=way[1]) for way in _WAYS
    )
    clear = _best(fitting.filter(~_palindromic()))
    flipped = clear["flipped"].sum() / len(clear) if len(clear) else 0.5
    if min(flipped, 1 - flipped) <= _STRAY_SHARE:
        on_strand = fitting.filter(_palindromic(), pl.col("flipped") == (flipped > 0.5))
        clear = pl.concat([clear, _best(on_strand)])

    status, position = np.full(len(wanted), STATUSES.index("absent")), np.full(len(wanted), -1)
    status[pairs["at"].to_numpy()] = STATUSES.index("mismatch")
    status[fitting["at"].to_numpy()] = STATUSES.index("ambiguous")
    at, swapped = clear["at"].to_numpy(), np.zeros(len(wanted), bool)
    position[at], swapped[at] = clear["at_new"].to_numpy(), clear["swapped"].to_numpy()
    status[at] = 2 * clear["flipped"].to_numpy() + swapped[at]
    return Matches(position, swapped, status)


def without_contradicted(
    matches: Matches, wanted: pl.DataFrame, calls: Genotypes, threads: int | None
) -> tuple[Matches, Genotypes]:
    """Make A/T and C/G variants ambiguous where the minor allele has become the major one.

    That is what a file looks like if only its other variants were put on the right strand.
    `calls` count the effect alleles of the usable variants, both before and after.
    """
    doubted = _keys(wanted).select(_palindromic()).to_series().to_numpy() & matches.usable
    doubted &= wanted["effect_allele_frequency"].to_numpy() < _CLEARLY_MINOR
    none, one, two, _ = calls.select_variants(doubted[matches.usable]).counts(threads).T
    called = none + one + two
    turned = (called >= _FEWEST_CALLS) & (2 * none + one < _CLEARLY_MINOR * 2 * called)
    doubted[doubted.copy()] = turned
    checked = matches._replace(
        position=np.where(doubted, -1, matches.position),
        status=np.where(doubted, STATUSES.index("ambiguous"), matches.status),
    )
    return checked, calls.select_variants(~doubted[matches.usable])


def _palindromic() -> pl.Expr:
    return pl.col("first") == _complement("second")


def _keys(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.select(
        "chromosome",
        "base_pair_location",
        "variant_id",
        first=pl.col("effect_allele").str.to_uppercase(),
        second=pl.col("other_allele").str.to_uppercase(),
    ).with_row_index("at")


def _at_same_place(wanted: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    placed, place = pl.col("base_pair_location") > 0, ["chromosome", "base_pair_location"]
    return pl.concat(
        wanted.filter(chosen).join(offered, on=keys, suffix="_new", coalesce=False)
        for chosen, keys in ((placed, place), (~placed, ["variant_id"]))
    )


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
    renamed = pl.col("variant_id") != pl.col("variant_id_new")
    doubt = 4 * pl.col("flipped").cast(int) + 2 * partial.cast(int) + renamed.cast(int)
    return fitting.filter(doubt == doubt.min().over("at")).filter(pl.col("at").is_unique())
