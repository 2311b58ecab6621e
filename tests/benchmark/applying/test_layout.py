"""A result is ready for scanpy, and is still an input for vstbench."""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp

import vstbench as vb
from vstbench.datasets.counts import disk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def logs(counts, target=None, depth=None):
    depth = counts.sum(axis=1) if depth is None else depth
    return np.log1p(counts * (target or depth.mean()) / depth[:, None])


def assert_close(matrix, expected):
    assert sp.issparse(matrix)
    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-5)


def assert_same(first, second):
    assert (sp.csr_array(first) != sp.csr_array(second)).nnz == 0


def layers_of(result):
    return set(result.layers) - {None}


@pytest.fixture(params=["python", "command", "large file"])
def transform(request, command, monkeypatch):
    """By each way in."""
    if request.param == "large file":
        monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
        monkeypatch.setattr(disk, "REWRITE_ENTRIES", 5000)
    paths = (f"{number}.h5ad" for number in range(100))

    def call(data, spec):
        if request.param == "python":
            return vb.transform(data, spec, hvg=100, pcs=5)
        source, out = next(paths), next(paths)
        data.copy().write_h5ad(source)
        status, _, err = command("transform", source, "--method", spec, "--hvg", 100, "--pcs", 5, "--out", out)
        assert status == 0, err
        return ad.read_h5ad(out)

    return call


@pytest.fixture
def rare(adata, counts):
    """The last 20 genes are each in three cells, so neither +pca nor sctransform models them."""
    counts[:, -20:] = 0
    for gene in range(1, 21):
        counts[3 * gene : 3 * gene + 3, -gene] = 1, 2, 9
    adata.X = sp.csr_matrix(counts)
    return adata


def with_raw(adata, kind):
    """With a stale base for the logarithms, too."""
    adata.uns["log1p"] = {"base": 2}
    if kind == "counts":
        adata.raw = adata.copy()
    elif kind == "wider logs":
        adata.raw = ad.AnnData(adata.X.log1p() / np.log(2), adata.obs[[]], adata.var, varm={"mine": np.eye(500, 2)})
        return adata[:, :-5].copy()
    return adata


@pytest.mark.parametrize("raw", ["none", "counts", "wider logs"])
def test_the_clustering_tutorial_finds_scanpys_own_markers(transform, adata, raw):
    given = with_raw(adata, raw)
    expected = ad.AnnData(given.X.astype(float), var=given.var.copy(), obs=given.obs[[]])
    sc.pp.normalize_total(expected)
    sc.pp.log1p(expected)
    sc.pp.highly_variable_genes(expected, n_top_genes=100)

    result = transform(given, "scanpy")
    assert_same(result.layers["counts"], given.X)
    for column in "means", "dispersions", "dispersions_norm", "highly_variable":
        np.testing.assert_allclose(result.var[column], expected.var[column], atol=1e-4)
    sc.pp.neighbors(result, method="gauss", transformer="sklearn")  # UMAP's would compile for a minute
    sc.tl.leiden(result, flavor="igraph", n_iterations=2, resolution=0.1)
    expected.obs["leiden"] = result.obs["leiden"]
    tables = []
    for data in result, expected:
        sc.tl.rank_genes_groups(data, "leiden", method="wilcoxon")
        table = sc.get.rank_genes_groups_df(data, result.obs["leiden"].iloc[0])
        tables.append(table.set_index("names"))
    assert set(tables[0].index[:10]) < set(adata.var_names[:25])
    ours, theirs = (table["logfoldchanges"].sort_index() for table in tables)
    pd.testing.assert_series_equal(ours, theirs, atol=1e-4, check_dtype=False)
    dots = [sc.pl.DotPlot(data, ["Gene1", "Gene2"], "leiden").dot_color_df for data in (result, expected)]
    np.testing.assert_allclose(*dots, rtol=1e-5)


def test_scanpys_plots_show_the_results_genes_and_components(adata):
    result = vb.transform(adata, "pearson", hvg=100, pcs=5)
    axes = sc.pl.highly_variable_genes(result, show=False)
    chosen = result.var.loc[result.var["highly_variable"], ["means", "dispersions"]]
    np.testing.assert_allclose(axes.collections[0].get_offsets(), chosen)
    axes = sc.pl.pca(result, color="Gene1", annotate_var_explained=True, sort_order=False, show=False)
    np.testing.assert_allclose(axes.collections[0].get_offsets(), result.obsm["X_pca"][:, :2])
    sc.pl.pca_variance_ratio(result, n_pcs=5, show=False)
    sc.pl.pca_loadings(result, show=False)
    assert plt.gcf().axes[0].texts[0].get_text() == result.var_names[result.varm["PCs"][:, 0].argmax()]
    plt.close("all")


