"""A bounded set of variants that stands for the genome, and the similarity that it gives."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from .chromosomes import NOT_AUTOSOMAL
from .cohort import Cohort
from .compiled import Array, map_blocks

MOST_MARKERS, _LEAST_FREQUENCY = 20_000, 0.01
_CANDIDATES_PER_MARKER = 16
_BLOCK_ENTRIES, _STRIPE = 2**22, 256


def repeatable_algebra() -> AbstractContextManager[Any]:
    """One BLAS thread. More would change the last digits, and with them a chain's draws."""
    import scipy.linalg  # noqa: F401  It brings its own BLAS, which must be loaded to be limited.
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def thinned(items: Array, most: int) -> Array:
    """At most `most` items, evenly spread."""
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]


def choose_markers(
    cohort: Cohort, most: int = MOST_MARKERS, least_frequency: float = _LEAST_FREQUENCY
) -> Array:
    """Positions in the cohort of common variants, evenly spread, and autosomal if any are."""
    candidates = thinned(np.arange(cohort.variant_count), _CANDIDATES_PER_MARKER * most)
    counts = cohort.counts[candidates]
    varies = counts[:, :3].max(axis=1) < counts[:, :3].sum(axis=1)
    candidates = candidates[varies & (mean_copies(cohort, candidates) >= 2 * least_frequency)]
    other = cohort.variants["chromosome"].gather(candidates).is_in(NOT_AUTOSOMAL).to_numpy()
    return thinned(candidates if other.all() else candidates[~other], most)


def mean_copies(cohort: Cohort, variants: Array) -> Array:
    counts = cohort.counts[variants]
    return (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(counts[:, :3].sum(axis=1), 1)


def centred_copies(cohort: Cohort, variants: Array, dtype: type = np.float64) -> Array:
    """(samples, variants): copies less their mean, with 0 for a missing call."""
    copies = cohort.genotypes.copies(variants)
    centred = copies - mean_copies(cohort, variants).astype(dtype)
    centred *= copies >= 0
    return centred


def centred_blocks(cohort: Cohort, variants: Array, standardised: bool = False) -> Iterator[Array]:
    """`centred_copies` a few at a time; if `standardised`, over their Hardy-Weinberg SDs."""
    size = max(1, _BLOCK_ENTRIES // cohort.sample_count)
    for start in range(0, len(variants), size):
        some = variants[start : start + size]
        block, means = centred_copies(cohort, some), mean_copies(cohort, some)
        yield block / np.sqrt(means * (1 - means / 2)) if standardised else block


def similarity(
    cohort: Cohort, variants: Array, threads: int | None, standardised: bool = False
) -> Array:
    """X X' for the columns X of `centred_blocks`. As it stands, it is GEMMA's centred kinship."""
    samples = cohort.sample_count
    matrix = np.zeros((samples, samples))

    def add_stripe(block: Array, start: int, stop: int) -> None:
        matrix[start:stop, :stop] += block[start:stop] @ block[:stop].T

    for block in centred_blocks(cohort, variants, standardised):
        map_blocks(partial(add_stripe, block), samples, threads, _STRIPE)
    for start in range(_STRIPE, samples, _STRIPE):
        matrix[:start, start : start + _STRIPE] = matrix[start : start + _STRIPE, :start].T
    return matrix
