"""Principal components of a matrix that is never built."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, get_blas_funcs
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh

from vstbench.datasets.compute import Floats, chunks, in_order, serial_blas
from vstbench.datasets.errors import Undefined
from vstbench.methods.matrix.values import DENSE_ENTRIES, Values

GRAM_GENES = 3000
GRAM_BLOCK_ENTRIES = 2**23
SPARE_COMPONENTS = 6
SINGLE_PRECISION_RANGE = 500  # of variances, from the first component to the last
TOLERANCE = 1e-8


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
    with serial_blas:
        if n_genes > GRAM_GENES:
            components = _by_operator(values, n)
        else:
            components = _by_gram(values, n, np.float32)
            if not components.variances[0] < SINGLE_PRECISION_RANGE * components.variances[-1]:
                components = _by_gram(values, n, np.float64)
    scores, loadings, _ = components
    signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(n)])
    scores *= signs
    loadings *= signs
    return components


def _by_operator(values: Values, n: int) -> Components:
    n_cells, n_genes = values.shape
    means = aslinearoperator(np.ones((n_cells, 1))) @ aslinearoperator(values.moments.mean[None])
    centred = values.operator(reuse=True) - means
    if n_genes <= n_cells:
        loadings = _top_eigenvectors(centred.H @ centred, n, TOLERANCE)
    else:
        loadings = np.linalg.qr(centred.H @ _top_eigenvectors(centred @ centred.H, n, TOLERANCE)).Q
    scores = centred @ loadings
    return Components(scores, loadings, np.einsum("ij,ij->j", scores, scores) / (n_cells - 1))


def _by_gram(values: Values, n: int, dtype: type) -> Components:
    """The Gram matrix finds the subspace, and float64 then tells apart components of near equal variance."""
    (n_cells, n_genes), mean = values.shape, values.moments.mean
    norm = np.sqrt(values.moments.squares.max())

    def centred(rows: slice) -> Floats:
        """Before the cast, or float32 would not do."""
        block = np.empty((rows.stop - rows.start, n_genes), dtype)
        for part in chunks(len(block), DENSE_ENTRIES // n_genes):
            np.subtract(values.rows(slice(rows.start + part.start, rows.start + part.stop)), mean, out=block[part])
        block /= dtype(norm)  # keeps the products within float32's range
        return block

    gram = np.zeros((n_genes, n_genes))
    pairs = -(-n_cells * n_genes // (2 * GRAM_BLOCK_ENTRIES))  # an even number of blocks keeps two cores busy
    for part in in_order(lambda rows: (block := centred(rows)).T @ block, chunks(n_cells, -(-n_cells // (2 * pairs)))):
        gram += part
    gram = gram.astype(dtype, copy=False).T
    symv = get_blas_funcs("symv", [gram])
    operator = LinearOperator(gram.shape, partial(symv, 1.0, gram), matmat=gram.dot, dtype=dtype)
    spanning = _top_eigenvectors(operator, min(n + SPARE_COMPONENTS, n_genes), max(TOLERANCE, np.finfo(dtype).eps))
    basis = np.linalg.qr(spanning.astype(np.float64)).Q

    scores, blocks, weights = np.empty((n_cells, basis.shape[1])), values.dense_blocks(), (basis * norm).astype(dtype)
    for rows, part in zip(blocks, in_order(lambda rows: centred(rows) @ weights, blocks), strict=True):
        scores[rows] = part
    squares, rotation = (array[..., : -n - 1 : -1] for array in eigh(scores.T @ scores))
    return Components(scores @ rotation, basis @ rotation, squares.clip(0) / (n_cells - 1))


def _top_eigenvectors(symmetric: LinearOperator, n: int, tolerance: Any) -> Floats:
    size, krylov = symmetric.shape[0], max(2 * n + 1, 50)
    if size <= 2 * krylov:
        _, vectors = eigh(symmetric @ np.eye(size), subset_by_index=(size - n, size - 1))
    else:
        _, vectors = eigsh(symmetric, n, which="LA", ncv=krylov, tol=tolerance, rng=0)
    return np.ascontiguousarray(vectors[:, ::-1])