def test_the_loadings_place_x_as_ingest_does(adata):
    result = vb.transform(adata, "scanpy", hvg=100, pcs=5)
    values = result.X.toarray()
    np.testing.assert_allclose((values - values.mean(axis=0)) @ result.varm["PCs"], result.obsm["X_pca"], atol=1e-3)


@pytest.mark.parametrize(
    "spec",
    ["log1p_cp10k", "seurat", "standardised+centre", "log1p_cp10k+hvg[n=50]+zscore", "seurat+per_sample[column=donor]"],
)
def test_x_holds_a_pipelines_own_logarithms(adata, counts, spec, caplog):
    result = vb.transform(adata, spec, pcs=2)
    assert_close(result.X, logs(counts, 1e4))
    assert f"on which {spec} tests markers" in result.uns["vstbench"]["X"]
    assert f"X holds {result.uns['vstbench']['X']}." in caplog.text
    assert "different depths" not in caplog.text


@pytest.mark.parametrize(
    "spec",
    ["raw", "pearson+pca[n=2]", "pflogpf[target=10]", "pflog1ppf", "log_alpha", "sqrt+zscore", "shuffled", np.sqrt],
)
def test_x_holds_log1p_for_any_other(rare, counts, spec, caplog):
    result = vb.transform(rare, spec, pcs=2)
    assert_close(result.X, logs(counts))
    assert "X holds the values of log1p, since" in caplog.text


@pytest.mark.parametrize("spec", ["osca", "scran", "log1p_raw", "seurat_sct", "seurat_sct+per_sample[column=donor]"])
def test_x_holds_the_marker_values(adata, spec):
    markers = vb.normalize(adata, spec).marker_values()
    assert_close(vb.transform(adata, spec, pcs=2)[:, markers.genes].X, markers[:])


def test_genes_that_pca_hides_get_the_same_formula(transform, rare, counts, caplog):
    is_kept = (counts > 0).sum(axis=0) >= 5
    result = transform(rare, "seurat+pca[n=5]")
    assert_close(result.X, logs(counts, 1e4, depth=counts[:, is_kept].sum(axis=1)))
    assert f"the {(~is_kept).sum()} genes that it does not model" in caplog.text


def test_genes_without_corrected_counts_are_on_their_scale(rare, counts):
    corrected = vb.normalize(rare, "seurat_sct").corrected_counts()
    factors = corrected.X.sum(axis=1).A / rare[:, corrected.var_names].X.sum(axis=1).A
    assert_close(vb.transform(rare, "seurat_sct", pcs=2).X[:, -20:], np.log1p(counts[:, -20:] * factors))


def test_a_stored_fit_gives_its_own_target_whatever_the_genes(adata, counts):
    model = vb.normalize(adata[:50, :400], "log1p").model
    result = vb.transform(adata[:, ::-1], model=model, pcs=2)
    depth = counts[:, :400].sum(axis=1)
    assert_close(result.X, logs(counts, depth[:50].mean(), depth)[:, ::-1])


def test_a_plug_in_may_declare_its_logarithms(adata, counts):
    def mine(y, shift=0):
        return np.log1p(3 * y) - shift

    mine.has_log_markers = True
    assert_close(vb.transform(adata, mine, pcs=2).X, np.log1p(3 * counts))
    mine.__defaults__ = (1,)
    with pytest.raises(vb.InputError, match="never negative"):
        vb.transform(adata, mine, pcs=2)


@pytest.mark.parametrize("spec", ["log1p", "scanpy", "osca", "seurat", "seurat_sct"])
def test_a_deeper_sample_shows_no_fold_change(adata, counts, spec):
    is_deep = (adata.obs["donor"] == "a").to_numpy()
    adata.X = sp.csr_matrix(np.where(is_deep[:, None], counts, np.random.default_rng(0).binomial(counts, 0.4)))
    scaled = vb.transform(adata, spec, sample="donor", pcs=2).X.expm1()
    assert abs(np.median(scaled[is_deep].sum(axis=1).A1) / np.median(scaled[~is_deep].sum(axis=1).A1) - 1) < 0.05


def test_raw_and_other_counts_are_kept_under_other_names(transform, adata):
    given = with_raw(adata, "wider logs")
    given.layers["counts"] = 2 * given.X
    result = transform(given, "log1p")
    assert result.raw is None
    assert_same(result.obsm["original_raw"], given.raw.X)
    assert result.uns["original_raw_var"]["gene_ids"].tolist() == given.raw.var["gene_ids"].tolist()
    assert_same(result.uns["original_raw_varm"]["mine"], given.raw.varm["mine"])
    assert_same(result.layers["original_counts"], 2 * given.X)
    assert (result.uns["original_log1p"]["base"], result.uns["log1p"]["base"]) == (2, None)
    assert_same(vb.read(result).X, given.X)


