"""The lines with which scanpy and Seurat give the same pipeline as one of ours, where they can."""

from typing import NamedTuple

from vstbench.datasets.counts.matrix import MIN_CELLS


class Steps(NamedTuple):
    """One tool's lines for one method, each from raw counts."""

    to_components: tuple[str, ...]
    #: To the values on which markers are tested; None if the tool's test, with its fold changes, does not suit them.
    to_markers: tuple[str, ...] | None


def _scanpy_logs(target: str) -> tuple[str, ...]:
    return f"sc.pp.normalize_total(adata{target})", "sc.pp.log1p(adata)"


_BY_VST = 'sc.pp.highly_variable_genes(adata, n_top_genes=2000, flavor="seurat_v3")'
_AT_MEDIAN = _scanpy_logs("")
_AT_MEAN = _scanpy_logs(", target_sum=adata.X.sum() / adata.n_obs")
_AT_10K = _scanpy_logs(", target_sum=1e4")
_KEEP_LOGS = 'adata.layers["logs"] = adata.X.copy()  # for markers and plots'

SCANPY = {
    "scanpy": Steps((*_AT_MEDIAN, "sc.pp.highly_variable_genes(adata, n_top_genes=2000)"), _AT_MEDIAN),
    "log1p": Steps((_BY_VST, *_AT_MEAN), _AT_MEAN),
    "log1p_cp10k": Steps((_BY_VST, *_AT_10K), _AT_10K),
    "standardised": Steps((_BY_VST, *_AT_10K, _KEEP_LOGS, "sc.pp.scale(adata)"), _AT_10K),
    "seurat": Steps((_BY_VST, *_AT_10K, _KEEP_LOGS, "sc.pp.scale(adata, max_value=10)"), _AT_10K),
    "pearson": Steps(
        (
            "sc.experimental.pp.highly_variable_genes(adata, n_top_genes=2000)",
            "sc.experimental.pp.normalize_pearson_residuals(adata)  # X is now dense, and not for markers",
        ),
        None,
    ),
}

_LOGS = "cells <- NormalizeData(cells)"
_LOGS_AT_MEAN = "cells <- NormalizeData(cells, scale.factor = mean(cells$nCount_RNA))"
_FEATURES = "cells <- FindVariableFeatures(cells, nfeatures = 2000)"
_CENTRED = "cells <- ScaleData(cells, do.scale = FALSE, scale.max = Inf)"
_SCT = "cells <- SCTransform(cells)"

SEURAT = {
    "log1p": Steps((_LOGS_AT_MEAN, _FEATURES, _CENTRED), (_LOGS_AT_MEAN,)),
    "log1p_cp10k": Steps((_LOGS, _FEATURES, _CENTRED), (_LOGS,)),
    "standardised": Steps((_LOGS, _FEATURES, "cells <- ScaleData(cells, scale.max = Inf)"), (_LOGS,)),
    "seurat": Steps((_LOGS, _FEATURES, "cells <- ScaleData(cells)"), (_LOGS,)),
    "seurat_sct": Steps((_SCT,), (_SCT,)),
    "sctransform_v2": Steps(
        (
            "limit <- sqrt(ncol(cells))",
            "cells <- SCTransform(cells, ncells = 2000, variable.features.n = 2000, clip.range = c(-limit, limit))",
        ),
        None,
    ),
}


def scanpy_code(method: str, components: int, groups: str | None) -> str | None:
    """Up to the components or, with the column of `groups`, the markers."""
    start = [
        "import scanpy as sc\n",
        "# adata.X holds the raw counts of the cells that you keep.",
        f"sc.pp.filter_genes(adata, min_cells={MIN_CELLS})",
        'adata.layers["counts"] = adata.X.copy()',
    ]
    if groups is None:
        end = [f"sc.pp.pca(adata, n_comps={components})"]
    else:
        end = [
            "adata.raw = None  # or the test would use it",
            f'sc.tl.rank_genes_groups(adata, {groups!r}, method="t-test")',
        ]
    return _code(start, SCANPY.get(method), end, is_for_markers=groups is not None)


def seurat_code(method: str, components: int, is_for_markers: bool) -> str | None:
    start = [
        "library(Seurat)\n",
        "# counts holds the raw counts of the cells that you keep, with the genes in rows.",
        f"cells <- CreateSeuratObject(counts, min.cells = {MIN_CELLS})",
    ]
    if is_for_markers:
        end = ["Idents(cells) <- clusters  # one for each cell", 'markers <- FindAllMarkers(cells, test.use = "t")']
    else:
        end = [f"cells <- RunPCA(cells, npcs = {components})", f"cells <- FindNeighbors(cells, dims = 1:{components})"]
    return _code(start, SEURAT.get(method), end, is_for_markers)


def _code(start: list[str], steps: Steps | None, end: list[str], is_for_markers: bool) -> str | None:
    if steps is None:
        return None
    middle = steps.to_markers if is_for_markers else steps.to_components
    return None if middle is None else "\n".join([*start, *middle, *end])
