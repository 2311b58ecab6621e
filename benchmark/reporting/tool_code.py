"""The lines with which scanpy and Seurat give the same pipeline as one of ours, where they can."""

from typing import NamedTuple

from vstbench.datasets.counts.matrix import MIN_CELLS


class Steps(NamedTuple):
    """One tool's lines for one method."""

    #: From counts to the values on which markers are tested.
    normalise: tuple[str, ...]
    #: From those to what the components are taken of.
    choose_genes: tuple[str, ...]
    #: Whether the tool's own test of markers, with its fold changes, suits those values.
    has_markers: bool = True


def _scanpy_logs(target: str) -> tuple[str, ...]:
    return f"sc.pp.normalize_total(adata{target})", "sc.pp.log1p(adata)"


_KEEP_COUNTS = 'adata.layers["counts"] = adata.X.copy()'
_BY_VST = 'sc.pp.highly_variable_genes(adata, n_top_genes=2000, flavor="seurat_v3", layer="counts")'
_AT_10K = (_KEEP_COUNTS, *_scanpy_logs(", target_sum=1e4"))
_KEEP_LOGS = "adata.raw = adata  # the log values, for markers and plots"

SCANPY = {
    "scanpy": Steps(_scanpy_logs(""), ("sc.pp.highly_variable_genes(adata, n_top_genes=2000)",)),
    "log1p": Steps((_KEEP_COUNTS, *_scanpy_logs(", target_sum=adata.X.sum() / adata.n_obs")), (_BY_VST,)),
    "log1p_cp10k": Steps(_AT_10K, (_BY_VST,)),
    "standardised": Steps(_AT_10K, (_BY_VST, _KEEP_LOGS, "sc.pp.scale(adata)")),
    "seurat": Steps(_AT_10K, (_BY_VST, _KEEP_LOGS, "sc.pp.scale(adata, max_value=10)")),
    "pearson": Steps(
        (_KEEP_COUNTS,),
        (
            "sc.experimental.pp.highly_variable_genes(adata, n_top_genes=2000)",
            "sc.experimental.pp.normalize_pearson_residuals(adata)  # X becomes dense",
        ),
        has_markers=False,
    ),
}

_VARIABLE_FEATURES = "cells <- FindVariableFeatures(cells, nfeatures = 2000)"
_NORMALISED = ("cells <- NormalizeData(cells)",)
_UNSCALED = (_VARIABLE_FEATURES, "cells <- ScaleData(cells, do.scale = FALSE, scale.max = Inf)")

SEURAT = {
    "log1p": Steps(("cells <- NormalizeData(cells, scale.factor = mean(cells$nCount_RNA))",), _UNSCALED),
    "log1p_cp10k": Steps(_NORMALISED, _UNSCALED),
    "standardised": Steps(_NORMALISED, (_VARIABLE_FEATURES, "cells <- ScaleData(cells, scale.max = Inf)")),
    "seurat": Steps(_NORMALISED, (_VARIABLE_FEATURES, "cells <- ScaleData(cells)")),
    "seurat_sct": Steps(("cells <- SCTransform(cells)",), ()),
    "sctransform_v2": Steps(
        (
            "limit <- sqrt(ncol(cells))",
            "cells <- SCTransform(cells, ncells = 2000, variable.features.n = 2000, clip.range = c(-limit, limit))",
        ),
        (),
        has_markers=False,
    ),
}


def scanpy_code(method: str, components: int, groups: str | None) -> str | None:
    """Up to the components or, with the column of `groups`, the markers."""
    steps = SCANPY.get(method)
    if steps is None or (groups is not None and not steps.has_markers):
        return None
    lines = ["import scanpy as sc", "", "# adata.X holds your raw counts."]
    lines += [f"sc.pp.filter_genes(adata, min_cells={MIN_CELLS})", *steps.normalise]
    if groups is None:
        lines += [*steps.choose_genes, f"sc.pp.pca(adata, n_comps={components})"]
    else:
        lines.append(f'sc.tl.rank_genes_groups(adata, {groups!r}, method="t-test", use_raw=False)')
    return "\n".join(lines)


def seurat_code(method: str, components: int, is_for_markers: bool) -> str | None:
    steps = SEURAT.get(method)
    if steps is None or (is_for_markers and not steps.has_markers):
        return None
    lines = ["library(Seurat)", "", "# counts holds your raw counts, with the genes in rows."]
    lines += [f"cells <- CreateSeuratObject(counts, min.cells = {MIN_CELLS})", *steps.normalise]
    if is_for_markers:
        lines += ["Idents(cells) <- clusters  # one for each cell", 'markers <- FindAllMarkers(cells, test.use = "t")']
    else:
        lines += [*steps.choose_genes, f"cells <- RunPCA(cells, npcs = {components})"]
        lines.append(f"cells <- FindNeighbors(cells, dims = 1:{components})")
    return "\n".join(lines)
