import numpy as np
import pytest

from bayesloci.data.genotypes import Genotypes


@pytest.mark.parametrize(
    ("samples", "variants", "width"), [(5, 9, 1), (203, 9000, 3), (64, 50, 21)]
)
def test_class_sums_equal_dense_products(samples, variants, width):
    rng = np.random.default_rng(1)
    copies = rng.binomial(2, rng.uniform(0, 1, variants) ** 2, (samples, variants))
    copies[rng.random(copies.shape) < 0.05] = -1
    kept = np.arange(samples) % 7 != 3
    columns = rng.normal(size=(kept.sum(), width))

    sums = Genotypes.from_copies(copies).select_samples(kept).class_sums(columns)

    for genotype in (1, 2):
        expected = (copies[kept] == genotype).T @ columns
        np.testing.assert_allclose(sums[:, genotype - 1], expected, atol=1e-12)
