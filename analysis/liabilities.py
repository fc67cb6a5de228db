"""What the result of a binary or ordinal trait holds beyond that of a quantitative one."""

from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from ..data.compiled import Array
from ..data.errors import InputError
from ..data.population import Population
from ..samplers.runner import EFFECTS, stream
from ..samplers.target import Target
from .answers import PER_DRAW
from .densities import latent_columns
from .prevalence import population_share
from .trace import Trace


def check_prevalence(population: Population, prevalence: float | None) -> None:
    if prevalence is None:
        return
    if population.case is None:
        raise InputError(
            f"--prevalence corrects for the sampling of cases and controls, but trait "
            f"{population.trait_name} is {population.accounting()['trait']['type']}. Leave it out."
        )
    if not 0 < prevalence < 1:
        raise InputError(f"--prevalence is a share, between 0 and 1, but it is {prevalence:g}.")


def liability_draws(target: Target, trace: Trace, settings: dict[str, Any]) -> xr.Dataset:
    """`cut_points`, and with a prevalence `heritability_population`. Empty without liabilities."""
    if not target.latent_name:
        return xr.Dataset()
    cohort, latent = target.space.cohort, latent_columns(target)
    values, cuts = np.split(trace.draws.hyperparameters[:, latent], [cohort.sample_count], axis=1)
    # The intercept is integrated out. Given the liabilities, it is their mean, within 1 / sqrt(n).
    means, rng = values.mean(axis=1), stream(settings["seed"], EFFECTS)
    intercepts = rng.normal(means, cohort.sample_count**-0.5)
    points = np.column_stack([np.zeros(len(cuts)), cuts]) - intercepts[:, None]
    names = cohort.accounting()["trait"].get("levels", ("control", "case"))
    draws = xr.Dataset(
        {"cut_points": ((*PER_DRAW, "cut"), trace.by_chain(points))},
        {"cut": list(map("|".join, pairwise(names)))},
    )
    if prevalence := settings.get("prevalence"):
        variance = np.einsum("ds,ds->d", values, values) / cohort.sample_count - means**2
        shares = _in_population(cohort, trace.scalar("heritability").ravel(), variance, prevalence)
        draws["heritability_population"] = PER_DRAW, trace.by_chain(shares)
    return draws


def _in_population(
    cohort: Population, heritability: Array, variance: Array, prevalence: float
) -> Array:
    """Sampling spreads the whole predictor, of which the genes keep their share.

    `variance` is the liabilities'. They show what the covariates and any offset add to the genes.
    """
    explained = np.maximum(1 - 1 / variance, np.maximum(heritability, 1e-9))
    return heritability / explained * population_share(explained, cohort.trait.mean(), prevalence)
