"""The built-in simulations hold the truth that they state."""

import numpy as np
import pandas as pd
import pytest

import vstbench as vb
from vstbench.simulations.designs import SUITE


def expected_counts(adata):
    return adata.obs[["true_depth"]].to_numpy() * adata.varm["true_fractions"].T.loc[adata.obs["cell_type"]].to_numpy()


@pytest.mark.parametrize("name", SUITE)
def test_the_truth_describes_the_counts(name):
    adata = vb.simulate(name, cells=600, genes=800)
    mu = expected_counts(adata)
    residuals = (adata.X.toarray() - mu) / np.sqrt(mu + mu**2 / adata.var["true_theta"].to_numpy())
    assert residuals[mu > 0.1].mean() == pytest.approx(0, abs=0.01)
    assert residuals[mu > 0.1].var() == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(adata.var["true_fraction"], mu.sum(axis=0) / mu.sum())


def test_the_seed_decides_the_draw():
    first, again, other = (vb.simulate("null[cells=300,genes=100]", seed=seed).X for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


def test_a_rare_type_has_its_size_and_fold_change():
    adata = vb.simulate("rare[size=30,fold=5,markers=12]", cells=500)
    ratio = adata.varm["true_fractions"].eval("rare / common")
    assert adata.obs["true_rare"].sum() == 30
    np.testing.assert_allclose(ratio / ratio.min(), np.where(adata.var["true_marker"], 5, 1))
    assert adata.var["true_marker"].sum() == 12


def test_low_depth_is_the_low_rna_types_own():
    adata = vb.simulate("low_rna[rna=0.25]", genes=500)
    depth = pd.Series(adata.X.sum(axis=1).A1).groupby(adata.obs["cell_type"].to_numpy()).median()
    assert depth["low_rna"] / depth["common"] == pytest.approx(0.25, rel=0.1)


def test_a_matched_null_has_the_margins_and_no_biology(shared, real):
    pbmc, null = real("pbmc3k"), vb.simulate(f"matched_null[data={shared / 'data' / 'pbmc3k.h5ad'}]")
    assert null.var_names.equals(pbmc.var_names)
    for axis in 0, 1:
        assert np.corrcoef(pbmc.X.sum(axis=axis).A1, null.X.sum(axis=axis).A1)[0, 1] > 0.99
    variance = vb.normalize(null, "pearson").gene_variance()[null.X.mean(axis=0).A1 > 0.1]
    assert variance.max() < 1.5
    assert (vb.simulate("matched_null", data=pbmc).X != null.X).nnz == 0


def test_two_samples_differ_in_depth_and_in_composition_and_in_nothing_else():
    adata = vb.simulate("samples[cells=6000,genes=300,types=3,markers=10,shallow=0.4,imbalance=4]")
    obs = adata.obs.assign(depth=adata.X.sum(axis=1).A1)
    assert obs["sample"].value_counts().to_dict() == {"deep": 3000, "shallow": 3000}
    depth = obs.groupby("sample")["depth"].median()
    assert depth["shallow"] / depth["deep"] == pytest.approx(0.4, rel=0.05)
    shares = pd.crosstab(obs["sample"], obs["cell_type"], normalize="index")
    np.testing.assert_allclose(shares, np.array([[4, 2, 1], [1, 2, 4]]) / 7, atol=0.025)

    mu = expected_counts(adata)
    residuals = (adata.X.toarray() - mu) / np.sqrt(mu + mu**2 / adata.var["true_theta"].to_numpy())
    for cells in obs.groupby(["sample", "cell_type"]).indices.values():
        by_gene = residuals[cells].mean(axis=0) * np.sqrt(len(cells))
        assert by_gene.var() == pytest.approx(1, abs=0.25)
