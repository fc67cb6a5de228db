"""The logistic model of one variant, on its table of `BinaryMoments`.

    logit P(case) = null log odds + a + f[genotype]      f[0] = 0,  a flat

Bayes factors are Laplace's approximation about the posterior mode, which a proper prior keeps
finite under separation. Tests are saddlepoint approximations to the exact conditional test's
mid-p-value.
"""

import math
from typing import NamedTuple

from ..data.compiled import Array, inlined, inner
from .polynomial import dot, times
from .single_locus import LocusFit, Pair, Symmetric, add_terms

type Triple = tuple[float, float, float]

_MOST_STEPS, _TOLERANCE = 100, 1e-3  # Newton's last step squares its error.
_LONGEST_STEP = 1.0  # in log odds. A step no longer than this cannot lower the posterior.
_FLAT = 2.0**20  # a prior variance
_SEPARATED = 0.01  # the information below which an estimate is on its way to infinity
_EMPTY_CELL = 1 / (2 * math.pi)  # the variance at which Stirling's formula is right for 0!
_FAR_DEVIATE = 30.0


class Table(NamedTuple):
    cases: Triple
    samples: Array  # (3, nodes)
    odds: Array  # (nodes,)
    classes: int  # Only the first so many genotypes count.


class Slope(NamedTuple):
    """The likelihood's derivatives at a point."""

    score: Pair  # of f, with a profiled out
    gram: Symmetric
    intercept_score: float
    variances: Triple  # of each class's number of cases


class Mode(NamedTuple):
    intercept: float
    effects: Pair
    log_likelihood: float
    slope: Slope


@inlined
def _class_slope(table: Table, genotype: int, shift: float) -> Pair:
    if genotype >= table.classes:
        return 0.0, 0.0
    factor, score, variance = math.exp(shift), table.cases[genotype], 0.0
    for node in range(len(table.odds)):
        odds = factor * table.odds[node]
        control = 1 / (1 + odds)
        expected = table.samples[genotype, node] * odds * control
        score, variance = score - expected, variance + expected * control
    return score, variance


@inner
def slope_at(table: Table, intercept: float, effects: Pair) -> Slope:
    s0, v0 = _class_slope(table, 0, intercept)
    s1, v1 = _class_slope(table, 1, intercept + effects[0])
    s2, v2 = _class_slope(table, 2, intercept + effects[1])
    score, variance = s0 + s1 + s2, v0 + v1 + v2
    gram = v1 * (v0 + v2) / variance, -v1 * v2 / variance, v2 * (v0 + v1) / variance
    return Slope(
        (s1 - v1 * score / variance, s2 - v2 * score / variance), gram, score, (v0, v1, v2)
    )


@inlined
def _log_likelihood(table: Table, shifts: Triple) -> float:
    total = 0.0
    for genotype in range(table.classes):
        factor = math.exp(shifts[genotype])
        total += table.cases[genotype] * shifts[genotype]
        for node in range(len(table.odds)):
            total -= table.samples[genotype, node] * math.log(1 + factor * table.odds[node])
    return total


@inlined
def _information(slope: Slope) -> float:
    """About the intercept."""
    return slope.variances[0] + slope.variances[1] + slope.variances[2]


@inlined
def scaled(matrix: Symmetric, factor: float) -> Symmetric:
    return factor * matrix[0], factor * matrix[1], factor * matrix[2]


