from functools import partial
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import oracles
import pytest
import scanpy as sc
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer

import vstbench as vb
from vstbench.datasets.counts import disk
from vstbench.methods import registry
from vstbench.methods.storage import loading

SPECS = [
    *(name for name in registry.methods() if name not in [*oracles.EXTERNAL, *oracles.CONTROLS, "glmpca"]),
    "glmpca[factors=3]",
    "sctransform_v2[covariates=mito,batch=donor]",
    "log1p+hvg[n=100,by=pearson]+zscore+per_sample[column=donor]",
]


class Shares(vb.Method):
    def __init__(self, offset=1.0):
        self.offset = offset

    def learn(self, counts):
        self.share_ = counts.gene_totals / counts.depth.sum()

    def apply(self, counts):
        return np.log((counts.toarray() + self.offset) / (np.outer(counts.depth, self.share_) + self.offset))


def power(y, k):
    return y**k


@pytest.mark.parametrize("spec", SPECS)
def test_a_loaded_model_gives_the_same_values(adata, tmp_path, spec):
    z = vb.normalize(adata, spec)
    z.model.save(tmp_path / "model")
    model = vb.load(tmp_path / "model")
    again = model.transform(adata[:, ::-1])
    np.testing.assert_allclose(again, z, atol=1e-12)
    assert again.variable_genes(20).equals(z.variable_genes(20))
    assert model.gene_params_.equals(z.model.gene_params_)
    assert model.spec == z.model.spec


@pytest.mark.parametrize(
    ("method", "supplied"),
    [
        (Shares(0.5), Shares),
        (partial(power, k=0.3), power),
        (vb.compose(Shares(), "zscore"), Shares()),
        (make_pipeline(FunctionTransformer(np.log1p), PowerTransformer()), np.log1p),
    ],
)
def test_a_plug_ins_model_needs_the_plug_in(counts, tmp_path, method, supplied):
    z = vb.normalize(counts[:, :30] + 1, method)
    z.model.save(tmp_path / "model")
    for wrong in None, np.sqrt:
        with pytest.raises(vb.InputError, match="is of the plug-in"):
            vb.load(tmp_path / "model", plug_in=wrong)
    np.testing.assert_array_equal(vb.load(tmp_path / "model", plug_in=supplied).transform(counts[:, :30] + 1), z)


def test_what_cannot_be_saved_is_named(adata, tmp_path):
    class Noisy(Shares):
        def learn(self, counts):
            super().learn(counts)
            self.rng_ = np.random.default_rng(0)

    with pytest.raises(vb.InputError, match="cannot save 'rng_', which is a Generator"):
        vb.normalize(adata, Noisy()).model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    with pytest.raises(vb.InputError, match="cannot save 'rng_'"):
        vb.load(vb.transform(adata, Noisy(), pcs=2))


def test_files_that_are_not_models(adata, tmp_path):
    model, path = vb.normalize(adata).model, tmp_path / "a.h5ad"
    adata.write_h5ad(path)
    with pytest.raises(vb.InputError, match="not overwritten"):
        model.save(path)
    with pytest.raises(vb.InputError, match="not a saved model"):
        vb.load(path)
    for key, value, cause in ("format_version", 99, "version 99.*upgrade"), ("state", '{"x": 1}', "damaged"):
        model.save(tmp_path / "model")
        with h5py.File(tmp_path / "model", "r+") as file:
            ad.io.write_elem(file["vstbench_model"], key, value)
        with pytest.raises(vb.InputError, match=cause):
            vb.load(tmp_path / "model")


def test_a_stored_result_records_its_fit_and_goes_into_scanpy(adata, tmp_path):
    before = adata.copy()
    vb.transform(adata, "sctransform_v2[bw_adjust=2]", hvg=80, pcs=10, values=True, corrected=True).write_h5ad(
        tmp_path / "t.h5ad"
    )
    assert str(adata) == str(before)
    stored, z = ad.read_h5ad(tmp_path / "t.h5ad"), vb.normalize(adata, "sctransform_v2[bw_adjust=2]")
    record = stored.uns["vstbench"]
    assert (record["method"], list(record["cells"])) == ("sctransform_v2[bw_adjust=2]", list(adata.obs_names))
    assert '"min_cells": 5' in record["parameters"]
    np.testing.assert_allclose(
        stored.obsm["X_values"], z[:, stored.var_names[stored.var["highly_variable"]]], rtol=1e-6
    )
    assert (stored[:, z.genes].layers["corrected"] != z.corrected_counts().X).nnz == 0
    assert stored.var_names[stored.var["modelled"]].equals(z.genes)
    np.testing.assert_array_equal(vb.load(stored).transform(stored), z)
    sc.pp.neighbors(stored, method="gauss", transformer="sklearn")  # UMAP's would compile for a minute
    assert stored.obsp["connectivities"].shape == (300, 300)
    assert "corrected" not in vb.transform(stored, "log1p").layers


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a[1:], "cell0 went"),
        (lambda a: a[::-1], "reordered"),
        (lambda a: ad.AnnData(a.layers["counts"] * 2, a.obs, a.var, a.uns), "counts of cell0.*have changed"),
    ],
)
@pytest.mark.parametrize("use", [vb.load, vb.reference])
def test_a_stored_result_is_refused_once_its_cells_change(adata, change, cause, use):
    with pytest.raises(vb.InputError, match=cause):
        use(change(vb.transform(adata, "pearson", pcs=5)))


