"""Each variant's inclusion probability, type and model-averaged effect.

All are Rao-Blackwellised. A variant with little support hardly differs between draws, so a few
draws serve the whole genome. A variant with support depends on which of its neighbours are in,
and is estimated again from many.
"""

import numpy as np
import polars as pl

from ..data.cohort import VARIANT_COLUMNS
from ..data.compiled import Array, map_blocks
from ..models.space import EMPTY
from ..samplers.conditional import AVERAGE, BATCH, DOMINANCE, TYPES, sum_conditionals
from ..samplers.draws import Draws
from ..samplers.runner import SWEEPS, stream
from ..samplers.target import Target
from .trace import Trace

_SUPPORTED = 0.005
_MOST_DRAWS = 8192  # Thinning to this many adds at most 0.0055 to a probability's error.
_GENOME_CALLS = 1e10  # The calls that the pass over the genome may visit, beyond one batch.
_TASK_VARIANTS, _TASK_DRAWS = 120_000, 1024


def variant_table(target: Target, trace: Trace, seed: int, threads: int | None) -> pl.DataFrame:
    """`beta` is an allele's average effect, and `beta_dominance` the heterozygote's distance
    from the midpoint of the homozygotes. Both are zero where the variant is not included.
    """
    space, cohort = target.space, target.space.cohort
    batches = _GENOME_CALLS / (cohort.sample_count * cohort.variant_count * BATCH)
    few = min(max(int(batches), 1) * BATCH, _MOST_DRAWS)
    means = _average(target, trace.draws, few, np.arange(cohort.variant_count), (seed, 0), threads)
    included = trace.variants(space)
    frequency = np.bincount(included[included != EMPTY], minlength=len(means)) / len(
        trace.draws.states
    )
    supported = np.flatnonzero(np.maximum(frequency, means[:, TYPES:].sum(axis=1)) >= _SUPPORTED)
    if len(supported) and few < min(_MOST_DRAWS, len(trace.draws.states)):
        means[supported] = _average(target, trace.draws, _MOST_DRAWS, supported, (seed, 1), threads)

    reported = space.layout.reported[space.layout.rare]
    by_type = {
        f"probability_{name}": (means[:, TYPES:] * (reported == position)).sum(axis=1)
        for position, name in enumerate(space.reported_types)
    }
    effects = {}
    for name, column in (("beta", AVERAGE), ("beta_dominance", DOMINANCE)):
        effects[name] = means[:, column]
        effects[f"{name}_sd"] = np.sqrt(np.maximum(means[:, column + 1] - means[:, column] ** 2, 0))
    return cohort.variants.select(VARIANT_COLUMNS).with_columns(
        pl.DataFrame(
            {
                "pip": np.minimum(means[:, TYPES:].sum(axis=1), 1),
                **by_type,
                **effects,
                "row": space.layout.rows,
            }
        )
    )


def _average(
    target: Target,
    draws: Draws,
    count: int,
    variants: Array,
    key: tuple[int, int],
    threads: int | None,
) -> Array:
    """The mean conditional posterior over `count` evenly spaced draws."""
    total = len(draws.states)
    count = min(count, total)
    chosen = draws.take(((np.arange(count) + 0.5) * total / count).astype(int))
    tasks = [
        (slice(first, first + _TASK_VARIANTS), slice(draw, draw + _TASK_DRAWS))
        for first in range(0, len(variants), _TASK_VARIANTS)
        for draw in range(0, count, _TASK_DRAWS)
    ]

    def run(task: int, _: int) -> Array:
        some_variants, some_draws = tasks[task]
        rng = stream(key[0], SWEEPS, key[1], task)
        return sum_conditionals(target, chosen.take(some_draws), variants[some_variants], rng)

    means = np.zeros((len(variants), TYPES + len(target.space.types)))
    for (some_variants, _), sums in zip(
        tasks, map_blocks(run, len(tasks), threads, 1), strict=True
    ):
        means[some_variants] += sums / count
    return means
