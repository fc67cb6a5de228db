"""A model's densities at stored draws.

Given a draw's loci and scales the model is linear, so a sample's predictive density from the
other samples is closed form. With X holding the terms times their prior SDs,

    A = I + X'MX      P = M - M X A^-1 X'M      S = y'Py

sample i misses its prediction from the rest by (Py)_i / P_ii, with variance s2 / P_ii, and the
rest leave S - (Py)_i^2 / P_ii. The density is normal, or Student's t where s2 is integrated out.

With a polygenic background, V^-1 of `samplers.response` stands for M. For a binary or ordinal
trait y holds the liabilities, and what is predicted is the chance of a sample's own level.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr

from ..data.compiled import Array, inner, kernel, map_blocks
from ..data.products import INTERCEPT, RESPONSE
from ..models.space import TYPE
from ..samplers.chain import Chain, log_hyperprior
from ..samplers.draws import Draws
from ..samplers.included import no_change
from ..samplers.metropolis import fresh_log_likelihood
from ..samplers.seam import log_prior, subtract_slot
from ..samplers.state import restore
from ..samplers.target import Target
from ..samplers.terms import decompose, list_terms

_BLOCK_CELLS = 2**19


class Trials(NamedTuple):
    """Other types and variances for each draw's loci: (draws, trials, slots)."""

    types: Array
    variances: Array


class _Precision(NamedTuple):
    """One draw's P = I - B diag(weights) B' - whitened' whitened, by lane. B is `_columns`."""

    weights: Array
    whitened: Array  # -L^-1 X'M, a term to a row
    residual: Array  # Py
    remaining: Any  # S
    variance: float  # s2, where the model has it as a variable


def log_densities(target: Target, draws: Draws, trials: Trials | None = None) -> Array:
    """(draws, trials): log p(y, loci, types, hyperparameters), given the loci's own variances.

    It is normalised, but for the latent genotypes' prior, which all models that have them share.
    The draws must be compact. Without trials, each draw has its own types and variances.
    """
    if trials is None:
        trials = Trials(draws.states[:, None, :, TYPE], draws.variances[:, None])
    types, variances = np.array(trials.types, np.int64), np.array(trials.variances, float)
    out = np.empty(types.shape[:2])
    _log_densities(target.workspace()[0], draws, Trials(types, variances), out)
    contrasts = _contrasts(target)
    if len(target.fields["residual_prior"]):
        freedom, scale = target.fields["residual_prior"]
        constant = gammaln((contrasts + freedom) / 2) - gammaln(freedom / 2)
        constant += (freedom * np.log(freedom * scale) - contrasts * np.log(np.pi)) / 2
    else:
        constant = -contrasts / 2 * np.log(2 * np.pi)
    return np.where(np.isnan(out), -np.inf, out + constant)


def predictable(target: Target) -> Array:
    """The samples that the others can predict: not one that has a covariate to itself."""
    return np.flatnonzero(np.square(target.space.cohort.flat_basis).sum(axis=1) < 1 - 1e-9)


def given_effects(target: Target, draws: Draws, effects: Array, variance: Array) -> Array:
    """(draws, `predictable` samples): log p(y_i | b, a, u, s2), with a and u drawn afresh."""
    chain, columns = target.workspace(weights=False)[0], _columns(target)
    lanes, rng = target.design.lanes[predictable(target)], np.random.default_rng(0)
    out, size = np.empty((len(variance), len(lanes)), np.float32), _block_size(target)
    for block in (slice(start, start + size) for start in range(0, len(out), size)):
        some, deviation = draws.take(block), np.sqrt(variance[block, None])
        left, weights = (np.empty((len(deviation), width)) for width in columns.shape)
        _take_off_effects(chain, some, effects[block].astype(float), left, weights)
        noise = deviation * np.sqrt(weights) * rng.standard_normal(weights.shape)
        gaps = (left - (weights * (left @ columns) + noise) @ columns.T)[:, lanes]
        if target.latent_name:
            out[block] = _log_chances(target, some.hyperparameters, gaps, deviation)
        else:
            out[block] = _log_normal(gaps, deviation**2)
    return out


