"""Principal components of a matrix that is never built."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh

from vstbench.datasets.compute import Floats, in_order, serial_blas, total
from vstbench.datasets.errors import Undefined
from vstbench.methods.matrix.values import Values

GRAM_GENES = 3000
GRAM_BLOCK_ENTRIES = 2**22
TOLERANCE = 1e-9


class Components(NamedTuple):
    scores: Floats
    loadings: Floats
    variances: Floats


def principal_components(values: Values, n: int) -> Components:
    """Centred and unscaled. Each component's largest loading is positive. There may be fewer than `n`."""
    if not values.moments.squares.any():
        raise Undefined("no gene varies between the cells, so there are no principal components")
    n_cells, n_genes = values.shape
    n = min(n, n_cells - 1, n_genes)
    with serial_blas():
        centred = _centred(values, reuse=n_genes > GRAM_GENES)
        if n_genes <= GRAM_GENES:
            loadings = _top_eigenvectors(_gram(values), n)
        elif n_genes <= n_cells:
            loadings = _top_eigenvectors(centred.H @ centred, n)
        else:
            loadings = np.linalg.qr(centred.H @ _top_eigenvectors(centred @ centred.H, n)).Q
        loadings = loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(n)])
        scores = centred @ loadings
    return Components(scores, loadings, np.einsum("ij,ij->j", scores, scores) / (n_cells - 1))


def _centred(values: Values, reuse: bool) -> LinearOperator:
    ones, mean = np.ones((values.shape[0], 1)), values.moments.mean[None]
    return values.operator(reuse) - aslinearoperator(ones) @ aslinearoperator(mean)


def _gram(values: Values) -> Floats:
    mean = values.moments.mean

    def block_gram(rows: slice) -> Floats:
        block = (values.rows(rows) - mean).astype(np.float32)  # centred first, or float32 would not do
        return (block.T @ block).astype(np.float64)

    return total(in_order(block_gram, values.dense_blocks(GRAM_BLOCK_ENTRIES)))


def _top_eigenvectors(symmetric: LinearOperator | Floats, n: int) -> Floats:
    size = symmetric.shape[0]
    if size <= max(4 * n, 100):
        _, vectors = eigh(symmetric @ np.eye(size), subset_by_index=(size - n, size - 1))
    else:
        _, vectors = eigsh(symmetric, n, which="LA", tol=TOLERANCE, rng=0)
    return vectors[:, ::-1]
