import json

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from synthetic_draws import markov_draws, regions_of

from bayesloci.analysis.convergence import check_convergence


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def check(included, groups=([0],), **scalars):
    return check_convergence(scalars, included, regions_of(groups, included.shape[2]))


def empty(chains=4, draws=2000):
    return np.full((chains, draws, 2), -1, np.int32)


@pytest.mark.parametrize(("probability", "memory"), [(0.5, 0), (0.5, 0.92), (0.1, 0.8)])
def test_errors_match_the_closed_form(rng, probability, memory):
    included = markov_draws(rng, 300, probability, memory)
    errors = check(included).variants.error
    exact = np.sqrt(probability * (1 - probability) * (1 + memory) / (1 - memory) / 16_000)
    assert errors.mean() == pytest.approx(exact, rel=0.05)
    # The largest of many estimates overstates, but little more than it does from whole traces.
    whole = array_stats.mcse(np.moveaxis(included >= 0, 2, 0).astype(float))
    assert errors.max() < whole.max() + 0.1 * exact


@pytest.mark.parametrize(("memory", "draws"), [(0.9, 4001), (0.995, 4000), (0.5, 200)])
def test_figures_match_arviz_on_the_full_traces(rng, memory, draws):
    included = markov_draws(rng, 40, 0.3, memory, draws=draws)
    verdict = check(included, [[j, j + 1] for j in range(39)])
    state = np.moveaxis(included >= 0, 2, 0)
    for found, traces in (verdict.variants, state), (verdict.regions, state[:-1] | state[1:]):
        traces = traces.astype(float)
        np.testing.assert_allclose(found.chain_probability, traces.mean(axis=2))
        np.testing.assert_allclose(found.rhat, array_stats.rhat(traces, method="split"), atol=1e-3)
        for ratio in (
            found.error / array_stats.mcse(traces),
            np.sqrt(found.ess / array_stats.ess(traces, method="mean")),
        ):
            assert ratio.mean() == pytest.approx(1, abs=0.02)
            np.testing.assert_allclose(ratio, 1, atol=0.1)


def test_chains_stuck_in_different_modes_fail():
    included = empty()
    included[:3, :, 0], included[3, :, 0] = 0, 1
    verdict = check(included, [[0, 1]], model_size=np.ones((4, 2000)))
    assert not verdict.converged
    assert verdict.worst_variant.error > 0.2
    assert verdict.worst_region.error == 0
    assert len(verdict.problems) == 1
    assert "stuck" in verdict.problems[0]


def test_regions_are_held_to_a_tighter_limit_than_variants(rng):
    verdict = check(markov_draws(rng, 1, 0.5, 0.97))  # The error is 0.032.
    assert ["region r0" in problem for problem in verdict.problems] == [True]
    assert verdict.shortfall == pytest.approx((verdict.worst_region.error / 0.02) ** 2)


@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 0.999, 1])
def test_a_constant_or_nearly_constant_scalar_passes(rng, share):
    verdict = check(empty(), model_size=(rng.random((4, 2000)) < share).astype(int))
    assert verdict.converged
    assert verdict.shortfall <= 1


def test_shortfall_foretells_the_draws_that_a_slow_scalar_needs(rng):
    trace = lfilter([1], [1, -0.98], rng.normal(size=(4, 41_000)))[:, 1000:]  # 99 draws for one
    short = check(empty(draws=2500), heritability=trace[:, :2500])
    assert any("effective draws" in problem for problem in short.problems)
    assert 2 < short.shortfall < 12
    assert check(empty(draws=40_000), heritability=trace).converged


def test_rhat_alone_fails_chains_of_different_spread(rng):
    trace = rng.normal(size=(4, 2000)) * np.array([[1], [1], [1], [0.6]])
    assert ["R-hat" in problem for problem in check(empty(), h=trace).problems] == [True]


@pytest.mark.parametrize(
    "trace",
    [
        np.random.default_rng(0).normal(size=(3, 2000)),
        np.random.default_rng(0).normal(size=(1, 2000)),
        np.zeros((4, 2)),
        np.zeros((4, 5)),
        np.full((4, 2000), np.nan),
        np.arange(4).repeat(2000).reshape(4, 2000),
    ],
    ids=["three chains", "one chain", "two draws", "five draws", "not finite", "stuck"],
)
def test_hopeless_runs_fail_with_a_verdict_that_is_valid_json(trace):
    verdict = check(empty(*trace.shape), model_size=trace)
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["converged"] is False
