"""Which variants can support only the additive model, in the scan and in the sampler alike."""

import numpy as np

from ..data.compiled import Array


def additive_only(counts: Array, min_genotype_count: int) -> Array:
    """Variants with few minor homozygotes, or with few heterozygotes, as in inbred lines.

    A coding that sets so small a class apart would take one outlier for a locus.
    """
    return np.minimum(counts[:, 1], counts[:, 2]) < min_genotype_count