def leave_one_out(target: Target, draws: Draws, threads: int | None = None) -> Array:
    """(draws, `predictable` samples): log p(y_i | the other samples, the draw's loci, scales)."""
    lanes, squares = target.design.lanes[predictable(target)], _columns(target) ** 2
    out = np.empty((len(draws.states), len(lanes)), np.float32)

    def fill(start: int, stop: int) -> None:
        for draw, each in enumerate(_precisions(target, draws.take(slice(start, stop))), start):
            explained = np.einsum("tl,tl->l", each.whitened, each.whitened)
            spread = 1 / (1 - squares @ each.weights - explained)[lanes]
            gap = each.residual[lanes] * spread
            if target.latent_name:
                out[draw] = _log_chances(target, draws.hyperparameters[draw], gap, np.sqrt(spread))
            else:
                rest = each._replace(remaining=each.remaining - gap**2 / spread)
                out[draw] = _log_predictive(target, rest, gap, spread, 1)

    map_blocks(fill, len(out), threads, _block_size(target))
    return out


def held_out(target: Target, draws: Draws, samples: Array) -> Array:
    """(draws, samples): each one's log predictive density from those that are not among them.

    Together they miss by the inverse of their block of P, times their part of Py.
    """
    lanes, out = target.design.lanes[samples], np.empty((len(draws.states), len(samples)))
    columns = _columns(target)[lanes]
    for draw, each in enumerate(_precisions(target, draws)):
        whitened, residual = each.whitened[:, lanes], each.residual[lanes]
        block = np.eye(len(lanes)) - columns * each.weights @ columns.T - whitened.T @ whitened
        covariance = np.linalg.inv(block)
        gap = covariance @ residual
        rest = each._replace(remaining=each.remaining - gap @ residual)
        out[draw] = _log_predictive(target, rest, gap, covariance.diagonal(), len(lanes))
    return out


def latent_columns(target: Target) -> slice:
    """Where the hyperparameters hold the liabilities and cut points, if anywhere."""
    return target.positions.get(target.latent_name or "", slice(0, 0))


