"""Each job as scanpy and its neighbours do it. They are imported late, as only the benchmark needs them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData, concat

from vstbench.speed.ours import COMPONENTS, GENES


def pearson_genes(adata: AnnData, sample: str | None = None) -> Any:
    import scanpy as sc

    table = sc.experimental.pp.highly_variable_genes(
        adata, flavor="pearson_residuals", n_top_genes=GENES, batch=sample, out=True
    )
    return np.flatnonzero(table["highly_variable"] if sample is None else table["highly_variable_nbatches"])


def residuals(counts: Any) -> Any:
    import scanpy as sc

    return sc.experimental.pp.normalize_pearson_residuals(AnnData(counts), check_values=False, out=True)


def pearson(adata: AnnData) -> Any:
    import scipy.sparse as sp

    chosen = adata.X[:, pearson_genes(adata)]
    # scanpy takes depth from the genes that it is given; a column of all the others keeps the result the same.
    others = sp.csr_matrix(adata.X.sum(axis=1) - chosen.sum(axis=1))
    return residuals(sp.hstack([chosen, others], format="csr"))[:, :-1]


def log1p(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.log1p(sc.pp.normalize_total(adata, target_sum=1e4, out=True).normalized)


def most_variable(values: Any) -> Any:
    """scanpy has no ranking by plain variance, so scikit-learn's sparse variance stands in."""
    from sklearn.utils.sparsefuncs import mean_variance_axis

    return np.sort(np.argsort(-mean_variance_axis(values, axis=0)[1])[:GENES])


def variable_log1p(adata: AnnData) -> Any:
    logged = log1p(adata)
    return logged[:, most_variable(logged)]


def standardised(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.scale(variable_log1p(adata).toarray())


def pca(values: Callable[[AnnData], Any], tuned: bool, adata: AnnData) -> Any:
    import scanpy as sc

    chosen = values(adata)
    if tuned and hasattr(chosen, "toarray"):
        chosen = chosen.toarray()
    return sc.pp.pca(chosen, COMPONENTS, svd_solver="covariance_eigh" if tuned else None, return_info=True)[3]


def spearman(adata: AnnData) -> Any:
    from scipy.stats import spearmanr

    counts = adata.X.astype(np.float64)
    cells = zip(counts, residuals(counts), strict=True)
    return [np.mean([spearmanr(row.toarray().ravel(), values).statistic for row, values in cells])]


def vst_genes(adata: AnnData) -> Any:
    import scanpy as sc

    table = sc.pp.highly_variable_genes(adata, flavor="seurat_v3", n_top_genes=GENES, out=True)
    return np.flatnonzero(table["highly_variable"])


def cpm(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.normalize_total(adata, target_sum=1e6, out=True).normalized


def sqrt(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.sqrt(adata.X)


def meta_cells(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.get.aggregate(adata, "label", "sum").layers["sum"]


def projection(known: AnnData, query: AnnData) -> Any:
    """scanpy's PCA and scikit-learn's neighbours: less work than `ingest`, which also builds a graph."""
    import scanpy as sc
    from sklearn.neighbors import KNeighborsClassifier

    logged = log1p(known)
    genes = most_variable(logged)
    chosen = logged[:, genes]
    known_scores, loadings, *_ = sc.pp.pca(chosen, COMPONENTS, return_info=True)
    scores = log1p(query)[:, genes] @ loadings.T - np.ravel(chosen.mean(axis=0)) @ loadings.T
    KNeighborsClassifier(15, weights="distance").fit(known_scores, known.obs["label"]).predict_proba(scores)
    return scores


def merged(*parts: AnnData) -> Any:
    return concat(parts, label="sample").X
