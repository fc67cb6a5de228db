"""What a result keeps to score new samples without the training genotypes.

    trait or liability = intercept + genetic value + effects . (covariates - their means) + noise
    genetic value      = sum over variants of (additive + polygenic) (x - E x) + dominance (h - E h)

x counts the effect allele, h marks a heterozygote, and E averages over the training samples.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...data.compiled import Array
from ...data.errors import InputError
from ..results import is_cross

GROUP = "predictor"
_DIMS = {
    "variant": ("weight",),
    "effect_is_first": ("weight",),
    "centre": ("weight", "term"),
    "sparse": ("weight", "term"),
    "polygenic": ("weight",),
    "variance": ("weight",),
    "loci": ("kept", "place"),
    "locus_effects": ("kept", "place", "term"),
    "markers": ("marker",),
    "marker_deviations": ("marker", "kept"),
    "fixed": ("estimate", "coefficient"),
    "cuts": ("estimate", "cut"),
    "covariate_means": ("covariate",),
    "covariate_covariance": ("covariate", "other_covariate"),
}


class Predictor(NamedTuple):
    """Posterior means, which give a prediction, and a few joint draws, which give its spread."""

    variant: Array  # (weights,): ascending rows of the result's table of variants
    centre: Array  # (weights, 2): E x and E h
    sparse: Array  # (weights, 2): the mean additive and dominance weights
    polygenic: Array  # (weights,): of the polygenic term and the principal components together
    variance: Array  # (weights,): the genetic variance that is unknown if the call is
    loci: Array  # (draws, slots): positions among the weights, or -1
    locus_effects: Array  # (draws, slots, 2): additive and dominance
    markers: Array  # the positions among the weights that have a polygenic part
    marker_deviations: Array  # (markers, draws)
    fixed: Array  # (1 + draws, 1 + covariates): the means, then deviations; the intercept first
    cuts: Array  # (1 + draws, levels - 1): likewise
    covariate_means: Array
    covariate_covariance: Array
    covariate_names: list[str]
    categories: dict[str, list[str]]
    levels: dict[str, float]  # of a binary or ordinal trait, by name and in order
    residual_variance: float
    autosomes: int
    effect_is_first: Array | None = None  # (weights,): in the fitted file. Format 1 lacks it.

    def as_group(self) -> xr.Dataset:
        fields = self._asdict()
        arrays = {name: (dims, fields.pop(name)) for name, dims in _DIMS.items()}
        return xr.Dataset(arrays, attrs={"fields": json.dumps(fields)})

    @staticmethod
    def of(result: xr.DataTree) -> "Predictor":
        if is_cross(result):
            raise InputError(
                "This is the result of a cross. Its loci are positions on its own map, whose "
                "genotypes are inferred within that cross, so they cannot be matched to a .bim. "
                "Only a fit to a cohort can predict."
            )
        if GROUP not in result.children:
            raise InputError("This result has no weights to predict with. Run `fit` again.")
        group = result[GROUP]
        if "refusal" in group.attrs:
            raise InputError(f"This result cannot predict. {group.attrs['refusal']}")
        fields: dict[str, Any] = json.loads(group.attrs["fields"])
        fields |= {name: group[name].to_numpy() for name in _DIMS if name in group}
        return Predictor(**fields)


def term_covariances(centre: Array) -> tuple[Array, Array, Array]:
    """var(x), cov(x, h) and var(h), from E x and E h along the last axis."""
    copies, heterozygous = np.moveaxis(centre, -1, 0)
    return (
        2 * copies - heterozygous - copies**2,
        heterozygous * (1 - copies),
        heterozygous * (1 - heterozygous),
    )
