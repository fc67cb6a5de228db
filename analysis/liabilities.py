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


def cut_points(target: Target, trace: Trace, seed: int) -> Array:
    """(draws, levels - 1), measured from the samples' mean liability."""
    values, cuts = _liabilities_and_cuts(target, trace)
    # The intercept is integrated out. Given the liabilities, it is their mean, within 1 / sqrt(n).
    intercepts = stream(seed, EFFECTS).normal(values.mean(axis=1), values.shape[1] ** -0.5)
    return np.column_stack([np.zeros(len(cuts)), cuts]) - intercepts[:, None]


def _liabilities_and_cuts(target: Target, trace: Trace) -> list[Array]:
    latent = trace.draws.hyperparameters[:, latent_columns(target)]
    return np.split(latent, [target.space.cohort.sample_count], axis=1)


def liability_draws(target: Target, trace: Trace, settings: dict[str, Any]) -> xr.Dataset:
    """`cut_points`, and with a prevalence `heritability_population`. Empty without liabilities."""
    if not target.latent_name:
        return xr.Dataset()
    cohort, points = target.space.cohort, cut_points(target, trace, settings["seed"])
    names = cohort.accounting()["trait"].get("levels", ("control", "case"))
    draws = xr.Dataset(
        {"cut_points": ((*PER_DRAW, "cut"), trace.by_chain(points))},
        {"cut": list(map("|".join, pairwise(names)))},
    )
    if prevalence := settings.get("prevalence"):
        values = _liabilities_and_cuts(target, trace)[0]
        variance = np.einsum("ds,ds->d", values, values) / cohort.sample_count
        variance -= values.mean(axis=1) ** 2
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
