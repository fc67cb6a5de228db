"""A predictor's average effects, as `plink2 --score` must have them."""

from typing import NamedTuple

import polars as pl

from ...data.fileset import placed_id
from ...data.matching import UNSEEN_ALLELES, Matches

_RENAMING = "--set-all-var-ids '@:#:$1:$2' --new-id-max-allele-len 1000 missing"


class PlinkScores(NamedTuple):
    table: pl.DataFrame  # variant_id, effect_allele and weight
    options: str  # that plink2 needs beside --score


def plink_scores(weights: pl.DataFrame, offered: pl.DataFrame, matches: Matches) -> PlinkScores:
    """PLINK counts 0 or 1 on Y and MT, where the fit counts 0 or 2.

    On Y it also counts nothing for a female, whom the fit takes for the average male. So there
    both alleles have a weight, which measures a male from that average.
    """
    used, found = weights.filter(matches.usable), offered[matches.position[matches.usable]]
    alleles = found.select("effect_allele", "other_allele")
    # PLINK finds a variant by its ID alone, so IDs that repeat or are "." must be replaced.
    renaming = (found["variant_id"] != found["file_id"]).any()
    rows = used.select(
        "average_effect",
        "effect_allele_frequency",
        chromosome=found["chromosome"],
        variant_id=_placed_ids(found) if renaming else found["file_id"],
        effect_allele="matched_allele",
        other_allele=alleles[:, 0].zip_with(
            pl.Series(matches.swapped[matches.usable]), alleles[:, 1]
        ),
    )
    on_y, effect = pl.col("chromosome") == "Y", pl.col("average_effect")
    copies = pl.when(pl.col("chromosome").is_in(["Y", "MT"])).then(2).otherwise(1)
    centre = 2 * pl.col("effect_allele_frequency") * on_y
    lines = [
        rows.select("variant_id", "effect_allele", weight=effect * (copies - centre)),
        rows.filter(on_y).select(
            "variant_id", effect_allele="other_allele", weight=-effect * centre
        ),
    ]
    table = (
        pl.concat(lines)
        .filter(~pl.col("effect_allele").is_in(UNSEEN_ALLELES))  # No sample has such an allele.
        .group_by("variant_id", "effect_allele", maintain_order=True)
        .sum()  # The fit may have had one variant twice.
    )
    return PlinkScores(table, _RENAMING * renaming)


def _placed_ids(variants: pl.DataFrame) -> pl.Series:
    alleles = pl.col("effect_allele", "other_allele").replace("0", ".")
    return variants.with_columns(alleles).select(placed_id()).to_series()


def score_text(table: pl.DataFrame) -> str:
    """PLINK would take an apostrophe or quotes for part of a name, but it skips a space.

    So a space goes before any name that a spreadsheet might run or unquote.
    """
    names = pl.col("variant_id", "effect_allele").str.replace(r"""^[=@+"'-]""", " $0")
    return table.with_columns(names).write_csv(separator="\t", quote_style="never")
