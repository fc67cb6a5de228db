"""A model's densities at stored draws.

Given a draw's loci and scales the model is linear, so a sample's predictive density from the
other samples is closed form. With X holding the terms times their prior SDs,

    A = I + X'MX      P = M - M X A^-1 X'M      S = y'Py

sample i misses its prediction from the rest by (Py)_i / P_ii, with variance s2 / P_ii, and the
rest leave S - (Py)_i^2 / P_ii. The density is normal, or Student's t where s2 is integrated out.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..data.compiled import Array, inner, kernel, map_blocks
from ..data.cross_products import VALUES, CrossDesign
from ..data.products import INTERCEPT, RESPONSE, Design, residual_product, subtract_effects
from ..data.reference import by_field
from ..models.sites import log_placement
from ..models.space import TYPE
from ..samplers.chain import Chain
from ..samplers.draws import Draws
from ..samplers.included import no_change
from ..samplers.metropolis import fresh_log_likelihood
from ..samplers.seam import log_prior
from ..samplers.snp_prior import counted_size
from ..samplers.state import restore
from ..samplers.target import Target
from ..samplers.terms import decompose, list_terms, substitute_forward

_BLOCK_CELLS = 2**19


class Trials(NamedTuple):
    """Other types and variances for each draw's loci: (draws, trials, slots)."""

    types: Array
    variances: Array


class _Misses(NamedTuple):
    """How some samples miss their predictions, in each draw."""

    gap: Array  # (draws, samples)
    spread: Array  # the gap's variance, over s2
    remaining: Array  # (draws, 1): S
    variance: Array  # (draws, 1): s2, where the model has it as a variable

    @staticmethod
    def empty(draws: int, samples: int) -> "_Misses":
        return _Misses(*(np.empty((draws, width)) for width in (samples, samples, 1, 1)))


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


def size_prior_and_likelihood(
    target: Target, draws: Draws, effects: Array, variance: Array
) -> tuple[Array, Array]:
    """Each draw's log P(k), and log p(y | b, s2) at its effects and residual variance."""
    log_size, squares = np.empty((2, len(variance)))
    _misfit(target.workspace()[0], draws, effects, log_size, squares)
    return log_size, -(_contrasts(target) * np.log(2 * np.pi * variance) + squares / variance) / 2


def predictable(target: Target) -> Array:
    """The samples that the others can predict: not one that has a covariate to itself."""
    return np.flatnonzero(np.square(target.space.cohort.basis).sum(axis=1) < 1 - 1e-9)


