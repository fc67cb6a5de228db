"""Weighted sets: their normalising constant, and draws of them."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from bayesloci.models.prior_draws import draw_subset
from bayesloci.models.subsets import log_subsets

RNG = np.random.default_rng(0)
COUNT = 6000
WEIGHTS = {
    "equal": np.ones(COUNT),
    "enriched": np.where(RNG.random(COUNT) < 0.02, 1.0, 0.03),
    "mild": RNG.lognormal(0, 0.5, COUNT),
    "wild": RNG.lognormal(0, 12, COUNT),
    "a few far above": np.r_[1.0, 0.5, np.full(COUNT, 1e-200)],
    "mostly zero": np.r_[np.zeros(COUNT), RNG.random(30)],
    "few": RNG.random(7),
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_the_constant_is_the_elementary_symmetric_polynomial(name):
    weight = WEIGHTS[name] / WEIGHTS[name].max()
    multiplicity = np.random.default_rng(1).integers(1, 3, len(weight), np.int8)
    expected = np.r_[0.0, np.full(400, -np.inf)].astype(np.longdouble)
    for value in np.log(np.repeat(weight, multiplicity * (weight > 0)).astype(np.longdouble)):
        expected[1:] = np.logaddexp(expected[1:], expected[:-1] + value)
    for size in (0, 1, 2, 5, 14, 15, 40, 150, 270, 400):
        found = log_subsets(weight, multiplicity, size)
        assert found == pytest.approx(float(expected[size]), rel=1e-13, abs=1e-11)


@pytest.mark.parametrize("weight", [(1, 2, 0, 3, 4, 5), (1e4, 1, 0, 2, 3, 1)], ids=["even", "not"])
def test_sets_are_drawn_in_proportion_to_their_weights(weight):
    weight, rng, draws = np.array(weight, float), np.random.default_rng(2), 1500
    tally = Counter(tuple(sorted(draw_subset(6, weight, 3, rng))) for _ in range(draws))
    sets = list(itertools.combinations(range(6), 3))
    chances = np.array([weight[list(chosen)].prod() for chosen in sets])
    assert set(tally) <= set(sets)
    for chosen, chance in zip(sets, chances / chances.sum(), strict=True):
        assert stats.binomtest(tally[chosen], draws, chance).pvalue > 1e-5
