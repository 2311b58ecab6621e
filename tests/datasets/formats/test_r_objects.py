"""R's files. R itself makes them, or reads the shared ones, and writes as CSV the values that are expected."""

import gc
import gzip
import logging
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from r_programs import rscript_with

import vstbench as vb

PREAMBLE = """
set.seed(1); options(warn = -1); suppressMessages(library(Matrix))
dense <- matrix(rnbinom(40 * 12, mu = 10, size = 1), 40, dimnames = list(paste0("gene", 1:40), paste0("cell", 1:12)))
y <- as(dense, "CsparseMatrix")
expect <- function(values, name) write.csv(t(as.matrix(values)), paste0(name, ".csv"))
keep <- function(object, name, values = y) { saveRDS(object, paste0(name, ".rds")); expect(values, name) }
expect(y, "y")
"""


def made_by_r(folder, script, package="Matrix", version="1.0"):
    rscript = rscript_with(package, version)
    if rscript is None:
        pytest.skip(f"R with {package} {version} or later is not installed")
    (folder / "make.R").write_text(f"{PREAMBLE}\nsuppressMessages(library({package}))\n{script}", "utf-8")
    done = subprocess.run([rscript, "make.R"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def from_r(path):
    return pd.read_csv(path.with_suffix(".csv"), index_col=0)


def assert_counts(adata, expected):
    assert adata.X.format == "csr"
    assert list(adata.obs_names) == list(expected.index)
    assert list(adata.var_names) == list(expected.columns)
    np.testing.assert_array_equal(adata.X.toarray(), expected)


def assert_read(path, expected=None, **options):
    adata = vb.read(path, **options)
    assert_counts(adata, from_r(path if expected is None else path.with_name(expected)))
    return adata


def assert_refused(path, cause, **options):
    with pytest.raises(vb.InputError, match=cause) as refusal:
        vb.read(path, **options)
    assert "damaged" not in str(refusal.value).removeprefix(str(path))


def as_list(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("vstbench"), "propagate", True)
    caplog.set_level(logging.INFO, "vstbench")
    return caplog


# The shared files

CASES = {
    "seurat4.rds": ((20, 30), 1827),
    "seurat5.rds": ((20, 30), 1827),
    "seurat5_split.rds": ((20, 30), 1827),
    "sce_logical_na.rds": ((20, 30), 1827),
    "seurat3_processed.rds": ((60, 150), 29117),
    "seurat5_processed.rds": ((60, 150), 29117),
    "sce_genevar.rds": ((60, 150), 29117),
    "sce_unnamed.rds": ((60, 150), 29117),
    "sce_allna.rds": ((60, 150), 29117),
    "named_dimnames.rds": ((60, 150), 29117),
    "workspace.RData": ((60, 150), 29117),
}


@pytest.mark.parametrize("name", CASES)
def test_each_shared_case_is_read_and_transformed(shared, command, name):
    path = shared / "data" / "cases" / name
    # A bare matrix whose names are neither barcodes nor known genes may be either way round.
    is_bare = name == "workspace.RData"
    adata = vb.read(path, genes_in="rows") if is_bare else vb.read(path)
    assert (adata.shape, adata.X.sum()) == CASES[name]
    options = ["--genes-in", "rows"] if is_bare else []
    status, _, errors = command("transform", path, "--method", "log1p", "--out", "o.h5ad", *options)
    assert not status, errors
    written = ad.read_h5ad("o.h5ad")
    assert list(written.obs_names) == list(adata.obs_names)
    assert set(adata.obs) <= set(written.obs)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("seurat")])
def test_the_shared_seurat_objects_agree_with_the_totals_that_seurat_stored(shared, name):
    adata = vb.read(shared / "data" / "cases" / name)
    np.testing.assert_array_equal(adata.X.sum(axis=1).A1, adata.obs["nCount_RNA"])
    np.testing.assert_array_equal((adata.X > 0).sum(axis=1).A1, adata.obs["nFeature_RNA"])
    assert "cell_type" in adata.obs
    if "processed" in name:
        logged = np.log1p(1e4 * adata.X.toarray() / adata.obs[["nCount_RNA"]].to_numpy())
        np.testing.assert_allclose(adata.layers["data"].toarray(), logged, rtol=1e-6)
        assert list(adata.obsm) == ["X_pca"]


