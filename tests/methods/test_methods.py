import pickle

import anndata as ad
import numpy as np
import oracles
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from oracles import SIX
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import vstbench as vb
from vstbench.methods import registry
from vstbench.methods.residuals.pearson import Pearson


@pytest.fixture(scope="module")
def pbmc(real):
    adata = real("pbmc3k")[:700].copy()
    adata.X = adata.X.astype(float)
    return adata


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("spec", "target"), [("log1p", None), ("log1p[target=1e4]", 1e4)])
def test_log1p_agrees_with_scanpy(pbmc, spec, target):
    expected = sc.pp.log1p(
        sc.pp.normalize_total(pbmc, target_sum=target or pbmc.X.sum() / len(pbmc), out=True).normalized
    )
    z = vb.normalize(pbmc, spec)
    assert abs(z.tocsr() - expected).max() < 1e-5
    close(z[:50], expected[:50].toarray())


@pytest.mark.parametrize(("spec", "clip"), [("standardised", None), ("standardized[clip=1.5]", 1.5)])
def test_standardised_agrees_with_scanpy(pbmc, spec, clip):
    logged = sc.pp.log1p(sc.pp.normalize_total(pbmc, target_sum=1e4, out=True).normalized).toarray()
    z = vb.normalize(pbmc, spec)
    close(np.asarray(z), sc.pp.scale(logged.copy(), max_value=clip))
    assert set(z.variable_genes(300, "variance")) == set(pbmc.var_names[np.argsort(-logged.var(axis=0))[:300]])


@pytest.mark.parametrize("theta", [100, 5, np.inf])
def test_pearson_agrees_with_scanpy(pbmc, theta):
    expressed = pbmc[:, pbmc.X.getnnz(axis=0) > 0].copy()
    z = vb.normalize(pbmc, f"pearson[theta={theta}]")
    assert z.genes.equals(expressed.var_names)
    close(np.asarray(z), sc.experimental.pp.normalize_pearson_residuals(expressed, theta=theta, out=True))
    assert z.gene_variance().index.equals(pbmc.var_names)
    assert z.gene_variance().notna().sum() == expressed.n_vars


def test_pflogpf_agrees_with_its_formula(pbmc):
    close(np.asarray(vb.normalize(pbmc, "pflogpf")), oracles.pflogpf(pbmc.X.toarray()))


def test_raw_is_the_counts(counts):
    np.testing.assert_array_equal(vb.normalize(counts, "raw"), counts)


@pytest.mark.parametrize("spec", SIX)
def test_a_stored_fit_gives_a_cell_the_same_values_in_any_company(counts, spec):
    frame = pd.DataFrame(counts).add_prefix("g")
    z = vb.normalize(frame, spec)
    model = pickle.loads(pickle.dumps(z.model))
    assert len(pickle.dumps(model)) < 60_000  # parameters, and no counts
    close(model.transform(frame.iloc[7:8]), z[7:8], 1e-12)
    close(model.transform(frame.iloc[:20, ::-1].assign(unseen=9)), z[:20], 1e-12)


def test_new_cells_may_be_far_outside_the_fitted_depths(counts):
    z = vb.normalize(counts, "sctransform_v2").model.transform(counts * 50)
    np.testing.assert_allclose(z.gene_variance().dropna(), np.asarray(z).var(axis=0, ddof=1), rtol=1e-6)


def test_genes_that_cannot_be_matched_are_refused(counts):
    frame = pd.DataFrame(counts).add_prefix("g")
    model = vb.normalize(frame, "pearson").model
    with pytest.raises(vb.InputError, match="lack genes of the fit: g3"):
        model.transform(frame.drop(columns="g3"))
    with pytest.raises(vb.InputError, match="names repeat: g4"):
        model.transform(frame.rename(columns={"g3": "g4"}))
    with pytest.raises(vb.InputError, match="500 genes with names cannot be found among 500 genes without"):
        model.transform(counts)
    with pytest.raises(vb.InputError, match="500 genes without names cannot be found among 499"):
        vb.normalize(counts).model.transform(counts[:, 1:])


def test_repeated_gene_names_are_both_kept(counts):
    z = vb.normalize(pd.DataFrame(counts).add_prefix("g").rename(columns={"g3": "g4"}), "log1p")
    assert list(z.genes[3:5]) == ["g4", "g4-1"]
    assert z.pca(3, z.variable_genes(500)).scores.shape == (300, 3)


def test_scikit_learns_conventions(counts):
    method = Pearson(theta=10)
    assert clone(method).get_params() == {"theta": 10, "clip": None}
    close(vb.normalize(counts, method), vb.normalize(counts, "pearson[theta=10]"), 0)
    with pytest.raises(NotFittedError):
        method.transform(counts)


def test_a_result_does_not_follow_later_changes_to_its_input(counts):
    adata = ad.AnnData(sp.csr_matrix(counts, dtype=np.float32))
    z = vb.normalize(adata, "log1p")
    sc.pp.log1p(adata)
    close(z, oracles.log1p(counts))


def test_functions_and_transformers_are_methods(counts):
    close(vb.normalize(sp.csr_matrix(counts), oracles.pflogpf), oracles.pflogpf(counts), 1e-12)
    close(vb.normalize(counts, vb.Function(lambda y: y.sqrt(), sparse=True)).tocsr().toarray(), np.sqrt(counts))
    close(vb.normalize(counts, StandardScaler()), StandardScaler().fit_transform(counts), 1e-12)


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda y: y.T, "shape"), (lambda y: y * np.nan, "NaN"), (lambda y: None, "returned nothing")],
)
def test_a_functions_bad_result_is_refused(counts, function, cause):
    with pytest.raises(vb.InputError, match=cause):
        vb.normalize(counts, function)


def test_genes_are_not_ranked_by_rounding_noise(counts):
    with pytest.raises(vb.InputError, match="same variance"):
        vb.normalize(counts, StandardScaler()).variable_genes(10)


def test_two_built_ins_cannot_share_a_name():
    assert registry.by_name(["log1p", "log1p"], str.upper) == {"LOG1P": "log1p"}
    with pytest.raises(RuntimeError, match="both called 'LOG1P'"):
        registry.by_name(["log1p", "Log1p"], str.upper)
