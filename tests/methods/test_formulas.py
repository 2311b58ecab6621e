"""The methods and their compositions, against their formulas in dense NumPy."""

import numpy as np
import oracles
import pytest
from oracles import log1p, z_scores
from scipy import special

import vstbench as vb
from vstbench.methods import registry
from vstbench.methods.matrix import pca as pca_module


def pf(y, target=None):
    return np.expm1(log1p(y, target))


def centred(values):
    return values - values.mean(axis=1, keepdims=True)


def sized(values):
    return values / (values.sum(axis=1) / values.sum(axis=1).mean())[:, None]


def pflog(y):
    mean, variance = y.mean(axis=0), y.var(axis=0)
    return centred(np.log1p(4 * y * np.sum((variance - mean) * mean**2) / np.sum(mean**4)))


def deviance(y, theta):
    mu = np.outer(y.sum(axis=1), y.sum(axis=0)) / y.sum()
    rest = y - mu if theta is None else (y + theta) * np.log((y + theta) / (mu + theta))
    return np.sign(y - mu) * np.sqrt(2 * np.maximum(special.xlogy(y, y / mu) - rest, 0))


def top(values, n, by=None):
    return values[:, np.sort(np.argsort(-(values if by is None else by).var(axis=0))[:n])]


FORMULAS = {
    "pf": pf,
    "cpm": lambda y: pf(y, 1e6),
    "cp10k": lambda y: pf(y, 1e4),
    "sqrt": np.sqrt,
    "sqrt_pf[target=median]": lambda y: np.sqrt(pf(y, np.median(y.sum(axis=1)))),
    "log1p_raw": np.log1p,
    "log1p_cpm": lambda y: log1p(y, 1e6),
    "log1p_cp10k": lambda y: log1p(y, 1e4),
    "log1p_residual_genes": log1p,
    "pflog1ppf": lambda y: sized(log1p(y)),
    "pflog": pflog,
    "acosh": lambda y: np.arccosh(1 + 0.1 * pf(y)) / np.sqrt(0.05),
    "acosh[alpha=0]": lambda y: 2 * np.sqrt(pf(y)),
    "log_alpha[alpha=0.2]": lambda y: np.log1p(0.8 * pf(y)) / np.sqrt(0.2),
    "log_alpha[alpha=0]": lambda y: np.log1p(0.004 * pf(y)) / np.sqrt(0.001),
    "deviance": lambda y: deviance(y, 100),
    "deviance[theta=inf]": lambda y: deviance(y, None),
    "pearson_fitted[alpha=0]": lambda y: oracles.pearson(y, np.inf),
    "raw+size": pf,
    "log1p+hvg[n=50,by=variance]+zscore": lambda y: z_scores(top(log1p(y), 50)),
    "log1p+zscore+hvg[n=50,by=variance]": lambda y: z_scores(top(log1p(y), 50)),
    "log1p+hvg[n=50,by=pearson[theta=10]]": lambda y: top(log1p(y), 50, oracles.pearson(y, 10)),
    "log1p+size+centre+zscore": lambda y: z_scores(centred(sized(log1p(y)))),
    "pearson+zscore": lambda y: z_scores(oracles.pearson(y)),
    "pearson+zscore[clip=2]": lambda y: z_scores(oracles.pearson(y)).clip(-2, 2),
    "pearson + centre": lambda y: centred(oracles.pearson(y)),
}


LAZY = [
    *FORMULAS,
    "quantile_residuals",
    "nb_residuals",
    "scaled_biological",
    "glmpca[factors=6]",
    "sctransform_v2[covariates=mito]",
    "sctransform_v2[batch=donor]",
    "sctransform_v1+zscore+per_sample[column=donor]",
]


@pytest.mark.parametrize("spec", FORMULAS)
def test_a_method_follows_its_formula(counts, spec):
    y = counts[:, counts.any(axis=0)].astype(float)
    np.testing.assert_allclose(vb.normalize(y, spec), FORMULAS[spec](y), rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("spec", LAZY)
def test_sums_and_components_agree_with_the_dense_values(adata, spec, monkeypatch):
    z = vb.normalize(adata, spec)
    dense, cells, genes = np.asarray(z), [250, 3, 3, 90], [7, 2, 40]
    np.testing.assert_allclose(z.gene_variance().dropna(), dense.var(axis=0, ddof=1), rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(z[cells, genes], dense[np.ix_(cells, genes)], atol=1e-12)
    monkeypatch.setattr(pca_module, "FEW_CELLS", 0)
    for gram_genes, reused in (3000, 0), (10, 0), (10, 4.5 * dense.size), (10, 1e9):
        monkeypatch.setattr(pca_module, "GRAM_GENES", gram_genes)
        monkeypatch.setattr(pca_module, "REUSED_BYTES", reused)
        np.testing.assert_allclose(z.pca(3).variances, oracles.pca(dense, 3)[2], rtol=1e-4)


def test_scaling_is_for_all_but_residuals(counts):
    pca = vb.normalize(counts).pca(4, scale=True)
    np.testing.assert_allclose(pca.variances, oracles.pca(z_scores(log1p(counts)), 4)[2], rtol=1e-4)
    np.testing.assert_allclose((log1p(counts) - pca.mean) / pca.scale @ pca.loadings, pca.scores, atol=1e-8)
    for spec in "pearson", "sctransform_v2+hvg", "deviance":
        with pytest.raises(vb.InputError, match=r"residuals.*not scaled"):
            vb.normalize(counts, spec).pca(4, scale=True)


@pytest.mark.parametrize("cells", [2, 3, 9])
@pytest.mark.parametrize(
    "name", [name for name in registry.methods() if name not in oracles.EXTERNAL + oracles.CONTROLS]
)
def test_every_method_works_on_a_few_deep_meta_cells(name, cells):
    adata = vb.meta_cells(vb.simulate("cell_types", cells=900, genes=1000, depth=50000, types=cells), "cell_type")
    z = vb.normalize(adata, name)
    assert np.isfinite(z).all()
    assert z.pca(1, z.variable_genes(2000)).scores.shape == (cells, 1)


@pytest.mark.parametrize("spec", LAZY)
def test_a_methods_own_spec_makes_it_again(spec):
    assert vb.compose(vb.compose(spec).spec).settings() == vb.compose(spec).settings()


def test_steps_follow_a_function(counts):
    np.testing.assert_allclose(
        vb.normalize(counts, vb.compose(np.cbrt, "hvg[n=40]+zscore")), z_scores(top(np.cbrt(counts), 40)), atol=1e-9
    )
