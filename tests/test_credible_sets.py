import numpy as np
import pytest
from synthetic_draws import cohort_of, markov_draws, proxies, signals, unlinked

from bayesloci.analysis.credible_sets import credible_sets
from bayesloci.data.cohort import VARIANT_COLUMNS


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def table_of(copies, included, **options):
    visits = np.bincount(included[included >= 0], minlength=copies.shape[1])
    return credible_sets(cohort_of(copies), included, visits / included[..., 0].size, **options)


def sets_of(copies, included, **options):
    groups = table_of(copies, included, **options).partition_by("set")
    return [{int(name[1:]) for name in group["variant_id"]} for group in groups]


def test_a_set_is_the_smallest_that_reaches_the_coverage(rng):
    copies = proxies(rng, unlinked(rng, 1), 0.9, 5)
    included = signals(rng, {0: 0.07, 1: 0.01, 2: 0.6, 3: 0.3, 4: 0.02})
    table = table_of(copies, included)
    assert table["variant_id"].to_list() == ["v2", "v3", "v0"]
    assert table["coverage"][0] == pytest.approx(np.isin(included, [0, 2, 3]).mean())
    assert table["purity"][0] == pytest.approx(np.corrcoef(copies[:, [0, 2, 3]].T).min())
    assert sets_of(copies, included, coverage=0.8) == [{2, 3}]


@pytest.mark.parametrize("r", [0, 0.55, 0.7, 0.95])
def test_independent_signals_get_a_set_each(rng, r):
    first = unlinked(rng, 1)
    copies = np.hstack([proxies(rng, lead, 0.97, 3) for lead in (first, proxies(rng, first, r))])
    included = signals(rng, {0: 0.6, 1: 0.2, 2: 0.2}, {3: 0.58, 4: 0.3, 5: 0.12})
    assert sets_of(copies, included) == [{0, 1, 2}, {3, 4, 5}]


def test_a_doubtful_signal_does_not_borrow_from_its_neighbour(rng):
    copies = proxies(rng, unlinked(rng, 1), 0.9, 3)
    included = signals(rng, {0: 0.85, -1: 0.15}, {1: 0.8, 2: 0.2})
    assert sets_of(copies, included) == [{1, 2}]


def test_identical_variants_share_a_set_though_fewer_would_cover(rng):
    copies = unlinked(rng, 1).repeat(40, axis=1)
    copies[:, ::2] = 2 - copies[:, ::2]
    assert sets_of(copies, signals(rng, dict.fromkeys(range(40), 1 / 40))) == [set(range(40))]


def test_a_set_may_span_the_genome(rng):
    copies = unlinked(rng, 3000, 200)
    copies[:, 2900] = copies[:, 5]
    assert sets_of(copies, signals(rng, {5: 0.5, 2900: 0.5})) == [{5, 2900}]


def test_purity_holds_between_all_members_not_only_with_the_lead(rng):
    lead = unlinked(rng, 1)
    copies = np.hstack([lead, proxies(rng, lead, 0.6, 2)])
    included = signals(rng, {0: 0.5, 1: 0.25, 2: 0.25})
    assert sets_of(copies, included) == []
    assert sets_of(copies, included, min_purity=0.2) == [{0, 1, 2}]


@pytest.mark.parametrize("probability", [0, 0.05])
def test_a_null_trait_has_no_set_even_in_strong_ld(rng, probability):
    copies = proxies(rng, unlinked(rng, 1), 0.9, 100)
    table = table_of(copies, markov_draws(rng, 100, probability, 0.5, draws=1000))
    assert table.is_empty()
    assert tuple(table.columns[:7]) == (*VARIANT_COLUMNS, "set")
