"""What a close look at one variant needs from the genotypes, as small tables."""

import numpy as np
import polars as pl

from ..data.cohort import Cohort
from .linkage import correlations
from .small_groups import QUANTILES

_LEAST_REACH, _MOST_REACH, _MARGIN = 100, 1000, 20  # in variants


def linkage_with_lead(cohort: Cohort, lead: int, span: tuple[int, int] | None) -> pl.DataFrame:
    """The r2 of a variant with its neighbours, which cover `span`, in base pairs, if they can.

    `lead` and `variant` are positions in `cohort.variants`.
    """
    first = max(lead - _MOST_REACH, 0)
    near = (
        cohort.variants[first : lead + _MOST_REACH + 1]
        .select("chromosome", "base_pair_location")
        .with_columns(variant=pl.int_range(pl.len()) + first)
        .filter(chromosome=cohort.variants["chromosome"][lead])
    )
    variants = near["variant"].to_numpy()
    inside = variants[near["base_pair_location"].is_between(*span).to_numpy()] if span else [lead]
    start = min(lead - _LEAST_REACH, min(inside) - _MARGIN)
    stop = max(lead + _LEAST_REACH, max(inside) + _MARGIN)
    variants = variants[(start <= variants) & (variants <= stop)]
    r = correlations(cohort, np.array([lead]), variants)[0]
    return pl.DataFrame({"lead": np.full(len(r), lead), "variant": variants, "r2": r**2})


def trait_by_genotype(cohort: Cohort, lead: int) -> pl.DataFrame:
    """A row for each genotype that is called. Whatever shows or shares them must call `pooled`.

    A quantitative trait is adjusted for the covariates. A binary one is left as 0 and 1, so that
    its mean is the share of cases. An ordinal one has `share_0` and so on, for its levels.
    """
    trait = cohort.trait
    if not len(cohort.levels):
        trait = cohort.residualise(trait) + trait.mean()
    copies = cohort.genotypes.copies(np.array([lead]))[:, 0]
    classes = {count: trait[copies == count] for count in range(3) if (copies == count).any()}
    levels = cohort.levels if cohort.ordinal else ()
    return pl.DataFrame(
        {
            "lead": lead,
            "copies": count,
            "samples": len(values),
            "mean": values.mean(),
            "sd": values.std(ddof=1) if len(values) > 1 else np.nan,
            **dict(zip(QUANTILES, np.quantile(values, list(QUANTILES.values())), strict=True)),
            **{f"share_{at}": (values == level).mean() for at, level in enumerate(levels)},
        }
        for count, values in classes.items()
    )
