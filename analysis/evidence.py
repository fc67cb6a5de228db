"""What makes a finding: a high probability, which the data and not the prior supply."""

from typing import Any

import numpy as np
import polars as pl

from ..data.compiled import Array
from .findings import LIKELY

LEAST_BAYES_FACTOR = 3  # Jeffreys's and Kass and Raftery's scales both dismiss less than this.


def has_evidence(probability: Any, prior: Any) -> Array:
    """Whether the odds have risen by that factor. Where the prior is NaN, nothing denies it."""
    probability, prior = np.asarray(probability, float), np.asarray(prior, float)
    risen = probability * (1 - prior) >= LEAST_BAYES_FACTOR * prior * (1 - probability)
    return (risen & (probability > prior)) | np.isnan(prior)


def supported(regions: pl.DataFrame) -> Array:
    """For a cohort's regions. One that is in every draw has only a bound on its Bayes factor.

    That bound is low if the prior all but fills the region too. Its lead variant then decides.
    """
    log10_bf = pl.col("log10_bf").fill_null(np.inf)
    located = (pl.col("probability") == 1) & (pl.col("lead_pip") >= LIKELY)
    return (
        regions.select((log10_bf >= np.log10(LEAST_BAYES_FACTOR)) | located).to_series().to_numpy()
    )


def is_finding(regions: pl.DataFrame) -> Array:
    return supported(regions) & (regions["probability"].to_numpy() >= LIKELY)
