import numpy as np
import pytest

from vstbench.methods.matrix.values import StoredValues
from vstbench.methods.scaling.pool_medians import pool_medians

SIZES = [1, 4, 21]


@pytest.mark.parametrize("n_genes", [1, 2, 3, 50, 301])
@pytest.mark.parametrize("kind", ["distinct", "tied", "mostly zero", "tiny", "uneven"])
def test_they_are_the_medians_of_numpy(n_genes, kind):
    rng = np.random.default_rng(0)
    shape = 300, n_genes
    ratios = {
        "distinct": rng.gamma(2, size=shape),
        "tied": rng.poisson(1, shape).astype(float),
        "mostly zero": rng.gamma(2, size=shape) * (rng.random(shape) < 0.02),
        "tiny": rng.gamma(2, size=shape) * 1e-200,
        "uneven": rng.lognormal(0, 2, shape) * rng.lognormal(0, 2, (300, 1)),
    }[kind]
    expected = [
        [np.median(np.roll(ratios, -start, axis=0)[:size].sum(axis=0)) for start in range(300)] for size in SIZES
    ]
    np.testing.assert_allclose(pool_medians(StoredValues(ratios), SIZES), expected, rtol=1e-6)