@pytest.mark.parametrize("name", ["seurat5.rds", "seurat5_split.rds"])
def test_layers_give_what_the_older_assay_does(shared, name):
    older = vb.read(shared / "data" / "cases" / "seurat4.rds")
    adata = vb.read(shared / "data" / "cases" / name)
    assert_counts(adata, older.to_df())
    assert list(adata.obs["donor"]) == list(older.obs["donor"])


@pytest.mark.parametrize("layer", ["counts", "RNA", "RNA/counts", "layers/counts", "assays/RNA/layers/counts", "X"])
def test_a_layer_is_named_by_its_path_or_the_end_of_that(shared, layer):
    assert vb.read(shared / "data" / "cases" / "seurat5_processed.rds", layer=layer).X.sum() == 29117


def test_a_layer_that_was_asked_for_is_never_replaced_by_another(shared):
    with pytest.raises(vb.InputError, match="normalised"):
        vb.read(shared / "data" / "cases" / "seurat5_processed.rds", layer="data")


# Matrices and workspaces


@pytest.fixture(scope="module")
def matrices(tmp_path_factory):
    script = """
    frame <- data.frame(gene = rownames(y), dense, row.names = NULL)
    kinds <- list(dense, y, as(y, "TsparseMatrix"), as(y, "RsparseMatrix"), Matrix(dense, sparse = FALSE), frame,
                  as.data.frame(dense), list(counts = y, logged = log1p(y), seed = 1), list(list(y)))
    for (n in seq_along(kinds)) keep(kinds[[n]], paste0("kind", n))
    for (way in c("bzip2", "xz")) saveRDS(y, paste0("saved_", way, ".rds"), compress = way)
    saveRDS(y, "saved_plain.rds", compress = FALSE); saveRDS(y, "saved_ascii.rds", ascii = TRUE)
    saveRDS(y, "saved_old.rds", version = 2); saveRDS(y, "saved_misnamed.RData"); save(y, file = "saved_misnamed.rds")
    qc <- data.frame(total = colSums(y), genes = 2:13); save(frame, qc, file = "two.rda")
    axes <- dense; dimnames(axes) <- list(gene = paste0("a", 1:40), cell = paste0("b", 1:12))
    keep(axes, "axes", axes); keep(as(t(axes), "CsparseMatrix"), "axes_turned", axes)
    gap <- dense; storage.mode(gap) <- "integer"; gap[2, 3] <- NA; saveRDS(gap, "gap.rds")
    saveRDS(list(y, as.raw(1:9)), "ascii_bytes.rds", ascii = TRUE)
    saveRDS(list(new.env(), y), "hooked.rds", refhook = function(x) "elsewhere")
    local({
        counts <- y; bytes <- as.raw(1:9); base <- .BaseNamespaceEnv; package <- as.environment("package:stats")
        compiled <- compiler::cmpfun(eval(bquote(function(x) .(compiler::cmpfun(function(z) z + 1))(x))))
        sourced <- compiler::cmpfun(eval(parse(text = "function(x) { g <- function(a) a; g(x) }", keep.source = TRUE)))
        library_functions <- list(lm, glm, sum, `if`, Matrix::Matrix, getGeneric("show")); model <- y ~ x
        loop <- new.env(); loop$self <- loop; delayedAssign("promise", stop("never run"), assign.env = loop)
        deep <- list(); for (n in 1:1500) deep <- list(deep)
        for (n in 1:1500) assign(paste0("number", n), n)
        save(list = ls(), file = "session.RData")
    })
    """
    return made_by_r(tmp_path_factory.mktemp("matrices"), script)


def test_matrices_as_r_saves_them(matrices):
    paths = [*matrices.glob("kind*.rds"), *matrices.glob("saved_*")]
    assert len(paths) == 16
    for path in paths:
        assert_read(path, "y")


def test_zstd_as_newer_r_writes_it(matrices):
    with pa.output_stream(matrices / "zstd.rds", compression="zstd") as file:
        file.write((matrices / "saved_plain.rds").read_bytes())
    assert_read(matrices / "zstd.rds", "y")


def test_of_several_matrices_one_must_be_chosen(matrices):
    assert_refused(matrices / "two.rda", r"several matrices \(frame, qc\)")
    assert_refused(matrices / "two.rda", "did you mean 'frame'", layer="fram")
    assert_read(matrices / "two.rda", "y", layer="frame")


def test_named_dimnames_say_where_the_genes_are(matrices):
    assert_read(matrices / "axes.rds")
    assert_read(matrices / "axes_turned.rds")