@inner
def find_mode(table: Table, intercept: float, mean: Pair, prior: Symmetric) -> Mode:
    """Newton's method from this intercept, for f ~ Normal(mean, prior), which may be singular."""
    effects, slope = mean, slope_at(table, intercept, mean)
    for _ in range(_MOST_STEPS):
        gap = effects[0] - mean[0], effects[1] - mean[1]
        pull = times(slope.gram, gap)
        aim = add_terms(slope.gram, (slope.score[0] + pull[0], slope.score[1] + pull[1]), prior)
        step = aim.effects[0] - gap[0], aim.effects[1] - gap[1]
        rise = slope.intercept_score - dot((slope.variances[1], slope.variances[2]), step)
        rise /= _information(slope)
        length = max(abs(rise), abs(rise + step[0]), abs(rise + step[1]))
        share = _LONGEST_STEP / max(length, _LONGEST_STEP)
        intercept += share * rise
        effects = effects[0] + share * step[0], effects[1] + share * step[1]
        slope = slope_at(table, intercept, effects)
        if length < _TOLERANCE:
            break
    shifts = intercept, intercept + effects[0], intercept + effects[1]
    return Mode(intercept, effects, _log_likelihood(table, shifts), slope)


@inlined
def null_mode(table: Table) -> Mode:
    return find_mode(table, 0.0, (0.0, 0.0), (0.0, 0.0, 0.0))


@inner
def integrate(
    table: Table, null: Mode, mean: Pair, prior: Symmetric, ratio: float
) -> tuple[float, Pair, Symmetric]:
    """The log Bayes factor, and f's mode and covariance, with the log likelihood over `ratio`."""
    relative = scaled(prior, 1 / ratio)
    mode = find_mode(table, null.intercept, mean, relative)
    curvature: LocusFit = add_terms(mode.slope.gram, (0.0, 0.0), relative)
    # At the mode, the prior's gradient balances the likelihood's.
    penalty = dot((mode.effects[0] - mean[0], mode.effects[1] - mean[1]), mode.slope.score) / 2
    volume = curvature.determinant * _information(mode.slope) / _information(null.slope)
    height = (mode.log_likelihood - penalty - null.log_likelihood) / ratio
    return height - math.log(volume) / 2, mode.effects, scaled(curvature.covariance, ratio)


@inner
def term_test(table: Table, null: Mode, coding: Pair) -> Triple:
    """A term's two-sided test as a normal deviate, its estimate, and the information there.

    This is Barndorff-Nielsen's r* in Skovgaard's conditional form. On a lattice, the mid-p-value
    puts 2 tanh(b / 2) for the estimate b. Under separation it is the table's own probability.
    """
    flat = scaled((coding[0] ** 2, coding[0] * coding[1], coding[1] ** 2), _FLAT)
    mode = find_mode(table, null.intercept, (0.0, 0.0), flat)
    estimate = dot(coding, mode.effects) / dot(coding, coding)
    information = dot(coding, times(mode.slope.gram, coding))
    gain = max(mode.log_likelihood - null.log_likelihood, 0.0)
    change = max(_information(mode.slope), _EMPTY_CELL) / _information(null.slope)
    if information < _SEPARATED:
        return _deviate(-gain - math.log(change) / 2), math.nan, math.nan
    root, wald = math.sqrt(2 * gain), 2 * math.tanh(abs(estimate) / 2)
    wald *= math.sqrt(information * change)
    if min(root, wald) < 1e-8:
        return root, estimate, information
    # The adjustment has a pole at 0, where no p-value needs it.
    adjustment = min(max(math.log(wald / root) / root, -root / 2), root / 2)
    return root + adjustment, estimate, information


@inner
def log_normal_p(deviate: float) -> float:
    """Two-sided."""
    if deviate < _FAR_DEVIATE:
        return math.log(math.erfc(deviate / math.sqrt(2)))
    return -(deviate**2) / 2 - math.log(deviate * math.sqrt(math.pi / 2)) - 1 / deviate**2


@inner
def _deviate(log_p: float) -> float:
    """The inverse of `log_normal_p`, which is concave, so Newton's method descends to it."""
    if log_p >= 0:
        return 0.0
    deviate = math.sqrt(-2 * log_p)
    for _ in range(5):
        own = log_normal_p(deviate)
        deviate += (own - log_p) * math.exp(own + deviate**2 / 2) * math.sqrt(math.pi / 2)
    return deviate
