"""The code that the report offers is run, and gives the pipeline that was judged."""

import shlex
import subprocess
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.io
from r_programs import rscript_with

import vstbench as vb
from vstbench.reporting import tool_code
from vstbench.reporting.snippets import snippets
from vstbench.results.merging import as_results
from vstbench.verdict.advice import Advice

COMPONENTS = 10


def offered(provenance, method, purpose="clustering"):
    """As if this method were recommended."""
    dataset = provenance["datasets"][0]["name"]
    advice = Advice(dataset, purpose, "", {}, f"{method}+pca[n={COMPONENTS}]", method, is_change=True)
    return dict(snippets(advice, provenance))


def executed(code, **names):
    exec(code, names)
    return names


@pytest.mark.parametrize(
    ("arguments", "method"),
    [
        (["it's $HOME; a.h5ad"], "pearson"),
        (["a.h5ad", "--layer", "half", "--min-genes", "100"], "pearson"),
        (["a.h5ad", "--max-mito", "0.002", "--mito-genes", "Gene1,Gene2"], "pearson"),
        (["--", "-a.h5ad"], "pearson"),
        (["a.h5ad", "b.h5ad", "--merge"], "pearson+per_sample"),
        (["a.h5ad", "--sample", "donor", "--mads", "1.5"], "pearson"),
        (["a.h5ad", "--meta-cells", "many", "--sample", "type"], "pearson"),
        (["cell_types[cells=150,genes=600]", "--labels", "cell_type"], "pearson"),
    ],
)
def test_the_command_and_the_python_get_the_cells_of_the_run(command, no_workers, adata, arguments, method):
    adata.obs["leiden"] = adata.obs["type"]
    adata.obs["many"] = (np.arange(300) % 20).astype(str)
    adata.X = adata.X.multiply(np.arange(300)[:, None] > 0).tocsr()  # a run drops this empty cell by itself
    adata.layers["half"] = adata.X.copy()
    adata.layers["half"].data = (adata.X.data + 1) // 2
    for name in "it's $HOME; a", "-a", "a", "b":
        adata.write_h5ad(f"{name}.h5ad")
    options = "--methods", "pearson", "--metrics", "depth.cell_sum_r2", "--out", "run"
    status, _, err = command("run", *options, *arguments)
    assert status == 0, err
    provenance = vb.Results.read("run").provenance

    codes = offered(provenance, method)
    status, _, err = command(*shlex.split(codes["Command"])[1:])
    assert status == 0, err
    written, returned = ad.read_h5ad("transformed.h5ad"), executed(codes["Python"])["adata"]
    assert written.obsm["X_pca"].shape == (provenance["datasets"][0]["filtered_shape"][0], COMPONENTS)
    assert written.uns["vstbench"]["method"] == f"{method}+pca[n={COMPONENTS}]"
    np.testing.assert_allclose(returned.obsm["X_pca"], written.obsm["X_pca"], atol=1e-4)

    codes = offered(provenance, method, "reading markers")
    status, _, err = command(*shlex.split(codes["Command"])[1:])
    assert status == 0, err
    np.testing.assert_allclose(pd.read_csv("markers.csv")["t"], executed(codes["Python"])["markers"]["t"], atol=1e-6)


def test_markers_of_cells_without_clusters_follow_on_from_the_transform(command, no_workers, adata):
    adata.write_h5ad("a.h5ad")
    assert command("run", "a.h5ad", "--methods", "pearson", "--metrics", "depth.cell_sum_r2", "--out", "run")[0] == 0
    provenance = vb.Results.read("run").provenance
    clustered = executed(offered(provenance, "pearson")["Python"])["adata"]
    clustered.obs["leiden"] = clustered.obs["type"]
    clustered.write_h5ad("clustered.h5ad")

    codes = offered(provenance, "pearson", "reading markers")
    assert command(*shlex.split(codes["Command"])[1:])[0] == 0
    expected = vb.markers(adata, f"pearson+pca[n={COMPONENTS}]", "type")["t"]
    np.testing.assert_allclose(pd.read_csv("markers.csv")["t"], expected)
    np.testing.assert_allclose(executed(codes["Python"], adata=clustered)["markers"]["t"], expected)


def test_objects_get_python_alone(adata):
    def root(counts):
        return np.sqrt(counts)

    scores = vb.run(adata, {"root": root, "scanpy": "pearson"}, "depth.cell_sum_r2", sample="donor")
    provenance = as_results(scores).provenance
    (code,) = offered(provenance, "root+per_sample[column=donor]").values()
    assert executed(code, adata=adata, root=root)["adata"].obsm["X_pca"].shape == (300, COMPONENTS)
    renamed = offered(provenance, "scanpy")
    assert "Command" not in renamed and "'pearson+pca[n=10]'" in renamed["Python"] and "pearson" in renamed["scanpy"]


