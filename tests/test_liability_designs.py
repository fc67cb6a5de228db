"""Liabilities beside other latent variables, and their comparison, against importance sampling."""

import itertools
from collections import defaultdict
from math import prod

import arviz as az
import numpy as np
import pymc as pm
import pytest
from oracle import Z, calls_of, completions, run_chain, standard_error
from scipy.special import logsumexp, ndtr
from test_cross_exactness import SCALES, Case
from test_liability import SCALE, classed, log_weights

import bayesloci as bl
from bayesloci.models.liability import COVARIATE_SD
from bayesloci.models.ops import term_matrix

PROPOSALS = 6000
SETS = [list(chosen) for k in range(3) for chosen in itertools.combinations(range(2), k)]


def key_of(matrix):
    """A set of terms is known by its columns, which hold its latent genotypes too."""
    return tuple(sorted(map(tuple, np.round(matrix.T, 6).tolist())))


def assert_designs_match(model, cohort, designs, offset=0.0):
    """`designs` gives each possible matrix of terms, their prior SDs, and its prior probability."""
    rng, weights = np.random.default_rng(1), defaultdict(float)
    for matrix, scales, chance in designs:
        logs = log_weights(cohort, matrix * scales, rng, offset, PROPOSALS)[0]
        weights[key_of(matrix)] += chance * np.exp(logs)
    total = sum(weights.values())
    target, draws = run_chain(model, draws=6000)
    states, which = np.unique(draws.states, axis=0, return_inverse=True)
    keys = [key_of(term_matrix(target.space, state)) for state in states]
    assert set(keys) <= set(weights) and len(set(keys)) > len(SETS)
    for key, own in weights.items():
        trace, exact = np.array([each == key for each in keys])[which], own.sum() / total.sum()
        error = (own - exact * total).std() / total.mean() / PROPOSALS**0.5
        assert abs(trace.mean() - exact) < Z * np.hypot(error, standard_error(trace, exact))


def model_of(cohort, scale=SCALE, **trait):
    with pm.Model() as model:
        loci = bl.Loci("loci", cohort, types=["A"], size=pm.Binomial.dist(2, 0.5))
        bl.Trait("y", loci, effect_scale=scale, **trait)
    return model


def test_missing_calls_and_an_offset():
    cohort = classed([0.3, 0.7], missing=[(3, 1), (17, 0)])
    offset = 0.8 * (calls_of(cohort)[:, 0] == 1) + np.linspace(0, 1, 60)
    designs = [
        (copies, SCALE, chance) for chosen in SETS for copies, chance in completions(cohort, chosen)
    ]
    assert_designs_match(model_of(cohort, offset=offset), cohort, designs, offset)


def test_a_binary_cross_with_a_pair_and_sampled_genotypes(tmp_path):
    sizes = (1, 1, 1), (1, 1), (1,), (1,)
    case = Case("bc", 2, False, sizes=sizes, holes=((0, 0), (0, 1)), genotypes="sampled")
    cross = case.write(tmp_path / "cross.csv")
    cross = cross.with_trait(cross.trait > np.quantile(cross.trait, 0.65))
    with pm.Model() as model:
        main, pairs = pm.DiscreteUniform.dist(0, 2), pm.DiscreteUniform.dist(0, 1)
        qtl = bl.QTL("loci", cross, main=main, pairs=pairs, genotypes="sampled")
        bl.Trait("y", qtl, effect_scale=[SCALES[kind] for kind in qtl.space.kinds])
    designs = []
    for (terms, mass), (states, chance) in itertools.product(
        case.models(cross), case.completions()
    ):
        columns = [prod(states[:, at] - 0.5 for at in (i, j)[: len(kind)]) for i, kind, j in terms]
        scales = np.array([SCALES[kind] for _, kind, _ in terms])
        designs.append((np.reshape(columns, (-1, 40)).T, scales, mass * chance))
    assert_designs_match(model, cross, designs)


def exact_answers(cohort, scale):
    """The log evidence, the leave-one-out elpd, and the cut points from the mean liability."""
    rng, level, logs, inverses, points = (
        np.random.default_rng(2),
        cohort.trait.astype(int),
        [],
        [],
        [],
    )
    for chosen in SETS:
        terms = scale * calls_of(cohort)[:, chosen]
        log_weight, drawn = log_weights(cohort, terms, rng, proposals=20_000)
        matrix = np.hstack([terms, COVARIATE_SD * 60**0.5 * cohort.basis[:, 1:], np.ones((60, 1))])
        means, cuts = drawn[:, :-1] @ matrix.T, np.tile([-np.inf, 0, 0, np.inf], (len(drawn), 1))
        cuts[:, 2] = drawn[:, -1]
        chances = ndtr(cuts[:, level + 1] - means) - ndtr(cuts[:, level] - means)
        inverses.append(1 / np.maximum(chances, 1e-100))
        points.append(cuts[:, 1:3] - means.mean(axis=1, keepdims=True))
        logs.append(log_weight)
    weights = np.exp(np.ravel(logs) - logsumexp(logs))
    elpd = -np.log(weights @ np.vstack(inverses)).sum()
    return logsumexp(logs), elpd, weights, np.vstack(points)


def test_cut_points_and_comparisons():
    cohort, scales = classed([0.3, 0.75], covariates=1), {"wide": 1.5, "narrow": 0.3}
    results = {
        name: bl.fit(model_of(cohort, scale), chains=2, draws=1000, tune=50, structure="none")
        for name, scale in scales.items()
    }
    comparison = bl.compare_priors(results)
    (wide, elpd, weights, points), (narrow, *_) = (
        exact_answers(cohort, s) for s in scales.values()
    )

    factor = comparison.bayes_factors.row(0, named=True)
    assert abs(narrow - wide) > 0.4 and factor["error"] < 0.03
    assert factor["log10_bf"] == pytest.approx(
        (narrow - wide) / np.log(10), abs=Z * factor["error"]
    )
    # Over seeds, the two estimates of the elpd have SDs of 0.07 and 0.05.
    assert comparison.loo["wide"].elpd == pytest.approx(elpd, abs=Z * 0.07)
    assert az.loo(results["wide"], reff=1).elpd == pytest.approx(elpd, abs=Z * 0.05)
    assert comparison.sensitivity["likelihood_sensitivity"].is_null().all()
    assert "no sensitivity to its likelihood" in repr(comparison)

    for at, cut in enumerate(["0|1", "1|2"]):
        drawn, mean = results["wide"].posterior["cut_points"].sel(cut=cut), weights @ points[:, at]
        assert abs(drawn.mean() - mean) < Z * standard_error(drawn)
        squares = (drawn - mean) ** 2
        assert abs(squares.mean() - weights @ (points[:, at] - mean) ** 2) < Z * standard_error(
            squares
        )
