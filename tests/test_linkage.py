import numpy as np
import pytest
from synthetic_draws import cohort_of, proxies, unlinked

from bayesloci.analysis.linkage import correlations, linkage_across


@pytest.mark.parametrize("samples", [37, 64, 333])
def test_correlations_are_pearsons_over_shared_calls(samples):
    rng = np.random.default_rng(samples)
    copies = proxies(rng, unlinked(rng, 1, samples), 0.7, 8)
    copies[:, ::2] = 2 - copies[:, ::2]
    copies[:, :5][rng.random((samples, 5)) < 0.2] = -1
    found = correlations(cohort_of(copies), np.arange(8), np.arange(8))
    for i, j in np.ndindex(8, 8):
        called = copies[(copies[:, [i, j]] >= 0).all(axis=1)]
        assert found[i, j] == pytest.approx(np.corrcoef(called[:, i], called[:, j])[0, 1])


def test_pairs_with_nothing_to_compare_are_uncorrelated():
    copies = np.array([[0, -1, 1], [1, -1, 1], [-1, 0, 1], [-1, 2, 1]])
    assert correlations(cohort_of(copies), [0], [1, 2]).tolist() == [[0, 0]]


def test_a_pair_counts_at_every_cut_between_it_even_across_units_of_work():
    copies = unlinked(np.random.default_rng(0), 8300, 300)
    copies[:, 8195] = copies[:, 8188]
    expected = np.zeros(8300)
    expected[8189:8196] = 1
    np.testing.assert_allclose(linkage_across(cohort_of(copies)), expected, atol=1e-9)