def test_a_missing_count_is_no_number(matrices):
    assert_refused(matrices / "gap.rds", "NaN")


def test_nothing_else_in_a_workspace_gets_in_the_way(matrices):
    limit = sys.getrecursionlimit()
    assert_read(matrices / "session.RData", "y")
    assert sys.getrecursionlimit() == limit
    assert gc.isenabled()


def test_only_a_damaged_file_is_called_so(matrices, tmp_path):
    whole = (matrices / "saved_plain.rds").read_bytes()
    for cut in (whole[:-9], whole[:900], gzip.compress(whole)[:-20]):
        (tmp_path / "cut.rds").write_bytes(cut)
        with pytest.raises(vb.InputError, match="is damaged"):
            vb.read(tmp_path / "cut.rds")
    (tmp_path / "text.rds").write_text("gene,cell1\n")
    for sound in (tmp_path / "text.rds", matrices / "ascii_bytes.rds", matrices / "hooked.rds"):
        assert_refused(sound, "saveRDS")


# Seurat, with the assays of versions 3 and 4


@pytest.fixture(scope="module")
def seurat(tmp_path_factory):
    script = """
    options(Seurat.object.assay.version = "v3")
    assay <- function(values, key) { made <- CreateAssayObject(values); Key(made) <- paste0(key, "_"); made }
    fresh <- function(name = "RNA") CreateSeuratObject(assay(y, "main"), assay = name)
    s <- fresh(); s$type <- rep(c("T", "B"), 6); Idents(s) <- rep(c("one", "two", "three"), 4)
    s@assays$RNA@data <- log1p(y); s@assays$RNA@scale.data <- scale(dense[1:5, ])
    s@assays$RNA@meta.features$mean <- rowMeans(y); s@assays$RNA@var.features <- c("gene3", "gene7")
    s[["SCT"]] <- assay(y + 1, "sct"); s[["ADT"]] <- assay(y[1:3, ] * 9, "adt"); DefaultAssay(s) <- "SCT"
    pca <- matrix(rnorm(24), 12, dimnames = list(colnames(y), c("PC_1", "PC_2"))); expect(t(pca), "pca")
    s[["pca"]] <- CreateDimReducObject(pca, key = "PC_", assay = "RNA")
    s[["nn"]] <- as.Graph(crossprod(y)[, ] |> as.matrix()); s@misc <- list(helper = lm, spare = y * 2)
    s@reductions$pca@cell.embeddings <- pca[12:1, ]
    keep(s, "processed"); expect(y[1:3, ] * 9, "adt"); expect(y * 2, "spare")
    markers <- data.frame(up = 1:5, down = 6:10); counts <- y * 2; save(s, markers, counts, file = "workspace.RData")
    saveRDS(list(a = s, b = CreateSeuratObject(assay(y * 2, "rna"))), "two.rds")
    for (name in c("Spatial", "originalexp", "mine")) {
        other <- fresh(name); other[["integrated"]] <- assay(y + 1, "int"); keep(other, name)
    }
    other <- fresh("mine"); other[["yours"]] <- assay(y * 2, "yours"); keep(other, "unclear")
    other <- fresh(); other[["raw"]] <- assay(y * 2, "raw"); keep(other, "ambient")
    for (name in c("SCT", "ADT", "peaks")) keep(fresh(name), name)
    other <- fresh("mine"); attr(other@assays$mine, "class") <- "SCTAssay"; keep(other, "renamed_sct")
    other <- s; other@assays <- s@assays[c("ADT", "RNA")]; attr(other@assays$ADT, "class") <- "ChromatinAssay"
    keep(other, "activities")
    other <- s; other@assays$RNA@counts <- new("matrix"); other@assays$RNA@data <- y; keep(other, "diet")
    other <- fresh(); other@meta.data <- other@meta.data[12:1, ]; keep(other, "reordered", y[, 12:1])
    rownames(other@meta.data) <- NULL; keep(other, "joined")
    second <- setClass("seurat", representation(raw.data = "ANY", data = "ANY"), where = globalenv())
    keep(second(raw.data = y, data = log1p(y)), "second")
    """
    return made_by_r(tmp_path_factory.mktemp("seurat"), script, "SeuratObject", "4.0")


