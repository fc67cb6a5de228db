"""The Bayes factor between two priors, by bridge sampling between their posteriors.

What two models share is the set of variants, the latent calls and, if both allow the same ones,
the types. Models of a cross share their terms, and those of a binary or ordinal trait its
liabilities and cut points. The rest belongs to one model: its hyperparameters, its loci's own
variances and perhaps its types. Each posterior is extended by a proposal for what belongs to the
other model, which leaves its normalising constant as it was. Meng and Wong's (1996) optimal bridge
then gives the constants' ratio, and Fruhwirth-Schnatter's (2004) formula its error.

Proposals are fitted to the first half of each chain, and the bridge uses the second.
"""

import math
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pytensor.graph import ancestors
from scipy.optimize import brentq
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_t

from ..data.compiled import Array
from ..models.cross_space import CrossSpace
from ..models.space import CALLS, EMPTY, ROW, TYPE
from ..samplers.draws import Draws
from ..samplers.graph import declared_by
from ..samplers.target import Target
from .densities import Trials, latent_columns, log_densities
from .fitted import Fitted
from .log_groups import at_positions, spaced
from .size_mass import possible_mass

# With fewer draws that could have come from either posterior, the error itself is unreliable.
LEAST_OVERLAP = 25
_DRAWS, _TRIALS = 2000, 16
_TAIL_FREEDOM, _TYPE_SHRINKAGE = 6, 10


class BayesFactor(NamedTuple):
    """Evidence for one prior over another. Where there is no estimate, `note` says why."""

    log10_bf: float | None = None
    error: float | None = None  # the Monte Carlo standard error of `log10_bf`
    overlap: float | None = None  # how many draws would be taken for the other posterior's
    note: str | None = None


def obstacle(fitted: Fitted) -> str | None:
    """Why a model's evidence is undefined, or out of the bridge's reach."""
    model, target = fitted.model, fitted.target
    if any(declared_by(each, FlatRV, HalfFlatRV) for each in ancestors(model.free_RVs)):
        return "has an improper prior, so its evidence is undefined"
    if model.potentials or len(model.observed_RVs) > 1:
        return "has a potential or a second observed variable, so its prior is not normalised"
    if any(target.initial_point[name].dtype.kind != "f" for name in target.positions):
        return "has a discrete hyperparameter, for which the bridge has no proposal"
    first = _own_part(target, _halves(fitted)[0])
    if fitted.length < 50 or np.linalg.matrix_rank(first - first[0]) < first.shape[1]:
        return "has too few distinct draws"
    return None


def bayes_factor(first: Fitted, second: Fitted, rng: np.random.Generator) -> BayesFactor:
    """For the first model over the second."""
    space, other_space = first.target.space, second.target.space
    if space.fields != other_space.fields:
        return BayesFactor(note="There is no Bayes factor between sampled and expected genotypes.")
    is_cross = isinstance(space, CrossSpace)
    shared_types = is_cross or str(space) == str(other_space)
    sides = [_Side(fitted, shared_types, rng) for fitted in (first, second)]
    ratios = []
    for own, other in (sides, sides[::-1]):
        foreign = _renumbered(own, other) if is_cross else own.draws
        ratio = own.log_marginal(own.draws, own) - other.log_marginal(foreign, own)
        ratios.append(ratio.reshape(own.chains, -1))
    found = bridge(ratios[0], -ratios[1])
    if found.log10_bf is None or found.error is None:
        return found
    mine, theirs = (possible_mass(each.model, each.target, rng) for each in (first, second))
    return found._replace(
        log10_bf=found.log10_bf - mine.log10 + theirs.log10,
        error=math.hypot(found.error, mine.error, theirs.error),
    )


def bridge(first: Array, second: Array) -> BayesFactor:
    """From log(q1 / q2) at the (chain, draw) draws of each of two unnormalised densities."""
    balance = np.log(first.size / second.size)

    def strays(log_ratio: float) -> tuple[Array, Array]:
        """The probability that each draw came from the density that it did not come from."""
        return expit(log_ratio - balance - first), expit(second - log_ratio + balance)

    def excess(log_ratio: float) -> float:
        mine, theirs = strays(log_ratio)
        return mine.sum() - theirs.sum()

    overlap = 0.0
    if np.isfinite(first).any() and np.isfinite(second).any():
        finite = np.concatenate([values[np.isfinite(values)] for values in (first, second)])
        log_ratio = brentq(excess, finite.min() - 50, finite.max() + 50)
        overlap = float(strays(log_ratio)[0].sum())
    if overlap < LEAST_OVERLAP:
        note = (
            f"The posteriors overlap too little for a Bayes factor: by {overlap:.0f} draws, where "
            f"{LEAST_OVERLAP} are needed. Use the predictive comparison, or a prior in between."
        )
        return BayesFactor(overlap=overlap, note=note)
    errors = [
        array_stats.mcse(each, method="mean") / each.mean() if np.ptp(each) > 1e-12 else 0.0
        for each in strays(log_ratio)
    ]
    return BayesFactor(log_ratio / np.log(10), math.hypot(*errors) / math.log(10), overlap)


def _halves(fitted: Fitted) -> tuple[Draws, Draws]:
    half = fitted.length // 2
    positions = spaced(fitted.chains, max(half, 1), _DRAWS)
    first, second = (at_positions(fitted.draws, fitted.chains, positions + at) for at in (0, half))
    return first, second


