"""The verdict on a model's run, which rests on every variable that is sampled."""

import numpy as np
import pymc as pm

from ..data.compiled import Array
from ..models.cross_space import CrossSpace
from ..samplers.graph import find_declaration
from ..samplers.runner import DIVERGING
from ..samplers.target import Target
from .convergence import Verdict, check_convergence
from .crosses.convergence import check_cross_convergence
from .crosses.states import term_draws
from .hyperparameters import variable_draws
from .liabilities import cut_points
from .regions import Regions
from .trace import Trace

_LONG = 100  # draws, in which a working sampler is sure to move


def judge(model: pm.Model, target: Target, trace: Trace, regions: Regions, seed: int) -> Verdict:
    space, variables = target.space, find_declaration(model).hyperparameters(model)
    scalars = {name: trace.scalar(name) for name in ("heritability", "model_size")}
    if target.latent_name:
        scalars["cut_points"] = trace.by_chain(cut_points(target, trace, seed))
    declared = {
        f"{name}_declared" if name in scalars else str(name): draws.to_numpy()
        for name, draws in variable_draws(model, target, trace, variables).items()
        if draws.size
    }
    if isinstance(space, CrossSpace):
        terms = term_draws(space, trace.by_chain(trace.draws.states))
        verdict = check_cross_convergence(space.cohort, terms, scalars | declared)
    else:
        names = space.cohort.variants["variant_id"]
        verdict = check_convergence(scalars | declared, trace.variants(space), regions, names)
    return verdict.with_faults([*_divergences(trace), *_frozen(declared)])


def _divergences(trace: Trace) -> list[str]:
    if not (count := np.count_nonzero(trace.statistics.get(DIVERGING, ()))):
        return []
    return [
        f"NUTS diverged in {count:,} draws, so the posterior may be biased, and more draws will "
        "not help. Declare hierarchical priors in non-centred form, or tighten them."
    ]


def _frozen(declared: dict[str, Array]) -> list[str]:
    """A constant has a perfect R-hat. A discrete variable may rightly be one."""
    return [
        f"{name} has one value in every draw, so its sampler never moved. Check its prior, or "
        "write it as a number if it is fixed."
        for name, draws in declared.items()
        if draws.dtype.kind == "f" and draws.shape[1] >= _LONG and (draws == draws[0, 0]).all()
    ]
