"""The points of a QQ plot."""

import numpy as np
import polars as pl

from ..data.compiled import Array

_POINTS = 600


def p_value_quantiles(neg_log10_p: Array) -> pl.DataFrame:
    """`observed` and `expected` -log10 p: all of the far tail, and ever fewer of the rest."""
    ordered = np.sort(neg_log10_p[~np.isnan(neg_log10_p)])[::-1]
    count = len(ordered)
    ranks = np.unique(np.geomspace(1, max(count, 1), _POINTS).round().astype(int))[:count]
    return pl.DataFrame(
        {"expected": -np.log10((ranks - 0.5) / max(count, 1)), "observed": ordered[ranks - 1]}
    )