@pytest.mark.parametrize("place", ["counts", "umis", "raw"])
def test_an_input_that_was_logged_keeps_its_values(adata, counts, tmp_path, place):
    given = ad.AnnData(adata.X.log1p() / np.log(2), adata.obs, adata.var, {"log1p": {"base": 2}})
    if place == "raw":
        given.raw = adata
    else:
        given.layers[place] = adata.X
    given.write_h5ad(tmp_path / "a.h5ad")
    result = vb.transform(tmp_path / "a.h5ad", "log1p", pcs=2)
    assert_close(result.X, logs(counts))
    assert_same(result.layers["counts"], counts)
    assert_same(result.layers["original_X"], given.X)
    assert (result.raw, result.uns["log1p"]["base"]) == (None, None)


def test_no_copy_of_the_counts_or_the_logarithms_piles_up(transform, adata, counts):
    adata.layers["counts"] = counts.astype(float)
    adata.raw = adata.copy()
    some = transform(adata, "scanpy")[::-2].copy()
    result = transform(transform(some, "pearson"), "seurat")
    assert layers_of(result) == {"counts"}
    assert not {"original_raw", "original_log1p"} & {*result.obsm, *result.uns}
    assert_same(result.layers["counts"], counts[::-2])
    assert_close(result.X, logs(counts[::-2], 1e4))


def test_logarithms_that_someone_changed_are_kept(transform, adata):
    first = transform(adata, "log1p")
    first.X.data[-1] += 1
    assert_same(transform(first, "log1p").layers["original_X"], first.X)


def test_counts_that_someone_put_into_x_are_read(transform, adata):
    first = transform(adata, "log1p")
    first.X = adata.X + adata.X.sign()
    second = transform(first, "log1p")
    assert_same(second.layers["counts"], first.X)
    assert_same(second.layers["original_counts"], adata.X)


@pytest.mark.parametrize("mark", ["none", "trusted_counts", "fractional_counts"])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_result_is_an_input(adata, tmp_path, mark, in_file):
    """Beside another layer of counts, and with marks under which its logarithms would pass for counts."""
    adata.layers["other"] = 2 * adata.X
    adata.uns[mark] = True
    source = result = vb.transform(adata, "pearson", pcs=3)
    if in_file:
        result.write_h5ad(source := tmp_path / "t.h5ad")
    assert_same(vb.read(source).X, adata.X)
    np.testing.assert_array_equal(vb.normalize(source, "raw"), adata.X.toarray())
    assert vb.load(source).spec == "pearson"
    np.testing.assert_allclose(vb.reference(source).project(source).scores, result.obsm["X_pca"], atol=1e-3)
    np.testing.assert_array_equal(vb.transform(source, "pearson", pcs=3).obsm["X_pca"], result.obsm["X_pca"])
    scores = [vb.run([data], methods=["raw"], metrics=["depth.pc_r2"], replicates=1) for data in (source, adata)]
    assert scores[0]["value"].tolist() == scores[1]["value"].tolist()
    with pytest.raises(vb.InputError, match="X holds the logarithms of an earlier result"):
        vb.read(source, layer="X")


def test_a_result_without_its_counts_is_refused(adata):
    result = vb.transform(vb.read(adata, trust_counts=True), "log1p", pcs=2)
    del result.layers["counts"]
    with pytest.raises(vb.InputError, match="X holds the logarithms"):
        vb.normalize(result)


def test_merged_results_do_not_stack_the_raw_of_different_genes(adata):
    results = []
    for genes in adata.var_names, adata.var_names[::-1]:
        adata.raw = ad.AnnData(adata.X.log1p(), var=pd.DataFrame(index=genes))
        results.append(vb.transform(adata, "log1p", pcs=2))
    merged = vb.merge(results)
    assert_same(merged.X, sp.vstack([adata.X, adata.X]))
    assert "original_raw" not in merged.obsm


@pytest.mark.parametrize(("spec", "target"), [("seurat", 1e4), ("pearson", None)])
def test_a_projection_has_the_same_layout(command, adata, counts, spec, target):
    adata[:, :450].write_h5ad("reference.h5ad")
    query = adata[:, 20:].copy()
    query.raw = query.copy()
    query.write_h5ad("query.h5ad")
    assert command("project", "reference.h5ad", "query.h5ad", "--method", spec, "--out", "p.h5ad")[0] == 0
    written = ad.read_h5ad("p.h5ad")
    coverage = counts[:, 20:450].sum() / counts[:, :450].sum()
    depth = counts[:, 20:450].sum(axis=1) / coverage if target else None
    assert_close(written.X, logs(counts[:, 20:], target, depth))
    assert written.raw is None
    assert_same(vb.normalize(written, "raw").tocsr(), query.X)


@pytest.mark.parametrize("name", ["log1p", "by_sample", "by_another"])
def test_a_result_with_its_counts_in_x_is_transformed_again(name):
    path = Path(__file__).parents[2] / "stored" / "transformed_1" / f"{name}.h5ad"
    result = vb.transform(path, model=vb.load(path), pcs=2)
    assert_same(result.layers["counts"], ad.read_h5ad(path).X)