def _own_part(target: Target, draws: Draws) -> Array:
    """The hyperparameters, without any liabilities."""
    return np.delete(draws.hyperparameters, latent_columns(target), axis=1)


class _Side:
    """One model, with proposals for what belongs to it alone."""

    def __init__(self, fitted: Fitted, shared_types: bool, rng: np.random.Generator) -> None:
        self.target, self.chains, self.rng = fitted.target, fitted.chains, rng
        training, self.draws = _halves(fitted)
        self.types = None if shared_types else self._type_shares(training)
        self.trials = 1 if shared_types and not self.target.variances_name else _TRIALS
        # Effect scales fall as loci are added, so the proposal's centre follows their number.
        sizes, own = _size_terms(training), _own_part(self.target, training)
        self.slopes = np.linalg.lstsq(sizes, own)[0]
        self.deviations = own - sizes @ self.slopes

    def log_marginal(self, draws: Draws, source: "_Side") -> Array:
        """The joint density over the proposal's: an importance estimate of the shared part's.

        Types and variances are tried several times and averaged. In the model's own draws, the
        first trial is the one that was drawn, which keeps the extended posterior exact.
        """
        space, states, own = self.target.space, draws.states.copy(), source is self
        filled = states[:, :, ROW] != EMPTY
        impossible = filled[:, space.slots :].any(axis=1)
        impossible |= (filled & (states[:, :, TYPE] == EMPTY)).any(axis=1)
        states[impossible, :, :CALLS] = EMPTY
        hyperparameters, log_proposal = self._hyperparameters(draws, own)
        before, after = np.split(hyperparameters, [latent_columns(self.target).start], axis=1)
        latent = draws.hyperparameters[:, latent_columns(source.target)]
        hyperparameters = np.ascontiguousarray(np.hstack([before, latent, after]))
        types, log_types = self._types(states, own)
        variances: Array = np.empty((len(states), self.trials, 0))
        if self.target.variances_name:
            count = types[0].size
            drawn = [self.target.draw_variances(each, count, self.rng) for each in hyperparameters]
            variances = np.reshape(drawn, types.shape)
            if own:
                variances[:, 0] = draws.variances
        states[:, :, TYPE] = types[:, 0]
        proposed = Draws(hyperparameters, states, np.ascontiguousarray(variances[:, 0]))
        weights = log_densities(self.target, proposed, Trials(types, variances)) - log_types
        marginal = logsumexp(weights, axis=1) - np.log(self.trials) - log_proposal
        return np.where(impossible, -np.inf, marginal)

    def _hyperparameters(self, draws: Draws, own: bool) -> tuple[Array, Array]:
        centre = _size_terms(draws) @ self.slopes
        if not centre.size:
            return centre, np.zeros(len(centre))
        # Standardised, so that parameters of unlike spread do not look singular.
        spread = self.deviations.std(axis=0)
        law = multivariate_t(shape=np.corrcoef(self.deviations.T), df=_TAIL_FREEDOM)
        if own:
            steps = (_own_part(self.target, draws) - centre) / spread
        else:
            steps = law.rvs(len(centre), random_state=self.rng).reshape(centre.shape)
        return centre + spread * steps, law.logpdf(steps) - np.log(spread).sum()

    def _type_shares(self, draws: Draws) -> Array:
        """(variants, types): each variant's share of visits by type, shrunk to that of all."""
        space, (rows, types) = self.target.space, np.moveaxis(draws.states[:, :, :CALLS], 2, 0)
        visits = np.zeros((len(space.rare), len(space.types)))
        np.add.at(
            visits, (space.layout.variant_of_row[rows[rows != EMPTY]], types[rows != EMPTY]), 1
        )
        overall = (visits.sum(axis=0) + 1) / (visits.sum() + len(space.types))
        shares = (visits + _TYPE_SHRINKAGE * overall) * space.layout.allowed[space.layout.rare]
        return shares / shares.sum(axis=1, keepdims=True)

    def _types(self, states: Array, own: bool) -> tuple[Array, Array]:
        """(draws, trials, slots) types, and their (draws, trials) log proposal probability."""
        drawn = np.repeat(states[:, None, :, TYPE], self.trials, axis=1)
        if self.types is None:
            return drawn, np.zeros(drawn.shape[:2])
        rows = states[:, None, :, ROW]
        variants = self.target.space.layout.variant_of_row[rows]
        below = np.cumsum(self.types[variants], axis=-1)[..., :-1]
        types = (self.rng.random(drawn.shape)[..., None] >= below).sum(axis=-1)
        if own:
            types[:, 0] = drawn[:, 0]
        chances = np.where(rows == EMPTY, 1.0, self.types[variants, types])
        return np.where(rows == EMPTY, EMPTY, types), np.log(chances).sum(axis=2)


def _renumbered(own: _Side, other: _Side) -> Draws:
    """A cross's draws, with kinds as the other model numbers them: EMPTY for those it lacks."""
    theirs, states = other.target.space.kinds, own.draws.states.copy()
    numbers = [theirs.index(kind) if kind in theirs else EMPTY for kind in own.target.space.kinds]
    states[:, :, TYPE] = np.array([*numbers, EMPTY])[states[:, :, TYPE]]
    return own.draws._replace(states=states)


def _size_terms(draws: Draws) -> Array:
    sizes = (draws.states[:, :, ROW] != EMPTY).sum(axis=1)
    return np.column_stack([np.ones(len(sizes)), np.log1p(sizes)])