def test_a_processed_object_gives_its_raw_counts_and_what_goes_with_them(seurat, notices):
    adata = assert_read(seurat / "processed.rds")
    assert list(adata.obs["type"]) == ["T", "B"] * 6
    assert list(adata.obs["active.ident"]) == ["one", "two", "three"] * 4
    assert list(adata.var_names[adata.var["var.features"]]) == ["gene3", "gene7"]
    np.testing.assert_allclose(adata.var["mean"], from_r(seurat / "y").mean())
    np.testing.assert_allclose(adata.layers["data"].toarray(), np.log1p(from_r(seurat / "y")))
    np.testing.assert_allclose(adata.obsm["X_pca"], from_r(seurat / "pca"))
    assert "left behind the assay SCT, the assay ADT, the layer scale.data, graphs, misc" in notices.text


@pytest.mark.parametrize("name", ["Spatial", "originalexp", "mine", "reordered"])
def test_the_raw_counts_need_no_option(seurat, name):
    adata = assert_read(seurat / f"{name}.rds")
    assert "data" not in adata.layers


@pytest.mark.parametrize(
    ("layer", "expected"),
    [("counts", "y"), ("assays/RNA/counts", "y"), ("ADT", "adt"), ("ADT/counts", "adt"), ("misc/spare", "spare")],
)
def test_any_matrix_of_an_object_can_be_chosen(seurat, layer, expected):
    assert_read(seurat / "processed.rds", expected, layer=layer)


@pytest.mark.parametrize(
    ("name", "cause", "layer"),
    [
        ("unclear", "which of its assays.*mine/counts.*yours/counts", "mine"),
        ("ambient", "which of its assays.*RNA/counts.*raw/counts", "RNA"),
        ("SCT", "corrected values.*SCT/counts", "SCT/counts"),
        ("ADT", "other than genes", "ADT"),
        ("peaks", "other than genes", "peaks"),
        ("renamed_sct", "corrected values", "mine"),
        ("activities", "gene activities", "RNA"),
        ("diet", "RNA holds no counts.*RNA/data", "RNA/data"),
        ("second", "Seurat 2.*UpdateSeuratObject", "raw.data"),
        ("two", r"several objects \(a, b\)", "a"),
    ],
)
def test_a_doubtful_object_is_refused_with_a_way_forward(seurat, name, cause, layer):
    assert_refused(seurat / f"{name}.rds", cause)
    assert_read(seurat / f"{name}.rds", "y", layer=layer)


def test_of_several_objects_none_is_guessed(seurat):
    assert_refused(seurat / "two.rds", "a/RNA/counts, b/RNA/counts", layer="RNA/counts")
    assert_read(seurat / "two.rds", "spare", layer="b/RNA")


def test_an_object_comes_before_a_workspaces_tables(seurat, notices):
    assert_read(seurat / "workspace.RData", "y")
    assert "not read (markers, counts)" in notices.text
    assert_read(seurat / "workspace.RData", "spare", layer="counts")


def test_annotations_that_lost_their_names_are_not_matched_by_position(seurat, notices):
    assert assert_read(seurat / "joined.rds").obs.columns.difference(["active.ident"]).empty
    assert "meta.data was not read" in notices.text


# Seurat 5's layers


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    script = """
    s <- CreateSeuratObject(y); s$batch <- rep(c("b", "a", "c"), 4); LayerData(s, "data") <- log1p(y)
    parts <- s; parts[["RNA"]] <- split(s[["RNA"]], f = s$batch); keep(parts, "split")
    expect(LayerData(parts, "counts.a"), "part")
    both <- parts; LayerData(both, "counts") <- y; keep(both, "both")
    merged <- merge(CreateSeuratObject(y[30:1, 1:5]), CreateSeuratObject(y[10:40, 6:12]))
    keep(merged, "merged", LayerData(JoinLayers(merged), "counts"))
    further <- merged; names(further@assays$RNA@layers)[1] <- "counts"
    colnames(further@assays$RNA@cells)[1] <- colnames(further@assays$RNA@features)[1] <- "counts"
    keep(further, "further", LayerData(JoinLayers(merged), "counts"))
    proteins <- y[1:3, ]; rownames(proteins) <- c("CD3", "CD4", "CD8")
    keep(CreateSeuratObject(list(`Gene Expression` = y, `Antibody Capture` = proteins)), "types")
    keep(CreateSeuratObject(list(first = y, second = y * 2)), "overlap")
    # BPCells' class, by the slots that all its matrices have.
    on_disk <- setClass("MatrixDir", representation(dir = "character", dim = "integer", transpose = "logical"))
    s@assays$RNA@layers$counts <- on_disk(dir = "counts", dim = dim(y), transpose = FALSE); keep(s, "bpcells")
    """
    return made_by_r(tmp_path_factory.mktemp("layered"), script, "SeuratObject", "5.0")


