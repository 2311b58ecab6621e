"""The lazy matrix against dense NumPy."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import oracles
import pandas as pd
import pytest
from oracles import SIX

import vstbench as vb
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.residuals.formula import Residuals

SPECS = ["raw", *SIX, "pearson[clip=1]", "pearson[theta=inf]", "sctransform_v2[clip=0.15]", "standardised[clip=1]"]


@pytest.fixture(scope="module", params=[1, 5], ids=["one decade", "five decades"])
def spread_counts(request):
    rng = np.random.default_rng(request.param)
    mean = np.outer(0.02 * np.logspace(0, request.param, 400), rng.lognormal(0, 1.5, 600))
    mean[::3, :30] *= 6
    return rng.permutation(rng.negative_binomial(8, 8 / (8 + mean)))


def assert_same_pca(pca, values):
    scores, loadings, variances = oracles.pca(values, len(pca.variances))
    signs = np.sign((loadings * pca.loadings).sum(axis=0))
    np.testing.assert_allclose(pca.variances, variances, rtol=1e-4)
    np.testing.assert_allclose(pca.loadings, loadings * signs, atol=1e-4)
    assert (np.abs(pca.scores - scores * signs).max(axis=0) < 1e-3 * np.sqrt(variances)).all()
    np.testing.assert_allclose((values - pca.mean) @ pca.loadings, pca.scores, atol=1e-5 * np.sqrt(variances[-1]))


def assert_same_sums(values):
    dense, rng = values.toarray(), np.random.default_rng(0)
    by_gene, by_cell = rng.normal(size=(dense.shape[1], 2)), rng.normal(size=len(dense))
    np.testing.assert_allclose(values.moments.variance, dense.var(axis=0, ddof=1), rtol=1e-6, atol=1e-20)
    np.testing.assert_allclose(values.moments.mean, dense.mean(axis=0), atol=1e-7)
    np.testing.assert_allclose(values.operator() @ by_gene, dense @ by_gene, atol=1e-6)
    np.testing.assert_allclose(values.operator().H @ by_cell, dense.T @ by_cell, atol=1e-6)


@pytest.mark.parametrize("spec", [*SPECS, np.sqrt])
def test_sums_and_products(spread_counts, spec):
    values = vb.normalize(spread_counts, spec).values
    assert_same_sums(values)
    cells, genes = np.array([5, 3, 3, 200, 17]), np.array([40, 2, 9])
    np.testing.assert_allclose(values.take(cells, genes).toarray(), values.toarray()[np.ix_(cells, genes)])
    assert_same_sums(values.take(cells, genes))


def test_kinks_are_placed_for_slopes_of_any_sign(counts):
    checked = vb.normalize(counts, "raw").values.counts
    power = np.resize([-2, -0.5, 0, 1, 3], 500).astype(float)
    intercept = np.linspace(-5, 3, 500) - power * np.log(checked.depth).mean()
    formula = Residuals(np.log(checked.depth), intercept, power, np.full(500, 0.1), 0.04, 1.5)
    assert_same_sums(FormulaValues(checked, formula))


@pytest.mark.parametrize("spec", [*SPECS, np.sqrt])
def test_pca_of_variable_genes(spread_counts, spec):
    z = vb.normalize(spread_counts, spec)
    genes = z.variable_genes(200)
    assert_same_pca(z.pca(10, genes), np.asarray(z)[:, z.genes.get_indexer(genes)])


@pytest.mark.parametrize("spec", ["raw", *SIX])
def test_pca_on_real_counts(real, spec):
    z = vb.normalize(real("pbmc3k"), spec)
    genes = z.variable_genes(2000)
    assert_same_pca(z.pca(50, genes), z[:, genes])
    # By the cells' Gram matrix in float64 and in float32, and by ARPACK.
    for cells, genes in (100, slice(None)), (650, slice(None, None, 3)), (650, slice(7000)):
        few = vb.normalize(real("pbmc3k")[:cells, real("pbmc3k").X.getnnz(axis=0) > 10][:, genes], spec)
        assert_same_pca(few.pca(10), np.asarray(few))


@pytest.mark.parametrize("spec", ["raw", "pearson"])
def test_pca_of_fewer_cells_than_genes(spec):
    adata = vb.simulate("cell_types", cells=650, genes=1000)
    z = vb.normalize(adata, spec)
    assert 600 < z.shape[0] < z.shape[1]
    assert_same_pca(z.pca(50), np.asarray(z))
    repeated = vb.normalize(adata.X[np.arange(610) % 8], spec)  # of rank 7, so most components are empty
    pca = repeated.pca(20)
    np.testing.assert_allclose(pca.variances[:7], oracles.pca(np.asarray(repeated), 7)[2], rtol=1e-8)
    np.testing.assert_allclose(pca.loadings.T @ pca.loadings, np.eye(20), atol=1e-8)
    assert pca.variances[7:].max() < 1e-12 * pca.variances[0]


@pytest.mark.parametrize("spec", SIX)
def test_nothing_builds_cells_by_genes(spec):
    adata = vb.simulate("cell_types", cells=10_000, genes=15_000, depth=400)
    tracemalloc.start()
    z = vb.normalize(adata, spec)
    z.gene_variance(), z.pca(3, z.variable_genes(1000)), z.pca(3), z[100:200]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * z.shape[0] * z.shape[1] / 2  # half of the matrix in float32


@pytest.mark.parametrize("spec", ["raw", "log1p", "standardised", "pflogpf", "pearson"])
def test_identical_cells_have_no_variance_at_all(counts, spec):
    z = vb.normalize(np.tile(counts[0], (30, 1)), spec)
    assert (z.gene_variance().dropna() == 0).all()
    with pytest.raises(vb.InputError, match="no gene varies"):
        z.pca(2)


def test_indexing(counts):
    z = vb.normalize(pd.DataFrame(counts).add_prefix("g").add_prefix("c", axis=0), "pflogpf")
    dense = np.asarray(z)
    for key in 3, -1, np.s_[100:200], np.s_[::-7], np.s_[5:5], [4, 1, 4], counts[:, 0] > 2, np.s_[2:9, ::-1], (3, 4):
        np.testing.assert_array_equal(z[key], dense[key])
    np.testing.assert_array_equal(z["c5", ["g9", "g2", "g9"]], dense[5, [9, 2, 9]])
    assert np.asarray(z, np.float32).dtype == np.float32
    with pytest.raises(IndexError):
        z[300]
    with pytest.raises(vb.InputError, match="no sparse form"):
        z.tocsr()


def test_numbered_genes_are_found_by_their_number(counts):
    counts[:, :3] = 0
    z = vb.normalize(counts, "pearson")
    genes = z.variable_genes(3)
    for key in genes, list(genes):
        np.testing.assert_allclose(z[:, key].var(axis=0, ddof=1), z.gene_variance()[genes])


def test_the_scale_of_the_values_does_not_matter():
    y = vb.simulate("null", cells=300, genes=3300).X
    plain, tiny = (vb.normalize(y, lambda y, k=k: k * np.sqrt(y)).pca(10).variances / k**2 for k in (1, 1e-14))
    np.testing.assert_allclose(tiny, plain)


def test_genes_for_pca_by_name_or_mask(counts):
    counts[:, 0] = 0
    z = vb.normalize(pd.DataFrame(counts).add_prefix("g"), "pearson")
    mask = z.gene_variance() > 1.5
    for genes in mask, mask.to_numpy(), mask[z.genes].to_numpy():
        np.testing.assert_array_equal(z.pca(2, genes).scores, z.pca(2, list(mask.index[mask])).scores)
    with pytest.raises(vb.InputError, match="not in the normalised matrix: g0"):
        z.pca(2, ["g0", "g1", "g2"])


def test_too_many_components_are_reduced_with_notice(counts, caplog):
    assert vb.normalize(counts[:40], "log1p").pca(50).scores.shape == (40, 39)
    assert "only 39 components" in caplog.text


def test_results_do_not_depend_on_the_thread_count():
    script = (
        "import hashlib, vstbench as vb; z = vb.normalize(vb.simulate('cell_types'), 'sctransform_v2');"
        "print(hashlib.sha256(z.pca(5, z.variable_genes(500)).scores.tobytes() + z.pca(3).scores.tobytes()).digest())"
    )
    one, two = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "OMP_NUM_THREADS": n}) for n in "12"
    )
    assert one == two
