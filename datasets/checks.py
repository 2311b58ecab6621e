"""The one gate through which a user's matrix becomes `Counts`."""

from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset

from vstbench.datasets.blocks import Block, MemoryStore, plan_blocks
from vstbench.datasets.compute import Floats, Ints, chunks, in_order, kernel
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError, listing

FRACTIONAL_KEY = "fractional_counts"


class Flaw(IntEnum):
    """The worst thing about a block, from harmless to hopeless."""

    NONE = 0
    UNTIDY = 1  # stored zeros, or indices that are unsorted or repeated
    VALUE = 2
    INDEX = 3


def as_counts(data: Any) -> Counts:
    """Check an AnnData, DataFrame, sparse matrix or array of cells by genes.

    The counts are copied: results are lazy, and must not change when the caller normalises in place.
    """
    if isinstance(data, Counts):
        return data
    if isinstance(data, AnnData):
        return _from_anndata(data)
    if isinstance(data, pd.DataFrame):
        text = [name for name, dtype in data.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
        if text:
            raise InputError(f"counts must be numbers, but these columns are not: {listing(text)}")
        matrix = data.to_numpy(np.float32, na_value=np.nan)
        return _checked(matrix, pd.DataFrame(index=data.index), pd.DataFrame(index=data.columns))
    matrix = data if sp.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError(
            f"counts must be a matrix of cells by genes; this {type(data).__name__} has {matrix.ndim} dimensions"
        )
    return _checked(matrix, *(pd.DataFrame(index=pd.RangeIndex(size)) for size in matrix.shape))


def refuse_empty_cells(counts: Counts) -> None:
    if not counts.depth.all():
        empty = counts.cells[counts.depth == 0]
        raise InputError(f"cells with no counts cannot be normalised; remove {listing(empty)}")


def _from_anndata(adata: AnnData) -> Counts:
    try:
        if (matrix := adata.X) is None:
            raise InputError("there is no count matrix in X")
        return _checked(matrix, adata.obs, adata.var, whole=not adata.uns.get(FRACTIONAL_KEY, False))
    except InputError as error:
        places = {**adata.layers, **({} if adata.raw is None else {"raw": adata.raw.X})}
        if others := [repr(name) for name, other in places.items() if _holds_counts(other)]:
            hint = "choose with --layer, or with read(..., layer=)"
            raise InputError(f"{error}. There are counts in layer {listing(others)}: {hint}") from None
        raise


def _holds_counts(matrix: Any) -> bool:
    try:
        as_counts(_in_memory(matrix[:100]))
    except InputError:
        return False
    return True


def _in_memory(matrix: Any) -> Any:
    if isinstance(matrix, CSRDataset | CSCDataset):
        return matrix.to_memory()
    return matrix if sp.issparse(matrix) else np.asarray(matrix)


def _checked(matrix: Any, obs: pd.DataFrame, var: pd.DataFrame, whole: bool = True) -> Counts:
    matrix = _in_memory(matrix)
    if 0 in matrix.shape:
        raise InputError(f"the matrix is empty: {len(obs):,} cells by {len(var):,} genes")
    if matrix.dtype.kind not in "iuf":
        raise InputError(f"counts must be numbers, not {matrix.dtype}")
    store, flaw = _copied(_as_csr(matrix), whole)
    counts = Counts(store, obs, var, whole)
    if flaw == Flaw.INDEX:
        raise InputError("the sparse matrix is damaged: it has entries outside its shape")
    if flaw == Flaw.VALUE:
        raise _bad_value(store, counts)
    return counts.with_blocks(counts.map(lambda block, _: _tidy(block, len(var)))) if flaw else counts


def _as_csr(matrix: Any) -> sp.csr_array:
    if not sp.issparse(matrix):
        blocks = chunks(len(matrix), 2**20 // matrix.shape[1])
        parts = in_order(lambda rows: sp.csr_array(matrix[rows].astype(np.float32)), blocks)
        return sp.vstack(list(parts), format="csr")
    if matrix.format == "csr":
        return matrix
    matrix = matrix.copy() if matrix.format == "csc" else matrix.tocoo(copy=True)
    matrix.data = matrix.data.astype(np.float32)  # before repeated entries are summed in a narrow dtype
    if matrix.format == "csc":
        try:
            matrix.check_format()
        except ValueError as error:
            raise InputError(f"the sparse matrix is damaged: {error}") from None
    return matrix.tocsr()


def _copied(matrix: sp.csr_array, whole: bool) -> tuple[MemoryStore, int]:
    offsets = matrix.indptr.astype(np.int64)
    if offsets[0] != 0 or (np.diff(offsets) < 0).any() or offsets[-1] > len(matrix.data):
        raise InputError("the sparse matrix is damaged: its row offsets do not rise from 0 to its size")
    store = MemoryStore(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32))

    def copy(rows: slice) -> int:
        block, entries = store.rows(rows), slice(offsets[rows.start], offsets[rows.stop])
        block.indices[:] = matrix.indices[entries]
        with np.errstate(over="ignore"):  # what overflows is then refused as infinite
            block.data[:] = matrix.data[entries]
        return _flaw(*block, matrix.shape[1], whole)

    return store, max(in_order(copy, plan_blocks(offsets)))


def _tidy(block: Block, n_genes: int) -> Block:
    matrix = block.tocsr(n_genes)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Block.of(matrix)


def _bad_value(store: MemoryStore, counts: Counts) -> InputError:
    advice = "give the raw UMI counts"
    if (bad := ~np.isfinite(store.data)).any():
        cause = "counts must be finite, but some are NaN or infinite"
    elif (bad := store.data < 0).any():
        cause = "counts cannot be negative, so these values may be scaled or centred"
    else:
        bad = store.data != np.floor(store.data)
        cause = "the values are not whole numbers, so they look already normalised"
    entry = bad.argmax()
    cell = counts.cells[np.searchsorted(store.offsets, entry, side="right") - 1]
    gene = counts.genes[store.indices[entry]]
    return InputError(f"{cause} ({store.data[entry]:.7g} at cell {cell}, gene {gene}); {advice}")


@kernel
def _flaw(indptr: Ints, indices: Ints, data: Floats, n_genes: int, whole: bool) -> int:
    # Loops without branches, which compile to vector instructions.
    invalid, fractional, zeros, outside, descents = 0, 0, 0, 0, 0
    for k in range(len(data)):
        invalid += not (data[k] >= 0) & (data[k] < np.inf)
        fractional += data[k] != np.floor(data[k])
        zeros += data[k] == 0
        outside += indices[k] >= n_genes
    for k in range(len(data) - 1):
        descents += indices[k] >= indices[k + 1]
    for row in range(1, len(indptr) - 1):
        start = indptr[row]
        if 0 < start < indptr[row + 1]:
            descents -= indices[start - 1] >= indices[start]
    if outside:
        return Flaw.INDEX.value
    if invalid or (whole and fractional):
        return Flaw.VALUE.value
    return Flaw.UNTIDY.value if zeros or descents else Flaw.NONE.value
