"""Exact posteriors by enumeration, from dense matrices and the formulas alone."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from math import comb, factorial, prod

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp, poch

import bayesloci as bl
from bayesloci.analysis.trace import Trace
from bayesloci.analysis.variant_table import variant_table
from bayesloci.models.exact import log_marginal_likelihood
from bayesloci.samplers.runner import Runner
from bayesloci.samplers.snp_tuning import SnpTuning
from bayesloci.samplers.target import Target

CODING = {"A": (0, 1, 2), "H": (0, 1, 0), "D": (0, 1, 1), "R": (0, 0, 1)}
RESIDUAL = bl.ScaledInverseChiSquare(3.0, 0.8)
# Two-sided, this many standard errors are passed by chance about once in 150,000 comparisons.
Z = 4.5


def small_cohort(seed, variants=5, samples=60, covariates=0, missing=(), effect=0.5, twins=False):
    """SNPs in linkage disequilibrium, of which the second and the last affect the trait."""
    rng = np.random.default_rng(seed)
    alleles = rng.random((variants, 2, samples)) < rng.uniform(0.3, 0.45, (variants, 1, 1))
    for variant in range(1, variants):
        alleles[variant] = np.where(
            rng.random((2, samples)) < 0.65, alleles[variant - 1], alleles[variant]
        )
    copies = alleles.sum(axis=1).T
    if twins:
        copies[:, 2] = copies[:, 1]
    extra = rng.normal(size=(samples, covariates)) + 0.5 * copies[:, :1]
    genetic = copies[:, min(1, variants - 1)] - 1.2 * (copies[:, -1] == 1)
    trait = 3 + effect * genetic + extra.sum(axis=1) + rng.normal(size=samples)
    for sample, variant in missing:
        copies[sample, variant] = -1
    return bl.Cohort.from_arrays(copies, trait, extra if covariates else None)


def calls_of(cohort):
    return cohort.genotypes.copies(np.arange(cohort.variant_count))


@lru_cache(maxsize=8)
def chances_of(cohort):
    """(variants, samples, 3): genotype probabilities, all 0 for a missing call."""
    return np.array([cohort.genotypes.probabilities(at) for at in range(cohort.variant_count)])


def is_rare(cohort, min_count):
    few = (chances_of(cohort)[:, :, 1:].sum(axis=1) < min_count).any(axis=1)
    return few | cohort.genotypes.from_dosages


def sets_prior(cohort, size, types, type_weights=None, type_probabilities=None, weight=None):
    """P(loci, types), where loci is a tuple of (variant, type) and size(k) is P(k)."""
    variants = cohort.variant_count
    weight = np.ones(variants) if weight is None else np.asarray(weight)
    urn = dict(
        zip(types, np.ones(len(types)) if type_weights is None else type_weights, strict=True)
    )
    totals = [sum(map(prod, itertools.combinations(weight, k))) for k in range(variants + 1)]

    def probability(loci):
        k, tally = len(loci), Counter(name for _, name in loci)
        if type_probabilities is None:
            of_types = prod(poch(urn[name], tally[name]) for name in types) / poch(
                sum(urn.values()), k
            )
        else:
            of_types = prod(type_probabilities[types.index(name)] for _, name in loci)
        chosen = prod(weight[variant] for variant, _ in loci)
        return size(k) * chosen / totals[k] * of_types if chosen else 0.0

    return probability


def pseudo_prior(cohort, size, min_count):
    rare = is_rare(cohort, min_count)
    candidates = 2 * len(rare) - rare.sum()

    def probability(loci):
        if any(rare[variant] and name != "A" for variant, name in loci):
            return 0.0
        terms = sum(len(name) for _, name in loci)
        return size(terms) / comb(candidates, terms)

    return probability


def arrangements(slots, loci):
    return factorial(slots) // factorial(slots - loci)


def completions(cohort, variants):
    """Every way to fill these variants' missing and uncertain calls, with its prior probability."""
    copies, chances = calls_of(cohort)[:, list(variants)], chances_of(cohort)[list(variants)]
    holes = np.argwhere(chances.max(axis=2) < 1)
    priors = [
        chances[c, s] if chances[c, s].any() else chances[c].sum(axis=0) / chances[c].sum()
        for c, s in holes
    ]
    for values in itertools.product(range(3), repeat=len(holes)):
        filled = copies.copy()
        filled[holes[:, 1], holes[:, 0]] = values
        yield filled, prod(prior[v] for prior, v in zip(priors, values, strict=True))


def design(cohort, loci, copies, min_count):
    """The terms' columns, and for each its locus's position and its kind."""
    rare = is_rare(cohort, min_count)
    terms = [
        (at, kind)
        for at, (variant, name) in enumerate(loci)
        for kind in ("A" if rare[variant] else name)
    ]
    columns = [np.take(CODING[kind], copies[:, at]) for at, kind in terms]
    return np.array(columns, float).reshape(len(terms), len(copies)).T, terms


@dataclass
class Posterior:
    models: list  # tuples of (variant, type)
    log_joint: np.ndarray
    effects: np.ndarray  # (models, variants, 2): mean effects on one and on two copies

    @property
    def log_evidence(self):
        return logsumexp(self.log_joint)

    @property
    def probability(self):
        return np.exp(self.log_joint - self.log_evidence)

    def mean(self, quantity):
        return self.probability @ np.array([quantity(loci) for loci in self.models], float)

    @staticmethod
    def mixture(parts, weights):
        """Integrate a hyperparameter out, from a posterior at each of its values."""
        return Posterior(
            [loci for part in parts for loci in part.models],
            np.concatenate([p.log_joint + np.log(w) for p, w in zip(parts, weights, strict=True)]),
            np.concatenate([part.effects for part in parts]),
        )