def _block_size(target: Target) -> int:
    return max(_BLOCK_CELLS // len(target.design.lanes), 1)


def _columns(target: Target) -> Array:
    """(lanes, columns): the covariates' basis, and any polygenic background's."""
    return np.ascontiguousarray(target.design.matrix[:, INTERCEPT : target.design.shrinkage.stop])


def _contrasts(target: Target) -> int:
    samples, rank = target.space.cohort.flat_basis.shape
    return samples - rank


def _precisions(target: Target, draws: Draws) -> Iterator[_Precision]:
    chain, columns = target.workspace()[0], _columns(target)
    most = 2 * draws.states.shape[1] + 1
    rows, along = (np.empty((most, width)) for width in columns.shape)
    for draw in range(len(draws.states)):
        weights = np.empty(columns.shape[1])
        count, remaining, variance = _whiten(chain, draws, draw, rows, along, weights)
        whole = rows[: count + 1] + along[: count + 1] @ columns.T
        yield _Precision(weights, whole[:count], whole[count], remaining, variance)


def _log_normal(gap: Array, variance: Array) -> Array:
    return -(np.log(2 * np.pi * variance) + gap**2 / variance) / 2


def _log_chances(target: Target, hyperparameters: Array, gap: Array, deviation: Array) -> Array:
    """Of each sample's level, if its liability is normal about `gap` below the drawn one."""
    cohort, latent = target.space.cohort, hyperparameters[..., latent_columns(target)]
    values, cuts = np.split(latent, [cohort.sample_count], axis=-1)
    ones, level = np.ones_like(values[..., :1]), np.searchsorted(cohort.levels, cohort.trait)
    bounds = np.concatenate([-np.inf * ones, 0 * ones, cuts, np.inf * ones], axis=-1)
    low, high = ((bounds[..., at] - values + gap) / deviation for at in (level, level + 1))
    # Mirrored into the lower tail, where the logarithms keep their digits.
    low, high = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
    return high + np.log(-np.expm1(low - high))


def _log_predictive(
    target: Target, rest: _Precision, gap: Array, spread: Array, left_out: int
) -> Array:
    """`spread` is the gap's variance over s2, and `rest` has the other samples' S."""
    if not len(target.fields["residual_prior"]):
        return _log_normal(gap, rest.variance * spread)
    prior_freedom, scale = target.fields["residual_prior"]
    freedom = prior_freedom + _contrasts(target) - left_out
    squares = (prior_freedom * scale + rest.remaining) * spread
    constant = gammaln((freedom + 1) / 2) - gammaln(freedom / 2)
    return constant - (np.log(np.pi * squares) + (freedom + 1) * np.log1p(gap**2 / squares)) / 2


@inner
def _take_up(chain: Chain, draws: Draws, draw: int) -> None:
    restore(chain, draws.hyperparameters[draw], draws.states[draw], draws.variances[draw])


@inner
def _read_weights(chain: Chain, weights: Array) -> None:
    for column in range(len(weights)):
        weights[column] = chain.design.shrinkage.weights[INTERCEPT + column]


@kernel
def _take_off_effects(
    chain: Chain, draws: Draws, effects: Array, out: Array, weights: Array
) -> None:
    for draw in range(len(out)):
        _take_up(chain, draws, draw)
        _read_weights(chain, weights[draw])
        for lane in range(out.shape[1]):
            out[draw, lane] = chain.design.response[lane]
        for slot in range(chain.included.size[0]):
            subtract_slot(chain, slot, effects[draw, slot], out[draw])


@kernel
def _log_densities(chain: Chain, draws: Draws, trials: Trials, out: Array) -> None:
    included = chain.included
    for draw in range(len(out)):
        _take_up(chain, draws, draw)
        for trial in range(out.shape[1]):
            for slot in range(included.size[0]):
                included.type[slot] = trials.types[draw, trial, slot]
                if trials.variances.size:
                    included.variance[slot] = trials.variances[draw, trial, slot]
            included.tally[:] = 0
            for slot in range(included.size[0]):
                included.tally[included.type[slot]] += 1
            out[draw, trial] = log_hyperprior(chain) + log_prior(chain)
            out[draw, trial] += fresh_log_likelihood(chain, no_change())


@inner
def _add_multiple(vector: Array, multiple: float, other: Array) -> None:
    for lane in range(len(vector)):
        vector[lane] += multiple * other[lane]


@kernel
def _whiten(
    chain: Chain, draws: Draws, draw: int, rows: Array, along: Array, weights: Array
) -> tuple[int, float, float]:
    """Write -L^-1 X'M and then Py, each as a row by lane plus multiples `along` the columns.

    Return the number of terms, S and any s2.
    """
    _take_up(chain, draws, draw)
    _read_weights(chain, weights)
    prior, design = chain.prior, chain.design
    terms, lower = chain.factor.trial_terms, chain.factor.lower
    count = list_terms(prior, chain.layout, chain.included, no_change(), terms)
    remaining = design.projection[RESPONSE] - decompose(chain.columns, terms, count, lower)[1]
    for lane in range(rows.shape[1]):
        rows[count, lane] = design.response[lane]
    for column in range(len(weights)):
        along[count, column] = -design.shrinkage.taken[INTERCEPT + column]
    for term in range(count):
        sums, coding = chain.columns.sums[terms.slot[term]], terms.coding[term]
        rows[term] = 0.0
        subtract_slot(chain, terms.slot[term], coding, rows[term])
        for column, weight in enumerate(weights, INTERCEPT):
            overlap = coding[0] * sums[0, column] + coding[1] * sums[1, column]
            along[term, column - INTERCEPT] = weight * overlap
        _substitute(lower, term, count, rows)
        _substitute(lower, term, count, along)
    return count, remaining, prior.residual_variance[0] if len(prior.residual_variance) else 0.0


@inner
def _substitute(lower: Array, term: int, count: int, rows: Array) -> None:
    """One step of forward substitution, whose row then adds its share to the response's."""
    row, inverse = rows[term], 1 / lower[term, term]
    for earlier in range(term):
        _add_multiple(row, -lower[term, earlier], rows[earlier])
    for lane in range(len(row)):
        row[lane] *= inverse
    _add_multiple(rows[count], lower[count, term], row)
