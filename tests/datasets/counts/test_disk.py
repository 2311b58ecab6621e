"""Counts on disk give what counts in memory give. The limits are lowered so that small files count as large."""

import gc
import pickle
import tempfile
import tracemalloc

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import vstbench as vb
from vstbench.datasets.counts import disk


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
    monkeypatch.setattr(disk, "REWRITE_ENTRIES", 5000)
    monkeypatch.setattr(disk, "SKIPPED_ENTRIES", 500)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def untidy(y):
    matrix = sp.csr_matrix(y[:, ::-1])
    return sp.csr_matrix((matrix.data, y.shape[1] - 1 - matrix.indices, matrix.indptr), y.shape)


LAYOUTS = [sp.csr_matrix, sp.csc_matrix, np.asarray, untidy]


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("layer", [None, "counts", "raw"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_in_blocks(tmp_path, scratch, counts, layout, layer, compression):
    adata = ad.AnnData(layout(counts if layer is None else np.log1p(counts)))
    if layer == "raw":
        adata.raw = ad.AnnData(layout(counts))
    elif layer:
        adata.layers[layer] = layout(counts)
    adata.write_h5ad(path := tmp_path / "a.h5ad", compression=compression)
    opened = vb.read_counts(path, layer=layer if compression else None)  # the counts are found, or named
    assert len(pickle.dumps(opened.store)) < 500
    assert (opened.store.path == path) == (layout is sp.csr_matrix and not compression)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(opened)).toarray(), counts)
    cells, genes = np.array([250, 3, 3, 4, 90, 299, 0]), np.array([7, 2, 400])
    np.testing.assert_array_equal(opened.take(cells, genes).toarray(), counts[np.ix_(cells, genes)])
    del opened
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bad_value_is_located(tmp_path, counts, layout):
    counts[280, 11] = -4
    ad.AnnData(layout(counts)).write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(vb.InputError, match="-4 at cell 280, gene 11"):
        vb.read_counts(tmp_path / "a.h5ad")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_run_gives_the_same_table(tmp_path, jobs):
    adata = vb.simulate("cell_types[cells=250,genes=400,markers=10,depth=300]")
    adata.write_h5ad(path := tmp_path / "a.h5ad", compression="gzip")
    options = {"methods": "pflogpf,sctransform_v1", "labels": "cell_type", "replicates": 1 + jobs % 2}
    on_disk = vb.run({"a": path}, jobs=jobs, **options)
    assert "failed" not in set(on_disk["status"])
    pd.testing.assert_frame_equal(on_disk, vb.run({"a": adata}, **options), rtol=1e-6)


@pytest.mark.parametrize("options", [[], ["--layer", "counts"]])
@pytest.mark.parametrize("antibodies", [0, 10])
def test_transform_writes_the_same_file(command, monkeypatch, counts, options, antibodies):
    adata = ad.AnnData(sp.csr_matrix(counts, dtype=np.int32), obsm={"X_umap": counts[:, :2], "X_pca": counts[:, :3]})
    adata.var["feature_types"] = ["Antibody Capture"] * antibodies + ["Gene Expression"] * (500 - antibodies)
    adata.layers.update(counts=adata.X * 2, logged=adata.X.log1p())
    adata.raw = adata.copy()
    adata.write_h5ad("a.h5ad")
    assert command("transform", "a.h5ad", "--method", "sctransform_v2", "--out", "disk.h5ad", *options)[0] == 0
    monkeypatch.setattr(disk, "MEMORY_ENTRIES", 10**9)
    assert command("transform", "a.h5ad", "--method", "sctransform_v2", "--out", "memory.h5ad", *options)[0] == 0

    actual, expected = ad.read_h5ad("disk.h5ad"), ad.read_h5ad("memory.h5ad")
    assert actual.X.dtype == expected.X.dtype
    np.testing.assert_allclose(actual.X.toarray(), expected.X.toarray(), rtol=1e-6)
    np.testing.assert_array_equal(actual.layers["counts"].toarray(), counts[:, antibodies:] * (2 if options else 1))
    pd.testing.assert_frame_equal(actual.var, expected.var, check_categorical=False)
    for key in "X_pca", "X_umap":
        np.testing.assert_allclose(actual.obsm[key], expected.obsm[key], atol=1e-3)
    assert list(actual.obsm) == list(expected.obsm)
    assert antibodies or list(actual.layers) == list(expected.layers)


def test_a_file_that_changes_is_an_error(tmp_path, counts):
    ad.AnnData(sp.csr_matrix(counts)).write_h5ad(path := tmp_path / "a.h5ad")
    z = vb.normalize(path, "pearson")
    with path.open("ab") as file:
        file.write(b"\0")
    with pytest.raises(vb.InputError, match="has changed"):
        z.gene_variance()


def test_memory_does_not_follow_the_size_of_the_file(command, tmp_path):
    tracemalloc.start()
    assert command("simulate", "null[cells=25000,genes=2000,depth=20000]", "--out", "a.h5ad")[0] == 0
    for method in "sctransform_v1[n_genes=300]", "pearson":
        assert command("transform", "a.h5ad", "--method", method, "--hvg", 100, "--pcs", 5, "--out", "b.h5ad")[0] == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "a.h5ad").stat().st_size / 2
