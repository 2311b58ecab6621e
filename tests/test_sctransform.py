import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import vstbench as vb
from vstbench.methods.sctransform.bandwidth import sheather_jones

VERSIONS = ["v1", "v2"]


def golden(shared, name, version):
    return pd.read_csv(shared / "golden" / f"{name}_{version}.csv.gz", index_col="gene")


def top_shared(z, expected):
    return np.isin(z.variable_genes(2000), expected["residual_variance"].nlargest(2000).index).mean()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["pbmc3k", "celllines_dropseq"])
def test_agrees_with_r(shared, real, name, version):
    expected = golden(shared, name, version)
    z = vb.normalize(real(name), f"sctransform_{version}[n_genes=all,n_cells=all]")
    assert list(z.genes) == list(expected.index)
    error = (z.gene_variance().dropna() / expected["residual_variance"] - 1).abs()
    assert error.median() < 0.005
    assert error.quantile(0.99) < 0.02
    assert top_shared(z, expected) >= 0.99

    fitted = z.model.gene_params_
    assert fitted["raw_theta"].isna().equals(expected["raw_theta"].isna())
    assert np.isinf(fitted["theta"]).equals(np.isinf(expected["theta"]))
    assert (fitted["raw_theta"] / expected["raw_theta"] - 1).abs().quantile(0.99) < 1e-4
    cells = expected[["residual_cell0", "residual_cell1", "residual_cell2"]].T.to_numpy()
    assert np.quantile(np.abs(z[:3] - cells), 0.99) < 0.02


@pytest.mark.parametrize("version", VERSIONS)
def test_default_sampling_keeps_rs_genes(shared, real, version):
    z = vb.normalize(real("pbmc3k"), f"sctransform_{version}")
    assert z.model.gene_params_["raw_theta"].notna().sum() == 2000
    assert top_shared(z, golden(shared, "pbmc3k", version)) >= 0.96


@pytest.mark.parametrize("depth_sd", [0.5, 2])
def test_raw_v1_coefficients_agree_with_statsmodels(depth_sd):
    y = vb.simulate("cell_types", cells=400, genes=600, depth=5000, depth_sd=depth_sd).X.toarray()
    fitted = vb.normalize(y, "sctransform_v1").model.gene_params_.iloc[::10]
    design = sm.add_constant(np.log10(y.sum(axis=1)))
    expected = [sm.GLM(y[:, gene], design, sm.families.Poisson()).fit(tol=1e-12).params for gene in fitted.index]
    np.testing.assert_allclose(fitted[["raw_intercept", "raw_slope"]], expected, rtol=1e-6)


def test_v1s_slope_converges_on_nearly_equal_depths():
    rng = np.random.default_rng(0)
    y = rng.multinomial(rng.integers(5000, 5003, 300), rng.dirichlet(np.full(500, 0.5)))
    slopes = vb.normalize(y, "sctransform_v1").model.gene_params_["raw_slope"].abs().nlargest(20).iloc[10:]
    design = sm.add_constant(np.log10(y.sum(axis=1) / 5001))
    expected = [sm.GLM(y[:, gene], design, sm.families.Poisson()).fit(tol=1e-12).params[1] for gene in slopes.index]
    np.testing.assert_allclose(slopes, np.abs(expected), rtol=1e-4)


def test_raw_v2_theta_maximises_the_adjusted_likelihood_of_large_counts():
    y = vb.simulate("null", cells=200, genes=60, depth=200_000, theta=4).X.toarray()
    depth = y.sum(axis=1)
    for gene, theta in vb.normalize(y, "sctransform_v2").model.gene_params_["raw_theta"].dropna().iloc[::6].items():
        own = y[:, gene]
        family = sm.families.NegativeBinomial(alpha=(own.var(ddof=1) - own.mean() / depth.mean()) / own.mean() ** 2)
        mu = sm.GLM(own, np.ones(200), family, offset=np.log(depth)).fit(tol=1e-12).mu

        def loss(t, own=own, mu=mu):
            return 0.495 * np.log((mu / (1 + mu / t)).sum()) - stats.nbinom.logpmf(own, t, t / (t + mu)).sum()

        assert theta == pytest.approx(optimize.minimize_scalar(loss, bounds=(0.1, 100)).x, rel=1e-4)


def test_the_bandwidth_agrees_with_rs_bw_sj():
    x = stats.gamma.ppf((np.arange(500) + 0.5) / 500, 2)  # in R: bw.SJ(qgamma(ppoints(500), 2))
    assert sheather_jones(x) == pytest.approx(0.2735, rel=0.01)


@pytest.mark.parametrize("depth", [300, 30_000])
def test_v2s_floor_follows_the_median_count(depth):
    y = vb.simulate("null", cells=200, genes=400, depth=depth, theta=5).X.toarray()
    z = vb.normalize(y, "sctransform_v2")
    params, modelled = z.model.gene_params_, y[:, z.genes]
    mu = np.exp(params["intercept"].to_numpy() + np.outer(np.log10(y.sum(axis=1)), params["slope"]))
    variance = np.maximum(mu + mu**2 / params["theta"].to_numpy(), (np.median(modelled[modelled > 0]) / 5) ** 2)
    np.testing.assert_allclose(z, np.clip((modelled - mu) / np.sqrt(variance), -(200**0.5), 200**0.5), atol=1e-9)


@pytest.mark.parametrize("spec", ["pearson", "sctransform_v1", "sctransform_v2"])
def test_residual_variance_is_one_on_a_null(spec):
    null = vb.simulate("null[theta=100]")
    expressed = np.asarray(null.X.mean(axis=0)).ravel() > 0.1
    assert 0.9 < vb.normalize(null, spec).gene_variance()[expressed].median() < 1.1


@pytest.mark.parametrize("theta", [2, 10])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_fits_recover_the_truth(version, theta):
    null = vb.simulate("null", theta=theta)
    fitted = vb.normalize(null, f"sctransform_{version}").model.gene_params_.query("gmean > 0.5")
    fraction = np.exp(fitted["intercept"] + fitted["slope"] * np.log10(2500)) / 2500
    assert fitted["theta"].median() == pytest.approx(theta, rel=0.1)
    assert fitted["slope"].median() == pytest.approx(np.log(10), rel=0.02)
    assert (fraction / null.var["true_fraction"] - 1).abs().median() < 0.1


def test_equal_depths_leave_v1_no_slope_and_v2_finite():
    rng = np.random.default_rng(0)
    y = rng.multinomial(1000, rng.dirichlet(np.full(500, 0.5)), 300)
    with pytest.raises(vb.InputError, match="same depth"):
        vb.normalize(y, "sctransform_v1")
    assert np.isfinite(vb.normalize(y, "sctransform_v2")).all()


@pytest.mark.parametrize("version", VERSIONS)
def test_too_few_genes_are_refused(counts, version):
    with pytest.raises(vb.InputError, match="too few genes"):
        vb.normalize(counts[:, :6] + 1, f"sctransform_{version}")
