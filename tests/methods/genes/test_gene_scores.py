"""The ways to rank genes."""

import numpy as np
import oracles
import pytest
import scanpy as sc
from oracles import log1p

import vstbench as vb


@pytest.mark.parametrize("name", ["pbmc3k", "celllines_dropseq"])
def test_vst_genes_agree_with_scanpy(real, name):
    expected = sc.pp.highly_variable_genes(real(name), flavor="seurat_v3", n_top_genes=2000, out=True)
    z = vb.normalize(real(name))
    np.testing.assert_allclose(z.gene_scores("vst"), expected["variances_norm"], rtol=0.005)
    assert expected["highly_variable"][z.variable_genes(2000, by="vst")].mean() > 0.99


def test_the_trend_is_the_variance_of_a_null_and_markers_stand_above_it():
    null = vb.normalize(vb.simulate("null", cells=2000, genes=3000))
    abundant = null.counts.profile.mean > 0.2
    assert (null.gene_scores("trend") / null.gene_variance())[abundant].abs().quantile(0.95) < 0.1
    adata = vb.simulate("cell_types", cells=2000, genes=3000, markers=20)
    z = vb.normalize(adata)
    by_trend, by_variance = (adata.var["true_marker"][z.variable_genes(80, by)].sum() for by in ("trend", "variance"))
    assert by_trend > by_variance

    biological, total = z.gene_scores("trend"), z.gene_variance()
    np.testing.assert_allclose(vb.normalize(adata, "scaled_biological").gene_variance(), biological.clip(0), atol=1e-9)
    technical = vb.normalize(adata, "scaled_technical").gene_variance()
    np.testing.assert_allclose(technical, (total / (total - biological)).fillna(0), atol=1e-9)


@pytest.mark.parametrize("by", [None, "variance", "residual", "vst", "trend"])
def test_a_gene_that_is_not_modelled_has_no_score(counts, by):
    counts[:, 0], counts[0, 0] = 0, 50
    z = vb.normalize(counts, "sctransform_v2")
    assert z.gene_scores(by).isna().equals(z.gene_variance().isna())
    assert np.isnan(z.gene_scores(by)[0])
    assert list(z.variable_genes(30, by)) == list(z.gene_scores(by).nlargest(30).index)


def test_residual_genes_feed_log1ps_pca(adata, counts):
    genes, z = vb.normalize(adata, "pearson").variable_genes(60), vb.normalize(adata, "log1p_residual_genes")
    assert z.variable_genes(60).equals(genes)
    assert vb.normalize(adata).variable_genes(60, by="residual").equals(genes)
    expected = oracles.pca(log1p(counts)[:, adata.var_names.get_indexer(genes)], 4)[2]
    np.testing.assert_allclose(z.pca(4, genes).variances, expected, rtol=1e-4)


def test_the_residual_score_is_exactly_pearsons_variance(counts):
    counts[:, 0] = 0
    expected = vb.normalize(counts, "pearson").gene_variance().fillna(0)
    np.testing.assert_array_equal(vb.normalize(counts, "raw").gene_scores("residual"), expected)


FOLLOW_ABUNDANCE = "log1p log1p_raw acosh log_alpha scran pflogpf pflog standardised sqrt sqrt_pf pf cpm leaky"
KEEP_VARIANCE = "raw raw+centre pearson deviance sctransform_v2 scaled_technical log1p+biological+centre noise shuffled"


@pytest.mark.parametrize("spec", FOLLOW_ABUNDANCE.split())
def test_methods_whose_variances_follow_abundance_rank_by_vst(counts, spec):
    np.testing.assert_array_equal(vb.normalize(counts, spec).gene_scores(), vb.normalize(counts).gene_scores("vst"))


@pytest.mark.parametrize("method", [*KEEP_VARIANCE.split(), np.log1p])
def test_the_others_rank_by_the_variance_of_their_values(counts, method):
    z = vb.normalize(counts, method)
    np.testing.assert_array_equal(z.gene_scores(), z.gene_variance())


@pytest.mark.parametrize("spec", ["log1p", "pflogpf", "scanpy", "osca"])
def test_under_ten_genes_are_ranked_by_variance(counts, spec):
    z = vb.normalize(counts[:, :9] + 1, spec)
    np.testing.assert_array_equal(z.gene_scores(), z.gene_variance())
    with pytest.raises(vb.Undefined, match="at least 10 genes"):
        z.gene_scores("vst")