def given_effects(target: Target, draws: Draws, effects: Array, variance: Array) -> Array:
    """(draws, `predictable` samples): log p(y_i | b, a, s2), with a fresh draw of a for each."""
    cohort, chain, samples = target.space.cohort, target.workspace()[0], predictable(target)
    out, rng = np.empty((len(variance), len(samples)), np.float32), np.random.default_rng(0)
    size = max(_BLOCK_CELLS // len(samples), 1)
    for block in (slice(start, start + size) for start in range(0, len(out), size)):
        by_lane = np.empty((len(variance[block]), len(target.design.matrix)))
        _take_off_effects(chain, draws.take(block), effects[block].astype(float), by_lane)
        scores = cohort.residualise(by_lane[:, target.design.lanes].T) / np.sqrt(variance[block])
        scores += cohort.basis @ rng.standard_normal((cohort.basis.shape[1], len(by_lane)))
        out[block] = -(np.log(2 * np.pi * variance[block]) + scores[samples] ** 2).T / 2
    return out


def leave_one_out(target: Target, draws: Draws, threads: int | None = None) -> Array:
    """(draws, `predictable` samples): log p(y_i | the other samples, the draw's loci, scales)."""
    design, lanes = target.design, target.design.lanes[predictable(target)]
    rank = target.space.cohort.basis.shape[1]
    basis = np.ascontiguousarray(design.matrix[:, INTERCEPT : INTERCEPT + rank].T)
    out = np.empty((len(draws.states), len(lanes)), np.float32)

    def fill(start: int, stop: int) -> None:
        misses = _Misses.empty(stop - start, len(lanes))
        _miss_each(target.workspace()[0], draws.take(slice(start, stop)), basis, lanes, misses)
        remaining = misses.remaining - misses.gap**2 / misses.spread
        out[start:stop] = _log_predictive(
            target, misses._replace(remaining=remaining), _contrasts(target) - 1
        )

    map_blocks(fill, len(out), threads, max(_BLOCK_CELLS // len(lanes), 1))
    return out


def held_out(target: Target, draws: Draws, count: int) -> Array:
    """(draws, count): the log predictive density of samples that the likelihood leaves out.

    The cohort's last `count` covariates each mark one sample, and so absorb its trait. Such a
    covariate's coefficient is the amount by which its sample misses the others' prediction.
    """
    cohort = target.space.cohort
    marked = cohort.covariates[:, -count:].argmax(axis=0)
    others = np.column_stack([np.ones(cohort.sample_count), cohort.covariates[:, :-count]])
    others /= np.maximum(np.abs(others).max(axis=0), np.finfo(float).tiny)
    kept = np.ones(cohort.sample_count, bool)
    kept[marked] = False
    contrasts = np.zeros((count, cohort.sample_count))
    contrasts[:, kept] = -others[marked] @ np.linalg.pinv(others[kept])
    contrasts[np.arange(count), marked] = 1.0
    misses = _Misses.empty(len(draws.states), count)
    _miss_along(target.workspace()[0], draws, contrasts @ cohort.basis, misses)
    return _log_predictive(target, misses, _contrasts(target))


def _contrasts(target: Target) -> int:
    samples, rank = target.space.cohort.basis.shape
    return samples - rank


def _log_predictive(target: Target, misses: _Misses, contrasts: int) -> Array:
    if not len(target.fields["residual_prior"]):
        variance = misses.variance * misses.spread
        return -(np.log(2 * np.pi * variance) + misses.gap**2 / variance) / 2
    prior_freedom, scale = target.fields["residual_prior"]
    freedom = prior_freedom + contrasts
    squares = (prior_freedom * scale + misses.remaining) * misses.spread
    constant = gammaln((freedom + 1) / 2) - gammaln(freedom / 2)
    return (
        constant - (np.log(np.pi * squares) + (freedom + 1) * np.log1p(misses.gap**2 / squares)) / 2
    )


@inner
def _take_up(chain: Chain, draws: Draws, draw: int) -> None:
    restore(chain, draws.hyperparameters[draw], draws.states[draw], draws.variances[draw])


@inner
def _subtract_calls(chain: Chain, slot: int, effects: Array, vector: Array) -> None:
    subtract_effects(chain.columns.planes[slot], chain.columns.lanes, effects, vector)


@inner
def _subtract_term(chain: Chain, slot: int, effects: Array, vector: Array) -> None:
    _add_multiple(vector, -effects[0], chain.columns.planes[slot, VALUES])


@inner
def _log_size_of_loci(chain: Chain) -> float:
    return chain.prior.log_size[counted_size(chain.layout, chain.included.tally)]


@inner
def _log_sizes_of_families(chain: Chain) -> float:
    whole = log_prior(chain)  # It also lists the sites that the placement reads.
    return whole - log_placement(chain.layout, chain.included.size[0])


_subtract = by_field("design", {Design: _subtract_calls, CrossDesign: _subtract_term})
_log_size = by_field("design", {Design: _log_size_of_loci, CrossDesign: _log_sizes_of_families})


@kernel
def _take_off_effects(chain: Chain, draws: Draws, effects: Array, out: Array) -> None:
    for draw in range(len(out)):
        _take_up(chain, draws, draw)
        for lane in range(out.shape[1]):
            out[draw, lane] = chain.design.matrix[lane, RESPONSE]
        for slot in range(chain.included.size[0]):
            _subtract(chain, slot, effects[draw, slot], out[draw])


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
            out[draw, trial] = chain.prior.log_density[0] + log_prior(chain)
            out[draw, trial] += fresh_log_likelihood(chain, no_change())


@kernel
def _misfit(chain: Chain, draws: Draws, effects: Array, log_size: Array, squares: Array) -> None:
    """|M(y - Xb)|^2 = y'My - b'X'My - b'X'M(y - Xb)."""
    columns = chain.columns
    for draw in range(len(squares)):
        _take_up(chain, draws, draw)
        size, squares[draw] = chain.included.size[0], chain.design.projection[RESPONSE]
        log_size[draw] = _log_size(chain)
        for slot in range(size):
            for plane in range(2):
                left = residual_product(columns, slot, plane, effects[draw], size)
                product = columns.sums[slot, plane, RESPONSE] + left
                squares[draw] -= effects[draw, slot, plane] * product


@inner
def _factor(chain: Chain, draws: Draws, draw: int, misses: _Misses) -> int:
    """Take up a draw and factor its A, as `decompose` does. Return the number of terms."""
    _take_up(chain, draws, draw)
    prior, terms = chain.prior, chain.factor.trial_terms
    count = list_terms(prior, chain.layout, chain.included, no_change(), terms)
    explained = decompose(chain.columns, terms, count, chain.factor.lower)[1]
    misses.remaining[draw, 0] = chain.design.projection[RESPONSE] - explained
    misses.variance[draw, 0] = prior.residual_variance[0] if len(prior.residual_variance) else 0.0
    return count


@inner
def _overlap(chain: Chain, term: int, column: int) -> float:
    """A term's product with one column of the covariates' basis."""
    terms = chain.factor.trial_terms
    sums, coding = chain.columns.sums[terms.slot[term]], terms.coding[term]
    return coding[0] * sums[0, INTERCEPT + column] + coding[1] * sums[1, INTERCEPT + column]


@inner
def _add_multiple(vector: Array, multiple: float, other: Array) -> None:
    for lane in range(len(vector)):
        vector[lane] += multiple * other[lane]


@kernel
def _miss_each(chain: Chain, draws: Draws, basis: Array, lanes: Array, misses: _Misses) -> None:
    terms, lower = chain.factor.trial_terms, chain.factor.lower
    width = basis.shape[1]
    whitened = np.empty((2 * draws.states.shape[1], width))  # -L^-1 X'M, a term to a row
    residual, diagonal = np.empty(width), np.empty(width)  # Py, and P's diagonal
    for draw in range(len(draws.states)):
        count = _factor(chain, draws, draw, misses)
        for lane in range(width):
            residual[lane], diagonal[lane] = chain.design.matrix[lane, RESPONSE], 1.0
        for column in range(len(basis)):
            for lane in range(width):
                diagonal[lane] -= basis[column, lane] ** 2
        for term in range(count):
            row, inverse = whitened[term], 1 / lower[term, term]
            row[:] = 0.0
            _subtract(chain, terms.slot[term], terms.coding[term], row)
            for column in range(len(basis)):
                _add_multiple(row, _overlap(chain, term, column), basis[column])
            for earlier in range(term):
                _add_multiple(row, -lower[term, earlier], whitened[earlier])
            for lane in range(width):
                row[lane] *= inverse
                diagonal[lane] -= row[lane] ** 2
            _add_multiple(residual, lower[count, term], row)
        for sample, lane in enumerate(lanes):
            misses.spread[draw, sample] = 1 / diagonal[lane]
            misses.gap[draw, sample] = residual[lane] / diagonal[lane]


@kernel
def _miss_along(chain: Chain, draws: Draws, contrasts: Array, misses: _Misses) -> None:
    """Each row of `contrasts`, in the covariates' basis, takes y - Xb to one sample's miss."""
    lower, row = chain.factor.lower, np.empty(2 * draws.states.shape[1])
    for draw in range(len(draws.states)):
        count = _factor(chain, draws, draw, misses)
        for sample in range(len(contrasts)):
            gap, spread, row[:] = 0.0, 0.0, 0.0
            for column, weight in enumerate(contrasts[sample]):
                gap += weight * chain.design.projection[INTERCEPT + column]
                spread += weight**2
                for term in range(count):
                    row[term] += weight * _overlap(chain, term, column)
            misses.spread[draw, sample] = spread + substitute_forward(lower, count, row)
            for term in range(count):
                gap -= row[term] * lower[count, term]
            misses.gap[draw, sample] = gap
