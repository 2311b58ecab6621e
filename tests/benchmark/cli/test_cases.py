"""Small files that imitate those of other programs, each through the command that a user would give it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def cases(shared):
    return shared / "data" / "cases"


@pytest.fixture
def transform(command, cases):
    """The output or, for a refusal, its message."""

    def call(name, *options):
        status, _, err = command("transform", cases / name, *options, "--method", "log1p", "--out", "o.h5ad")
        assert status in (0, 2), err
        return err if status else ad.read_h5ad("o.h5ad")

    return call


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.mark.parametrize(
    ("words", "names", "said"),
    [
        ("cosmx_exprMat_file.csv", "genes", "NegPrb1"),
        ("entrez_column.csv", "genes cells", "EntrezID"),
        ("seurat_columns.csv", "genes cells", "nCount_RNA"),
        ("htseq_rows.h5ad", "genes cells", "__no_feature"),
        ("parse", "genes", ""),
        ("alevin", "cells", ""),
        ("alevin_usa", "cells", "unspliced"),
        ("solo_velocyto", "genes cells", "unspliced"),
        ("two_column_features", "genes cells", ""),
        ("cite.h5mu", "genes cells", ""),
        ("genes_in_rows.h5ad --genes-in rows", "genes cells", "genes in rows"),
        ("counts_in_raw.h5ad", "genes cells", "'raw'"),
        ("own_annotations.h5ad", "genes cells", ""),
    ],
)
def test_the_good_counts(transform, cases, caplog, words, names, said):
    written, good = transform(*words.split()), ad.read_h5ad(cases / "good.h5ad")
    np.testing.assert_array_equal(dense(written.layers["counts"]), dense(good.X))
    assert "genes" not in names or list(written.var_names) == list(good.var_names)
    assert "cells" not in names or list(written.obs_names) == list(good.obs_names)
    assert said in caplog.text


def test_names_and_annotations_from_columns_and_lists(transform):
    cosmx = transform("cosmx_exprMat_file.csv")
    assert cosmx.obs_names.is_unique
    assert {"fov", "cell_ID"} <= set(cosmx.obs)
    assert transform("entrez_column.csv").var["EntrezID"].iloc[0] == 45556
    assert transform("seurat_columns.csv").obs.iloc[0].tolist() == [309, 30, 1]
    parse = transform("parse")
    assert (parse.obs_names[0], parse.obs["sample"].iloc[0]) == ("01_02_00", "a")
    assert transform("alevin").var_names[0] == transform("alevin_usa").var_names[0] == "ENSG00000000001"


def test_a_list_of_entries_has_a_spot_for_each_place(transform, cases):
    written, entries = transform("stereo.gem"), pd.read_csv(cases / "stereo.gem", sep="\t")
    expected = entries.pivot_table("MIDCount", ["x", "y"], "geneID", "sum", fill_value=0)
    assert (written.shape, written.layers["counts"].sum()) == ((20, 30), 5735)
    places = list(zip(written.obs["x"].astype(int), written.obs["y"].astype(int), strict=True))
    np.testing.assert_array_equal(dense(written.layers["counts"]), expected.loc[places, written.var_names])


def test_multimappers_stay_fractional(transform, cases):
    from scipy.io import mmread

    expected = mmread(cases / "solo_multimappers/UniqueAndMult-Uniform.mtx", spmatrix=False).toarray().T
    assert (expected % 1).any()
    np.testing.assert_allclose(dense(transform("solo_multimappers").layers["counts"]), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["uint32", "zstd.h5ad", "nullable_strings.h5ad"])
def test_the_plain_counts(transform, cases, name):
    written, plain = transform(name), ad.read_h5ad(cases / "plain.h5ad")
    assert (written.shape, written.layers["counts"].sum()) == ((60, 150), 30_297)
    assert written.to_df("counts").astype(int).to_dict() == plain.to_df().astype(int).to_dict()


def test_a_slash_in_a_columns_name(transform, cases):
    written = transform("plain.h5ad", "--cell-table", cases / "slash.csv")
    assert written.obs["CD4_CD8"].to_dict() == pd.read_csv(cases / "slash.csv", index_col=0)["CD4/CD8"].to_dict()


@pytest.mark.parametrize("name", ["seurat4.rds", "seurat5.rds", "seurat5_split.rds", "sce_logical_na.rds"])
def test_small_r_objects(transform, name):
    written = transform(name)
    assert written.layers["counts"].sum() == 1827
    assert not (written.obs_names[0].isdecimal() or written.var_names[0].isdecimal())
    if "seurat" in name:
        np.testing.assert_array_equal(np.ravel(written.layers["counts"].sum(axis=1)), written.obs["nCount_RNA"])


@pytest.mark.parametrize(
    "name",
    [
        "seurat3_processed.rds",
        "seurat5_processed.rds",
        "sce_genevar.rds",
        "workspace.RData",
        "sce_unnamed.rds",
        "named_dimnames.rds",
        "sce_allna.rds",
    ],
)
def test_r_objects_that_hold_functions_and_odd_names(transform, name):
    written = transform(name)
    assert (written.shape, written.layers["counts"].sum()) == ((60, 150), 29_117)


@pytest.mark.parametrize("name", ["seurat5_processed.rds", "sce_genevar.rds", "workspace.RData"])
def test_genes_in_rows_is_what_r_objects_already_have(transform, name):
    assert transform(name, "--genes-in", "rows").shape == (60, 150)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("genes_in_rows.h5ad", "barcodes of cells"),
        ("good.h5ad --genes-in rows", "barcodes of cells"),
        ("seurat_columns.csv --genes-in rows", "barcodes of cells"),
        ("seurat5.rds --genes-in columns", "always has its genes in rows"),
        ("velocity.h5ad", "'ambiguous' holds only a part"),
        ("variable_genes_only.h5ad", "cut to 20 variable genes"),
        ("rounded_cpm.csv", "already normalised"),
    ],
)
def test_the_wrong_matrix_is_refused(transform, words, cause):
    message = transform(*words.split())
    assert isinstance(message, str) and cause in message


def test_a_dot_in_a_mitochondrial_name(transform):
    dot, hyphen = (transform(f"mito_{mark}.csv", "--mads", 12) for mark in ("dot", "hyphen"))
    assert dot.n_obs == 19
    assert list(dot.obs_names) == list(hyphen.obs_names)


def test_two_species(command, cases):
    words = "project", cases / "human.h5ad", cases / "mouse.h5ad", "--out", "o.h5ad"
    status, _, err = command(*words)
    assert (status, "different species" in err) == (2, True)
    assert command(*words, "--across-species")[0] == 0
    assert len(ad.read_h5ad("o.h5ad").uns["projection"]["missing_genes"]) == 0


def test_what_the_user_had(transform, cases):
    given, written = ad.read_h5ad(cases / "counts_in_raw.h5ad"), transform("counts_in_raw.h5ad")
    for before, after in (
        (given.X, written.layers["original_X"]),
        (given.raw.X, written.layers["counts"]),
        (given.layers["scaled"], written.layers["scaled"]),
        (given.varm["mine"], written.varm["mine"]),
        (given.var["symbol"], written.var["symbol"]),
    ):
        np.testing.assert_array_equal(dense(before), dense(after))
    given, written = ad.read_h5ad(cases / "own_annotations.h5ad"), transform("own_annotations.h5ad")
    for name in given.var:
        np.testing.assert_array_equal(given.var[name], written.var[f"original_{name}"])
    np.testing.assert_array_equal(given.obsm["X_pca"], written.obsm["original_X_pca"])
    np.testing.assert_array_equal(given.obsm["confidences"], written.obsm["confidences"])
    assert (written.uns["dataset_name"], written.uns["projection"]) == ("mine", {"mine": 1})


def test_equal_depths_leave_sctransform_v1_undefined(command, cases):
    words = "--methods", "sctransform_v1", "--metrics", "depth,monotonicity", "--jobs", 1
    assert command("run", cases / "equal_depths.h5ad", *words)[0] == 0
    assert set(pd.read_parquet("results/latest/scores.parquet")["status"]) == {"undefined"}