def enumerate_posterior(
    cohort, types, prior, variance, residual=RESIDUAL, min_count=0, background=None
):
    """`variance(loci, position, kind)` is a term's prior variance over s2.

    `background` is F, for a further effect of covariance s2 FF'.
    """
    models, log_joint, effects = [], [], []
    trait = cohort.residualise(cohort.trait)
    for choice in itertools.product((None, *types), repeat=cohort.variant_count):
        loci = tuple((variant, name) for variant, name in enumerate(choice) if name)
        if not (mass := prior(loci)):
            continue
        for copies, chance in completions(cohort, [variant for variant, _ in loci]):
            if not chance:
                continue
            matrix, terms = design(cohort, loci, copies, min_count)
            variances = np.array([variance(loci, at, kind) for at, kind in terms])
            if background is not None:
                matrix = np.hstack([matrix, background])
                variances = np.r_[variances, np.ones(background.shape[1])]
            models.append(loci)
            log_joint.append(
                np.log(mass * chance) + log_marginal_likelihood(cohort, matrix, variances, residual)
            )
            left = cohort.residualise(matrix)
            means = np.linalg.solve(left.T @ left + np.diag(1 / variances), left.T @ trait)
            effects.append(np.zeros((cohort.variant_count, 2)))
            for (at, kind), mean in zip(terms, means, strict=False):
                effects[-1][loci[at][0]] += mean * np.array(CODING[kind][1:])
    return Posterior(models, np.array(log_joint), np.array(effects))


def run_chain(model, draws=6400, seed=1, tamper=None):
    target = Target(model)
    runner = Runner(model, target, seed, 0, tune=100)
    runner.advance(100, 1, lambda: False)
    runner.step.stop_tuning()
    if tamper:
        tamper(runner.step.methods[0])
    return target, runner.advance(draws, 1, lambda: False).draws


def use_only_windows(monkeypatch):
    """Every move is made in one of three or four windows."""
    proposals = SnpTuning.proposals

    def by_windows(*arguments):
        return proposals(*arguments)._replace(
            moves_per_round=0, windows=3, sweeps=2, sweep_moves=30
        )

    monkeypatch.setattr(SnpTuning, "proposals", by_windows)


def as_models(space, states):
    variant_of_row = space.layout.variant_of_row
    return [
        tuple(
            sorted(
                (int(variant_of_row[row]), space.types[kind]) for row, kind, *_ in state if row >= 0
            )
        )
        for state in states.tolist()
    ]


def quantities(variants, types):
    """Indicators of each variant, each variant's type, each size and each pair's region."""
    found = {}
    for variant in range(variants):
        found[f"variant {variant}"] = lambda loci, v=variant: v in dict(loci)
        found[f"region {variant}"] = lambda loci, v=variant: bool({v, v + 1} & set(dict(loci)))
        for name in types:
            found[f"variant {variant} as {name}"] = lambda loci, pair=(variant, name): pair in loci
    for size in range(variants + 1):
        found[f"size {size}"] = lambda loci, k=size: len(loci) == k
    return found


def standard_error(trace, exact=None):
    """ArviZ's Monte Carlo error. For an indicator, at least that of independent draws."""
    trace = np.atleast_2d(np.asarray(trace, float))
    error = float(array_stats.mcse(trace, method="mean")) if np.ptp(trace) else 0.0
    if exact is None:
        return error
    return max(error, np.sqrt(max(exact * (1 - exact), 0) / trace.size), 1 / trace.size)


def draw_mismatches(space, states, exact):
    """The frequencies that are further from the exact posterior than chance allows."""
    sampled, found = as_models(space, states), {}
    for name, quantity in quantities(space.cohort.variant_count, space.types).items():
        trace, expected = [quantity(loci) for loci in sampled], exact.mean(quantity)
        if abs(np.mean(trace) - expected) > Z * standard_error(trace, expected):
            found[name] = (np.mean(trace), expected)
    return found


def table_mismatches(target, draws, exact, min_count=0, segments=25):
    """The same for the Rao-Blackwell estimates. Segments of the chain give their error."""
    cohort, found = target.space.cohort, {}
    parts = np.array_split(np.arange(len(draws.states)), segments)
    tables = [
        variant_table(target, Trace(draws.take(part), None, {}), seed, 1)
        for seed, part in enumerate(parts)
    ]
    rare, counts = is_rare(cohort, min_count), chances_of(cohort).sum(axis=1)

    def reported(variant, name):
        return "A" if rare[variant] else "AH" if target.space.pseudo and name == "H" else name

    effects = np.einsum("m,mvc->vc", exact.probability, exact.effects)
    for variant in range(cohort.variant_count):
        expected = {
            "pip": exact.mean(lambda loci, v=variant: v in dict(loci)),
            "beta": np.polyfit(range(3), np.r_[0, effects[variant]], 1, w=counts[variant] ** 0.5)[
                0
            ],
            "beta_dominance": effects[variant] @ (1, -0.5),
        }
        for name in {reported(variant, name) for name in target.space.types}:
            expected[f"probability_{name}"] = exact.mean(
                lambda loci, v=variant, n=name: v in dict(loci) and reported(v, dict(loci)[v]) == n
            )
        for column, value in expected.items():
            estimates = [table[column][variant] for table in tables]
            allowed = stats.sem(estimates) * stats.t.isf(stats.norm.sf(Z), segments - 1)
            if abs(np.mean(estimates) - value) > allowed + 1e-6:  # The residuals are float32.
                found[variant, column] = (np.mean(estimates), value)
    return found


def assert_exact(model, exact, min_count=0, **settings):
    target, draws = run_chain(model, **settings)
    assert not draw_mismatches(target.space, draws.states, exact)
    assert not table_mismatches(target, draws, exact, min_count)
    return target, draws
