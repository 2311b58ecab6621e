"""`markers`, against SciPy, scanpy and the truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.stats import false_discovery_control, ttest_ind

import vstbench as vb


@pytest.mark.parametrize("spec", ["log1p", "pearson+pca[n=5]", "seurat", "seurat_sct"])
def test_it_is_welchs_test_on_the_marker_values(adata, spec):
    adata.obs.loc[adata.obs_names[:20], "donor"] = None
    z = vb.normalize(adata, spec).marker_values()
    values = np.asarray(z)
    inside, outside = adata.obs["donor"] == "a", adata.obs["donor"].isin(["b", "c"])
    test = ttest_ind(values[inside], values[outside], equal_var=False)
    counts = adata[:, z.genes].X.toarray()
    totals = [adata.X[cells.to_numpy()].sum() for cells in (inside, outside)]
    sums = [counts[cells].sum(axis=0) for cells in (inside, outside)]
    shares = [molecules / total + 0.5 / min(totals) for molecules, total in zip(sums, totals, strict=True)]

    table = vb.markers(adata, spec, "donor").query("group == 'a'")
    assert table["t"].is_monotonic_decreasing
    table = table.set_index("gene").loc[z.genes]
    np.testing.assert_allclose(table["t"], np.nan_to_num(test.statistic), atol=1e-5)
    np.testing.assert_allclose(
        table["adjusted_p"], false_discovery_control(np.nan_to_num(test.pvalue, nan=1)), atol=1e-5
    )
    np.testing.assert_allclose(table["log2_fold_change"], np.log2(shares[0] / shares[1]))
    np.testing.assert_allclose(table["detected"], (counts[inside] > 0).mean(axis=0))


def test_it_ranks_as_scanpy_does(adata):
    table = vb.markers(adata, "scanpy", "type")
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.tl.rank_genes_groups(adata, "type", method="t-test")
    assert list(table.query("group == 'x'")["gene"][:20]) == list(adata.uns["rank_genes_groups"]["names"]["x"][:20])


def test_residuals_give_the_true_fold_change():
    cells = vb.simulate("cell_types", cells=600, genes=2000, types=2, markers=10, fold=4)
    best = vb.markers(cells, "pearson", "cell_type").groupby("group").head(5)
    np.testing.assert_allclose(best["log2_fold_change"], 2, atol=0.3)


def test_a_gene_that_a_small_group_lacks_is_not_raised_in_it(adata):
    adata.obs["group"] = ["few"] * 3 + ["many"] * 297
    absent = vb.markers(adata, "pearson", "group").query("detected == 0")
    assert len(absent) > 50 and (absent["log2_fold_change"] < 0).all()


def test_the_command_writes_text_and_replaces_nothing(command, adata):
    adata.obs["type"] = adata.obs["type"].replace("x", "=1+1")
    adata.write_h5ad("cells.h5ad")
    arguments = "markers", "cells.h5ad", "--method", "pearson", "--groups"
    assert [command(*arguments, "type", "--out", "m.csv")[0] for _ in range(2)] == [0, 0]
    assert set(pd.read_csv("m.csv")["group"]) == {"'=1+1", "y"}

    before = Path("m.csv").read_bytes()
    refusals = {
        ("donor", "--out", "m.csv"): "--force",
        ("type", "--out", "m.tsv"): "end its name with .csv",
        ("type", "--cell-table", "m.csv", "--out", "m.csv", "--force"): "is the input",
        ("tipe", "--out", "n.csv"): "did you mean 'type'",
        ("mito", "--out", "n.csv"): "two groups of at least 3 cells",
    }
    for more, cause in refusals.items():
        status, _, err = command(*arguments, *more)
        assert (status, cause in err) == (2, True), err
    assert Path("m.csv").read_bytes() == before and not Path("n.csv").exists()
