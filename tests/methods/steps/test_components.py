"""The step +pca, which makes a whole pipeline."""

import anndata as ad
import numpy as np
import pytest
import scipy.sparse as sp

import vstbench as vb

N_RARE = 40


@pytest.fixture
def with_rare_genes(adata):
    """The last genes are each in one cell, where they would add much to its depth."""
    counts = adata.X.toarray()
    counts[:, -N_RARE:] = 0
    counts[np.arange(N_RARE), np.arange(-N_RARE, 0)] = 200
    adata.X = sp.csr_matrix(counts)
    return adata


def filtered(adata):
    return adata[:, adata.X.getnnz(axis=0) >= 5].copy()


@pytest.mark.parametrize(
    "method",
    [
        "scanpy",
        "seurat",
        "seurat_sct",
        "osca",
        "scran",
        "pflogpf+hvg[n=200]",
        "log1p+per_sample[column=donor]",
        np.cbrt,
    ],
)
def test_a_pipeline_sees_the_genes_that_a_run_sees(with_rare_genes, method):
    ours = vb.transform(with_rare_genes, vb.compose(method, "pca[n=7]"), hvg=100)
    expected = vb.transform(filtered(with_rare_genes), method, hvg=100, pcs=7)
    np.testing.assert_allclose(ours.obsm["X_pca"], expected.obsm["X_pca"], atol=1e-5)
    for column in "highly_variable", "modelled":
        assert ours.var_names[ours.var[column]].equals(expected.var_names[expected.var[column]])
    assert (ours.layers["counts"] != with_rare_genes.X).nnz == 0


def test_counts_without_rare_genes_are_handed_on_as_they_are(adata):
    z = vb.normalize(filtered(adata), "log1p+pca[n=5]")
    assert z.before_step.counts is z.counts


@pytest.mark.parametrize(
    ("typed", "spec"),
    [
        ("log1p+pca[n=10]+pca[n=20]", "log1p+pca[n=20]"),
        ("log1p+pca[n=10]+zscore+pca[n=20]", "log1p+zscore+pca[n=20]"),
        ("seurat+pca[n=20]+per_sample", "seurat+per_sample+pca[n=20]"),
        ("log1p+hvg+pca[n=20,min_cells=3]+per_sample", "log1p+per_sample+hvg+pca[n=20,min_cells=3]"),
    ],
)
def test_it_comes_last_and_once(typed, spec):
    method = vb.compose(typed)
    assert (method.spec, method.pipeline_components, method.fixes_components) == (spec, 20, True)


def test_samples_keep_it(adata):
    result = vb.transform(adata, "log1p+pca[n=4]", sample="donor")
    assert result.uns["vstbench"]["method"] == "log1p+per_sample[column=donor]+pca[n=4]"
    assert result.obsm["X_pca"].shape == (300, 4)


def test_another_number_of_components_is_refused(command, adata):
    result = vb.transform(adata, "log1p+pca[n=4]", pcs=4)
    assert vb.reference(result).scores.shape == (300, 4)
    with pytest.raises(vb.InputError, match="has 4 components, and `pcs=` asks for 5"):
        vb.reference(result, pcs=5)
    adata.write_h5ad("a.h5ad")
    for name in "transform", "reference":
        status, _, err = command(name, "a.h5ad", "--method", "log1p+pca[n=4]", "--pcs", 5, "--out", "out.h5ad")
        assert status == 2
        assert "has 4 components, and --pcs asks for 5" in err
    assert command("transform", "a.h5ad", "--method", "log1p+pca[n=4]", "--out", "out.h5ad")[0] == 0
    assert ad.read_h5ad("out.h5ad").obsm["X_pca"].shape == (300, 4)


@pytest.mark.parametrize(
    "counts", [[[1, 0, 2], [0, 4, 1], [3, 1, 0]], np.eye(6, dtype=int) + np.eye(6, k=1, dtype=int)]
)
def test_counts_too_small_for_a_run_keep_their_genes(counts):
    np.testing.assert_array_equal(vb.normalize(counts, "log1p+pca[n=2]"), vb.normalize(counts, "log1p"))


def test_a_cell_with_only_rare_genes_is_refused_by_name(with_rare_genes):
    counts = with_rare_genes.X.toarray()
    counts[3, :-N_RARE] = 0
    with_rare_genes.X = sp.csr_matrix(counts)
    with pytest.raises(vb.Undefined, match="cell3"):
        vb.normalize(with_rare_genes, "log1p+pca[n=2]")


@pytest.mark.parametrize("base", ["log1p", "pflogpf", "seurat_sct", "osca"])
@pytest.mark.parametrize("query_genes", [slice(None), slice(-N_RARE), slice(30, -10)])
def test_a_saved_reference_projects_as_one_of_filtered_counts(with_rare_genes, tmp_path, base, query_genes):
    known, query = with_rare_genes[:200].copy(), with_rare_genes[200:, query_genes].copy()
    vb.reference(known, f"{base}+pca[n=5]", hvg=100).save(tmp_path / "atlas")
    expected = vb.reference(filtered(known), base, hvg=100, pcs=5).project(query)
    np.testing.assert_allclose(vb.load(tmp_path / "atlas").project(query).scores, expected.scores, atol=1e-5)
