"""What the scan needs of genotypes, where an uncertain call counts by its probabilities.

Z holds the expected indicators of heterozygotes and of minor homozygotes. For hard calls Z'WZ is
diagonal, with the classes' sums of the weights W. Uncertain calls make it less than that, by the
*excess*: the indicators' covariance, weighted and summed over samples, as (variants, 3).
"""

import numpy as np

from .class_sums import sum_classes
from .cohort import Cohort
from .compiled import Array, kernel, map_blocks
from .genotypes import Genotypes
from .planes import PackedCalls
from .uncertain import CERTAINTY, UncertainCalls, chances_of, entries_of


def class_counts(cohort: Cohort, variants: Array | slice) -> Array:
    """Rows of `Cohort.counts`, with the expected numbers of the three genotypes."""
    counts = np.array(cohort.counts[variants], np.int64, order="C")
    if cohort.genotypes.uncertainty:
        return np.hstack([cohort.expected_counts[variants, :3], counts[:, 3:]])
    return counts


def expected_indicators(genotypes: Genotypes, variants: Array) -> tuple[Array, Array]:
    """Z as (2, variants, samples), and which calls are missing, as (variants, samples)."""
    if genotypes.uncertainty:
        chances = np.array([genotypes.probabilities(variant) for variant in variants])
        return np.ascontiguousarray(np.moveaxis(chances, 2, 0)[1:]), ~chances.any(axis=2)
    copies = genotypes.copies(variants).T
    return (np.array([1, 2], np.int8)[:, None, None] == copies).astype(float, order="C"), copies < 0


def expected_class_sums(
    genotypes: Genotypes, columns: Array, weights: Array, threads: int | None
) -> tuple[Array, Array]:
    """`Genotypes.class_sums` for Z, and the excess."""
    sums = genotypes.certain.class_sums(columns, threads)
    excess = np.zeros((len(sums), 3))
    if genotypes.uncertainty:
        columns, rows = np.ascontiguousarray(columns), np.arange(genotypes.sample_count)

        def add(start: int, stop: int) -> None:
            excess[start:stop] = _add(genotypes, rows, columns, weights, start, sums[start:stop])

        map_blocks(add, len(sums), threads)
    return sums, excess


def sum_expected_classes(
    genotypes: Genotypes, matrix: Array, start: int, stop: int
) -> tuple[Array, Array]:
    """`sum_classes` for Z, and the excess for weights of 1."""
    sums = sum_classes(genotypes.certain.calls, matrix, start, stop)
    return sums, _add(genotypes, genotypes.lanes, matrix, np.ones(len(matrix)), start, sums)


def _add(
    genotypes: Genotypes, rows: Array, matrix: Array, weights: Array, first: int, sums: Array
) -> Array:
    """Add the uncertain calls to `sums`. `rows` are the samples' in `matrix` and `weights`."""
    row_of = np.full(genotypes.source_samples, -1)
    row_of[genotypes.samples] = rows
    table = genotypes.uncertain_calls
    return _add_entries(genotypes.calls, table, row_of, matrix, weights, first, sums)


@kernel
def _add_entries(
    calls: PackedCalls,
    table: UncertainCalls,
    row_of: Array,
    matrix: Array,
    weights: Array,
    first: int,
    sums: Array,
) -> Array:
    excess = np.zeros((len(sums), 3))
    for position in range(len(sums)):
        start, stop = entries_of(calls, table, first + position)
        for entry in range(start, stop):
            row = row_of[table.samples[entry]]
            if row < 0:
                continue
            chances = chances_of(table, entry, calls.flipped[first + position])
            one, two = chances[1] / CERTAINTY, chances[2] / CERTAINTY
            excess[position, 0] += weights[row] * one * (1 - one)
            excess[position, 1] -= weights[row] * one * two
            excess[position, 2] += weights[row] * two * (1 - two)
            for column in range(matrix.shape[1]):
                sums[position, 0, column] += one * matrix[row, column]
                sums[position, 1, column] += two * matrix[row, column]
    return excess