@pytest.fixture(scope="module")
def cells():
    cells = vb.simulate("cell_types", cells=300, genes=3600, types=4, markers=40)
    cells.var_names = cells.var_names.str.replace("_", "")  # which Seurat would change
    cells.obs["leiden"] = cells.obs["cell_type"]
    return ad.AnnData(cells.X.astype(np.float32), cells.obs[["leiden"]], cells.var[[]])


@pytest.fixture(scope="module")
def provenance(cells):
    return as_results(vb.run(cells, "raw", "depth.cell_sum_r2")).provenance


@pytest.mark.parametrize("method", ["raw", "scanpy", "seurat_sct", "pearson[theta=10,clip=5]", "root"])
def test_advice_on_genes_takes_the_genes_and_not_the_values(cells, method):
    def root(counts):
        return np.sqrt(counts)

    given = root if method == "root" else method
    provenance = as_results(vb.run(cells, {method: given}, "depth.cell_sum_r2")).provenance
    result = executed(offered(provenance, method, "choosing genes")["Python"], adata=cells, root=root)["adata"]
    own = vb.transform(cells, vb.compose(given, "pca[n=2]")).var.query("highly_variable").index
    assert list(result.var.query("highly_variable").index) == list(own)
    expected = vb.normalize(cells, "log1p").pca(1, own).scores[:, 0]
    assert abs(np.corrcoef(result.obsm["X_pca"][:, 0], expected)[0, 1]) > 0.9999


def assert_is_our_pipeline(cells, method, genes, scores, correlation=0.999):
    ours = vb.transform(cells, f"{method}+pca[n={COMPONENTS}]")
    assert scores.shape == ours.obsm["X_pca"].shape
    assert len(genes) == ours.var["highly_variable"].sum()
    assert ours.var.loc[genes, "highly_variable"].mean() >= 0.99
    for component in range(3):
        assert abs(np.corrcoef(scores[:, component], ours.obsm["X_pca"][:, component])[0, 1]) > correlation


def our_markers(cells, method):
    return list(vb.markers(cells, f"{method}+pca[n={COMPONENTS}]", "leiden").query("group == 'type_0'")["gene"][:20])


@pytest.mark.parametrize("method", tool_code.SCANPY)
def test_scanpy_gives_the_same_pipeline(cells, provenance, method):
    theirs = executed(offered(provenance, method)["scanpy"], adata=cells.copy())["adata"]
    assert_is_our_pipeline(cells, method, theirs.var.query("highly_variable").index, theirs.obsm["X_pca"])

    code = offered(provenance, method, "reading markers").get("scanpy")
    assert (code is None) == (method == "pearson")
    if code is not None:
        ranked = executed(code, adata=cells.copy())["adata"].uns["rank_genes_groups"]["names"]
        assert list(ranked["type_0"][:20]) == our_markers(cells, method)


def test_seurat_gives_the_same_pipeline(cells, provenance, tmp_path):
    rscript = rscript_with("Seurat", "5.0")
    if rscript is None:
        pytest.skip("R with Seurat 5 or later is not installed")
    scipy.io.mmwrite(tmp_path / "counts.mtx", cells.X.T)
    cells.var_names.to_series().to_csv(tmp_path / "genes.txt", index=False, header=False)
    cells.obs["leiden"].to_csv(tmp_path / "clusters.txt", index=False, header=False)
    lines = [
        'counts <- as(Matrix::readMM("counts.mtx"), "CsparseMatrix")',
        'dimnames(counts) <- list(readLines("genes.txt"), paste0("cell", 1:ncol(counts)))',
        'clusters <- readLines("clusters.txt")',
        "whole <- counts",
    ]
    # Without glmGamPoi, SCTransform takes long for each gene. Its choice of genes has a test of its own.
    n_genes = {method: 400 if "sct" in method else cells.n_vars for method in tool_code.SEURAT}
    for method in tool_code.SEURAT:
        lines += [f"counts <- whole[1:{n_genes[method]}, ]", offered(provenance, method)["Seurat"]]
        lines.append(f'writeLines(VariableFeatures(cells), "{method}.txt")')
        lines.append(f'write.csv(Embeddings(cells, "pca"), "{method}.csv", row.names = FALSE)')
    for method in "seurat", "seurat_sct":
        lines += ["counts <- whole[1:200, ]", offered(provenance, method, "reading markers")["Seurat"]]
        lines.append(f'write.csv(markers, "{method} markers.csv")')
    (tmp_path / "check.R").write_text("\n".join(lines), "utf-8")
    done = subprocess.run([rscript, "check.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    for method in tool_code.SEURAT:
        genes = Path(tmp_path, f"{method}.txt").read_text("utf-8").split()
        scores = pd.read_csv(tmp_path / f"{method}.csv").to_numpy()
        correlation = 0.99 if "sct" in method else 0.999
        assert_is_our_pipeline(cells[:, : n_genes[method]], method, genes, scores, correlation)
    for method in "seurat", "seurat_sct":
        theirs = pd.read_csv(tmp_path / f"{method} markers.csv").query("cluster == 'type_0' and avg_log2FC > 0")
        assert theirs["gene"].iloc[0] == our_markers(cells[:, :200], method)[0]
