"""A predictor's weights, as tables that other programs can score with."""

import numpy as np
import polars as pl
import xarray as xr

from ...data.cohort import VARIANT_COLUMNS
from ...data.matching import STATUSES, Matches
from ..results import as_frame
from .predictor import Predictor, term_covariances


def weighted_variants(result: xr.DataTree, predictor: Predictor) -> pl.DataFrame:
    variants = result["variants"].to_dataset()[[*VARIANT_COLUMNS, "row"]]
    weighted, order = as_frame(variants.isel(variant=predictor.variant)), predictor.effect_is_first
    return weighted if order is None else weighted.with_columns(effect_is_first=order)


def weight_table(
    predictor: Predictor, variants: pl.DataFrame, offered: pl.DataFrame, matches: Matches
) -> pl.DataFrame:
    """`matched_id` and `matched_allele` spell a variant and its effect allele as `offered` does."""
    found = offered[pl.Series(matches.position).replace(-1, None)]
    allele = found["other_allele"].zip_with(pl.Series(matches.swapped), found["effect_allele"])
    of_copies, between, _ = term_covariances(predictor.centre)
    slope = np.divide(between, of_copies, out=np.zeros_like(between), where=of_copies > 0)
    additive, dominance = predictor.sparse.T
    return variants.select(VARIANT_COLUMNS).with_columns(
        heterozygosity=predictor.centre[:, 1],
        additive=additive,
        dominance=dominance,
        polygenic=predictor.polygenic,
        average_effect=additive + predictor.polygenic + slope * dominance,
        variance_share=predictor.variance / (predictor.variance.sum() or 1.0),
        match=pl.Series(STATUSES).gather(matches.status),
        matched_id=found["file_id"],
        matched_allele=allele,
    )


def covariate_table(predictor: Predictor) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "covariate": pl.Series(predictor.covariate_names, dtype=pl.String),
            "mean": predictor.covariate_means,
            "effect": predictor.fixed[0, 1:],
            "effect_sd": predictor.fixed[1:, 1:].std(axis=0, ddof=1),
        }
    )
