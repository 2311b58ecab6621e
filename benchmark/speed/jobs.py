"""Each job as vstbench does it and as its peers do. All take float32 counts and leave them unchanged.

A job returns what its tools must agree on. A peer comes at its defaults, and again where an option speeds it up.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

import vstbench as vb

OURS = "vstbench"
GENES, COMPONENTS = 2000, 50


class InR(NamedTuple):
    """The arguments of `sctransform.R`."""

    version: str
    output: str


class Job(NamedTuple):
    tools: dict[str, Callable[[AnnData], Any] | InR]
    #: From a tool's result to a small array, outside the timing.
    digest: Callable[[Any], Any]
    difference: Callable[[Any, Any], float]
    tolerance: float


def variances(spec: str, adata: AnnData) -> Any:
    return vb.normalize(adata, spec).gene_variance()


def matrix(spec: str, adata: AnnData) -> Any:
    return np.asarray(vb.normalize(adata, spec))


def pearson_genes(adata: AnnData) -> Any:
    return vb.normalize(adata, "pearson").variable_columns(GENES)


def sparse_log1p(adata: AnnData) -> Any:
    return vb.normalize(adata, "log1p[target=1e4]").tocsr(np.float32)


def pca(spec: str, adata: AnnData) -> Any:
    z = vb.normalize(adata, spec)
    return z.pca(COMPONENTS, z.variable_genes(GENES)).variances


def spearman(adata: AnnData) -> Any:
    return vb.run(adata, "pearson", "monotonicity.spearman[cells=all]")["value"]


def scanpy_pearson_genes(adata: AnnData) -> Any:
    import scanpy as sc

    table = sc.experimental.pp.highly_variable_genes(
        adata, flavor="pearson_residuals", n_top_genes=GENES, inplace=False
    )
    return np.flatnonzero(table["highly_variable"])


def scanpy_residuals(counts: Any) -> Any:
    import scanpy as sc

    return sc.experimental.pp.normalize_pearson_residuals(AnnData(counts), check_values=False, inplace=False)["X"]


def scanpy_pearson(adata: AnnData) -> Any:
    import scipy.sparse as sp

    chosen = adata.X[:, scanpy_pearson_genes(adata)]
    # scanpy takes depth from the genes that it is given; a column of all the others keeps the result the same.
    others = sp.csr_matrix(adata.X.sum(axis=1) - chosen.sum(axis=1))
    return scanpy_residuals(sp.hstack([chosen, others], format="csr"))[:, :-1]


def scanpy_log1p(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.log1p(sc.pp.normalize_total(adata, target_sum=1e4, inplace=False)["X"])


def scanpy_variable_log1p(adata: AnnData) -> Any:
    """scanpy has no ranking by plain variance, so scikit-learn's sparse variance stands in."""
    from sklearn.utils.sparsefuncs import mean_variance_axis

    logged = scanpy_log1p(adata)
    return logged[:, np.sort(np.argsort(-mean_variance_axis(logged, axis=0)[1])[:GENES])]


def scanpy_standardised(adata: AnnData) -> Any:
    import scanpy as sc

    return sc.pp.scale(scanpy_variable_log1p(adata).toarray())


def scanpy_pca(values: Callable[[AnnData], Any], tuned: bool, adata: AnnData) -> Any:
    import scanpy as sc

    chosen = values(adata)
    if tuned and hasattr(chosen, "toarray"):
        chosen = chosen.toarray()
    return sc.pp.pca(chosen, COMPONENTS, svd_solver="covariance_eigh" if tuned else None, return_info=True)[3]


def scipy_spearman(adata: AnnData) -> Any:
    from scipy.stats import spearmanr

    counts = adata.X.astype(np.float64)
    cells = zip(counts, scanpy_residuals(counts), strict=True)
    return [np.mean([spearmanr(row.toarray().ravel(), values).statistic for row, values in cells])]


def median_relative(ours: Any, theirs: Any) -> float:
    return float(np.median(np.abs(ours / theirs - 1)))


def largest_relative(ours: Any, theirs: Any) -> float:
    return float(np.max(np.abs(ours / theirs - 1)))


def share_missed(ours: Any, theirs: Any) -> float:
    return float(np.isin(ours, theirs, invert=True).mean())


def _sctransform(version: str) -> dict[str, Job]:
    """Both sides sample genes and cells at random, which alone moves the variances by a few percent."""
    spec = f"sctransform_{version}"
    lean: dict[str, Any] = {"R": InR(version, "variances"), "R, without the matrix": InR(version, "lean")}
    return {
        f"{spec}_variances": Job({OURS: partial(variances, spec), **lean}, np.asarray, median_relative, 0.05),
        f"{spec}_matrix": Job(
            {OURS: partial(matrix, spec), "R": InR(version, "matrix")}, _column_variances, median_relative, 0.05
        ),
    }


def _column_variances(values: Any) -> Any:
    return (np.einsum("ij,ij->j", values, values) - values.sum(axis=0) ** 2 / len(values)) / (len(values) - 1)


def _pca(spec: str, values: Callable[[AnnData], Any]) -> Job:
    peers = {"scanpy": partial(scanpy_pca, values, False), "scanpy, tuned": partial(scanpy_pca, values, True)}
    return Job({OURS: partial(pca, spec), **peers}, np.asarray, largest_relative, 0.01)


JOBS = {
    **_sctransform("v1"),
    **_sctransform("v2"),
    "pearson_genes": Job({OURS: pearson_genes, "scanpy": scanpy_pearson_genes}, np.asarray, share_missed, 0.005),
    "pearson_pca": _pca("pearson", scanpy_pearson),
    "log1p_sparse": Job({OURS: sparse_log1p, "scanpy": scanpy_log1p}, lambda z: z.data[::101], largest_relative, 1e-5),
    "log1p_pca": _pca("log1p[target=1e4]", scanpy_variable_log1p),
    "standardised_pca": _pca("standardised", scanpy_standardised),
    "spearman": Job({OURS: spearman, "SciPy": scipy_spearman}, np.asarray, largest_relative, 1e-6),
}