@pytest.mark.parametrize("name", ["split", "both"])
def test_split_layers_are_joined_in_the_objects_order(layered, name):
    adata = assert_read(layered / f"{name}.rds")
    assert list(adata.obs["batch"]) == ["b", "a", "c"] * 4
    assert [layer for layer in adata.layers if layer] == ["data"]
    np.testing.assert_allclose(adata.layers["data"].toarray(), np.log1p(from_r(layered / "y")))


@pytest.mark.parametrize("name", ["merged", "further"])
def test_layers_with_different_genes_are_joined_as_by_seurat(layered, notices, name):
    assert_read(layered / f"{name}.rds")
    assert "19 genes are missing from some" in notices.text


def test_one_part_can_be_chosen(layered):
    assert set(assert_read(layered / "split.rds", "part", layer="counts.a").obs["batch"]) == {"a"}


def test_layers_of_the_same_cells_are_never_added(layered):
    assert_read(layered / "types.rds")
    assert_refused(layered / "overlap.rds", "RNA/counts.first, RNA/counts.second; choose one")
    assert_read(layered / "overlap.rds", layer="counts.first", trust_counts=True)


def test_counts_on_disk_are_refused(layered):
    assert_refused(layered / "bpcells.rds", "on-disk.*dgCMatrix")


# Bioconductor's experiments


@pytest.fixture(scope="module")
def experiments(tmp_path_factory):
    script = """
    six <- function(...) rep(c(...), 6)
    s <- SingleCellExperiment(list(logcounts = log1p(y), counts = y))
    s$text <- six("T", NA); s$flag <- six(TRUE, NA); s$number <- six(3L, NA); s$real <- six(0.5, NA)
    s$none <- NA; s$no_text <- NA_character_; s$no_level <- factor(NA); s$falling <- 12:1
    s$level <- factor(six(2, NA), levels = 3:1, ordered = TRUE); s$na_level <- addNA(factor(six("a", NA)))
    s$deferred <- as.character(six(0.1 + 0.2, NA)); s$latin <- iconv(six("caf\\u00e9", "b"), "UTF-8", "latin1")
    s$run <- Rle(factor(c("a", "b")), c(2, 10)); s$day <- as.Date(six("2020-02-29", NA))
    s$time <- as.POSIXct("2020-01-01 12:00:00", tz = "UTC"); s$scaled <- matrix(1:12 / 2)
    s$qc <- DataFrame(sum = 1:12, inner = I(DataFrame(low = six(TRUE, FALSE)))); s$pair <- cbind(x = 1:12, y = 2:13)
    s$lists <- as.list(1:12)
    rowData(s)$symbol <- paste0("S", 1:40); metadata(s)$helper <- lm
    pca <- matrix(rnorm(24), 12); reducedDim(s, "PCA") <- pca; expect(t(pca), "pca")
    altExp(s, "ADT") <- SummarizedExperiment(list(counts = y[1:3, ] * 9)); expect(y[1:3, ] * 9, "adt")
    keep(s, "full")
    plain <- SummarizedExperiment(list(dense), rowData = DataFrame(symbol = paste0("S", 1:40))); keep(plain, "plain")
    ranged <- s
    rowRanges(ranged) <- GRanges("1", IRanges(1:40, width = 5, names = rownames(y)), symbol = paste0("S", 1:40))
    keep(ranged, "ranged"); keep(as(s, "RangedSummarizedExperiment"), "listed")
    keep(setClass("Mine", contains = "SingleCellExperiment")(s), "subclass")
    renamed <- s; z <- y; dimnames(z) <- list(paste0("g", 1:40), paste0("c", 1:12)); dimnames(renamed) <- dimnames(z)
    keep(renamed, "renamed", z)
    typed <- s; rowData(typed)$Type <- rep(c("Gene Expression", "Antibody Capture"), c(38, 2))
    keep(typed, "typed", y[1:38, ])
    other <- s; assays(other) <- list(logcounts = log1p(y), umis = y); keep(other, "other_name")
    other <- s; assays(other) <- list(first = y * 2, second = y); keep(other, "unclear")
    other <- s; assays(other) <- list(spliced = y * 2, unspliced = y); keep(other, "velocity")
    other <- s; counts(other) <- DelayedArray::DelayedArray(dense); keep(other, "wrapped")
    other <- s; counts(other) <- DelayedArray::DelayedArray(dense) * 2; keep(other, "delayed")
    other <- s; logcounts(other) <- log1p(DelayedArray::DelayedArray(dense)); keep(other, "delayed_logs")
    other <- s; counts(other) <- y + 1; mainExpName(other) <- "SCT"; keep(other, "corrected")
    altExp(other, "RNA") <- SingleCellExperiment(list(counts = y), rowData = rowData(s)); keep(other, "converted")
    mainExpName(other) <- NULL; keep(other, "swapped")
    """
    return made_by_r(tmp_path_factory.mktemp("experiments"), script, "SingleCellExperiment")


