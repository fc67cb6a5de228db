"""A cohort's part of a result: its variants, regions and credible sets."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..models.space import CALLS
from ..samplers.target import Target
from .answers import PER_DRAW, PER_SLOT, Answers, Drawn
from .bayes_error import declare_regions
from .convergence import Verdict
from .credible_sets import credible_sets
from .evidence import supported
from .heritability import SCALARS
from .model_prior import region_priors
from .plot_groups import plot_groups
from .region_table import region_table
from .regions import Regions
from .trace import Trace
from .variant_table import variant_table


def cohort_answers(
    model: pm.Model,
    target: Target,
    trace: Trace,
    regions: Regions,
    verdict: Verdict,
    settings: dict[str, Any],
    threads: int | None,
) -> Answers:
    space, cohort, seed = target.space, target.space.cohort, settings["seed"]
    included, types = trace.variants(space), trace.reported_types(space)
    variants = variant_table(target, trace, seed, threads)
    pip, priors = variants["pip"].to_numpy(), region_priors(model, target, regions, seed)
    by_region = region_table(cohort, regions, included, types, space.reported_types, pip, priors)
    bars = np.where(supported(by_region), priors, 1)  # No probability passes a prior of 1.
    found = declare_regions(by_region["probability"], prior=bars, cost=settings["cost"])
    by_region = by_region.with_columns(declared=found.declared)
    tables = {
        "variants": variants.with_columns(**verdict.variants.columns("pip")),
        "regions": by_region.with_columns(**verdict.regions.columns("probability")),
        "credible_sets": credible_sets(cohort, included, pip),
    }
    groups = plot_groups(cohort, regions, tables, threads)
    return Answers(tables, groups, {"bayes_error": {"cost": settings["cost"], **found.to_dict()}})


def cohort_draws(target: Target, trace: Trace) -> Drawn:
    space = target.space
    slots = xr.Dataset(
        {
            "type": (
                PER_SLOT,
                trace.reported_types(space),
                {"names": ",".join(space.reported_types)},
            ),
            "effect": ((*PER_SLOT, "copies"), trace.by_chain(trace.described.effects)),
        },
        {"copies": [1, 2]},
    )
    if space.call_words:
        slots["latent_calls"] = (*PER_SLOT, "word"), trace.by_chain(trace.draws.states[..., CALLS:])
    first_unwanted = "log_size" if space.cohort.kinship else "heritability_sparse"
    scalars = SCALARS[: SCALARS.index(first_unwanted)]
    return Drawn(xr.Dataset({name: (PER_DRAW, trace.scalar(name)) for name in scalars}), slots)
