"""The genetic types: how 0, 1 and 2 copies of the minor allele enter the mean of a trait."""

import numpy as np

from ..data.compiled import Array

# Each kind of term's value in heterozygotes and in minor homozygotes. It is 0 in the rest.
CODINGS = {"A": (1.0, 2.0), "H": (1.0, 0.0), "D": (1.0, 1.0), "R": (0.0, 1.0)}
# A type's name lists its terms.
TYPES = ("A", "H", "D", "R", "AH")
MIN_GENOTYPE_COUNT = 5


def additive_only(counts: Array, min_genotype_count: int) -> Array:
    """Variants with few minor homozygotes, or with few heterozygotes, as in inbred lines.

    A coding that sets so small a class apart would take one outlier for a locus.
    """
    return np.minimum(counts[:, 1], counts[:, 2]) < min_genotype_count
