"""A cross's part of a result: its profiles, QTL and pairs."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ...models.cross_space import LATENT, PARTNER
from ...samplers.target import Target
from ..answers import PER_DRAW, PER_SLOT, Answers, Drawn
from ..convergence import Verdict
from ..results import along
from ..trace import Trace
from .close_ups import class_means
from .convergence import window_tables
from .states import prior_term_draws, term_draws
from .tables import cross_tables
from .term_draws import TermDraws


def cross_answers(
    model: pm.Model, target: Target, trace: Trace, verdict: Verdict, settings: dict[str, Any]
) -> Answers:
    cross, prior = target.space.cohort, prior_term_draws(model, target, settings["seed"])
    draws = _terms(target, trace)
    found = cross_tables(cross, draws, prior, cost=settings["cost"], alpha=settings["alpha"])
    means = class_means(cross, found.tables["qtl"], found.tables["pairs"])
    frames = window_tables(cross, verdict) | {"class_means": means}
    groups = {name: along(f"{name}_row", frame) for name, frame in frames.items()}
    return Answers(found.tables, groups, {"loci": cross.locus_count, "bayes_error": found.summary})


def _terms(target: Target, trace: Trace) -> TermDraws:
    effects = trace.by_chain(trace.described.effects[..., 0])
    return term_draws(target.space, trace.by_chain(trace.draws.states), effects)


def cross_draws(target: Target, trace: Trace) -> Drawn:
    space, states, draws = target.space, trace.by_chain(trace.draws.states), _terms(target, trace)
    scalars = ("heritability", "residual_variance", "model_size")
    posterior = xr.Dataset({name: (PER_DRAW, trace.scalar(name)) for name in scalars})
    shares = trace.by_chain(trace.described.shares)
    for kind in space.kinds:
        name = "environment_share" if kind == "E" else f"heritability_{kind}"
        posterior[name] = PER_DRAW, (shares * draws.has_kind(kind)).sum(axis=-1, dtype=float)
    slots = xr.Dataset(
        {
            "partner": (PER_SLOT, np.ascontiguousarray(states[..., PARTNER])),
            "effect": (PER_SLOT, draws.effect),
        }
    )
    if space.sampled:
        slots["latent_calls"] = (*PER_SLOT, "word"), states[..., LATENT:]
    return Drawn(posterior, slots)
