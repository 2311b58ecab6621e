"""Counts that were cut to their variable genes, and counts that were only filtered."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp

import vstbench as vb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def pbmc(real):
    adata = real("pbmc3k")[:900].copy()
    sc.pp.calculate_qc_metrics(adata, percent_top=None, out=False)
    return adata


def logged(adata):
    adata = adata.copy()
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def shown_by(evidence, adata):
    if evidence == "raw":
        adata = ad.AnnData(adata.X, adata.obs[[]], adata.var[[]])
        adata.raw = logged(adata)
        return adata
    return ad.AnnData(
        adata.X,
        adata.obs[[evidence if evidence in adata.obs else "total_counts"]].set_axis([evidence], axis=1),
        adata.var[[]],
    )


each_evidence = pytest.mark.parametrize(
    "evidence", ["total_counts", "total", "nCount_Spatial", "log1p_total_counts", "raw"]
)


@each_evidence
@pytest.mark.parametrize("n_genes", [500, 2000, 5000])
def test_counts_cut_to_variable_genes_are_refused(pbmc, evidence, n_genes):
    chosen = sc.pp.highly_variable_genes(logged(pbmc), n_top_genes=n_genes, out=True)["highly_variable"]
    cut = shown_by(evidence, pbmc)[:, chosen.to_numpy()].copy()
    for use in vb.read, vb.normalize, vb.reference:
        with pytest.raises(vb.InputError, match=r"cut to [\d,]+ variable genes.*trust_counts="):
            use(cut)
    assert vb.normalize(vb.read(cut, trust_counts=True)).shape == cut.shape


@each_evidence
def test_ordinary_gene_filters_still_load(pbmc, evidence):
    detected, is_family = pbmc.var["n_cells_by_counts"].to_numpy(), pbmc.var_names.str.match("RP[LS]|MT-|MALAT1")
    for kept in (
        detected >= 3,
        detected >= 0.05 * 900,
        detected >= 0.1 * 900,
        (detected >= 3) & ~is_family,
        (detected >= 17) & ~is_family,
    ):
        assert vb.read(shown_by(evidence, pbmc)[:, kept].copy()).n_vars == kept.sum()


def test_spike_ins_panels_and_thinned_counts_still_load(real):
    spike_ins, panel = real("ercc_klein").copy(), real("more/xenium_breast")[:500].copy()
    spike_ins.obs["total_counts"] = 20 * np.ravel(spike_ins.X.sum(axis=1))
    panel.obs["total_counts"] = np.ravel(panel.X.sum(axis=1)) + 1  # with its control probes
    for adata in spike_ins, panel, vb.thin(panel, 0.3):
        assert vb.read(adata).shape == adata.shape


def test_totals_may_include_antibodies(adata):
    both = ad.AnnData(sp.hstack([adata.X, 50 * adata.X[:, :20]], "csr"))
    both.var["feature_types"] = ["Gene Expression"] * 500 + ["Antibody Capture"] * 20
    both.obs["total_counts"] = np.ravel(both.X.sum(axis=1))
    assert vb.normalize(vb.read(both)).shape == (300, 500)


def test_raw_takes_the_place_of_cut_counts(adata):
    adata.raw = adata
    assert (vb.read(adata[:, :100].copy()).X != adata.X).nnz == 0


def test_a_query_may_be_cut(adata):
    adata.obs["total_counts"] = np.ravel(adata.X.sum(axis=1))
    assert len(vb.reference(adata).project(adata[:, 200:]).missing) == 200


def test_counts_that_scanpy_sampled_down_have_lost_no_gene(adata):
    sc.pp.calculate_qc_metrics(adata, percent_top=None, out=False)
    sc.pp.downsample_counts(adata, counts_per_cell=200)
    assert vb.read(adata).shape == adata.shape
