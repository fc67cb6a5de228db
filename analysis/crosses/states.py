"""A cross's states as lists of terms, from a run or from the model's prior."""

import numpy as np
import pymc as pm

from ...data.compiled import Array
from ...data.errors import InputError
from ...models.cross_draws import draw_terms
from ...models.cross_space import PARTNER, CrossSpace
from ...models.sites import ENVIRONMENT_MAIN, MAIN
from ...models.space import EMPTY, ROW, TYPE
from ...samplers.graph import INTERPRETED, find_declaration
from ...samplers.target import Target
from .term_draws import TermDraws

_PRIOR_DRAWS = 4000


def term_draws(space: CrossSpace, states: Array, effects: Array | None = None) -> TermDraws:
    """`states` are (chain, draw, slot, field), and `effects` (chain, draw, slot)."""
    kind = states[..., TYPE]
    family = np.where(kind == EMPTY, EMPTY, space.layout.family[kind])
    locus = np.where(family == ENVIRONMENT_MAIN, EMPTY, states[..., ROW])
    other = np.where(family > MAIN, states[..., PARTNER], EMPTY)
    effects = np.zeros(kind.shape) if effects is None else effects
    return TermDraws(kind, locus, other, effects, space.kinds)


def prior_term_draws(model: pm.Model, target: Target, seed: int) -> TermDraws:
    """The thresholds and the Bayes factors both measure the posterior against these."""
    space, rng = target.space, np.random.default_rng(seed)
    drawn = [draw_terms(space, log_size, rng) for log_size in prior_log_sizes(model, target, seed)]
    states = np.full((1, len(drawn), max(1, *map(len, drawn)), PARTNER + 1), EMPTY)
    for state, terms in zip(states[0], drawn, strict=True):
        state[: len(terms)] = np.reshape(terms, (-1, PARTNER + 1))
    return term_draws(space, states)


def prior_log_sizes(model: pm.Model, target: Target, seed: int) -> Array:
    """(draws, family, k): the prior of each family's size, at draws of its hyperparameters."""
    if "log_size" not in target.varying:
        fixed = target.fields["log_size"].reshape(-1, target.space.size_count)
        return np.broadcast_to(fixed, (_PRIOR_DRAWS, *fixed.shape))
    log_size = find_declaration(model).loci_parameters.log_size
    try:
        if not model.potentials:
            return pm.draw(log_size, _PRIOR_DRAWS, random_seed=seed, mode=INTERPRETED)
    except NotImplementedError:
        pass
    raise InputError(
        "A cross's thresholds need draws from the prior of its numbers of QTL. Give their "
        "hyperparameters proper distributions, and declare no Potential beside them."
    )
