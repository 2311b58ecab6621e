"""Matrices that are produced in row blocks, and only when they are written or loaded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike

from vstbench.datasets.base.compute import Bools, Ints, Matrix, chunks, in_order
from vstbench.datasets.counts import disk, hashing
from vstbench.datasets.counts.blocks import BLOCK_ENTRIES, Block, plan_blocks
from vstbench.datasets.counts.matrix import Counts


@dataclass(frozen=True)
class Streamed:
    """`blocks` gives runs of rows."""

    shape: tuple[int, ...]
    dtype: np.dtype
    is_sparse: bool
    blocks: Callable[[], Iterable[Matrix]]
    #: Whether it comes from a file, and is too large to be loaded unasked.
    is_large: bool = False
    #: A quicker way to the whole than joining the blocks.
    at_once: Callable[[], Matrix] | None = None


def of_counts(counts: Counts, dtype: DTypeLike | None = None) -> Streamed:
    """By default as integers, if they are whole."""
    dtype = np.dtype(count_type(counts) if dtype is None else dtype)

    def blocks() -> Iterator[sp.csr_array]:
        for block in in_order(counts.rows, counts.blocks):
            yield block.tocsr(counts.n_genes, block.data.astype(dtype))

    return Streamed(
        counts.shape, dtype, is_sparse=True, blocks=blocks, at_once=lambda: sp.csr_matrix(counts.tocsr(dtype))
    )


def count_type(counts: Counts) -> type:
    if not counts.whole:
        return np.float32
    return np.int32 if counts.depth.max() < 2**31 else np.int64


def is_deferred(matrix: object) -> bool:
    return isinstance(matrix, Streamed) or disk.is_stored(matrix)


def is_sparse(matrix: object) -> bool:
    if isinstance(matrix, Streamed):
        return matrix.is_sparse
    return sp.issparse(matrix) or isinstance(matrix, disk.StoredSparse)


def is_large(matrix: object) -> bool:
    if isinstance(matrix, Streamed):
        return matrix.is_large
    return disk.is_stored(matrix) and disk.is_large(matrix)


def row_blocks(matrix: Any) -> Iterable[Matrix]:
    """Of a matrix that is streamed, in a file, or in memory."""
    if isinstance(matrix, Streamed):
        return matrix.blocks()
    return disk.stored_rows(matrix) if is_large(matrix) else [loaded(matrix)]


def sparse_blocks(matrix: Any) -> Iterator[sp.csr_array]:
    """As `row_blocks`, but always sparse and always small, so that a copy of one costs little."""
    for block in row_blocks(matrix):
        if sp.issparse(block):
            whole = sp.csr_array(block)
            yield from (whole[rows] for rows in plan_blocks(whole.indptr.astype(np.int64)))
        else:
            runs = chunks(block.shape[0], BLOCK_ENTRIES // block.shape[1])
            yield from (sp.csr_array(np.asarray(block[rows], np.float32)) for rows in runs)


def fingerprints(matrix: Any) -> Ints:
    """A hash of each row's values as float32, whatever holds them. For counts, these are `Counts.fingerprints`."""
    blocks = (Block.from_csr(block).tidied(matrix.shape[1]) for block in sparse_blocks(matrix))
    return np.concatenate([hashing.of_cells(block) for block in blocks])


def loaded(matrix: Any) -> Any:
    """In memory. One that already is there is returned as it is."""
    if disk.is_stored(matrix):
        return disk.read_whole(matrix)
    if not isinstance(matrix, Streamed):
        return matrix
    if matrix.at_once is not None:
        return matrix.at_once()
    blocks = list(matrix.blocks())
    if matrix.is_sparse:
        return sp.csr_matrix(sp.vstack(blocks) if len(blocks) > 1 else blocks[0])
    return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]


def first_rows(matrix: Any, most: int) -> Any:
    """In memory, for a quick look."""
    return _narrowed(next(iter(row_blocks(matrix))), slice(most), None)


def selected(matrix: Any, rows: Bools | None = None, columns: Bools | Ints | None = None) -> Any:
    """Some rows and columns; None keeps all."""
    if rows is None and columns is None:
        return matrix
    if not (is_deferred(matrix) or isinstance(matrix, np.ndarray) or sp.issparse(matrix)):
        return _narrowed(matrix, rows, columns)  # a table, or another library's array

    def blocks() -> Iterator[Matrix]:
        start = 0
        for block in row_blocks(matrix):
            stop = start + block.shape[0]
            yield _narrowed(block, None if rows is None else rows[start:stop], columns)
            start = stop

    shape = list(matrix.shape)
    for axis, kept in enumerate([rows, columns]):
        if kept is not None:
            shape[axis] = len(np.arange(shape[axis])[kept])
    return Streamed(tuple(shape), matrix.dtype, is_sparse(matrix), blocks, is_large(matrix))


def stacked(matrices: Sequence[Any]) -> Any | None:
    """One below the other; None unless all are numbers, or all are tables, with the same columns."""
    first = matrices[0]
    if all(isinstance(table, pd.DataFrame) and table.columns.equals(first.columns) for table in matrices):
        return pd.concat(matrices)
    for matrix in matrices:
        is_numbers = hasattr(matrix, "dtype") and matrix.dtype.kind in "biuf"
        if not is_numbers or matrix.shape[1:] != first.shape[1:]:
            return None
    dtype = np.result_type(*(matrix.dtype for matrix in matrices))
    as_sparse = any(map(is_sparse, matrices))

    def blocks() -> Iterator[Matrix]:
        for matrix in matrices:
            for block in row_blocks(matrix):
                yield sp.csr_matrix(block, dtype=dtype, copy=True) if as_sparse else np.array(block, dtype)

    n_rows = sum(matrix.shape[0] for matrix in matrices)
    return Streamed((n_rows, *first.shape[1:]), dtype, as_sparse, blocks, any(map(is_large, matrices)))


def _narrowed(block: Any, rows: Bools | slice | None, columns: Bools | Ints | None) -> Any:
    if sp.issparse(block) and block.format == "coo":
        block = block.tocsr()
    if rows is not None:
        block = block[rows]
    return block if columns is None else block[:, columns]