@pytest.mark.parametrize("large", [False, True])
def test_a_saved_model_on_the_command_line(command, adata, monkeypatch, large):
    if large:
        monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
    adata.write_h5ad("a.h5ad")
    turned = adata[:, ::-1].copy()
    turned.X = sp.csr_matrix(turned.X.toarray())
    turned.write_h5ad("b.h5ad")
    common = ["--hvg", 50, "--pcs", 4, "--values", "--corrected"]
    assert (
        command("transform", "a.h5ad", "--method", "sctransform_v1", "--save-model", "m", "--out", "1.h5ad", *common)[0]
        == 0
    )
    assert command("transform", "b.h5ad", "--model", "m", "--out", "2.h5ad", *common)[0] == 0
    assert command("transform", "1.h5ad", "--method", "raw", "--out", "3.h5ad")[0] == 0
    first, second, third = (ad.read_h5ad(f"{n}.h5ad") for n in (1, 2, 3))
    expected = vb.transform(adata, "sctransform_v1", hvg=50, pcs=4, values=True, corrected=True)
    for written, order in (first, slice(None)), (second, slice(None, None, -1)):
        np.testing.assert_array_equal(written.obsm["X_values"][:, order], expected.obsm["X_values"])
        assert (written.layers["corrected"][:, order] != expected.layers["corrected"]).nnz == 0
        np.testing.assert_allclose(written.varm["PCs"][order], expected.varm["PCs"], atol=1e-6)
    assert [a.uns["vstbench"]["fitted_on_these_cells"] for a in (first, second)] == [True, False]
    assert "corrected" not in third.layers
    assert "X_values" not in third.obsm


def test_a_plug_ins_model_on_the_command_line(command, adata):
    adata.write_h5ad("a.h5ad")
    Path("mine.py").write_text("def root(y, k=2):\n    return y ** (1 / k)\n")
    assert (
        command("transform", "a.h5ad", "--method", "mine.py:root[k=3]+zscore", "--save-model", "m", "--out", "1.h5ad")[
            0
        ]
        == 0
    )
    status, _, err = command("transform", "a.h5ad", "--model", "m", "--out", "2.h5ad")
    assert (status, "--plug-in FILE.py:root" in err) == (2, True)
    assert command("transform", "a.h5ad", "--model", "m", "--plug-in", "mine.py:root", "--out", "2.h5ad")[0] == 0
    np.testing.assert_array_equal(*(ad.read_h5ad(f"{n}.h5ad").obsm["X_pca"] for n in (1, 2)))


def test_a_stored_result_is_refused_once_its_covariate_changes(adata):
    result = vb.transform(adata, "sctransform_v2[covariates=mito]", pcs=2)
    result.obs["mito"] *= 100
    with pytest.raises(vb.InputError, match="'mito' has changed"):
        vb.reference(result)


def test_a_users_own_matrices_are_kept(adata):
    adata.layers["corrected"] = adata.X
    assert "corrected" in vb.transform(vb.transform(adata, "raw", pcs=2), "raw", pcs=2).layers
    result = vb.transform(adata, "sctransform_v2", pcs=2, corrected=True)
    assert (result.layers["original_corrected"] != adata.X).nnz == 0
    assert (result.layers["corrected"] != adata.X).nnz > 0


def test_a_model_does_not_replace_a_reference(adata, tmp_path):
    (reference := vb.reference(adata, pcs=2)).save(tmp_path / "saved")
    with pytest.raises(vb.InputError, match="not a saved model"):
        reference.model.save(tmp_path / "saved")


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[2] / "stored").glob("*.h5ad")), ids=lambda file: file.stem
)
def test_stored_models_keep_opening(file):
    """Each holds a release's models, their values and a reference, of simulated counts. Never rewrite one."""
    adata = ad.read_h5ad(file)
    *models, reference = loading.unpacked(adata.uns["fitted"])
    np.testing.assert_allclose(reference.project(adata).scores, adata.obsm["X_pca"], atol=1e-6)
    for model, expected in zip(models, adata.uns["values"], strict=True):
        np.testing.assert_allclose(model.transform(adata)[:4, :6], expected, atol=1e-9)
        assert model.settings() == vb.compose(model.spec).settings()
    assert vb.load(adata).spec == "pearson"


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[2] / "stored" / "transformed_1").iterdir()), ids=lambda file: file.stem
)
def test_a_reference_of_an_old_result_has_that_results_genes(file):
    """Version 0.3.0 wrote these, and ranked the genes of a logarithm by variance. Never rewrite one."""
    result = ad.read_h5ad(file)
    reference = vb.reference(result)
    assert reference.genes.equals(result.var_names[result.var["highly_variable"]])
    np.testing.assert_allclose(reference.scores, result.obsm["X_pca"], atol=1e-5)
    np.testing.assert_allclose(vb.load(result).transform(result).gene_scores(), result.var["score"], atol=1e-9)
    assert not vb.reference(result, result.uns["vstbench"]["method"], hvg=20, pcs=3).genes.equals(reference.genes)
