"""Principal components of a matrix that is never built."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, get_blas_funcs
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh

from vstbench.datasets.base.compute import Floats, chunks, for_each, in_order, serial_blas, total
from vstbench.datasets.base.errors import Undefined
from vstbench.methods.matrix.values import DENSE_ENTRIES, Values

GRAM_GENES = 3000
MANY_CELLS = 50_000  # with more, the many passes of an iterative solver cost more than a wider Gram matrix
FEW_CELLS = 600  # the Gram matrix of so few cells is quicker than either
GRAM_BLOCK_ENTRIES = 2**23
REUSED_BYTES = 1.6e9
SPARE_COMPONENTS = 6
SINGLE_PRECISION_RANGE = 500  # of variances, from the first component to the last
TOLERANCE = 1e-8


class Components(NamedTuple):
    #: Cells by components.
    scores: Floats
    #: Genes by components.
    loadings: Floats
    variances: Floats


def principal_components(values: Values, n: int) -> Components:
    """Centred and unscaled. Each component's largest loading is positive. There may be fewer than `n`."""
    if not values.moments.squares.any():
        raise Undefined("no gene varies between the cells, so there are no principal components")
    n_cells, n_genes = values.shape
    n = min(n, n_cells - 1, n_genes)
    with serial_blas:
        components = _by_operator(values, n) if _is_wide(n_cells, n_genes) else _by_gram(values, n)
    scores, loadings, _ = components
    signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(n)])
    scores *= signs
    loadings *= signs
    return components


def _is_wide(n_cells: int, n_genes: int) -> bool:
    """Whether there are too many genes for a Gram matrix in float32, outright or beside so few cells."""
    has_small_gram_of_cells = FEW_CELLS < n_cells <= GRAM_GENES
    most_genes = 2 * GRAM_GENES if n_cells > MANY_CELLS or has_small_gram_of_cells else GRAM_GENES
    return n_genes > most_genes or n_cells <= min(FEW_CELLS, n_genes // 2)


def _by_operator(values: Values, n: int) -> Components:
    """In float64, from products with the values; those of few cells are made dense first."""
    n_cells, n_genes = values.shape
    if n_cells <= FEW_CELLS:
        dense = values.toarray()
        dense -= values.moments.mean
        centred = aslinearoperator(dense)
    else:
        means = aslinearoperator(np.ones((n_cells, 1))) @ aslinearoperator(values.moments.mean[None])
        centred = values.operator(REUSED_BYTES) - means
    scale = float(1 / values.moments.squares.max())  # ARPACK's test of convergence has an absolute floor
    if n_genes <= n_cells:
        loadings = _top_eigenvectors(scale * centred.H @ centred, n, TOLERANCE)
    else:
        # This is in float64 throughout, so it needs none of the refining that `_by_gram_in` does.
        by_cell = aslinearoperator(dense @ dense.T) if n_cells <= FEW_CELLS else centred @ centred.H
        loadings = np.linalg.qr(centred.H @ _top_eigenvectors(scale * by_cell, n, TOLERANCE)).Q
    scores = centred @ loadings
    return Components(scores, loadings, np.einsum("ij,ij->j", scores, scores) / (n_cells - 1))


def _by_gram(values: Values, n: int) -> Components:
    """In float32, which is twice as fast, unless the variances are too far apart for it."""
    if 1e-20 < values.moments.squares.max() < 1e30:
        components = _by_gram_in(np.float32, values, n)
        if components.variances[0] < SINGLE_PRECISION_RANGE * components.variances[-1]:
            return components
    return _by_gram_in(np.float64, values, n)


def _by_gram_in(dtype: type, values: Values, n: int) -> Components:
    """The Gram matrix finds the subspace, and float64 then tells apart components of near equal variance."""
    n_cells, n_genes = values.shape
    mean = values.moments.mean

    def centred(rows: slice) -> Floats:
        """Before the cast, or float32 would not do."""
        block = np.empty((rows.stop - rows.start, n_genes), dtype)
        for part in chunks(len(block), DENSE_ENTRIES // n_genes):
            part_rows = slice(rows.start + part.start, rows.start + part.stop)
            np.subtract(values.rows(part_rows), mean, out=block[part])
        return block

    def block_gram(rows: slice) -> Floats:
        block = centred(rows)
        return block.T @ block

    if n_cells < n_genes:  # the cells' Gram matrix is the smaller
        whole = centred(slice(0, n_cells))
        spanning: Floats = whole.T @ _top_of_gram(whole @ whole.T, n + SPARE_COMPONENTS)
    else:
        pairs = math.ceil(n_cells * n_genes / (2 * GRAM_BLOCK_ENTRIES))  # an even number of blocks keeps two cores busy
        blocks = chunks(n_cells, math.ceil(n_cells / (2 * pairs)))
        gram = total(in_order(block_gram, blocks))
        spanning = _top_of_gram(gram, n + SPARE_COMPONENTS)
    basis = np.linalg.qr(spanning.astype(float)).Q

    scores = np.empty((n_cells, basis.shape[1]))
    offset = mean @ basis
    for_each(lambda rows: np.subtract(values.rows(rows) @ basis, offset, out=scores[rows]), values.dense_blocks())
    eigenvalues, eigenvectors = eigh(scores.T @ scores)
    largest_first = slice(None, -n - 1, -1)
    spread = eigenvalues[largest_first]
    rotation = eigenvectors[:, largest_first]
    return Components(scores @ rotation, basis @ rotation, spread.clip(0) / (n_cells - 1))


def symmetric_operator(gram: Floats) -> LinearOperator:
    """Its products read only one triangle, which takes half of the time."""
    product = partial(get_blas_funcs("symv", [gram]), 1.0, gram.T)
    return LinearOperator(gram.shape, product, matmat=gram.dot, dtype=gram.dtype)


def _top_of_gram(gram: Floats, n: int) -> Floats:
    gram /= gram.diagonal().max()  # as for the operator
    tolerance = max(TOLERANCE, float(10 * np.finfo(gram.dtype).eps))
    return _top_eigenvectors(symmetric_operator(gram), min(n, len(gram)), tolerance)


def _top_eigenvectors(symmetric: LinearOperator, n: int, tolerance: float) -> Floats:
    size = symmetric.shape[0]
    krylov = max(2 * n + 1, 50)
    if size <= 2 * krylov:
        _, vectors = eigh(symmetric @ np.eye(size), subset_by_index=(size - n, size - 1))
    else:
        _, vectors = eigsh(symmetric, n, which="LA", ncv=krylov, tol=tolerance, rng=0)
    return np.ascontiguousarray(vectors[:, ::-1])