@pytest.mark.parametrize(
    "name",
    [
        "full",
        "plain",
        "ranged",
        "listed",
        "subclass",
        "renamed",
        "typed",
        "other_name",
        "wrapped",
        "delayed_logs",
        "converted",
    ],
)
def test_an_experiment_gives_its_counts_and_its_genes_annotations(experiments, name):
    adata = assert_read(experiments / f"{name}.rds")
    assert list(adata.var["symbol"][:2]) == ["S1", "S2"]


def test_columns_keep_their_values_in_types_that_can_be_written(experiments, tmp_path, notices):
    adata = vb.read(experiments / "full.rds")
    types = {"text": "category", "flag": "boolean", "number": "Int64", "none": "boolean", "no_text": "category"}
    assert {name: str(adata.obs[name].dtype) for name in types} == types
    adata.write_h5ad(tmp_path / "a.h5ad")
    obs = ad.read_h5ad(tmp_path / "a.h5ad").obs
    assert {name: as_list(column[1:3]) for name, column in obs.items()} == {
        "text": [None, "T"],
        "flag": [None, True],
        "number": [None, 3],
        "real": [None, 0.5],
        "none": [None, None],
        "no_text": [None, None],
        "no_level": [None, None],
        "falling": [11, 10],
        "level": [None, "2"],
        "na_level": [None, "a"],
        "deferred": [None, "0.3"],
        "latin": ["b", "café"],
        "run": ["a", "b"],
        "day": [None, "2020-02-29"],
        "time": ["2020-01-01T12:00:00Z"] * 2,
        "scaled": [1, 1.5],
        "qc.sum": [2, 3],
        "qc.inner.low": [False, True],
        "pair.x": [2, 3],
        "pair.y": [3, 4],
    }
    assert list(obs["level"].cat.categories) == ["3", "2", "1"]
    assert obs["level"].cat.ordered
    assert "left behind the alternative experiment ADT, the column lists, metadata" in notices.text


def test_other_assays_and_reductions_come_along(experiments):
    adata = vb.read(experiments / "full.rds")
    assert sp.issparse(adata.layers["logcounts"])
    np.testing.assert_allclose(adata.layers["logcounts"].toarray(), np.log1p(from_r(experiments / "y")))
    np.testing.assert_allclose(adata.obsm["X_pca"], from_r(experiments / "pca"))
    assert "text" in assert_read(experiments / "full.rds", "adt", layer="ADT").obs
    assert_read(experiments / "full.rds", layer="counts")


@pytest.mark.parametrize(
    ("name", "cause", "layer"),
    [
        ("unclear", "named counts.*first, second", "second"),
        ("velocity", "named counts.*spliced, unspliced", "unspliced"),
        ("swapped", "alternative one, RNA", "RNA/counts"),
        ("corrected", "SCT, holds corrected values", None),
        ("delayed", "delayed matrix.*dgCMatrix", None),
    ],
)
def test_a_doubtful_experiment_is_refused_with_a_way_forward(experiments, name, cause, layer):
    assert_refused(experiments / f"{name}.rds", cause)
    if layer is not None:
        assert_read(experiments / f"{name}.rds", layer=layer)


def test_an_assay_in_an_hdf5_file_is_refused(tmp_path):
    script = 'keep(SummarizedExperiment::SummarizedExperiment(list(counts = writeHDF5Array(dense, "a.h5"))), "a")'
    assert_refused(made_by_r(tmp_path, script, "HDF5Array") / "a.rds", "on-disk.*HDF5Matrix")
