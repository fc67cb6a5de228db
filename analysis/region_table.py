"""What the draws say about each region."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..data.cohort import Cohort
from ..data.compiled import Array, kernel
from .groups import Groups, by_draw, owners
from .regions import Regions, spans

_SELDOM = 0.01


def region_table(
    cohort: Cohort,
    regions: Regions,
    included: Array,
    types: Array,
    type_names: Sequence[str],
    inclusion_probability: Array,
    prior_probability: Array,
) -> pl.DataFrame:
    """A row for each region, in the order of `regions`.

    `start` and `end` are the positions of its first and last variants. `probability` is the share
    of draws that include any of its variants, and `expected_count` is the sum of their inclusion
    probabilities. `probability_<type>` is over the draws that include the region, where a draw
    with several of its variants splits its vote; it is missing if no draw does.

    `log10_bf` is posterior odds over prior odds. Below a probability of 0.01, visits are too few
    to count and two loci at once are rare, so the expected count (at most 0.01) stands in for the
    probability. A region in all N draws is taken to miss half a draw, so its Bayes factor is a
    bound that grows with N. One with no visit and no expected count is taken to have half a
    visit, or its prior probability if that is less.
    """
    slots, starts = by_draw(included), regions.offsets[:-1]
    owner = owners(regions.groups, regions.variant_count)
    visits, votes = _vote(slots, by_draw(types), owner, len(regions), len(type_names))
    probability = visits / len(slots)
    pip = np.asarray(inclusion_probability, float)
    expected = np.add.reduceat(pip[regions.members], starts)
    leads = _leads(regions.groups, pip)
    shares = votes / np.where(visits > 0, visits, np.nan)[:, None]
    best_type = pl.Series(type_names, dtype=pl.String).gather(votes.argmax(axis=1))
    return pl.DataFrame(
        {
            **spans(cohort, regions.groups),
            "name": regions.names,
            "variant_count": np.diff(regions.offsets),
            "probability": probability,
            "expected_count": expected,
            "prior_probability": prior_probability,
            "log10_bf": log10_bayes_factor(probability, expected, prior_probability, len(slots)),
            "lead_variant": cohort.variants["variant_id"].gather(leads),
            "lead_pip": pip[leads],
            **{f"probability_{name}": shares[:, column] for column, name in enumerate(type_names)},
            "best_type": best_type.set(pl.Series(visits == 0), None),
        },
        nan_to_null=True,
    )


def log10_bayes_factor(probability: Array, expected: Array, prior: Array, draws: int) -> Array:
    def log10_odds(chance: Array) -> Array:
        bounded = np.clip(chance, np.finfo(float).tiny, 1 - 0.5 / draws)
        return np.log10(bounded / (1 - bounded))

    informed = (probability < _SELDOM) & (expected > 0)
    posterior = np.where(informed, np.minimum(expected, _SELDOM), probability)
    posterior = np.where(posterior > 0, posterior, np.minimum(prior, 0.5 / draws))
    return log10_odds(posterior) - log10_odds(prior)


@kernel
def _leads(groups: Groups, pip: Array) -> Array:
    leads = np.empty(len(groups.offsets) - 1, np.int64)
    for region in range(len(leads)):
        leads[region] = groups.members[groups.offsets[region]]
        for variant in groups.members[groups.offsets[region] : groups.offsets[region + 1]]:
            if pip[variant] > pip[leads[region]]:
                leads[region] = variant
    return leads


@kernel
def _vote(
    included: Array, types: Array, owner: Groups, region_count: int, type_count: int
) -> tuple[Array, Array]:
    """The number of draws that include each region, and their votes on its type."""
    visits, votes = np.zeros(region_count, np.int64), np.zeros((region_count, type_count))
    loci = np.zeros(region_count, np.int64)
    for draw in range(len(included)):
        found = [
            (owner.members[entry], types[draw, slot])
            for slot, variant in enumerate(included[draw])
            if variant >= 0
            for entry in range(owner.offsets[variant], owner.offsets[variant + 1])
        ]
        for region, _ in found:
            visits[region] += loci[region] == 0
            loci[region] += 1
        for region, effect_type in found:
            votes[region, effect_type] += 1 / loci[region]
        for region, _ in found:
            loci[region] = 0
    return visits, votes
