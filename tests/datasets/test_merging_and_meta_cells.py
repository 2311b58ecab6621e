"""Joining data sets by gene, and summing cells."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import vstbench as vb
from vstbench.datasets import combining
from vstbench.datasets.counts import disk


@pytest.mark.parametrize("on_disk", [False, True])
def test_merging_joins_by_gene(adata, monkeypatch, tmp_path, on_disk):
    if on_disk:
        monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
    second = adata[100:, :5:-1].copy()
    second.var = pd.DataFrame(index=second.var["gene_ids"].to_numpy())
    second.obs_names = adata.obs_names[:200]
    second.write_h5ad(tmp_path / "two.h5ad")
    merged = vb.merge({"one": adata[:100], "two": tmp_path / "two.h5ad"})
    assert (adata.X[:, 6:] != merged.X).nnz == 0
    assert merged.var.equals(adata.var[6:])
    assert merged.obs["sample"].tolist() == ["one"] * 100 + ["two"] * 200
    assert merged.obs_names.is_unique
    assert merged.obs["mito"].tolist() == adata.obs["mito"].tolist()


def test_inputs_with_other_genes_are_not_merged(adata):
    other = ad.AnnData(adata.X, var=pd.DataFrame(index=[f"other{n}" for n in range(500)]))
    with pytest.raises(vb.InputError, match=r"cannot merge b with a.*share only 0"):
        vb.merge({"a": adata, "b": other})


def test_merge_on_the_command_line(command, adata):
    for donor in "abc":
        adata[adata.obs["donor"] == donor].write_h5ad(f"{donor}.h5ad")
    files, options = ["a.h5ad", "b.h5ad", "c.h5ad"], ["--method", "pearson", "--hvg", 40, "--out", "m.h5ad"]
    assert "--merge" in command("transform", *files, *options)[2]
    assert command("transform", *files, "--merge", *options)[0] == 0
    merged = ad.read_h5ad("m.h5ad")
    assert merged.obs["sample"].tolist() == merged.obs["donor"].tolist()
    assert (merged.layers["counts"] != adata[merged.obs_names].X).nnz == 0
    expected = vb.normalize(adata, "pearson", sample="donor").variable_genes(40)
    assert set(merged.var.query("highly_variable").index) == set(expected)
    assert command("transform", *files, "--merge", "--pooled", *options)[0] == 0
    assert ad.read_h5ad("m.h5ad").var["highly_variable"].sum() == 40
    assert command("run", *files, "--merge", "--methods", "raw", "--metrics", "depth.pc_r2", "--jobs", 1)[0] == 0
    assert pd.read_parquet("results/latest/scores.parquet")["sample"].fillna("").tolist() == ["", "", "a", "b", "c"]


@pytest.mark.parametrize("room", [1000, 10**6])
def test_meta_cells_are_sums(adata, counts, monkeypatch, room):
    monkeypatch.setattr(combining, "DENSE_ENTRIES", room)
    adata.obs.loc["cell0", "type"] = None
    meta = vb.meta_cells(adata, ["donor", "type"])
    groups = pd.DataFrame(counts).groupby([adata.obs[column].to_numpy() for column in ("donor", "type")])
    np.testing.assert_array_equal(meta.X.toarray(), groups.sum())
    assert meta.obs["n_cells"].tolist() == groups.size().tolist()
    assert (list(meta.obs), meta.obs_names[0]) == (["type", "donor", "n_cells"], "a, x")


def test_meta_cells_do_not_overflow():
    adata = ad.AnnData(sp.csr_matrix(np.full((3001, 2), 1_000_001, np.int32)), obs={"all": ["one"] * 3001})
    assert vb.meta_cells(adata, "all").X[0, 0] == 3001 * 1_000_001


def test_meta_cells_keep_the_markers_of_one_of_them(real):
    meta = vb.meta_cells(real("pbmc_facs"), "lineage")
    assert "GNLY" in vb.normalize(meta, "sctransform_v2").variable_genes(200)
    assert vb.run(meta[:3], "log1p", "depth.cell_sum_r2")["genes"][0] == (meta[:3].X.sum(axis=0) >= 5).sum()


def test_a_column_of_numbers_merges_with_one_of_text(adata, tmp_path):
    (other := adata.copy()).obs["donor"] = 1
    vb.merge([adata, other]).write_h5ad(tmp_path / "merged.h5ad")
    assert set(ad.read_h5ad(tmp_path / "merged.h5ad").obs["donor"]) == set("abc1")
